"""The design of a study: M groups of 2n + 2 runs for n independent inputs.

Every run has a seed of its own. A group has two points, A and B, of a scrambled Sobol sequence.
Its runs are, in order:

    A, and A again                     they differ by chance alone
    A with input i from B, for each i  differs from A in input i and by chance
    B with input i from A, for each i  shares only input i with A

A deterministic model needs neither the seeds nor A again, and so has groups of 2n + 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.distributions import Distribution
from hemosim.network import Array
from uq import sampling

FEWEST_GROUPS = 2  # a variance needs two
SEED_LIMIT = 2**32  # NumPy's legacy generator, which a simulator may use, takes no larger seed

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Design:
    inputs: dict[str, Distribution]
    seed: int
    deterministic: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.inputs)

    @property
    def runs_of_a(self) -> int:
        return 1 if self.deterministic else 2

    @property
    def group(self) -> int:
        """The number of runs in one."""
        return 2 * len(self.inputs) + self.runs_of_a

    @property
    def from_b(self) -> NDArray[np.bool_]:
        """Which inputs each run of a group takes from B, as (run, input). The rest are A's."""
        no_input = np.zeros((self.runs_of_a, len(self.inputs)), bool)
        one_input = np.eye(len(self.inputs), dtype=bool)
        return np.vstack([no_input, one_input, ~one_input])

    def whole(self, samples: int) -> int:
        """The fewest samples, in whole groups, that are at least so many."""
        groups = max(math.ceil(samples / self.group), FEWEST_GROUPS)
        return groups * self.group

    def draw(self, groups: Integers, attempt: int) -> tuple[Array, Integers]:
        """Inputs and seeds for these rising group numbers. Later attempts take random points."""
        dimensions = 2 * len(self.inputs)  # those of A, then those of B
        # A generator for each group, so that a run does not depend on the block that it falls in.
        drawing = groups if attempt or not self.deterministic else groups[:0]
        generators = [np.random.default_rng([self.seed, group, attempt]) for group in drawing]
        if self.deterministic:
            seeds = np.zeros(len(groups) * self.group, np.int64)
        else:
            by_group = [rng.integers(SEED_LIMIT, size=self.group) for rng in generators]
            seeds = np.concatenate(by_group)
        if attempt:
            points = np.vstack([sampling.random_points(1, dimensions, rng) for rng in generators])
        else:
            first = int(groups[0])
            count = int(groups[-1]) + 1 - first
            points = sampling.sobol_points(count, dimensions, self.seed, skip=first)[groups - first]
        return self._inputs(points), seeds

    def _inputs(self, points: Array) -> Array:
        """From each group's A and B in the unit cube to the inputs of its runs, as (run, input)."""
        a, b = np.split(points[:, None, :], 2, axis=2)
        shares = np.where(self.from_b, b, a).reshape(-1, len(self.inputs))
        columns = [
            distribution.quantile(column)
            for distribution, column in zip(self.inputs.values(), shares.T, strict=True)
        ]
        return np.column_stack(columns)

    def roles(self, grouped: Array) -> tuple[Array, Array, Array, Array]:
        """Results (group, run, ...) split into A, A again, A crossed with B, and B crossed with A."""
        ends = [self.runs_of_a, self.runs_of_a + len(self.inputs)]
        at_a, a_crossed, b_crossed = np.split(grouped, ends, axis=1)
        return at_a[:, :1], at_a[:, -1:], a_crossed, b_crossed
