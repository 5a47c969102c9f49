"""The figures of a patient's report."""

from typing import Any

import numpy as np

from hemosim.cerebral import variables
from hemosim.io.pages import AMBER, BLUE, GREY, RED, Picture, chart
from uq.patients import propagation
from uq.patients.assessment import Assessment
from uq.patients.report import phrases
from uq.patients.surgery import THRESHOLD_PERCENT, mca

POINTS = 2500  # of the matched draws, in a scatter plot
SHOWN_INDICES = 10
# The patient's left half, from the start of each artery to its end, and where its label goes.
_COURSE = {
    "cca": ((5.6, -5.2), (5.6, -3.0), (6.5, -4.2)),
    "ica1": ((5.6, -3.0), (3.4, 0.0), (5.9, -1.3)),
    "ica2": ((3.4, 0.0), (3.2, 2.0), (4.3, 0.9)),
    "mca": ((3.2, 2.0), (6.8, 2.6), (5.3, 3.2)),
    "a1": ((3.2, 2.0), (1.0, 3.6), (1.6, 2.1)),
    "a2": ((1.0, 3.6), (1.3, 6.0), (2.2, 5.0)),
    "pcoa": ((3.4, 0.0), (1.8, -1.6), (1.7, -0.2)),
    "p1": ((0.0, -2.2), (1.8, -1.6), (0.7, -1.2)),
    "p2": ((1.8, -1.6), (3.9, -3.2), (3.2, -3.7)),
    "va": ((1.6, -5.6), (0.0, -4.2), (2.3, -5.0)),
    "acoa": ((-1.0, 3.6), (1.0, 3.6), (0.0, 4.4)),
    "ba": ((0.0, -4.2), (0.0, -2.2), (0.9, -3.3)),
}


def _course(artery: str) -> Any:
    return np.array(_COURSE[artery.split("_")[-1]]) * [-1 if artery.startswith("r_") else 1, 1]


def _draw_circle(
    axis: Any, assessment: Assessment, flows: Any, doubled: Any, narrowed: list[str]
) -> None:
    courses = np.array([_course(artery) for artery in variables.ARTERIES])
    for artery, (start, end, label), flow, flagged in zip(
        variables.ARTERIES, courses, flows, doubled, strict=True
    ):
        size = assessment.uncertainty.quantities[f"{artery}.diameter_mm"]
        missing = size.source in ("absent", "unseen")
        colour = RED if flagged else "#c3c8cf" if size.source == "assumed" or missing else "#7fb0d6"
        style = (
            {"linewidth": 3, "linestyle": (0, (0.7, 0.7)), "color": GREY}
            if missing
            else {"linewidth": 1.9 * size.nominal, "color": colour}
        )
        axis.plot(*zip(start, end, strict=True), solid_capstyle="round", **style)
        axis.text(*label, f"{abs(flow):.0f}", ha="center", va="center", fontsize=8)
    along = (courses[:, 1] - courses[:, 0]) * np.sign(flows)[:, None]
    along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-9)
    moving = np.abs(flows) >= 0.5
    axis.quiver(
        *courses[moving, :2].mean(axis=1).T,
        *along[moving].T,
        pivot="mid",
        scale=22,
        width=0.005,
        headwidth=5,
        zorder=3,
    )
    for side in narrowed:
        start, end, _ = _course(f"{side[0]}_ica1")
        axis.plot(
            *(0.85 * start + 0.15 * end),
            "X",
            color=AMBER,
            markersize=13,
            markeredgecolor="white",
            zorder=4,
        )
    for side, x in (("right", -6.0), ("left", 6.0)):
        axis.text(x, 5.6, side, ha="center", color=GREY)
        axis.text(1.13 * x, 1.8, "MCA", ha="center", color=GREY, fontsize=7)
        axis.text(x, -6.2, "carotid", ha="center", color=GREY, fontsize=7)
    axis.set(xlim=(-7.2, 7.2), ylim=(-6.4, 6.4))
    axis.set_axis_off()


def circle(assessment: Assessment) -> Picture:
    nominal, outcomes, patient = (
        assessment.result["nominal"],
        assessment.draws.outcomes,
        assessment.uncertainty.patient,
    )
    if nominal:
        before, after = (
            np.array(list(nominal[f"{when}operative_flow_ml_min"].values()))
            for when in ("pre", "post")
        )
    else:
        before, after = (
            np.median(flows[outcomes.matched], axis=0)
            for flows in (outcomes.before, outcomes.after)
        )
    doubled = np.isin(variables.ARTERIES, variables.OUTLETS) & (after > 2 * before)
    caption = (
        "Mean flows in mL/min, "
        f"{'with the values as measured' if nominal else 'as medians over the matched draws'}. "
        "Front is up. Widths follow the diameters; grey arteries have assumed sizes, dotted ones "
        "are absent or unseen, "
        "a cross marks a stenosis, and red an outlet whose flow more than doubles."
    )
    with chart(caption, columns=2, height=3.9, left=0.1) as (picture, axes):
        _draw_circle(axes[0], assessment, before, np.zeros_like(doubled), list(patient.stenoses))
        _draw_circle(
            axes[1],
            assessment,
            after,
            doubled,
            [s for s in patient.stenoses if s != patient.operated_side],
        )
        axes[0].set_title("Before surgery")
        axes[1].set_title("After surgery")
    return picture


