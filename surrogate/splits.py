"""A data set divided into training, validation and test samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral.designs import SCENARIOS
from hemosim.network import Array
from surrogate.recipe import check_size

MIN_VALIDATION = 8  # samples: as many as the smallest data set has
# Cerebral samples take the scenarios in turn, so whole turns give each split all of them alike.
CEREBRAL_GROUP = len(SCENARIOS)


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

    def reduced(self, train_samples: int | None) -> "Splits":
        """Validation shrinks with the training split, in their ratio of 2 to 6."""
        if train_samples is None:
            return self
        validation_samples = max(train_samples // 3, MIN_VALIDATION)
        train = self.train.first(train_samples)
        return Splits(train, self.validation.first(validation_samples), self.test)


def _fifths(samples: int, group: int) -> NDArray[np.int64]:
    """Whole groups are dealt out in turn: 0 to 2 are for training, 3 validation and 4 test."""
    return np.arange(samples) // group % 5


def train_size(samples: int, group: int) -> int:
    return int(np.count_nonzero(_fifths(samples, group) < 3))


def split(inputs: Array, outputs: Array, group: int = CEREBRAL_GROUP) -> Splits:
    """6:2:2 by sample number, so that extending a data set moves no sample.

    `group` samples in a row stay together. The runs of a Saltelli group share inputs, so one of
    them in the training split would give the others away.
    """
    check_size(len(inputs), group)
    fifth = _fifths(len(inputs), group)
    train = fifth < 3
    validation = fifth == 3
    test = fifth == 4
    return Splits(
        train=Samples(inputs[train], outputs[train]),
        validation=Samples(inputs[validation], outputs[validation]),
        test=Samples(inputs[test], outputs[test]),
    )
