"""The keys of openBF 1.x and 2.x and of jaxFlowSim, and which of them can stand together. In SI."""

import math
import re
from typing import Annotated, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from hemosim.formats.sizes import plausible
from hemosim.io.schema import Strict
from hemosim.network import MAX_VESSELS

MAX_CYCLES = 1000  # chosen, to bound the time of a run that never settles
# Far below any vascular bed's: a smaller figure is most likely in mmHg s/mL.
MIN_RESISTANCE_PA_S_M3 = 1e4
# The parabolic profile, as in openBF 2.x. openBF 1.x and jaxFlowSim assume 9.
DEFAULT_GAMMA = 2.0
# jaxFlowSim numbers the kinds of outlet that openBF names.
OUTLET_NUMBERS = {"1": "reflection", "2": "wk2", "3": "wk3"}


def _folded(key: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(key).strip().casefold())


class _Keys(Strict):
    """Spaces, hyphens and underscores in a key are alike, since the dialects differ in them."""

    SYNONYMS: ClassVar[dict[str, str]] = {}
    # These steer the other program's grid, start and output, not its periodic solution.
    WITHOUT_EFFECT: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _in_any_dialect(cls, content: object) -> object:
        if not isinstance(content, dict):
            return content
        known = {_folded(name): field.alias or name for name, field in cls.model_fields.items()}
        known |= cls.SYNONYMS
        spellings: dict[str, str] = {}
        for key in content:
            name = known.get(_folded(key), str(key))
            first = spellings.setdefault(name, key)
            if first != key:
                raise ValueError(f"{first} and {key} mean the same; keep one")
        return {name: content[key] for name, key in spellings.items()}

    @property
    def ignored(self) -> list[str]:
        return [name for name in self.WITHOUT_EFFECT if name in self.model_fields_set]


def _switched_off(value: float) -> float:
    if value:
        raise ValueError("changes the physics and is not implemented; remove it")
    return value


def _flow_inlet(kind: object) -> bool:
    if _folded(kind) not in ("q", "1"):
        raise ValueError(
            f"only a prescribed flow (Q, or 1 in jaxFlowSim) is implemented, not {str(kind)[:40]}"
        )
    return True


def _outlet_kind(kind: object) -> str:
    return OUTLET_NUMBERS.get(_folded(kind), _folded(kind))


def _no_slope(_: object) -> None:
    raise ValueError("is not implemented; give the taper as Rp and Rd, and the wall as E and h0")


Radius = Annotated[float, plausible(2e-5, 0.05, "m")]
Pressure = Annotated[float, plausible(-1e4, 5e4, "Pa")]
OutletKind = Annotated[Literal["wk2", "wk3", "reflection", "none"], BeforeValidator(_outlet_kind)]
Slope = Annotated[None, BeforeValidator(_no_slope)]


