"""One beat of the default scheme: linearly implicit BDF2 on a single graph.

Nodes hold the total pressure H = P + rho U^2/2, so a junction of any degree is just a node. A cell
of a vessel joins two nodes and holds a velocity and a volume. With coefficients extrapolated from
the last two steps, each flow is linear in the corrections x to the extrapolated H, and a step is
one sparse symmetric solve for x. Volumes are stored as linearised, which conserves blood to
rounding; solving for corrections makes single precision enough.

Each state `y` has a partner `y_step`, its change over the last step. `_predict_*` set both to what
they would be with x = 0, and `_correct_*` add the part that is proportional to x.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics import elimination
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.numerics.periodic import Mixer, Stream, settle
from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.physics import bernoulli, heart, tube_law
from hemosim.physics.heart import compartment_pressure
from hemosim.schemes.shared import Forcing, elastance

NODES = Fields(state="head head_step", scratch="shunt source")
CELLS = Fields(
    given="area rest_volume inverse_stiffness friction inertia",
    state="velocity velocity_step volume volume_step",
    scratch="mobility half_compliance",
)
LINKS = Fields(given="resistance loss inertance", state="flow flow_step", scratch="conductance")
COMPARTMENTS = Fields(state="volume volume_step", scratch="compliance")
OUTLETS = Fields(
    given="proximal distal kinetic inverse_stiffness",
    state="flow flow_step pressure pressure_step outflow outflow_step",
    scratch="conductance impedance through",
)

# A valve is fully coupled to its pressures above this flow, and not at all when shut. The ramp
# between keeps a beat continuous in its start, which mixing and surrogates both need.
VALVE_OPEN_FLOW = 10.0
# Rough impedances [mmHg s/mL]. They only pick the points of linearisation.
CAROTID_IMPEDANCE = 4.0
AORTIC_IMPEDANCE = 0.05


class Clock(NamedTuple):
    """By step: y' = new (y_next - y) - old y_step, and y_next is near y + reach y_step."""

    new: NDArray[Any]
    old: NDArray[Any]
    reach: NDArray[Any]
    weight: NDArray[Any]  # of the step in a mean over the beat


class ImplicitSystem(NamedTuple):
    nodes: LaneTable
    edges: LaneTable  # the cells, then the links, then fill-in
    cells: LaneTable
    links: LaneTable  # the connections of the loop, then the stenoses
    compartments: LaneTable
    outlets: LaneTable
    means: LaneTable
    trace: LaneTable
    order: elimination.Order
    ends: NDArray[np.uint32]  # the two nodes of each edge
    reference_pressure: NDArray[Any]  # by cell
    probes: NDArray[np.uint32]  # two cells and two nodes, whose averages lie at mid-vessel
    inlet_nodes: NDArray[np.uint32]
    outlet_nodes: NDArray[np.uint32]
    compartment_nodes: NDArray[np.uint32]
    outlet_laws: NDArray[Any]
    compartment_laws: NDArray[Any]
    connection_laws: NDArray[Any]
    clock: Clock
    drive: Forcing
    density: float


@inline
def _predict_nodes(m: ImplicitSystem, step: int) -> None:
    for i in range(len(m.nodes)):
        node = row(m.nodes, i)
        node.head += m.clock.reach[step] * node.head_step
        node.shunt = node.source = full_like(node.head, 0.0)
    for i in range(len(m.inlet_nodes)):
        row(m.nodes, m.inlet_nodes[i, 0]).source += m.drive.inflow[step, i]


