"""M groups of 2n + 2 runs for n uniform inputs. Every run has a seed of its own.

A group has two points, A and B, of a scrambled Sobol sequence. Its runs are, in order:

    A, and A again                     they differ by chance alone
    A with input i from B, for each i  differs from A in input i and by chance
    B with input i from A, for each i  shares only input i with A
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from hemosim.network import Array

FEWEST_GROUPS = 2


@dataclass(frozen=True)
class Design:
    ranges: dict[str, tuple[float, float]]
    seed: int

    @property
    def group(self) -> int:
        return 2 * len(self.ranges) + 2

    @property
    def from_b(self) -> NDArray[np.bool_]:
        """Which inputs each run of a group takes from B, as (run, input). The rest are A's."""
        one_input = np.eye(len(self.ranges), dtype=bool)
        return np.vstack([np.zeros((2, len(self.ranges)), bool), one_input, ~one_input])

    def whole(self, samples: int) -> int:
        """The fewest samples, in whole groups, that are at least so many."""
        return max(-(-samples // self.group), FEWEST_GROUPS) * self.group

    def _sequence(self, groups: NDArray[Any]) -> Array:
        sequence = qmc.Sobol(2 * len(self.ranges), rng=self.seed)
        if first := int(groups[0]):
            sequence.fast_forward(first)
        # Blocks take their parts of one sequence, whatever their size.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return np.asarray(sequence.random(int(groups[-1]) + 1 - first)[groups - first])

    def draw(self, groups: NDArray[Any], attempt: int) -> tuple[Array, NDArray[np.int64]]:
        """Inputs and seeds for these rising group numbers. Later attempts take random points."""
        count = len(self.ranges)
        randoms = [np.random.default_rng([self.seed, number, attempt]) for number in groups]
        seeds = np.concatenate([random.integers(2**32, size=self.group) for random in randoms])
        points = (
            np.array([r.random(2 * count) for r in randoms]) if attempt else self._sequence(groups)
        )
        shares = np.where(self.from_b, points[:, None, count:], points[:, None, :count])
        low, high = np.array(list(self.ranges.values())).T
        return low + (high - low) * shares.reshape(-1, count), seeds


def roles(grouped: Array) -> tuple[Array, Array, Array, Array]:
    """Results (group, run, ...) split into A, A again, A crossed with B, and B crossed with A."""
    a, again, a_crossed, b_crossed = np.split(grouped, [1, 2, grouped.shape[1] // 2 + 1], axis=1)
    return a, again, a_crossed, b_crossed
