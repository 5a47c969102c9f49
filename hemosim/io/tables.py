"""The one reader and writer of tables: CSV and xlsx as people really save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hemosim.errors import InputError, listing
from hemosim.io import cells, delimited
from hemosim.io.atomic import replacing
from hemosim.io.sheet import HEADER_WITHIN, MAX_COLUMNS, MAX_ROWS, Cell, Line, Sheet
from hemosim.io.text import read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_PLUSES = re.compile(r"\(?\++\)?|\+/-|±")  # grades, among which a dash is the lowest

# Judges a row by its filled cells, as normal keys.
IsHeader = Callable[[list[str]], bool]


class NoTable(InputError):
    """A file has no row that can be the header."""


@dataclass(frozen=True)
class Row:
    """`cells` has the filled ones, by normal key. `place` names the file, sheet and row.

    `fault` says why the cells may not stand under their headings.
    """

    number: int
    place: str
    cells: dict[str, Cell]
    fault: str | None = None

    def text(self, key: str) -> str:
        return self.cells[key].text if key in self.cells else ""

    def identifier(self, key: str) -> str:
        """A cell that names something, as the sheet shows it: 0007 is not 7."""
        shown = self.cells[key].shown if key in self.cells else ""
        if shown is None:
            raise InputError(
                f"{self.place}: column {key}: its number format hides what it is; type it as text"
            )
        return shown


@dataclass(frozen=True)
class Table:
    """`headings` go by normal key. `notes` say what was passed over, for the report."""

    place: str
    headings: dict[str, str]
    rows: list[Row]
    notes: list[str]


def is_set_aside(key: str) -> bool:
    """A heading that starts with # asks for its column to be left out."""
    return key.startswith("#")


