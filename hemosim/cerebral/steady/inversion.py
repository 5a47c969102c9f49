"""The inverse kernels: the outlet resistances and the scale that give measured flows and pressure.

Targets are six outflows [mL/min] and the arm's pressure [mmHg]. They follow the inputs in `values`.
"""

import numpy as np

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.circuit import RESISTANCE, Circuit, body_value, input_at, read_pack
from hemosim.cerebral.steady.coefficients import set_resistances, set_up
from hemosim.cerebral.steady.kernels import arm_pressure
from hemosim.cerebral.steady.newton import newton_step, outlet_resistance, solve, update_walls
from hemosim.cerebral.steady.pulse import find_pulse
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row

INPUTS = len(variables.INPUTS)
OUTLETS = len(variables.OUTLETS)
TARGETS = OUTLETS + 1
OUTLET_ARTERIES = tuple(variables.OUTLET_FLOWS)

# The body's polynomials are trusted this far, a little past the loads that they were fitted to.
MIN_LOAD = 0.15
MAX_LOAD = 0.9

# These are chosen. As in `solve`, the count is fixed so that the result is smooth in the inputs.
ROUNDS = 16  # linked beds behind a tight stenosis need this many
FIRST_RESISTANCE = 20.0  # of an outlet, for its R1 in the first solve [mmHg s/mL]
LEAST_DRAINED_SHARE = 0.01  # of its artery's flow, that leaves through a territory's own outlet
LEAST_ARM_MMHG = 10.0  # keeps a ratio of pressures finite
AIM_RANGE_MMHG = (20.0, 400.0)


@inline
def _fitted_arm_pressure(circuit: Circuit, load: Lanes, outflow: Lanes, target: Lanes) -> Lanes:
    """With `outflow` through the brain, and the external carotids driven by `target` [mmHg]."""
    drain = body_value(circuit, body.DRAIN, load)
    drain += body_value(circuit, body.DRAIN_RESISTANCE, load) * outflow
    external_conductance = 2.0 * body_value(circuit, body.EXTERNAL_CAROTID, load)
    supply = outflow + external_conductance * (target - drain)
    without_flow = body_value(circuit, body.PRESSURE, load)
    return without_flow - body_value(circuit, body.RESISTANCE, load) * supply


@inline
def clip_load(load: Lanes) -> Lanes:
    return np.minimum(np.maximum(load, MIN_LOAD), MAX_LOAD)


@inline
def scale_for(circuit: Circuit, outflow: Lanes, target: Lanes) -> Lanes:
    """The scale of the body's resistances that gives the arm the pressure `target`.

    The pressure is close to linear in the load, so four steps of the chord method are taken:

        load <- load + (target - P_arm(load)) / slope
    """
    load = full_like(target, 0.5)  # a scale of 1
    pressure = _fitted_arm_pressure(circuit, load, outflow, target)
    rise = _fitted_arm_pressure(circuit, load + 0.2, outflow, target) - pressure
    slope = 5.0 * rise  # over that step of 0.2
    for _ in range(3):
        load = clip_load(load + (target - pressure) / slope)
        pressure = _fitted_arm_pressure(circuit, load, outflow, target)
    load = clip_load(load + (target - pressure) / slope)
    return load / (1.0 - load)


@inline
def _target_flow(circuit: Circuit, outlet: int) -> Lanes:
    """In mL/s."""
    return input_at(circuit, INPUTS + outlet) * units.ML_MIN


@inline
def _solve_with_outflows(circuit: Circuit) -> Lanes:
    """Impose the targets on the outlets, at the scale of `scale_for`. Returns their sum."""
    target = input_at(circuit, INPUTS + OUTLETS)
    outflow = full_like(target, 0.0)
    for i in range(OUTLETS):
        outflow += _target_flow(circuit, i)
    row(circuit.values, variables.SCALE).value = scale_for(circuit, outflow, target)
    set_up(circuit)
    for i in range(OUTLETS):
        row(circuit.links, circuit.layout.outlets[i]).flow = _target_flow(circuit, i)
    solve(circuit, True)
    return outflow


