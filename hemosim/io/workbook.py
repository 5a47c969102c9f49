"""The sheets of an xlsx workbook, with what a reader sees in them.

openpyxl's sheets either leave out merged and hidden ranges or make an object for every formatted
cell. Its parser gives both ranges and only the cells that the file lists, so that is used directly.
"""

import io
import warnings
import zipfile
from datetime import date
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange

from hemosim.errors import InputError
from hemosim.io import cells, number_formats
from hemosim.io.sheet import MAX_COLUMNS, MAX_ROWS, Cell, Line, Sheet
from hemosim.io.text import read_bytes

MAX_UNPACKED_BYTES = 200_000_000  # ten times the limit on a file, which zip can far exceed
MAX_FILLED_CELLS = MAX_ROWS * MAX_COLUMNS
_TRUE = ("1", "true")  # in XML


class _Parser(WorkSheetParser):
    """Gives each cell's formula beside its stored result."""

    def parse_cell(self, element: Element) -> dict[str, Any]:
        formula = element.find(FORMULA_TAG)
        source = None if formula is None else f"={formula.text or ''}"
        return dict(super().parse_cell(element), formula=source)


def sheets(path: str | Path) -> list[Sheet]:
    content = io.BytesIO(read_bytes(path))
    try:
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            return [_sheet(worksheet) for worksheet in book.worksheets]
    except Exception as error:  # openpyxl passes on whatever zip, zlib, XML or its own code raises
        raise InputError(f"{path}: cannot be read as an xlsx workbook: {error}") from None


def _sheet(worksheet: ReadOnlyWorksheet) -> Sheet:
    book = worksheet.parent
    rows: dict[int, dict[int, Cell]] = {}
    with worksheet._get_source() as source:
        parser = _Parser(
            source,
            worksheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, listed in parser.parse():
            found = {entry["column"] - 1: _cell(worksheet, entry) for entry in listed}
            if filled := {column: cell for column, cell in found.items() if cell.text}:
                rows[number] = filled
    if parser.merged_cells:
        _fill_merged(rows, parser.merged_cells.mergeCell)
    hidden_rows = _hidden_rows(parser)
    return Sheet(
        [Line(number, rows[number], hidden=number in hidden_rows) for number in sorted(rows)],
        name=worksheet.title,
        hidden=worksheet.sheet_state != "visible",
        hidden_columns=_hidden_columns(parser),
    )


def _hidden_rows(parser: _Parser) -> set[int]:
    rows = parser.row_dimensions.items()
    return {int(number) for number, row in rows if row.get("hidden") in _TRUE}


def _hidden_columns(parser: _Parser) -> list[range]:
    """The file counts columns from 1, and we from 0."""
    return [
        range(int(span["min"]) - 1, int(span["max"]))
        for span in parser.column_dimensions.values()
        if span.get("hidden") in _TRUE
    ]


def _cell(worksheet: ReadOnlyWorksheet, entry: dict[str, Any]) -> Cell:
    value = entry["value"]
    is_formula = entry["formula"] is not None
    if value is None:
        # A formula that was never calculated has no result, which is not the empty text.
        text = entry["formula"] if is_formula and entry["data_type"] == "n" else ""
        return Cell(text, text, formula=is_formula)
    if not isinstance(value, int | float | date) or isinstance(value, bool):
        text = str(value).strip()
        return Cell(text, text, formula=is_formula)

    styled = ReadOnlyCell(worksheet, 0, 0, value, style_id=entry["style_id"])
    number_format = styled.number_format
    if isinstance(value, date):
        return Cell(str(value), number_formats.shown_date(number_format, value), formula=is_formula)
    if number_formats.is_percentage(number_format, value):
        text = f"{100 * value:.12g}%"
    else:
        # A unit that the format displays is part of the value: 0.3 cm is not 0.3 mm.
        label = number_formats.label(number_format, value)
        unit = cells.UNITS.get(cells.normal_text(label), "")
        text = f"{number_formats.in_full(value)} {unit}".strip()
    shown = number_formats.shown_number(number_format, value)
    return Cell(text, shown, stored_number=True, formula=is_formula)


def _fill_merged(rows: dict[int, dict[int, Cell]], ranges: list[CellRange]) -> None:
    """A merged cell shows its first value for each of its rows and columns."""
    count = 0
    for merged in ranges:
        count += merged.size["rows"] * merged.size["columns"]
        if count > MAX_FILLED_CELLS:
            raise ValueError(f"merged cells cover over the limit of {MAX_FILLED_CELLS} cells")
        columns = range(merged.min_col - 1, merged.max_col)
        first = rows.get(merged.min_row, {}).get(columns[0])
        for number in range(merged.min_row, merged.max_row + 1):
            # A row with nothing but cells merged from above is part of the row above.
            if number in rows:
                for column in columns:
                    rows[number].pop(column, None)  # LibreOffice keeps what a merge hides
                rows[number] |= dict.fromkeys(columns, first) if first else {}
