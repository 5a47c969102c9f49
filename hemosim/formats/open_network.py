"""A `Network` from our own file for open networks: inflows, arteries and outlets, in clinical units."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from hemosim import units
from hemosim.errors import InputError, suggestion
from hemosim.formats.elements import ElementKeys, with_elements
from hemosim.formats.sizes import plausible
from hemosim.formats.waveform import read_waveform
from hemosim.io.schema import Strict, validated
from hemosim.network import MAX_VESSELS, Inflow, Inlet, Network, Outlet, Vessel, Wall, node_degrees

MAX_BEATS = 100
MAX_INFLOW_POINTS = 10_000
PERIODS_AGREE = 1e-3  # as a share of the period


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple | np.ndarray) else [value]


Diameter = Annotated[float, plausible(0.01, 60, "mm")]
Pressure = Annotated[float, plausible(-50, 300, "mmHg")]
Flow = Annotated[float, plausible(-6e5, 6e5, "mL/min")]


class _Blood(Strict):
    density_kg_m3: Annotated[float, plausible(800, 1500, "kg/m3")] = 1060.0
    viscosity_pa_s: Annotated[float, plausible(0, 0.05, "Pa s")] = 0.004
    friction_factor: Annotated[float, plausible(0, 100, "(8 is Poiseuille's)")] = 8.0


class _WallLaw(Strict):
    """E h / r = k1 exp(k2 r) + k3, for the arteries that give no wave speed of their own."""

    reference_pressure_mmhg: Pressure = 0.0
    k1_pa: Annotated[float, plausible(0, 1e9, "Pa")] = 0.0
    k2_per_m: Annotated[float, plausible(-1e5, 100, "a metre")] = 0.0
    k3_pa: Annotated[float, plausible(1e3, 1e8, "Pa")] | None = None


class _Heart(Strict):
    rate_per_min: Annotated[float, plausible(5, 1000, "beats a minute")] | None = None


class _Inflow(Strict):
    """One beat at even phases from 0, or one steady flow; or a file as openBF has them."""

    flow_ml_min: (
        Annotated[
            list[Flow], BeforeValidator(_as_list), Field(min_length=1, max_length=MAX_INFLOW_POINTS)
        ]
        | None
    ) = None
    file: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.flow_ml_min is None) == (self.file is None):
            raise ValueError("give flow_ml_min or file")
        return self


class _Outlet(Strict):
    resistance: Annotated[float, plausible(1e-3, 1e9, "mmHg s/mL")] | None = None  # R1 + R2
    r1: Literal["impedance"] | Annotated[float, Field(ge=0, lt=1)] = "impedance"
    compliance: Annotated[float, plausible(0, 1e3, "mL/mmHg")] = 0.0
    pressure_mmhg: Pressure = 0.0
    reflection: Annotated[float, Field(ge=-1, le=1)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.reflection is None and self.resistance is None:
            raise ValueError("give resistance or reflection")
        if self.reflection is not None and len(self.model_fields_set) > 1:
            raise ValueError("a reflection takes no other key")
        if "r1" in self.model_fields_set and not self.compliance:
            raise ValueError("r1 parts the resistance at the compliance, and there is none")
        return self


class _Artery(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    nodes: tuple[int, int]
    length_mm: Annotated[float, plausible(0.1, 1e4, "mm")]
    diameter_mm: Annotated[
        list[Diameter], BeforeValidator(_as_list), Field(min_length=1, max_length=2)
    ]
    wave_speed_m_s: Annotated[float, plausible(0.3, 300, "m/s")] | None = None
    stiffness: Annotated[float, plausible(0.01, 100, "times the wall law")] = 1.0
    outlet: _Outlet | None = None


class _File(ElementKeys):
    format_version: Literal["1", 1] = 1
    blood: _Blood = _Blood()
    wall: _WallLaw = _WallLaw()
    heart: _Heart = _Heart()
    inflow: Annotated[dict[str, _Inflow], Field(min_length=1)]  # by the vessel whose start takes it
    arteries: Annotated[list[_Artery], Field(min_length=1, max_length=MAX_VESSELS)]


def read(content: Mapping[str, object], path: Path) -> Network:
    file = validated(_File, content, path)
    density = file.blood.density_kg_m3 * units.KG_M3
    vessels = tuple(_vessel(artery, file, density, path) for artery in file.arteries)
    inlets, period = _inlets(file, vessels, path)
    network = Network(
        vessels=vessels,
        outlets=_outlets(file, vessels, path),
        density=density,
        viscosity=file.blood.viscosity_pa_s * units.PA,
        period=period,
        linear_taper=True,
        inflow=Inflow(inlets, MAX_BEATS, tolerance=0.0),
        source=str(path),
        notes=_notes(file),
    )
    return with_elements(network, file, path)


def _notes(file: _File) -> tuple[str, ...]:
    law = sorted(file.wall.model_fields_set - {"reference_pressure_mmhg"})
    if law and all(artery.wave_speed_m_s for artery in file.arteries):
        return (f"Every artery has a wave speed, so these have no effect: {', '.join(law)}.",)
    return ()


def _vessel(artery: _Artery, file: _File, density: float, path: Path) -> Vessel:
    law = file.wall
    if artery.wave_speed_m_s:
        # beta = 2 rho c0^2
        wall = Wall(b=artery.stiffness * 2 * density * (artery.wave_speed_m_s * units.METRE) ** 2)
    elif law.k3_pa:
        scale = 4 / 3 * artery.stiffness * units.PA  # as in the closed loop
        wall = Wall(a=scale * law.k1_pa, a_rate=law.k2_per_m / units.METRE, b=scale * law.k3_pa)
    else:
        raise InputError(
            f"{path}: arteries.{artery.name}: give wave_speed_m_s, or wall.k3_pa for all"
        )
    return Vessel(
        artery.name,
        *artery.nodes,
        length=artery.length_mm * units.MM,
        radius_start=artery.diameter_mm[0] * units.MM / 2,
        radius_end=artery.diameter_mm[-1] * units.MM / 2,
        wall=wall,
        reference_pressure=law.reference_pressure_mmhg,
        friction_factor=file.blood.friction_factor,
    )


def _outlets(file: _File, vessels: tuple[Vessel, ...], path: Path) -> tuple[Outlet, ...]:
    degrees = node_degrees(vessels)
    outlets = []
    for index, artery in enumerate(file.arteries):
        if (keys := artery.outlet) is None:
            continue
        node = artery.nodes[1]
        if keys.reflection is not None and degrees[node] > 1:
            raise InputError(
                f"{path}: arteries.{artery.name}.outlet: a reflection needs a free end"
            )
        outlets.append(
            Outlet(
                vessel=index,
                node=node,
                resistance=keys.resistance or 0.0,
                proximal_share=None if keys.r1 == "impedance" else keys.r1,
                compliance=keys.compliance,
                pressure=keys.pressure_mmhg,
                reflection=keys.reflection,
            )
        )
    if not outlets:
        raise InputError(f"{path}: arteries: none has an outlet, so the inflow cannot leave")
    return tuple(outlets)


def _inlets(
    file: _File, vessels: tuple[Vessel, ...], path: Path
) -> tuple[tuple[Inlet, ...], float]:
    """And the period, from the heart rate or else from the inlet files."""
    starts = {vessel.name: vessel.start for vessel in vessels}
    inlets = []
    file_periods = []
    for name, keys in file.inflow.items():
        if name not in starts:
            raise InputError(f"{path}: inflow.{name}: no such artery{suggestion(name, starts)}")
        if keys.flow_ml_min:
            flows = [flow * units.ML_MIN for flow in (*keys.flow_ml_min, keys.flow_ml_min[0])]
            phases = np.linspace(0, 1, len(flows))
        else:
            waveform = read_waveform(path.parent / str(keys.file))
            flows = list(waveform.flows)
            phases = np.array(waveform.times) / waveform.times[-1]
            file_periods.append(waveform.times[-1])
        inlets.append(Inlet(starts[name], tuple(phases.tolist()), tuple(flows)))
    if rate := file.heart.rate_per_min:
        return tuple(inlets), 60 / rate
    if file_periods and np.ptp(file_periods) <= PERIODS_AGREE * file_periods[0]:
        return tuple(inlets), file_periods[0]
    if not file_periods and all(len(set(inlet.flow)) == 1 for inlet in inlets):
        return tuple(inlets), 1.0  # a steady flow fits any
    raise InputError(f"{path}: heart.rate_per_min: is required, as no inlet file gives one period")
