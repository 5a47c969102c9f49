"""The ends of vessels in the reference scheme: Riemann invariants, and Newton-Raphson at each node.

The outgoing invariant W = u + 4 (c - c0) is carried out from the last cell. That leaves an end with
one unknown, s = c / c0 = (A / A0)^(1/4):

    u = W - 4 c0 (s - 1)
    q = A0 s^4 u
    h = P0 + beta (s^2 - 1) + rho u^2/2 - (R q + K q |q| + L q')

    s        speed_ratio
    c0       speed       of waves at the reference pressure P0 [cm/s]
    W        invariant   [cm/s]
    u, q     velocity [cm/s] and flow [mL/s], both positive towards the node
    h        head        as the node sees it [mmHg]
    R, K, L  resistance, loss, inertance between end and node: a stenosis, R1, or nothing

A junction conserves flow and has one head, as in Yuhn et al. (2022),
doi:10.1371/journal.pcbi.1009996.
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, Record, Row, full_like, row, where
from hemosim.physics import bernoulli, tube_law
from hemosim.schemes.lax_wendroff.system import INLET, OUTLET, REFLECTOR, ExplicitSystem

# Both are our choice. Convergence is quadratic, so the last move leaves an error near rounding.
NEWTON_TOLERANCE = 1e-9  # on the summed moves of s at a node
NEWTON_ITERATIONS = 80


@inline
def evaluate_end(system: ExplicitSystem, index: int) -> None:
    """q and h, their slopes dq/ds and dh/ds, and dh/dW."""
    end = row(system.ends, index)
    record = system.end_records[index]
    point = row(system.points, record.point)
    dt = row(system.subject, 0).dt
    s = end.speed_ratio
    velocity = end.invariant - 4.0 * end.speed * (s - 1.0)
    area_over_s = point.rest_area * s * s * s
    flow = area_over_s * s * velocity
    # q' by BDF2, since an explicit inertance in so short an element would be stiff.
    flow_rate = (1.5 * (flow - end.last_flow) - 0.5 * end.flow_step) * (1.0 / dt)
    drop = (end.resistance + end.loss * abs(flow)) * flow + end.inertance * flow_rate
    drop_per_flow = end.resistance + 2.0 * end.loss * abs(flow) + end.inertance * (1.5 / dt)
    pressure = end.reference_pressure + tube_law.wall_pressure(s * s, point.stiffness)

    flow_slope = 4.0 * area_over_s * (velocity - end.speed * s)
    end.flow = flow
    end.flow_slope = flow_slope
    end.head = pressure + bernoulli.dynamic_pressure(velocity, end.density) - drop
    end.head_slope = (
        2.0 * point.stiffness * s
        - 4.0 * end.density * end.speed * velocity
        - drop_per_flow * end.flow_slope
    )
    end.head_per_invariant = end.density * velocity - drop_per_flow * area_over_s * s


@inline
def carry_invariants(system: ExplicitSystem) -> None:
    """W now, and its change dt (u_t + (c / A) A_t) from the rates at the nearest midpoint."""
    dt = row(system.subject, 0).dt
    for i in range(len(system.ends)):
        end = row(system.ends, i)
        record = system.end_records[i]
        point = row(system.points, record.point)
        middle = row(system.midpoints, record.midpoint)
        end.speed_ratio = np.sqrt(np.sqrt(point.area / point.rest_area))
        end.invariant = record.toward * point.velocity + 4.0 * end.speed * (end.speed_ratio - 1.0)
        widening = end.speed * end.speed_ratio / point.area * middle.area_rate
        end.invariant_step = dt * (record.toward * middle.velocity_rate + widening)


@inline
def flow_against(system: ExplicitSystem, index: int, head: Lanes, progress: float) -> Lanes:
    """What an end delivers against `head` after the share `progress` of a step.

    It is linear about the step's start: q + A dW + (dq/ds) / (dh/ds) (head - h - (dh/dW) dW).
    """
    end = row(system.ends, index)
    invariant_change = progress * end.invariant_step
    mismatch = head - end.head - end.head_per_invariant * invariant_change
    area = row(system.points, system.end_records[index].point).area
    return end.flow + area * invariant_change + end.flow_slope / end.head_slope * mismatch


@inline
def _solve_node(system: ExplicitSystem, node: Record, terminal: Row) -> None:
    """Make the ends of a node agree on its head H. A lane that fails to converge turns NaN.

    With g = (dq/ds) / (dh/ds) at each end, the linearised flows balance at

        H = (inflow + sum of (q - g h)) / (conductance - sum of g)

    with the terminal's inflow and conductance, unless a 0D element sets H. Each s then moves by
    (H - h) / (dh/ds).
    """
    first_end = row(system.ends, node.first)
    # 1 or 0. A lane that has converged stops moving, so it cannot depend on slower lanes.
    unsettled = full_like(first_end.speed_ratio, 1.0)
    for _ in range(NEWTON_ITERATIONS):
        flow_at_zero_head = terminal.inflow
        admittance = terminal.conductance
        for i in range(node.first, node.stop):
            evaluate_end(system, i)
            end = row(system.ends, i)
            flow_per_head = end.flow_slope / end.head_slope
            flow_at_zero_head = flow_at_zero_head + end.flow - flow_per_head * end.head
            admittance -= flow_per_head
        head = first_end.node_head if node.kind >= OUTLET else flow_at_zero_head / admittance
        terminal.head = where(unsettled > 0.0, head, terminal.head)
        terminal.impedance = where(unsettled > 0.0, 1.0 / admittance, terminal.impedance)
        moved = full_like(unsettled, 0.0)
        for i in range(node.first, node.stop):
            end = row(system.ends, i)
            move = unsettled * (head - end.head) / end.head_slope
            end.speed_ratio += move
            moved += abs(move)
        unsettled = where(moved > NEWTON_TOLERANCE, unsettled, 0.0)
        if not np.any(unsettled > 0.0):
            return
    first_end.speed_ratio = where(unsettled > 0.0, np.nan, first_end.speed_ratio)


@inline
def close_ends(system: ExplicitSystem, step: int) -> None:
    """Find s at every end for the end of the step, and set the vessels' end points from it."""
    for i in range(len(system.ends)):
        end = row(system.ends, i)
        end.invariant += end.invariant_step
        # Newton-Raphson starts from an unchanged velocity.
        end.speed_ratio += end.invariant_step / (4.0 * end.speed)
    for i in range(len(system.node_records)):
        node = system.node_records[i]
        if node.kind == REFLECTOR:
            # The incoming invariant is -Rt W, and the two differ by 8 (c - c0).
            end = row(system.ends, node.first)
            end.speed_ratio = 1.0 + end.invariant * (1.0 + end.reflection) / (8.0 * end.speed)
        else:
            terminal = row(system.terminals, i)
            if node.kind == INLET:
                instant = 2 * step + 2
                terminal.inflow += row(system.forcing, instant * system.channels + node.inlet).value
            _solve_node(system, node, terminal)
    for i in range(len(system.ends)):
        end = row(system.ends, i)
        record = system.end_records[i]
        point = row(system.points, record.point)
        velocity = end.invariant - 4.0 * end.speed * (end.speed_ratio - 1.0)
        radius_ratio = end.speed_ratio * end.speed_ratio
        point.area = point.rest_area * radius_ratio * radius_ratio
        point.velocity = record.toward * velocity
        flow = point.area * velocity
        end.flow_step = flow - end.last_flow
        end.last_flow = flow
