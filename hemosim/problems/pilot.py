"""Choosing a problem's resolution, by refining a few of its rows until their error is small enough."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hemosim.errors import HemosimError
from hemosim.network import Array
from hemosim.problems.batch import BatchProblem
from hemosim.problems.outputs import Output
from hemosim.problems.result import Result
from hemosim.schemes import scheme_named
from hemosim.schemes.resolution import Resolution
from hemosim.status import Status

log = logging.getLogger(__name__)

# Each try is compared with runs that are this much finer.
FINER_STEPS = 4.0
FINER_CELLS = 2.0
# Smooth outputs converge at order 2, but a wave with corners only at order 1 in time.
STEP_ORDER = 1.0
CELL_ORDER = 1.5
OWN_ERROR = 1 / (1 - FINER_STEPS**-STEP_ORDER)  # allows for the finer runs' error (Richardson)
# What the finer runs miss of a flow wave is ripples of higher frequency, which add as squares. On
# ADAN56, against 24 000 steps, the error that decides is 0.9 to 1.1 times the difference.
OWN_ERROR_OF_FLOW_WAVES = 1.15
SETTLING_SHARE = 0.25  # of the error may come from stopping short of periodic; as squares add, 3 %
# After a warm-up, this change over a beat [mmHg] leaves the waves of ADAN56 within 0.2 % of periodic.
# Any more, and some runs stop after one beat, with several times that error.
WARM_TOLERANCE_MMHG = 0.3
TIGHTER = 4.0  # the factor by which it is lowered, where it must be
WARM_FROM_STEPS = 128  # with fewer, a warm-up saves nothing
# Single precision is good to about 0.1 %, up to this many steps.
SINGLE_DOWN_TO_PERCENT = 0.25
SINGLE_UP_TO_STEPS = 2000
MOST_AT_ONCE = 3.0  # the largest refinement in one try: far from converged, the order is unknown
CELLS_SHARE = 0.6  # of the error; cells converge faster than steps, and so take the smaller part
MARGIN = 1.05  # so that the next try does not fall just short
STEP_MULTIPLE = 8
TRIMMED_TO_SHARE = 0.8  # of the error; the rest is for rows that are harder than the pilot's
TRIMMED_WITHIN = 1.05  # times the most steps that are known to be too few
MAX_TRIES = 12
MAX_STEPS = 20_000
SLOW_STEPS = 3000  # from here on, a try of ADAN56 takes over ten seconds
PROGRESS = "Pilot: %s errs by %.3g %% at %s"
SLOW = (
    "%s: %s errs by %.2g %%, so %d steps a beat are tried; this may take minutes. A larger "
    "error_percent is quicker"
)
HOPELESS_STEPS = 400
# An output near zero has its error counted against these shares of its size in the other rows, and
# of the largest output of its kind.
OWN_FLOOR = 0.1
KIND_FLOOR = 1e-3
SETTLED = (Status.OK, Status.NOT_ACCEPTED)


def _rms(values: Array) -> Array:
    """Of each row."""
    return np.asarray(np.sqrt(np.mean(values.reshape(len(values), -1) ** 2, axis=1)))


def _has_level(output: Output) -> bool:
    """A pressure or an area has one, and a flow may pass through zero."""
    return output.unit in ("mmHg", "mm2")


def _error_scale(output: Output, outputs: tuple[Output, ...], fine: dict[str, Array]) -> Array:
    """What the output's error is a share of, for each row.

    As in Boileau et al. (2015), doi:10.1002/cnm.2732, that of a pressure or an area is its level,
    and that of a wave which passes through zero is its peak.
    """
    values = fine[output.name]
    if output.measure.error_scale:
        return output.measure.error_scale(values)
    peak = np.abs(values).reshape(len(values), -1).max(axis=1)
    size = _rms(values) if _has_level(output) else peak
    kin = [np.abs(fine[each.name]).max() for each in outputs if each.unit == output.unit]
    return np.asarray(np.maximum(size, max(OWN_FLOOR * size.max(), KIND_FLOOR * max(kin), 1e-9)))


def row_errors_percent(
    outputs: tuple[Output, ...], coarse: Result, fine: Result
) -> dict[str, Array]:
    """Of each output, in each row that the fine run settled. They are infinite if it settled none."""
    rows = np.isin(fine.status, SETTLED)
    if not rows.any():
        return {output.name: np.array([np.inf]) for output in outputs}
    reference = {name: values[rows] for name, values in fine.items()}
    errors = {}
    for output in outputs:
        difference = _rms(coarse[output.name][rows] - reference[output.name])
        shares = difference / _error_scale(output, outputs, reference)
        errors[output.name] = 100 * np.nan_to_num(shares, nan=np.inf, posinf=np.inf)
    return errors


@dataclass(frozen=True)
class _Try:
    """A resolution, but for what follows from it. `looseness` multiplies a warm run's tolerance."""

    start: Resolution
    error_percent: float
    steps: int
    cell_ms: float
    looseness: float = 1.0

    def refined(self, in_time: float, in_space: float) -> "_Try":
        """Rounded, so that another CPU's last digits seldom change the choice."""
        steps = STEP_MULTIPLE * math.ceil(self.steps * in_time / STEP_MULTIPLE)
        return replace(self, steps=steps, cell_ms=float(f"{self.cell_ms / in_space:.2g}"))

    @property
    def finer(self) -> "_Try":
        return self.refined(FINER_STEPS, FINER_CELLS)

    @property
    def finer_in_time(self) -> "_Try":
        return self.refined(FINER_STEPS, 1)

    @property
    def resolution(self) -> Resolution:
        precise = self.error_percent < SINGLE_DOWN_TO_PERCENT or self.steps > SINGLE_UP_TO_STEPS
        warm_up = self.start.warm_up and self.steps >= WARM_FROM_STEPS
        tolerance = self.start.tolerance_mmhg * min(self.error_percent / SINGLE_DOWN_TO_PERCENT, 1)
        if warm_up:
            loose = WARM_TOLERANCE_MMHG * min(self.error_percent, 1) * self.looseness
            tolerance = max(tolerance, loose)
        return replace(
            self.start,
            steps=self.steps,
            cell_ms=self.cell_ms,
            tolerance_mmhg=tolerance,
            precision="double" if precise else self.start.precision,
            warm_up=warm_up,
        )


