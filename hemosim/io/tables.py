"""The one reader and writer of tables: CSV and xlsx as people really save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from hemosim.errors import InputError, listing
from hemosim.io import cells, delimited, row_rules
from hemosim.io.atomic import replacing
from hemosim.io.row_rules import IsHeader
from hemosim.io.sheet import HEADER_WITHIN, MAX_COLUMNS, MAX_ROWS, Cell, Line, Sheet
from hemosim.io.text import read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
FOREIGN_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")  # spreadsheets that we cannot read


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
    """`headings` go by normal key. `notes` say what was passed over, for the report.

    `groups` are the texts right above the headings, other than a title.
    """

    place: str
    headings: dict[str, str]
    rows: list[Row]
    notes: list[str]
    groups: dict[str, str] = field(default_factory=dict)


def is_set_aside(key: str) -> bool:
    """A heading that starts with # asks for its column to be left out."""
    return key.startswith("#")


def numbered(headings: Iterable[str]) -> list[str]:
    """The second column of the same heading becomes `heading [2]`."""
    counts: Counter[str] = Counter()
    names = []
    for heading in headings:
        key = cells.normal_key(heading)
        counts[key] += 1
        names.append(heading if counts[key] == 1 else f"{heading} [{counts[key]}]")
    return names


def unnumbered(heading: str) -> str:
    """Without the count that `numbered`, or pandas, gives to a repeated heading."""
    return re.sub(r"[ _]\[\d+\]$|\.\d$", "", heading)


def read_tables(
    path: str | Path,
    is_header: IsHeader,
    expected: str,
    may_repeat: Callable[[str], bool] = lambda _: False,
) -> list[Table]:
    """The table of a text file, or that of each visible sheet that has a header.

    A repeated heading is numbered if `may_repeat` says so of its key, and is otherwise an error.
    """
    path = Path(path)
    if path.suffix.lower() in FOREIGN_SUFFIXES:
        raise InputError(f"{path}: {path.suffix} files are not read; save it as xlsx or CSV")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        from hemosim.io import workbook  # openpyxl is slow to import, and most tables are CSV

        sheets = workbook.sheets(path)
    else:
        sheets = _text_sheet(path, is_header)
    visible = [sheet for sheet in sheets if not sheet.hidden]
    tables = []
    passed_over = [
        f"Sheet {sheet.name} is hidden, and was not read." for sheet in sheets if sheet.hidden
    ]
    for sheet in visible:
        header = row_rules.find_header(sheet.lines, is_header)
        if header is not None:
            distinct = _with_repeats_numbered(sheet, header, may_repeat)
            tables.append(_table_in(path, distinct, header, is_only=len(visible) == 1))
        elif any(len(line.cells) > 1 for line in sheet.lines):  # one column is prose
            passed_over.append(f"Sheet {sheet.name} lacks {expected}, and was not read.")
    if not tables:
        hidden = "; hidden sheets are not read" if len(visible) < len(sheets) else ""
        raise NoTable(
            f"{path}: no header in the first {HEADER_WITHIN} rows; expected {expected}{hidden}"
        )
    # Notes about the whole file go with its first table.
    tables[0] = replace(tables[0], notes=passed_over + tables[0].notes)
    return tables


def read_table(path: str | Path, is_header: IsHeader, expected: str) -> Table:
    """For commands that take one table, whose rows must all be sound."""
    path = Path(path)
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


def _text_sheet(path: Path, is_header: IsHeader) -> list[Sheet]:
    """With the first separator that gives a header; empty if none does."""
    text = read_text(path)
    separator = _separator(text, path, is_header)
    if separator is None:
        return []
    most = 2 * MAX_ROWS  # with room for comments and repeated headers
    lines = list(islice(delimited.lines(text, separator, path), most + 1))
    if len(lines) > most:
        raise too_many_rows(path)
    return [Sheet(lines, separator=separator)]


def _separator(text: str, path: Path, is_header: IsHeader) -> str | None:
    faults = []
    for separator in delimited.SEPARATORS:
        try:
            header = row_rules.find_header(delimited.lines(text, separator, path), is_header)
        except InputError as fault:  # under the wrong separator, a closing quote can seem to open
            faults.append(fault)
            continue
        if header is not None:
            return separator
    if faults:
        raise faults[0]
    return None


def too_many_rows(place: Path | str) -> InputError:
    return InputError(f"{place}: more than the limit of {MAX_ROWS} rows")


def _with_repeats_numbered(
    sheet: Sheet, header_index: int, may_repeat: Callable[[str], bool]
) -> Sheet:
    header = sheet.lines[header_index]
    keys = row_rules.keys_of(header)
    free = {column: cell.text for column, cell in header.cells.items() if may_repeat(keys[column])}
    names = zip(free, numbered(free.values()), strict=True)
    distinct = header.cells | {column: Cell(name, name) for column, name in names}
    # The header may stand again further down, as where exports were joined.
    lines = [
        replace(line, cells=distinct) if row_rules.repeats_header(line, keys) else line
        for line in sheet.lines
    ]
    return replace(sheet, lines=lines)