class VesselKeys(_Keys):
    WITHOUT_EFFECT = ("M", "to_save", "initial_flow", "initial_pressure", "inlet_number")

    label: str
    sn: int  # start node
    tn: int  # end node
    L: Annotated[float, plausible(1e-4, 20, "m")]
    R0: Radius | None = None  # of a vessel without taper
    Rp: Radius | None = None  # proximal
    Rd: Radius | None = None  # distal
    A0: Annotated[float, plausible(1e-9, 8e-3, "m2")] | None = None
    E: Annotated[float, plausible(1e4, 1e9, "Pa")] | None = None
    h0: Annotated[float, plausible(1e-6, 0.01, "m")] | None = None  # the wall's thickness
    beta: Annotated[float, plausible(1e3, 1e9, "Pa")] | None = None
    Pext: Pressure = 0.0  # at which the vessel has its stated radius
    gamma_profile: PositiveFloat = DEFAULT_GAMMA

    inlet: Annotated[bool, BeforeValidator(_flow_inlet)] = False
    inlet_file: str | None = None

    outlet: OutletKind = "none"
    R1: NonNegativeFloat = 0.0
    R2: NonNegativeFloat = 0.0
    Cc: NonNegativeFloat = 0.0  # the Windkessel's compliance
    Pout: Pressure = 0.0  # to which it drains
    Rt: Annotated[float, Field(ge=-1, le=1)] | None = None  # reflection coefficient
    inlet_impedance_matching: bool = False

    visco_elastic: Annotated[bool, AfterValidator(_switched_off)] = Field(
        False, alias="visco-elastic"
    )
    phi: Annotated[float, AfterValidator(_switched_off)] = 0.0  # the wall's viscosity in 1.x
    # Tapers of area and stiffness, which are known here only to be refused with advice.
    A_p: Slope = None
    A_s: Slope = None
    beta_p: Slope = None
    beta_s: Slope = None

    M: object = None
    to_save: object = None
    inlet_number: object = None
    initial_flow: float = 0.0
    initial_pressure: float = 0.0

    @property
    def radii(self) -> tuple[float, float]:
        start = self.Rp or self.R0 or math.sqrt((self.A0 or 0.0) / math.pi)
        return start, self.Rd or start

    @property
    def resistance(self) -> float:
        return self.R1 + self.R2

    @model_validator(mode="after")
    def _one_radius(self) -> "VesselKeys":
        if not self.radii[0]:
            raise ValueError("needs a radius: R0, or Rp and Rd")
        if self.A0 and (self.R0 or self.Rp):
            raise ValueError("has both A0 and a radius; keep one")
        if self.R0 and self.radii[0] != self.R0:
            raise ValueError("has both R0 and Rp, and they differ; keep one")
        return self

    @model_validator(mode="after")
    def _one_wall(self) -> "VesselKeys":
        if not (self.E or self.beta):
            raise ValueError("needs E, the wall's Young's modulus")
        if self.beta and (self.E or self.h0):
            raise ValueError("beta stands for E and h0; keep one or the other")
        return self

    @model_validator(mode="after")
    def _one_outlet(self) -> "VesselKeys":
        if self.resistance and (self.Rt or self.outlet == "reflection"):
            raise ValueError("has both a reflection and a Windkessel; keep one")
        if 0 < self.resistance < MIN_RESISTANCE_PA_S_M3:
            raise ValueError(f"R1 + R2 is {self.resistance:g} Pa s/m3; is it in another unit?")
        if self.outlet == "reflection" and self.Rt is None:
            raise ValueError("outlet: reflection needs Rt")
        if self.outlet in ("wk2", "wk3") and not self.resistance:
            raise ValueError(f"outlet: {self.outlet} needs R1")
        if self.outlet in ("wk2", "wk3") and "Cc" not in self.model_fields_set:
            raise ValueError(f"outlet: {self.outlet} needs Cc; 0 makes it a plain resistance")
        if self.outlet == "wk2" and self.R1 and self.R2:
            raise ValueError("outlet: wk2 has R1 as its whole resistance; remove R2, or use wk3")
        if self.outlet == "none" and "outlet" in self.model_fields_set and self.resistance:
            raise ValueError("has both outlet: none and a Windkessel; keep one")
        return self

    @model_validator(mode="after")
    def _no_stray_windkessel_keys(self) -> "VesselKeys":
        stray = [key for key in ("Cc", "Pout", "inlet_impedance_matching") if getattr(self, key)]
        if stray and not self.resistance:
            fix = "give R1, or remove it"
            if self.Pout and self.Rt is not None:
                fix = "an outlet with Rt rests at Pext, so set Pext on each vessel instead"
            raise ValueError(f"{' and '.join(stray)} would do nothing without a Windkessel; {fix}")
        return self


class BloodKeys(_Keys):
    rho: Annotated[float, plausible(500, 2000, "kg/m3")]
    mu: Annotated[float, plausible(0, 0.1, "Pa s")]


class SolverKeys(_Keys):
    WITHOUT_EFFECT = ("Ccfl", "jump", "num_snapshots", "conv_tol")

    cycles: Annotated[int, Field(ge=1, le=MAX_CYCLES)] = 100
    convergence_tolerance: NonNegativeFloat = 0.0
    Ccfl: object = None
    jump: object = None
    num_snapshots: object = None
    conv_tol: object = None


class FileKeys(_Keys):
    SYNONYMS = {"proj_name": "project_name"}
    WITHOUT_EFFECT = ("write_results", "output_directory", "results_folder")

    project_name: str
    inlet_file: str | None = None
    blood: BloodKeys
    solver: SolverKeys = SolverKeys()
    network: Annotated[list[VesselKeys], Field(min_length=1, max_length=MAX_VESSELS)]
    write_results: object = None
    output_directory: object = None
    results_folder: object = None
