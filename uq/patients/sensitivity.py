"""From the runs of Saltelli's design to a patient's Sobol indices, one by one and in groups.

`groups` has the group of each quantity, by its name and in the order of the columns.
"""

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array
from uq import sobol
from uq.patients.result import OutputIndices, Sensitivity, SobolOutput
from uq.patients.surgery import THRESHOLD_PERCENT

# These limits were chosen.
CAP_PERCENT = 300.0  # or a few huge increases would make up the whole variance
LEAST_RATIO = 1e-3  # keeps the logarithm finite
LEAST_EVENTS = 20  # in the base matrices, for a yes-or-no output to be analysed

OUTPUTS: tuple[SobolOutput, ...] = ("increase", "crossing", "matchability")


def groups_of(groups: dict[str, str]) -> dict[str, list[int]]:
    """The columns of each group's quantities."""
    columns: dict[str, list[int]] = {}
    for column, group in enumerate(groups.values()):
        columns.setdefault(group, []).append(column)
    return columns


def factors_of(groups: dict[str, str]) -> list[list[int]]:
    """The columns that each crossed matrix takes from B: each quantity's, then each group's."""
    return [*([column] for column in range(len(groups))), *groups_of(groups).values()]


def log_ratio(increase_percent: Array) -> Array:
    """log(after / before), which is less skewed than the increase."""
    return np.log(np.clip(1 + increase_percent / 100, LEAST_RATIO, 1 + CAP_PERCENT / 100))


def outputs_of(increase_percent: Array, matched: NDArray[np.bool_]) -> Array:
    """In the order of OUTPUTS."""
    return np.array([log_ratio(increase_percent), increase_percent > THRESHOLD_PERCENT, matched])


def from_runs(
    runs: Array, groups: dict[str, str], resamples: int, seed: int, floor: float
) -> Sensitivity:
    """`runs` is (output, row, matrix). The matrices are A, B, then those of `factors_of`."""
    samples = runs.shape[1]
    if failed := int(np.isnan(runs[0]).sum()):
        cause = f"the solver failed on {failed} rows, and none may be dropped"
        return Sensitivity(samples, floor, skipped=dict.fromkeys(OUTPUTS, cause))

    counts = sobol.resample_counts(samples, resamples, seed)
    indices = {
        output: _indices(groups, output, values, counts)
        for output, values in zip(OUTPUTS, runs, strict=True)
    }
    constant = [output for output in OUTPUTS if indices[output] is None]
    return Sensitivity(
        samples=samples,
        floor=floor,
        increase=indices["increase"],
        crossing=indices["crossing"],
        matchability=indices["matchability"],
        skipped=dict.fromkeys(constant, "nearly every draw gives the same answer"),
    )


def _indices(
    groups: dict[str, str], output: SobolOutput, values: Array, counts: Array
) -> OutputIndices | None:
    """None if the output hardly varies."""
    if output != "increase":
        base = values[:, :2]
        events = base.sum()
        if min(events, base.size - events) < LEAST_EVENTS:
            return None
    a, b, crossed = np.split(values, [1, 2], axis=1)
    indices = sobol.indices(a, b, crossed, counts)
    if not indices.defined:
        return None
    return OutputIndices(
        parameters=indices.named(list(groups)),
        groups=indices.named(list(groups_of(groups)), start=len(groups)),
    )
