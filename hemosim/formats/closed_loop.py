"""A `Network` from our own file: arteries, Windkessels, veins, heart and lungs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from hemosim import units
from hemosim.anatomy import REFERENCE_AGE
from hemosim.errors import InputError, suggestion
from hemosim.formats.closed_loop_keys import (
    ArteryKeys,
    ChamberKeys,
    FileKeys,
    HeartKeys,
    OutflowKeys,
    RootKeys,
)
from hemosim.formats.elements import with_elements
from hemosim.io.schema import validated
from hemosim.network import Compartment, Connection, Loop, Network, Outlet, Vessel, Wall

PolynomialT = TypeVar("PolynomialT", bound=tuple[float, ...])  # factors of 1, age, age^2
Stage = tuple[Compartment, OutflowKeys]  # a compartment, and the way out of it


def read(content: Mapping[str, object], path: Path) -> Network:
    file = validated(FileKeys, content, path)
    network = Network(
        vessels=tuple(_vessel(artery, file, path) for artery in file.arteries),
        outlets=_outlets(file),
        density=file.blood.density_kg_m3 * units.KG_M3,
        viscosity=file.blood.viscosity_pa_s * units.PA,
        period=60.0 / file.heart.rate_per_min,
        linear_taper=False,
        loop=_loop(file, path),
        source=str(path),
    )
    return with_elements(network, file, path)


def _outlets(file: FileKeys) -> tuple[Outlet, ...]:
    # The first compartment of each chain of veins; see `_loop`.
    drains = {"upper": 0, "lower": len(file.upper)}
    return tuple(
        Outlet(
            vessel=index,
            node=artery.nodes[1],
            resistance=outlet.resistance,
            proximal_share=None if outlet.r1 == "impedance" else outlet.r1,
            compliance=outlet.compliance,
            inertance=outlet.inertance,
            drain=drains[outlet.drains_to],
        )
        for index, artery in enumerate(file.arteries)
        if (outlet := artery.outlet)
    )


def _relative(polynomial: PolynomialT) -> PolynomialT:
    """Scale a polynomial in age so that it is 1 at the age for which the sizes are given."""
    reference = polynomial[0] + REFERENCE_AGE * polynomial[1]
    reference += sum(REFERENCE_AGE * REFERENCE_AGE * factor for factor in polynomial[2:])
    return cast(PolynomialT, tuple(factor / reference for factor in polynomial))


def _speed_by_age(artery: ArteryKeys, file: FileKeys, path: Path) -> tuple[float, float, float]:
    groups = file.ageing.wave_speed
    if artery.ageing is None:
        return 1.0, 0.0, 0.0
    if artery.ageing not in groups:
        hint = suggestion(artery.ageing, groups)
        raise InputError(f"{path}: arteries.{artery.name}.ageing: no group {artery.ageing}{hint}")
    return _relative(groups[artery.ageing])


def _vessel(artery: ArteryKeys, file: FileKeys, path: Path) -> Vessel:
    # The file gives E h / r = k1 exp(k2 r) + k3, and a wall that keeps its volume has 4/3 of that.
    scale = 4 / 3 * artery.stiffness * units.PA
    wall = Wall(
        a=scale * file.wall.k1_pa,
        a_rate=file.wall.k2_per_m / units.METRE,
        b=scale * file.wall.k3_pa,
        max_wave_speed=file.wall.max_wave_speed_m_s * units.METRE,
    )
    return Vessel(
        artery.name,
        *artery.nodes,
        length=artery.length_mm * units.MM,
        radius_start=artery.diameter_mm[0] * units.MM / 2,
        radius_end=artery.diameter_mm[1] * units.MM / 2,
        wall=wall,
        reference_pressure=file.wall.reference_pressure_mmhg,
        friction_factor=file.blood.friction_factor,
        speed_by_age=_speed_by_age(artery, file, path),
        radius_by_age=_relative(file.ageing.aortic_radius) if artery.dilates else (1.0, 0.0),
    )


def _loop(file: FileKeys, path: Path) -> Loop:
    """Compartments go: upper veins, lower veins, right heart, lungs, left heart, aortic root."""
    heart = file.heart
    _check_timing(heart, path)
    stages = [
        *_veins(file),
        *_chambers(heart, "right", heart.right_atrium, heart.right_ventricle),
        *_lungs(file),
        *_chambers(heart, "left", heart.left_atrium, heart.left_ventricle),
    ]
    # Each empties into the next, but the upper veins pass the lower ones on their way to the heart.
    last_upper = len(file.upper) - 1
    right_atrium = len(file.upper) + len(file.lower)
    compartments = []
    connections = []
    for index, (compartment, outflow) in enumerate(stages):
        target = right_atrium if index == last_upper else index + 1
        compartments.append(compartment)
        connections.append(_connection(index, target, outflow))
    compartments.append(_in_thorax("aortic_root", heart.aortic_root, heart))
    return Loop(
        tuple(compartments),
        tuple(connections),
        root=0,
        stressed_volume=file.blood.stressed_volume_ml,
        ventricle_peak=heart.ventricle_peak,
        ventricle_relaxation=heart.ventricle_relaxation,
        atrium_onset=heart.atrium_onset,
        atrium_peak=heart.atrium_peak,
    )


def _veins(file: FileKeys) -> Iterator[Stage]:
    for vein in [*file.upper, *file.lower]:
        compartment = Compartment(
            vein.name,
            elastance=1 / vein.compliance,
            damping=vein.damping,
            outside_pressure=file.heart.thorax_pressure_mmhg if vein.in_thorax else 0.0,
        )
        yield compartment, vein


def _lungs(file: FileKeys) -> Iterator[Stage]:
    for lung in file.lungs:
        yield _in_thorax(lung.name, lung, file.heart), lung


def _in_thorax(name: str, keys: RootKeys, heart: HeartKeys) -> Compartment:
    return Compartment(
        name,
        elastance=keys.elastance,
        damping=keys.damping,
        outside_pressure=heart.thorax_pressure_mmhg,
        volume_scale=keys.volume_scale,
    )


def _chambers(
    heart: HeartKeys, side: str, atrium: ChamberKeys, ventricle: ChamberKeys
) -> Iterator[Stage]:
    for kind, chamber in (("atrium", atrium), ("ventricle", ventricle)):
        compartment = Compartment(
            f"{side}_{kind}",
            elastance=chamber.passive_elastance,
            outside_pressure=heart.thorax_pressure_mmhg,
            atrium_elastance=chamber.active_elastance if kind == "atrium" else 0.0,
            ventricle_elastance=chamber.active_elastance if kind == "ventricle" else 0.0,
            strain_rate_factor=heart.strain_rate_factor,
        )
        yield compartment, chamber


def _connection(source: int, target: int, outflow: OutflowKeys) -> Connection:
    connection = Connection(source, target, outflow.resistance, outflow.inertance)
    if isinstance(outflow, ChamberKeys):
        return replace(connection, loss=outflow.valve_loss, valve=True)
    return connection


def _check_timing(heart: HeartKeys, path: Path) -> None:
    if heart.atrium_peak <= heart.atrium_onset:
        raise InputError(f"{path}: heart.atrium_peak: must be later than atrium_onset")
    period = 60.0 / heart.rate_per_min
    time_to_peak = heart.ventricle_peak * math.sqrt(period)
    if time_to_peak * (1 + heart.ventricle_relaxation) >= period:
        raise InputError(f"{path}: heart.ventricle_peak: the ventricles never relax at this rate")
