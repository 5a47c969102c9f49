"""The 0D parts in the reference scheme: Windkessels, veins, lungs and heart, by classical Runge-Kutta.

    compartment   V' = inflow - outflow                       [mL/s]
    connection    L Q' = P_source - P_target - R Q - K Q |Q|  [mmHg]; a valve holds Q >= 0
    Windkessel    as in `physics.windkessel`

Each stage sees a vessel through its outgoing invariant (`junctions.flow_against`). An `instant` is a
row of the forcing, which has one for every half step.
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row, where
from hemosim.numerics.workspace import LaneTable
from hemosim.physics import heart, windkessel
from hemosim.schemes.lax_wendroff import links
from hemosim.schemes.lax_wendroff.junctions import evaluate_end, flow_against
from hemosim.schemes.lax_wendroff.system import NO_END, OUTLET, ExplicitSystem
from hemosim.schemes.records import NO_CHANNEL


@inline
def _pressure(system: ExplicitSystem, index: int, instant: int, filling: Lanes) -> Lanes:
    """Of the compartment `index`, at its present volume and the rate `filling`."""
    compartment = row(system.volumes, index)
    record = system.compartment_records[index]
    channel = system.chamber_channels[index]
    if channel == NO_CHANNEL:
        elastance = compartment.elastance
    else:
        elastance = row(system.forcing, instant * system.channels + channel).value
    recoil, _ = heart.elastic_pressure(compartment.value, elastance, record.volume_scale)
    return heart.compartment_pressure(record, recoil, filling)


@inline
def _root_head(system: ExplicitSystem, instant: int) -> Lanes:
    """The root's pressure, but for its damping of the outflow, which the aorta's end carries."""
    root = len(system.volumes) - 1
    aortic_valve = row(system.flows, len(system.flows) - 1)
    return _pressure(system, root, instant, np.maximum(aortic_valve.value, 0.0))


@inline
def _filling_rates(system: ExplicitSystem, instant: int, progress: float) -> None:
    """V' of the compartments, and P_c' of the Windkessels."""
    for i in range(len(system.volumes)):
        volume = row(system.volumes, i)
        volume.rate = full_like(volume.rate, 0.0)
    for i in range(len(system.flows)):
        flow = row(system.flows, i).value
        connection = system.connection_records[i]
        if connection.valve:  # a stage may overshoot its closing
            flow = np.maximum(flow, 0.0)
        row(system.volumes, connection.source).rate -= flow
        row(system.volumes, connection.target).rate += flow
    for i in range(len(system.windkessels)):
        outlet = row(system.windkessels, i)
        record = system.outlet_records[i]
        if record.drain >= 0:
            outflow = row(system.outflows, i).value
            row(system.volumes, record.drain).rate += outflow
        else:
            outflow = (outlet.value - outlet.pressure_beyond) / outlet.distal
        if record.compliance > 0:  # otherwise all of its resistance is R1, on the vessel's end
            if system.outlet_ends[i] == NO_END:
                inflow = links.drawn_from_node(system, i)
            else:
                inflow = flow_against(system, system.outlet_ends[i], outlet.value, progress)
            if len(system.links):
                inflow += row(system.terminals, len(system.node_records) + i).inflow
            outlet.rate = windkessel.pressure_rate(inflow, outflow, outlet.compliance)
    if len(system.volumes):
        root = row(system.volumes, len(system.volumes) - 1)
        root.rate += flow_against(system, system.root_end, _root_head(system, instant), progress)


@inline
def _flow_rates(system: ExplicitSystem, instant: int) -> None:
    """Q' of the connections and the Windkessels' outflows. The pressures need V' first."""
    for i in range(len(system.volumes)):
        volume = row(system.volumes, i)
        volume.pressure = _pressure(system, i, instant, volume.rate)
    for i in range(len(system.flows)):
        flow = row(system.flows, i)
        connection = system.connection_records[i]
        source = row(system.volumes, connection.source)
        target = row(system.volumes, connection.target)
        net_pressure = source.pressure - target.pressure
        resistance = connection.resistance + connection.loss * abs(flow.value)
        net_pressure -= resistance * flow.value
        if connection.valve:  # once shut, it can only open
            net_pressure = where(flow.value > 0.0, net_pressure, np.maximum(net_pressure, 0.0))
        flow.rate = net_pressure * (1.0 / connection.inertance)
    for i in range(len(system.outflows)):
        outflow = row(system.outflows, i)
        outlet = row(system.windkessels, i)
        record = system.outlet_records[i]
        outflow.rate = windkessel.outflow_rate(
            outlet.value,
            outlet.distal,
            outflow.value,
            row(system.volumes, record.drain).pressure,
            record.inertance,
        )


@inline
def _runge_kutta_stage(table: LaneTable, stage: int, dt: Lanes) -> None:
    """Take in the rate k of stage 0 to 3, and move `value` to where the next one is evaluated.

    Those are y + dt/2 k0, y + dt/2 k1 and y + dt k2; the step ends at
    y + dt/6 (k0 + 2 k1 + 2 k2 + k3).
    """
    for i in range(len(table)):
        y = row(table, i)
        if stage == 0:
            y.start = y.value
            y.rate_sum = y.rate
        else:
            weight = 1.0 if stage == 3 else 2.0
            y.rate_sum += weight * y.rate
        if stage == 3:
            y.value = y.start + (dt / 6.0) * y.rate_sum
        else:
            advance = dt if stage == 2 else 0.5 * dt
            y.value = y.start + advance * y.rate


@inline
def advance_lumped(system: ExplicitSystem, step: int) -> None:
    """One step, which leaves the head that each outlet and the aortic root set on their ends."""
    for i in range(len(system.node_records)):
        node = system.node_records[i]
        if node.kind >= OUTLET:
            evaluate_end(system, node.first)
    dt = row(system.subject, 0).dt
    for stage in range(4):
        half_steps = (stage + 1) // 2  # 0, 1, 1, 2
        instant = 2 * step + half_steps
        _filling_rates(system, instant, 0.5 * half_steps)
        _flow_rates(system, instant)
        _runge_kutta_stage(system.volumes, stage, dt)
        _runge_kutta_stage(system.flows, stage, dt)
        _runge_kutta_stage(system.windkessels, stage, dt)
        _runge_kutta_stage(system.outflows, stage, dt)
    for i in range(len(system.flows)):
        if system.connection_records[i].valve:
            flow = row(system.flows, i)
            flow.value = np.maximum(flow.value, 0.0)
    for i in range(len(system.windkessels)):
        if system.outlet_ends[i] != NO_END:
            row(system.ends, system.outlet_ends[i]).node_head = row(system.windkessels, i).value
    if len(system.volumes):
        row(system.ends, system.root_end).node_head = _root_head(system, 2 * step + 2)
