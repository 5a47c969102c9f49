"""`simulate`: in-stent restenosis in two dimensions, after Nikishova et al. (2018).

The paper is doi:10.1007/s13239-018-00372-4. docs/restenosis.md has the rules, their sources and
the calibration.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError, Rejected
from hemosim.network import Array
from hemosim.restenosis import drug, endothelium, growth, lumen, stent
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, LUMEN, Agents, Kind
from hemosim.restenosis.flow import Flow

# Raise it with any change to what a run gives: data sets of two versions are never mixed.
MODEL_VERSION = 2
# The paper's uncertain inputs. The limits of the depth, round its mean, are unverified.
RANGES = {
    "velocity_m_s": (0.432, 0.528),
    "depth_mm": (0.09, 0.13),
    "regeneration_days": (15.0, 23.0),
}
LAST_DAY = 30
# What the model can take. The highest dose is chosen: it is far past the end of all growth.
LIMITS = {
    "velocity_m_s": (0.1, 0.6),
    "depth_mm": (0, 0.14),
    "regeneration_days": (4, 30),
    "drug_dose": (0, 1000),
    "last_day": (0, LAST_DAY),
}
RESTENOSIS_MM2 = 0.5 * math.pi / 4 * LUMEN**2  # half of the healthy lumen

HOURS = LAST_DAY * 24
HOURS_APART = 6  # between records
DAYS = np.arange(0, HOURS + 1, HOURS_APART) / 24
PIXEL_MM = 0.015  # of the map of cells: one radius
X_MM = np.arange(PIXEL_MM / 2, LENGTH, PIXEL_MM)
Y_MM = np.arange(PIXEL_MM / 2 - HALF_HEIGHT, HALF_HEIGHT, PIXEL_MM)


@dataclass(frozen=True)
class Settings:
    """Those marked as fitted were set on scenario 1 alone; the others are numerical."""

    max_hoop_strain: float = 0.04  # fitted: past it the lamina tears
    nodes_per_mm: int = 40
    hours_between_flows: int = 12
    force_tolerance: float = 5e-5
    max_contacts: int = 5  # fitted: a cell on a flat surface has four, and a packed one six
    inhibiting_shear_pa: float = 5.0  # fitted: the healthy artery has 11.5


DEFAULTS = Settings()


@dataclass(frozen=True)
class Run:
    """The series end on the run's last day.

    area_mm2  the neointima's cross-section on each of DAYS
    agents    at the end
    cover     the share of the exposed cells that has endothelium, on each of DAYS
    shift_mm  how far downstream of the strut the neointima's centroid lies at the end
    """

    area_mm2: Array
    agents: Agents
    cover: Array = field(default_factory=lambda: np.empty(0))
    shift_mm: float = 0.0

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
    *,
    drug_dose: float = 0.0,
    last_day: int = LAST_DAY,
) -> Run:
    """The days after stenting. Raises Rejected if tissue or flow finds no steady state.

    `drug_dose` is the concentration on the struts, over that which stops a cell: 0 for bare metal.
    """
    _check(
        scenario,
        velocity_m_s=velocity_m_s,
        depth_mm=depth_mm,
        regeneration_days=regeneration_days,
        drug_dose=drug_dose,
        last_day=last_day,
    )
    stented = stent.deploy(depth_mm, settings.max_hoop_strain)
    limits = growth.Limits(settings.max_contacts, settings.inhibiting_shear_pa)
    random = np.random.default_rng(seed)
    tissue = growth.Tissue.from_agents(stented, random, limits, settings.force_tolerance)
    total = len(stented)
    growth.injure(tissue, total)
    agents = tissue.agents[:total]
    flow = Flow(velocity_m_s, settings.nodes_per_mm)
    days = np.arange(1, HOURS + 1) / 24
    coverages = endothelium.coverage(days, scenario, regeneration_days)
    stented_outline = tissue.outline.copy()
    lumen_areas = [lumen.area_mm2(tissue.outline)]
    cover = [endothelium.covered_share(agents)]
    shear_pa = np.zeros_like(tissue.outline)

    grow = growth.grow.compiled_for(tissue, total, coverages, shear_pa)
    # The kernel runs for as long as neither a record nor a flow is due.
    step = math.gcd(HOURS_APART, settings.hours_between_flows)
    for hour in range(0, round(24 * last_day), step):
        # Once no cell cycles, neither the flow nor the drug has anything to act on.
        if hour % settings.hours_between_flows == 0 and (agents["kind"] == Kind.CYCLING).any():
            shear_pa[:] = flow.wall_shear_pa(tissue.outline)
            if drug_dose:
                agents["drug"] = drug_dose * drug.at_agents(agents, tissue.outline)
        total = grow(tissue, total, coverages[hour : hour + step], shear_pa)
        if not total:
            raise Rejected("no_equilibrium")
        agents = tissue.agents[:total]
        if (hour + step) % HOURS_APART == 0:
            lumen_areas.append(lumen.area_mm2(tissue.outline))
            cover.append(endothelium.covered_share(agents))
    neointima_mm2 = lumen_areas[0] - np.array(lumen_areas)
    shift_mm = lumen.shift_mm(stented_outline, tissue.outline)
    return Run(neointima_mm2, agents.copy(), np.array(cover), shift_mm)