@inline
def _predict_cells(m: ImplicitSystem, step: int) -> None:
    new, old, reach = m.clock.new[step], m.clock.old[step], m.clock.reach[step]
    for i in range(len(m.cells)):
        cell, left, right = row(m.cells, i), row(m.nodes, m.ends[i, 0]), row(m.nodes, m.ends[i, 1])
        velocity, velocity_step, head_left, head_right = (
            cell.velocity,
            cell.velocity_step,
            left.head,
            right.head,
        )
        kinetic = bernoulli.dynamic_pressure(velocity + reach * velocity_step, m.density)
        excess = 0.5 * (head_left + head_right) - m.reference_pressure[i] - kinetic
        strain = tube_law.strain(excess, cell.inverse_stiffness)
        gain = tube_law.area_gain(strain)
        widening = 1.0 + gain
        area = cell.area * widening

        mobility = widening / (new * cell.inertia * widening + cell.friction)
        momentum = cell.inertia * (new * velocity + old * velocity_step)
        predicted = mobility * (head_left - head_right + momentum)

        volume = cell.rest_volume * gain
        volume_step = volume - cell.volume
        half_filling = 0.5 * (new * volume_step - old * cell.volume_step)
        half_at_rest = cell.rest_volume * cell.inverse_stiffness
        half_compliance = half_at_rest + half_at_rest * strain
        # The nearer node supplies 5/6 of what its own pressure adds to the cell, and the farther
        # 1/6. That split cancels the leading error in the wave speed, so cells can be long.
        tilt = half_at_rest * (1.0 / 3.0)
        flow = area * predicted + tilt * (new * reach - old) * (left.head_step - right.head_step)
        shunt = new * half_compliance

        cell.velocity, cell.velocity_step = predicted, predicted - velocity
        cell.volume, cell.volume_step = volume, volume_step
        cell.mobility, cell.half_compliance = mobility, half_compliance
        row(m.edges, i).conductance = area * mobility + new * tilt - 0.5 * shunt
        left.shunt += shunt
        left.source -= half_filling + flow
        right.shunt += shunt
        right.source -= half_filling - flow


@inline
def _correct_cells(m: ImplicitSystem) -> None:
    for i in range(len(m.cells)):
        cell = row(m.cells, i)
        left, right = row(m.nodes, m.ends[i, 0]).source, row(m.nodes, m.ends[i, 1]).source
        faster, fuller = cell.mobility * (left - right), cell.half_compliance * (left + right)
        cell.velocity += faster
        cell.velocity_step += faster
        cell.volume += fuller
        cell.volume_step += fuller


@inline
def _stenosis(link: Any, drive: Lanes, resistance: Lanes, guess: Lanes) -> tuple[Lanes, Lanes]:
    """Flow and conductance, with Q |Q| linearised about a flow that is near whether the drop sets
    the flow (a tight stenosis) or the flow sets the drop (a mild one)."""
    push = drive + CAROTID_IMPEDANCE * guess
    near = bernoulli.quadratic_flow(push, resistance + CAROTID_IMPEDANCE, link.loss)
    slope = link.loss * abs(near)
    conductance = 1.0 / (resistance + 2.0 * slope)
    return conductance * (drive + slope * near), conductance


@inline
def _valve(
    link: Any, drive: Lanes, resistance: Lanes, shut_drop: Lanes, give: Lanes
) -> tuple[Lanes, Lanes]:
    """Flow and conductance, given that the drop will be corrected by about shut_drop - give Q."""
    near = np.maximum(
        bernoulli.quadratic_flow(drive + shut_drop, resistance + give, link.loss), 0.0
    )
    opening = np.minimum(near * (1.0 / VALVE_OPEN_FLOW), 1.0)
    conductance = opening / (resistance + 2.0 * link.loss * near)
    return near - conductance * (shut_drop - give * near), conductance


@inline
def _predict_links(m: ImplicitSystem, step: int) -> None:
    new, old, reach = m.clock.new[step], m.clock.old[step], m.clock.reach[step]
    # Valves come last among the connections, and each sees the other valves as shut.
    for i in range(len(m.links)):
        link, edge = row(m.links, i), len(m.cells) + i
        left, right = row(m.nodes, m.ends[edge, 0]), row(m.nodes, m.ends[edge, 1])
        drive = left.head - right.head + link.inertance * (new * link.flow + old * link.flow_step)
        resistance = link.resistance + new * link.inertance
        guess = link.flow + reach * link.flow_step
        if i >= len(m.connection_laws):
            flow, conductance = _stenosis(link, drive, resistance, guess)
        elif m.connection_laws[i].valve:
            upstream = 1.0 / left.shunt
            if m.connection_laws[i].target == len(m.compartments) - 1:
                downstream, rise = full_like(guess, AORTIC_IMPEDANCE), -AORTIC_IMPEDANCE * guess
            else:
                downstream = 1.0 / right.shunt
                rise = downstream * right.source
            shut_drop = upstream * left.source - rise
            flow, conductance = _valve(link, drive, resistance, shut_drop, upstream + downstream)
        else:
            conductance = 1.0 / resistance
            flow = conductance * drive
        link.conductance = row(m.edges, edge).conductance = conductance
        link.flow_step, link.flow = flow - link.flow, flow
        if i >= len(m.connection_laws) or not m.connection_laws[i].valve:
            left.source -= flow
            right.source += flow
    for i in range(len(m.connection_laws)):
        if m.connection_laws[i].valve:
            edge = len(m.cells) + i
            row(m.nodes, m.ends[edge, 0]).source -= row(m.links, i).flow
            row(m.nodes, m.ends[edge, 1]).source += row(m.links, i).flow


