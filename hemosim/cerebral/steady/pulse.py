"""The steady circuit's estimate of each link's pulse. Symbols are those of `circuit`."""

import numpy as np

from hemosim.cerebral import variables
from hemosim.cerebral.steady.circuit import (
    PULSE_FREQUENCY,
    Circuit,
    balance,
    has_loss,
    input_at,
    wall_resistance,
)
from hemosim.cerebral.steady.links import AORTA
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.physics import bernoulli

# All of these are chosen.
PULSE_MMHG = 15.0
PULSE_MMHG_PER_YEAR = 0.16  # stiffer arteries have a larger pulse
AORTA_CONDUCTANCE = 20.0  # mL/(s mmHg); so large that the head barely loads the aorta
# A loss damps the pulse even where there is no mean flow. It is then linearised about half the
# flow that this pressure would drive through the link and this much more resistance.
SWING_MMHG = 5.0
SWING_RESISTANCE = 4.0  # mmHg s/mL


@inline
def _impedance(link: Lanes, spec: np.record) -> Lanes:
    """|Z| = sqrt(R_p^2 + (omega L)^2) of a link at the pulse's frequency [mmHg s/mL].

    R_p is the resistance to small changes of flow. Of a Windkessel's distal resistance R2 it has
    the real part, R2 / (1 + (omega R2 C)^2).
    """
    resistance = link.resistance + link.lesion_resistance + wall_resistance(link)
    reactance = PULSE_FREQUENCY * link.inertance
    if spec.outlet:
        distal = (1.0 - spec.proximal_share) * link.resistance
        bypass = PULSE_FREQUENCY * spec.compliance * distal
        resistance -= distal * bypass * bypass / (1.0 + bypass * bypass)
    if has_loss(spec):
        loss = link.loss + link.lesion_loss
        drive = full_like(resistance, SWING_MMHG)
        swing = bernoulli.quadratic_flow(drive, resistance + SWING_RESISTANCE, loss)
        typical_flow = np.sqrt(link.flow * link.flow + 0.25 * swing * swing)
        resistance += 2.0 * loss * typical_flow
    return np.sqrt(resistance * resistance + reactance * reactance)


@inline
def find_pulse(circuit: Circuit) -> None:
    """p from one linear solve with G = 1 / |Z|, which leaves out the phases.

    The plain circuit leaves out the walls too, as no large artery lies behind a stenosis in it.
    """
    # `balance` works on `flow`, so the mean flows wait in `pulse` meanwhile.
    for i in range(circuit.layout.supply):
        link = row(circuit.links, i)
        link.conductance = 1.0 / _impedance(link, circuit.link_table[i])
        link.pulse = link.flow
        link.flow = full_like(link.flow, 0.0)
    supply = row(circuit.links, circuit.layout.supply)
    supply.conductance = full_like(supply.flow, AORTA_CONDUCTANCE)
    supply.pulse = supply.flow
    aortic_pulse = PULSE_MMHG + PULSE_MMHG_PER_YEAR * input_at(circuit, variables.AGE)
    supply.flow = supply.conductance * aortic_pulse
    for i in circuit.layout.other_drains:
        if circuit.link_table[i].end == AORTA:  # whose pulse its true drain does not have
            link = row(circuit.links, i)
            link.flow = link.conductance * aortic_pulse
    balance(circuit, not circuit.plain)
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        link.pulse, link.flow = link.flow, link.pulse
    for i in range(len(circuit.nodes)):
        node = row(circuit.nodes, i)
        node.pulse = node.source
