"""The head as a steady circuit of nonlinear resistors, solved by Newton's method in lanes.

`links` says what its links are. A node's head H is its total pressure above that of the arterioles
into which the brain drains, which are the ground. Flows balance at each node, and along each link

    H_start - H_end + push = (R + R_wall w) q + K q sqrt(q^2 + 2 p^2)

q       `flow`: the mean, positive from start to end [mL/s]
p       `pulse`: the RMS of the flow about its mean, which raises the mean of a quadratic loss
R       `resistance` of a stenosis, an outlet or the rest of the body [mmHg s/mL]
R_wall  `friction`: the artery's own resistance at its reference area A0 [mmHg s/mL]
w       `distension_factor`: (A0 / A)^2, by which a distended artery resists less
K       `loss`: separation behind a stenosis, or the dynamic pressure at an outlet [mmHg s^2/mL^2]
push    a source of pressure, in the supply and in outlets that drain elsewhere [mmHg]

This reduction is our own. It only has to be near the full model, so the constants said to be
chosen are round figures; but trained surrogates depend on every one of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.carotid_stenosis import MAX_LOSS
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.links import AORTA, Layout, LinkTable
from hemosim.network import Array
from hemosim.numerics import elimination, functions
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.physics import bernoulli, stenosis, tube_law, windkessel

# `shunt` and `source` belong to `elimination.solve`, which leaves its solution in `source`.
NODE_FIELDS = Fields(scratch="head pulse shunt source")
LINK_FIELDS = Fields(
    scratch="area volume inverse_stiffness friction resistance loss inertance push "
    "flow pulse distension_factor conductance mid_pressure"
)
# The ground's pressure with no flow to the head, and its rise with that flow.
DRAIN_FIELDS = Fields(scratch="pressure resistance")

# The first input of each kind, as a plain integer that Numba can compile in.
DIAMETER = variables.DIAMETERS.start
LENGTH = variables.LENGTHS.start
RESISTANCE = variables.RESISTANCES.start
STENOSIS = variables.STENOSES.start

# Chosen far beyond shut, to keep single precision finite.
MAX_STENOSIS_RATIO = 0.999
MAX_STENOSIS_RESISTANCE = 1e9  # mmHg s/mL
# Chosen limits on radial strain, which keep the area positive while the heads are still far off.
MIN_STRAIN = -0.2
MAX_STRAIN = 0.3
LEAST_DISTAL_SHARE = 1 - windkessel.MAX_PROXIMAL_SHARE
TINY_SQUARE = 1e-20  # under a square root, so that a link without flow can be divided by
TYPICAL_DROP_MMHG = 20.0  # chosen; it linearises the losses before any flow is known
# Chosen. With more stenoses in series, or steal, a circuit needs more steps from rest.
PLAIN_NEWTON_STEPS = 4
NEWTON_STEPS = 6

# The pulse is a single harmonic, driven from the aorta. All of these are chosen.
PULSE_FREQUENCY = 12.0  # rad/s, about twice the heart's
PULSE_MMHG = 15.0
PULSE_MMHG_PER_YEAR = 0.16  # stiffer arteries have a larger pulse
AORTA_CONDUCTANCE = 20.0  # mL/(s mmHg); so large that the head barely loads the aorta
WALL_SHARE = 0.5  # of a wall's admittance, which is out of phase with what it is added to
# A loss damps the pulse even where there is no mean flow. It is then linearised about half the
# flow that this pressure would drive through the link and this much more resistance.
SWING_MMHG = 5.0
SWING_RESISTANCE = 4.0  # mmHg s/mL


class Circuit(NamedTuple):
    """All that the kernels work on: scratch for one pack of samples, then the constants."""

    nodes: LaneTable  # the last is the ground
    edges: LaneTable
    links: LaneTable
    drain: LaneTable
    values: LaneTable  # one pack of inputs or results
    per_lane: NDArray[np.float32]  # the same memory as `values`, as (value, lane)
    order: elimination.Order
    link_table: LinkTable
    layout: Layout
    plain: bool  # as in `links`
    expansion: NDArray[np.int64]  # artery, link and sign: each flow as a sum of independent ones
    body_coefficients: NDArray[np.float32]  # from `body_fit.fit`
    density: float


@inline
def input_at(circuit: Circuit, index: int) -> Lanes:
    return row(circuit.values, index).value


@inline
def read_pack(circuit: Circuit, samples: Array, first: int, offset: int) -> None:
    """Copy samples from `first` on to the values from `offset` on. Spare lanes repeat the last."""
    for lane in range(circuit.per_lane.shape[1]):
        sample = min(first + lane, len(samples) - 1)
        for i in range(samples.shape[1]):
            circuit.per_lane[offset + i, lane] = samples[sample, i]


@inline
def body_load(circuit: Circuit) -> Lanes:
    """The scale of the body's resistances, mapped to (0, 1) as in `rest_of_body`."""
    scale = input_at(circuit, variables.SCALE)
    return scale / (1.0 + scale)


