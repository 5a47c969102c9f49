"""The `mlp` surrogate, of any data set: a network from the inputs to each output's POD coefficients.

Its loss is the mean over the outputs of their RMS errors, each as a share of that output's SD. So a
wave counts as much as a number, and an output that is mostly noise does not drown the others, as it
would in a sum of squares. The best prediction under it is still the mean, or the probability.
"""

from collections.abc import Sequence
from itertools import pairwise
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

# Chosen, as a share of an output's SD. Below it the loss turns into the squared error, so that
# outputs that are learnt well already leave the network to those that are not.
SMALL_ERROR = 0.02


class PodMlp(Trainable):
    """Each hidden layer is h' = SiLU(W h + b), and the inputs are standardised.

    A row is a sample's inputs, its coefficients, and for each output what the modes leave out.
    """

    membership: Tensor  # (coefficient, output): 1 where the one belongs to the other
    # Each coefficient's SD, which scales the last layer. The optimiser's steps are of one size
    # for all weights, and would otherwise swamp the weak modes.
    coefficient_sd: Tensor

    def __init__(self, recipe: Recipe, signature: Signature, bases: Sequence[PodBasis]) -> None:
        inputs = len(signature.ranges)
        super().__init__(inputs)
        # An input may vary in its last digits only, so it is standardised in double precision.
        self.centre = self.centre.double()
        self.spread = self.spread.double()
        self.signature = signature
        self.bases = nn.ModuleList(bases)
        self.mode_counts = [basis.count for basis in bases]
        self.part_widths = [inputs, sum(self.mode_counts), len(bases)]

        generator = torch.Generator().manual_seed(recipe.seed)
        self.layers = nn.Sequential()
        for before, after in pairwise([inputs] + [recipe.width] * recipe.depth):
            self.layers.append(linear_layer(before, after, generator))
            self.layers.append(nn.SiLU())
        last = linear_layer(recipe.width, sum(self.mode_counts), generator)
        nn.init.zeros_(last.weight)  # training starts from the mean
        self.layers.append(last)

        self.register_buffer("coefficient_sd", torch.ones(sum(self.mode_counts)))
        membership = np.repeat(np.eye(len(bases)), self.mode_counts, axis=0)
        self.register_buffer("membership", as_float32(membership), persistent=False)
        # The outputs that are a single yes or no, by the column of their coefficient.
        firsts = np.cumsum([0, *self.mode_counts[:-1]])
        self.probabilities = {
            int(first): basis
            for first, output, basis in zip(firsts, signature.outputs, bases, strict=True)
            if output.yes_or_no and output.size == basis.count == 1
        }

    @classmethod
    def scaled_to(cls, recipe: Recipe, signature: Signature, train: Samples) -> "PodMlp":
        bases = [PodBasis.of(train.outputs[:, columns]) for columns in signature.columns.values()]
        network = cls(recipe, signature, bases)
        varies = np.ptp(train.inputs, axis=0) > 0
        network.centre = torch.tensor(train.inputs.mean(axis=0))
        network.spread = torch.tensor(np.where(varies, train.inputs.std(axis=0), 1.0))
        _, coefficients, _ = network.rows(train).split(network.part_widths, 1)
        network.coefficient_sd = coefficients.std(0, correction=0)
        return network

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

    def forward(self, standardised: Tensor) -> Tensor:
        coefficients: Tensor = self.layers(standardised) * self.coefficient_sd
        for column, basis in self.probabilities.items():
            probability = coefficients[:, column].sigmoid()
            coefficients[:, column] = (probability - basis.mean) / basis.scale
        return coefficients

    def _squared_errors(self, rows: Tensor) -> Tensor:
        """Summed over the rows, for each output that varies, as shares of its variance."""
        inputs, coefficients, left_out = rows.split(self.part_widths, 1)
        by_coefficient = (self.forward(inputs) - coefficients).square().sum(0)
        by_output = by_coefficient @ self.membership + left_out.sum(0)
        return by_output[self.membership.any(0)]

    def loss(self, rows: Tensor) -> Tensor:
        mean_squares = self._squared_errors(rows) / len(rows)
        return (mean_squares + SMALL_ERROR**2).sqrt().mean()

    def scores(self, samples: Samples, rows: Tensor) -> dict[str, float]:
        sums = torch.stack([self._squared_errors(batch) for batch in rows.split(VALIDATION_BATCH)])
        percent = 100 * (sums.sum(0) / len(rows)).sqrt()
        return {
            "error_percent_of_sd": float(percent.mean()),
            "worst_percent_of_sd": float(percent.max()),
        }

    def predict(self, inputs: Array) -> Array:
        """Flat rows of outputs."""
        standardised = as_float32(self._standardised(inputs)).to(self.device)
        by_output = self.forward(standardised).cpu().double().split(self.mode_counts, 1)
        parts = []
        for output, basis, part in zip(self.signature.outputs, self._bases, by_output, strict=True):
            values = basis.decode(part.numpy())
            parts.append(values.clip(0, 1) if output.yes_or_no else values)
        return np.hstack(parts)