def _increases(assessment: Assessment) -> Any:
    outcomes = assessment.draws.outcomes
    return outcomes.increase[outcomes.matched, mca(assessment.result["operated_side"])]


def density(assessment: Assessment) -> Picture:
    result, increase = assessment.result, _increases(assessment)
    high = max(1.2 * THRESHOLD_PERCENT, min(np.percentile(increase, 99.5), 500))
    places, heights = propagation.density(
        increase, min(float(increase.min()), 0.0) - 2, float(high)
    )
    with chart("Probability density of the flow increase over the matched draws.", height=2.5) as (
        picture,
        (axis,),
    ):
        axis.fill_between(places, heights, color=BLUE, alpha=0.35, linewidth=0)
        axis.fill_between(places, heights, where=places > THRESHOLD_PERCENT, color=RED, linewidth=0)
        axis.plot(places, heights, color=BLUE)
        axis.axvline(
            THRESHOLD_PERCENT, color=RED, linestyle="--", linewidth=1, label="flow doubles"
        )
        if result["nominal"]:
            value = result["nominal"]["flow_increase_percent"][f"{result['operated_side'][0]}_mca"]
            axis.plot(
                value, 0, "^", color="black", clip_on=False, zorder=3, label="values as measured"
            )
        if result["observed_increase_percent"] is not None:
            axis.axvline(result["observed_increase_percent"], color=AMBER, label="observed")
        axis.set(
            xlabel=f"Flow increase in the {result['operated_side']} MCA (%)",
            ylabel="Density (per point)",
            ylim=(0, None),
        )
        axis.legend()
    return picture


def collaterals(assessment: Assessment) -> Picture:
    uncertainty, outcomes, side = (
        assessment.uncertainty,
        assessment.draws.outcomes,
        assessment.result["operated_side"],
    )
    rows = np.flatnonzero(outcomes.matched)[:POINTS]
    inputs, increase = (
        uncertainty.realise(assessment.draws.values[rows])[0],
        outcomes.increase[rows, mca(side)],
    )
    acoa, pcoa = variables.flow_of("acoa"), variables.flow_of(f"{side[0]}_pcoa")
    front, rear, rise = (
        "ACoA diameter (mm)",
        f"{side.capitalize()} PCoA diameter (mm)",
        "Flow increase (%)",
    )
    towards = "Flow to the operated side (mL/min)"
    panels = [
        (
            outcomes.resistances[rows, mca(side)],
            increase,
            "MCA outlet resistance (mmHg s/mL)",
            rise,
        ),
        (inputs[:, acoa], increase, front, rise),
        (inputs[:, pcoa], increase, rear, rise),
        (inputs[:, acoa], inputs[:, pcoa], front, rear),
        (
            inputs[:, acoa],
            outcomes.before[rows, acoa] * (1 if side == "left" else -1),
            front,
            towards,
        ),
        (inputs[:, pcoa], -outcomes.before[rows, pcoa], rear, towards),
    ]
    caption = f"{len(rows)} matched draws, red where the flow doubles. Collateral flows are before surgery."
    with chart(caption, rows=2, columns=3, height=4.8) as (picture, axes):
        for axis, (x, y, across, up) in zip(axes, panels, strict=True):
            for chosen, colour in (
                (increase <= THRESHOLD_PERCENT, BLUE),
                (increase > THRESHOLD_PERCENT, RED),
            ):
                axis.plot(
                    x[chosen],
                    y[chosen],
                    ".",
                    markersize=2.5,
                    markeredgewidth=0,
                    color=colour,
                    rasterized=True,
                )
            axis.set_xlabel(across, fontsize=8)
            axis.set_ylabel(up, fontsize=8)
            axis.locator_params(nbins=4)
            if up == rise and increase.max() > 400:
                axis.set_ylim(min(increase.min(), 0), 400)
    return picture


def indices(parameters: dict[str, Any], caption: str) -> Picture:
    names = sorted(parameters, key=lambda name: -parameters[name]["total"])[:SHOWN_INDICES]
    with chart(caption, height=0.8 + 0.22 * len(names), left=2.3) as (picture, (axis,)):
        for kind, label, shift, colour in (
            ("total", "total", -0.19, BLUE),
            ("first", "first order", 0.19, "#a9c9e3"),
        ):
            values = np.array([parameters[name][kind] for name in names])
            reach = np.array([parameters[name][f"{kind}_interval"][1] for name in names]) - values
            axis.barh(
                np.arange(len(names)) + shift,
                values,
                0.38,
                xerr=reach,
                color=colour,
                label=label,
                error_kw={"linewidth": 0.8},
            )
        axis.set_yticks(range(len(names)), map(phrases.quantity, names))
        axis.set(xlabel="Share of the variance, with 95 % intervals", ylim=(len(names) - 0.4, -0.6))
        axis.legend(loc="lower right")
    return picture
