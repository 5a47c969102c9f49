"""What a cell means, as people type it. Every command reads its cells through this module."""

import re
import unicodedata
from dataclasses import dataclass

DASHES = frozenset({"-", "–", "—"})
# What stands in a cell for "not measured".
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "~", "not measured"}) | DASHES
CHECK_MARKS = frozenset({"✓", "✔", "☑", "√", "✅"})
CROSSES = frozenset({"x", "×", "✗", "✘", "❌"})  # beside check marks, these mean no
TICKS = CHECK_MARKS | {"x", "+"}
# Whether an x is a tick or a cross shows only in the rest of its column.
YES = frozenset({"yes", "y", "true", "pos", "positive", "+"}) | CHECK_MARKS
NO = frozenset({"no", "n", "false", "neg", "negative"})

_OTHER_SPELLINGS = {
    "%": ["percent", "per cent"],
    "years": ["year", "yrs", "yr", "y"],
    "mmHg": ["mm Hg"],
    "mmHg s/mL": ["mmHg.s/mL", "mmHg·s/mL", "mmHg*s/mL"],
}
_USUAL_SPELLINGS = [
    *_OTHER_SPELLINGS,
    *("μm", "mm", "cm", "m", "mm2", "cm2", "mm3", "cm3", "mL"),
    *("mL/min", "mL/s", "L/min", "cm/s", "m/s", "Pa", "kPa"),
    *("mg", "g", "kg", "ms", "s", "min", "h", "days", "months", "°"),
]
# The usual spelling of each unit, by its spellings in lower case.
UNITS = {
    spelling.casefold(): unit
    for unit in _USUAL_SPELLINGS
    for spelling in [unit, *_OTHER_SPELLINGS.get(unit, [])]
}

NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?"
# Digits in threes. The decimal mark, if there is one, is not the mark between the groups.
_GROUPED = r"[+-]?[1-9]\d{0,2}(?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?"
_WITH_UNIT = re.compile(rf"(?P<digits>{_GROUPED}(?![\de.,])|{NUMBER})\s*(?P<unit>[^\d\s.,+-].*)?")
_LONGEST_NUMBER = 400  # characters; the pattern is never tried on a longer cell
# What NFKC leaves as it is.
_PLAIN = str.maketrans("−’", "-'", "\N{ZERO WIDTH SPACE}\N{VARIATION SELECTOR-16}")


def normal_text(text: str) -> str:
    """In lower case, with plain digits, spaces and minus signs."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(plain.translate(_PLAIN).split())


def normal_key(text: str) -> str:
    """A heading or key, whatever its letter case and spacing."""
    parts = [part.strip() for part in normal_text(text).split(".")]
    return re.sub(r"[\s-]+", "_", ".".join(parts))


def is_blank(text: str) -> bool:
    return normal_text(text) in BLANKS


@dataclass(frozen=True)
class Numeral:
    """A number as typed.

    value       reading a lone comma or point as the decimal mark
    thousands   reading it as the mark of thousands, where it can be that, as in 1,250
    unit        what follows the number: the usual spelling of a unit that we know, else as typed
    group_mark  what stands between the thousands, where it can be nothing else
    """

    digits: str
    value: float
    thousands: float | None
    unit: str
    group_mark: str = ""

    @property
    def decimal_mark(self) -> str:
        """The comma or point that surely is one; empty for 12 and for 1,250."""
        marks = set(self.digits) & set(",.") - {self.group_mark}
        return marks.pop() if marks and self.thousands is None else ""

    @property
    def known_unit(self) -> bool:
        return self.unit.casefold() in UNITS

    @property
    def may_be_fraction(self) -> bool:
        """Where per cent is expected, 0.55 is more likely 55 % than 0.55 %."""
        return not self.unit and 0 < abs(self.value) < 1


def numeral(text: str) -> Numeral | None:
    """The number in a cell, or None if the cell holds anything else."""
    match = _WITH_UNIT.fullmatch(normal_text(text)) if len(text) <= _LONGEST_NUMBER else None
    if not match:
        return None
    digits = match["digits"]
    unit = match["unit"] or ""
    unit = UNITS.get(unit, unit)
    group_mark = match["mark"] or ""
    ungrouped = digits.replace(group_mark, "")
    value = float(ungrouped.replace(",", "."))
    if group_mark and re.fullmatch(NUMBER, digits):  # like 1,250, which can be read either way
        as_decimal = float(digits.replace(",", "."))
        return Numeral(digits, as_decimal, thousands=value, unit=unit)
    return Numeral(digits, value, thousands=None, unit=unit, group_mark=group_mark)


def is_number(text: str) -> bool:
    """With no unit, or one that we know."""
    found = numeral(text)
    return found is not None and (found.known_unit or not found.unit)
