"""One beat of the reference scheme, that of Yuhn et al. (2022).

Vessels take two-step Lax-Wendroff in (A, U). At each end the outgoing Riemann invariant
W = u + 4 (c - c0), with u towards the end, is carried out from the last cell, and Newton-Raphson
finds the states that agree at the node. The 0D loop takes classical Runge-Kutta, seeing each vessel
through its invariant. At an end, `root` is c/c0 = (A/A0)^(1/4).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row, where
from hemosim.numerics.periodic import Mixer, Stream, settle
from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.physics import bernoulli, heart, tube_law
from hemosim.physics.heart import compartment_pressure
from hemosim.schemes.shared import Forcing, elastance

VESSELS = Fields(given="inverse_spacing")
POINTS = Fields(given="rest_area stiffness", state="area velocity")
MIDPOINTS = Fields(
    given="rest_area inverse_stiffness", scratch="head flow drag area_rate velocity_rate"
)
# Between an end and its node lies a drop R q + K q |q| + L q': a stenosis, R1, or nothing.
ENDS = Fields(
    given="speed resistance loss inertance",
    state="last_flow flow_step",
    scratch="invariant invariant_step root head head_slope flow flow_slope pull node_head",
)
ODE = Fields(state="value", scratch="start rate total pressure")
WINDKESSELS = Fields(given="distal", state=ODE.state, scratch=ODE.scratch)

JUNCTION, INLET, OUTLET, REFLECTOR, AORTIC_ROOT = range(5)
NEWTON_TOLERANCE = 1e-9
NEWTON_ITERATIONS = 80


class ExplicitSystem(NamedTuple):
    vessels: LaneTable
    points: LaneTable
    midpoints: LaneTable  # each follows the point of the same index
    ends: LaneTable
    volumes: LaneTable
    flows: LaneTable
    windkessels: LaneTable
    outflows: LaneTable
    means: LaneTable
    trace: LaneTable
    vessel_laws: NDArray[Any]  # first, last, reference_pressure, friction
    end_laws: NDArray[Any]  # point, midpoint, toward, reference_pressure, density
    node_laws: NDArray[Any]  # first, beyond, kind, reflection, inlet
    outlet_laws: NDArray[Any]
    compartment_laws: NDArray[Any]
    connection_laws: NDArray[Any]
    outlet_ends: NDArray[np.int64]
    root_end: int
    probes: NDArray[np.int64]
    drive: Forcing  # at every half step
    steps: int
    steps_per_trace: int
    span: float
    density: float
    stressed_volume: float
    reservoir: int  # the compartment that makes up for the volume that the ends lose


@inline
def _pressure(point: Any) -> Lanes:
    return tube_law.wall_pressure(np.sqrt(point.area / point.rest_area), point.stiffness)


@inline
def _half_step(m: ExplicitSystem, vessel: int) -> None:
    law, per_length = m.vessel_laws[vessel], row(m.vessels, vessel).inverse_spacing
    left = row(m.points, law.first)
    left_pressure = _pressure(left)
    for i in range(law.first, law.last):
        middle, right = row(m.midpoints, i), row(m.points, i + 1)
        right_pressure = _pressure(right)
        # Averaging pressure, not area, keeps a tapered vessel at rest.
        strain = tube_law.strain(0.5 * (left_pressure + right_pressure), middle.inverse_stiffness)
        area = middle.rest_area * (1.0 + tube_law.area_gain(strain))
        velocity = 0.5 * (left.velocity + right.velocity)
        rise = right_pressure + bernoulli.dynamic_pressure(right.velocity, m.density)
        rise -= left_pressure + bernoulli.dynamic_pressure(left.velocity, m.density)
        middle.area_rate = per_length * (left.area * left.velocity - right.area * right.velocity)
        middle.velocity_rate = (per_length * rise + law.friction * velocity / area) * (
            -1.0 / m.density
        )
        area += 0.5 * m.span * middle.area_rate
        velocity += 0.5 * m.span * middle.velocity_rate
        pressure = tube_law.wall_pressure(
            np.sqrt(area / middle.rest_area), 1.0 / middle.inverse_stiffness
        )
        middle.head = pressure + bernoulli.dynamic_pressure(velocity, m.density)
        middle.flow, middle.drag = area * velocity, law.friction * velocity / area
        left, left_pressure = right, right_pressure


@inline
def _full_step(m: ExplicitSystem, vessel: int) -> None:
    law, per_length = m.vessel_laws[vessel], row(m.vessels, vessel).inverse_spacing
    for i in range(law.first + 1, law.last):
        point, left, right = row(m.points, i), row(m.midpoints, i - 1), row(m.midpoints, i)
        point.area -= m.span * per_length * (right.flow - left.flow)
        force = per_length * (right.head - left.head) + 0.5 * (left.drag + right.drag)
        point.velocity -= (m.span / m.density) * force


@inline
def _evaluate(m: ExplicitSystem, index: int) -> None:
    """The flow into the node and the head at the node, with their slopes in `root`."""
    end, law = row(m.ends, index), m.end_laws[index]
    point, root = row(m.points, law.point), end.root
    velocity = end.invariant - 4.0 * end.speed * (root - 1.0)
    cube = point.rest_area * root * root * root
    flow = cube * root * velocity
    rate = (1.5 * (flow - end.last_flow) - 0.5 * end.flow_step) * (1.0 / m.span)
    drop = (end.resistance + end.loss * abs(flow)) * flow + end.inertance * rate
    resistance = end.resistance + 2.0 * end.loss * abs(flow) + end.inertance * (1.5 / m.span)
    pressure = law.reference_pressure + tube_law.wall_pressure(root * root, point.stiffness)
    end.flow, end.flow_slope = flow, 4.0 * cube * (velocity - end.speed * root)
    end.head = pressure + bernoulli.dynamic_pressure(velocity, law.density) - drop
    end.head_slope = (
        2.0 * point.stiffness * root
        - 4.0 * law.density * end.speed * velocity
        - resistance * end.flow_slope
    )
    end.pull = law.density * velocity - resistance * cube * root


@inline
def _carry_invariants(m: ExplicitSystem) -> None:
    for i in range(len(m.ends)):
        end, law = row(m.ends, i), m.end_laws[i]
        point, middle = row(m.points, law.point), row(m.midpoints, law.midpoint)
        end.root = np.sqrt(np.sqrt(point.area / point.rest_area))
        end.invariant = law.toward * point.velocity + 4.0 * end.speed * (end.root - 1.0)
        widening = end.speed * end.root / point.area * middle.area_rate
        end.invariant_step = m.span * (law.toward * middle.velocity_rate + widening)


@inline
def _flow_against(m: ExplicitSystem, index: int, head: Lanes, progress: float) -> Lanes:
    """What an end delivers against `head`, part way through a step; linear about its start."""
    end, change = row(m.ends, index), progress * row(m.ends, index).invariant_step
    shortfall = head - end.head - end.pull * change
    area = row(m.points, m.end_laws[index].point).area
    return end.flow + area * change + end.flow_slope / end.head_slope * shortfall


@inline
def _recoil(m: ExplicitSystem, index: int, time: int) -> Lanes:
    volume, law = row(m.volumes, index).value, m.compartment_laws[index]
    stiffness = full_like(volume, elastance(law, m.drive, time))
    return heart.elastic_pressure(volume, stiffness, law.volume_scale)[0]


@inline
def _root_head(m: ExplicitSystem, time: int) -> Lanes:
    """The root's pressure, but for its damping of the outflow, which the aorta's end carries."""
    root, valve = len(m.volumes) - 1, np.maximum(row(m.flows, len(m.flows) - 1).value, 0.0)
    return compartment_pressure(m.compartment_laws[root], _recoil(m, root, time), valve)


@inline
def _rates(m: ExplicitSystem, time: int, progress: float) -> None:
    for i in range(len(m.volumes)):
        row(m.volumes, i).rate = full_like(row(m.volumes, i).rate, 0.0)
    for i in range(len(m.flows)):
        flow, link = row(m.flows, i).value, m.connection_laws[i]
        flow = np.maximum(flow, 0.0) if link.valve else flow
        row(m.volumes, link.source).rate -= flow
        row(m.volumes, link.target).rate += flow
    for i in range(len(m.windkessels)):
        windkessel, law = row(m.windkessels, i), m.outlet_laws[i]
        if law.drain >= 0:
            outflow = row(m.outflows, i).value
            row(m.volumes, law.drain).rate += outflow
        else:
            outflow = (windkessel.value - law.pressure) / windkessel.distal
        if law.compliance > 0:
            inflow = _flow_against(m, m.outlet_ends[i], windkessel.value, progress)
            windkessel.rate = (inflow - outflow) * (1.0 / law.compliance)
    if len(m.volumes) == 0:
        return
    row(m.volumes, len(m.volumes) - 1).rate += _flow_against(
        m, m.root_end, _root_head(m, time), progress
    )
    for i in range(len(m.volumes)):
        volume = row(m.volumes, i)
        volume.pressure = compartment_pressure(
            m.compartment_laws[i], _recoil(m, i, time), volume.rate
        )
    for i in range(len(m.flows)):
        flow, link = row(m.flows, i), m.connection_laws[i]
        drive = row(m.volumes, link.source).pressure - row(m.volumes, link.target).pressure
        drive -= (link.resistance + link.loss * abs(flow.value)) * flow.value
        if link.valve:
            drive = where(flow.value > 0.0, drive, np.maximum(drive, 0.0))
        flow.rate = drive * (1.0 / link.inertance)
    for i in range(len(m.outflows)):
        outflow, windkessel, law = row(m.outflows, i), row(m.windkessels, i), m.outlet_laws[i]
        drive = (
            windkessel.value
            - windkessel.distal * outflow.value
            - row(m.volumes, law.drain).pressure
        )
        outflow.rate = drive * (1.0 / law.inertance)


@inline
def _runge_kutta_stage(table: LaneTable, stage: int, span: float) -> None:
    for i in range(len(table)):
        y = row(table, i)
        if stage == 0:
            y.start, y.total = y.value, y.rate
        else:
            y.total += (1.0 if stage == 3 else 2.0) * y.rate
        if stage == 3:
            y.value = y.start + (span / 6.0) * y.total
        else:
            y.value = y.start + (span if stage == 2 else 0.5 * span) * y.rate


@inline
def _step_loop(m: ExplicitSystem, step: int) -> None:
    for i in range(len(m.node_laws)):
        if m.node_laws[i].kind >= OUTLET:
            _evaluate(m, m.node_laws[i].first)
    for stage in range(4):
        halves = (stage + 1) // 2
        _rates(m, 2 * step + halves, 0.5 * halves)
        _runge_kutta_stage(m.volumes, stage, m.span)
        _runge_kutta_stage(m.flows, stage, m.span)
        _runge_kutta_stage(m.windkessels, stage, m.span)
        _runge_kutta_stage(m.outflows, stage, m.span)
    for i in range(len(m.flows)):
        if m.connection_laws[i].valve:
            row(m.flows, i).value = np.maximum(row(m.flows, i).value, 0.0)
    for i in range(len(m.windkessels)):
        row(m.ends, m.outlet_ends[i]).node_head = row(m.windkessels, i).value
    if len(m.volumes):
        row(m.ends, m.root_end).node_head = _root_head(m, 2 * step + 2)


@inline
def _newton(m: ExplicitSystem, node: Any, inflow: float) -> None:
    """Make the ends of a node agree on its head. A lane that fails to converge turns NaN."""
    unsettled = full_like(row(m.ends, node.first).root, 1.0)
    for _ in range(NEWTON_ITERATIONS):
        excess, admittance = full_like(unsettled, inflow), full_like(unsettled, 0.0)
        for i in range(node.first, node.beyond):
            _evaluate(m, i)
            end = row(m.ends, i)
            gain = end.flow_slope / end.head_slope
            excess, admittance = excess + end.flow - gain * end.head, admittance - gain
        head = row(m.ends, node.first).node_head if node.kind >= OUTLET else excess / admittance
        moved = full_like(unsettled, 0.0)
        for i in range(node.first, node.beyond):
            end = row(m.ends, i)
            move = unsettled * (head - end.head) / end.head_slope
            end.root += move
            moved += abs(move)
        unsettled = where(moved > NEWTON_TOLERANCE, unsettled, 0.0)
        if not np.any(unsettled > 0.0):
            return
    row(m.ends, node.first).root = where(unsettled > 0.0, np.nan, row(m.ends, node.first).root)


@inline
def _close_ends(m: ExplicitSystem, step: int) -> None:
    for i in range(len(m.ends)):
        end = row(m.ends, i)
        end.invariant += end.invariant_step
        end.root += end.invariant_step / (4.0 * end.speed)  # start from an unchanged velocity
    for i in range(len(m.node_laws)):
        node = m.node_laws[i]
        if node.kind == REFLECTOR:
            end = row(m.ends, node.first)
            end.root = 1.0 + end.invariant * (1.0 + node.reflection) / (8.0 * end.speed)
        else:
            _newton(
                m, node, m.drive.inflow[2 * step + 2, node.inlet] if node.kind == INLET else 0.0
            )
    for i in range(len(m.ends)):
        end, law = row(m.ends, i), m.end_laws[i]
        point, velocity = (
            row(m.points, law.point),
            end.invariant - 4.0 * end.speed * (end.root - 1.0),
        )
        point.area = point.rest_area * (end.root * end.root) * (end.root * end.root)
        point.velocity = law.toward * velocity
        end.flow_step, end.last_flow = point.area * velocity - end.last_flow, point.area * velocity


@inline
def _observe(m: ExplicitSystem, step: int) -> None:
    count, weight = len(m.probes), 1.0 / m.steps
    for i in range(count):
        law = m.vessel_laws[m.probes[i]]
        point = row(m.points, (law.first + law.last) // 2)
        flow, pressure = point.area * point.velocity, law.reference_pressure + _pressure(point)
        row(m.means, i).value += weight * flow
        row(m.means, count + i).value += weight * pressure
        if len(m.trace):
            entry = row(m.trace, step // m.steps_per_trace * count + i)
            entry.flow, entry.pressure = flow, pressure
    for i in range(len(m.outlet_ends)):
        row(m.means, 2 * count + i).value += weight * row(m.ends, m.outlet_ends[i]).last_flow


@inline
def _restore_volume(m: ExplicitSystem) -> None:
    """Ends closed by invariants leak a little, and a closed loop that leaks is never periodic."""
    missing = full_like(row(m.volumes, 0).value, m.stressed_volume)
    for i in range(len(m.volumes)):
        missing -= row(m.volumes, i).value
    for i in range(len(m.windkessels)):
        missing -= m.outlet_laws[i].compliance * row(m.windkessels, i).value
    for vessel in range(len(m.vessels)):
        half = 0.5 / row(m.vessels, vessel).inverse_spacing
        for i in range(m.vessel_laws[vessel].first, m.vessel_laws[vessel].last):
            left, right = row(m.points, i), row(m.points, i + 1)
            missing -= half * (left.area - left.rest_area + right.area - right.rest_area)
    row(m.volumes, m.reservoir).value += missing


@inline
def beat(m: ExplicitSystem) -> None:
    for i in range(len(m.means)):
        row(m.means, i).value = full_like(row(m.means, i).value, 0.0)
    for step in range(m.steps):
        for vessel in range(len(m.vessels)):
            _half_step(m, vessel)
            _full_step(m, vessel)
        _carry_invariants(m)
        _step_loop(m, step)
        _close_ends(m, step)
        _observe(m, step)
    if len(m.volumes):
        _restore_volume(m)


@Kernel
def run(model: ExplicitSystem, stream: Stream, mixer: Mixer) -> None:
    settle(beat, model, stream, mixer)
