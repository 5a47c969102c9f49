"""The keys of a patient file or cohort sheet, and what each accepts as people type it.

A reader takes text and returns a value, or raises ValueError with the cause.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hemosim.cerebral import variables
from hemosim.io import cells
from hemosim.io.cells import NUMBER, normal_key
from uq.patients.patient import INFLOWS, LEAST_DISTAL_MM, Diameter
from uq.patients.report import phrases

Reader = Callable[[str], Any]  # the type of the value depends on the key

# Every limit in this file was chosen: wide enough for any patient, yet catching a wrong unit.
MAX_TEXT = 2000
QUOTED = 40  # characters of a refused text that its error repeats
LEAST_OUTLET_MM = 0.5
LESION_MM = (2.0, 100.0)  # the lengths that a stenosis can have
SIDE_WORDS = {"r": "right", "l": "left"}

# A range of diameters, such as 0.6 to 1.4, 0.6-1.4 mm or [0.6, 1.4].
_END = rf"\s?({NUMBER})\s?(?:mm\s?)?"
_RANGE = re.compile(rf"\[?{_END}(?:,\s|[;–-]|to){_END}\]?\s?(?:mm)?")
# A comma without a space parts two numbers only in brackets; elsewhere it is a decimal comma.
_TIGHT_RANGE = re.compile(r"\[([\d.]+),([\d.]+)\]")


@dataclass(frozen=True)
class Number:
    """A number from `low` to `high`. `unit` may follow it."""

    low: float
    high: float
    unit: str
    hint: str = ""

    def __call__(self, text: str) -> float:
        numeral = cells.numeral(text)
        if not numeral or numeral.unit not in ("", self.unit):
            raise ValueError(f"{text[:QUOTED]!r} is not a number in {self.unit}")
        # 1,200 is 1.2 or 1200, by the writer's country. The range may tell which.
        readings = [numeral.value]
        if numeral.thousands and "," in numeral.digits:
            readings.append(numeral.thousands)
        fitting = [value for value in readings if self.low <= value <= self.high]
        if len(fitting) > 1:
            raise ValueError(
                f"{text} could be {fitting[0]:g} or {fitting[1]:g}; write it without a comma"
            )
        if not fitting:
            limits = f"{self.low:g} to {self.high:g} {self.unit}"
            raise ValueError(f"{text} is outside {limits}{self.hint}")
        return fitting[0]


@dataclass(frozen=True)
class Choice:
    """One of `options`, however it is spelt, or a word that `synonyms` maps to one."""

    options: tuple[str, ...]
    synonyms: dict[str, str]

    def __call__(self, text: str) -> str:
        word = normal_key(text)
        option = self.synonyms.get(word, word)
        if option not in self.options:
            raise ValueError(f"{text[:QUOTED]!r} is not one of {', '.join(self.options)}")
        return option


@dataclass(frozen=True)
class DiameterOf:
    artery: str
    size: Number

    def __call__(self, text: str) -> Diameter:
        word = normal_key(text)
        if word in ("absent", "unseen", "not_seen"):
            if self.artery in variables.OUTLETS:
                raise ValueError(
                    f"with no {phrases.artery(self.artery)} there is no flow to predict; "
                    "if the artery is there, give its diameter or leave it empty"
                )
            return "absent" if word == "absent" else "unseen"
        plain = cells.normal_text(text[:MAX_TEXT])
        if match := _TIGHT_RANGE.fullmatch(plain) or _RANGE.fullmatch(plain):
            low, high = map(self.size, match.groups())
            if low > high:
                raise ValueError(f"the range {text} must start with its lower end")
            return low, high
        return self.size(text)


def _text(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise ValueError(f"longer than the limit of {MAX_TEXT} characters")
    return text


def _percent(text: str) -> float:
    value = Number(0, 100, "%")(text)
    if (numeral := cells.numeral(text)) and numeral.may_be_fraction:
        raise ValueError(f"{text} looks like a fraction; give per cent")
    return value


# The likely slips, for a value that should be in this unit and is out of range.
_IN_MM = "; is it in cm or m?"
_IN_ML_MIN = "; is it in mL/s or L/min?"
_IN_MMHG = "; is it in kPa?"
_MODALITY = {"pcmri": "pc_mri", "mri": "pc_mri", "us": "ultrasound", "doppler": "ultrasound"}


def _fields() -> dict[str, Reader]:
    """In the order of a blank cohort sheet's columns."""
    fields: dict[str, Reader] = {
        "id": _text,
        "age": Number(18, 105, "years"),
        "mean_arterial_pressure_mmhg": Number(50, 170, "mmHg", _IN_MMHG),
        "systolic_mmhg": Number(70, 260, "mmHg", _IN_MMHG),
        "diastolic_mmhg": Number(30, 150, "mmHg", _IN_MMHG),
        "pixel_mm": _pixel,
        "operated_side": Choice(tuple(variables.SIDES), SIDE_WORDS),
    }
    for side in variables.SIDES:
        fields |= {
            f"stenoses.{side}": Choice(
                ("occluded", "none"), {"occlusion": "occluded", "intact": "none"}
            ),
            f"stenoses.{side}.ratio_percent": _percent,
            f"stenoses.{side}.ecst_percent": _percent,
            f"stenoses.{side}.throat_mm": Number(variables.ABSENT_MM, 10, "mm", _IN_MM),
            f"stenoses.{side}.distal_mm": Number(LEAST_DISTAL_MM, 12, "mm", _IN_MM),
            f"stenoses.{side}.viscous_resistance": Number(0, 1e6, "mmHg s/mL"),
            f"stenoses.{side}.length_mm": Number(*LESION_MM, "mm", _IN_MM),
        }
    fields["inflow_ml_min.modality"] = Choice(("pc_mri", "ultrasound"), _MODALITY)
    fields |= {f"inflow_ml_min.{name}": Number(0, 1200, "mL/min") for name in INFLOWS}
    fields["outflow_ml_min.modality"] = Choice(("spect", "pc_mri", "ultrasound"), _MODALITY)
    fields |= {
        f"outflow_ml_min.{name}": Number(6, 600, "mL/min", _IN_ML_MIN) for name in variables.OUTLETS
    }
    for size in variables.SIZES:
        name = str(size["artery"])
        least = max(size["clinical_diameter_low"], LEAST_OUTLET_MM * (name in variables.OUTLETS))
        # Somewhat beyond the sizes that the clinical design covers: the solver takes those.
        widest = 1.5 * size["clinical_diameter_high"]
        shortest = 0.7 * size["clinical_length_low"]
        longest = 2.5 * size["clinical_length_high"]
        diameter = Number(least, widest, "mm", _IN_MM)
        length = Number(shortest, longest, "mm", _IN_MM)
        fields |= {
            f"arteries.{name}.diameter_mm": DiameterOf(name, diameter),
            f"arteries.{name}.length_mm": length,
        }
    return fields | {"observed_increase_percent": Number(-100, 2000, "%"), "notes": _text}


def _pixel(text: str) -> float:
    """0 switches the uncertainty of diameters off."""
    if (numeral := cells.numeral(text)) and numeral.value == 0:
        return 0.0
    return Number(0.1, 1.5, "mm", _IN_MM)(text)


FIELDS = _fields()
