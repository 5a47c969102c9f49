"""Lumped links, and outlets that share their node, in the reference scheme.

Both act through terminals: the nodes, and the outlets' beds. In a step a terminal receives
inflow - conductance H. It keeps its last head H [mmHg], and its impedance dH / d(inflow).
"""

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.physics import bernoulli
from hemosim.schemes.lax_wendroff.system import NO_END, ExplicitSystem


@inline
def advance_links(system: ExplicitSystem) -> None:
    """Backward Euler on L Q' + R Q = H_s - H_t, where each head gives way by its impedance Z:

        Q += (H_s - H_t - R Q) / (R + L / dt + n_s Z_s + n_t Z_t)

    n counts a terminal's links, which keeps the step stable when all of them change at once.
    """
    dt = row(system.subject, 0).dt
    for i in range(len(system.terminals)):
        terminal = row(system.terminals, i)
        terminal.inflow = full_like(dt, 0.0)
        terminal.conductance = full_like(dt, 0.0)
    for i in range(len(system.links)):
        link = row(system.links, i)
        record = system.link_records[i]
        source = row(system.terminals, record.source)
        target = row(system.terminals, record.target)
        give = record.source_links * source.impedance + record.target_links * target.impedance
        imbalance = source.head - target.head - link.resistance * link.flow
        link.flow += imbalance / (link.resistance + link.inertance / dt + give)
        source.inflow -= link.flow
        target.inflow += link.flow


@inline
def _head_beyond(system: ExplicitSystem, outlet: int) -> Lanes:
    """The node's head at which this outlet would take no flow.

    At the free end of one vessel an outlet sees the static pressure; at a junction, the total.
    """
    bed_pressure = row(system.windkessels, outlet).value
    node = system.node_records[system.outlet_nodes[outlet]]
    if node.stop - node.first > 1:
        return bed_pressure
    velocity = row(system.points, system.end_records[node.first].point).velocity
    return bed_pressure + bernoulli.dynamic_pressure(velocity, row(system.subject, 0).density)


@inline
def drawn_from_node(system: ExplicitSystem, outlet: int) -> Lanes:
    """The flow through R1 of an outlet that has no end of its own."""
    head = row(system.terminals, system.outlet_nodes[outlet]).head
    return (head - _head_beyond(system, outlet)) / row(system.windkessels, outlet).proximal


@inline
def expose_beds(system: ExplicitSystem) -> None:
    """After the Windkessels' step: set their terminals, and add their R1 to the nodes' balances."""
    dt = row(system.subject, 0).dt
    for i in range(len(system.windkessels)):
        outlet = row(system.windkessels, i)
        bed = row(system.terminals, len(system.node_records) + i)
        bed.head = outlet.value
        bed.impedance = dt / outlet.compliance  # a bed without compliance has no link
        if system.outlet_ends[i] == NO_END:
            node = row(system.terminals, system.outlet_nodes[i])
            node.inflow += _head_beyond(system, i) / outlet.proximal
            node.conductance += 1.0 / outlet.proximal
