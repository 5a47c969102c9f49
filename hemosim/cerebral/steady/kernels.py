"""The forward kernels of the steady circuit: describe a sample, and correct it.

A description is a table with a row for each quantity and a column for each sample. Symbols and
units are those of `circuit`. The scales and features are our own, with chosen round figures:
training makes up for their errors, so a trained surrogate depends on every one of them.
"""

from typing import NamedTuple

import numpy as np

from hemosim import units
from hemosim.cerebral import paths, variables
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.circuit import (
    CONDUCTANCE,
    DIAMETER,
    LENGTH,
    TERRITORIES,
    TINY_SQUARE,
    Circuit,
    balance,
    bed_resistance,
    body_load,
    body_value,
    drain_pressure,
    effective_flow,
    input_at,
    read_pack,
    wall_resistance,
)
from hemosim.cerebral.steady.coefficients import set_up
from hemosim.cerebral.steady.links import AORTA, ARTERIES, LinkTable, layout_of
from hemosim.cerebral.steady.newton import solve
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row, where
from hemosim.numerics.workspace import LaneTable

PRESSURES = ARTERIES + 1  # the last is the arm's

# Arteries whose length sets how much of the pulse they pass: the neck's, and the collaterals.
LONG_ARTERIES = (0, 1, 2, 3, 6, 7, 9, 10, 15, 16, 19, 20, 21)

MIN_PRESSURE_SCALE_MMHG = 0.3
LESION_SHIFT_MMHG = 1.0
# A feature x / (x + x_half) lies between 0 and 1, however large x is.
HALF_RESISTANCE = 15.0  # of an outlet [mmHg s/mL]
HALF_CONDUCTANCE = 0.2  # of a stenosed link [mL/(s mmHg)]
HALF_PATH_CONDUCTANCE = 0.03  # likewise

# One pack of columns in a table: the table, its packs to a row, and which of them.
Pack = tuple[LaneTable, int, int]


class Rows(NamedTuple):
    """The first row of each part of a description. The links' flows come before them [mL/s]."""

    conductance: int  # by link: d flow / d drop
    pressure: int  # the 23 outputs [mmHg]
    push_scale: int  # how far each link's drop may be off [mmHg]
    pressure_scale: int  # how far each pressure may be off besides [mmHg]
    drain_resistance: int
    feature: int
    end: int


def rows_of(links: LinkTable) -> Rows:
    layout = layout_of(links)
    features = (
        2 * layout.tubes  # mean flow and pulse
        + ARTERIES  # diameter
        + len(LONG_ARTERIES)
        + 2 * layout.nodes
        + 2 * len(layout.outlets)
        + 3 * int(links["stenosed"][: layout.tubes].sum())
        + layout.has_paths * (ARTERIES + paths.LINKS)  # lesions and conductances
        + 2  # load and age
    )
    sizes = [len(links), len(links), PRESSURES, len(links), PRESSURES, 1, features]
    return Rows(*np.cumsum(sizes).tolist())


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
def _lesion_share(link: Lanes) -> Lanes:
    """Of the link's slope."""
    slope = link.lesion_resistance + link.lesion_loss * effective_flow(link)
    return slope * link.conductance


