"""What the surrogates of any data set share: they predict each output's POD coefficients."""

from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from hemosim.network import Array
from surrogate.pod import PodBasis
from surrogate.recipe import Recipe
from surrogate.regressor import VALIDATION_BATCH, Trainable, as_float32, linear_layer
from surrogate.signature import Signature
from surrogate.splits import Samples


def hidden_layers(recipe: Recipe, inputs: int, generator: torch.Generator) -> nn.Sequential:
    """Each is h' = SiLU(W h + b)."""
    layers = nn.Sequential()
    for before, after in pairwise([inputs] + [recipe.width] * recipe.depth):
        layers.append(linear_layer(before, after, generator))
        layers.append(nn.SiLU())
    return layers


class PodNetwork(Trainable):
    """`forward` takes standardised inputs, and gives the coefficients of every output in turn.

    A row is a sample's inputs, its coefficients, and for each output what the modes leave out.
    """

    membership: Tensor  # (coefficient, output): 1 where the one belongs to the other

    def __init__(self, signature: Signature, bases: Sequence[PodBasis]) -> None:
        inputs = len(signature.ranges)
        super().__init__(inputs)
        # An input may vary in its last digits only, so it is standardised in double precision.
        self.centre = self.centre.double()
        self.spread = self.spread.double()
        self.signature = signature
        self.bases = nn.ModuleList(bases)
        self.mode_counts = [basis.count for basis in bases]
        self.part_widths = [inputs, sum(self.mode_counts), len(bases)]
        edges = pairwise(accumulate(self.mode_counts, initial=0))
        self.mode_columns = {
            name: range(first, end)
            for name, (first, end) in zip(signature.columns, edges, strict=True)
        }
        membership = np.repeat(np.eye(len(bases)), self.mode_counts, axis=0)
        self.register_buffer("membership", as_float32(membership), persistent=False)

    @property
    def sizes(self) -> dict[str, object]:
        """What model.json must hold, beside the recipe and the signature, to build it again."""
        return {"modes": self.mode_counts}

    def fit_scaling(self, train: Samples) -> Tensor:
        """Set the scalings from these samples, and return their rows."""
        varies = np.ptp(train.inputs, axis=0) > 0
        self.centre = torch.tensor(train.inputs.mean(axis=0))
        self.spread = torch.tensor(np.where(varies, train.inputs.std(axis=0), 1.0))
        return self.rows(train)

    @property
    def _bases(self) -> list[PodBasis]:
        return cast(list[PodBasis], self.bases)

    def _standardised(self, inputs: Array) -> Array:
        return np.asarray((inputs - self.centre.cpu().numpy()) / self.spread.cpu().numpy())

    def rows(self, samples: Samples) -> Tensor:
        encoded = [
            basis.encode(samples.outputs[:, columns])
            for basis, columns in zip(self._bases, self.signature.columns.values(), strict=True)
        ]
        coefficients, left_out = zip(*encoded, strict=True)
        parts = [self._standardised(samples.inputs), *coefficients, *left_out]
        return as_float32(np.column_stack(parts))

    def _squared_errors(self, rows: Tensor) -> Tensor:
        """Summed over the rows, for each output that varies, as shares of its variance."""
        inputs, coefficients, left_out = rows.split(self.part_widths, 1)
        by_coefficient: Tensor = (self.forward(inputs) - coefficients).square().sum(0)
        by_output = by_coefficient @ self.membership + left_out.sum(0)
        return by_output[self.membership.any(0)]

    def scores(self, samples: Samples, rows: Tensor) -> dict[str, float]:
        sums = torch.stack([self._squared_errors(batch) for batch in rows.split(VALIDATION_BATCH)])
        percent = 100 * (sums.sum(0) / len(rows)).sqrt()
        return {
            "error_percent_of_sd": float(percent.mean()),
            "worst_percent_of_sd": float(percent.max()),
        }

    def _some_coefficients(self, standardised: Tensor, columns: list[int]) -> Tensor:
        coefficients: Tensor = self.forward(standardised)
        return coefficients[:, columns]

    def predict_outputs(self, inputs: Array, names: Collection[str]) -> dict[str, Array]:
        """These outputs, in the signature's order, each as (n, *shape)."""
        wanted = {
            output: basis
            for output, basis in zip(self.signature.outputs, self._bases, strict=True)
            if output.name in names
        }
        columns = [column for output in wanted for column in self.mode_columns[output.name]]
        standardised = as_float32(self._standardised(inputs)).to(self.device)
        coefficients = self._some_coefficients(standardised, columns).cpu().double()
        parts = coefficients.split([basis.count for basis in wanted.values()], 1)
        predicted = {}
        for (output, basis), part in zip(wanted.items(), parts, strict=True):
            values = basis.decode(part.numpy()).reshape(len(inputs), *output.shape)
            predicted[output.name] = values.clip(0, 1) if output.yes_or_no else values
        return predicted
