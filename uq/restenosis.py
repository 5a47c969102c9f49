"""The restenosis study of Nikishova et al. (2018): its model, and its results beside theirs."""

from pathlib import Path
from typing import Any

from hemosim import restenosis
from hemosim.io.pages import PageTable, Section
from uq.simulators import results
from uq.simulators.description import UncertainFunction
from uq.simulators.function import Function

AREA, MAP = "area_mm2", "smooth_muscle"
AXES = {
    AREA: {"day": restenosis.DAYS.tolist()},
    MAP: {"y_mm": restenosis.Y_MM.tolist(), "x_mm": restenosis.X_MM.tolist()},
}
ORDER = "regeneration_days, depth_mm, velocity_m_s"
PUBLISHED = {
    1: ["0.28", "0.07", "at most about 0.04", "under 10 %", ORDER],
    2: ["0.38", "0.09", "at most about 0.04", "near 50 %", ORDER],
}
RECOVERY = {1: "reaches 59 % by day 3, then the rest evenly", 2: "recovers evenly from the start"}


def outputs(
    velocity_m_s: float, depth_mm: float, regeneration_days: float, seed: int, scenario: int = 1
) -> dict[str, Any]:
    run = restenosis.simulate(velocity_m_s, depth_mm, regeneration_days, seed, scenario)
    return {AREA: run.area_mm2, MAP: run.smooth_muscle()}


def model(scenario: int) -> UncertainFunction:
    threshold = {AREA: restenosis.RESTENOSIS_MM2}
    function = Function(
        __name__, outputs.__name__, tuple(restenosis.RANGES), {"scenario": scenario}
    )
    return UncertainFunction(function, restenosis.RANGES, threshold)


def _comparison(area: dict[str, Any], scenario: int) -> Section:
    ours = {
        "Mean area, mm²": results.with_error(area, "mean"),
        "Standard deviation, mm²": results.with_error(area, "sd"),
        "Aleatory standard deviation, mm²": results.with_error(area, "aleatory_sd"),
        "Restenosis": results.chance(area),
        "Inputs by total index": ", ".join(results.ranking(area)),
    }
    rows = [[*row, theirs] for row, theirs in zip(ours.items(), PUBLISHED[scenario], strict=True)]
    text = (
        f"The endothelium {RECOVERY[scenario]}. Restenosis is a neointima of more than half the "
        f"lumen's cross-section, {restenosis.RESTENOSIS_MM2:.2f} mm². The model is of a 1 mm pig "
        "artery in two dimensions, and says nothing of a patient. Its unpublished constants were "
        "calibrated to the mean area of scenario 1; every other figure is a test."
    )
    return Section(
        "Beside the paper", [text, PageTable(["", "Here", "Nikishova et al. (2018)"], rows)]
    )


def write(folder: Path, found: results.StudyResults, scenario: int) -> str:
    """Returns the headline."""
    area = found.outputs[AREA].summary or {}
    lifted = {
        "probability": "restenosis_probability",
        "probability_interval": "restenosis_interval",
        "sobol": "sobol",
    }
    numbers = {"scenario": scenario, AREA: {key: x for key, x in area.items() if key not in lifted}}
    numbers |= {name: area[key] for key, name in lifted.items()}
    headline = (
        f"After {restenosis.DAYS[-1]:g} days the neointima has a mean area of {area['mean']:.2f} mm², "
        f"with a standard deviation of {area['sd']:.2f}. Restenosis occurs in {results.chance(area)} "
        f"of runs.{found.redraws.caveat(found.samples)}"
    )
    title = f"In-stent restenosis, scenario {scenario}"
    found.write(folder, numbers, title, headline, _comparison(area, scenario))
    return headline
