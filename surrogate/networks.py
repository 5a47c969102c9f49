"""The two networks. Each turns samples into rows of a table, from which it computes its errors."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.designs import Domain
from hemosim.cerebral.steady import Columns, SteadyModel, kernels
from hemosim.network import Array
from surrogate.recipe import Recipe, Samples

INPUTS, OUTPUTS, ARTERIES = len(variables.INPUTS), len(variables.OUTPUTS), len(variables.ARTERIES)
CHUNK = 2040  # fits the cache; not a power of two, whose strides would collide in it


def _linear(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """Initialised from its own generator: concurrent trials share torch's global one."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=inputs**-0.5, generator=generator)
    nn.init.zeros_(layer.bias)
    return layer


def _tensor(array: Any) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)


class Regressor(nn.Module):
    """`centre` and `spread` standardise what the first layer sees."""

    centre: Tensor
    spread: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))

    def rows(self, samples: Samples) -> Tensor:
        raise NotImplementedError

    def adapt(self, rows: Tensor, domain: Domain) -> None:
        """Set the scalings from the training rows."""
        raise NotImplementedError

    def errors(self, rows: Tensor) -> Tensor:
        """Predicted less simulated outputs, in mL/min and mmHg."""
        raise NotImplementedError

    def loss(self, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def predict(self, inputs: Array) -> Array:
        raise NotImplementedError


class Mlp(Regressor):
    """The fully connected network of Yuhn et al. (2022), on the raw inputs."""

    output_mean: Tensor
    output_sd: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(INPUTS)
        generator = torch.Generator().manual_seed(recipe.seed)
        self.layers = nn.Sequential()
        for size in pairwise([INPUTS] + [recipe.width] * recipe.depth):
            self.layers.extend([_linear(*size, generator), nn.BatchNorm1d(recipe.width), nn.ReLU()])
        self.layers.append(_linear(recipe.width, OUTPUTS, generator))
        self.register_buffer("output_mean", torch.zeros(OUTPUTS))
        self.register_buffer("output_sd", torch.ones(OUTPUTS))

    def rows(self, samples: Samples) -> Tensor:
        return _tensor(np.hstack([samples.inputs, samples.outputs]))

    def adapt(self, rows: Tensor, domain: Domain) -> None:
        self.centre, self.spread = (
            _tensor(domain.high + domain.low) / 2,
            _tensor(domain.high - domain.low) / 2,
        )
        self.output_sd, self.output_mean = torch.std_mean(rows[:, INPUTS:], dim=0)

    def forward(self, inputs: Tensor) -> Tensor:
        standardised: Tensor = self.layers((inputs - self.centre) / self.spread)
        return standardised * self.output_sd + self.output_mean

    def errors(self, rows: Tensor) -> Tensor:
        return self.forward(rows[:, :INPUTS]) - rows[:, INPUTS:]

    def loss(self, rows: Tensor) -> Tensor:
        return (self.errors(rows) / self.output_sd).square().mean()

    def predict(self, inputs: Array) -> Array:
        return self.forward(_tensor(inputs).to(self.centre.device)).double().cpu().numpy()


class GuidedMlp(Regressor):
    """Corrects the steady model, by a push along each of its links and a shift of each pressure.

    The steady network answers the pushes, so flows balance and a shut artery stays shut whatever
    the weights are. Prediction leaves that answer to `SteadyModel`; `errors` repeats it as matrix
    products that carry gradients and stay on the device.
    """

    incidence: Tensor
    middles: Tensor
    weights: Tensor
    PARTS = (
        kernels.FEATURES,
        kernels.LINKS,
        kernels.LINKS,
        kernels.PRESSURES,
        1,
        kernels.NODES**2,
        OUTPUTS,
    )
    PRESSURE_WEIGHT = 2.0  # mL/min of flow error that count as much as 1 mmHg

    def __init__(self, recipe: Recipe, steady: SteadyModel) -> None:
        super().__init__(kernels.FEATURES)
        generator = torch.Generator().manual_seed(recipe.seed)
        sizes = [kernels.FEATURES] + [recipe.width] * recipe.depth + [kernels.CORRECTIONS]
        layers = [_linear(*size, generator) for size in pairwise(sizes)]
        nn.init.zeros_(layers[-1].weight)
        self.layers, self.steady = nn.ModuleList(layers), steady
        weights = np.where(np.arange(OUTPUTS) < ARTERIES, 1.0, self.PRESSURE_WEIGHT)
        for name, value in (
            ("incidence", steady.incidence),
            ("middles", steady.middles),
            ("weights", weights),
        ):
            self.register_buffer(name, _tensor(value), persistent=False)

    def rows(self, samples: Samples) -> Tensor:
        rows = torch.empty(len(samples), sum(self.PARTS))
        for first in range(0, len(samples), CHUNK):
            part = slice(first, first + CHUNK)
            rows[part] = self._rows(samples.inputs[part], samples.outputs[part])
        return rows

    def _rows(self, inputs: Array, outputs: Array) -> Tensor:
        described, incidence = (
            self.steady.describe(inputs)[:, : len(inputs)].T,
            self.steady.incidence,
        )
        conductance = described[:, kernels.CONDUCTANCE : kernels.PRESSURE]
        impedance = np.linalg.inv(incidence.T * conductance[:, None, :] @ incidence)
        parts = [
            described[:, kernels.FEATURE :],
            conductance,
            conductance * described[:, kernels.PUSH_SCALE : kernels.PRESSURE_SCALE],
            described[:, kernels.PRESSURE_SCALE : kernels.FEATURE],
            impedance.reshape(len(inputs), -1),
            self.steady.outputs(inputs) - outputs,
        ]
        return _tensor(np.hstack(parts))

    def adapt(self, rows: Tensor, domain: Domain) -> None:
        spread, self.centre = torch.std_mean(rows[:, : kernels.FEATURES], dim=0)
        self.spread = spread + 0.05

    def forward(self, features: Tensor) -> Tensor:
        layers: Any = self.layers
        first, *rest = layers
        weight = first.weight / self.spread
        hidden = functional.linear(features, weight, first.bias - weight @ self.centre)
        for layer in rest:
            # As accurate as SiLU here, and it needs no exponential.
            hidden = functional.linear(functional.hardswish(hidden), layer.weight, layer.bias)
        return hidden

    def errors(self, rows: Tensor) -> Tensor:
        features, conductance, push_flow, shift_scale, drain, impedance, steady_error = rows.split(
            self.PARTS, 1
        )
        push, shift = self.forward(features).split([kernels.LINKS, kernels.PRESSURES], 1)
        pushed = push * push_flow
        fall = (
            impedance.unflatten(1, (kernels.NODES, -1)) * (pushed @ self.incidence)[:, None]
        ).sum(2)
        flow = pushed - conductance * (fall @ self.incidence.T)
        pressure = shift * shift_scale + drain * flow[:, -1:] - fall @ self.middles.T
        return steady_error + torch.cat([flow[:, :ARTERIES] / units.ML_MIN, pressure], 1)

    def loss(self, rows: Tensor) -> Tensor:
        return (self.errors(rows).abs().mean(0) @ self.weights) / OUTPUTS

    def _corrections(self, features: Columns) -> Columns:
        return (
            self.forward(torch.from_numpy(features).to(self.centre.device).T)
            .T.contiguous()
            .cpu()
            .numpy()
        )

    def predict(self, inputs: Array) -> Array:
        return self.steady.outputs(inputs, self._corrections)


def build(recipe: Recipe, steady: SteadyModel) -> Regressor:
    return Mlp(recipe) if recipe.kind == "paper" else GuidedMlp(recipe, steady)


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
