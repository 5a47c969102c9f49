"""Newton's iteration on the steady circuit. Symbols are those of `circuit`."""

import numpy as np

from hemosim.cerebral.steady.circuit import (
    Circuit,
    balance,
    drain_pressure,
    effective_flow,
    has_loss,
    lesion_drop,
    update_other_drains,
    wall_resistance,
)
from hemosim.cerebral.steady.pulse import find_pulse
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.physics import tube_law

# Chosen limits on radial strain, which keep the area positive while the heads are still far off.
MIN_STRAIN = -0.2
MAX_STRAIN = 0.3
TYPICAL_DROP_MMHG = 20.0  # chosen; it linearises the losses before any flow is known
# Chosen. With more stenoses in series, or steal, a circuit needs more steps from rest.
PLAIN_NEWTON_STEPS = 4
NEWTON_STEPS = 6


@inline
def update_walls(circuit: Circuit) -> None:
    """Each tube's static pressure at its `middle` m [mmHg], and w from the tube law there.

        P = P_drain + a H_start + (1 - a) H_end + w ((1 - m - a) R_wall q - rho (q^2 + p^2) / (2 A0^2))

    a is the link's `share`, which reads the head on the side that has no stenosis or outlet. A lesion
    of the path inputs lies at the start, so a times its drop is taken off too.
    """
    drain = drain_pressure(circuit)
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        start = row(circuit.nodes, spec.start)
        end = row(circuit.nodes, spec.end)
        head = spec.share * start.head + (1.0 - spec.share) * end.head
        flow_squared = link.flow * link.flow + link.pulse * link.pulse
        velocity_squared = flow_squared / (link.area * link.area)
        to_middle = (1.0 - spec.middle - spec.share) * link.friction * link.flow
        dynamic = 0.5 * circuit.density * velocity_squared
        link.mid_pressure = drain + head + (to_middle - dynamic) * link.distension_factor
        if spec.lesioned:
            link.mid_pressure -= spec.share * lesion_drop(link)

        excess_pressure = link.mid_pressure - spec.reference_pressure
        strain = tube_law.strain(excess_pressure, link.inverse_stiffness)
        strain = np.minimum(np.maximum(strain, MIN_STRAIN), MAX_STRAIN)
        area_ratio = 1.0 + tube_law.area_gain(strain)
        link.distension_factor = 1.0 / (area_ratio * area_ratio)


@inline
def linearise(circuit: Circuit, from_rest: bool, outflows_fixed: bool) -> None:
    """One step on the links' equations, with w and p held, which leaves the nodes out of balance.

        q <- q + (H_start - H_end + push - secant q) / slope

    With e the effective flow, secant = R + R_wall w + K e, and slope = secant + K q^2 / e is the
    derivative of the drop. At rest a loss has no slope, so it takes its secant at a typical drop.
    """
    nodes = circuit.nodes
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        if outflows_fixed and spec.territory >= 0 and spec.edge < 0:
            link.conductance = full_like(link.flow, 0.0)
            continue
        secant = slope = link.resistance + link.lesion_resistance + wall_resistance(link)
        if has_loss(spec):
            # An outlet's dynamic pressure falls as it distends; a stenosis is rigid.
            loss = link.loss * link.distension_factor if spec.outlet else link.loss
            loss += link.lesion_loss
            if from_rest:
                slope += np.sqrt(TYPICAL_DROP_MMHG * loss)
            else:
                effective = effective_flow(link)
                secant += loss * effective
                slope = secant + loss * link.flow * link.flow / effective
        drop = row(nodes, spec.start).head - row(nodes, spec.end).head + link.push
        link.conductance = 1.0 / slope
        link.flow += link.conductance * (drop - secant * link.flow)


@inline
def move_heads(circuit: Circuit) -> None:
    """To where the linearised links balance."""
    balance(circuit, False)
    for i in range(len(circuit.nodes) - 1):
        node = row(circuit.nodes, i)
        node.head += node.source
    update_other_drains(circuit)


@inline
def newton_step(circuit: Circuit, from_rest: bool, outflows_fixed: bool) -> None:
    linearise(circuit, from_rest, outflows_fixed)
    move_heads(circuit)


@inline
def outlet_resistance(circuit: Circuit, outlet: int) -> Lanes:
    """R = (H_start + push) / q - (R_wall + K e) w: what passes the outlet's flow at the present head."""
    index = circuit.layout.outlets[outlet]
    link = row(circuit.links, index)
    head = row(circuit.nodes, circuit.link_table[index].start).head
    total = (head + link.push) / link.flow
    in_artery = link.friction + link.loss * effective_flow(link)
    return total - in_artery * link.distension_factor


@inline
def solve(circuit: Circuit, outflows_fixed: bool) -> None:
    """A fixed number of steps, so that the result is a smooth function of the inputs."""
    steps = (PLAIN_NEWTON_STEPS if circuit.plain else NEWTON_STEPS) + outflows_fixed
    for step in range(steps):
        # The pulse needs rough mean flows, and the later steps need the pulse.
        if step == 2:
            if outflows_fixed:
                for i in range(len(circuit.layout.outlets)):
                    index = circuit.layout.outlets[i]
                    least = circuit.link_table[index].resistance
                    resistance = np.maximum(outlet_resistance(circuit, i), least)
                    row(circuit.links, index).resistance = resistance
            find_pulse(circuit)
        newton_step(circuit, step == 0, outflows_fixed)
        if step:
            update_walls(circuit)
