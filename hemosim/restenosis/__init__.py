"""`simulate`: in-stent restenosis in two dimensions, after Nikishova et al. (2018).

The paper is doi:10.1007/s13239-018-00372-4. docs/restenosis.md has the rules, their sources and
the calibration.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError, Rejected
from hemosim.network import Array
from hemosim.restenosis import growth, lumen, stent
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, LUMEN, Agents, Kind
from hemosim.restenosis.flow import Flow

# Raise it with any change to what a run gives: data sets of two versions are never mixed.
MODEL_VERSION = 1
# The paper's uncertain inputs. The limits of the depth, round its mean, are unverified.
RANGES = {
    "velocity_m_s": (0.432, 0.528),
    "depth_mm": (0.09, 0.13),
    "regeneration_days": (15.0, 23.0),
}
# What the model can take.
LIMITS = {
    "velocity_m_s": (0.1, 0.6),
    "depth_mm": (0, 0.14),
    "regeneration_days": (4, 30),
}
RESTENOSIS_MM2 = 0.5 * math.pi / 4 * LUMEN**2  # half of the healthy lumen

HOURS = 30 * 24
HOURS_APART = 6  # between records of the area
DAYS = np.arange(0, HOURS + 1, HOURS_APART) / 24
PIXEL_MM = 0.015  # of the map of cells: one radius
X_MM = np.arange(PIXEL_MM / 2, LENGTH, PIXEL_MM)
Y_MM = np.arange(PIXEL_MM / 2 - HALF_HEIGHT, HALF_HEIGHT, PIXEL_MM)


@dataclass(frozen=True)
class Settings:
    """The first is calibrated to scenario 1's mean area; the others are numerical."""

    max_hoop_strain: float = 0.04
    nodes_per_mm: int = 40
    hours_between_flows: int = 12
    force_tolerance: float = 5e-5


DEFAULTS = Settings()


@dataclass(frozen=True)
class Run:
    """The neointima's cross-section on each of DAYS, and the agents on the last."""

    area_mm2: Array
    agents: Agents

    def smooth_muscle(self) -> NDArray[np.bool_]:
        """Whether a muscle cell lies at each point of (Y_MM, X_MM)."""
        present = np.zeros((len(Y_MM), len(X_MM)), bool)
        cells = self.agents[self.agents["kind"] >= Kind.CONTRACTILE][:, None, None]
        offsets = np.arange(-2, 2)  # a cell reaches under two pixels from its centre
        rows = np.searchsorted(Y_MM, cells["y"]) + offsets[:, None]
        columns = np.searchsorted(X_MM, cells["x"]) + offsets
        rows = np.clip(rows, 0, len(Y_MM) - 1)
        columns = np.clip(columns, 0, len(X_MM) - 1)
        distance = np.hypot(X_MM[columns] - cells["x"], Y_MM[rows] - cells["y"])
        inside = distance < cells["radius"]
        rows, columns = np.broadcast_arrays(rows, columns)
        present[rows[inside], columns[inside]] = True
        return present


def _check(scenario: int, **inputs: float) -> None:
    if scenario not in (1, 2):
        raise InputError(f"scenario: {scenario} is not 1 or 2")
    for name, (low, high) in LIMITS.items():
        if not low <= inputs[name] <= high:
            raise InputError(f"{name}: {inputs[name]} is not from {low} to {high}")


def simulate(
    velocity_m_s: float,
    depth_mm: float,
    regeneration_days: float,
    seed: int,
    scenario: int = 1,
    settings: Settings = DEFAULTS,
) -> Run:
    """Thirty days after a bare stent. Raises Rejected if tissue or flow finds no steady state."""
    _check(
        scenario, velocity_m_s=velocity_m_s, depth_mm=depth_mm, regeneration_days=regeneration_days
    )
    stented = stent.deploy(depth_mm, settings.max_hoop_strain)
    tissue = growth.Tissue.from_agents(
        stented, np.random.default_rng(seed), settings.force_tolerance
    )
    total = len(stented)
    growth.injure(tissue, total)
    flow = Flow(velocity_m_s, settings.nodes_per_mm)
    days = np.arange(1, HOURS + 1) / 24
    coverages = growth.coverage(days, scenario, regeneration_days)
    lumen_areas = [lumen.area_mm2(tissue.outline)]
    shear_pa = np.empty_like(tissue.outline)

    grow = growth.grow.compiled_for(tissue, total, coverages, shear_pa)
    # The kernel runs for as long as neither a record nor a flow is due.
    step = math.gcd(HOURS_APART, settings.hours_between_flows)
    for hour in range(0, HOURS, step):
        # Once no cell cycles, nothing changes any more.
        if (tissue.agents["kind"][:total] == Kind.CYCLING).any():
            if hour % settings.hours_between_flows == 0:
                shear_pa[:] = flow.wall_shear_pa(tissue.outline)
            total = grow(tissue, total, coverages[hour : hour + step], shear_pa)
            if not total:
                raise Rejected("no_equilibrium")
        if (hour + step) % HOURS_APART == 0:
            lumen_areas.append(lumen.area_mm2(tissue.outline))
    neointima_mm2 = lumen_areas[0] - np.array(lumen_areas)
    return Run(neointima_mm2, tissue.agents[:total].copy())
