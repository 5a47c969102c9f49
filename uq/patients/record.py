"""One patient from their cells: each value is read, then checked against the others."""

import math
from typing import Any

from hemosim.cerebral import variables
from hemosim.errors import suggestion
from hemosim.io import cells
from hemosim.physics import stenosis
from uq.patients.fields import FIELDS, LESION_MM
from uq.patients.patient import DUPLEX, INFLOWS, OCCLUDED_PERCENT, Patient, Size, Stenosis, middle
from uq.patients.report import phrases

MEAN = "mean_arterial_pressure_mmhg"
SYSTOLIC = "systolic_mmhg"
DIASTOLIC = "diastolic_mmhg"
GRADES = ("ratio_percent", "ecst_percent", "throat_mm")

# Chosen, in mL/min: flows this small, where nothing narrows the artery, are most likely in mL/s.
LEAST_OPEN_INFLOW = 10.0
LEAST_TOTAL_INFLOW = 100.0

# Rv is checked with the closed loop's viscosity. The slack was chosen to cover any other blood's.
LESION_SLACK = 2.0
RV_ROUNDING = 0.05  # mmHg s/mL: Yuhn et al. (2022) give Rv to one decimal

# Rothwell et al. (1994): ECST = 0.6 NASCET + 40, both in per cent.
ECST_SLOPE = 0.6
ECST_OFFSET = 40


class Record:
    """The values of one patient by key, with the faults and remarks found so far."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.values: dict[str, Any] = {}  # each of the type that its field's reader returns
        self.faults: dict[str, str] = {}
        self.remarks: list[str] = []
        for key, text in texts.items():
            # An ID such as NA is a name, not a blank.
            empty = not text or (cells.is_blank(text) and key != "id")
            if key not in FIELDS:
                self._check_group(key, empty)
            elif not empty:
                try:
                    self.values[key] = FIELDS[key](text)
                except ValueError as error:
                    self.faults[key] = str(error)

    def _check_group(self, key: str, empty: bool) -> None:
        """A key that is no field may head a group of them that was left empty."""
        inner = [known.removeprefix(f"{key}.") for known in FIELDS if known.startswith(f"{key}.")]
        if not inner:
            self.faults[key] = "unknown key" + suggestion(key, FIELDS)
        elif not empty:
            self.faults[key] = f"takes keys, such as {inner[0]}, not a value"

    def fault(self, key: str, cause: str) -> None:
        """The first fault of a key is kept, since later ones tend to follow from it."""
        self.faults.setdefault(key, cause)

    def unused(self, keys: list[str], reason: str) -> None:
        if keys:
            self.remarks.append(f"Not used, as {reason}: {', '.join(keys)}.")

    def required(self, key: str, cause: str = "is required") -> Any:
        if key not in self.values:
            self.fault(key, cause)
        return self.values.get(key)

    def under(self, prefix: str, suffix: str = "") -> dict[str, Any]:
        """In the order of FIELDS, so that the order of a file's keys changes nothing."""
        return {
            key.removeprefix(prefix).removesuffix(suffix): self.values[key]
            for key in FIELDS
            if key in self.values and key.startswith(prefix) and key.endswith(suffix)
        }

    def clean(self, *prefixes: str) -> bool:
        """Whether no key with one of these beginnings has a fault."""
        return not any(key.startswith(prefixes) for key in self.faults)


def _mean_pressure(record: Record) -> float:
    """As entered, or from the cuff's two readings. It means nothing if a fault was recorded."""
    mean = record.values.get(MEAN, math.nan)
    systolic = record.values.get(SYSTOLIC)
    diastolic = record.values.get(DIASTOLIC)
    if not record.clean(SYSTOLIC, DIASTOLIC):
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


