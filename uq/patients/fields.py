"""The keys of a patient file or cohort sheet, and what each accepts as people type it.

A reader takes text and returns a value, or raises ValueError with the cause.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from hemosim.cerebral import variables
from hemosim.io import cells
from hemosim.io.cells import NUMBER, normal_key
from uq.patients.patient import INFLOWS, LEAST_DISTAL_MM, Diameter, Flow, Size
from uq.patients.report import phrases

Reader = Callable[[str], Any]  # the type of the value depends on the key

# Every limit in this file was chosen: wide enough for any patient, yet catching a wrong unit.
MAX_TEXT = 2000
QUOTED = 40  # characters of a refused text that its error repeats
LEAST_OUTLET_MM = 0.5
LESION_MM = (2.0, 100.0)  # the lengths that a stenosis can have
SIDE_WORDS = {"r": "right", "l": "left"}

# A range, such as 0.6 to 1.4, 70-79 % or [0.6, 1.4].
_END = rf"\s?({NUMBER})\s?(mm|%)?\s?"
_RANGE = re.compile(rf"\[?{_END}(?:,\s|[;–-]|to){_END}\]?\s?(mm|%)?")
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
        if not numeral or numeral.unit.casefold().replace(" ", "") not in (
            "",
            self.unit.casefold().replace(" ", ""),
        ):
            raise ValueError(f"{text[:QUOTED]!r} is not a number{self.unit and ' in '}{self.unit}")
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
            limits = f"{self.low:g} to {self.high:g} {self.unit}".strip()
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
class NumberOrRange:
    number: Callable[[str], float]

    def __call__(self, text: str) -> Size:
        plain = cells.normal_text(text[:MAX_TEXT])
        if match := _TIGHT_RANGE.fullmatch(plain):
            ends = list(match.groups())
        elif match := _RANGE.fullmatch(plain):
            first, first_unit, second, second_unit, unit = match.groups("")
            unit = unit or second_unit
            ends = [first + (first_unit or unit), second + (second_unit or unit)]
        else:
            return self.number(text)
        low, high = map(self.number, ends)
        if low > high:
            raise ValueError(f"the range {text} must start with its lower end")
        return low, high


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
        return NumberOrRange(self.size)(text)


def _text(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise ValueError(f"longer than the limit of {MAX_TEXT} characters")
    return text


def _percent(text: str, low: float = 0, high: float = 100) -> float:
    value = Number(low, high, "%")(text)
    if (numeral := cells.numeral(text)) and numeral.may_be_fraction:
        raise ValueError(f"{text} looks like a fraction; give per cent")
    return value


# The likely slips, for a value that should be in this unit and is out of range.
_IN_MM = "; is it in cm or m?"
_IN_ML_MIN = "; is it in mL/s or L/min?"
_IN_MMHG = "; is it in kPa?"
_MODALITY = {"pcmri": "pc_mri", "mri": "pc_mri", "us": "ultrasound", "doppler": "ultrasound"}

_DIRECTION = Choice(
    ("forward", "reversed"),
    {"antegrade": "forward", "normal": "forward", "reverse": "reversed", "retrograde": "reversed"},
)
_OPEN_OR_SHUT = Choice(("occluded", "none"), {"occlusion": "occluded", "intact": "none"})
_GRADE = NumberOrRange(_percent)


def _flow(text: str) -> Flow:
    if cells.numeral(text):
        return Number(-1200, 1500, "mL/min")(text)
    try:
        return "forward" if _DIRECTION(text) == "forward" else "reversed"
    except ValueError as error:
        raise ValueError(f"{error}, or a number in mL/min") from None


def _lesion(text: str) -> Size | str:
    """A word, or a grade as under `ratio_percent`."""
    return _GRADE(text) if any(map(str.isdigit, text)) else _OPEN_OR_SHUT(text)


def _asymmetry(text: str) -> float:
    """A ratio, which may be written in per cent if it says so."""
    if (numeral := cells.numeral(text)) and numeral.unit == "%":
        return Number(10, 300, "%")(text) / 100
    return Number(0.1, 3, "", "; it is a ratio, such as 0.8 or 80 %")(text)


def _yes_or_no(text: str) -> bool:
    word = cells.normal_text(text)
    if word not in cells.YES | cells.NO | {"0", "1"}:
        raise ValueError(f"{text[:QUOTED]!r} is not yes or no")
    return word in cells.YES | {"1"}


def _measurement_fields() -> dict[str, Reader]:
    """Those that only `method=bayesian` uses."""
    speed = Number(0, 400, "cm/s", "; give the speed, and a direction under flow_ml_min")
    fields: dict[str, Reader] = {
        "asymmetry": _asymmetry,
        "reserve_percent": partial(_percent, low=-60, high=200),
        "stump_pressure_mmhg": Number(0, 170, "mmHg"),
        "flow_ml_min.modality": Choice(("pc_mri", "ultrasound"), _MODALITY),
    }
    fields |= {f"flow_ml_min.{name}": _flow for name in variables.ARTERIES}
    fields |= {f"velocity_cm_s.{name}": speed for name in variables.ARTERIES}
    perfusion = Number(3, 150, "mL/100g/min")
    fields |= {f"perfusion_ml_100g_min.{name}": perfusion for name in variables.OUTLETS}
    for name in variables.ARTERIES:
        fields |= {f"lesions.{name}": _lesion, f"lesions.{name}.ratio_percent": _GRADE}
    return fields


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
            f"stenoses.{side}": _OPEN_OR_SHUT,
            f"stenoses.{side}.ratio_percent": _GRADE,
            f"stenoses.{side}.ecst_percent": _GRADE,
            f"stenoses.{side}.throat_mm": NumberOrRange(
                Number(variables.ABSENT_MM, 10, "mm", _IN_MM)
            ),
            f"stenoses.{side}.distal_mm": Number(LEAST_DISTAL_MM, 12, "mm", _IN_MM),
            f"stenoses.{side}.viscous_resistance": Number(0, 1e6, "mmHg s/mL"),
            f"stenoses.{side}.length_mm": Number(*LESION_MM, "mm", _IN_MM),
            f"stenoses.{side}.psv_cm_s": Number(15, 900, "cm/s", "; is it in m/s?"),
            f"stenoses.{side}.edv_cm_s": Number(4, 500, "cm/s", "; is it in m/s?"),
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
    fields |= _measurement_fields()
    fields["observed_increase_percent"] = Number(-100, 2000, "%")
    return fields | {"outcome": _yes_or_no, "notes": _text}


def _pixel(text: str) -> float:
    """0 switches the uncertainty of diameters off."""
    if (numeral := cells.numeral(text)) and numeral.value == 0:
        return 0.0
    return Number(0.1, 1.5, "mm", _IN_MM)(text)


FIELDS = _fields()
