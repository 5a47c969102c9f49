"""One column of a table as numbers or as categories."""

import re
from dataclasses import dataclass, field

import numpy as np

from hemosim.errors import InputError
from hemosim.io import cells
from hemosim.io.columns import as_numbers, category_labels, numerals_among
from hemosim.io.tables import Table
from hemosim.network import Array

MAX_CATEGORIES = 30  # chosen: a column of more different words is taken for names or free text
# Headings like id, case_no and patient number, but not body mass index.
_NAMES_A_ROW = re.compile(
    r"((^|[\W_])(id|case|patient|subject|mrn|row)([\W_]?index)?|^index)([\W_]?(id|no|nr|number))?$"
)


@dataclass(frozen=True)
class Column:
    """In `values` a category is its place among the `levels`, and what is missing is NaN."""

    values: Array
    levels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def distinct(self) -> int:
        """The number of different values."""
        return len(np.unique(self.values[~np.isnan(self.values)]))


def canonical(text: str) -> str:
    """As a category, 1.0 is 1."""
    numeral = cells.numeral(text)
    return f"{numeral.value:.15g}" if numeral and not numeral.unit else text


def read(table: Table, key: str, categorical: bool, decimal_commas: bool) -> Column:
    """`decimal_commas` says whether the table has them anywhere."""
    texts, notes = category_labels(table, key)
    present = [text for text in texts if text]
    numerals = numerals_among(present)
    # A stray word among numbers is a fault to report, and does not make them categories.
    mostly_numbers = sum(text in numerals for text in present) > len(present) / 2
    if mostly_numbers and not categorical:
        values = as_numbers(table, key, texts, numerals, decimal_commas)
        _check_is_no_identifier(table, key, values)
        return Column(values, [], notes)

    texts = list(map(canonical, texts))
    levels = sorted(set(texts) - {""})
    # Categories must recur, on average, for a model to learn anything from them.
    most_levels = min(MAX_CATEGORIES, max(len(present) // 2, 2))
    if len(levels) > most_levels:
        raise _identifier_error(table, key, len(levels))
    codes = [levels.index(text) if text else np.nan for text in texts]
    return Column(np.array(codes, float), levels, notes)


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
