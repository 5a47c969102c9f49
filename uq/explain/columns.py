"""One column of a table as numbers or as categories."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from hemosim.errors import InputError
from hemosim.io import cells
from hemosim.io.cells import Numeral
from hemosim.io.tables import Row, Table, words
from hemosim.network import Array

MAX_CATEGORIES = 30  # chosen: a column of more different words is taken for names or free text
# One with exactly three digits after its comma could be marking thousands.
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")
# Headings like id, case_no and patient number.
_NAMES_A_ROW = re.compile(
    r"(^|[\W_])(id|case|patient|subject|mrn|index|row)([\W_]?(id|no|nr|number))?$"
)


@dataclass(frozen=True)
class Column:
    """In `values` a category is its place among the `levels`, and what is missing is NaN."""

    values: Array
    levels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def canonical(text: str) -> str:
    """As a category, 1.0 is 1."""
    numeral = cells.numeral(text)
    return f"{numeral.value:.15g}" if numeral and not numeral.unit else text


def has_decimal_commas(table: Table, keys: list[str]) -> bool:
    texts = (row.text(key) for row in table.rows for key in keys)
    return any(_DECIMAL_COMMA.fullmatch(text) for text in texts)


def read(table: Table, key: str, categorical: bool, decimal_commas: bool) -> Column:
    """`decimal_commas` says whether the table has them anywhere."""
    texts, notes = words(table, key)
    present = [text for text in texts if text]
    numerals = _numerals(present)
    # A stray word among numbers is a fault to report, and does not make them categories.
    mostly_numbers = sum(text in numerals for text in present) > len(present) / 2
    if mostly_numbers and not categorical:
        values = _numbers(table, key, texts, numerals, decimal_commas)
        return Column(values, [], notes)

    texts = list(map(canonical, texts))
    levels = sorted(set(texts) - {""})
    # Categories must recur, on average, for a model to learn anything from them.
    most_levels = min(MAX_CATEGORIES, max(len(present) // 2, 2))
    if len(levels) > most_levels:
        raise _identifier_error(table, key, len(levels))
    codes = [levels.index(text) if text else np.nan for text in texts]
    return Column(np.array(codes, float), levels, notes)


def _numerals(present: list[str]) -> dict[str, Numeral]:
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


def _numbers(
    table: Table, key: str, texts: list[str], numerals: dict[str, Numeral], decimal_commas: bool
) -> Array:
    units = Counter(numerals[text].unit for text in texts if text in numerals)
    unit = next((unit for unit, _ in units.most_common() if unit), "")
    with_comma = [numeral for numeral in numerals.values() if "," in numeral.digits]
    # Beside 980, 1,250 could be either. A single 1,25 would show that the commas are decimal.
    unsure_commas = len(with_comma) < len(numerals) and all(
        numeral.thousands for numeral in with_comma
    )

    def fault(row: Row, text: str) -> str | None:
        numeral = numerals.get(text)
        if numeral is None:
            return f"{text[:40]!r} is not a number, as the others are"
        if not np.isfinite(numeral.value):
            return "the number is too large"
        if numeral.unit not in ("", unit):
            return f"{text} is in {numeral.unit}, and others are in {unit}"
        if unit == "%" and numeral.may_be_fraction:
            return f"{text} looks like a fraction, and others are in per cent"
        if numeral.thousands and "," in numeral.digits and unsure_commas:
            return f"in {text}, is the comma a decimal point?"
        typed = not row.cells[key].stored_number  # a workbook's own numbers are never in doubt
        if numeral.thousands and "." in numeral.digits and decimal_commas and typed:
            return f"the table has decimal commas, so does the point in {text} mark thousands?"
        return None

    for row, text in zip(table.rows, texts, strict=True):
        if text and (cause := fault(row, text)):
            raise InputError(f"{row.place}: column {table.headings[key]}: {cause}")
    values = np.array([numerals[text].value if text else np.nan for text in texts])
    _check_is_no_identifier(table, key, values)
    return values


def _check_is_no_identifier(table: Table, key: str, values: Array) -> None:
    """Tables are often sorted by outcome, so that a row's number would seem to predict it."""
    distinct = np.unique(values[np.isfinite(values)])
    counts_rows = len(distinct) == len(values) and (np.diff(distinct) == 1).all()
    many_whole = len(distinct) > len(values) / 4 and not (distinct % 1).any()
    if counts_rows or (many_whole and _NAMES_A_ROW.search(key)):
        raise _identifier_error(table, key, len(distinct))


def _identifier_error(table: Table, key: str, distinct: int) -> InputError:
    return InputError(
        f"{table.place}: column {table.headings[key]} looks like an identifier "
        f"({distinct} different values in {len(table.rows)} rows); "
        "list it in ignore=[...], or give it as patient_column="
    )
