"""The three kernels of the steady circuit: describe a sample, correct it, and invert it.

A description is a table with a row for each quantity and a column for each sample. Symbols and
units are those of `circuit`. The scales and features are our own, with chosen round figures:
training makes up for their errors, so a trained surrogate depends on every one of them.
"""

import numpy as np

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.circuit import (
    CAROTID,
    DIAMETER,
    LENGTH,
    RESISTANCE,
    TINY_SQUARE,
    Circuit,
    balance,
    body_load,
    body_value,
    drain_pressure,
    effective_flow,
    input_at,
    outlet_resistance,
    read_pack,
    set_up,
    solve,
    wall_resistance,
)
from hemosim.cerebral.steady.topology import AORTA, ARTERIES, LINKS, NODES, SUPPLY
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.numerics.workspace import LaneTable

PRESSURES = ARTERIES + 1  # the last is the arm's
INPUTS = len(variables.INPUTS)

# The first row of each part of a description.
FLOW = 0  # by link [mL/s]
CONDUCTANCE = FLOW + LINKS  # d flow / d drop
PRESSURE = CONDUCTANCE + LINKS  # the 23 outputs [mmHg]
PUSH_SCALE = PRESSURE + PRESSURES  # how far each link's drop may be off [mmHg]
PRESSURE_SCALE = PUSH_SCALE + LINKS  # how far each pressure may be off besides [mmHg]
DRAIN_RESISTANCE = PRESSURE_SCALE + PRESSURES
FEATURE = DRAIN_RESISTANCE + 1

# Arteries whose length sets how much of the pulse they pass: the neck's, and the collaterals.
LONG_ARTERIES = (0, 1, 2, 3, 6, 7, 9, 10, 15, 16, 19, 20, 21)
FEATURES = (
    3 * ARTERIES  # mean flow, pulse and diameter
    + len(LONG_ARTERIES)
    + 2 * NODES
    + 2 * len(variables.OUTLETS)
    + 3 * len(variables.CAROTIDS)
    + 2  # load and age
)
ROWS = FEATURE + FEATURES
CORRECTIONS = LINKS + PRESSURES  # a push along each link, then a shift of each pressure

MIN_PRESSURE_SCALE_MMHG = 0.3
# A feature x / (x + x_half) lies between 0 and 1, however large x is.
HALF_RESISTANCE = 15.0  # of an outlet [mmHg s/mL]
HALF_CONDUCTANCE = 0.2  # of a carotid [mL/(s mmHg)]
# The body's polynomials are trusted this far, a little past the loads that they were fitted to.
MIN_LOAD = 0.15
MAX_LOAD = 0.9

# One pack of columns in a table: the table, its packs to a row, and which of them.
Pack = tuple[LaneTable, int, int]


@inline
def _get(pack: Pack, index: int) -> Lanes:
    table, packs, position = pack
    return row(table, index * packs + position).value


@inline
def _put(pack: Pack, index: int, value: Lanes) -> int:
    """Returns the index of the next row."""
    table, packs, position = pack
    row(table, index * packs + position).value = value
    return index + 1


@inline
def _describe_links(circuit: Circuit, out: Pack) -> None:
    """The solution, and scales that grow with what a steady model gets wrong."""
    for i in range(LINKS):
        link = row(circuit.links, i)
        _put(out, FLOW + i, link.flow)
        _put(out, CONDUCTANCE + i, link.conductance)
        push_scale = full_like(link.flow, circuit.link_table[i].push_scale)
        if i < ARTERIES:
            rms_flow = np.sqrt(link.flow * link.flow + link.pulse * link.pulse + TINY_SQUARE)
            viscous_drop = wall_resistance(link) * rms_flow
            pulsatile_square = abs(link.pulse) * rms_flow
            # Friction is off by 0.2 % and by the strain that 30 mmHg gives, a pulse's loss by 30 %.
            friction_error = viscous_drop * (0.002 + 30.0 * link.inverse_stiffness)
            push_scale += friction_error + 0.3 * link.loss * pulsatile_square
            # A pressure is off by half the pulse's dynamic pressure, and by the taper of the
            # distension that the drop along the artery causes.
            dynamic_error = 0.25 * circuit.density * pulsatile_square / (link.area * link.area)
            pressure_scale = MIN_PRESSURE_SCALE_MMHG + dynamic_error
            pressure_scale += viscous_drop * viscous_drop * link.inverse_stiffness
            _put(out, PRESSURE + i, link.mid_pressure)
            _put(out, PRESSURE_SCALE + i, pressure_scale)
            _put(out, FEATURE + 2 * i, link.flow / rms_flow)
            _put(out, FEATURE + 2 * i + 1, link.pulse / rms_flow)
        _put(out, PUSH_SCALE + i, push_scale)