@inline
def body_value(circuit: Circuit, quantity: int, load: Lanes) -> Lanes:
    """One of the quantities of `rest_of_body`, at the samples' ages."""
    age = input_at(circuit, variables.AGE)
    return body.evaluate(circuit.body_coefficients, quantity, load, age)


@inline
def set_up(circuit: Circuit) -> None:
    """Coefficients of the links from the inputs in `values`, with everything at rest."""
    zero = full_like(input_at(circuit, variables.AGE), 0.0)
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        link.friction = link.resistance = link.loss = link.inertance = zero
        link.push = link.flow = link.pulse = zero
        link.distension_factor = zero + 1.0
    _set_up_tubes(circuit)
    set_resistances(circuit)
    for i in range(len(circuit.nodes)):
        row(circuit.nodes, i).head = zero


@inline
def _set_up_tubes(circuit: Circuit) -> None:
    """Uniform tubes of radius r and length l [cm], with the wall of `network.Wall`.

        beta = (a exp(rate r) + b) s^2,    R_wall = f l / A0^2,    L = rho l / A0

    s is the wave speed relative to that at the reference age, and f is `Anatomy.friction`.
    """
    age = input_at(circuit, variables.AGE)
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        if spec.artery >= 0:
            radius = input_at(circuit, DIAMETER + spec.artery) * (units.MM / 2)
            length = input_at(circuit, LENGTH + spec.artery) * units.MM * spec.length
        else:
            radius = spec.radius_0 + age * spec.radius_1
            length = full_like(age, spec.length)
        speed = spec.speed_0 + age * (spec.speed_1 + age * spec.speed_2)
        decay = functions.exponential(spec.wall_rate * radius)
        stiffness = (spec.wall_a * decay + spec.wall_b) * speed * speed
        link.inverse_stiffness = 1.0 / np.minimum(stiffness, spec.wall_cap)
        link.area = np.pi * radius * radius
        link.volume = link.area * length
        inverse_area = 1.0 / link.area
        link.friction = spec.friction * length * inverse_area * inverse_area
        link.inertance = circuit.density * length * inverse_area + spec.inertance
        if spec.outlet or spec.stenosed:
            link.loss = np.minimum(spec.loss * inverse_area * inverse_area, MAX_LOSS)


@inline
def set_resistances(circuit: Circuit) -> None:
    """All that depends on the outlets' resistances and the scale. The flows stay as they are."""
    load = body_load(circuit)
    _set_series_resistances(circuit)
    _set_up_carotids(circuit)
    for i in range(circuit.layout.tubes, circuit.layout.supply):
        external = row(circuit.links, i)
        external.resistance = 1.0 / body_value(circuit, body.EXTERNAL_CAROTID, load)
    _set_up_supply(circuit, load)
    update_other_drains(circuit)


