"""The restenosis model as the function that Nikishova et al. (2018) study."""

import numpy as np

from hemosim import restenosis
from hemosim.distributions import Distribution, Uniform
from uq.simulators.description import UncertainFunction
from uq.simulators.function import Function

AREA = "area_mm2"
MAP = "smooth_muscle"
SHIFT = "shift_mm"
COVER = "cover"
DAILY = slice(None, None, 24 // restenosis.HOURS_APART)  # of a run's records
AXES = {
    AREA: {"day": restenosis.DAYS.tolist()},
    MAP: {"y_mm": restenosis.Y_MM.tolist(), "x_mm": restenosis.X_MM.tolist()},
    SHIFT: {},
    COVER: {"cover_day": restenosis.DAYS[DAILY].tolist()},
}


def outputs(
    velocity_m_s: float,
    depth_mm: float,
    regeneration_days: float,
    seed: int,
    scenario: int = 1,
    drug_dose: float = 0.0,
) -> dict[str, np.ndarray | float]:
    """One run: the neointima's area and cover day by day, and its final map and shift."""
    run = restenosis.simulate(
        velocity_m_s, depth_mm, regeneration_days, seed, scenario, drug_dose=drug_dose
    )
    return {
        AREA: run.area_mm2,
        MAP: run.smooth_muscle(),
        SHIFT: run.shift_mm,
        COVER: run.cover[DAILY],
    }


def model(scenario: int, drug_dose: float = 0.0) -> UncertainFunction:
    fixed = {"scenario": scenario, "drug_dose": drug_dose}
    function = Function(__name__, outputs.__name__, tuple(restenosis.RANGES), fixed)
    inputs: dict[str, Distribution] = {
        name: Uniform(*ends) for name, ends in restenosis.RANGES.items()
    }
    return UncertainFunction(function, inputs, {AREA: restenosis.RESTENOSIS_MM2})
