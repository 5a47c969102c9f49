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
from uq.patients.patient import INFLOWS, Diameter
from uq.patients.report import phrases

MAX_TEXT = 2000
LEAST_OUTLET_MM = 0.5
LESION_MM = (2.0, 100.0)  # the lengths that a stenosis can have
SIDE_WORDS = {"r": "right", "l": "left"}

_END = rf"\s?({NUMBER})\s?(?:mm\s?)?"
_RANGE = re.compile(rf"\[?{_END}(?:,\s|[;–-]|to){_END}\]?\s?(?:mm)?")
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
            raise ValueError(f"{text[:40]!r} is not a number in {self.unit}")
        readings = [numeral.value]
        if numeral.thousands and "," in numeral.digits:
            readings.append(numeral.thousands)
        fitting = [value for value in readings if self.low <= value <= self.high]
        if len(fitting) > 1:
            raise ValueError(
                f"{text} could be {fitting[0]:g} or {fitting[1]:g}; write it without a comma"
            )
        if not fitting:
            raise ValueError(
                f"{text} is outside {self.low:g} to {self.high:g} {self.unit}".strip() + self.hint
            )
        return fitting[0]


@dataclass(frozen=True)
class Choice:
    """One of `options`, however it is spelt, or a word that `also` maps to one."""

    options: tuple[str, ...]
    also: dict[str, str]

    def __call__(self, text: str) -> str:
        word = normal_key(text)
        if self.also.get(word, word) not in self.options:
            raise ValueError(f"{text[:40]!r} is not one of {', '.join(self.options)}")
        return self.also.get(word, word)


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
        plain = cells.tidy(text[:MAX_TEXT])
        if match := _TIGHT_RANGE.fullmatch(plain) or _RANGE.fullmatch(plain):
            low, high = self.size(match[1]), self.size(match[2])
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


_IN_MM, _IN_ML_MIN = "; is it in cm or m?", "; is it in mL/s or L/min?"
_IN_MMHG = "; is it in kPa?"
_MODALITY = {"pcmri": "pc_mri", "mri": "pc_mri", "us": "ultrasound", "doppler": "ultrasound"}


def _fields() -> dict[str, Callable[[str], Any]]:
    fields: dict[str, Callable[[str], Any]] = {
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
            f"stenoses.{side}.distal_mm": Number(1.5, 12, "mm", _IN_MM),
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
        diameter = Number(least, 1.5 * size["clinical_diameter_high"], "mm", _IN_MM)
        length = Number(
            0.7 * size["clinical_length_low"], 2.5 * size["clinical_length_high"], "mm", _IN_MM
        )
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