@inline
def _write_resistances(circuit: Circuit, out: Array, first: int) -> None:
    """Copy the outlets' resistances and the scale from `values` to the rows from `first` on."""
    for lane in range(min(circuit.per_lane.shape[1], len(out) - first)):
        for i in range(OUTLETS):
            out[first + lane, i] = circuit.per_lane[RESISTANCE + i, lane]
        out[first + lane, OUTLETS] = circuit.per_lane[variables.SCALE, lane]


@Kernel
def invert_plain(circuit: Circuit, inputs: Array, targets: Array, out: Array) -> None:
    """Fill `out` with the six outlet resistances and the scale that give `targets`.

    The outflows are imposed on the circuit, and each resistance follows from the head that is left
    at its outlet.
    """
    for first in range(0, len(inputs), circuit.per_lane.shape[1]):
        read_pack(circuit, inputs, first, 0)
        read_pack(circuit, targets, first, INPUTS)
        _solve_with_outflows(circuit)
        for i in range(OUTLETS):
            row(circuit.values, RESISTANCE + i).value = outlet_resistance(circuit, i)
        _write_resistances(circuit, out, first)


@inline
def _territory_resistance(circuit: Circuit, outlet: int) -> Lanes:
    """R = R1 + R2, from the drop over both, which carry different flows around a linked bed.

        R = (R1 q + R2 f) / ((1 - s) q + s f)

    q is the target, f the flow through R2, and s the share of R2. With no linked bed, s is 1.
    """
    index = circuit.layout.outlets[outlet]
    share = circuit.link_table[index].by_territory
    proximal_flow = (1.0 - share) * _target_flow(circuit, outlet)
    distal_flow = row(circuit.links, index).flow
    drop = input_at(circuit, RESISTANCE + outlet) * proximal_flow
    drop += outlet_resistance(circuit, outlet) * distal_flow
    return drop / (proximal_flow + share * distal_flow)


@inline
def _update_outlets(circuit: Circuit) -> None:
    """f <- f + target - q, where q is the flow of the outlet's artery and f that through its R2."""
    for i in range(OUTLETS):
        resistance = _territory_resistance(circuit, i)
        row(circuit.values, RESISTANCE + i).value = np.maximum(resistance, 0.0)
        target = _target_flow(circuit, i)
        shortfall = target - row(circuit.links, OUTLET_ARTERIES[i]).flow
        drain = row(circuit.links, circuit.layout.outlets[i])
        drain.flow = np.maximum(drain.flow + shortfall, LEAST_DRAINED_SHARE * target)


@Kernel
def invert(circuit: Circuit, inputs: Array, targets: Array, out: Array) -> None:
    """As `invert_plain`, for a circuit in which the targets cannot be imposed at once.

    Links let an outlet's flow differ from its artery's, and `scale_for` knows nothing of added
    outlets or a narrowed arm. So each round corrects the outflows, and the pressure that it aims at:

        aim <- aim target / P_arm
    """
    for first in range(0, len(inputs), circuit.per_lane.shape[1]):
        read_pack(circuit, inputs, first, 0)
        read_pack(circuit, targets, first, INPUTS)
        target = input_at(circuit, INPUTS + OUTLETS)
        for i in range(OUTLETS):
            row(circuit.values, RESISTANCE + i).value = full_like(target, FIRST_RESISTANCE)
        outflow = _solve_with_outflows(circuit)
        aim = target
        for done in range(ROUNDS):
            aim *= target / np.maximum(arm_pressure(circuit), LEAST_ARM_MMHG)
            aim = np.minimum(np.maximum(aim, AIM_RANGE_MMHG[0]), AIM_RANGE_MMHG[1])
            row(circuit.values, variables.SCALE).value = scale_for(circuit, outflow, aim)
            _update_outlets(circuit)
            set_resistances(circuit)
            if done == ROUNDS // 2:  # the resistances are nearly right by now
                find_pulse(circuit)
            newton_step(circuit, False, True)
            update_walls(circuit)
        for i in range(OUTLETS):
            row(circuit.values, RESISTANCE + i).value = _territory_resistance(circuit, i)
        _write_resistances(circuit, out, first)
