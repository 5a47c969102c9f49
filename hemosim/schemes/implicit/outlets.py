"""The outlets in the default scheme: each Windkessel folds into a shunt on its node.

With the derivatives in `physics.windkessel` taken by BDF2, the new values obey

    P_c = back_pressure + (R2 + new L) Q_out
    Q_out = transmission (Q + release)
    H = P_c + R1 Q + k Q^2 / w^2

    Q             flow       out of the vessel [mL/s]
    Q_out         outflow    through R2 [mL/s]
    P_c           pressure   across the compliance C [mmHg]
    R1, R2        proximal, distal [mmHg s/mL]
    k             kinetic    rho / (2 A0^2) at the vessel's end, where A / A0 is w
    transmission  1 / (1 + new C (R2 + new L)), the share of a change in Q that passes R2 at once
    impedance     dP_c / dQ
    release       the flow that C would give up if P_c fell to the back pressure

C is the network's times the sample's `compliance_factor`. Here `new` and `old` are those of the
network's own period, so C and L are multiplied by the sample's `pace`.
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, Row, row
from hemosim.physics import tube_law, windkessel
from hemosim.schemes.implicit.system import NO_BED, ImplicitSystem

LEAST_RESISTANCE = 1e-4  # stands in for an R1 of zero [mmHg s/mL]


@inline
def _dynamic_resistance(outlet: Row, static_pressure: Lanes, flow: Lanes) -> Lanes:
    """k Q / w^2: the dynamic pressure at the vessel's end, over the flow."""
    excess_pressure = static_pressure - outlet.reference_pressure
    strain = tube_law.strain(excess_pressure, outlet.inverse_stiffness)
    area_ratio = 1.0 + tube_law.area_gain(strain)
    return outlet.kinetic * flow / (area_ratio * area_ratio)


@inline
def predict_outlets(system: ImplicitSystem, step: int) -> None:
    """An outlet sees the extrapolated pressure of its drain, so it adds no edge to the graph."""
    new = system.clock.new[step]
    old = system.clock.old[step]
    step_ratio = system.clock.step_ratio[step]
    pace = row(system.subject, 0).pace
    edge = len(system.cells) + len(system.links)  # of the next linked bed
    for i in range(len(system.outlets)):
        outlet = row(system.outlets, i)
        record = system.outlet_records[i]
        node = row(system.nodes, system.outlet_nodes[i, 0])
        if record.drain >= 0:
            drain = row(system.nodes, system.compartment_nodes[record.drain, 0])
            back_pressure = drain.head
        else:
            drain = node  # never used, but Numba needs a row on both paths
            back_pressure = outlet.pressure_beyond

        # All that lies beyond R1, as one impedance.
        factor = pace * outlet.compliance_factor
        back_pressure -= (
            pace * record.inertance * (new * outlet.outflow + old * outlet.outflow_step)
        )
        distal = outlet.distal + pace * (new * record.inertance)
        stored = outlet.pressure - back_pressure
        release = factor * record.compliance * (new * stored + old * outlet.pressure_step)
        admittance = factor * (new * record.compliance)
        transmission = 1.0 / (1.0 + distal * admittance)
        impedance = distal * transmission

        extrapolated = outlet.flow + step_ratio * outlet.flow_step
        proximal = outlet.proximal
        if record.reflects:
            proximal = windkessel.large_wave_resistance(
                proximal,
                node.head - outlet.reference_pressure,
                outlet.kinetic * extrapolated * extrapolated,
                outlet.inverse_stiffness,
            )
            static = back_pressure + proximal * extrapolated
        else:
            static = outlet.pressure + step_ratio * outlet.pressure_step + proximal * extrapolated
        static = np.minimum(static, node.head)  # no static pressure exceeds the total
        dynamic = _dynamic_resistance(outlet, static, extrapolated)

        # Q^2 is linearised with the size of its slope, so backflow keeps the conductance positive.
        if system.bed_nodes[i] == NO_BED:
            conductance = 1.0 / (proximal + impedance + 2.0 * abs(dynamic))
            forward_pressure = node.head - back_pressure - impedance * release
            forward_pressure += (2.0 * abs(dynamic) - dynamic) * extrapolated
            flow = conductance * forward_pressure
            outflow = transmission * (flow + release)
            pressure = back_pressure + distal * outflow
            node.shunt += conductance
        else:
            # P_c is the head of a node: R1 is an edge to it, and all beyond is a shunt on it.
            bed = row(system.nodes, system.bed_nodes[i])
            pressure = bed.head
            conductance = 1.0 / (proximal + 2.0 * abs(dynamic) + LEAST_RESISTANCE)
            unspent = node.head - pressure - (proximal + LEAST_RESISTANCE + dynamic) * extrapolated
            flow = extrapolated + conductance * unspent
            outflow = (pressure - back_pressure) / distal
            row(system.edges, edge).conductance = conductance
            edge += 1
            bed.shunt += 1.0 / impedance
            bed.source += flow + release - outflow / transmission

        _store(outlet, flow, outflow, pressure)
        outlet.conductance = conductance
        outlet.impedance = impedance
        outlet.transmission = transmission
        node.source -= flow
        if record.drain >= 0:
            drain.source += outflow


@inline
def _store(outlet: Row, flow: Lanes, outflow: Lanes, pressure: Lanes) -> None:
    outlet.flow_step = flow - outlet.flow
    outlet.flow = flow
    outlet.outflow_step = outflow - outlet.outflow
    outlet.outflow = outflow
    outlet.pressure_step = pressure - outlet.pressure
    outlet.pressure = pressure


@inline
def correct_outlets(system: ImplicitSystem, step: int) -> None:
    """Q += conductance x, and Q_out and P_c follow. The bed's flow is then added to its mean."""
    first_mean = 2 * len(system.probes)  # after the probes' flows and pressures
    volume_per_flow = (1.0 / system.clock.new[step]) / row(system.subject, 0).pace
    for i in range(len(system.outlets)):
        outlet = row(system.outlets, i)
        drain = system.outlet_records[i].drain
        node = row(system.nodes, system.outlet_nodes[i, 0])
        if system.bed_nodes[i] == NO_BED:
            flow_change = outlet.conductance * node.source
            outflow_change = outlet.transmission * flow_change
            pressure_change = outlet.impedance * flow_change
        else:
            pressure_change = row(system.nodes, system.bed_nodes[i]).source
            flow_change = outlet.conductance * (node.source - pressure_change)
            outflow_change = outlet.transmission * pressure_change / outlet.impedance
        outlet.flow += flow_change
        outlet.flow_step += flow_change
        outlet.outflow += outflow_change
        outlet.outflow_step += outflow_change
        outlet.pressure += pressure_change
        outlet.pressure_step += pressure_change
        # Q and Q_out have the same mean, unless a link feeds the bed too.
        bed_flow = outlet.flow if system.bed_nodes[i] == NO_BED else outlet.outflow
        row(system.means, first_mean + i).value += system.clock.weight[step] * bed_flow
        if drain >= 0:
            # The solve gave the drain only the predicted outflow. Without the rest, blood is lost.
            compartment = row(system.compartments, drain)
            compartment.volume += volume_per_flow * outflow_change
            compartment.volume_step += volume_per_flow * outflow_change
