"""Which trials a search runs. Whoever calls it decides where they run."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from hemosim.errors import HemosimError
from surrogate.recipe import Recipe

KEEP_ONE_IN = 4
RUNGS = 3
# The 256 combinations of Yuhn et al. (2022), and as many round the far smaller guided network.
SPACES: dict[str, dict[str, Sequence[float]]] = {
    "paper": {
        "depth": (5, 7, 10, 13),
        "width": (50, 100, 200, 400),
        "batch": (300, 1000, 3000, 10_000),
        "learning_rate": (0.001, 0.00316228, 0.01, 0.0316228),
    },
    "guided": {
        "depth": (1, 2, 3, 4),
        "width": (32, 64, 96, 128),
        "batch": (256, 512, 1024, 2048),
        "learning_rate": (0.001, 0.002, 0.004, 0.008),
    },
}


@dataclass(frozen=True)
class Trial:
    """`score` is on the validation split, lower is better, and None if training diverged."""

    recipe: Recipe
    score: float | None
    parameters: int
    seconds: float


def grid(base: Recipe, space: Mapping[str, Sequence[Any]]) -> list[Recipe]:
    combinations = dict.fromkeys(product(*space.values()))
    return [replace(base, **dict(zip(space, values, strict=True))) for values in combinations]


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    finished = [trial for trial in trials if trial.score is not None]
    if not finished:
        raise HemosimError("search: every trial diverged; try lower learning rates")
    return sorted(finished, key=lambda trial: trial.score or 0.0)


def search(
    recipes: list[Recipe], halving: bool, run: Callable[[list[Recipe]], list[Trial]]
) -> tuple[Trial, list[Trial]]:
    """The best trial and all that were run.

    Halving gives every recipe a sixteenth of its epochs, the best quarter a quarter, and the best
    quarter of those all of them. Each rung starts afresh, so its trials are those of a grid.
    """
    everything: list[Trial] = []
    epochs = recipes[0].epochs
    cuts = range(RUNGS) if halving else [0]
    for budget in sorted({math.ceil(epochs / KEEP_ONE_IN**cut) for cut in cuts}):
        trials = run([replace(recipe, epochs=budget) for recipe in recipes])
        everything += trials
        order = ranked(trials)
        recipes = [trial.recipe for trial in order[: math.ceil(len(trials) / KEEP_ONE_IN)]]
    return order[0], everything
