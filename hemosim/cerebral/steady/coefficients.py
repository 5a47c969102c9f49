"""From a sample's inputs to the coefficients of the steady circuit. Symbols are those of `circuit`."""

import numpy as np

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.circuit import (
    CONDUCTANCE,
    DIAMETER,
    LENGTH,
    LESION,
    STENOSIS,
    Circuit,
    bed_resistance,
    body_load,
    body_value,
    input_at,
    path_resistance,
    update_other_drains,
)
from hemosim.numerics import functions
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row, where
from hemosim.physics import stenosis, windkessel
from hemosim.physics.stenosis import LEAST_THROAT_SHARE, MAX_LOSS, MAX_RESISTANCE

LEAST_DISTAL_SHARE = 1 - windkessel.MAX_PROXIMAL_SHARE


@inline
def set_up(circuit: Circuit) -> None:
    """Coefficients of the links from the inputs in `values`, with everything at rest."""
    zero = full_like(input_at(circuit, variables.AGE), 0.0)
    for i in range(len(circuit.links)):
        link = row(circuit.links, i)
        link.friction = link.resistance = link.loss = link.inertance = zero
        link.lesion_resistance = link.lesion_loss = zero
        link.push = link.flow = link.pulse = zero
        link.distension_factor = zero + 1.0
    _set_up_tubes(circuit)
    set_resistances(circuit)
    for i in range(len(circuit.nodes)):
        row(circuit.nodes, i).head = zero


@inline
def _set_up_tubes(circuit: Circuit) -> None:
    """Uniform tubes of radius r and length l [cm], with the wall of `network.Wall`.

        beta = (a exp(rate r) + b) s^2,    R_wall = f l / A0^2,    L = rho l / A0

    s is the wave speed relative to that at the reference age, and f is `Anatomy.friction`.
    """
    age = input_at(circuit, variables.AGE)
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        if spec.artery >= 0:
            radius = input_at(circuit, DIAMETER + spec.artery) * (units.MM / 2)
            length = input_at(circuit, LENGTH + spec.artery) * units.MM * spec.length
        else:
            radius = spec.radius_0 + age * spec.radius_1
            length = full_like(age, spec.length)
        speed = spec.speed_0 + age * (spec.speed_1 + age * spec.speed_2)
        decay = functions.exponential(spec.wall_rate * radius)
        stiffness = (spec.wall_a * decay + spec.wall_b) * speed * speed
        link.inverse_stiffness = 1.0 / np.minimum(stiffness, spec.wall_cap)
        link.area = np.pi * radius * radius
        link.volume = link.area * length
        inverse_area = 1.0 / link.area
        link.friction = spec.friction * length * inverse_area * inverse_area
        link.inertance = circuit.density * length * inverse_area + spec.inertance
        if spec.outlet or spec.stenosed:
            link.loss = np.minimum(spec.loss * inverse_area * inverse_area, MAX_LOSS)
        if spec.lesioned:
            ratio = 0.01 * input_at(circuit, LESION + spec.artery)
            if np.any(ratio > 0.0):  # most arteries have none
                resistance, loss, _ = stenosis.usual_lesion(
                    radius, ratio, spec.viscosity, circuit.density
                )
                link.lesion_resistance = where(ratio > 0.0, resistance, 0.0)
                link.lesion_loss = loss


@inline
def set_resistances(circuit: Circuit) -> None:
    """All that depends on the outlets' resistances and the scale. The flows stay as they are."""
    load = body_load(circuit)
    _set_series_resistances(circuit)
    _set_up_carotids(circuit)
    for i in range(circuit.layout.tubes, circuit.layout.supply):
        external = row(circuit.links, i)
        external.resistance = 1.0 / body_value(circuit, body.EXTERNAL_CAROTID, load)
    _set_up_supply(circuit, load)
    update_other_drains(circuit)


@inline
def _set_series_resistances(circuit: Circuit) -> None:
    """R = resistance + by_scale scale + by_territory R_territory + by_area / A0^2 of each tube."""
    scale = input_at(circuit, variables.SCALE)
    for i in range(circuit.layout.tubes):
        link = row(circuit.links, i)
        spec = circuit.link_table[i]
        resistance = spec.resistance + spec.by_scale * scale
        if spec.territory >= 0:
            resistance += spec.by_territory * bed_resistance(circuit, spec.territory)
        elif spec.path >= 0:
            resistance = path_resistance(circuit, CONDUCTANCE + spec.path)
        elif spec.by_area > 0:
            resistance += np.minimum(spec.by_area / (link.area * link.area), MAX_RESISTANCE)
        elif spec.by_scale > 0:
            resistance = np.maximum(resistance, LEAST_DISTAL_SHARE * spec.by_scale * scale)
        link.resistance = resistance


@inline
def _set_up_carotids(circuit: Circuit) -> None:
    """The stenoses that the inputs give the internal carotids."""
    for side in range(2):
        internal = row(circuit.links, circuit.layout.carotids[side])
        first = STENOSIS + 4 * side  # then in the order of `variables.STENOSIS_FIELDS`
        radius = input_at(circuit, first + 1) * (units.MM / 2)
        ratio = np.minimum(0.01 * input_at(circuit, first + 2), 1 - LEAST_THROAT_SHARE)
        internal.resistance = np.minimum(input_at(circuit, first), MAX_RESISTANCE)
        area = np.pi * radius * radius
        k_t = input_at(circuit, first + 3)
        internal.loss = stenosis.separation_loss(area, ratio, k_t, circuit.density)


@inline
def _set_up_supply(circuit: Circuit, load: Lanes) -> None:
    """The body as a source of pressure behind a resistance, between the ground and the aorta."""
    supply = row(circuit.links, circuit.layout.supply)
    drain = row(circuit.drain, 0)
    drain.pressure = body_value(circuit, body.DRAIN, load)
    drain.resistance = body_value(circuit, body.DRAIN_RESISTANCE, load)
    supply.resistance = body_value(circuit, body.RESISTANCE, load) + drain.resistance
    arm_pressure = body_value(circuit, body.PRESSURE, load)
    aortic_pressure = arm_pressure + body_value(circuit, body.ARM_DROP, load)
    supply.push = aortic_pressure - drain.pressure
