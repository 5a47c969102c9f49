"""The 22 arteries as a steady network of nonlinear resistors, solved by Newton's method in lanes.

Links are the 22 arteries (each with its stenosis or outlet), the two external carotids and the
supply from the heart. Heads are total pressures above that of the upper body's arterioles, which
are the ground. Along a link

    drop = (fixed + wall / s^4) q + loss q sqrt(q^2 + 2 p^2) - push

where s = r/r0, and p is the RMS pulse of the flow, which raises the mean of a quadratic loss. The
pulse comes from one linear solve with the magnitudes of the impedances.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.numerics import elimination, functions
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.physics import bernoulli, stenosis, tube_law

NODES = Fields(scratch="head pulse shunt source")
LINKS = Fields(
    scratch="area inverse_stiffness wall fixed loss inertance push "
    "flow pulse widening conductance middle"
)
DRAIN = Fields(scratch="pressure resistance")  # with no flow to the head, and its rise with it

ARTERIES, SUPPLY = len(variables.ARTERIES), len(variables.ARTERIES) + 2
DIAMETER, LENGTH, RESISTANCE = (
    variables.DIAMETERS.start,
    variables.LENGTHS.start,
    variables.RESISTANCES.start,
)
STENOSIS, SCALE, AGE = variables.STENOSES.start, variables.SCALE, variables.AGE
CAROTID = variables.CAROTID_DIAMETERS[0]
MM = units.MM

# The pulse is only a guide, so round figures do.
PULSE_FREQUENCY = 12.0  # rad/s
PULSE_MMHG, PULSE_MMHG_PER_YEAR = 15.0, 0.16
TYPICAL_DROP_MMHG = 20.0


class Circuit(NamedTuple):
    nodes: LaneTable  # the last is the ground
    edges: LaneTable
    links: LaneTable
    drain: LaneTable
    values: LaneTable  # one pack of inputs or results
    per_lane: NDArray[np.float32]  # the same memory as `values`
    order: elimination.Order
    link_laws: NDArray[Any]
    outlets: NDArray[np.uint32]
    expansion: NDArray[np.int64]  # artery, link and sign: each flow as a sum of independent ones
    surroundings: NDArray[np.float32]
    density: float


@inline
def given(c: Circuit, index: int) -> Lanes:
    return row(c.values, index).value


@inline
def take(c: Circuit, source: NDArray[Any], first: int, offset: int) -> None:
    """Rows of `source` into the lanes; lanes past its end repeat its last row."""
    for lane in range(c.per_lane.shape[1]):
        sample = min(first + lane, len(source) - 1)
        for i in range(source.shape[1]):
            c.per_lane[offset + i, lane] = source[sample, i]


@inline
def load_of(c: Circuit) -> Lanes:
    return given(c, SCALE) / (1.0 + given(c, SCALE))


@inline
def around(c: Circuit, quantity: int, load: Lanes) -> Lanes:
    return body.evaluate(c.surroundings, quantity, load, given(c, AGE))


@inline
def set_up(c: Circuit) -> None:
    """Coefficients of the links from the inputs in `values`."""
    age, load = given(c, AGE), load_of(c)
    zero = full_like(age, 0.0)
    for i in range(len(c.links)):
        link = row(c.links, i)
        link.wall = link.fixed = link.loss = link.inertance = link.push = link.flow = link.pulse = (
            zero
        )
        link.widening = zero + 1.0
    for i in range(ARTERIES):
        link, law = row(c.links, i), c.link_laws[i]
        radius, length = given(c, DIAMETER + i) * (MM / 2), given(c, LENGTH + i) * MM
        speed = law.speed_0 + age * (law.speed_1 + age * law.speed_2)
        stiffness = (
            (law.wall_a * functions.exponential(law.wall_rate * radius) + law.wall_b)
            * speed
            * speed
        )
        link.inverse_stiffness = 1.0 / np.minimum(stiffness, law.wall_cap)
        link.area = np.pi * radius * radius
        inverse_area = 1.0 / link.area
        link.wall = law.friction * length * inverse_area * inverse_area
        link.inertance = c.density * length * inverse_area
    for side in range(2):
        link, first = row(c.links, CAROTID + side), STENOSIS + 4 * side
        radius = given(c, first + 1) * (MM / 2)
        ratio = np.minimum(0.01 * given(c, first + 2), 0.999)
        link.fixed = np.minimum(given(c, first), 1e9)
        link.loss = stenosis.separation_loss(
            np.pi * radius * radius, ratio, given(c, first + 3), c.density
        )
        row(c.links, ARTERIES + side).fixed = 1.0 / around(c, body.EXTERNAL_CAROTID, load)
    for i in range(len(c.outlets)):
        link = row(c.links, c.outlets[i])
        link.fixed = given(c, RESISTANCE + i)
        link.loss = bernoulli.dynamic_pressure(1.0 / link.area, c.density)
    supply, drain = row(c.links, SUPPLY), row(c.drain, 0)
    drain.pressure, drain.resistance = (
        around(c, body.DRAIN, load),
        around(c, body.DRAIN_RESISTANCE, load),
    )
    supply.fixed = around(c, body.RESISTANCE, load) + drain.resistance
    supply.push = around(c, body.PRESSURE, load) + around(c, body.ARM_DROP, load) - drain.pressure
    for i in range(len(c.nodes)):
        row(c.nodes, i).head = zero


@inline
def drain_pressure(c: Circuit) -> Lanes:
    return row(c.drain, 0).pressure + row(c.drain, 0).resistance * row(c.links, SUPPLY).flow


@inline
def balance(c: Circuit) -> None:
    """Change the heads by `source` so that the flows balance, each link following its conductance."""
    ground = len(c.nodes) - 1
    for i in range(len(c.nodes)):
        node = row(c.nodes, i)
        node.shunt = node.source = full_like(node.head, 0.0)
    for i in range(len(c.links)):
        link, law = row(c.links, i), c.link_laws[i]
        row(c.nodes, law.start).source -= link.flow
        row(c.nodes, law.end).source += link.flow
        if law.edge >= 0:
            row(c.edges, law.edge).conductance = link.conductance
        else:
            row(c.nodes, min(law.start, law.end)).shunt += link.conductance
    row(c.nodes, ground).source = row(c.nodes, ground).head
    elimination.solve(c.order, c.nodes, c.edges)
    for i in range(len(c.links)):
        link, law = row(c.links, i), c.link_laws[i]
        link.flow += link.conductance * (
            row(c.nodes, law.start).source - row(c.nodes, law.end).source
        )


@inline
def wall_resistance(link: Any) -> Lanes:
    return link.wall * link.widening


@inline
def effective_flow(link: Any) -> Lanes:
    return np.sqrt(link.flow * link.flow + 2.0 * link.pulse * link.pulse + 1e-20)


@inline
def update_walls(c: Circuit) -> None:
    """Mid-vessel static pressures, and `widening` = 1/s^4 at them."""
    drain = drain_pressure(c)
    for i in range(ARTERIES):
        link, law = row(c.links, i), c.link_laws[i]
        head = (
            law.share * row(c.nodes, law.start).head
            + (1.0 - law.share) * row(c.nodes, law.end).head
        )
        square = (link.flow * link.flow + link.pulse * link.pulse) / (link.area * link.area)
        beyond_half = (0.5 - law.share) * link.wall * link.flow - 0.5 * c.density * square
        link.middle = drain + head + beyond_half * link.widening
        strain = tube_law.strain(link.middle - law.reference_pressure, link.inverse_stiffness)
        ratio = 1.0 + tube_law.area_gain(np.minimum(np.maximum(strain, -0.2), 0.3))
        link.widening = 1.0 / (ratio * ratio)


@inline
def newton_step(c: Circuit, first: bool, outflows_given: bool) -> None:
    for i in range(len(c.links)):
        link, law = row(c.links, i), c.link_laws[i]
        if outflows_given and law.outlet:
            link.conductance = full_like(link.flow, 0.0)
            continue
        secant = slope = link.fixed + wall_resistance(link)
        if law.outlet or law.carotid:
            loss = link.loss * link.widening if law.outlet else link.loss
            if first:
                slope += np.sqrt(TYPICAL_DROP_MMHG * loss)
            else:
                size = effective_flow(link)
                secant += loss * size
                slope = secant + loss * link.flow * link.flow / size
        drop = row(c.nodes, law.start).head - row(c.nodes, law.end).head + link.push
        link.conductance = 1.0 / slope
        link.flow += link.conductance * (drop - secant * link.flow)
    balance(c)
    for i in range(len(c.nodes) - 1):
        row(c.nodes, i).head += row(c.nodes, i).source


@inline
def find_pulse(c: Circuit) -> None:
    for i in range(SUPPLY):
        link, law = row(c.links, i), c.link_laws[i]
        resistance, reactance = link.fixed + wall_resistance(link), PULSE_FREQUENCY * link.inertance
        if law.outlet:
            distal = (1.0 - law.proximal_share) * link.fixed
            bypass = PULSE_FREQUENCY * law.compliance * distal
            resistance -= distal * bypass * bypass / (1.0 + bypass * bypass)
        if law.outlet or law.carotid:
            least = bernoulli.quadratic_flow(
                full_like(resistance, 5.0), resistance + 4.0, link.loss
            )
            resistance += 2.0 * link.loss * np.sqrt(link.flow * link.flow + 0.25 * least * least)
        link.conductance = 1.0 / np.sqrt(resistance * resistance + reactance * reactance)
        link.pulse, link.flow = link.flow, full_like(link.flow, 0.0)
    supply = row(c.links, SUPPLY)
    supply.conductance = full_like(supply.flow, 20.0)
    supply.pulse = supply.flow
    supply.flow = supply.conductance * (PULSE_MMHG + PULSE_MMHG_PER_YEAR * given(c, AGE))
    balance(c)
    for i in range(len(c.links)):
        link = row(c.links, i)
        link.pulse, link.flow = link.flow, link.pulse
    for i in range(len(c.nodes)):
        row(c.nodes, i).pulse = row(c.nodes, i).source


@inline
def outlet_resistance(c: Circuit, index: int) -> Lanes:
    """What the outlet must have to pass its flow at the present head."""
    link = row(c.links, c.outlets[index])
    head = row(c.nodes, c.link_laws[c.outlets[index]].start).head
    return head / link.flow - (link.wall + link.loss * effective_flow(link)) * link.widening


@inline
def solve(c: Circuit, outflows_given: bool) -> None:
    """A fixed number of steps, so that the result is a smooth function of the inputs."""
    for step in range(5 if outflows_given else 4):
        if step == 2:
            if outflows_given:
                for i in range(len(c.outlets)):
                    row(c.links, c.outlets[i]).fixed = np.maximum(outlet_resistance(c, i), 0.0)
            find_pulse(c)
        newton_step(c, step == 0, outflows_given)
        if step:
            update_walls(c)
