"""Finding the resistances at which the model gives a patient's outflows and arm pressure.

The steady model inverts almost exactly, so each step asks it two questions: which resistances give
the targets, and which give what the full model just gave. The full model's resistances less the
second answer are the steady model's error, which hardly changes between steps.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients.predictors import WithSolverFallback

TOLERANCE = 1e-3
MAX_STEPS = 12
STARVED = 0.05  # of an outlet's target
SCALE_RANGE = (0.15, 10.0)
UNKNOWNS = [*range(variables.RESISTANCES.start, variables.RESISTANCES.stop), variables.SCALE]
TARGETS = [*variables.OUTLET_FLOWS, variables.ARM]


@dataclass(frozen=True)
class Calibration:
    """Arrays have a row for each draw.

    short    outlets that would need a resistance at or below zero, and were given the floor
    matched  all seven targets are met; a draw that is neither matched nor short did not converge
    offset   the steady model's error, a good start for a similar draw
    """

    inputs: Array
    outputs: Array
    matched: NDArray[np.bool_]
    short: NDArray[np.bool_]
    outside: NDArray[np.bool_]
    offset: Array


def admissible(needed: Array, floor: float) -> Array:
    used = np.where(needed > 0, needed, floor)
    used[:, -1] = np.clip(used[:, -1], *SCALE_RANGE)
    return used


def calibrate(
    model: WithSolverFallback,
    inputs: Array,
    targets: Array,
    floor: float,
    offset: Array | None = None,
) -> Calibration:
    """Fills in the resistances of `inputs`. With an `offset`, a short draw may end after one step."""
    count, informed = len(inputs), offset is not None
    guide = model.steady.resistances(inputs, targets)
    result = Calibration(
        inputs,
        np.empty((count, len(variables.OUTPUTS))),
        np.zeros(count, bool),
        np.zeros((count, len(variables.OUTLETS)), bool),
        np.zeros(count, bool),
        np.zeros_like(guide) if offset is None else offset.copy(),
    )
    left = np.arange(count)
    for step in range(MAX_STEPS):
        needed = guide[left] + result.offset[left]
        short, used = needed[:, :-1] <= 0, admissible(needed, floor)
        trial = inputs[left] if step else inputs
        trial[:, UNKNOWNS] = used
        outputs, outside = model.predict(trial)
        reached = outputs[:, TARGETS]
        matched = (np.abs(reached / targets[left] - 1) < TOLERANCE).all(axis=1) & ~short.any(axis=1)
        inputs[left[:, None], UNKNOWNS], result.outputs[left] = used, outputs
        result.matched[left], result.short[left] = matched, short
        result.outside[left] |= outside

        going = ~matched & np.isfinite(reached).all(axis=1)
        left, used, short = left[going], used[going], short[going]
        if len(left) == 0:
            break
        error = used - model.steady.resistances(trial[going], np.maximum(reached[going], 1e-3))
        # A territory that is all but cut off says nothing about its resistance.
        result.offset[left] = np.where(reached[going] > STARVED * targets[left], error, 0.0)
        if step or informed:
            # A short draw is settled once the same outlets are short again and the rest stand
            # still.
            again = guide[left] + result.offset[left]
            still = np.abs(admissible(again, floor) - used) < 10 * TOLERANCE * used
            settled = (
                short.any(axis=1) & ((again[:, :-1] <= 0) == short).all(axis=1) & still.all(axis=1)
            )
            left = left[~settled]
        if len(left) == 0:
            break
    return result


def at_pressure(model: WithSolverFallback, inputs: Array, pressure: Array) -> Array:
    """The outputs once `resistance_scale` alone has been set to give this arm pressure; else NaN."""
    inputs, outputs = inputs.copy(), np.full((len(inputs), len(variables.OUTPUTS)), np.nan)
    left = np.arange(len(inputs))
    for _ in range(MAX_STEPS):
        trial = model.predict(inputs[left])[0]
        met = np.abs(trial[:, variables.ARM] / pressure[left] - 1) < TOLERANCE
        outputs[left[met]] = trial[met]
        going = ~met & np.isfinite(trial[:, variables.ARM])
        left, reached = left[going], np.maximum(trial[going][:, TARGETS], 1e-3)
        if len(left) == 0:
            break
        wanted = np.column_stack([reached[:, :-1], pressure[left]])
        new, old = (
            model.steady.resistances(inputs[left], targets)[:, -1] for targets in (wanted, reached)
        )
        inputs[left, variables.SCALE] = np.clip(
            inputs[left, variables.SCALE] * new / old, *SCALE_RANGE
        )
    return outputs
