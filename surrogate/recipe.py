"""What to train: the kind of network, its size and its schedule."""

from dataclasses import dataclass

from hemosim.errors import InputError

MIN_SAMPLES = 40  # chosen: it leaves eight samples each for validation and test


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of one training run.

    kind    `guided` or `paper`
    depth   the number of hidden layers, each of `width` units
    epochs  the length of the guided network's schedule, and a cap on the paper's
    """

    kind: str
    depth: int
    width: int
    batch: int
    learning_rate: float
    epochs: int
    seed: int = 0


def check_size(samples: int) -> None:
    if samples < MIN_SAMPLES:
        raise InputError(f"samples: training needs at least {MIN_SAMPLES}, not {samples}")
