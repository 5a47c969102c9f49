"""What a cell means, as people type it. Every command reads its cells through this module."""

import re
import unicodedata
from dataclasses import dataclass

DASHES = frozenset({"-", "–", "—"})
# What stands in a cell for "not measured".
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "~", "not measured"}) | DASHES
TICKS = frozenset({"x", "✓", "✔", "☑", "√", "+"})
YES = frozenset({"yes", "y", "true", "pos", "positive"}) | TICKS
NO = frozenset({"no", "n", "false", "neg", "negative"})

# The usual spelling of each unit, by its spellings in lower case.
UNITS = {
    spelling.casefold(): unit
    for unit, others in {
        "%": ["percent", "per cent"],
        "years": ["year", "yrs", "yr", "y"],
        "mmHg": ["mm Hg"],
        "mmHg s/mL": ["mmHg.s/mL", "mmHg·s/mL", "mmHg*s/mL"],
        **dict.fromkeys(["μm", "mm", "cm", "m", "mm2", "cm2", "mm3", "cm3", "mL"], []),
        **dict.fromkeys(["mL/min", "mL/s", "L/min", "cm/s", "m/s", "Pa", "kPa"], []),
        **dict.fromkeys(["mg", "g", "kg", "ms", "s", "min", "h", "days", "months", "°"], []),
    }.items()
    for spelling in [unit, *others]
}

NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?"
# Digits in threes. The decimal mark, if there is one, is not the mark between the groups.
_GROUPED = r"[+-]?[1-9]\d{0,2}(?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?"
_WITH_UNIT = re.compile(rf"(?P<digits>{_GROUPED}(?![\de.,])|{NUMBER})\s*(?P<unit>[^\d\s.,+-].*)?")
_LONGEST_NUMBER = 400  # characters; the pattern is never tried on a longer cell


def tidy(text: str) -> str:
    """In lower case, with plain digits, spaces and minus signs."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("−", "-").replace("’", "'")
    return " ".join(plain.split())


def normal_key(text: str) -> str:
    """A heading or key, whatever its letter case and spacing."""
    parts = [part.strip() for part in tidy(text).split(".")]
    return re.sub(r"[\s-]+", "_", ".".join(parts))


def is_blank(text: str) -> bool:
    return tidy(text) in BLANKS


@dataclass(frozen=True)
class Numeral:
    """A number as typed.

    value      reading a lone comma or point as the decimal mark
    thousands  reading it as the mark of thousands, where it can be that, as in 1,250
    unit       what follows the number: the usual spelling of a unit that we know, else as typed
    """

    digits: str
    value: float
    thousands: float | None
    unit: str

    @property
    def known_unit(self) -> bool:
        return self.unit.casefold() in UNITS

    @property
    def may_be_fraction(self) -> bool:
        """Where per cent is expected, 0.55 is more likely 55 % than 0.55 %."""
        return not self.unit and 0 < abs(self.value) < 1


def numeral(text: str) -> Numeral | None:
    """The number in a cell, or None if the cell holds anything else."""
    match = _WITH_UNIT.fullmatch(tidy(text)) if len(text) <= _LONGEST_NUMBER else None
    if not match:
        return None
    digits = match["digits"]
    unit = match["unit"] or ""
    unit = UNITS.get(unit, unit)
    ungrouped = digits.replace(match["mark"], "") if match["mark"] else digits
    whole = float(ungrouped.replace(",", "."))
    if match["mark"] and re.fullmatch(NUMBER, digits):
        return Numeral(digits, float(digits.replace(",", ".")), whole, unit)
    return Numeral(digits, whole, None, unit)


def is_number(text: str) -> bool:
    """With no unit, or one that we know."""
    found = numeral(text)
    return found is not None and (found.known_unit or not found.unit)
