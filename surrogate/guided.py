"""The `guided` surrogate: a small network that corrects the steady model of the circle.

The network predicts an extra driving pressure e along each link, and a shift s of each output
pressure. The steady model, linearised about its own solution, turns these into changes of flow
and pressure:

    u  = (B' G B)^-1 B' G e
    dq = G (e - B u)
    dp = s - M u + r dq_supply

G  the links' conductances, d flow / d drop, on a diagonal [mL/s/mmHg]
B  the incidence matrix of links and nodes
u  the fall of pressure at each node [mmHg]
M  the weights that take the nodes' pressures to those at the outputs
r  the resistance through which the head's supply drains [mmHg s/mL]

As B' dq = 0, flows balance at every junction whatever the weights are, and an artery with no
conductance stays shut.
"""

from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.designs import Domain
from hemosim.cerebral.steady import Columns, SteadyModel, kernels
from hemosim.network import Array
from surrogate.cerebral_model import CHUNK
from surrogate.recipe import Recipe
from surrogate.regressor import Regressor, as_float32, linear_layer
from surrogate.splits import Samples

PRESSURE_WEIGHT = 2.0  # chosen: the mL/min of flow error that count as much as 1 mmHg
# Chosen. Added to each feature's SD, so that one that barely varies is not magnified into noise.
SD_FLOOR = 0.05


class _Linearisation(NamedTuple):
    """The parts of a batch of rows, in their order. Symbols are those of the module's docstring."""

    features: Tensor  # what the network sees
    conductance: Tensor  # G
    flow_scale: Tensor  # G e, where the network's output for e is 1
    shift_scale: Tensor  # s, where its output for s is 1
    drain_resistance: Tensor  # r
    impedance: Tensor  # (B' G B)^-1, flattened
    steady_error: Tensor  # of the uncorrected outputs


def _part_widths(steady: SteadyModel) -> tuple[int, ...]:
    links, nodes = steady.incidence.shape
    return steady.features, links, links, kernels.PRESSURES, 1, nodes**2, len(steady.output_names)


class GuidedMlp(Regressor):
    """`predict` leaves the equations above to `SteadyModel`.

    `errors` repeats them as matrix products, which carry gradients and stay on the device.
    """

    incidence: Tensor  # B
    middles: Tensor  # M
    loss_weights: Tensor
    flow_outputs: Tensor  # from the links' flows [mL/s] to those that are outputs [mL/min]

    def __init__(self, recipe: Recipe, steady: SteadyModel) -> None:
        super().__init__(steady.features)
        generator = torch.Generator().manual_seed(recipe.seed)
        sizes = [steady.features] + [recipe.width] * recipe.depth + [steady.corrections]
        layers = [linear_layer(inputs, outputs, generator) for inputs, outputs in pairwise(sizes)]
        # With no correction at first, training starts from the steady model's accuracy.
        nn.init.zeros_(layers[-1].weight)
        self.layers = nn.ModuleList(layers)
        self.steady = steady
        self.part_widths = _part_widths(steady)

        flow_outputs = np.zeros((len(steady.links), len(steady.output_names)))
        flow_outputs[steady.flow_links, steady.flow_columns] = 1 / units.ML_MIN
        is_flow = flow_outputs.sum(axis=0) > 0
        constants = {
            "incidence": steady.incidence,
            "middles": steady.middles,
            "loss_weights": np.where(is_flow, 1.0, PRESSURE_WEIGHT) / len(is_flow),
            "flow_outputs": flow_outputs,
        }
        for name, value in constants.items():
            # Buffers move to the device with the weights. These need no place in the weight file.
            self.register_buffer(name, as_float32(value), persistent=False)

    def rows(self, samples: Samples) -> Tensor:
        rows = torch.empty(len(samples), sum(self.part_widths))
        for first in range(0, len(samples), CHUNK):
            chunk = slice(first, first + CHUNK)
            rows[chunk] = self._linearise(samples.inputs[chunk], samples.outputs[chunk])
        return rows

    def _linearise(self, inputs: Array, outputs: Array) -> Tensor:
        count = len(inputs)
        rows = self.steady.rows
        # The kernel gives a column for each sample, and may pad them.
        solution = self.steady.describe(inputs)[:, :count].T
        conductance = solution[:, rows.conductance : rows.pressure]
        drive_scale = solution[:, rows.push_scale : rows.pressure_scale]
        incidence = self.steady.incidence
        admittance = incidence.T * conductance[:, None, :] @ incidence
        parts = [
            solution[:, rows.feature :],
            conductance,
            conductance * drive_scale,
            solution[:, rows.pressure_scale : rows.drain_resistance],
            solution[:, rows.drain_resistance : rows.feature],
            np.linalg.inv(admittance).reshape(count, -1),
            self.steady.outputs(inputs) - outputs,
        ]
        return as_float32(np.hstack(parts))

    def fit_scaling(self, rows: Tensor, domain: Domain) -> None:
        sd, mean = torch.std_mean(rows[:, : self.steady.features], dim=0)
        self.centre = mean
        self.spread = sd + SD_FLOOR

    def forward(self, features: Tensor) -> Tensor:
        first, *rest = cast(list[nn.Linear], self.layers)
        # Folding the scaling into the first layer saves a pass over the batch.
        weight = first.weight / self.spread
        bias = first.bias - weight @ self.centre
        hidden = functional.linear(features, weight, bias)
        for layer in rest:
            # As accurate as SiLU here, and it needs no exponential.
            activated = functional.hardswish(hidden)
            hidden = functional.linear(activated, layer.weight, layer.bias)
        return hidden

    def errors(self, rows: Tensor) -> Tensor:
        batch = _Linearisation(*rows.split(self.part_widths, 1))
        corrections = self.forward(batch.features)
        drive, shift = corrections.split([len(self.steady.links), kernels.PRESSURES], 1)

        driven_flow = drive * batch.flow_scale  # G e
        impedance = batch.impedance.unflatten(1, (self.steady.layout.nodes, -1))
        imbalance = driven_flow @ self.incidence
        node_fall = (impedance * imbalance[:, None]).sum(2)  # u
        flow = driven_flow - batch.conductance * (node_fall @ self.incidence.T)  # dq

        pressure = shift * batch.shift_scale
        pressure = pressure + batch.drain_resistance * flow[:, -1:]  # the supply is the last link
        pressure = pressure - node_fall @ self.middles.T  # dp
        errors = batch.steady_error + flow @ self.flow_outputs
        errors[:, variables.PRESSURES] += pressure
        return errors

    def loss(self, rows: Tensor) -> Tensor:
        """The weighted mean absolute error."""
        mae = self.errors(rows).abs().mean(0)
        return mae @ self.loss_weights

    def _corrections(self, features: Columns) -> Columns:
        """The steady model has a column for each sample, where torch has a row."""
        by_sample = torch.from_numpy(features).to(self.device).T
        corrections = self.forward(by_sample).T
        return corrections.contiguous().cpu().numpy()

    def predict(self, inputs: Array) -> Array:
        return self.steady.outputs(inputs, self._corrections)
