"""The bases of our networks: what training and prediction ask of them."""

import torch
from torch import Tensor, nn

from hemosim.cerebral import variables
from hemosim.cerebral.designs import Domain
from hemosim.network import Array
from surrogate.splits import Samples

VALIDATION_BATCH = 8192  # chosen; it only bounds the memory


def linear_layer(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """With LeCun's initialisation: weights of variance 1 / inputs, and no bias.

    It draws from its own generator, because concurrent trials share torch's global one.
    """
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=inputs**-0.5, generator=generator)
    nn.init.zeros_(layer.bias)
    return layer


def as_float32(array: Array) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)


class Trainable(nn.Module):
    """A network from a simulator's inputs to its outputs.

    Samples are turned into `rows` once, so that a training step needs nothing but a batch of them.
    """

    # The first layer sees (x - centre) / spread. Weight files store both under these names.
    centre: Tensor
    spread: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))

    @property
    def device(self) -> torch.device:
        return self.centre.device

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def rows(self, samples: Samples) -> Tensor:
        """All that `loss` and `scores` need to know of each sample."""
        raise NotImplementedError

    def batches(self, rows: Tensor, order: Tensor, size: int) -> list[Tensor]:
        """An epoch's batches of row numbers. `order` has them shuffled, and fills whole batches."""
        return list(order.split(size))

    def loss(self, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def end_epoch(self, rows: Tensor, is_last: bool) -> None:
        """Set from the training rows whatever the optimiser does not, before `scores`."""

    def scores(self, samples: Samples, rows: Tensor) -> dict[str, float]:
        """How well it predicts these samples, whose rows are given too."""
        raise NotImplementedError

    def predict(self, inputs: Array) -> Array:
        raise NotImplementedError


class Regressor(Trainable):
    """A network from the inputs of the head to its outputs."""

    def fit_scaling(self, rows: Tensor, domain: Domain) -> None:
        """Set the scalings from the training rows, or from the range of the inputs."""
        raise NotImplementedError

    def errors(self, rows: Tensor) -> Tensor:
        """Predicted less simulated outputs, in mL/min and mmHg."""
        raise NotImplementedError

    def scores(self, samples: Samples, rows: Tensor) -> dict[str, float]:
        errors = torch.cat([self.errors(batch) for batch in rows.split(VALIDATION_BATCH)]).cpu()
        mae = errors.abs().mean(0)
        unexplained = errors.square().mean(0) / as_float32(samples.outputs.var(axis=0))
        return {
            "flow_mae_ml_min": float(mae[variables.FLOWS].mean()),
            "pressure_mae_mmhg": float(mae[variables.PRESSURES].mean()),
            "r2": 1.0 - float(unexplained.mean()),
        }