@inline
def _correct_links(m: ImplicitSystem) -> None:
    for i in range(len(m.links)):
        link, edge = row(m.links, i), len(m.cells) + i
        drop = row(m.nodes, m.ends[edge, 0]).source - row(m.nodes, m.ends[edge, 1]).source
        link.flow += link.conductance * drop
        link.flow_step += link.conductance * drop


@inline
def _predict_compartments(m: ImplicitSystem, step: int) -> None:
    new, old, reach = m.clock.new[step], m.clock.old[step], m.clock.reach[step]
    for i in range(len(m.compartments)):
        compartment, law = row(m.compartments, i), m.compartment_laws[i]
        node = row(m.nodes, m.compartment_nodes[i, 0])
        guess = reach * compartment.volume_step
        filling = new * guess - old * compartment.volume_step
        recoil, slope = heart.elastic_pressure(
            compartment.volume + guess,
            full_like(guess, elastance(law, m.drive, step)),
            law.volume_scale,
        )
        viscous = law.damping + law.strain_rate_factor * recoil
        compliance = 1.0 / (slope * (1.0 + law.strain_rate_factor * filling) + new * viscous)
        more = compliance * (node.head - compartment_pressure(law, recoil, filling))
        compartment.volume_step = guess + more
        compartment.volume += compartment.volume_step
        compartment.compliance = compliance
        node.shunt += new * compliance
        node.source -= filling + new * more


@inline
def _correct_compartments(m: ImplicitSystem) -> None:
    for i in range(len(m.compartments)):
        compartment = row(m.compartments, i)
        more = compartment.compliance * row(m.nodes, m.compartment_nodes[i, 0]).source
        compartment.volume += more
        compartment.volume_step += more


@inline
def _reflecting_resistance(outlet: Any, excess_head: Lanes, flow: Lanes) -> Lanes:
    """(P - P0) / Q at which the incoming Riemann invariant is -Rt times the outgoing one."""
    ratio = 1.0 + tube_law.strain(excess_head, outlet.inverse_stiffness)
    kinetic = outlet.kinetic * flow * flow / (ratio * ratio * ratio * ratio)
    ratio = 1.0 + tube_law.strain(excess_head - kinetic, outlet.inverse_stiffness)
    return outlet.proximal * (np.sqrt(ratio) + 1.0) / (2.0 * ratio * ratio)


@inline
def _predict_outlets(m: ImplicitSystem, step: int) -> None:
    """A Windkessel folds into its node. It sees the extrapolated pressure of its drain."""
    new, old, reach = m.clock.new[step], m.clock.old[step], m.clock.reach[step]
    for i in range(len(m.outlets)):
        outlet, law, node = row(m.outlets, i), m.outlet_laws[i], row(m.nodes, m.outlet_nodes[i, 0])
        drain = row(m.nodes, m.compartment_nodes[law.drain, 0]) if law.drain >= 0 else node
        beyond = drain.head if law.drain >= 0 else full_like(node.head, law.pressure)
        beyond -= law.inertance * (new * outlet.outflow + old * outlet.outflow_step)
        distal = outlet.distal + new * law.inertance
        release = law.compliance * (new * (outlet.pressure - beyond) + old * outlet.pressure_step)
        through = 1.0 / (1.0 + distal * (new * law.compliance))
        impedance = distal * through

        near, proximal = outlet.flow + reach * outlet.flow_step, outlet.proximal
        if law.reflects:
            proximal = _reflecting_resistance(outlet, node.head - law.reference_pressure, near)
            static = beyond + proximal * near
        else:
            static = outlet.pressure + reach * outlet.pressure_step + proximal * near
        excess = np.minimum(static, node.head) - law.reference_pressure
        widening = 1.0 + tube_law.area_gain(tube_law.strain(excess, outlet.inverse_stiffness))
        kinetic = outlet.kinetic * near / (widening * widening)
        conductance = 1.0 / (proximal + impedance + 2.0 * abs(kinetic))
        drive = node.head - beyond - impedance * release + (2.0 * abs(kinetic) - kinetic) * near
        flow = conductance * drive
        outflow = through * (flow + release)
        pressure = beyond + distal * outflow

        outlet.flow_step, outlet.flow = flow - outlet.flow, flow
        outlet.outflow_step, outlet.outflow = outflow - outlet.outflow, outflow
        outlet.pressure_step, outlet.pressure = pressure - outlet.pressure, pressure
        outlet.conductance, outlet.impedance, outlet.through = conductance, impedance, through
        node.shunt += conductance
        node.source -= flow
        if law.drain >= 0:
            drain.source += outflow


