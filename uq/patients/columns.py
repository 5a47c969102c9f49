"""How one column of a sheet is read, and what it makes of a cell."""

import re
from dataclasses import dataclass, field

from hemosim.io import cells
from uq.patients import fields, words
from uq.patients.readers import FACTORS, QUOTED

_UNSIGNED = re.compile(r"\d+(?:[.,]\d+)?|[.,]\d+")
UNANSWERED = "?"


@dataclass(frozen=True)
class Column:
    """With no `key`, it is one of the user's own. With a `question`, it is not used until answered.

    unit      of its bare numbers
    values    what its codes stand for; an empty text is "not given"
    modality  by which its flows were measured
    omitted   it is neither used nor carried into the results
    """

    heading: str
    key: str = ""
    unit: str = ""
    values: dict[str, str] = field(default_factory=dict)
    modality: str = ""
    question: str = ""
    omitted: bool = False

    @property
    def is_used(self) -> bool:
        return bool(self.key) and not self.question

    @property
    def factor(self) -> float | None:
        """From its unit to its key's; None if they are the same, or of different kinds."""
        return FACTORS.get(fields.unit_of(self.key), {}).get(self.unit)

    @property
    def unit_fits(self) -> bool:
        in_percent = self.key == "asymmetry" and self.unit == "%"
        return self.unit in ("", fields.unit_of(self.key)) or bool(self.factor) or in_percent

    def text_of(self, cell: str) -> str:
        """As its key's reader takes it. Raises ValueError for a code that it does not list."""
        code = cells.normal_text(cell)
        meanings = {cells.normal_text(name): text for name, text in self.values.items()}
        for name in (code, words.answer(cell)):
            if name in meanings:
                return meanings[name]
        # Among codes, a 3 is not 3 mm.
        has_codes = any(text and name.isdigit() for name, text in meanings.items())
        is_flag = meanings.keys() >= {"yes", "no"}
        if (has_codes or is_flag) and code.isdigit():
            raise ValueError(f"{cell[:QUOTED]!r} is not one of {', '.join(self.values)}")
        return self._converted(cell)

    def _converted(self, cell: str) -> str:
        numeral = cells.numeral(cell)
        if factor := self.factor:
            if numeral and numeral.unit not in ("", self.unit):
                return cell  # its own unit counts
            bare = cells.normal_text(cell).replace(self.unit.casefold(), "")
            return _UNSIGNED.sub(lambda digits: _scaled(digits[0], factor), bare)
        # Here a value between -1 and 1 is a real one, and no fraction.
        may_be_small = self.key in ("reserve_percent", "asymmetry") and self.unit == "%"
        return f"{cell} %" if may_be_small and numeral and not numeral.unit else cell


def _scaled(digits: str, factor: float) -> str:
    return f"{float(digits.replace(',', '.')) * factor:.6g}"
