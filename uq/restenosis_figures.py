"""Figures 1 and 2 of Nikishova et al. (2018): the cells, and their endothelial cover."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.patches import Patch
from numpy.typing import NDArray

from hemosim import restenosis
from hemosim.io.pages import BLUE, GREY, PURPLE, RED, Picture, chart
from hemosim.restenosis import endothelium, stent
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, Agents, Kind
from uq.restenosis import AXES, COVER
from uq.simulators.analysis import Statistics

GROWING_DAY = 9  # chosen: every kind of cell is then at hand
# The colours are those that the paper describes. It draws no drug.
COLOURS = {
    "Strut": GREY,
    "Elastic lamina": RED,
    "Quiescent": "#f0a848",
    "Cycling, bare": "#7ddb6f",
    "Cycling, covered": "#14632e",
    "Stopped by nitric oxide": BLUE,
    "Stopped by the drug": PURPLE,
}


def states(agents: Agents) -> dict[str, NDArray[np.bool_]]:
    """Which agents have each of COLOURS."""
    kind = agents["kind"]
    cycling = kind == Kind.CYCLING
    return {
        "Strut": kind == Kind.STRUT,
        "Elastic lamina": kind == Kind.LAMINA,
        "Quiescent": np.isin(kind, [Kind.CONTRACTILE, Kind.CONTACT_INHIBITED]),
        "Cycling, bare": cycling & ~agents["covered"],
        "Cycling, covered": cycling & agents["covered"],
        "Stopped by nitric oxide": kind == Kind.NITRIC_OXIDE_INHIBITED,
        "Stopped by the drug": kind == Kind.DRUG_INHIBITED,
    }


def _draw(axis: Axes, agents: Agents, title: str) -> None:
    for state, chosen in states(agents).items():
        diameters = 2 * agents["radius"][chosen]
        discs = EllipseCollection(
            diameters,
            diameters,
            0,
            units="xy",
            offsets=np.column_stack([agents["x"][chosen], agents["y"][chosen]]),
            offset_transform=axis.transData,
            facecolors=COLOURS[state],
            edgecolors="white",
            linewidths=0.2,
            rasterized=True,  # thousands of paths would make the page large
        )
        axis.add_collection(discs)
    axis.set(title=title, xlim=(0, LENGTH), ylim=(-HALF_HEIGHT, HALF_HEIGHT), aspect="equal")


def cells(scenario: int, drug_dose: float, seed: int) -> Picture:
    """Makes a run, in the middle of the inputs' ranges."""
    velocity, depth, regeneration = (sum(ends) / 2 for ends in restenosis.RANGES.values())
    panels = {"Before stenting": stent.deploy(0.0, restenosis.DEFAULTS.max_hoop_strain)}
    for day in (0, GROWING_DAY, restenosis.LAST_DAY):
        run = restenosis.simulate(
            velocity, depth, regeneration, seed, scenario, drug_dose=drug_dose, last_day=day
        )
        panels[f"Day {day}"] = run.agents
    caption = (
        f"As the paper's Fig 1: one run of scenario {scenario}, at {velocity:g} m/s, a depth of "
        f"{depth:g} mm and full cover on day {regeneration:g}. Blood flows from left to right."
    )
    present = states(np.concatenate(list(panels.values())))
    legend = [Patch(color=COLOURS[state], label=state) for state in COLOURS if present[state].any()]
    with chart(caption, rows=2, columns=2, height=8.0, gap=0.2) as (picture, axes):
        for axis, (title, agents) in zip(axes, panels.items(), strict=True):
            _draw(axis, agents, title)
            axis.set(xlabel="x (mm)", ylabel="y (mm)")
        axes[0].legend(handles=legend, loc="center")
    return picture


def cover(reached: Mapping[int, Statistics]) -> Picture:
    """`reached` is by scenario."""
    (days,) = map(np.array, AXES[COVER].values())
    soonest, latest = restenosis.RANGES["regeneration_days"]
    caption = (
        f"As the paper's Fig 2: the band is the cover that is prescribed, complete after {soonest:g} "
        f"to {latest:g} days. The points are the share of the cells facing the blood that is "
        "covered: the mean of all runs, and one standard deviation either side."
    )
    with chart(caption, columns=len(reached)) as (picture, axes):
        for axis, (scenario, share) in zip(axes, reached.items(), strict=True):
            band = [100 * endothelium.coverage(days, scenario, end) for end in (latest, soonest)]
            axis.fill_between(days, *band, color=BLUE, alpha=0.25, label="Prescribed")
            axis.errorbar(
                days, 100 * share.mean, 100 * share.sd, fmt=".", color=RED, lw=0.8, label="Reached"
            )
            axis.set(title=f"Scenario {scenario}", xlabel="day", ylabel="Endothelial cover (%)")
            axis.legend(loc="lower right")
    return picture