@inline
def _set_series_resistances(circuit: Circuit) -> None:
    """R = resistance + by_scale scale + by_territory R_territory + by_area / A0^2 of each tube."""
    scale = input_at(circuit, variables.SCALE)
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        resistance = spec.resistance + spec.by_scale * scale
        if spec.territory >= 0:
            resistance += spec.by_territory * input_at(circuit, RESISTANCE + spec.territory)
        elif spec.by_area > 0:
            resistance += np.minimum(
                spec.by_area / (link.area * link.area), MAX_STENOSIS_RESISTANCE
            )
        elif spec.by_scale > 0:
            resistance = np.maximum(resistance, LEAST_DISTAL_SHARE * spec.by_scale * scale)
        link.resistance = resistance


@inline
def _set_up_carotids(circuit: Circuit) -> None:
    """The stenoses that the inputs give the internal carotids."""
    for side in range(2):
        internal = row(circuit.links, circuit.layout.carotids[side])
        first = STENOSIS + 4 * side  # then in the order of `variables.STENOSIS_FIELDS`
        radius = input_at(circuit, first + 1) * (units.MM / 2)
        ratio = np.minimum(0.01 * input_at(circuit, first + 2), MAX_STENOSIS_RATIO)
        internal.resistance = np.minimum(input_at(circuit, first), MAX_STENOSIS_RESISTANCE)
        area = np.pi * radius * radius
        k_t = input_at(circuit, first + 3)
        internal.loss = stenosis.separation_loss(area, ratio, k_t, circuit.density)


@inline
def _set_up_supply(circuit: Circuit, load: Lanes) -> None:
    """The body as a source of pressure behind a resistance, between the ground and the aorta."""
    supply = row(circuit.links, circuit.layout.supply)
    drain = row(circuit.drain, 0)
    drain.pressure = body_value(circuit, body.DRAIN, load)
    drain.resistance = body_value(circuit, body.DRAIN_RESISTANCE, load)
    supply.resistance = body_value(circuit, body.RESISTANCE, load) + drain.resistance
    arm_pressure = body_value(circuit, body.PRESSURE, load)
    aortic_pressure = arm_pressure + body_value(circuit, body.ARM_DROP, load)
    supply.push = aortic_pressure - drain.pressure


@inline
def drain_pressure(circuit: Circuit) -> Lanes:
    """The ground's pressure at the present flow to the head [mmHg]."""
    drain = row(circuit.drain, 0)
    return drain.pressure + drain.resistance * row(circuit.links, circuit.layout.supply).flow


@inline
def update_other_drains(circuit: Circuit) -> None:
    """push = P_end - P_other, so that such an outlet drains to P_other at whichever node it ends."""
    supply = row(circuit.links, circuit.layout.supply)
    for i in circuit.layout.other_drains:
        load = body_load(circuit)
        other = body_value(circuit, body.OTHER_DRAIN, load)
        other += body_value(circuit, body.OTHER_DRAIN_RESISTANCE, load) * supply.flow
        link = row(circuit.links, i)
        link.push = drain_pressure(circuit) - other
        if circuit.link_table[i].end == AORTA:
            link.push += supply.push - supply.resistance * supply.flow


@inline
def _shunt_by_walls(circuit: Circuit) -> None:
    """A tube's compliance C = 2 A0 l / beta admits omega C, shared between its nodes like its head."""
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        compliance = 2.0 * link.volume * link.inverse_stiffness
        admittance = WALL_SHARE * PULSE_FREQUENCY * compliance
        row(circuit.nodes, spec.start).shunt += spec.share * admittance
        row(circuit.nodes, spec.end).shunt += (1.0 - spec.share) * admittance