def _stenosis(record: Record, side: str) -> Stenosis | None:
    key = f"stenoses.{side}"
    word = record.values.get(key)
    entered = record.under(f"{key}.")
    grades = [name for name in GRADES if name in entered]
    details = [f"{key}.{name}" for name in entered if name not in GRADES]
    if not record.clean(key) or not (word or entered):
        return None
    if word:
        # A grade may stand beside the word, if it says the same.
        agreeing_percent = {"occluded": 100, "none": 0}[word]
        if clashing := [name for name in grades if entered[name] != agreeing_percent]:
            record.fault(key, f"is {word}, but has {clashing[0]} too")
        entered = {"ratio_percent": agreeing_percent}
    elif len(grades) > 1 or not (grades or entered.keys() & DUPLEX):
        cause = "give one of ratio_percent (NASCET), ecst_percent and throat_mm"
        record.fault(f"{key}.ratio_percent", cause)
        return None

    if "ecst_percent" in entered:
        entered["ratio_percent"] = _as_nascet(record, side, entered.pop("ecst_percent"))
    grade = middle(entered.get("ratio_percent", math.nan))
    if grade == 0:
        record.unused(details, f"the {side} carotid has no stenosis")
        return None
    if grade == OCCLUDED_PERCENT:
        record.unused(details, f"the {side} carotid is occluded")
        return Stenosis(occluded=True)
    lesion = Stenosis(**entered)
    _check_lesion(record, side, lesion)
    return lesion


def _as_nascet(record: Record, side: str, ecst: Size) -> Size:
    ends = ecst if isinstance(ecst, tuple) else (ecst, ecst)
    low, high = (max((end - ECST_OFFSET) / ECST_SLOPE, 0.0) for end in ends)
    nascet = (low, high) if high > low else low
    meaning = f"{phrases.size(nascet, '.0f')} % NASCET" if high else "no stenosis by NASCET"
    record.remarks.append(
        f"The {side} stenosis of {phrases.size(ecst)} % ECST is taken as {meaning}."
    )
    return nascet


def _carotid_mm(record: Record, side: str) -> float:
    name = f"{side[0]}_ica1"
    entered = record.values.get(f"arteries.{name}.diameter_mm")
    if isinstance(entered, str):  # absent or unseen
        return variables.ABSENT_MM
    typical = variables.SIZES["diameter_mm"][variables.flow_of(name)]
    return float(middle(entered or typical))


def _check_lesion(record: Record, side: str, lesion: Stenosis) -> None:
    key = f"stenoses.{side}"
    throat, distal = lesion.sizes_mm(_carotid_mm(record, side))
    if lesion.psv_cm_s and lesion.edv_cm_s and lesion.edv_cm_s >= lesion.psv_cm_s:
        record.fault(f"{key}.edv_cm_s", "must be below psv_cm_s")
    if throat >= distal:
        return record.fault(f"{key}.throat_mm", "must be below distal_mm")
    if lesion.ratio_percent and throat == variables.ABSENT_MM:
        record.remarks.append(
            f"The {side} stenosis of {phrases.size(lesion.ratio_percent)} % is taken as "
            f"{100 * (1 - throat / distal):.1f} %: no throat is narrower than {throat:g} mm."
        )
    if (resistance := lesion.viscous_resistance) is None:
        return None
    if lesion.length_mm is not None:
        return record.fault(f"{key}.length_mm", "give viscous_resistance or length_mm, not both")
    # Rv goes with the inverse fourth power of the throat, so a slip in either gives an absurd length.
    per_mm = stenosis.resistance_per_mm(throat, distal, variables.VISCOSITY)
    least = per_mm * LESION_MM[0] / LESION_SLACK - RV_ROUNDING
    most = per_mm * LESION_MM[1] * LESION_SLACK + RV_ROUNDING
    if not least <= resistance <= most:
        record.fault(
            f"{key}.viscous_resistance",
            f"{resistance:g} with a throat of {throat:.2g} mm means a lesion "
            f"{resistance / per_mm:.3g} mm long; check it against the grade, or give length_mm",
        )
    return None