def _table_in(path: Path, sheet: Sheet, header_index: int, is_only: bool) -> Table:
    """Among several sheets, a row's number says nothing without the name of its own."""
    if is_only:
        return _table(str(path), sheet, header_index)
    table = _table(f"{path}: sheet {sheet.name}", sheet, header_index)
    return replace(table, notes=[f"Sheet {sheet.name}: {note}" for note in table.notes])


def _table(place: str, sheet: Sheet, header_index: int) -> Table:
    header, *below = sheet.lines[header_index:]
    keys = row_rules.keys_of(header)
    _check_header(place, header, keys)
    headings = {key: header.cells[column].text for column, key in keys.items()}

    lines, notes = row_rules.data_lines(below, keys)
    if len(lines) > MAX_ROWS:
        raise too_many_rows(place)
    if sheet.separator:
        _check_quotes(place, below, sheet.separator, len(keys))
    above = [line.number for line in sheet.lines[:header_index] if row_rules.has_values(line)]
    if above:
        notes.append(f"Rows above the header were not read: {listing(above)}.")
    notes += _notes_on_hidden(sheet, header, lines)

    if _has_row_labels(header, lines):
        notes.append("The first column has no heading, and was not read.")
        lines = [_without_first_cell(line) for line in lines if line.cells.keys() != {0}]

    # Among commas, a row that is wider than its neighbours has had its cells pushed along.
    by_commas = sheet.separator == ","
    regular = by_commas and any(line.width == header.width for line in lines)
    most_cells = header.width if regular else None
    advice = "is a decimal comma unquoted?" if by_commas else "give its column one, such as # notes"
    rows = [_row(place, line, keys, most_cells, advice) for line in lines]
    return Table(place, headings, rows, notes, _groups(sheet, header_index, keys))


def _groups(sheet: Sheet, header_index: int, keys: dict[int, str]) -> dict[str, str]:
    above = sheet.lines[header_index - 1].cells if header_index else {}
    is_title = min(keys) in above and len({cell.text for cell in above.values()}) == 1
    texts = {key: above[column].text for column, key in keys.items() if column in above}
    return {} if is_title else texts


def _has_row_labels(header: Line, lines: list[Line]) -> bool:
    """As pandas and R write them. Were the rows shorter than the header, it would be out of step."""
    in_step = all((line.width or 0) >= (header.width or 0) for line in lines)
    return 0 not in header.cells and in_step and any(0 in line.cells for line in lines)


def _without_first_cell(line: Line) -> Line:
    return replace(line, cells={column: cell for column, cell in line.cells.items() if column})


def _check_header(place: str, header: Line, keys: dict[int, str]) -> None:
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"{place}: more than the limit of {MAX_COLUMNS} columns")
    key, count = Counter(keys.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{place}: row {header.number}: column {key} is given twice")


def _check_quotes(place: str, lines: list[Line], separator: str, columns: int) -> None:
    """Two stray quotes close each other, and so hide the rows between them from the parser."""
    for line in lines:
        for cell in line.cells.values():
            if delimited.holds_a_row(cell.text, separator, columns):
                raise delimited.open_quote(place, f"line {line.number}")


def _notes_on_hidden(sheet: Sheet, header: Line, lines: list[Line]) -> list[str]:
    rows = [line.number for line in lines if line.hidden]
    columns = [
        heading.text
        for column, heading in header.cells.items()
        if any(column in span for span in sheet.hidden_columns)
    ]
    notes = []
    if rows:
        notes.append(f"Hidden rows were read like the others: {listing(rows)}.")
    if columns:
        notes.append(f"Hidden columns were read like the others: {listing(columns)}.")
    return notes


def _row(place: str, line: Line, keys: dict[int, str], most_cells: int | None, advice: str) -> Row:
    fault = None
    if stray := [cell.text for column, cell in line.cells.items() if column not in keys]:
        fault = f"{stray[0][:20]!r} has no heading; {advice}"
    elif most_cells and line.width and line.width > most_cells:
        fault = f"it has more cells than the header; {advice}"
    by_key = {keys[column]: cell for column, cell in line.cells.items() if column in keys}
    return Row(line.number, f"{place}: row {line.number}", by_key, fault)


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str) or not value.lstrip().startswith(("=", "+", "-", "@")):
        return value
    is_negative_number = value.startswith("-") and re.fullmatch(cells.NUMBER, value)
    return value if is_negative_number else f"'{value}"


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV in UTF-8, with the line ends of RFC 4180. An array is written to eight digits."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\r\n")
        writer.writerow(map(_inert, header))
        if isinstance(rows, np.ndarray):
            np.savetxt(file, rows, "%.8g", ",", newline="\r\n")
        else:
            writer.writerows(map(_inert, row) for row in rows)
