"""Finding the resistances at which the model gives a patient's outflows and arm pressure.

The steady model inverts almost exactly: S(y) are the resistances at which it gives the outflows and
pressure y. With F the full model and t the targets, each step is a defect correction,

    R <- S(t) + (R - S(F(R)))

The bracket, the correction, is the steady model's error, which hardly changes between steps.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients.predictors import WithSolverFallback

# These limits were chosen.
TOLERANCE = 1e-3  # of each target: far inside the error of any measurement
STALLED = 10 * TOLERANCE  # a relative change of the resistances that counts as none
MAX_STEPS = 12
STARVED = 0.05  # of an outlet's target
SCALE_RANGE = (0.15, 10.0)
LEAST_REACHED = 1e-3  # mL/min or mmHg; the steady model divides by the flows

# The columns of the inputs that are solved for, and of the outputs that have targets.
UNKNOWNS = [*range(variables.RESISTANCES.start, variables.RESISTANCES.stop), variables.SCALE]
TARGETS = [*variables.OUTLET_FLOWS, variables.ARM]
# Within both, the six outlets come first, and the rest of the body (scale, arm pressure) last.
OUTLETS = slice(-1)
BODY = -1


@dataclass(frozen=True)
class Calibration:
    """Arrays have a row for each draw.

    matched     all seven targets are met; an unmatched draw that is feasible did not converge
    infeasible  outlets that need a resistance at or below zero, and have the floor
    outside     the draw left the surrogate's domain at some step
    correction  the steady model's error, a good start for a similar draw
    """

    inputs: Array
    outputs: Array
    matched: NDArray[np.bool_]
    infeasible: NDArray[np.bool_]
    outside: NDArray[np.bool_]
    correction: Array


def clip_to_admissible(resistances: Array, floor: float) -> Array:
    clipped = np.where(resistances > 0, resistances, floor)
    clipped[:, BODY] = np.clip(clipped[:, BODY], *SCALE_RANGE)
    return clipped


def calibrate(
    model: WithSolverFallback,
    inputs: Array,
    targets: Array,
    floor: float,
    correction: Array | None = None,
) -> Calibration:
    """Fills in the resistances of `inputs`. From a `correction`, one step may be enough."""
    count = len(inputs)
    steady_resistances = model.steady.resistances(inputs, targets)
    result = Calibration(
        inputs=inputs,
        outputs=np.empty((count, len(variables.OUTPUTS))),
        matched=np.zeros(count, bool),
        infeasible=np.zeros((count, len(variables.OUTLETS)), bool),
        outside=np.zeros(count, bool),
        correction=np.zeros_like(steady_resistances) if correction is None else correction.copy(),
    )
    active = np.arange(count)
    for step in range(MAX_STEPS):
        needed = steady_resistances[active] + result.correction[active]
        infeasible = needed[:, OUTLETS] <= 0  # the arteries cannot carry this outflow
        resistances = clip_to_admissible(needed, floor)
        trial = inputs[active] if step else inputs  # the first step has all rows, and needs no copy
        trial[:, UNKNOWNS] = resistances
        outputs, outside = model.predict(trial)
        reached = outputs[:, TARGETS]
        on_target = np.abs(reached / targets[active] - 1) < TOLERANCE
        matched = on_target.all(axis=1) & ~infeasible.any(axis=1)

        inputs[active[:, None], UNKNOWNS] = resistances
        result.outputs[active] = outputs
        result.matched[active] = matched
        result.infeasible[active] = infeasible
        result.outside[active] |= outside

        # A run that failed gives nothing to correct by.
        unfinished = ~matched & np.isfinite(reached).all(axis=1)
        active = active[unfinished]
        if len(active) == 0:
            break
        resistances = resistances[unfinished]
        result.correction[active] = _steady_error(
            model, trial[unfinished], resistances, reached[unfinished], targets[active]
        )
        # Without a correction, the first step may have found an outlet infeasible that is not.
        if step or correction is not None:
            needed = steady_resistances[active] + result.correction[active]
            active = active[~_stays_infeasible(needed, resistances, infeasible[unfinished], floor)]
        if len(active) == 0:
            break
    return result


def _steady_error(
    model: WithSolverFallback, inputs: Array, resistances: Array, reached: Array, targets: Array
) -> Array:
    """R - S(F(R)), where `reached` is F(R)."""
    inverted = model.steady.resistances(inputs, np.maximum(reached, LEAST_REACHED))
    # A territory that is all but cut off says nothing about its resistance.
    return np.where(reached > STARVED * targets, resistances - inverted, 0.0)


def _stays_infeasible(
    needed: Array, resistances: Array, infeasible: NDArray[np.bool_], floor: float
) -> NDArray[np.bool_]:
    """The draws whose next step has the same infeasible outlets, while the rest stand still."""
    same_outlets = (needed[:, OUTLETS] <= 0) == infeasible
    change = np.abs(clip_to_admissible(needed, floor) - resistances)
    stalled = change < STALLED * resistances
    return infeasible.any(axis=1) & same_outlets.all(axis=1) & stalled.all(axis=1)


def at_pressure(model: WithSolverFallback, inputs: Array, pressure: Array) -> Array:
    """The outputs once `resistance_scale` alone has been set to give this arm pressure; else NaN."""
    inputs = inputs.copy()
    outputs = np.full((len(inputs), len(variables.OUTPUTS)), np.nan)
    active = np.arange(len(inputs))
    for _ in range(MAX_STEPS):
        trial, _outside = model.predict(inputs[active])
        arm = trial[:, variables.ARM]
        on_target = np.abs(arm / pressure[active] - 1) < TOLERANCE
        outputs[active[on_target]] = trial[on_target]
        unfinished = ~on_target & np.isfinite(arm)
        active = active[unfinished]
        if len(active) == 0:
            break
        # The scale changes by the factor that the steady model needs for this change of pressure.
        reached = np.maximum(trial[unfinished][:, TARGETS], LEAST_REACHED)
        wanted = np.column_stack([reached[:, OUTLETS], pressure[active]])
        wanted_scale = model.steady.resistances(inputs[active], wanted)[:, BODY]
        reached_scale = model.steady.resistances(inputs[active], reached)[:, BODY]
        scale = inputs[active, variables.SCALE] * wanted_scale / reached_scale
        inputs[active, variables.SCALE] = np.clip(scale, *SCALE_RANGE)
    return outputs