def _lesions(record: Record) -> dict[str, Size]:
    """The grade of each artery that has one above 0."""
    lesions = {}
    for artery in variables.ARTERIES:
        key = f"lesions.{artery}"
        entered = [record.values.get(key), record.values.get(f"{key}.ratio_percent")]
        words = {"occluded": OCCLUDED_PERCENT, "none": 0.0}
        grades = {words.get(value, value) for value in entered if value is not None}
        if len(grades) > 1:
            record.fault(key, "differs from its ratio_percent; give one of them")
        elif grades and middle(grade := grades.pop()) > 0:
            lesions[artery] = grade
    return lesions


def _operated_side(record: Record, stenoses: dict[str, Stenosis]) -> str:
    """As entered, or the only narrowed one. It means nothing if a fault was recorded."""
    side = record.values.get("operated_side", "")
    if not record.clean("stenoses", "operated_side"):
        return side
    if not stenoses or (side and side not in stenoses):
        record.fault(
            f"stenoses.{side or 'left'}.ratio_percent",
            "the operated side needs a stenosis above 0 % NASCET",
        )
    elif len(stenoses) == 2:
        record.required("operated_side", "is required when both carotids are narrowed")
    return side or next(iter(stenoses), "")


def _flows(record: Record, kind: str) -> tuple[str | None, dict[str, Any]]:
    """The modality, and the flows by artery."""
    flows = record.under(f"{kind}_ml_min.")
    modality = flows.pop("modality", None)
    if modality and not flows:
        record.unused([f"{kind}_ml_min.modality"], f"no {kind} is given")
    return modality, flows


def _check_inflow(record: Record, inflow: dict[str, float], stenoses: dict[str, Stenosis]) -> None:
    narrowed = {f"{side[0]}_ica" for side in stenoses}
    for name, flow in inflow.items():
        if 0 < flow < LEAST_OPEN_INFLOW and name not in narrowed and record.clean("stenoses"):
            cause = f"{flow:g} mL/min is too low; is it in mL/s or L/min?"
            record.fault(f"inflow_ml_min.{name}", cause)
    total = sum(inflow.values())
    if len(inflow) == len(INFLOWS) and total < LEAST_TOTAL_INFLOW:
        cause = f"the inflows sum to {total:g} mL/min; are they in mL/s or L/min?"
        record.fault("inflow_ml_min.ba", cause)


def patient_of(record: Record) -> Patient | None:
    """None if the record has faults, all of which it then lists."""
    stenoses = {side: lesion for side in variables.SIDES if (lesion := _stenosis(record, side))}
    inflow_modality, inflow = _flows(record, "inflow")
    outflow_modality, outflow = _flows(record, "outflow")
    flow_modality, flow = _flows(record, "flow")
    patient = Patient(
        id=record.required("id"),
        age=record.required("age"),
        mean_arterial_pressure_mmhg=_mean_pressure(record),
        pixel_mm=record.values.get("pixel_mm"),
        operated_side=_operated_side(record, stenoses),
        diameters_mm=record.under("arteries.", ".diameter_mm"),
        lengths_mm=record.under("arteries.", ".length_mm"),
        stenoses=stenoses,
        inflow_modality=inflow_modality,
        inflow_ml_min=inflow,
        outflow_modality=outflow_modality,
        outflow_ml_min=outflow,
        observed_increase_percent=record.values.get("observed_increase_percent"),
        notes=record.values.get("notes", ""),
        lesions_percent=_lesions(record),
        flow_modality=flow_modality,
        flow_ml_min=flow,
        velocity_cm_s=record.under("velocity_cm_s."),
        perfusion_ml_100g_min=record.under("perfusion_ml_100g_min."),
        asymmetry=record.values.get("asymmetry"),
        reserve_percent=record.values.get("reserve_percent"),
        stump_pressure_mmhg=record.values.get("stump_pressure_mmhg"),
        outcome=record.values.get("outcome"),
        remarks=tuple(record.remarks),
    )
    _check_inflow(record, inflow, stenoses)
    return None if record.faults else patient