def read_tables(path: Path, is_header: IsHeader, expected: str) -> list[Table]:
    """The table of a text file, or that of each visible sheet that has a header."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        from hemosim.io import workbook  # openpyxl is slow to import, and most tables are CSV

        sheets = workbook.sheets(path)
    else:
        sheets = _text_sheet(path, is_header)
    visible = [sheet for sheet in sheets if not sheet.hidden]
    tables = []
    passed_over = [f"Sheet {s.name} is hidden, and was not read." for s in sheets if s.hidden]
    for sheet in visible:
        if (header := _find_header(sheet.lines, is_header)) is not None:
            place = f"{path}: sheet {sheet.name}" if len(visible) > 1 else str(path)
            tables.append(_table(place, sheet, header))
        elif any(len(line.cells) > 1 for line in sheet.lines):  # one column is prose
            passed_over.append(f"Sheet {sheet.name} lacks {expected}, and was not read.")
    if not tables:
        hidden = "; hidden sheets are not read" if len(visible) < len(sheets) else ""
        raise NoTable(
            f"{path}: no header in the first {HEADER_WITHIN} rows; expected {expected}{hidden}"
        )
    return [replace(tables[0], notes=passed_over + tables[0].notes), *tables[1:]]


def read_table(path: Path, is_header: IsHeader, expected: str) -> Table:
    """For commands that take one table, whose rows must all be sound."""
    table, *others = read_tables(path, is_header, expected)
    if others:
        names = [each.place.removeprefix(f"{path}: ") for each in (table, *others)]
        raise InputError(
            f"{path}: {listing(names)} each have {expected}; join them, or hide all but one"
        )
    for row in table.rows:
        if row.fault:
            raise InputError(f"{row.place}: {row.fault}")
    return table


def words(table: Table, key: str, is_outcome: bool = False) -> tuple[list[str], list[str]]:
    """A column's cells with one spelling for each meaning, "" for a gap; and notes for the report.

    A dash is a gap, but beside plus signs it means no. Where every cell is a tick or empty, an
    empty one means no.
    """
    heading = table.headings[key]
    texts = [cells.tidy(row.text(key)) for row in table.rows]
    texts = ["-" if text in cells.DASHES else text for text in texts]
    marks = set(texts) - cells.BLANKS
    # An outcome that is 1 or empty may be unknown where it is empty.
    ticks = cells.TICKS if is_outcome and "-" not in texts else cells.YES | {"1"}
    noes = set()
    if any(map(_PLUSES.fullmatch, marks)):
        noes.add("-")
    if marks and marks <= ticks and not noes & set(texts):
        noes |= {"-"} if "-" in texts else {""}

    notes = []
    if noes & set(texts):
        notes.append(f"In {heading}, {'an empty cell' if '' in noes else 'a dash'} means no.")
    gaps = Counter(text for text in texts if text and text in cells.BLANKS - noes)
    notes += [f"In {heading}, {text!r} is missing, {count} times." for text, count in gaps.items()]
    texts = ["no" if text in noes else "" if text in cells.BLANKS else text for text in texts]
    if set(texts) & (cells.YES | cells.NO) and set(texts) <= cells.YES | cells.NO | {"0", "1", ""}:
        texts = [text and ("yes" if text in cells.YES | {"1"} else "no") for text in texts]
    return texts, notes


def _text_sheet(path: Path, is_header: IsHeader) -> list[Sheet]:
    """With the first separator that gives a header; empty if none does."""
    text = read_text(path)
    for separator in delimited.SEPARATORS:
        if _find_header(delimited.lines(text, separator, path), is_header) is not None:
            lines = list(islice(delimited.lines(text, separator, path), 2 * MAX_ROWS + 1))
            if len(lines) > 2 * MAX_ROWS:
                raise _too_many_rows(path)
            return [Sheet(lines, separator=separator)]
    return []


def _too_many_rows(place: Path | str) -> InputError:
    return InputError(f"{place}: more than the limit of {MAX_ROWS} rows")


def _keys(line: Line) -> dict[int, str]:
    return {column: cells.normal_key(cell.text) for column, cell in line.cells.items()}


def _find_header(lines: Iterable[Line], is_header: IsHeader) -> int | None:
    for index, line in enumerate(islice(lines, HEADER_WITHIN)):
        # A title merged over many columns is one cell.
        if is_header(list(dict.fromkeys(_keys(line).values()))):
            return index
    return None


def _table(place: str, sheet: Sheet, header_index: int) -> Table:
    header, *below = sheet.lines[header_index:]
    keys = _keys(header)
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"{place}: more than the limit of {MAX_COLUMNS} columns")
    key, count = Counter(keys.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{place}: row {header.number}: column {key} is given twice")
    headings = {key: header.cells[column].text for column, key in keys.items()}

    lines, notes = _data_lines(below, keys)
    if len(lines) > MAX_ROWS:
        raise _too_many_rows(place)
    if above := [line.number for line in sheet.lines[:header_index] if _has_values(line)]:
        notes.append(f"Rows above the header were not read: {listing(above)}.")
    for line in below if sheet.separator else ():
        texts = (cell.text for cell in line.cells.values())
        if any(delimited.holds_a_row(text, sheet.separator, len(keys)) for text in texts):
            raise delimited.open_quote(place, f"line {line.number}")
    if hidden_rows := [line.number for line in lines if line.hidden]:
        notes.append(f"Hidden rows were read like the others: {listing(hidden_rows)}.")
    hidden_columns = [
        headings[key]
        for column, key in keys.items()
        if any(column in span for span in sheet.hidden_columns)
    ]
    if hidden_columns:
        notes.append(f"Hidden columns were read like the others: {listing(hidden_columns)}.")

    # Among commas, a row that is wider than its neighbours has had its cells pushed along.
    regular = sheet.separator == "," and any(line.width == header.width for line in lines)
    rows = [_row(place, line, keys, header.width if regular else None) for line in lines]
    return Table(place, headings, rows, notes)


def _row(place: str, line: Line, keys: dict[int, str], most_cells: int | None) -> Row:
    fault = None
    if stray := [cell.text for column, cell in line.cells.items() if column not in keys]:
        fault = f"{stray[0][:20]!r} has no heading; is a decimal comma unquoted?"
    elif most_cells and line.width and line.width > most_cells:
        fault = "it has more cells than the header; is a decimal comma unquoted?"
    by_key = {keys[column]: cell for column, cell in line.cells.items() if column in keys}
    return Row(line.number, f"{place}: row {line.number}", by_key, fault)


def _data_lines(lines: list[Line], keys: dict[int, str]) -> tuple[list[Line], list[str]]:
    """Without repeats of the header, comments and filled-down formulas; and notes of the last two."""
    typed_columns = _typed_columns(lines)
    data: list[Line] = []
    comments: list[int] = []
    filled_down: list[int] = []
    for line in lines:
        if _is_comment(line, len(keys)):
            comments.append(line.number)
        elif _is_filled_down(line, typed_columns):
            filled_down.append(line.number)
        elif not _repeats_header(line, keys):
            data.append(line)
    notes = []
    if comments:
        notes.append(f"Rows that start with # were taken as comments: {listing(comments)}.")
    if filled_down:
        notes.append(f"Rows of nothing but formulas were left out: {listing(filled_down)}.")
    return data, notes


def _repeats_header(line: Line, keys: dict[int, str]) -> bool:
    return line.cells.keys() == keys.keys() and all(
        cells.normal_key(cell.text) == keys[column] for column, cell in line.cells.items()
    )


def _is_comment(line: Line, columns: int) -> bool:
    """Prose after a #. A row with values is data, even if its ID is `# 12`."""
    first = next(iter(line.cells.values()))
    if not first.text.startswith("#") or first.formula or len(line.cells) >= columns:
        return False
    return not _has_values(line)


def _has_values(line: Line) -> bool:
    """A number after the first cell tells a row of data from a title or a comment."""
    return any(cells.is_number(cell.text) for cell in islice(line.cells.values(), 1, None))


def _typed_columns(lines: list[Line]) -> set[int]:
    """Those with more typed cells than formulas, in the rows that someone has typed in."""
    balance: Counter[int] = Counter()
    for line in lines:
        if not all(cell.formula for cell in line.cells.values()):
            for column, cell in line.cells.items():
                balance[column] += -1 if cell.formula else 1
    return {column for column, excess in balance.items() if excess > 0}


def _is_filled_down(line: Line, typed_columns: set[int]) -> bool:
    """Formulas that wait for a row to be typed. Those that copy a row from elsewhere are data."""
    if not all(cell.formula for cell in line.cells.values()):
        return False
    # What a formula gives for empty cells: zero or an error; nothing if it was never calculated.
    results = {
        column
        for column, cell in line.cells.items()
        if cell.text not in ("0", "0%", "False") and not cell.text.startswith(("#", "="))
    }
    return not (results & typed_columns if typed_columns else results)


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        else value
    )


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\r\n")
        writer.writerow(map(_inert, header))
        if isinstance(rows, np.ndarray):
            np.savetxt(file, rows, "%.8g", ",", newline="\r\n")
        else:
            writer.writerows(map(_inert, row) for row in rows)