@inline
def _describe_links(circuit: Circuit, rows: Rows, out: Pack) -> None:
    """The solution, and scales that grow with what a steady model gets wrong."""
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        flow = link.flow
        conductance = link.conductance
        if circuit.link_table[i].path >= 0 or circuit.link_table[i].territory >= TERRITORIES:
            # A shut path carries nothing at all, so that the 22 flows balance without it.
            is_open = link.resistance < 0.5 * paths.SHUT_RESISTANCE
            flow = where(is_open, flow, 0.0)
            conductance = where(is_open, conductance, 0.0)
        _put(out, i, flow)
        _put(out, rows.conductance + i, conductance)
        push_scale = full_like(link.flow, circuit.link_table[i].push_scale)
        if i < circuit.layout.tubes:
            rms_flow = np.sqrt(link.flow * link.flow + link.pulse * link.pulse + TINY_SQUARE)
            viscous_drop = wall_resistance(link) * rms_flow
            pulsatile_square = abs(link.pulse) * rms_flow
            # Friction is off by 0.2 % and by the strain that 30 mmHg gives, a pulse's loss by 30 %.
            friction_error = viscous_drop * (0.002 + 30.0 * link.inverse_stiffness)
            push_scale += friction_error + 0.3 * (link.loss + link.lesion_loss) * pulsatile_square
            # A pressure is off by half the pulse's dynamic pressure, and by the taper of the
            # distension that the drop along the artery causes.
            dynamic_error = 0.25 * circuit.density * pulsatile_square / (link.area * link.area)
            pressure_scale = MIN_PRESSURE_SCALE_MMHG + dynamic_error
            pressure_scale += viscous_drop * viscous_drop * link.inverse_stiffness
            if circuit.link_table[i].lesioned:
                # A correction moves the pressure with both ends, where a lesion leaves only one.
                pressure_scale += LESION_SHIFT_MMHG * _lesion_share(link)
            if i < ARTERIES or i == circuit.layout.arm:
                output = min(i, ARTERIES)
                _put(out, rows.pressure + output, link.mid_pressure)
                _put(out, rows.pressure_scale + output, pressure_scale)
            _put(out, rows.feature + 2 * i, link.flow / rms_flow)
            _put(out, rows.feature + 2 * i + 1, link.pulse / rms_flow)
        _put(out, rows.push_scale + i, push_scale)


@inline
def arm_pressure(circuit: Circuit) -> Lanes:
    """In its own tube, or else the aorta's less the fitted drop [mmHg]."""
    if circuit.layout.arm < circuit.layout.tubes:
        return row(circuit.links, circuit.layout.arm).mid_pressure
    aortic_pressure = row(circuit.nodes, AORTA).head + drain_pressure(circuit)
    return aortic_pressure - body_value(circuit, body.ARM_DROP, body_load(circuit))


@inline
def _describe_body(circuit: Circuit, rows: Rows, out: Pack) -> None:
    if circuit.layout.arm >= circuit.layout.tubes:
        pressure = arm_pressure(circuit)
        _put(out, rows.pressure + ARTERIES, pressure)
        _put(out, rows.pressure_scale + ARTERIES, full_like(pressure, MIN_PRESSURE_SCALE_MMHG))
    _put(out, rows.drain_resistance, row(circuit.drain, 0).resistance)


@inline
def _describe_features(circuit: Circuit, rows: Rows, out: Pack) -> None:
    """Those that follow the two of each tube that `_describe_links` writes."""
    index = rows.feature + 2 * circuit.layout.tubes
    for i in range(ARTERIES):
        index = _put(out, index, input_at(circuit, DIAMETER + i))
    for i in LONG_ARTERIES:
        index = _put(out, index, input_at(circuit, LENGTH + i))

    aorta = row(circuit.nodes, AORTA)
    index = _put(out, index, aorta.head)
    index = _put(out, index, row(circuit.links, circuit.layout.supply).flow)
    for i in range(1, circuit.layout.nodes):
        node = row(circuit.nodes, i)
        index = _put(out, index, np.sqrt(abs(aorta.head - node.head)))
        index = _put(out, index, node.pulse / aorta.pulse)

    for i in range(len(circuit.layout.outlets)):
        resistance = bed_resistance(circuit, i)
        outflow = row(circuit.links, circuit.layout.outlets[i]).flow
        index = _put(out, index, resistance / (resistance + HALF_RESISTANCE))
        index = _put(out, index, resistance * outflow)

    for i in range(circuit.layout.tubes):
        if not circuit.link_table[i].stenosed:
            continue
        link = row(circuit.links, i)
        # The stenosis's two terms as shares of the link's slope, then how open the link is.
        index = _put(out, index, link.resistance * link.conductance)
        index = _put(out, index, link.loss * effective_flow(link) * link.conductance)
        index = _put(out, index, link.conductance / (link.conductance + HALF_CONDUCTANCE))

    if circuit.layout.has_paths:
        for i in range(circuit.layout.tubes):
            if circuit.link_table[i].lesioned:
                index = _put(out, index, _lesion_share(row(circuit.links, i)))
        for i in range(paths.LINKS):
            conductance = input_at(circuit, CONDUCTANCE + i)
            index = _put(out, index, conductance / (conductance + HALF_PATH_CONDUCTANCE))

    index = _put(out, index, body_load(circuit))
    _put(out, index, input_at(circuit, variables.AGE))