class _Errors(NamedTuple):
    """Of a try, in per cent. Those of steps and of cells may cancel, here and not in other rows."""

    total: float
    of_steps: float
    of_cells: float
    worst_output: str

    @property
    def largest(self) -> float:
        return max(self.total, self.of_steps, self.of_cells)


class _Pilot:
    """Compares tries on the same few rows, and runs each only once."""

    def __init__(self, problem: BatchProblem, rows: Array, scheme: str) -> None:
        self.outputs = problem.outputs
        self.solve = cache(partial(problem.solve, rows, scheme))
        ripples = [output.is_wave and not _has_level(output) for output in self.outputs]
        self.own_error = np.where(ripples, OWN_ERROR_OF_FLOW_WAVES, OWN_ERROR)

    def _differences(self, coarse: _Try, fine: _Try) -> Array:
        """Of each output in its worst row, in per cent."""
        runs = self.solve(coarse.resolution), self.solve(fine.resolution)
        by_row = row_errors_percent(self.outputs, *runs)
        return np.array([errors.max() for errors in by_row.values()])

    def errors(self, trial: _Try) -> _Errors:
        differences = [
            self._differences(trial, trial.finer),
            self._differences(trial, trial.finer_in_time),
            self._differences(trial.finer_in_time, trial.finer),
        ]
        errors = self.own_error * np.array(differences)
        total, of_steps, of_cells = errors.max(axis=1).tolist()
        worst = self.outputs[errors.max(axis=0).argmax()]
        return _Errors(total, of_steps, of_cells, worst.name)

    def settled(self, trial: _Try) -> _Try:
        """With the loosest tolerance whose runs end near enough to their periodic state."""
        strict = replace(trial, looseness=0.0)
        trial = replace(trial, looseness=1.0)
        allowed = SETTLING_SHARE * trial.error_percent
        # This ends, since at some looseness the two have the same resolution.
        while allowed < self._differences(trial, strict).max() < math.inf:
            trial = replace(trial, looseness=trial.looseness / TIGHTER)
        return trial

    def trimmed(self, passed: _Try, failed_steps: int) -> _Try:
        """With the fewest steps that still do, by bisection: a refinement often goes too far.

        The finer runs of the try that passed serve again, so this costs little.
        """
        references = (passed.finer, passed.finer_in_time)
        own_errors = [(self.own_error - 1) * self._differences(passed, each) for each in references]
        best = passed
        while best.steps > TRIMMED_WITHIN * failed_steps + 2 * STEP_MULTIPLE:
            trial = best.refined(math.sqrt(failed_steps / best.steps), 1)
            differences = [self._differences(trial, each) for each in references]
            if np.add(differences, own_errors).max() <= TRIMMED_TO_SHARE * passed.error_percent:
                best = trial
            else:
                failed_steps = trial.steps
        return best


