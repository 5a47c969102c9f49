"""A patient's page under the default method."""

from hemosim.cerebral import variables
from uq.patients.bayesian.assessment import Assessment
from uq.patients.patient import (
    DEFAULT_INFLOW_MODALITY,
    DEFAULT_OUTFLOW_MODALITY,
    DEFAULT_PIXEL_MM,
    Patient,
)
from uq.patients.report import patient_figures, patient_tables, phrases, prose
from uq.patients.sensitivity import CAP_PERCENT


def page_of(assessment: Assessment) -> prose.Page:
    patient = assessment.patient
    unmeasured = [name for name in variables.ARTERIES if name not in patient.diameters_mm]
    side = patient.operated_side[0]
    collaterals = ["acoa", f"{side}_a1", f"{side}_pcoa"]
    return prose.page_of(
        "patient/patient.html",
        assessment=assessment,
        result=assessment.result,
        patient=patient,
        figures=patient_figures,
        tables=patient_tables,
        unmeasured=unmeasured,
        unmeasured_collaterals=[name for name in collaterals if name in unmeasured],
        modalities=_modalities(patient),
        cap_percent=CAP_PERCENT,
        default_pixel_mm=DEFAULT_PIXEL_MM,
    )


def _modalities(patient: Patient) -> list[tuple[str, str, bool]]:
    """For each kind of flow that was entered: its name, how it was measured, and if that is assumed."""
    kinds = [
        ("inflows", patient.inflow_ml_min, patient.inflow_modality, DEFAULT_INFLOW_MODALITY),
        ("outflows", patient.outflow_ml_min, patient.outflow_modality, DEFAULT_OUTFLOW_MODALITY),
        ("flows in arteries", patient.flow_ml_min, patient.flow_modality, DEFAULT_INFLOW_MODALITY),
    ]
    return [
        (kind, phrases.MODALITIES.get(modality or default, str(modality)), modality is None)
        for kind, flows, modality, default in kinds
        if flows
    ]
