"""First-order and total Sobol indices by Saltelli's scheme, for any function.

SALib draws the two base matrices and gives the estimates. Its bootstrap takes seconds for each
output, so ours is one matrix product of resample counts with the estimators' terms.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from SALib.analyze.sobol import first_order, total_order
from SALib.sample.sobol import sample
from scipy.special import ndtri

from hemosim.network import Array


@dataclass(frozen=True)
class Indices:
    """Arrays (factor, ...), NaN for an output that is constant. Errors are bootstrap standard errors."""

    first: Array
    total: Array
    first_error: Array
    total_error: Array

    @property
    def defined(self) -> bool:
        return not np.isnan(self.first).any()

    def named(self, names: list[str], start: int = 0) -> dict[str, Any]:
        """The factors from `start` on, of a single output, with 95 % intervals."""

        def entry(i: int) -> dict[str, Any]:
            first, total = float(self.first[i]), float(self.total[i])
            reach = ndtri(0.975) * np.array([-1, 1])
            return {
                "first": first,
                "total": total,
                "first_interval": (first + reach * self.first_error[i]).tolist(),
                "total_interval": (total + reach * self.total_error[i]).tolist(),
            }

        return {name: entry(i) for i, name in enumerate(names, start)}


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


def indices(a: Array, b: Array, crossed: Array, counts: Array, control: float = 1.0) -> Indices:
    """From outputs (row, factor, ...). The axis of factors may have length 1, for the same in each.

    A crossed run has the inputs of `a`, but for the factor's, which are those of `b`. For
    centred outputs of variance V (Saltelli et al. 2010, with w = 1):

        first = mean(b (crossed - w a)) / V
        total = mean((a - crossed)^2) / (2 V)

    The term in `a` only cancels noise, and has mean 0 if `a` and `b` are independent. Where they
    may not be, lower its weight w, the `control`.
    """
    everything = np.concatenate([a, b, crossed], axis=1)
    if not np.isfinite(everything).all():
        raise ValueError("Sobol indices need a finite output for every row")
    centre, scale = everything.mean(axis=(0, 1)), everything.std(axis=(0, 1))
    a, b, crossed = np.broadcast_arrays(
        *((runs - centre) / np.where(scale > 0, scale, 1) for runs in (a, b, crossed))
    )
    found = np.full((4, *a.shape[1:]), np.nan)
    if (varies := np.ptp([a, b], axis=(0, 1)) > 1e-6).any():
        a, b, crossed = a[:, varies], b[:, varies], crossed[:, varies]
        terms = [
            (a + b) / 2,
            (a**2 + b**2) / 2,
            b * (crossed - control * a),
            0.5 * (a - crossed) ** 2,
        ]
        mean, square, *parts = np.split(counts @ np.hstack(terms) / len(a), 4, axis=1)
        variance = np.where(square - mean**2 > 1e-12, square - mean**2, np.inf)
        errors = [(part / variance).std(axis=0, ddof=1) for part in parts]
        first = first_order(a, crossed, b)
        if control != 1:
            first = first + (1 - control) * (a * b).mean(axis=0) / np.var([a, b], axis=(0, 1))
        found[:, varies] = [first, total_order(a, crossed, b), *errors]
    return Indices(*found)
