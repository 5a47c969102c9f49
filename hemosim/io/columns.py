"""A table's column as categories or as numbers, read as a whole since its cells explain each other."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError
from hemosim.io import cells
from hemosim.io.cells import Numeral
from hemosim.io.tables import Row, Table

LARGEST_NUMBER = 1e100  # chosen: a sum of squares of such numbers is still finite
_PLUSES = re.compile(r"\(?\++\)?|\+/-|±")  # grades, among which a dash is the lowest
_DOUBTS = {
    ",": "in {}, is the comma a decimal point? Write the column without commas",
    ".": "the table has decimal commas, so does the point in {} mark thousands?",
}


def category_labels(
    table: Table, key: str, is_outcome: bool = False
) -> tuple[list[str], list[str]]:
    """A column's cells with one spelling for each meaning, "" for a gap; and notes for the report.

    A dash is a gap, but beside plus signs it means no. Where every cell is a tick or empty, an
    empty one means no. Beside check marks, a cross means no.
    """
    heading = table.headings[key]
    texts = [cells.normal_text(row.text(key)) for row in table.rows]
    texts = ["-" if text in cells.DASHES else text for text in texts]
    notes = []
    if cells.CHECK_MARKS & set(texts) and cells.CROSSES & set(texts):
        texts = ["no" if text in cells.CROSSES else text for text in texts]
        notes.append(f"In {heading}, a cross means no.")

    noes = _blanks_that_mean_no(set(texts), is_outcome)
    if noes & set(texts):
        blank = "an empty cell" if "" in noes else "a dash"
        notes.append(f"In {heading}, {blank} means no.")
    missing = cells.BLANKS - noes
    gaps = Counter(text for text in texts if text and text in missing)
    notes += [f"In {heading}, {text!r} is missing, {count} times." for text, count in gaps.items()]

    meanings = dict.fromkeys(missing, "") | dict.fromkeys(noes, "no")
    texts = [meanings.get(text, text) for text in texts]
    return _as_yes_or_no(texts), notes


def _blanks_that_mean_no(texts: set[str], is_outcome: bool) -> set[str]:
    """A dash or the empty text, if the rest of the column gives it that meaning."""
    marks = texts - cells.BLANKS
    # An outcome that is 1 or empty may be unknown where it is empty.
    ticks = cells.TICKS if is_outcome and "-" not in texts else cells.YES | {"1", "x"}
    noes = set()
    if any(map(_PLUSES.fullmatch, marks)):
        noes.add("-")
    if marks and marks <= ticks and not noes & texts:
        noes.add("-" if "-" in texts else "")
    return noes


def _as_yes_or_no(texts: list[str]) -> list[str]:
    """Only if every cell is an answer. 0 and 1 count as answers beside words, but not alone."""
    answers = cells.YES | cells.NO | {"x"}
    present = set(texts)
    if not present & answers or not present <= answers | {"0", "1", ""}:
        return texts
    yeses = cells.YES | {"1"}
    if "x" in present and present & yeses:
        return texts  # beside another yes, x may mean no or unknown
    return [text and ("yes" if text in yeses | {"x"} else "no") for text in texts]


def has_decimal_commas(table: Table, keys: list[str]) -> bool:
    texts = (row.text(key) for row in table.rows for key in keys)
    numerals = (cells.numeral(text) for text in texts if "," in text and cells.is_number(text))
    return any(numeral and numeral.decimal_mark == "," for numeral in numerals)


def numerals_among(present: list[str]) -> dict[str, Numeral]:
    """The texts that are numbers. An unknown unit counts if all have it: grade 2b is no number."""
    distinct = set(present)
    numerals = {text: numeral for text in distinct if (numeral := cells.numeral(text))}
    units = {numeral.unit for numeral in numerals.values()}
    if len(numerals) == len(distinct) and len(units) == 1:
        return numerals
    return {
        text: numeral
        for text, numeral in numerals.items()
        if numeral.known_unit or not numeral.unit
    }


def _role_of_marks(numerals: list[Numeral], decimal_commas: bool) -> dict[str, str]:
    """Whether a comma or point before three digits is "decimal" or marks "thousands", if known.

    The column's other numbers show it, as 1,25 and 1,250,000 do; failing that, the table's habit.
    """
    decimal = {numeral.decimal_mark for numeral in numerals}
    grouping = {numeral.group_mark for numeral in numerals}
    if not decimal_commas and "." not in grouping:
        decimal.add(".")
    # Beside 980, 1,250 could be either in any table.
    if decimal_commas and all("," in numeral.digits for numeral in numerals):
        decimal.add(",")
    roles = dict.fromkeys(decimal - grouping, "decimal")
    return roles | dict.fromkeys(grouping - decimal, "thousands")


def as_numbers(
    table: Table, key: str, texts: list[str], numerals: dict[str, Numeral], decimal_commas: bool
) -> NDArray[np.float64]:
    """`texts` are the column's labels; where one is empty, the number is NaN."""
    units = Counter(numerals[text].unit for text in texts if text in numerals)
    unit = next((unit for unit, _ in units.most_common() if unit), "")
    roles = _role_of_marks(list(numerals.values()), decimal_commas)

    def number(row: Row, text: str) -> float:
        def refusal(cause: str) -> InputError:
            return InputError(f"{row.place}: column {table.headings[key]}: {cause}")

        numeral = numerals.get(text)
        if numeral is None:
            raise refusal(f"{text[:40]!r} is not a number, as the others are")
        if abs(numeral.value) > LARGEST_NUMBER:
            raise refusal("the number is too large")
        if numeral.unit not in ("", unit):
            raise refusal(f"{text} is in {numeral.unit}, and others are in {unit}")
        if unit == "%" and numeral.may_be_fraction:
            raise refusal(f"{text} looks like a fraction, and others are in per cent")
        # A workbook's own numbers are never in doubt.
        if numeral.thousands is None or row.cells[key].stored_number:
            return numeral.value
        mark = "," if "," in numeral.digits else "."
        if mark not in roles:
            raise refusal(_DOUBTS[mark].format(text))
        return numeral.value if roles[mark] == "decimal" else numeral.thousands

    pairs = zip(table.rows, texts, strict=True)
    return np.array([number(row, text) if text else np.nan for row, text in pairs])


def complete_numbers(table: Table, keys: list[str]) -> list[NDArray[np.float64]]:
    """Columns that must have a number in every row."""
    decimal_commas = has_decimal_commas(table, keys)
    columns = []
    for key in keys:
        texts = [cells.normal_text(row.text(key)) for row in table.rows]
        if "" in texts:
            row = table.rows[texts.index("")]
            raise InputError(f"{row.place}: column {table.headings[key]}: is empty")
        columns.append(as_numbers(table, key, texts, numerals_among(texts), decimal_commas))
    return columns
