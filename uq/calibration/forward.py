"""The forward model: from parameters to what was measured, and how far that itself is in error."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError, listing
from hemosim.network import Array
from hemosim.problems.problem import Problem
from hemosim.problems.result import Result
from uq.calibration.noise import ModelError
from uq.calibration.series import Measurements, Series

Solve = Callable[[Array], Result]  # from rows of parameters

# The reference has steps, cells and a wave's points this much finer. At an order of 1.5 its own
# error is then an eighth of the model's; twice that is allowed for, as scatter.
FINER = 4
REFERENCE_ERROR_SHARE = 0.25
TIGHTER = 10  # its test of periodicity
MAX_POINTS = 4096  # the most that a problem allows


@dataclass(frozen=True)
class Prediction:
    """`values` has a (sample, value) array for each series."""

    values: list[Array]
    status: NDArray[np.uint8]


@dataclass(frozen=True)
class Forward:
    problem: Problem
    series: Sequence[Series]
    solve: Solve
    threads: int = 1

    def periods_s(self, rows: Array) -> Array:
        """(sample, 1)."""
        return np.broadcast_to(self.problem.anatomy(rows).period, (len(rows), 1))

    def __call__(self, rows: Array) -> Prediction:
        with ThreadPoolExecutor(self.threads) as pool:
            parts = list(
                pool.map(self._predict, np.array_split(rows, min(self.threads, len(rows))))
            )
        by_series = zip(*(part.values for part in parts), strict=True)
        status = np.concatenate([part.status for part in parts])
        return Prediction([np.concatenate(values) for values in by_series], status)

    def _predict(self, rows: Array) -> Prediction:
        result = self.solve(rows)
        is_timed = any(each.time_s is not None for each in self.series)
        periods = self.periods_s(rows) if is_timed else np.ones((len(rows), 1))
        values = [each.predicted(result[each.name], periods) for each in self.series]
        return Prediction(values, result.status)


def measured_problem(problem: Problem, series: Sequence[Series], points: int) -> Problem:
    """The same, with the measured outputs in place of its own."""
    subjects = problem.subjects
    return Problem(
        problem.network,
        {each.name: each.spec for each in problem.all_parameters},
        [each.name for each in series],
        accept={output.name: ends for output, ends in problem.accept.items()},
        subjects=None if subjects is None else dict(zip(problem.names, subjects.T, strict=True)),
        derive=problem.derive,
        points=points,
        error_percent=problem.error_percent,
        source=problem.source,
    )


def check_surrogate_gives(measurements: Measurements, problem: Problem) -> None:
    if missing := [each.name for each in measurements.series if each.output not in problem.outputs]:
        raise InputError(
            f"{measurements.source}: {listing(missing)} is not among the outputs of "
            f"{problem.source}, so its surrogate cannot give it; leave out model= to use the solver"
        )


def forward_models(
    problem: Problem, series: Sequence[Series], scheme: str, surrogate: Solve | None, threads: int
) -> tuple[Forward, Forward]:
    """The one that is sampled, and a finer reference."""
    working = measured_problem(problem, series, problem.points)
    resolution = working.resolution(scheme)
    finer = replace(
        resolution,
        steps=FINER * resolution.steps,
        cell_ms=resolution.cell_ms / FINER,
        tolerance_mmhg=resolution.tolerance_mmhg / TIGHTER,
        precision="double",
        max_beats=2 * resolution.max_beats,
    )
    fine = measured_problem(problem, series, min(FINER * problem.points, MAX_POINTS))
    reference = Forward(fine, series, partial(fine.solve, scheme=scheme, resolution=finer), threads)
    if surrogate:
        return Forward(problem, series, surrogate), reference
    return Forward(working, series, partial(working.solve, scheme=scheme), threads), reference


def model_errors(model: Forward, reference: Forward, rows: Array) -> list[ModelError] | None:
    """Of each series near these rows; None if none of them gives a result in both.

    The patterns are such that P^T P is the mean of e e^T over the rows' errors e.
    """
    pairs = zip(model(rows).values, reference(rows).values, strict=True)
    differences = [fine - coarse for coarse, fine in pairs]
    settled = np.isfinite(np.hstack(differences)).all(axis=1)
    if not settled.any():
        return None
    errors = []
    for difference in differences:
        rms = float(np.sqrt(np.mean(difference[settled] ** 2)))
        patterns = difference[settled] / np.sqrt(settled.sum())
        errors.append(ModelError(REFERENCE_ERROR_SHARE * rms, patterns))
    return errors