@inline
def balance(circuit: Circuit, with_walls: bool) -> None:
    """Nodal analysis: find the changes dH of the heads that balance the flows, and apply

        q <- q + G (dH_start - dH_end)

    with G each link's `conductance`. dH is left in the nodes' `source`. For the pulse, the tubes'
    walls may take up flow too.
    """
    nodes = circuit.nodes
    for i in range(len(nodes)):
        node = row(nodes, i)
        node.shunt = node.source = full_like(node.head, 0.0)
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        row(nodes, spec.start).source -= link.flow
        row(nodes, spec.end).source += link.flow
        if spec.edge >= 0:
            row(circuit.edges, spec.edge).conductance = link.conductance
        else:
            # The ground has the highest number, so this is the link's other end.
            row(nodes, min(spec.start, spec.end)).shunt += link.conductance
    if with_walls:
        _shunt_by_walls(circuit)
    ground = row(nodes, len(nodes) - 1)
    ground.source = ground.head  # zero: the ground is no unknown, and does not move
    elimination.solve(circuit.order, nodes, circuit.edges)
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        change = row(nodes, spec.start).source - row(nodes, spec.end).source
        link.flow += link.conductance * change


@inline
def wall_resistance(link: Lanes) -> Lanes:
    """R_wall w [mmHg s/mL]."""
    return link.friction * link.distension_factor


@inline
def effective_flow(link: Lanes) -> Lanes:
    """sqrt(q^2 + 2 p^2), which stands for |q| in a quadratic loss [mL/s]."""
    return np.sqrt(link.flow * link.flow + 2.0 * link.pulse * link.pulse + TINY_SQUARE)


@inline
def update_walls(circuit: Circuit) -> None:
    """Each tube's static pressure at its `middle` m [mmHg], and w from the tube law there.

        P = P_drain + a H_start + (1 - a) H_end + w ((1 - m - a) R_wall q - rho (q^2 + p^2) / (2 A0^2))

    a is the link's `share`, which reads the head on the side that has no stenosis or outlet.
    """
    drain = drain_pressure(circuit)
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        start = row(circuit.nodes, spec.start)
        end = row(circuit.nodes, spec.end)
        head = spec.share * start.head + (1.0 - spec.share) * end.head
        flow_squared = link.flow * link.flow + link.pulse * link.pulse
        velocity_squared = flow_squared / (link.area * link.area)
        to_middle = (1.0 - spec.middle - spec.share) * link.friction * link.flow
        dynamic = 0.5 * circuit.density * velocity_squared
        link.mid_pressure = drain + head + (to_middle - dynamic) * link.distension_factor

        excess_pressure = link.mid_pressure - spec.reference_pressure
        strain = tube_law.strain(excess_pressure, link.inverse_stiffness)
        strain = np.minimum(np.maximum(strain, MIN_STRAIN), MAX_STRAIN)
        area_ratio = 1.0 + tube_law.area_gain(strain)
        link.distension_factor = 1.0 / (area_ratio * area_ratio)


@inline
def newton_step(circuit: Circuit, from_rest: bool, outflows_fixed: bool) -> None:
    """One step on the links' equations, with w and p held, and then `balance`.

        q <- q + (H_start - H_end + push - secant q) / slope

    With e the effective flow, secant = R + R_wall w + K e, and slope = secant + K q^2 / e is the
    derivative of the drop. At rest a loss has no slope, so it takes its secant at a typical drop.
    """
    nodes = circuit.nodes
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        if outflows_fixed and spec.territory >= 0 and spec.edge < 0:
            link.conductance = full_like(link.flow, 0.0)
            continue
        secant = slope = link.resistance + wall_resistance(link)
        if spec.outlet or spec.stenosed:
            # An outlet's dynamic pressure falls as it distends; a stenosis is rigid.
            loss = link.loss * link.distension_factor if spec.outlet else link.loss
            if from_rest:
                slope += np.sqrt(TYPICAL_DROP_MMHG * loss)
            else:
                effective = effective_flow(link)
                secant += loss * effective
                slope = secant + loss * link.flow * link.flow / effective
        drop = row(nodes, spec.start).head - row(nodes, spec.end).head + link.push
        link.conductance = 1.0 / slope
        link.flow += link.conductance * (drop - secant * link.flow)
    balance(circuit, False)
    for i in range(len(nodes) - 1):
        node = row(nodes, i)
        node.head += node.source
    update_other_drains(circuit)


