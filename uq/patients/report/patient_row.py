"""From a patient and their result to their row of the cohort's table."""

from dataclasses import asdict, replace

from uq.patients.patient import OCCLUDED_PERCENT, Diameter, Patient, Stenosis, middle
from uq.patients.report import phrases
from uq.patients.report.cohort_rows import AssessedRow
from uq.patients.result import BayesianResult, PatientResult

HYPOPLASTIC_MM = 1.0  # the usual limit
OUTCOMES = {True: "yes", False: "no", None: None}


def row_of(patient: Patient, result: PatientResult, report: str) -> AssessedRow:
    risk = result.hyperperfusion
    increase = result.flow_increase_percent
    side = patient.operated_side
    row = AssessedRow(
        id=result.id,
        status=result.status,
        operated_side=side,
        probability=risk.probability,
        probability_low=risk.interval[0] if risk.interval else None,
        probability_high=risk.interval[1] if risk.interval else None,
        unmatched_share=result.draws.unmatched_share,
        probability_if_no_unmatched_crosses=risk.bounds[0],
        probability_if_all_unmatched_cross=risk.bounds[1],
        median_increase_percent=increase.median,
        low_increase_percent=increase.low,
        high_increase_percent=increase.high,
        nominal_increase_percent=result.nominal_increase_percent,
        observed_increase_percent=result.observed_increase_percent,
        most_influential=next(iter(result.decisive_measurements), None),
        assumed_inputs=result.assumed_inputs,
        answered_by=result.provenance.answered_by,
        report=report,
        conflicts=", ".join(result.conflicts),
        remarks=" ".join(result.remarks),
        date=result.provenance.date,
        outcome=OUTCOMES[patient.outcome],
        age=patient.age,
        mean_arterial_pressure_mmhg=patient.mean_arterial_pressure_mmhg,
        stenosis_percent=_grade(patient, result, side),
        stenosis_as_entered=_as_entered(patient.stenoses[side]),
        other_stenosis_percent=_grade(patient, result, patient.other_side),
        acoa=_finding(patient.diameters_mm.get("acoa")),
        operated_pcoa=_finding(patient.diameters_mm.get(f"{side[0]}_pcoa")),
        measured_asymmetry=patient.asymmetry,
        measured_reserve_percent=patient.reserve_percent,
        measured_stump_pressure_mmhg=patient.stump_pressure_mmhg,
        notes=patient.notes,
        method="paper",
        provenance=asdict(result.provenance),
        other_columns=patient.other_columns,
    )
    return _with_answers(row, result) if isinstance(result, BayesianResult) else row


def _with_answers(row: AssessedRow, result: BayesianResult) -> AssessedRow:
    return replace(
        row,
        predicted_reserve_percent=result.before.reserve_percent.median,
        predicted_stump_pressure_mmhg=result.clamp.stump_pressure_mmhg.median,
        clamp_mca_flow_percent=result.clamp.mca_flow_percent.median,
        recovered_increase_percent=result.recovered.increase_percent.median,
        safe_pressure_mmhg=result.safe_pressure.mmhg,
        paper_probability=None if result.paper.contradictory else result.paper.probability,
        which_side_first=result.which_side_first,
        next_test=next((test.test for test in result.next_test), None),
        effective_draws=round(result.draws.effective),
        method="bayesian",
    )


def _grade(patient: Patient, result: PatientResult, side: str) -> float:
    """By NASCET: as entered, or the middle of a range, or what the other entries imply."""
    lesion = patient.stenoses.get(side)
    if lesion is None:
        return 0.0
    if lesion.occluded:
        return OCCLUDED_PERCENT
    if lesion.ratio_percent:
        return middle(lesion.ratio_percent)
    if not lesion.throat_mm:
        return lesion.duplex_percent
    throat, distal = lesion.sizes_mm(result.inputs[f"{side[0]}_ica1.diameter_mm"].nominal)
    return 100 * (1 - throat / distal)


def _as_entered(lesion: Stenosis) -> str:
    if lesion.occluded:
        return "occluded"
    if lesion.ratio_percent:
        return f"{phrases.size(lesion.ratio_percent)} %"
    return f"{phrases.size(lesion.throat_mm)} mm" if lesion.throat_mm else "by duplex"


def _finding(diameter: Diameter | None) -> str | None:
    if diameter is None or isinstance(diameter, str):
        return diameter
    return "hypoplastic" if middle(diameter) < HYPOPLASTIC_MM else "present"
