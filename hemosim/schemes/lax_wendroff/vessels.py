"""The inside of a vessel in the reference scheme: two-step Lax-Wendroff in area and velocity.

    A_t + Q_x = 0,             Q = A U
    rho U_t + H_x + D = 0,     H = P - P0 + rho U^2/2,  D = f U / A

    A  area      [cm^2]
    U  velocity  [cm/s]
    Q  flow      [mL/s]
    H  head      [mmHg], with P(A) from the tube law
    D  drag      of the wall [mmHg/cm]

The equations are those of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996. The scheme is the
two-step form of Lax and Wendroff (1960), doi:10.1002/cpa.3160130205.
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, Row, row
from hemosim.physics import bernoulli, tube_law
from hemosim.schemes.lax_wendroff.system import ExplicitSystem


@inline
def excess_pressure(point: Row) -> Lanes:
    """P - P0 at a grid point."""
    radius_ratio = np.sqrt(point.area / point.rest_area)
    return tube_law.wall_pressure(radius_ratio, point.stiffness)


@inline
def half_step(system: ExplicitSystem, vessel: int) -> None:
    """Q, H and D at the midpoints, half a step on. A bar is the mean of points i and i + 1.

    A = A(P_bar) - dt/2 (Q[i+1] - Q[i]) / dx
    U = U_bar - dt/(2 rho) ((H[i+1] - H[i]) / dx + f U_bar / A(P_bar))
    """
    record = system.vessel_records[vessel]
    inverse_dx = row(system.vessels, vessel).inverse_spacing
    friction = row(system.vessels, vessel).friction
    dt = row(system.subject, 0).dt
    density = row(system.subject, 0).density
    acceleration_per_force = -1.0 / density
    left = row(system.points, record.first)
    left_pressure = excess_pressure(left)
    for i in range(record.first, record.last):
        middle = row(system.midpoints, i)
        right = row(system.points, i + 1)
        right_pressure = excess_pressure(right)
        # Averaging pressure, not area, keeps a tapered vessel at rest.
        mean_pressure = 0.5 * (left_pressure + right_pressure)
        strain = tube_law.strain(mean_pressure, middle.inverse_stiffness)
        area = middle.rest_area * (1.0 + tube_law.area_gain(strain))
        velocity = 0.5 * (left.velocity + right.velocity)

        # The rates are stored, since they also carry the invariants to the vessel's ends.
        right_head = right_pressure + bernoulli.dynamic_pressure(right.velocity, density)
        left_head = left_pressure + bernoulli.dynamic_pressure(left.velocity, density)
        head_rise = right_head - left_head
        net_inflow = left.area * left.velocity - right.area * right.velocity
        middle.area_rate = inverse_dx * net_inflow
        retarding_force = inverse_dx * head_rise + friction * velocity / area
        middle.velocity_rate = retarding_force * acceleration_per_force

        area += 0.5 * dt * middle.area_rate
        velocity += 0.5 * dt * middle.velocity_rate
        radius_ratio = np.sqrt(area / middle.rest_area)
        pressure = tube_law.wall_pressure(radius_ratio, 1.0 / middle.inverse_stiffness)
        middle.head = pressure + bernoulli.dynamic_pressure(velocity, density)
        middle.flow = area * velocity
        middle.drag = friction * velocity / area
        left = right
        left_pressure = right_pressure


@inline
def full_step(system: ExplicitSystem, vessel: int) -> None:
    """The inner points, a whole step on, from the midpoints l and r on either side.

    A -= dt (Q_r - Q_l) / dx
    U -= dt/rho ((H_r - H_l) / dx + (D_l + D_r) / 2)
    """
    record = system.vessel_records[vessel]
    inverse_dx = row(system.vessels, vessel).inverse_spacing
    dt = row(system.subject, 0).dt
    impulse_per_force = dt / row(system.subject, 0).density
    for i in range(record.first + 1, record.last):
        point = row(system.points, i)
        left = row(system.midpoints, i - 1)
        right = row(system.midpoints, i)
        point.area -= dt * inverse_dx * (right.flow - left.flow)
        retarding_force = inverse_dx * (right.head - left.head) + 0.5 * (left.drag + right.drag)
        point.velocity -= impulse_per_force * retarding_force
