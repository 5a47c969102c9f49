"""The head as a steady circuit of nonlinear resistors: its state, in lanes, and its balance.

`links` says what its links are. A node's head H is its total pressure above that of the arterioles
into which the brain drains, which are the ground. Flows balance at each node, and along each link

    H_start - H_end + push = (R + R_lesion + R_wall w) q + (K + K_lesion) q sqrt(q^2 + 2 p^2)

q       `flow`: the mean, positive from start to end [mL/s]
p       `pulse`: the RMS of the flow about its mean, which raises the mean of a quadratic loss
R       `resistance` of a stenosis, an outlet or the rest of the body [mmHg s/mL]
R_wall  `friction`: the artery's own resistance at its reference area A0 [mmHg s/mL]
w       `distension_factor`: (A0 / A)^2, by which a distended artery resists less
K       `loss`: separation behind a stenosis, or the dynamic pressure at an outlet [mmHg s^2/mL^2]
R_lesion, K_lesion   `lesion_resistance` and `lesion_loss`: of a lesion of the path inputs
push    a source of pressure, in the supply and in outlets that drain elsewhere [mmHg]

This reduction is our own. It only has to be near the full model, so the constants said to be
chosen are round figures; but trained surrogates depend on every one of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.cerebral.paths import SHUT_RESISTANCE
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.links import AORTA, Layout, LinkTable
from hemosim.network import Array
from hemosim.numerics import elimination
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.numerics.workspace import Fields, LaneTable

# `shunt` and `source` belong to `elimination.solve`, which leaves its solution in `source`.
NODE_FIELDS = Fields(scratch="head pulse shunt source")
LINK_FIELDS = Fields(
    scratch="area volume inverse_stiffness friction resistance loss inertance push "
    "lesion_resistance lesion_loss "
    "flow pulse distension_factor conductance mid_pressure"
)
# The ground's pressure with no flow to the head, and its rise with that flow.
DRAIN_FIELDS = Fields(scratch="pressure resistance")

# The first input of each kind, as a plain integer that Numba can compile in.
DIAMETER = variables.DIAMETERS.start
LENGTH = variables.LENGTHS.start
RESISTANCE = variables.RESISTANCES.start
STENOSIS = variables.STENOSES.start
CONDUCTANCE = variables.CONDUCTANCES.start
CEREBELLAR = variables.CEREBELLAR.start
LESION = variables.LESIONS.start
TERRITORIES = len(variables.OUTLETS)  # the beds that come before the cerebellar ones

TINY_SQUARE = 1e-20  # under a square root, so that a link without flow can be divided by
# The pulse is a single harmonic, driven from the aorta. These are chosen.
PULSE_FREQUENCY = 12.0  # rad/s, about twice the heart's
WALL_SHARE = 0.5  # of a wall's admittance, which is out of phase with what it is added to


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
    expansion: NDArray[np.int64]  # output, link and sign: each flow as a sum of independent ones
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
def path_resistance(circuit: Circuit, index: int) -> Lanes:
    """Of the conductance that is this input."""
    return 1.0 / np.maximum(input_at(circuit, index), 1.0 / SHUT_RESISTANCE)


@inline
def bed_resistance(circuit: Circuit, bed: int) -> Lanes:
    """R1 + R2 of one of `variables.BEDS`."""
    if bed < TERRITORIES:
        return input_at(circuit, RESISTANCE + bed)
    return path_resistance(circuit, CEREBELLAR + bed - TERRITORIES)


@inline
def set_bed_resistance(circuit: Circuit, bed: int, resistance: Lanes) -> None:
    if bed < TERRITORIES:
        row(circuit.values, RESISTANCE + bed).value = resistance
    else:
        row(circuit.values, CEREBELLAR + bed - TERRITORIES).value = 1.0 / resistance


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
def has_loss(spec: np.record) -> bool:
    return bool(spec.outlet or spec.stenosed or spec.lesioned)


@inline
def lesion_drop(link: Lanes) -> Lanes:
    """The pressure lost in a lesion of the path inputs [mmHg]."""
    return (link.lesion_resistance + link.lesion_loss * effective_flow(link)) * link.flow
