"""Our own network file: arteries, Windkessels, veins, heart and lungs, in clinical units."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from hemosim import units
from hemosim.anatomy import REFERENCE_AGE
from hemosim.errors import InputError, suggestion
from hemosim.formats.sizes import plausible
from hemosim.io.schema import Strict, validated
from hemosim.network import (
    MAX_VESSELS,
    Compartment,
    Connection,
    Loop,
    Network,
    Outlet,
    Vessel,
    Wall,
)

Diameter = Annotated[float, plausible(0.1, 60, "mm")]
# Of the 0D loop, in mmHg, mL and s. They are far wider than any body needs.
Positive = Annotated[float, plausible(1e-6, 1e6, "in mmHg, mL and s")]
NonNegative = Annotated[float, plausible(0, 1e6, "in mmHg, mL and s")]
Fraction = Annotated[float, Field(ge=0.001, lt=1)]


class _Blood(Strict):
    density_kg_m3: Annotated[float, plausible(800, 1500, "kg/m3")]
    viscosity_pa_s: Annotated[float, plausible(0.0005, 0.05, "Pa s")]
    friction_factor: Annotated[float, plausible(1, 200, "(8 is Poiseuille's)")]
    stressed_volume_ml: Annotated[float, plausible(200, 3000, "mL")]


class _Wall(Strict):
    reference_pressure_mmhg: Annotated[float, plausible(0, 200, "mmHg")]
    k1_pa: Annotated[float, plausible(0, 1e9, "Pa")]
    k2_per_m: Annotated[float, plausible(-1e5, 100, "a metre")]
    k3_pa: Annotated[float, plausible(1e3, 1e8, "Pa")]
    max_wave_speed_m_s: Annotated[float, plausible(2, 1000, "m/s")]


def _stays_positive(polynomial: tuple[float, ...]) -> tuple[float, ...]:
    with np.errstate(all="ignore"):
        values = np.polynomial.polynomial.polyval(np.arange(18.0, 106.0), polynomial)
        if not 0 < values.max() < 100 * values.min() < math.inf:
            raise ValueError("must stay positive, and within a factor of 100, from age 18 to 105")
    return polynomial


class _Ageing(Strict):
    aortic_radius: Annotated[tuple[float, float], AfterValidator(_stays_positive)]
    wave_speed: dict[str, Annotated[tuple[float, float, float], AfterValidator(_stays_positive)]]


class _Outlet(Strict):
    resistance: Annotated[float, plausible(0.01, 1e5, "mmHg s/mL")]
    compliance: Annotated[float, plausible(1e-6, 10, "mL/mmHg")]
    inertance: Annotated[float, plausible(1e-4, 10, "mmHg s2/mL")]
    r1: Literal["impedance"] | Fraction
    drains_to: Literal["upper", "lower"]


class _Artery(Strict):
    name: str
    nodes: tuple[int, int]
    length_mm: Annotated[float, plausible(1, 2000, "mm")]
    diameter_mm: tuple[Diameter, Diameter]
    stiffness: Annotated[float, plausible(0.05, 50, "times the wall law")]
    ageing: str | None = None
    dilates: bool = False
    outlet: _Outlet | None = None


class _Outflow(Strict):
    resistance: Positive
    inertance: Positive


class _Chamber(_Outflow):
    active_elastance: NonNegative
    passive_elastance: Positive
    valve_loss: NonNegative


class _Root(Strict):
    elastance: Positive
    volume_scale: Positive
    damping: NonNegative


class _Lung(_Root, _Outflow):
    name: str


class _Vein(_Outflow):
    name: str
    compliance: Positive
    damping: NonNegative
    in_thorax: bool = False


class _Heart(Strict):
    rate_per_min: Annotated[float, plausible(30, 200, "beats a minute")]
    ventricle_peak: Fraction
    ventricle_relaxation: Fraction
    atrium_onset: Fraction
    atrium_peak: Fraction
    strain_rate_factor: NonNegative
    thorax_pressure_mmhg: Annotated[float, plausible(-20, 20, "mmHg")]
    right_atrium: _Chamber
    right_ventricle: _Chamber
    left_atrium: _Chamber
    left_ventricle: _Chamber
    aortic_root: _Root


class _File(Strict):
    format_version: Literal["1"]
    blood: _Blood
    wall: _Wall
    ageing: _Ageing
    heart: _Heart
    lungs: Annotated[list[_Lung], Field(min_length=1)]
    upper: Annotated[list[_Vein], Field(min_length=1)]
    lower: Annotated[list[_Vein], Field(min_length=1)]
    arteries: Annotated[list[_Artery], Field(min_length=1, max_length=MAX_VESSELS)]


def read(content: dict[str, Any], path: Path) -> Network:
    file = validated(_File, content, path)
    drains = {"upper": 0, "lower": len(file.upper)}
    outlets = [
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
    ]
    return Network(
        vessels=tuple(_vessel(artery, file, path) for artery in file.arteries),
        outlets=tuple(outlets),
        density=file.blood.density_kg_m3 * units.KG_M3,
        viscosity=file.blood.viscosity_pa_s * units.PA,
        period=60.0 / file.heart.rate_per_min,
        linear_taper=False,
        loop=_loop(file, path),
        source=str(path),
    )


def _relative(polynomial: tuple[float, ...]) -> Any:
    """Scale a polynomial in age so that it is 1 at the age for which the sizes are given."""
    reference = polynomial[0] + REFERENCE_AGE * polynomial[1]
    reference += sum(REFERENCE_AGE * REFERENCE_AGE * factor for factor in polynomial[2:])
    return tuple(factor / reference for factor in polynomial)


def _vessel(artery: _Artery, file: _File, path: Path) -> Vessel:
    groups: dict[Any, Any] = {None: (1.0, 0.0, 0.0), **file.ageing.wave_speed}
    if artery.ageing not in groups:
        hint = suggestion(str(artery.ageing), file.ageing.wave_speed)
        raise InputError(f"{path}: arteries.{artery.name}.ageing: no group {artery.ageing}{hint}")
    scale = 4 / 3 * artery.stiffness * units.PA
    return Vessel(
        artery.name,
        *artery.nodes,
        length=artery.length_mm * units.MM,
        radius_start=artery.diameter_mm[0] * units.MM / 2,
        radius_end=artery.diameter_mm[1] * units.MM / 2,
        wall=Wall(
            a=scale * file.wall.k1_pa,
            a_rate=file.wall.k2_per_m / units.METRE,
            b=scale * file.wall.k3_pa,
            max_wave_speed=file.wall.max_wave_speed_m_s * units.METRE,
        ),
        reference_pressure=file.wall.reference_pressure_mmhg,
        friction_factor=file.blood.friction_factor,
        speed_by_age=_relative(groups[artery.ageing]),
        radius_by_age=_relative(file.ageing.aortic_radius) if artery.dilates else (1.0, 0.0),
    )


def _loop(file: _File, path: Path) -> Loop:
    heart, thorax = file.heart, file.heart.thorax_pressure_mmhg
    compartments: list[Compartment] = []
    connections: list[Connection] = []

    def add(compartment: Compartment, out: _Outflow, target: int | None = None) -> None:
        here, loss = len(compartments), out.valve_loss if isinstance(out, _Chamber) else None
        compartments.append(compartment)
        connections.append(
            Connection(
                here,
                target or here + 1,
                out.resistance,
                out.inertance,
                loss or 0.0,
                loss is not None,
            )
        )

    def add_heart(side: str) -> None:
        for kind in ("atrium", "ventricle"):
            chamber = getattr(heart, f"{side}_{kind}")
            compartment = Compartment(
                f"{side}_{kind}",
                chamber.passive_elastance,
                outside_pressure=thorax,
                strain_rate_factor=heart.strain_rate_factor,
                **{f"{kind}_elastance": chamber.active_elastance},
            )
            add(compartment, chamber)

    right_atrium = len(file.upper) + len(file.lower)
    for chain in (file.upper, file.lower):
        for vein in chain:
            outside = thorax if vein.in_thorax else 0.0
            target = right_atrium if vein is chain[-1] else None
            add(Compartment(vein.name, 1 / vein.compliance, vein.damping, outside), vein, target)
    add_heart("right")
    for lung in file.lungs:
        add(Compartment(lung.name, lung.elastance, lung.damping, thorax, lung.volume_scale), lung)
    add_heart("left")
    root = heart.aortic_root
    compartments.append(
        Compartment("aortic_root", root.elastance, root.damping, thorax, root.volume_scale)
    )

    period = 60.0 / heart.rate_per_min
    peak = heart.ventricle_peak * math.sqrt(period)
    if heart.atrium_peak <= heart.atrium_onset:
        raise InputError(f"{path}: heart.atrium_peak: must be later than atrium_onset")
    if peak * (1 + heart.ventricle_relaxation) >= period:
        raise InputError(f"{path}: heart.ventricle_peak: the ventricles never relax at this rate")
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
