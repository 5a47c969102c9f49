"""Choosing a problem's resolution, by refining a few of its rows until their error is small enough."""

import logging
from dataclasses import replace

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

# Each try is compared with runs this much finer. Smooth outputs converge at order 2 and waves with
# corners at order 1, so the finer run's own error is allowed for at an order between.
FINER = 2.0
ORDER = 1.5
OWN_ERROR = 1 / (1 - FINER**-ORDER)
# The pilot sees only some rows, and so aims at this share of the error asked for.
SAFETY = 0.8
MOST_AT_ONCE = 3.0  # the largest refinement in one try: far from converged, the order is unknown
MAX_TRIES = 10
MAX_STEPS = 20_000
HOPELESS_STEPS = 400
# An output near zero has its error counted against these shares of its size in the other rows, and
# of the largest output of its kind.
OWN_FLOOR = 0.1
KIND_FLOOR = 1e-3
SETTLED = (Status.OK, Status.NOT_ACCEPTED)


def _rms(values: Array) -> Array:
    """Of each row."""
    return np.asarray(np.sqrt(np.mean(values.reshape(len(values), -1) ** 2, axis=1)))


def _error_scale(output: Output, outputs: tuple[Output, ...], fine: dict[str, Array]) -> Array:
    """What the output's error is a share of, for each row."""
    size = _rms(fine[output.name])
    kin = [np.abs(fine[each.name]).max() for each in outputs if each.unit == output.unit]
    size = np.maximum(size, max(OWN_FLOOR * size.max(), KIND_FLOOR * max(kin), 1e-9))
    fixed = output.measure.error_scale
    if fixed is None:
        return size
    # A network may work at far lower pressures than a person does. A time's zero is arbitrary.
    return np.minimum(size, fixed) if output.unit == "mmHg" else np.full_like(size, fixed)


def errors_percent(outputs: tuple[Output, ...], coarse: Result, fine: Result) -> dict[str, float]:
    """Of each output in its worst row. A row counts if the fine run settled it."""
    rows = np.isin(fine.status, SETTLED)
    if not rows.any():
        return {output.name: np.inf for output in outputs}
    reference = {name: values[rows] for name, values in fine.items()}
    errors = {}
    for output in outputs:
        difference = _rms(coarse[output.name][rows] - reference[output.name])
        shares = difference / _error_scale(output, outputs, reference)
        errors[output.name] = 100 * float(np.nan_to_num(shares, nan=np.inf, posinf=np.inf).max())
    return errors


def _refined(resolution: Resolution, in_time: float, in_space: float) -> Resolution:
    """Rounded, so that another CPU's last digits seldom change the choice."""
    return replace(
        resolution,
        steps=8 * round(resolution.steps * in_time / 8),
        cell_ms=float(f"{resolution.cell_ms / in_space:.2g}"),
    )


def choose(
    problem: BatchProblem, rows: Array, scheme: str, error_percent: float, source: str
) -> Resolution:
    """Steps and cells are refined apart, each by what its own part of the error calls for."""
    resolution = scheme_named(scheme).for_pilot
    # A run that stops short of periodic errs by a few times its last change.
    tolerance = resolution.tolerance_mmhg * min(error_percent, 1.0)
    if tolerance < resolution.tolerance_mmhg / 2:
        resolution = replace(resolution, tolerance_mmhg=tolerance, precision="double")
    aim = SAFETY * error_percent

    def error(coarse: Result, fine: Result) -> tuple[float, str]:
        errors = errors_percent(problem.outputs, coarse, fine)
        worst = max(errors, key=errors.__getitem__)
        return OWN_ERROR * errors[worst], worst

    for _ in range(MAX_TRIES):
        coarse = problem.solve(rows, scheme, resolution)
        more_steps = problem.solve(rows, scheme, _refined(resolution, FINER, 1))
        fine = problem.solve(rows, scheme, _refined(resolution, FINER, FINER))
        _check_some_settle(fine, resolution, source)
        total, worst = error(coarse, fine)
        log.info("Pilot: %s errs by %.3g %% at %s", worst, total, resolution)
        # Errors of steps and of cells may cancel, here and not in other rows.
        of_steps = error(coarse, more_steps)[0]
        of_cells = error(more_steps, fine)[0]
        if max(total, of_steps, of_cells) <= aim:
            return resolution
        # Each part gets half of what is allowed, or what the other leaves of it.
        allowed = (max(aim - of_cells, aim / 2), max(aim - of_steps, aim / 2))
        in_time, in_space = (
            min(max(1.1 * (part / most) ** (1 / ORDER), 1.0), MOST_AT_ONCE)
            for part, most in zip((of_steps, of_cells), allowed, strict=True)
        )
        resolution = _refined(resolution, in_time, in_space)
        if resolution.steps > MAX_STEPS:
            break
    raise HemosimError(
        f"{source}: error_percent: {worst} still errs by {total:.3g} % at the finest resolution "
        f"that is tried; allow more than {error_percent:g}, or leave that output out"
    )


def _check_some_settle(fine: Result, resolution: Resolution, source: str) -> None:
    """Coarse steps can fail where fine ones do not, so a few refinements come first."""
    if not np.isin(fine.status, SETTLED).any() and resolution.steps >= HOPELESS_STEPS:
        reason = Status(int(np.bincount(fine.status).argmax())).label
        raise HemosimError(
            f"{source}: none of {len(fine.status)} trial runs gave a result ({reason}); check the "
            "network with `hemosim simulate`, and the ranges of the parameters"
        )
