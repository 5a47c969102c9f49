"""The forward model: from parameters to what was measured, and how far that itself is in error."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError, listing
from hemosim.network import Array
from hemosim.problems.problem import MAX_POINTS, Problem
from hemosim.problems.result import Result
from hemosim.schemes import scheme_named
from hemosim.schemes.resolution import Resolution
from uq.calibration.noise import ModelError
from uq.calibration.series import Measurements, Series

Solve = Callable[[Array], Result]  # from rows of parameters

# The reference has steps, cells and a wave's points this much finer. At an order of 1.5 its own
# error is then an eighth of the model's; twice that is allowed for, as scatter.
FINER = 4
REFERENCE_ERROR_SHARE = 0.25
TIGHTER = 10  # its test of periodicity
# Chosen by timing ADAN56, where the rough model then costs a fifth and errs four times as much.
COARSER_STEPS = 6
COARSER_CELLS = 2


@dataclass(frozen=True)
class Prediction:
    """`values` has a (sample, value) array for each series."""

    values: list[Array]
    status: NDArray[np.uint8]


@dataclass(frozen=True)
class Forward:
    """`label` tells it from the other models of the same problem."""

    problem: Problem
    series: Sequence[Series]
    solve: Solve
    label: str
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


class Models(NamedTuple):
    """`rough` finds the posterior, `sampled` gives it, and `reference` shows how far those two err."""

    rough: Forward
    sampled: Forward
    reference: Forward


def _finer(resolution: Resolution) -> Resolution:
    return replace(
        resolution,
        steps=FINER * resolution.steps,
        cell_ms=resolution.cell_ms / FINER,
        tolerance_mmhg=resolution.tolerance_mmhg / TIGHTER,
        precision="double",
        max_beats=2 * resolution.max_beats,
    )


def _coarser(resolution: Resolution, coarsest: Resolution) -> Resolution:
    return replace(
        resolution,
        steps=max(resolution.steps // COARSER_STEPS, coarsest.steps),
        cell_ms=min(resolution.cell_ms * COARSER_CELLS, coarsest.cell_ms),
    )


def forward_models(
    problem: Problem, series: Sequence[Series], scheme: str, surrogate: Solve | None, threads: int
) -> Models:
    def by_solver(measured: Problem, resolution: Resolution) -> Forward:
        solve = partial(measured.solve, scheme=scheme, resolution=resolution)
        return Forward(measured, series, solve, repr(resolution), threads)

    working = measured_problem(problem, series, problem.points)
    resolution = working.resolution(scheme)
    fine = measured_problem(problem, series, min(FINER * problem.points, MAX_POINTS))
    reference = by_solver(fine, _finer(resolution))
    if surrogate:
        learnt = Forward(problem, series, surrogate, "surrogate")
        return Models(learnt, learnt, reference)
    rough = by_solver(working, _coarser(resolution, scheme_named(scheme).for_pilot))
    return Models(rough, by_solver(working, resolution), reference)


def model_errors(predicted: list[Array], reference: list[Array]) -> list[ModelError] | None:
    """Of each series, from its values in the same rows; None if no row gives a result in both.

    The patterns are such that P^T P is the mean of e e^T over the rows' errors e.
    """
    pairs = zip(predicted, reference, strict=True)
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
