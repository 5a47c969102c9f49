"""First-order and total Sobol indices by Saltelli's scheme, for any function.

SALib draws the two base matrices and gives the estimates. Its bootstrap takes seconds for each
output, so ours is one matrix product of resample counts with the estimators' terms.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from SALib.analyze.sobol import first_order, total_order
from SALib.sample.sobol import sample
from scipy.special import ndtri

from hemosim.network import Array


@dataclass(frozen=True)
class Indices:
    """Arrays by factor. The reaches are half the widths of the 95 % intervals."""

    first: Array
    total: Array
    first_reach: Array
    total_reach: Array


@lru_cache(maxsize=8)
def base_matrices(count: int, dimensions: int, seed: int) -> tuple[Array, Array]:
    """A and B in the unit cube. A factor's matrix is A with that factor's columns from B."""
    # SALib builds a crossed matrix for each group in Python loops, so it is given the fewest: two.
    problem = {
        "num_vars": dimensions,
        "names": [str(i) for i in range(dimensions)],
        "bounds": [[0.0, 1.0]] * dimensions,
    }
    rows = sample(
        problem | {"groups": ["a"] + ["b"] * (dimensions - 1)},
        count,
        calc_second_order=False,
        seed=seed,
    )
    rows = rows.reshape(count, -1, dimensions)
    return rows[:, 0].copy(), rows[:, -1].copy()


@lru_cache(maxsize=1)
def resample_counts(count: int, resamples: int, seed: int) -> Array:
    """How often each base row occurs in each bootstrap resample, as (resample, row)."""
    picks = np.random.default_rng(seed).integers(count, size=(count, resamples))
    return np.array(
        [np.bincount(rows, minlength=count) for rows in np.ascontiguousarray(picks.T)], float
    )


def indices(a: Array, b: Array, crossed: Array, counts: Array) -> Indices | None:
    """From the outputs on A, on B and on each factor's matrix (row, factor); None if they are constant."""
    everything = np.column_stack([a, b, crossed])
    if not np.isfinite(everything).all():
        raise ValueError("Sobol indices need a finite output for every row")
    if np.ptp(everything[:, :2]) == 0:
        return None
    everything = (everything - everything.mean()) / everything.std()
    a, b, crossed = everything[:, :1], everything[:, 1:2], everything[:, 2:]
    terms = np.hstack([(a + b) / 2, (a**2 + b**2) / 2, b * (crossed - a), 0.5 * (a - crossed) ** 2])
    means = counts @ terms / len(a)
    variance = means[:, 1:2] - means[:, :1] ** 2
    resampled = np.divide(
        means[:, 2:], variance, out=np.zeros_like(means[:, 2:]), where=variance > 1e-12
    )
    reaches = np.split(ndtri(0.975) * resampled.std(axis=0, ddof=1), 2)
    first, total = (
        np.array([estimate(a[:, 0], column, b[:, 0]) for column in crossed.T])
        for estimate in (first_order, total_order)
    )
    return Indices(first, total, *reaches)