@inline
def _correct_outlets(m: ImplicitSystem, step: int) -> None:
    first_mean, span = 2 * len(m.probes), 1.0 / m.clock.new[step]
    for i in range(len(m.outlets)):
        outlet, drain = row(m.outlets, i), m.outlet_laws[i].drain
        more = outlet.conductance * row(m.nodes, m.outlet_nodes[i, 0]).source
        onward, higher = outlet.through * more, outlet.impedance * more
        outlet.flow += more
        outlet.flow_step += more
        outlet.outflow += onward
        outlet.outflow_step += onward
        outlet.pressure += higher
        outlet.pressure_step += higher
        row(m.means, first_mean + i).value += m.clock.weight[step] * outlet.flow
        if drain >= 0:
            row(m.compartments, drain).volume += span * onward
            row(m.compartments, drain).volume_step += span * onward


@inline
def _correct_nodes(m: ImplicitSystem, step: int) -> None:
    for i in range(len(m.nodes)):
        node = row(m.nodes, i)
        node.head += node.source
        node.head_step = m.clock.reach[step] * node.head_step + node.source


@inline
def _cell_flow(m: ImplicitSystem, index: int) -> Lanes:
    """The flow that the nodes balanced: the new velocity times the extrapolated area."""
    cell = row(m.cells, index)
    ratio = cell.half_compliance / (cell.rest_volume * cell.inverse_stiffness)
    return cell.area * ratio * ratio * cell.velocity


@inline
def _observe(m: ImplicitSystem, step: int) -> None:
    count, weight = len(m.probes), m.clock.weight[step]
    for i in range(count):
        a, b = m.probes[i, 0], m.probes[i, 1]
        flow, velocity = _cell_flow(m, a), row(m.cells, a).velocity
        head = row(m.nodes, m.probes[i, 2]).head
        if a != b:
            flow = 0.5 * (flow + _cell_flow(m, b))
            velocity = 0.5 * (velocity + row(m.cells, b).velocity)
        else:
            # The lumen narrows as the pressure falls, so over half the drop lies past the middle.
            drop = head - row(m.nodes, m.probes[i, 3]).head
            head -= 0.5 * drop * (1.0 - drop * row(m.cells, a).inverse_stiffness)
        pressure = head - bernoulli.dynamic_pressure(velocity, m.density)
        row(m.means, i).value += weight * flow
        row(m.means, count + i).value += weight * pressure
        if len(m.trace):
            row(m.trace, step * count + i).flow = flow
            row(m.trace, step * count + i).pressure = pressure


@inline
def beat(m: ImplicitSystem) -> None:
    for i in range(len(m.means)):
        row(m.means, i).value = full_like(row(m.means, i).value, 0.0)
    for step in range(len(m.clock.new)):
        _predict_nodes(m, step)
        _predict_cells(m, step)
        _predict_compartments(m, step)
        _predict_links(m, step)
        _predict_outlets(m, step)
        elimination.solve(m.order, m.nodes, m.edges)
        _correct_outlets(m, step)
        _correct_compartments(m)
        _correct_links(m)
        _correct_cells(m)
        _correct_nodes(m, step)
        _observe(m, step)


@Kernel
def run(model: ImplicitSystem, stream: Stream, mixer: Mixer) -> None:
    settle(beat, model, stream, mixer)
