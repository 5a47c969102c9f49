"""One patient from their record, whose values are checked against each other on the way."""

import math

from hemosim.cerebral import variables
from uq.patients import words
from uq.patients.fields import CUFF, DIASTOLIC, MEAN, OPERATED_SIDE, SYSTOLIC
from uq.patients.flows import flows_of
from uq.patients.patient import Diameter, Patient, Stenosis, ends
from uq.patients.record import Record
from uq.patients.report import phrases
from uq.patients.stenoses import carotid_stenosis, other_lesions


def _split_cuff(record: Record) -> None:
    """150/85 becomes the systolic and the diastolic pressure."""
    for key, pressure in zip((SYSTOLIC, DIASTOLIC), record.values.get(CUFF, ()), strict=False):
        if key not in record.values:
            record.entered_as[key] = CUFF
        if record.values.setdefault(key, pressure) != pressure:
            record.fault(CUFF, f"differs from {key}; give one of them")


def _mean_pressure(record: Record) -> float:
    """As entered, or from the cuff's two readings. It means nothing if a fault was recorded."""
    mean = record.values.get(MEAN, math.nan)
    systolic = record.values.get(SYSTOLIC)
    diastolic = record.values.get(DIASTOLIC)
    if not record.clean(SYSTOLIC, DIASTOLIC, CUFF):
        return mean
    if systolic and diastolic and systolic <= diastolic:
        record.fault(SYSTOLIC, f"must be above {DIASTOLIC}")
        return mean
    if MEAN not in record.values:
        if systolic and diastolic:
            record.remarks.append(
                f"The mean pressure is (systolic + 2 diastolic) / 3, from {systolic:g}/{diastolic:g}."
            )
            return (systolic + 2 * diastolic) / 3
        return record.required(MEAN, f"is required, or both {SYSTOLIC} and {DIASTOLIC}")
    if systolic and mean >= systolic:
        record.fault(MEAN, f"{mean:g} must be below {SYSTOLIC}, which is {systolic:g}")
    if diastolic and mean <= diastolic:
        record.fault(MEAN, f"{mean:g} must be above {DIASTOLIC}, which is {diastolic:g}")
    cuff = [key for key in (SYSTOLIC, DIASTOLIC) if key in record.values]
    record.unused(cuff, "the mean pressure is given")
    return mean


def _operated_side(record: Record, stenoses: dict[str, Stenosis]) -> str:
    """As entered, or the only narrowed one. It means nothing if a fault was recorded."""
    side = record.values.get(OPERATED_SIDE, "")
    if not record.clean("stenoses", OPERATED_SIDE):
        return side
    if not stenoses or (side and side not in stenoses):
        record.fault(
            f"stenoses.{side or 'left'}.ratio_percent",
            "the operated side needs a stenosis above 0 % NASCET",
        )
    elif len(stenoses) == 2:
        record.required(OPERATED_SIDE, "is required when both carotids are narrowed")
    return side or next(iter(stenoses), "")


def _word_for(record: Record, artery: str) -> str | None:
    return words.diameter_word(record.texts.get(f"arteries.{artery}.diameter_mm", ""))


def _is_fetal(record: Record, side: str, operated_side: str) -> bool:
    """By either of the keys for it, or by the word on either of its two arteries."""
    relative = "ipsi" if side == operated_side else "contra"
    named = record.values.get("fetal_pca") in (side, relative, "both")
    said = any(_word_for(record, f"{side[0]}_{segment}") == "fetal" for segment in words.FETAL_MM)
    return named or said or record.values.get(f"fetal_pca.{side}", False)


def _make_fetal(record: Record, side: str, diameters: dict[str, Diameter]) -> None:
    """A wide PCoA and a thin P1, where no more than `present` was entered for them."""
    for segment, size in words.FETAL_MM.items():
        artery = f"{side[0]}_{segment}"
        word = _word_for(record, artery)
        if artery not in diameters or word == "present":
            diameters[artery] = size
            record.remarks.append(
                f"As the {side} PCA is fetal, the {phrases.artery(artery)} is taken as "
                f"{phrases.size(size)} mm."
            )
    pcoa = diameters[f"{side[0]}_pcoa"]
    if isinstance(pcoa, str) or ends(pcoa)[1] <= words.HYPOPLASTIC_MM["pcoa"][1]:
        key = f"arteries.{side[0]}_pcoa.diameter_mm"
        record.fault(key, f"is {record.texts[key]}, but a fetal PCA has a wide PCoA")


def _diameters(record: Record, operated_side: str) -> dict[str, Diameter]:
    diameters = record.under("arteries.", ".diameter_mm")
    for side in variables.SIDES:
        if _is_fetal(record, side, operated_side):
            _make_fetal(record, side, diameters)
    return {artery: diameters[artery] for artery in variables.ARTERIES if artery in diameters}


def patient_of(record: Record, other_columns: dict[str, str] | None = None) -> Patient | None:
    """None if the record has faults, all of which it then lists."""
    _split_cuff(record)
    found = {side: carotid_stenosis(record, side) for side in variables.SIDES}
    stenoses = {side: lesion for side, lesion in found.items() if lesion}
    operated_side = _operated_side(record, stenoses)
    inflow, outflow, flow = flows_of(record, stenoses)
    patient = Patient(
        id=record.required("id"),
        age=record.required("age"),
        mean_arterial_pressure_mmhg=_mean_pressure(record),
        pixel_mm=record.values.get("pixel_mm"),
        operated_side=operated_side,
        diameters_mm=_diameters(record, operated_side),
        lengths_mm=record.under("arteries.", ".length_mm"),
        stenoses=stenoses,
        inflow_modality=inflow.modality,
        inflow_ml_min=inflow.by_artery,
        outflow_modality=outflow.modality,
        outflow_ml_min=outflow.by_artery,
        observed_increase_percent=record.values.get("observed_increase_percent"),
        notes=record.values.get("notes", ""),
        lesions_percent=other_lesions(record),
        flow_modality=flow.modality,
        flow_ml_min=flow.by_artery,
        velocity_cm_s=record.under("velocity_cm_s."),
        perfusion_ml_100g_min=record.under("perfusion_ml_100g_min."),
        asymmetry=record.values.get("asymmetry"),
        reserve_percent=record.values.get("reserve_percent"),
        stump_pressure_mmhg=record.values.get("stump_pressure_mmhg"),
        outcome=record.values.get("outcome"),
        other_columns=other_columns or {},
        remarks=tuple(record.remarks),
    )
    return None if record.faults else patient
