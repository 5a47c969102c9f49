"""The restenosis study of Nikishova et al. (2018): its model, and its results beside theirs."""

from pathlib import Path

import numpy as np

from hemosim import restenosis
from hemosim.distributions import Uniform
from hemosim.io.pages import PageTable, Section
from uq.simulators.analysis import Summary
from uq.simulators.description import UncertainFunction
from uq.simulators.function import Function
from uq.simulators.results import Exceedance, StudyResults, with_error

AREA = "area_mm2"
MAP = "smooth_muscle"
AXES = {
    AREA: {"day": restenosis.DAYS.tolist()},
    MAP: {"y_mm": restenosis.Y_MM.tolist(), "x_mm": restenosis.X_MM.tolist()},
}

# The paper's results by scenario, in the order of the rows of `_comparison`.
ORDER = "regeneration_days, depth_mm, velocity_m_s"
PUBLISHED = {
    1: ["0.28", "0.07", "at most about 0.04", "under 10 %", ORDER],
    2: ["0.38", "0.09", "at most about 0.04", "near 50 %", ORDER],
}
RECOVERY = {1: "reaches 59 % by day 3, then the rest evenly", 2: "recovers evenly from the start"}


def outputs(
    velocity_m_s: float, depth_mm: float, regeneration_days: float, seed: int, scenario: int = 1
) -> dict[str, np.ndarray]:
    """One run: the neointima's area day by day, and the final map of smooth muscle."""
    run = restenosis.simulate(velocity_m_s, depth_mm, regeneration_days, seed, scenario)
    return {AREA: run.area_mm2, MAP: run.smooth_muscle()}


def model(scenario: int) -> UncertainFunction:
    threshold = {AREA: restenosis.RESTENOSIS_MM2}
    function = Function(
        __name__, outputs.__name__, tuple(restenosis.RANGES), {"scenario": scenario}
    )
    return UncertainFunction(
        function, {name: Uniform(*ends) for name, ends in restenosis.RANGES.items()}, threshold
    )


def _comparison(area: Summary, occurrence: Exceedance, scenario: int) -> Section:
    ours = {
        "Mean area, mm²": with_error(area.mean, area.mean_error),
        "Standard deviation, mm²": with_error(area.sd, area.sd_error),
        "Aleatory standard deviation, mm²": with_error(area.aleatory_sd, area.aleatory_sd_error),
        "Restenosis": str(occurrence),
        "Inputs by total index": ", ".join(area.ranking),
    }
    rows = [[*row, theirs] for row, theirs in zip(ours.items(), PUBLISHED[scenario], strict=True)]
    text = (
        f"The endothelium {RECOVERY[scenario]}. Restenosis is a neointima of more than half the "
        f"lumen's cross-section, {restenosis.RESTENOSIS_MM2:.2f} mm². The model is of a 1 mm pig "
        "artery in two dimensions, and says nothing of a patient. Its unpublished constants were "
        "calibrated to the mean area of scenario 1; every other figure is a test."
    )
    table = PageTable(["", "Here", "Nikishova et al. (2018)"], rows)
    return Section("Beside the paper", [text, table])


def write(folder: Path | str, results: StudyResults, scenario: int) -> str:
    """Returns the headline."""
    output = results.outputs[AREA]
    area = output.summary
    occurrence = output.exceedance
    assert area and occurrence  # it is a series, and `model` gives it a threshold

    # The study's answers stand at the top of result.json, beside the area's other statistics.
    stored = output.as_stored()
    answers = {
        "restenosis_probability": stored.pop("probability"),
        "restenosis_interval": stored.pop("probability_interval"),
        "sobol": stored.pop("sobol"),
    }
    numbers = {"scenario": scenario, AREA: stored, **answers}
    title = f"In-stent restenosis, scenario {scenario}"
    headline = (
        f"After {restenosis.DAYS[-1]:g} days the neointima has a mean area of {area.mean:.2f} mm², "
        f"with a standard deviation of {area.sd:.2f}. "
        f"Restenosis occurs in {occurrence} of runs.{results.redraws.caveat(results.samples)}"
    )
    results.write_as(folder, numbers, title, headline, _comparison(area, occurrence, scenario))
    return headline
