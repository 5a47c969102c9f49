"""The YAML format of openBF, read with the meaning that its keys are meant to have."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    AliasChoices,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from hemosim import units
from hemosim.errors import InputError
from hemosim.files import Strict, read_text, validated
from hemosim.formats.sizes import plausible
from hemosim.network import MAX_VESSELS, Inflow, Inlet, Network, Outlet, Vessel, Wall, node_degrees

MAX_INFLOW_M3_S = 0.01
MAX_CYCLES = MAX_LINE = 1000
# An inlet file digitised from a plot can step back in time by this share of the period.
TIME_JITTER = 0.005


# It starts with a number, or ends with one that has a fraction or an exponent.
_LIKE_DATA = re.compile(r"""^["']?[-+.]?\d|[\s;,]["']?[-+]?\d*([.,]|[.,]?\d*[eE][-+]?)\d+["']?$""")


def _switched_off(value: bool) -> bool:
    if value:
        raise ValueError("changes the physics and is not implemented; remove it or set it to false")
    return value


Radius = Annotated[float, plausible(2e-5, 0.05, "m")]
Pressure = Annotated[float, plausible(-1e4, 5e4, "Pa")]
Unsupported = Annotated[bool, AfterValidator(_switched_off)]


class _Vessel(Strict):
    label: str
    sn: int
    tn: int
    L: Annotated[float, plausible(1e-4, 20, "m")]
    E: Annotated[float, plausible(1e4, 1e9, "Pa")]
    R0: Radius | None = None
    Rp: Radius | None = None
    Rd: Radius | None = None
    h0: Annotated[float, plausible(1e-6, 0.01, "m")] | None = None
    Pext: Pressure = 0.0
    gamma_profile: PositiveFloat = Field(
        2, validation_alias=AliasChoices("gamma_profile", "gamma profile")
    )
    R1: NonNegativeFloat = 0.0
    R2: NonNegativeFloat = 0.0
    Cc: NonNegativeFloat = 0.0
    Pout: Pressure = 0.0
    Rt: Annotated[float, Field(ge=-1, le=1)] | None = None
    inlet_impedance_matching: Unsupported = False
    visco_elastic: Unsupported = Field(False, alias="visco-elastic")
    # These steer openBF's grid, start and output, and have no effect on the periodic solution.
    M: Any = None
    outlet: Any = None
    to_save: Any = None
    initial_flow: Any = None
    initial_pressure: Any = None

    @model_validator(mode="after")
    def _consistent(self) -> "_Vessel":
        if not (self.R0 or self.Rp):
            raise ValueError("needs a radius: R0, or Rp and Rd")
        if self.Rt and self.resistance:
            raise ValueError("has both Rt and a Windkessel; keep one")
        if 0 < self.resistance < 1e4:
            raise ValueError(f"R1 + R2 is {self.resistance:g} Pa s/m3; is it in another unit?")
        return self

    @property
    def resistance(self) -> float:
        return self.R1 + self.R2

    @property
    def has_outlet(self) -> bool:
        return self.resistance > 0 or self.Rt is not None


class _Blood(Strict):
    rho: Annotated[float, plausible(500, 2000, "kg/m3")]
    mu: Annotated[float, plausible(0, 0.1, "Pa s")]


class _Solver(Strict):
    cycles: Annotated[int, Field(ge=1, le=MAX_CYCLES)] = 100
    convergence_tolerance: NonNegativeFloat = 0.0
    Ccfl: Any = None
    jump: Any = None


class _File(Strict):
    project_name: str
    inlet_file: str | None = None
    blood: _Blood
    solver: _Solver = _Solver()
    network: Annotated[list[_Vessel], Field(min_length=1, max_length=MAX_VESSELS)]
    write_results: Any = None
    output_directory: Any = None


def read(content: dict[str, Any], path: Path) -> Network:
    file = validated(_File, content, path)
    vessels = tuple(_vessel(entry) for entry in file.network)
    degrees = node_degrees(vessels)

    def ends_at_start(entry: _Vessel) -> bool:
        """A terminal vessel may be drawn backwards. The first node is the inlet, by custom."""
        return degrees[entry.tn] > 1 and degrees[entry.sn] == 1 and entry.sn != min(degrees)

    outlets = tuple(
        _outlet(entry, index, entry.sn if ends_at_start(entry) else entry.tn)
        for index, entry in enumerate(file.network)
        # Rt = 0 is openBF's default, so on an inner vessel it says nothing.
        if entry.has_outlet and (entry.resistance or entry.Rt or degrees[entry.tn] == 1)
    )
    free = {node for node, degree in degrees.items() if degree == 1} - {o.node for o in outlets}
    inlets = free if len(free) == 1 else free & {vessel.start for vessel in vessels}
    if not inlets:
        raise InputError(f"{path}: network: no inlet; one vessel needs a free start with no outlet")
    time, flow = _read_inlet(path.parent / (file.inlet_file or f"{file.project_name}_inlet.dat"))
    phase = tuple(t / time[-1] for t in time)
    solver = file.solver
    return Network(
        vessels,
        outlets,
        density=file.blood.rho * units.KG_M3,
        viscosity=file.blood.mu * units.PA,
        period=time[-1],
        linear_taper=True,
        inflow=Inflow(
            tuple(Inlet(node, phase, flow) for node in sorted(inlets)),
            solver.cycles,
            solver.convergence_tolerance,
        ),
        source=str(path),
    )


def _vessel(entry: _Vessel) -> Vessel:
    modulus = 4 / 3 * entry.E * units.PA
    if entry.h0:
        wall = Wall(c=modulus * entry.h0 * units.METRE)
    else:  # h/r of Blanco et al. (2015), openBF's default
        wall = Wall(0.2802 * modulus, -505.3 / units.METRE, 0.1324 * modulus, -11.14 / units.METRE)
    start = entry.Rp or entry.R0 or math.nan
    return Vessel(
        entry.label,
        entry.sn,
        entry.tn,
        length=entry.L * units.METRE,
        radius_start=start * units.METRE,
        radius_end=(entry.Rd or start) * units.METRE,
        wall=wall,
        reference_pressure=entry.Pext * units.PA,
        friction_factor=2 * (entry.gamma_profile + 2),
    )


def _outlet(entry: _Vessel, vessel: int, node: int) -> Outlet:
    if not entry.resistance:
        return Outlet(vessel, node, reflection=entry.Rt)
    return Outlet(
        vessel,
        node,
        resistance=entry.resistance * units.PA / units.M3,
        proximal_share=entry.R1 / entry.resistance if entry.R2 else None,
        compliance=entry.Cc * units.M3 / units.PA,
        pressure=entry.Pout * units.PA,
    )


def _read_inlet(path: Path) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Two columns, time in s and flow in m3/s, after any lines of heading."""
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.partition("#")[0].strip(" \t;,")
        if len(line) > MAX_LINE:
            raise InputError(
                f"{path}: line {number}: longer than the limit of {MAX_LINE} characters"
            )
        if not line or not (rows or _LIKE_DATA.search(line)):
            continue
        cells = re.split(r"[\s;]+", line)
        cells = line.split(",") if len(cells) == 1 or ", " in line else cells
        try:
            time, flow = (float(cell.strip(" \"'").replace(",", ".")) for cell in cells)
        except ValueError:
            time = flow = math.nan
        if not math.isfinite(time + flow):
            raise InputError(
                f"{path}: line {number}: expected a time and a flow, not {line[:40]!r}"
            )
        rows.append([time, flow, number])
    if len(rows) < 2:
        raise InputError(f"{path}: needs at least two lines of time and flow")
    times, flows, lines = np.array(rows).T
    if not 0.05 <= times[-1] <= 30 or not 0 <= times[0] <= 0.05 * times[-1]:
        raise InputError(
            f"{path}: time runs from {times[0]:g} to {times[-1]:g}; expected one beat from 0, in s"
        )
    backwards = np.maximum.accumulate(times) - times > TIME_JITTER * times[-1]
    if backwards.any():
        raise InputError(f"{path}: line {lines[backwards][0]:.0f}: time runs backwards")
    if (peak := np.abs(flows).max()) > MAX_INFLOW_M3_S:
        raise InputError(f"{path}: the flow reaches {peak:g} m3/s; is it in another unit?")
    order = np.argsort(times, kind="stable")
    return tuple(times[order].tolist()), tuple((flows[order] * units.M3).tolist())
