"""Sobol indices of a patient's uncertain quantities, one by one and in groups.

Every row counts: an infeasible outlet takes the floor resistance, with its target flow as the
baseline. Whether a draw can be matched at all is analysed as an output of its own.
"""

import numpy as np

from hemosim.network import Array
from uq import sampling, sobol
from uq.patients.result import OutputIndices, Sensitivity, SobolOutput
from uq.patients.surgery import THRESHOLD_PERCENT, Operation, Outcomes, mca
from uq.patients.uncertainty import Uncertainty

# These limits were chosen.
CAP_PERCENT = 300.0  # or a few huge increases would make up the whole variance
LEAST_RATIO = 1e-3  # keeps the logarithm finite
LEAST_EVENTS = 20  # in the base matrices, for a yes-or-no output to be analysed

OUTPUTS: tuple[SobolOutput, ...] = ("increase", "crossing", "matchability")


def groups_of(uncertainty: Uncertainty) -> dict[str, list[int]]:
    """The columns of each group's quantities."""
    groups: dict[str, list[int]] = {}
    for column, quantity in enumerate(uncertainty.drawn):
        groups.setdefault(quantity.group, []).append(column)
    return groups


def rows_per_base_sample(uncertainty: Uncertainty) -> int:
    """A crossed row for each quantity and each group, and those of A and B."""
    return len(uncertainty.drawn) + len(groups_of(uncertainty)) + 2


def analyse(operation: Operation, samples: int, resamples: int, seed: int) -> Sensitivity:
    runs = _run_design(operation, samples, seed)
    if failed := int(np.isnan(runs[0]).sum()):
        cause = f"the solver failed on {failed} rows, and none may be dropped"
        return Sensitivity(samples, operation.floor, skipped=dict.fromkeys(OUTPUTS, cause))

    counts = sobol.resample_counts(samples, resamples, seed)
    indices = {
        output: _indices(operation.uncertainty, output, values, counts)
        for output, values in zip(OUTPUTS, runs, strict=True)
    }
    constant = [output for output in OUTPUTS if indices[output] is None]
    return Sensitivity(
        samples=samples,
        floor=operation.floor,
        increase=indices["increase"],
        crossing=indices["crossing"],
        matchability=indices["matchability"],
        skipped=dict.fromkeys(constant, "nearly every draw gives the same answer"),
    )


def _run_design(operation: Operation, samples: int, seed: int) -> Array:
    """As (output, row, matrix). The matrices are A, B, then A crossed with B for each factor."""
    uncertainty = operation.uncertainty
    dimensions = len(uncertainty.drawn)
    a, b = map(uncertainty.values, sampling.base_matrices(samples, dimensions, seed))
    correction = operation.outcomes(a).correction

    def run_crossed(columns: list[int]) -> Array:
        values = a.copy(order="F")  # they are read by column
        values[:, columns] = b[:, columns]
        return _outputs(operation.outcomes(values, correction), operation.side)

    # A is run again from its own correction, so that it is calibrated just as the crossed rows are.
    on_a = run_crossed([])
    on_b = _outputs(operation.outcomes(b), operation.side)
    factors = [[column] for column in range(dimensions)]
    factors += groups_of(uncertainty).values()
    return np.stack([on_a, on_b, *map(run_crossed, factors)], axis=2)


def _outputs(outcomes: Outcomes, side: str) -> Array:
    """In the order of OUTPUTS. The increase enters as log(after / before), which is less skewed."""
    increase = outcomes.increase[:, mca(side)].astype(float)
    ratio = np.clip(1 + increase / 100, LEAST_RATIO, 1 + CAP_PERCENT / 100)
    return np.array([np.log(ratio), increase > THRESHOLD_PERCENT, outcomes.matched])


def _indices(
    uncertainty: Uncertainty, output: SobolOutput, values: Array, counts: Array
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
    names = [quantity.name for quantity in uncertainty.drawn]
    return OutputIndices(
        parameters=indices.named(names),
        groups=indices.named(list(groups_of(uncertainty)), start=len(names)),
    )
