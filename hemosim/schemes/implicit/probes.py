"""Observing the default scheme: flow and static pressure at any place along a vessel."""

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, row
from hemosim.physics import bernoulli, tube_law
from hemosim.schemes.implicit.system import MID_VESSEL, ImplicitSystem, rates


@inline
def _cell_flow(system: ImplicitSystem, index: int) -> Lanes:
    """The flow that the nodes balanced: the new velocity times the extrapolated area."""
    cell = row(system.cells, index)
    # The strain is not stored, but the compliance grows in proportion to 1 + e.
    radius_ratio = cell.half_compliance / (cell.rest_volume * cell.inverse_stiffness)
    return cell.area * radius_ratio * radius_ratio * cell.velocity


@inline
def _at_mid_vessel(system: ImplicitSystem, probe: int) -> tuple[Lanes, Lanes]:
    """The middle is a node or the centre of a cell, where the scheme's own values stand."""
    cell_before = system.probes[probe, 0]
    cell_after = system.probes[probe, 1]
    flow = _cell_flow(system, cell_before)
    velocity = row(system.cells, cell_before).velocity
    head = row(system.nodes, system.probes[probe, 2]).head
    if cell_before != cell_after:  # the middle is the node between them
        flow = 0.5 * (flow + _cell_flow(system, cell_after))
        velocity = 0.5 * (velocity + row(system.cells, cell_after).velocity)
    else:
        # The lumen narrows as the pressure falls, so over half the drop lies past the middle.
        drop = head - row(system.nodes, system.probes[probe, 3]).head
        inverse_stiffness = row(system.cells, cell_before).inverse_stiffness
        head -= 0.5 * drop * (1.0 - drop * inverse_stiffness)
    return flow, head - bernoulli.dynamic_pressure(velocity, row(system.subject, 0).density)


@inline
def _within_cell(system: ImplicitSystem, probe: int, step: int) -> tuple[Lanes, Lanes]:
    """At the share s of a cell, in the terms of `vessels`.

        Q(s) = Q + uptake',  uptake = (1/2 - s) V + (1 - 2 s)^2 (C0/6) (H_l - H_r)
        H(s) = H_l - s d (1 - 2 (1 - s) d / beta),  d = H_l - H_r

    At either end that is exactly the flow and head of the node.
    """
    index = system.probes[probe, 0]
    cell = row(system.cells, index)
    left = row(system.nodes, system.ends[index, 0])
    right = row(system.nodes, system.ends[index, 1])
    site = row(system.sites, probe)
    share = system.probe_shares[probe]
    new, old = rates(system, step)

    tilt = cell.rest_volume * cell.inverse_stiffness * ((1.0 - 2.0 * share) ** 2 / 3.0)
    uptake_step = (0.5 - share) * cell.volume_step + tilt * (left.head_step - right.head_step)
    flow = _cell_flow(system, index) + new * uptake_step - old * site.uptake_step
    site.uptake_step = uptake_step

    drop = left.head - right.head
    head = left.head - share * drop * (1.0 - 2.0 * (1.0 - share) * drop * cell.inverse_stiffness)
    # The static pressure needs the area, which needs that pressure. Two passes settle both.
    pressure = head
    for _ in range(2):
        strain = tube_law.strain(pressure - cell.reference_pressure, site.inverse_stiffness)
        flow_per_area = flow / (1.0 + tube_law.area_gain(strain))
        pressure = head - site.kinetic * flow_per_area * flow_per_area
    return flow, pressure


@inline
def observe(system: ImplicitSystem, step: int) -> None:
    """Add the flow and the static pressure H - rho U^2/2 at each probe to the means and the trace."""
    probes = len(system.probes)
    weight = system.clock.weight[step]
    for i in range(probes):
        if system.probe_shares[i] == MID_VESSEL:
            flow, pressure = _at_mid_vessel(system, i)
        else:
            flow, pressure = _within_cell(system, i, step)
        row(system.means, i).value += weight * flow
        row(system.means, probes + i).value += weight * pressure
        if len(system.trace):
            entry = row(system.trace, step * probes + i)
            entry.flow = flow
            entry.pressure = pressure
