"""A data set divided into training, validation and test samples."""

from dataclasses import dataclass

import numpy as np

from hemosim.cerebral.designs import SCENARIOS
from hemosim.network import Array
from surrogate.recipe import check_size


@dataclass(frozen=True)
class Samples:
    """Inputs and simulated outputs, with a row for each sample."""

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


def split(inputs: Array, outputs: Array) -> Splits:
    """6:2:2 within each scenario, by sample number, so that extending a data set moves no sample."""
    check_size(len(inputs))
    # Samples take the scenarios in turn, so whole turns are dealt out.
    turn = np.arange(len(inputs)) // len(SCENARIOS)
    fifth = turn % 5
    train = fifth < 3
    validation = fifth == 3
    test = fifth == 4
    return Splits(
        train=Samples(inputs[train], outputs[train]),
        validation=Samples(inputs[validation], outputs[validation]),
        test=Samples(inputs[test], outputs[test]),
    )
