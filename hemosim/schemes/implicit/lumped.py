"""The 0D parts in the default scheme: compartments, and the links (valves, stenoses) between nodes.

A link of resistance R [mmHg s/mL], inertance L [mmHg s^2/mL] and loss K [mmHg s^2/mL^2] obeys

    L Q' + R Q + K Q |Q| = H_l - H_r

With Q' by BDF2 that is an algebraic equation for the new flow Q [mL/s]:

    resistance Q + K Q |Q| = forward_pressure
    resistance = R + new L
    forward_pressure = H_l - H_r + L (new Q_last + old Q_step)
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, Row, full_like, row
from hemosim.physics import bernoulli, heart
from hemosim.schemes.implicit.system import ImplicitSystem, rates
from hemosim.schemes.records import NO_CHANNEL

# A valve is fully coupled to its pressures above this flow [mL/s], and not at all when shut. The
# ramp between keeps a beat continuous in its start, which mixing and surrogates both need. The
# value is our choice, small beside the peak flow of any valve.
VALVE_OPEN_FLOW = 10.0
# Rough values of rho c / A [mmHg s/mL]. They only pick the points of linearisation.
CAROTID_IMPEDANCE = 4.0
AORTIC_IMPEDANCE = 0.05


@inline
def _stenosis(
    link: Row, forward_pressure: Lanes, resistance: Lanes, extrapolated_flow: Lanes
) -> tuple[Lanes, Lanes]:
    """Flow and conductance, with Q |Q| replaced by its tangent 2 |q| Q - q |q|.

    The flow q is what the stenosis would pass if the drop fell by Z (q - Q*), with Z the carotid's
    impedance. That is near whether the drop sets the flow (a tight stenosis) or the flow sets the
    drop (a mild one).
    """
    estimate = bernoulli.quadratic_flow(
        forward_pressure + CAROTID_IMPEDANCE * extrapolated_flow,
        resistance + CAROTID_IMPEDANCE,
        link.loss,
    )
    loss_resistance = link.loss * abs(estimate)
    conductance = 1.0 / (resistance + 2.0 * loss_resistance)
    flow = conductance * (forward_pressure + loss_resistance * estimate)
    return flow, conductance


@inline
def _valve(
    link: Row, forward_pressure: Lanes, resistance: Lanes, shut_correction: Lanes, impedance: Lanes
) -> tuple[Lanes, Lanes]:
    """Flow and conductance, given that x_l - x_r will be about shut_correction - impedance Q.

    The law is linearised about the flow q >= 0 that solves it with that correction.
    """
    free_flow = bernoulli.quadratic_flow(
        forward_pressure + shut_correction,
        resistance + impedance,
        link.loss,
    )
    estimate = np.maximum(free_flow, 0.0)
    opening = np.minimum(estimate * (1.0 / VALVE_OPEN_FLOW), 1.0)
    conductance = opening / (resistance + 2.0 * link.loss * estimate)
    expected_correction = shut_correction - impedance * estimate
    return estimate - conductance * expected_correction, conductance


@inline
def _valve_load(left: Row, right: Row, aortic: bool, flow: Lanes) -> tuple[Lanes, Lanes]:
    """`shut_correction` and `impedance` of `_valve`, from x = source / shunt at each node alone.

    The aortic root is tied too closely to the aorta for that, so its head follows the aorta's
    impedance times the departure from the extrapolated `flow`.
    """
    upstream = 1.0 / left.shunt
    if aortic:
        downstream = full_like(flow, AORTIC_IMPEDANCE)
        x_right = -AORTIC_IMPEDANCE * flow
    else:
        downstream = 1.0 / right.shunt
        x_right = downstream * right.source
    return upstream * left.source - x_right, upstream + downstream


@inline
def predict_links(system: ImplicitSystem, step: int) -> None:
    """Leaves `conductance` = dQ / d(H_l - H_r). Plain connections are linear: their K is unused."""
    new, old = rates(system, step)
    step_ratio = system.clock.step_ratio[step]
    connections = system.connection_records
    for i in range(len(system.links)):
        link = row(system.links, i)
        edge = len(system.cells) + i
        left = row(system.nodes, system.ends[edge, 0])
        right = row(system.nodes, system.ends[edge, 1])
        drop = left.head - right.head
        forward_pressure = drop + link.inertance * (new * link.flow + old * link.flow_step)
        resistance = link.resistance + new * link.inertance
        extrapolated = link.flow + step_ratio * link.flow_step
        is_stenosis = i >= len(connections)  # a declared link is one without a loss
        if is_stenosis:
            flow, conductance = _stenosis(link, forward_pressure, resistance, extrapolated)
        elif connections[i].valve:
            aortic = connections[i].target == len(system.compartments) - 1
            correction, impedance = _valve_load(left, right, aortic, extrapolated)
            flow, conductance = _valve(link, forward_pressure, resistance, correction, impedance)
        else:
            conductance = 1.0 / resistance
            flow = conductance * forward_pressure
        link.conductance = conductance
        row(system.edges, edge).conductance = conductance
        link.flow_step = flow - link.flow
        link.flow = flow
        if is_stenosis or not connections[i].valve:
            left.source -= flow
            right.source += flow
    # The valves' flows reach the nodes only now, so that each valve saw the others as shut.
    for i in range(len(connections)):
        if connections[i].valve:
            edge = len(system.cells) + i
            flow = row(system.links, i).flow
            row(system.nodes, system.ends[edge, 0]).source -= flow
            row(system.nodes, system.ends[edge, 1]).source += flow


@inline
def correct_links(system: ImplicitSystem) -> None:
    """Q += conductance (x_l - x_r)."""
    for i in range(len(system.links)):
        link = row(system.links, i)
        edge = len(system.cells) + i
        x_left = row(system.nodes, system.ends[edge, 0]).source
        x_right = row(system.nodes, system.ends[edge, 1]).source
        drop_change = x_left - x_right
        link.flow += link.conductance * drop_change
        link.flow_step += link.conductance * drop_change


@inline
def predict_compartments(system: ImplicitSystem, step: int) -> None:
    """One Newton step on H = P(V, V') from the extrapolated volume V* [mL].

        V = V* + compliance (H - P(V*, V*'))
        1 / compliance = dP/dV + new dP/dV'

    P is `heart.compartment_pressure`. The compartment draws V' from its node.
    """
    new, old = rates(system, step)
    step_ratio = system.clock.step_ratio[step]
    for i in range(len(system.compartments)):
        compartment = row(system.compartments, i)
        record = system.compartment_records[i]
        node = row(system.nodes, system.compartment_nodes[i, 0])
        extrapolated_step = step_ratio * compartment.volume_step
        filling = new * extrapolated_step - old * compartment.volume_step
        channel = system.chamber_channels[i]
        if channel == NO_CHANNEL:
            elastance = compartment.elastance
        else:
            elastance = row(system.forcing, step * system.channels + channel).value
        recoil, recoil_slope = heart.elastic_pressure(
            compartment.volume + extrapolated_step,
            elastance,
            record.volume_scale,
        )
        damping = record.damping + record.strain_rate_factor * recoil
        rate_factor = 1.0 + record.strain_rate_factor * filling
        compliance = 1.0 / (recoil_slope * rate_factor + new * damping)
        mismatch = node.head - heart.compartment_pressure(record, recoil, filling)
        volume_change = compliance * mismatch

        compartment.volume_step = extrapolated_step + volume_change
        compartment.volume += compartment.volume_step
        compartment.compliance = compliance
        node.shunt += new * compliance
        node.source -= filling + new * volume_change


@inline
def correct_compartments(system: ImplicitSystem) -> None:
    """V += compliance x."""
    for i in range(len(system.compartments)):
        compartment = row(system.compartments, i)
        node = row(system.nodes, system.compartment_nodes[i, 0])
        volume_change = compartment.compliance * node.source
        compartment.volume += volume_change
        compartment.volume_step += volume_change
