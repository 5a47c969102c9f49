"""The keys of a patient file or cohort sheet, each with its reader and its limits."""

import re
from collections.abc import Callable
from typing import Any

from hemosim.cerebral import variables
from uq.patients import readers, words
from uq.patients.patient import INFLOWS, LEAST_DISTAL_MM, VERTEBRALS
from uq.patients.readers import Choice, FlowOrDirection, Grade, Number, NumberOrRange, Percent

Reader = Callable[[str], Any]  # the type of the value depends on the key

# Every limit in this file was chosen: wide enough for any patient, yet catching a wrong unit.
LEAST_OUTLET_MM = 0.5
LESION_MM = (2.0, 100.0)  # the lengths that a stenosis can have
DISTAL_MM = (LEAST_DISTAL_MM, 12.0)
OPEN_THROAT_MM = 4.0  # where a throat of "over 2 mm" ends: a little under a typical ICA

MEAN = "mean_arterial_pressure_mmhg"
SYSTOLIC = "systolic_mmhg"
DIASTOLIC = "diastolic_mmhg"
CUFF = "blood_pressure_mmhg"
OPERATED_SIDE = "operated_side"

_SYSTOLIC = Number(70, 260, "mmHg")
_DIASTOLIC = Number(30, 150, "mmHg")
_FLOW = FlowOrDirection(Number(-1200, 1500, "mL/min"))
_FLOW_MODALITY = Choice(("pc_mri", "ultrasound"), words.MODALITIES)
# The units of the readers that do not carry one.
_UNITS = {"age": "years", CUFF: "mmHg"}
# A side within a key, as in stenoses.ipsi.psv_cm_s and arteries.contra_a1.diameter_mm.
_RELATIVE = re.compile(r"(?<=\.)(?P<which>ipsi|contra)(?:lateral)?(?P<joined>_)?(?(joined)|\b)")


def _cuff(text: str) -> tuple[float, float]:
    systolic, slash, diastolic = text.partition("/")
    if not slash:
        raise ValueError(f"{text[: readers.QUOTED]!r} is not systolic/diastolic, like 150/85")
    return _SYSTOLIC(systolic), _DIASTOLIC(diastolic)


def _stenosis_fields(side: str) -> dict[str, Reader]:
    throat = Number(variables.ABSENT_MM, 10, "mm")
    return {
        f"stenoses.{side}": readers.stenosis_word,
        f"stenoses.{side}.ratio_percent": Grade(),
        f"stenoses.{side}.ecst_percent": Grade("ECST"),
        f"stenoses.{side}.throat_mm": NumberOrRange(throat, (throat.low, OPEN_THROAT_MM)),
        f"stenoses.{side}.distal_mm": Number(*DISTAL_MM, "mm"),
        f"stenoses.{side}.viscous_resistance": Number(0, 1e6, "mmHg s/mL"),
        f"stenoses.{side}.length_mm": Number(*LESION_MM, "mm"),
        f"stenoses.{side}.psv_cm_s": Number(15, 900, "cm/s", or_zero=True),
        f"stenoses.{side}.edv_cm_s": Number(4, 500, "cm/s", or_zero=True),
    }


def _size_fields(artery: str) -> dict[str, Reader]:
    size = variables.SIZES[variables.flow_of(artery)]
    least = max(size["clinical_diameter_low"], LEAST_OUTLET_MM * (artery in variables.OUTLETS))
    # Somewhat beyond the sizes that the clinical design covers: the solver takes those.
    widest = 1.5 * size["clinical_diameter_high"]
    shortest = 0.7 * size["clinical_length_low"]
    longest = 2.5 * size["clinical_length_high"]
    diameter = Number(float(least), widest, "mm")
    return {
        f"arteries.{artery}.diameter_mm": readers.DiameterOf(artery, diameter),
        f"arteries.{artery}.length_mm": Number(shortest, longest, "mm"),
    }


def _flow_fields() -> dict[str, Reader]:
    fields: dict[str, Reader] = {"inflow_ml_min.modality": _FLOW_MODALITY}
    fields |= {f"inflow_ml_min.{name}": Number(0, 1200, "mL/min") for name in INFLOWS}
    fields |= {f"inflow_ml_min.{name}": _FLOW for name in VERTEBRALS}
    fields["outflow_ml_min.modality"] = Choice(("spect", "pc_mri", "ultrasound"), words.MODALITIES)
    fields |= {f"outflow_ml_min.{name}": Number(6, 600, "mL/min") for name in variables.OUTLETS}
    fields["flow_ml_min.modality"] = _FLOW_MODALITY
    return fields | {f"flow_ml_min.{name}": _FLOW for name in variables.ARTERIES}


def _measurement_fields() -> dict[str, Reader]:
    """Those that only `method=bayesian` uses."""
    fields: dict[str, Reader] = {
        "asymmetry": readers.asymmetry,
        "reserve_percent": Percent(-60, 200),
        "stump_pressure_mmhg": Number(0, 170, "mmHg"),
    }
    fields |= {f"velocity_cm_s.{name}": Number(0, 400, "cm/s") for name in variables.ARTERIES}
    perfusion = Number(3, 150, "mL/100g/min")
    fields |= {f"perfusion_ml_100g_min.{name}": perfusion for name in variables.OUTLETS}
    for name in variables.ARTERIES:
        fields |= {f"lesions.{name}": Grade(), f"lesions.{name}.ratio_percent": Grade()}
    return fields


def _fields() -> dict[str, Reader]:
    fields: dict[str, Reader] = {
        "id": readers.free_text,
        "age": readers.age,
        MEAN: Number(50, 170, "mmHg"),
        SYSTOLIC: _SYSTOLIC,
        DIASTOLIC: _DIASTOLIC,
        CUFF: _cuff,
        "pixel_mm": Number(0.1, 1.5, "mm", or_zero=True),  # 0 makes diameters exact
        OPERATED_SIDE: readers.side,
        "fetal_pca": Choice(("left", "right", "both", "ipsi", "contra", "none"), words.FETAL_SIDES),
    }
    for side in variables.SIDES:
        fields |= _stenosis_fields(side)
        fields[f"fetal_pca.{side}"] = readers.yes_or_no
    for artery in variables.ARTERIES:
        fields |= _size_fields(artery)
    fields |= _flow_fields() | _measurement_fields()
    fields["observed_increase_percent"] = Number(-100, 2000, "%")
    return fields | {"outcome": readers.yes_or_no, "notes": readers.free_text}


FIELDS = _fields()


def is_relative(key: str) -> bool:
    return bool(_RELATIVE.search(key))


def absolute(key: str, operated_side: str) -> str:
    """The key with left or right in place of `ipsi` and `contra`."""

    def named(match: re.Match[str]) -> str:
        is_left = (match["which"] == "ipsi") == (operated_side == "left")
        side = "left" if is_left else "right"
        return f"{side[0]}_" if match["joined"] else side

    return _RELATIVE.sub(named, key)


def reader_of(key: str) -> Reader | None:
    """Of a key, which may be relative. Both sides have the same limits."""
    return FIELDS.get(absolute(key, "left"))


def unit_of(key: str) -> str:
    reader = reader_of(key)
    if isinstance(reader, NumberOrRange):
        reader = reader.number
    return _UNITS.get(key) or getattr(reader, "unit", "")