@inline
def _impedance(link: Lanes, spec: np.record) -> Lanes:
    """|Z| = sqrt(R_p^2 + (omega L)^2) of a link at the pulse's frequency [mmHg s/mL].

    R_p is the resistance to small changes of flow. Of a Windkessel's distal resistance R2 it has
    the real part, R2 / (1 + (omega R2 C)^2).
    """
    resistance = link.resistance + wall_resistance(link)
    reactance = PULSE_FREQUENCY * link.inertance
    if spec.outlet:
        distal = (1.0 - spec.proximal_share) * link.resistance
        bypass = PULSE_FREQUENCY * spec.compliance * distal
        resistance -= distal * bypass * bypass / (1.0 + bypass * bypass)
    if spec.outlet or spec.stenosed:
        drive = full_like(resistance, SWING_MMHG)
        swing = bernoulli.quadratic_flow(drive, resistance + SWING_RESISTANCE, link.loss)
        typical_flow = np.sqrt(link.flow * link.flow + 0.25 * swing * swing)
        resistance += 2.0 * link.loss * typical_flow
    return np.sqrt(resistance * resistance + reactance * reactance)


@inline
def find_pulse(circuit: Circuit) -> None:
    """p from one linear solve with G = 1 / |Z|, which leaves out the phases.

    The plain circuit leaves out the walls too, as no large artery lies behind a stenosis in it.
    """
    # `balance` works on `flow`, so the mean flows wait in `pulse` meanwhile.
    for i in range(circuit.layout.supply):
        link = row(circuit.links, i)
        link.conductance = 1.0 / _impedance(link, circuit.link_table[i])
        link.pulse = link.flow
        link.flow = full_like(link.flow, 0.0)
    supply = row(circuit.links, circuit.layout.supply)
    supply.conductance = full_like(supply.flow, AORTA_CONDUCTANCE)
    supply.pulse = supply.flow
    aortic_pulse = PULSE_MMHG + PULSE_MMHG_PER_YEAR * input_at(circuit, variables.AGE)
    supply.flow = supply.conductance * aortic_pulse
    for i in circuit.layout.other_drains:
        if circuit.link_table[i].end == AORTA:  # whose pulse its true drain does not have
            link = row(circuit.links, i)
            link.flow = link.conductance * aortic_pulse
    balance(circuit, not circuit.plain)
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        link.pulse, link.flow = link.flow, link.pulse
    for i in range(len(circuit.nodes)):
        node = row(circuit.nodes, i)
        node.pulse = node.source


@inline
def outlet_resistance(circuit: Circuit, outlet: int) -> Lanes:
    """R = (H_start + push) / q - (R_wall + K e) w: what passes the outlet's flow at the present head."""
    index = circuit.layout.outlets[outlet]
    link = row(circuit.links, index)
    head = row(circuit.nodes, circuit.link_table[index].start).head
    total = (head + link.push) / link.flow
    in_artery = link.friction + link.loss * effective_flow(link)
    return total - in_artery * link.distension_factor


@inline
def solve(circuit: Circuit, outflows_fixed: bool) -> None:
    """A fixed number of steps, so that the result is a smooth function of the inputs."""
    steps = (PLAIN_NEWTON_STEPS if circuit.plain else NEWTON_STEPS) + outflows_fixed
    for step in range(steps):
        # The pulse needs rough mean flows, and the later steps need the pulse.
        if step == 2:
            if outflows_fixed:
                for i in range(len(circuit.layout.outlets)):
                    index = circuit.layout.outlets[i]
                    least = circuit.link_table[index].resistance
                    resistance = np.maximum(outlet_resistance(circuit, i), least)
                    row(circuit.links, index).resistance = resistance
            find_pulse(circuit)
        newton_step(circuit, step == 0, outflows_fixed)
        if step:
            update_walls(circuit)
