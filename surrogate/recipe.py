"""What to train, and on what."""

from dataclasses import dataclass

import numpy as np

from hemosim.cerebral.designs import SCENARIOS
from hemosim.errors import InputError
from hemosim.network import Array

MIN_SAMPLES = 40


@dataclass(frozen=True)
class Recipe:
    """`epochs` is the length of the guided network's schedule, and a cap on the paper's."""

    kind: str
    depth: int
    width: int
    batch: int
    learning_rate: float
    epochs: int
    seed: int = 0


@dataclass(frozen=True)
class Samples:
    inputs: Array
    outputs: Array

    def __len__(self) -> int:
        return len(self.inputs)

    def first(self, count: int | None) -> "Samples":
        return Samples(self.inputs[:count], self.outputs[:count])


@dataclass(frozen=True)
class Splits:
    train: Samples
    validation: Samples
    test: Samples


def check_size(samples: int) -> None:
    if samples < MIN_SAMPLES:
        raise InputError(f"samples: training needs at least {MIN_SAMPLES}, not {samples}")


def split(inputs: Array, outputs: Array) -> Splits:
    """6:2:2 within each scenario, by sample number, so that extending a data set moves no sample."""
    check_size(len(inputs))
    fifth = np.arange(len(inputs)) // len(SCENARIOS) % 5
    return Splits(
        *(Samples(inputs[part], outputs[part]) for part in (fifth < 3, fifth == 3, fifth == 4))
    )
