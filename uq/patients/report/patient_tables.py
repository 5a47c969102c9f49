"""The rows of the tables on a patient's page under the default method."""

from dataclasses import asdict

import numpy as np
from markupsafe import Markup

from hemosim.cerebral import variables
from uq.patients.bayesian import summaries
from uq.patients.bayesian.assessment import Assessment
from uq.patients.patient import OCCLUDED_PERCENT, Patient, Size, Stenosis
from uq.patients.report import phrases, rounding
from uq.patients.result import (
    BayesianResult,
    InputRange,
    PatientResult,
    Scenario,
    Sensitivity,
    Summary,
)
from uq.patients.sensitivity import OUTPUTS
from uq.sobol import FactorIndices

Row = list[str]

SHOWN_TESTS = 8  # chosen: those after them remove next to nothing


def named_scenarios(result: PatientResult) -> dict[str, Scenario]:
    """Under either method: those asked for, then each unseen artery absent and present."""
    scenarios = dict(result.what_if)
    for artery, unseen in result.unseen.items():
        subject = f"The unseen {phrases.artery(artery)}"
        low, high = unseen.present.diameter_mm
        scenarios[f"{subject} is absent"] = unseen.absent
        scenarios[f"{subject} is present ({low:.2g} to {high:.2g} mm)"] = unseen.present
    return scenarios


def scenario_rows(result: BayesianResult) -> list[Row]:
    scenarios = named_scenarios(result)
    return [_scenario_row(name, scenario) for name, scenario in scenarios.items()]


def without_rows(result: BayesianResult) -> list[Row]:
    return [_scenario_row(phrases.quantity(key), answer) for key, answer in result.without.items()]


def _scenario_row(name: str, scenario: Scenario) -> Row:
    chance = rounding.chance(scenario.probability)
    return [name, chance, rounding.change(scenario.median_increase_percent)]


def next_test_rows(result: BayesianResult) -> list[Row]:
    return [
        [test.test, rounding.chance(test.variance_removed), _breakable(", ".join(test.keys))]
        for test in result.next_test[:SHOWN_TESTS]
    ]


def _breakable(keys: str) -> str:
    """A long key may break after a dot, and is still copied whole."""
    return Markup(".<wbr>").join(keys.split("."))


def measurement_rows(result: BayesianResult) -> list[Row]:
    return [
        [
            _with_unit(key),
            fit.measured if isinstance(fit.measured, str) else f"{fit.measured:g}",
            _spread(fit.simulated),
            "yes" if fit.agrees else "NO",
        ]
        for key, fit in result.measurements.items()
    ]


def flow_rows(result: BayesianResult) -> list[Row]:
    states = result.before, result.clamp, result.after, result.recovered
    rows = {
        name: [phrases.artery(name), *(rounding.amounts(each.flow_ml_min[name]) for each in states)]
        for name in variables.ARTERIES
    }
    # The model shuts the internal carotid alone, which to the brain is the same.
    rows[f"{result.operated_side[0]}_cca"][1 + states.index(result.clamp)] = "clamped"
    return list(rows.values())


def input_rows(assessment: Assessment) -> dict[str, list[Row]]:
    """Each quantity as entered and as drawn, among the `lesions`, `diameters` or `physiology`."""
    inferred = assessment.inferred
    quantities = inferred.simulation.subjects.quantities
    count = len(inferred.simulation.points)
    table = np.column_stack([np.broadcast_to(values, count) for values in quantities.values()])
    drawn = dict(zip(quantities, summaries.summaries(table[inferred.rows]), strict=True))
    rows: dict[str, list[Row]] = {"lesions": [], "diameters": [], "physiology": []}
    for name, entry in assessment.result.inputs.items():
        owner = name.split(".")[0]
        row = [_with_unit(name), _as_entered(entry), _range(entry), _spread(drawn[name])]
        if owner in variables.ARTERIES:
            row[0] = f"{phrases.artery(owner)}, {_length(assessment, owner)}"
            rows["diameters"].append(row)
        elif owner in (*variables.SIDES, "lesions"):
            rows["lesions"].append(row)
        else:
            del row[1]
            rows["physiology"].append(row)
    return rows


def _length(assessment: Assessment, artery: str) -> str:
    length = assessment.inferred.simulation.prior.lengths[variables.flow_of(artery)]
    mark = "" if artery in assessment.patient.lengths_mm else "*"
    return f"{length:g}{mark}{rounding.SPACE}mm long"


def _as_entered(entry: InputRange) -> str:
    if entry.source == "measured":
        return f"{entry.nominal:g}"
    if entry.source == "range":
        return phrases.size((entry.low, entry.high))
    return {"assumed": "ASSUMED", "model": "from the model"}.get(entry.source, entry.source)


def _range(entry: InputRange) -> str:
    if entry.low == entry.high:
        return "fixed"
    return f"{_short(entry.low)} to {_short(entry.high)}"


def _spread(summary: Summary) -> str:
    if summary.low == summary.high:
        return _short(summary.median)
    return f"{_short(summary.median)} ({_short(summary.low)} to {_short(summary.high)})"


def _short(value: float) -> str:
    """Two digits, or a whole number."""
    decimals = 0 if abs(value) >= 10 else 1 if abs(value) >= 1 else 2
    return f"{value:z.{decimals}f}"


def _with_unit(name: str) -> str:
    unit = phrases.unit(name)
    return f"{phrases.quantity(name)} ({unit})" if unit else phrases.quantity(name)


def stenosis_entries(side: str, lesion: Stenosis) -> list[str]:
    """All that was entered for it, like `left stenosis grade 70 to 99 %`."""
    if lesion.occluded:
        return [f"{side} carotid occluded"]
    entered = {f"{side}.{field}": value for field, value in asdict(lesion).items() if value}
    return [_entry(name, value) for name, value in entered.items()]


def lesion_entries(patient: Patient) -> list[str]:
    return [
        f"{phrases.artery(artery)} occluded"
        if percent == OCCLUDED_PERCENT
        else _entry(f"lesions.{artery}", percent)
        for artery, percent in patient.lesions_percent.items()
    ]


def _entry(name: str, value: Size) -> str:
    amount = f"{phrases.size(value)}{rounding.SPACE}{phrases.unit(name)}"
    return f"{phrases.plain_quantity(name)} {amount}".strip()


def group_rows(sensitivity: Sensitivity) -> list[Row]:
    """A row for each group, with a column for each output that has indices."""
    rows: dict[str, Row] = {}
    for indices in filter(None, map(sensitivity.of, OUTPUTS)):
        for group, factor in indices.groups.items():
            rows.setdefault(group, [group]).append(_total_index(factor))
    return list(rows.values())


def _total_index(factor: FactorIndices) -> str:
    half_width = factor.total_interval[1] - factor.total
    return f"{factor.total:.2f} ± {half_width:.2f}"
