"""A cohort's table of characteristics: for all its patients, and by outcome if both were seen."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from hemosim.io import cells
from hemosim.io.pages import PageTable
from hemosim.io.tables import is_set_aside
from uq.patients.patient import OCCLUDED_PERCENT
from uq.patients.report.agreement import event_of
from uq.patients.report.cohort_rows import AssessedRow, own_headings

# These limits were chosen.
NARROWED_PERCENT = 50.0
MOST_LEVELS = 6  # a column of more different words is taken for names or free text
IDENTIFIER_DIGITS = 5  # a whole number this long is taken for a record's

Reader = Callable[[AssessedRow], Any]  # gives a number or a category, or None where it is missing


def _other_carotid(row: AssessedRow) -> str:
    if row.other_stenosis_percent == OCCLUDED_PERCENT:
        return "occluded"
    return "50 to 99 %" if row.other_stenosis_percent >= NARROWED_PERCENT else "under 50 %"


def _predicted(column: str, factor: float = 1.0) -> Reader:
    def read(row: AssessedRow) -> float | None:
        value = getattr(row, column)
        return factor * value if row.trusted and value is not None else None

    return read


ENTERED: dict[str, Reader] = {
    "Age, years": attrgetter("age"),
    "Mean arterial pressure, mmHg": attrgetter("mean_arterial_pressure_mmhg"),
    "Operated side": attrgetter("operated_side"),
    "Operated stenosis, % NASCET": attrgetter("stenosis_percent"),
    "Other carotid": _other_carotid,
    "ACoA": attrgetter("acoa"),
    "PCoA of the operated side": attrgetter("operated_pcoa"),
    "Measured perfusion asymmetry": attrgetter("measured_asymmetry"),
    "Measured reserve, %": attrgetter("measured_reserve_percent"),
    "Measured stump pressure, mmHg": attrgetter("measured_stump_pressure_mmhg"),
}
RESULTS: dict[str, Reader] = {
    "Predicted chance of doubling, %": _predicted("probability", 100),
    "Predicted increase, %": _predicted("median_increase_percent"),
    "Predicted reserve, %": _predicted("predicted_reserve_percent"),
    "Predicted stump pressure, mmHg": _predicted("predicted_stump_pressure_mmhg"),
    "Observed increase, %": attrgetter("observed_increase_percent"),
}


def table_of(rows: Sequence[AssessedRow]) -> tuple[PageTable, list[str]]:
    """The table, and the headings of the user's columns that it does not summarise."""
    groups = {"All": list(rows)}
    events = [row for row in rows if event_of(row)]
    others = [row for row in rows if event_of(row) is False]
    if events and others:
        groups |= {"Hyperperfusion": events, "None": others}

    own = {heading: _own_reader(typed, rows) for typed, heading in own_headings(rows).items()}
    readers = [*ENTERED.items(), *own.items(), *RESULTS.items()]
    lines = [["Patients, n", *(str(len(group)) for group in groups.values())]]
    for label, reader in readers:
        if reader:
            lines += _lines(label, [list(map(reader, group)) for group in groups.values()])
    unsummarised = [heading for heading, reader in own.items() if reader is None]
    return PageTable(["Characteristic", *groups], lines), unsummarised


def _lines(label: str, groups: list[list[Any]]) -> Iterator[list[str]]:
    """The first group has everyone. Shares are of those for whom it is known."""
    known = [[value for value in group if value is not None] for group in groups]
    if not known[0]:
        return
    if isinstance(known[0][0], str):
        for level in sorted(set(known[0])):
            yield [f"{label}: {level}, n (%)", *(_count(group, level) for group in known)]
    else:
        yield [f"{label}, median (IQR)", *map(_quartiles, known)]
    if None in groups[0]:
        yield [f"{label}: missing, n", *(str(group.count(None)) for group in groups)]


def _count(values: list[str], level: str) -> str:
    count = values.count(level)
    return f"{count} ({100 * count / len(values):.0f})" if values else ""


def _quartiles(values: list[float]) -> str:
    if not values:
        return ""
    quartiles = np.percentile(values, [25, 50, 75])
    largest = np.abs(quartiles).max()
    decimals = 0 if largest >= 10 else 1 if largest >= 2 else 2
    low, median, high = (f"{value:z.{decimals}f}" for value in quartiles)
    return f"{median} ({low} to {high})"


def _own_reader(heading: str, rows: Sequence[AssessedRow]) -> Reader | None:
    """None for a column that looks like names, dates, record numbers or free text."""
    texts = [row.other_columns.get(heading, "") for row in rows]
    filled = [text for text in texts if not cells.is_blank(text)]
    if not filled or is_set_aside(heading):
        return None
    meanings = _numbers(filled) or _levels(texts)
    return (lambda row: meanings.get(row.other_columns.get(heading, ""))) if meanings else None


def _numbers(texts: list[str]) -> dict[str, Any]:
    """Empty unless all are plain amounts in one unit. Two values, like 0 and 1, are categories."""
    numerals = {text: numeral for text in texts if (numeral := cells.numeral(text))}
    if len(set(texts)) <= 2 or not all(map(cells.is_number, texts)):
        return {}
    if len({numeral.unit for numeral in numerals.values()}) > 1:
        return {}
    for numeral in numerals.values():
        digits = numeral.digits
        is_padded = len(digits) > 1 and digits.startswith("0")
        is_identifier = digits.isdigit() and (is_padded or len(digits) >= IDENTIFIER_DIGITS)
        if is_identifier or (numeral.thousands and "," in digits):
            return {}
    return {text: numeral.value for text, numeral in numerals.items()}


def _levels(texts: list[str]) -> dict[str, Any]:
    """By each spelling, the first one of its category. Empty unless the categories recur."""
    # Beside a plus, a dash says no.
    filled = [text for text in texts if not cells.is_blank(text) or (text == "-" and "+" in texts)]
    first = {cells.normal_text(text): text for text in reversed(filled)}
    if len(first) > min(MOST_LEVELS, len(filled) // 2):
        return {}
    return {text: first[cells.normal_text(text)] for text in filled}
