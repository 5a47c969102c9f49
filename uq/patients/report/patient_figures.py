"""The figures of a patient's page under the default method. Their captions are in its templates."""

from dataclasses import replace

import numpy as np

from hemosim.cerebral import variables
from hemosim.io.pages import AMBER, BLUE, GREY, HALF_WIDTH, RED, Picture, chart
from uq import sobol
from uq.patients import risk
from uq.patients.bayesian.assessment import Assessment
from uq.patients.report import circle, phrases, published, rounding
from uq.patients.result import BayesianResult, Flows
from uq.patients.surgery import THRESHOLD_PERCENT

# All sizes and limits here were chosen by eye.
COVER_HEIGHT = 1.25
SHOWN_INDICES = 8
DENSITY_LIMIT_PERCENT = 400  # the increase has a long tail, which would squeeze the rest


def chance(result: BayesianResult) -> Picture:
    probability = result.hyperperfusion.probability or 0.0
    low, high = published.RATE_PERCENT
    with chart("", height=COVER_HEIGHT, left=0.95, width=HALF_WIDTH, top=0.05) as (picture, axes):
        (axis,) = axes
        bars = axis.barh([1, 0], [100 * probability, high], height=0.6, color=[BLUE, "#d5d9df"])
        axis.barh(0, low, height=0.6, color=GREY)
        axis.bar_label(bars, [rounding.chance(probability), f"{low} to {high} %"], padding=4)
        axis.set_yticks([1, 0], ["This patient", "Published"])
        axis.set_xticks(range(0, 101, 25))
        axis.set(xlabel="Chance that flow doubles (%)", xlim=(0, max(100, 130 * probability)))
    return picture


def increase(assessment: Assessment) -> Picture:
    result = assessment.result
    values = assessment.inferred.increase_percent
    # Zero and the threshold are always in view.
    tail = min(float(np.percentile(values, 99)), DENSITY_LIMIT_PERCENT)
    median = float(np.median(values))
    low = min(float(np.percentile(values, 0.1)), 0.0)
    high = max(1.5 * THRESHOLD_PERCENT, tail, 1.5 * median)
    places, heights = (curve[::4] for curve in risk.density(values, low, high))
    with chart("", height=COVER_HEIGHT, left=0.15, width=HALF_WIDTH, top=0.2) as (picture, axes):
        (axis,) = axes
        axis.fill_between(places, heights, color=BLUE, alpha=0.45, linewidth=0)
        axis.fill_between(places, heights, where=places > THRESHOLD_PERCENT, color=RED, linewidth=0)
        axis.axvline(THRESHOLD_PERCENT, color=RED, linestyle="--", linewidth=1)
        above = axis.get_xaxis_transform()
        axis.text(THRESHOLD_PERCENT, 1.05, "doubled", color=RED, ha="center", transform=above)
        if result.observed_increase_percent is not None:
            axis.plot(result.observed_increase_percent, 0, "^", color=AMBER, ms=9, clip_on=False)
        axis.set(xlabel=f"Increase in the {result.operated_side} MCA territory (%)", yticks=[])
        axis.set_ylim(0, None)
        axis.margins(x=0.01)
        axis.spines.left.set_visible(False)
    return picture


def circles(assessment: Assessment) -> dict[str, Picture]:
    result = assessment.result
    side = result.operated_side[0]
    carotid = f"{side}_ica1"
    before = _arteries(assessment, result.before)
    clamped = _arteries(assessment, result.clamp)
    clamped[f"{side}_cca"] = replace(clamped[f"{side}_cca"], clamped=True)
    after = _arteries(assessment, result.after)
    after[carotid] = replace(after[carotid], narrowed=carotid in assessment.patient.lesions_percent)
    doubled = (result.flow_increase_percent.median or 0.0) > THRESHOLD_PERCENT
    after[f"{side}_mca"] = replace(after[f"{side}_mca"], doubled=doubled)
    return {
        "before": circle.picture("Before surgery", before),
        "clamped": circle.picture("Clamped", clamped),
        "after": circle.picture("Straight after", after),
    }


def _arteries(assessment: Assessment, state: Flows) -> dict[str, circle.Artery]:
    patient = assessment.patient
    inferred = assessment.inferred
    diameters = inferred.simulation.subjects.inputs[:, variables.DIAMETERS].mean(axis=0)
    narrowed = {f"{side[0]}_ica1" for side in patient.stenoses} | set(patient.lesions_percent)
    return {
        name: circle.Artery(
            diameter_mm=diameter,
            source=assessment.result.inputs[f"{name}.diameter_mm"].source,
            flow=state.flow_ml_min[name],
            narrowed=name in narrowed,
        )
        for name, diameter in zip(variables.ARTERIES, diameters, strict=True)
    }


def indices(parameters: dict[str, sobol.FactorIndices]) -> Picture:
    """Each name stands over its bar, so that the figure can be narrow."""
    names = sobol.ranking(parameters)[:SHOWN_INDICES]
    shown = [parameters[name] for name in names]
    totals = np.array([factor.total for factor in shown])
    upper_ends = np.array([factor.total_interval[1] for factor in shown])
    places = np.arange(len(names))
    with chart("", height=3.2, left=0.2, width=HALF_WIDTH, top=0.05) as (picture, (axis,)):
        errors = upper_ends - totals
        axis.barh(places, totals, 0.3, xerr=errors, color=BLUE, error_kw={"linewidth": 0.8})
        axis.plot([factor.first for factor in shown], places, "D", color=AMBER, ms=4, clip_on=False)
        for place, name in zip(places, names, strict=True):
            axis.text(0.01, place - 0.25, phrases.quantity(name))
        axis.set(xlabel="Share of the variance", yticks=[], ylim=(len(names) - 0.5, -0.8))
        axis.set_xlim(0, max(1.0, upper_ends.max()))
    return picture
