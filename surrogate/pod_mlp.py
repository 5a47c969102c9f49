"""The `mlp` surrogate, of any data set: a network from the inputs to each output's POD coefficients.

Its loss is the mean over the outputs of their RMS errors, each as a share of that output's SD. So a
wave counts as much as a number, and an output that is mostly noise does not drown the others, as it
would in a sum of squares. The best prediction under it is still the mean, or the probability.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from surrogate.pod import PodBasis
from surrogate.pod_network import PodNetwork, hidden_layers
from surrogate.recipe import Recipe
from surrogate.regressor import linear_layer
from surrogate.signature import Signature
from surrogate.splits import Samples

# Chosen, as a share of an output's SD. Below it the loss turns into the squared error, so that
# outputs that are learnt well already leave the network to those that are not.
SMALL_ERROR = 0.02


class PodMlp(PodNetwork):
    # Each coefficient's SD, which scales the last layer. The optimiser's steps are of one size
    # for all weights, and would otherwise swamp the weak modes.
    coefficient_sd: Tensor

    def __init__(self, recipe: Recipe, signature: Signature, bases: Sequence[PodBasis]) -> None:
        super().__init__(signature, bases)
        generator = torch.Generator().manual_seed(recipe.seed)
        self.layers = hidden_layers(recipe, len(signature.ranges), generator)
        last = linear_layer(recipe.width, sum(self.mode_counts), generator)
        nn.init.zeros_(last.weight)  # training starts from the mean
        self.layers.append(last)
        self.register_buffer("coefficient_sd", torch.ones(sum(self.mode_counts)))
        # The outputs that are a single yes or no, by the column of their coefficient.
        self.probabilities = {
            self.mode_columns[output.name].start: basis
            for output, basis in zip(signature.outputs, bases, strict=True)
            if output.yes_or_no and output.size == basis.count == 1
        }

    def fit_scaling(self, train: Samples) -> Tensor:
        rows = super().fit_scaling(train)
        _, coefficients, _ = rows.split(self.part_widths, 1)
        self.coefficient_sd = coefficients.std(0, correction=0)
        return rows

    def forward(self, standardised: Tensor) -> Tensor:
        coefficients: Tensor = self.layers(standardised) * self.coefficient_sd
        for column, basis in self.probabilities.items():
            probability = coefficients[:, column].sigmoid()
            coefficients[:, column] = (probability - basis.mean) / basis.scale
        return coefficients

    def loss(self, rows: Tensor) -> Tensor:
        mean_squares = self._squared_errors(rows) / len(rows)
        return (mean_squares + SMALL_ERROR**2).sqrt().mean()