@inline
def _describe_body(circuit: Circuit, out: Pack) -> None:
    aortic_pressure = row(circuit.nodes, AORTA).head + drain_pressure(circuit)
    arm_pressure = aortic_pressure - body_value(circuit, body.ARM_DROP, body_load(circuit))
    _put(out, PRESSURE + ARTERIES, arm_pressure)
    _put(out, PRESSURE_SCALE + ARTERIES, full_like(arm_pressure, MIN_PRESSURE_SCALE_MMHG))
    _put(out, DRAIN_RESISTANCE, row(circuit.drain, 0).resistance)


@inline
def _describe_features(circuit: Circuit, out: Pack) -> None:
    """Those that follow the two of each artery that `_describe_links` writes."""
    index = FEATURE + 2 * ARTERIES
    for i in range(ARTERIES):
        index = _put(out, index, input_at(circuit, DIAMETER + i))
    for i in LONG_ARTERIES:
        index = _put(out, index, input_at(circuit, LENGTH + i))

    aorta = row(circuit.nodes, AORTA)
    index = _put(out, index, aorta.head)
    index = _put(out, index, row(circuit.links, SUPPLY).flow)
    for i in range(1, NODES):
        node = row(circuit.nodes, i)
        index = _put(out, index, np.sqrt(abs(aorta.head - node.head)))
        index = _put(out, index, node.pulse / aorta.pulse)

    for i in range(len(circuit.outlets)):
        resistance = input_at(circuit, RESISTANCE + i)
        outflow = row(circuit.links, circuit.outlets[i]).flow
        index = _put(out, index, resistance / (resistance + HALF_RESISTANCE))
        index = _put(out, index, resistance * outflow)

    for side in range(2):
        link = row(circuit.links, CAROTID + side)
        # The stenosis's two terms as shares of the link's slope, then how open the link is.
        index = _put(out, index, link.resistance * link.conductance)
        index = _put(out, index, link.loss * effective_flow(link) * link.conductance)
        index = _put(out, index, link.conductance / (link.conductance + HALF_CONDUCTANCE))

    index = _put(out, index, body_load(circuit))
    _put(out, index, input_at(circuit, variables.AGE))


@Kernel
def describe(circuit: Circuit, inputs: Array, description: LaneTable) -> None:
    """Solve the circuit for each row of `inputs`, and fill that column of `description`."""
    packs = len(description) // ROWS
    width = circuit.per_lane.shape[1]
    for position in range(packs):
        read_pack(circuit, inputs, position * width, 0)
        set_up(circuit)
        solve(circuit, False)
        out = (description, packs, position)
        _describe_links(circuit, out)
        _describe_body(circuit, out)
        _describe_features(circuit, out)


@Kernel
def correct(
    circuit: Circuit, description: LaneTable, corrections: LaneTable, outputs: Array
) -> None:
    """Fill `outputs` with the described solution plus its linear response to `corrections`.

        dq = G (u s_u + dH_start - dH_end),    with dq balanced at each node
        dP = R_drain dq_supply + a dH_start + (1 - a) dH_end + v s_v

    u and v are the pushes and shifts in `corrections`, and s_u and s_v their described scales.
    """
    packs = len(description) // ROWS
    width = circuit.per_lane.shape[1]
    for position in range(packs):
        described = (description, packs, position)
        correction = (corrections, packs, position)
        for i in range(LINKS):
            link = row(circuit.links, i)
            push = _get(correction, i) * _get(described, PUSH_SCALE + i)
            link.conductance = _get(described, CONDUCTANCE + i)
            link.flow = link.conductance * push
        balance(circuit)
        _add_response(circuit, described, correction)
        first = position * width
        for lane in range(min(width, len(outputs) - first)):
            _write_outputs(circuit, lane, outputs, first + lane)


