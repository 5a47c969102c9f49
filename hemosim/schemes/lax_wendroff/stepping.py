"""One beat of the reference scheme: explicit steps of the vessels, the 0D parts and their junctions.

The scheme is that of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996.
"""

from hemosim.numerics.anderson import Mixer
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import full_like, row
from hemosim.numerics.periodic import Stream, settle
from hemosim.schemes.lax_wendroff import junctions, links, lumped, vessels
from hemosim.schemes.lax_wendroff.system import NO_END, ExplicitSystem


@inline
def _observe(system: ExplicitSystem, step: int) -> None:
    """Add the flow and static pressure at each probe, and each outlet's flow, to the means."""
    probes = len(system.probe_records)
    weight = 1.0 / system.steps
    for i in range(probes):
        probe = system.probe_records[i]
        point = row(system.points, probe.point)
        flow = point.area * point.velocity
        pressure = vessels.excess_pressure(point)
        if probe.share > 0:  # on the straight line to the next point
            following = row(system.points, probe.point + 1)
            flow += probe.share * (following.area * following.velocity - flow)
            pressure += probe.share * (vessels.excess_pressure(following) - pressure)
        pressure = row(system.vessels, probe.vessel).reference_pressure + pressure
        row(system.means, i).value += weight * flow
        row(system.means, probes + i).value += weight * pressure
        if len(system.trace):
            # Several steps write to one entry, and the last of them stays.
            entry = row(system.trace, step // system.steps_per_trace * probes + i)
            entry.flow = flow
            entry.pressure = pressure
    for i in range(len(system.outlet_ends)):
        if system.outlet_ends[i] == NO_END:
            outlet_flow = links.drawn_from_node(system, i)
        else:
            outlet_flow = row(system.ends, system.outlet_ends[i]).last_flow
        if len(system.links):
            outlet_flow += row(system.terminals, len(system.node_records) + i).inflow
        row(system.means, 2 * probes + i).value += weight * outlet_flow


@inline
def _restore_volume(system: ExplicitSystem) -> None:
    """Ends closed by invariants leak a little, and a closed loop that leaks is never periodic.

    The stressed volume is the sum of V, of C P_c and, by trapezoids, of the integrals of A - A0.
    """
    missing = row(system.subject, 0).stressed_volume
    for i in range(len(system.volumes)):
        missing -= row(system.volumes, i).value
    for i in range(len(system.windkessels)):
        missing -= row(system.windkessels, i).compliance * row(system.windkessels, i).value
    for vessel in range(len(system.vessels)):
        record = system.vessel_records[vessel]
        half_dx = 0.5 / row(system.vessels, vessel).inverse_spacing
        for i in range(record.first, record.last):
            left = row(system.points, i)
            right = row(system.points, i + 1)
            missing -= half_dx * (left.area - left.rest_area + right.area - right.rest_area)
    row(system.volumes, system.reservoir).value += missing


@inline
def beat(system: ExplicitSystem) -> None:
    """Advance every lane by one period, and leave its means over that period."""
    for i in range(len(system.means)):
        mean = row(system.means, i)
        mean.value = full_like(mean.value, 0.0)
    for step in range(system.steps):
        for vessel in range(len(system.vessels)):
            vessels.half_step(system, vessel)
            vessels.full_step(system, vessel)
        # The end points still hold the start of the step, until `close_ends`.
        junctions.carry_invariants(system)
        links.advance_links(system)
        lumped.advance_lumped(system, step)
        links.expose_beds(system)
        junctions.close_ends(system, step)
        _observe(system, step)
    if len(system.volumes):
        _restore_volume(system)


@Kernel
def run(system: ExplicitSystem, stream: Stream, mixer: Mixer) -> None:
    settle(beat, system, stream, mixer)