def choose(
    problem: BatchProblem, rows: Array, scheme: str, error_percent: float, source: str
) -> Resolution:
    """Steps, cells and tolerance are refined apart, each by what its own part of the error calls for."""
    start = scheme_named(scheme).for_pilot
    trial = _Try(start, error_percent, start.steps, start.cell_ms)
    pilot = _Pilot(problem, rows, scheme)
    failed_steps = start.steps
    for _ in range(MAX_TRIES):
        trial = pilot.settled(trial)
        _check_some_settle(pilot.solve(trial.finer.resolution), trial.resolution, source)
        errors = pilot.errors(trial)
        log.info(PROGRESS, errors.worst_output, errors.largest, trial.resolution)
        if errors.largest <= error_percent:
            return pilot.trimmed(trial, failed_steps).resolution
        tried = trial
        trial = trial.refined(*_refinements(errors, error_percent))
        if trial.steps > MAX_STEPS:
            break
        if trial.steps > tried.steps:
            failed_steps = tried.steps
        if trial.steps > SLOW_STEPS:
            log.warning(SLOW, source, errors.worst_output, errors.largest, trial.steps)
    raise HemosimError(
        f"{source}: error_percent: {errors.worst_output} still errs by {errors.largest:.3g} % at the "
        f"finest resolution that is tried; allow more than {error_percent:g}, or leave that output out"
    )


def _refinements(errors: _Errors, aim: float) -> tuple[float, float]:
    """By how much to refine the steps and the cells. Their errors add about as squares do."""
    for_cells = min(errors.of_cells, CELLS_SHARE * aim)
    for_steps = math.sqrt(aim**2 - for_cells**2)
    in_time = (MARGIN * errors.of_steps / for_steps) ** (1 / STEP_ORDER)
    in_space = (MARGIN * errors.of_cells / (CELLS_SHARE * aim)) ** (1 / CELL_ORDER)
    if max(in_time, in_space) < MARGIN:  # they added up to more than that
        in_time = in_space = MARGIN * errors.total / aim
    return min(max(in_time, 1.0), MOST_AT_ONCE), min(max(in_space, 1.0), MOST_AT_ONCE)


def _check_some_settle(fine: Result, resolution: Resolution, source: str) -> None:
    """Coarse steps can fail where fine ones do not, so a few refinements come first."""
    if not np.isin(fine.status, SETTLED).any() and resolution.steps >= HOPELESS_STEPS:
        reason = Status(int(np.bincount(fine.status).argmax())).label
        raise HemosimError(
            f"{source}: none of {len(fine.status)} trial runs gave a result ({reason}); check the "
            "network with `hemosim simulate`, and the ranges of the parameters"
        )