@Kernel
def describe(circuit: Circuit, rows: Rows, inputs: Array, description: LaneTable) -> None:
    """Solve the circuit for each row of `inputs`, and fill that column of `description`."""
    packs = len(description) // rows.end
    width = circuit.per_lane.shape[1]
    for position in range(packs):
        read_pack(circuit, inputs, position * width, 0)
        set_up(circuit)
        solve(circuit, False)
        out = (description, packs, position)
        _describe_links(circuit, rows, out)
        _describe_body(circuit, rows, out)
        _describe_features(circuit, rows, out)


@Kernel
def correct(
    circuit: Circuit, rows: Rows, description: LaneTable, corrections: LaneTable, outputs: Array
) -> None:
    """Fill `outputs` with the described solution plus its linear response to `corrections`.

        dq = G (u s_u + dH_start - dH_end),    with dq balanced at each node
        dP = R_drain dq_supply + a dH_start + (1 - a) dH_end + v s_v

    u and v are the pushes and shifts in `corrections`, and s_u and s_v their described scales.
    """
    packs = len(description) // rows.end
    width = circuit.per_lane.shape[1]
    for position in range(packs):
        described = (description, packs, position)
        correction = (corrections, packs, position)
        for i in range(len(circuit.links)):
            link = row(circuit.links, i)
            push = _get(correction, i) * _get(described, rows.push_scale + i)
            link.conductance = _get(described, rows.conductance + i)
            link.flow = link.conductance * push
        balance(circuit, False)
        _add_response(circuit, rows, described, correction)
        first = position * width
        for lane in range(min(width, len(outputs) - first)):
            _write_outputs(circuit, lane, outputs, first + lane)


@inline
def _add_response(circuit: Circuit, rows: Rows, described: Pack, correction: Pack) -> None:
    """Leave q + dq of each link in `values`, and after them each P + dP."""
    drain_change = (
        _get(described, rows.drain_resistance) * row(circuit.links, circuit.layout.supply).flow
    )
    for i in range(len(circuit.links)):
        flow = _get(described, i) + row(circuit.links, i).flow
        row(circuit.values, i).value = flow
    for i in range(PRESSURES):
        # A lumped arm follows the aorta, where the supply ends.
        spec = circuit.link_table[i if i < ARTERIES else circuit.layout.arm]
        start = row(circuit.nodes, spec.start)
        end = row(circuit.nodes, spec.end)
        head_change = spec.share * start.source + (1.0 - spec.share) * end.source
        shift = _get(correction, len(circuit.links) + i) * _get(described, rows.pressure_scale + i)
        pressure = _get(described, rows.pressure + i) + drain_change + head_change + shift
        row(circuit.values, len(circuit.links) + i).value = pressure


@inline
def _write_outputs(circuit: Circuit, lane: int, outputs: Array, sample: int) -> None:
    """Flows are sums of independent ones, in double precision, so every junction balances."""
    for i in range(outputs.shape[1]):
        outputs[sample, i] = 0.0
    for term in range(len(circuit.expansion)):
        # Unsigned indices spare Numba's test for negative ones.
        output = np.uint64(circuit.expansion[term, 0])
        link = np.uint64(circuit.expansion[term, 1])
        sign = circuit.expansion[term, 2]
        flow = np.float64(circuit.per_lane[link, lane])
        outputs[sample, output] += sign * flow * (1.0 / units.ML_MIN)
    for i in range(PRESSURES):
        outputs[sample, ARTERIES + i] = circuit.per_lane[len(circuit.links) + i, lane]
