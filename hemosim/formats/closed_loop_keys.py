"""The keys of our closed-loop file, and the values that each may take. In clinical units."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from hemosim.formats.elements import ElementKeys
from hemosim.formats.sizes import plausible
from hemosim.io.schema import Strict
from hemosim.network import MAX_VESSELS

Diameter = Annotated[float, plausible(0.1, 60, "mm")]
# Of the 0D loop, in mmHg, mL and s. They are far wider than any body needs.
Positive = Annotated[float, plausible(1e-6, 1e6, "in mmHg, mL and s")]
NonNegative = Annotated[float, plausible(0, 1e6, "in mmHg, mL and s")]
Fraction = Annotated[float, Field(ge=0.001, lt=1)]


class BloodKeys(Strict):
    density_kg_m3: Annotated[float, plausible(800, 1500, "kg/m3")]
    viscosity_pa_s: Annotated[float, plausible(0.0005, 0.05, "Pa s")]
    friction_factor: Annotated[float, plausible(1, 200, "(8 is Poiseuille's)")]
    stressed_volume_ml: Annotated[float, plausible(200, 3000, "mL")]


class WallKeys(Strict):
    """E h / r = k1 exp(k2 r) + k3, at the reference pressure."""

    reference_pressure_mmhg: Annotated[float, plausible(0, 200, "mmHg")]
    k1_pa: Annotated[float, plausible(0, 1e9, "Pa")]
    k2_per_m: Annotated[float, plausible(-1e5, 100, "a metre")]
    k3_pa: Annotated[float, plausible(1e3, 1e8, "Pa")]
    max_wave_speed_m_s: Annotated[float, plausible(2, 1000, "m/s")]


def _stays_positive(polynomial: tuple[float, ...]) -> tuple[float, ...]:
    """For a polynomial in age, which scales a size or a wave speed."""
    with np.errstate(all="ignore"):
        values = np.polynomial.polynomial.polyval(np.arange(18.0, 106.0), polynomial)
        if not 0 < values.max() < 100 * values.min() < math.inf:
            raise ValueError("must stay positive, and within a factor of 100, from age 18 to 105")
    return polynomial


class AgeingKeys(Strict):
    aortic_radius: Annotated[tuple[float, float], AfterValidator(_stays_positive)]
    wave_speed: dict[str, Annotated[tuple[float, float, float], AfterValidator(_stays_positive)]]


class OutletKeys(Strict):
    resistance: Annotated[float, plausible(0.01, 1e5, "mmHg s/mL")]
    compliance: Annotated[float, plausible(1e-6, 10, "mL/mmHg")]
    inertance: Annotated[float, plausible(1e-4, 10, "mmHg s2/mL")]
    r1: Literal["impedance"] | Fraction  # the proximal share of the resistance
    drains_to: Literal["upper", "lower"]


class ArteryKeys(Strict):
    name: str
    nodes: tuple[int, int]
    length_mm: Annotated[float, plausible(1, 2000, "mm")]
    diameter_mm: tuple[Diameter, Diameter]  # at its start and its end
    stiffness: Annotated[float, plausible(0.05, 50, "times the wall law")]
    ageing: str | None = None  # a group of `AgeingKeys.wave_speed`
    dilates: bool = False  # with age, by `AgeingKeys.aortic_radius`
    outlet: OutletKeys | None = None


class OutflowKeys(Strict):
    resistance: Positive
    inertance: Positive


class ChamberKeys(OutflowKeys):
    active_elastance: NonNegative
    passive_elastance: Positive
    valve_loss: NonNegative


class RootKeys(Strict):
    elastance: Positive
    volume_scale: Positive
    damping: NonNegative


class LungKeys(RootKeys, OutflowKeys):
    name: str


class VeinKeys(OutflowKeys):
    name: str
    compliance: Positive
    damping: NonNegative
    in_thorax: bool = False


class HeartKeys(Strict):
    rate_per_min: Annotated[float, plausible(30, 200, "beats a minute")]
    # These four mean what they do in `network.Loop`.
    ventricle_peak: Fraction
    ventricle_relaxation: Fraction
    atrium_onset: Fraction
    atrium_peak: Fraction
    strain_rate_factor: NonNegative
    thorax_pressure_mmhg: Annotated[float, plausible(-20, 20, "mmHg")]
    right_atrium: ChamberKeys
    right_ventricle: ChamberKeys
    left_atrium: ChamberKeys
    left_ventricle: ChamberKeys
    aortic_root: RootKeys


class FileKeys(ElementKeys):
    format_version: Literal["1"]
    blood: BloodKeys
    wall: WallKeys
    ageing: AgeingKeys
    heart: HeartKeys
    lungs: Annotated[list[LungKeys], Field(min_length=1)]
    upper: Annotated[list[VeinKeys], Field(min_length=1)]
    lower: Annotated[list[VeinKeys], Field(min_length=1)]
    arteries: Annotated[list[ArteryKeys], Field(min_length=1, max_length=MAX_VESSELS)]