@inline
def _add_response(circuit: Circuit, described: Pack, correction: Pack) -> None:
    """Leave q + dq of each link in `values`, and after them each P + dP."""
    drain_change = _get(described, DRAIN_RESISTANCE) * row(circuit.links, SUPPLY).flow
    for i in range(LINKS):
        flow = _get(described, FLOW + i) + row(circuit.links, i).flow
        row(circuit.values, i).value = flow
    for i in range(PRESSURES):
        # The arm follows the aorta, where the supply ends.
        spec = circuit.link_table[i if i < ARTERIES else SUPPLY]
        start = row(circuit.nodes, spec.start)
        end = row(circuit.nodes, spec.end)
        head_change = spec.share * start.source + (1.0 - spec.share) * end.source
        shift = _get(correction, LINKS + i) * _get(described, PRESSURE_SCALE + i)
        pressure = _get(described, PRESSURE + i) + drain_change + head_change + shift
        row(circuit.values, LINKS + i).value = pressure


@inline
def _write_outputs(circuit: Circuit, lane: int, outputs: Array, sample: int) -> None:
    """Flows are sums of twelve independent ones, in double precision, so every junction balances."""
    for i in range(ARTERIES):
        outputs[sample, i] = 0.0
    for term in range(len(circuit.expansion)):
        # Unsigned indices spare Numba's test for negative ones.
        artery = np.uint64(circuit.expansion[term, 0])
        link = np.uint64(circuit.expansion[term, 1])
        sign = circuit.expansion[term, 2]
        flow = np.float64(circuit.per_lane[link, lane])
        outputs[sample, artery] += sign * flow * (1.0 / units.ML_MIN)
    for i in range(PRESSURES):
        outputs[sample, ARTERIES + i] = circuit.per_lane[LINKS + i, lane]


@inline
def _arm_pressure(circuit: Circuit, load: Lanes, outflow: Lanes, target: Lanes) -> Lanes:
    """With `outflow` through the brain, and the external carotids driven by `target` [mmHg]."""
    drain = body_value(circuit, body.DRAIN, load)
    drain += body_value(circuit, body.DRAIN_RESISTANCE, load) * outflow
    external_conductance = 2.0 * body_value(circuit, body.EXTERNAL_CAROTID, load)
    supply = outflow + external_conductance * (target - drain)
    without_flow = body_value(circuit, body.PRESSURE, load)
    return without_flow - body_value(circuit, body.RESISTANCE, load) * supply


@inline
def _clip_load(load: Lanes) -> Lanes:
    return np.minimum(np.maximum(load, MIN_LOAD), MAX_LOAD)


@inline
def _scale_for(circuit: Circuit, outflow: Lanes, target: Lanes) -> Lanes:
    """The scale of the body's resistances that gives the arm the pressure `target`.

    The pressure is close to linear in the load, so four steps of the chord method are taken:

        load <- load + (target - P_arm(load)) / slope
    """
    load = full_like(target, 0.5)  # a scale of 1
    pressure = _arm_pressure(circuit, load, outflow, target)
    rise = _arm_pressure(circuit, load + 0.2, outflow, target) - pressure
    slope = 5.0 * rise  # over that step of 0.2
    for _ in range(3):
        load = _clip_load(load + (target - pressure) / slope)
        pressure = _arm_pressure(circuit, load, outflow, target)
    load = _clip_load(load + (target - pressure) / slope)
    return load / (1.0 - load)


@Kernel
def invert(circuit: Circuit, inputs: Array, targets: Array, out: Array) -> None:
    """Fill `out` with the six outlet resistances and the scale that give `targets`.

    Those are six outflows [mL/min] and the arm's pressure. The outflows are imposed on the
    circuit, and each resistance follows from the head that is left at its outlet.
    """
    width = circuit.per_lane.shape[1]
    outlets = len(circuit.outlets)
    for first in range(0, len(inputs), width):
        read_pack(circuit, inputs, first, 0)
        read_pack(circuit, targets, first, INPUTS)
        arm_pressure = input_at(circuit, INPUTS + outlets)
        outflow = full_like(arm_pressure, 0.0)
        for i in range(outlets):
            outflow += input_at(circuit, INPUTS + i) * units.ML_MIN
        scale = _scale_for(circuit, outflow, arm_pressure)

        row(circuit.values, variables.SCALE).value = scale
        set_up(circuit)
        for i in range(outlets):
            link = row(circuit.links, circuit.outlets[i])
            link.flow = input_at(circuit, INPUTS + i) * units.ML_MIN
        solve(circuit, True)

        # The inputs are spent, so the results take their place on the way out of the lanes.
        for i in range(outlets):
            row(circuit.values, i).value = outlet_resistance(circuit, i)
        row(circuit.values, outlets).value = scale
        for lane in range(min(width, len(inputs) - first)):
            for i in range(outlets + 1):
                out[first + lane, i] = circuit.per_lane[i, lane]
