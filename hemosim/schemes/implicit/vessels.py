"""The 1D equations in the default scheme: one cell of a vessel between two nodes.

The equations are Eqs. 1 to 3 of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996, integrated
over a cell of length l. With the heads H_l and H_r at its nodes:

    rho l U' + F U / w = H_l - H_r                 momentum
    e = ((H_l + H_r) / 2 - P0 - rho U*^2 / 2) / beta     tube law
    V = V0 (w - 1),  w = (1 + e)^2

The cell takes Q + V'/2 + (C0/6) (H_l - H_r)' from its left node, where Q = A0 w U, and gives that
less V' to its right node. A star marks an extrapolated value; w in Q and in the friction is one too.

    U      velocity            [cm/s]
    V      volume              beyond that at the reference pressure P0 [mL]
    A0     area                harmonic mean at P0 [cm^2]
    V0     rest_volume         [mL]
    1/beta inverse_stiffness   [1/mmHg]
    F      friction            pressure lost per velocity at P0 [mmHg s/cm]
    rho l  inertia             [mmHg s^2/cm]
    C0     2 V0 / beta, the compliance at P0 [mL/mmHg]
"""

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import row
from hemosim.physics import bernoulli, tube_law
from hemosim.schemes.implicit.system import ImplicitSystem, rates


@inline
def predict_cells(system: ImplicitSystem, step: int) -> None:
    """Leaves `mobility` = dU / d(H_l - H_r) and `half_compliance` = dV / dH of either node."""
    new, old = rates(system, step)
    step_ratio = system.clock.step_ratio[step]
    subject = row(system.subject, 0)
    density = subject.density
    # H' over `head_step`, while x = 0.
    rate_per_step = subject.pace * (system.clock.new[step] * step_ratio - system.clock.old[step])
    for i in range(len(system.cells)):
        cell = row(system.cells, i)
        left = row(system.nodes, system.ends[i, 0])
        right = row(system.nodes, system.ends[i, 1])
        last_velocity = cell.velocity
        velocity_step = cell.velocity_step
        head_left = left.head
        head_right = right.head

        # The wall, at the extrapolated static pressure.
        extrapolated_velocity = last_velocity + step_ratio * velocity_step
        dynamic = bernoulli.dynamic_pressure(extrapolated_velocity, density)
        mean_head = 0.5 * (head_left + head_right)
        excess_pressure = mean_head - cell.reference_pressure - dynamic
        strain = tube_law.strain(excess_pressure, cell.inverse_stiffness)
        area_gain = tube_law.area_gain(strain)
        area_ratio = 1.0 + area_gain
        area = cell.area * area_ratio

        # Momentum, solved for the new velocity.
        mobility = area_ratio / (new * cell.inertia * area_ratio + cell.friction)
        momentum = cell.inertia * (new * last_velocity + old * velocity_step)
        velocity = mobility * (head_left - head_right + momentum)

        # Mass: each node supplies half of what the cell stores.
        volume = cell.rest_volume * area_gain
        volume_step = volume - cell.volume
        half_filling = 0.5 * (new * volume_step - old * cell.volume_step)
        half_rest_compliance = cell.rest_volume * cell.inverse_stiffness
        half_compliance = half_rest_compliance + half_rest_compliance * strain
        # The nearer node supplies 5/6 of what its own pressure adds to the cell, and the farther
        # 1/6. That split cancels the leading error in the wave speed, so cells can be long.
        tilt = half_rest_compliance * (1.0 / 3.0)
        flow = area * velocity + tilt * rate_per_step * (left.head_step - right.head_step)
        shunt = new * half_compliance

        cell.velocity = velocity
        cell.velocity_step = velocity - last_velocity
        cell.volume = volume
        cell.volume_step = volume_step
        cell.mobility = mobility
        cell.half_compliance = half_compliance
        # Storage draws shunt (x_l + x_r) / 2 from each node: a shunt, less half of it on the edge.
        row(system.edges, i).conductance = area * mobility + new * tilt - 0.5 * shunt
        left.shunt += shunt
        left.source -= half_filling + flow
        right.shunt += shunt
        right.source -= half_filling - flow


@inline
def correct_cells(system: ImplicitSystem) -> None:
    """U += mobility (x_l - x_r) and V += half_compliance (x_l + x_r)."""
    for i in range(len(system.cells)):
        cell = row(system.cells, i)
        x_left = row(system.nodes, system.ends[i, 0]).source
        x_right = row(system.nodes, system.ends[i, 1]).source
        velocity_change = cell.mobility * (x_left - x_right)
        volume_change = cell.half_compliance * (x_left + x_right)
        cell.velocity += velocity_change
        cell.velocity_step += velocity_change
        cell.volume += volume_change
        cell.volume_step += volume_change
