"""What if: other operations, other pressures, and unseen arteries that are or are not there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hemosim.cerebral import variables
from hemosim.network import Array
from hemosim.physics import stenosis
from uq.patients import calibration, propagation
from uq.patients.surgery import Case, increase_percent, mca, reopened

PRESENT_ACOA_MM = (
    1.0  # the least that counts as present; other unseen arteries are present from half their range
)

Result = tuple[Array, Any]  # the increase at one outlet, and which draws are matched


def _residual(case: Case, inputs: Array, percent: float) -> Array:
    """The operated stenosis widened to `percent`, keeping its length; a milder one stays as it is."""
    first = variables.INPUTS.index(f"{case.side}.{variables.STENOSIS_FIELDS[0]}")
    resistance, distal, ratio, kt = inputs[:, first : first + 4].T
    per_mm = stenosis.resistance_per_mm(
        distal * (1 - ratio / 100), distal, case.uncertainty.viscosity
    )
    staged, throat = inputs.copy(), distal * (1 - np.minimum(ratio, percent) / 100)
    case.uncertainty.set_stenosis(staged, case.side, throat, distal, resistance / per_mm, kt)
    return staged


def _variants(
    case: Case, values: Array, residuals: Sequence[float], changes: Sequence[float]
) -> dict[str, Result]:
    model, patient = case.model, case.uncertainty.patient
    before, targets = case.calibrated(values)
    operated = reopened(before.inputs, case.side)

    def result(
        after: Array, side: str = case.side, start: calibration.Calibration = before
    ) -> Result:
        return increase_percent(start, targets, after)[:, mca(side)], start.matched & np.isfinite(
            after[:, 0]
        )

    results = {"As planned": result(model.predict(operated)[0])}
    for percent in residuals:
        results[f"A residual stenosis of {percent:g} %"] = result(
            model.predict(_residual(case, before.inputs, percent))[0]
        )
    for change in changes:
        after = np.full_like(before.outputs, np.nan)
        after[before.matched] = calibration.at_pressure(
            model, operated[before.matched], targets[before.matched, -1] + change
        )
        results[f"Mean pressure {change:+g} mmHg after surgery"] = result(after)
    other = patient.stenoses.get(patient.other_side)
    if other and not other.occluded:
        first = reopened(before.inputs, patient.other_side)
        results[f"The {patient.other_side} side first: its own MCA"] = result(
            model.predict(first)[0], patient.other_side
        )
        # By the second operation, autoregulation has brought the flows back to what they were.
        between = calibration.calibrate(model, first, targets, case.floor)
        between = replace(between, matched=between.matched & before.matched)
        after = model.predict(reopened(between.inputs, case.side))[0]
        results[
            f"The {patient.other_side} side first: the {case.side} MCA at the second operation"
        ] = result(after, start=between)
    return results


def _summary(increase: Array, matched: Any, scrambled: bool) -> dict[str, Any]:
    median = float(np.median(increase[matched])) if matched.any() else None
    return propagation.risk(increase, matched, scrambled) | {
        "median_increase_percent": median,
        "draws": len(matched),
    }


def what_if(
    case: Case, values: Array, scrambled: bool, residuals: Sequence[float], changes: Sequence[float]
) -> dict[str, Any]:
    parts = case.in_chunks(
        lambda part: _variants(case, values[part], residuals, changes), len(values)
    )
    summaries = {}
    for name in parts[0]:
        increase, matched = map(np.concatenate, zip(*(part[name] for part in parts), strict=True))
        summaries[name] = _summary(increase, matched, scrambled)
    return summaries


def unseen(case: Case, values: Array, scrambled: bool) -> dict[str, Any]:
    """For each unseen artery, the risk if it is absent and if it is present."""
    results: dict[str, Any] = {}
    for quantity in case.uncertainty.drawn:
        if quantity.source != "unseen":
            continue
        artery = quantity.name.split(".")[0]
        least = PRESENT_ACOA_MM if artery == "acoa" else quantity.nominal
        results[artery] = {}
        for state, sizes in {
            "absent": (quantity.low, quantity.low),
            "present": (least, quantity.high),
        }.items():
            outcomes = case.outcomes(case.uncertainty.narrowed(values, quantity.name, *sizes))
            summary = _summary(outcomes.increase[:, mca(case.side)], outcomes.matched, scrambled)
            results[artery][state] = summary | {"diameter_mm": list(sizes)}
    return results
