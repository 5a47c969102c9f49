"""cohort.xlsx: the table, the characteristics, the agreement and the methods, a sheet each."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from hemosim.io.atomic import replacing
from uq.patients.report.cohort_page import Summary
from uq.patients.report.cohort_rows import COLUMNS

# In characters; chosen by eye.
WIDTHS = (10, 45)
PROSE_WIDTH = 120
# What a spreadsheet shows as it was typed: no leading or trailing zero, and few enough digits.
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,4})\.\d{0,4}[1-9]", re.ASCII)


def write(path: Path, summary: Summary) -> None:
    book = Workbook()
    book.remove(book.active)
    rows = ([_value(*item) for item in record.items()] for record in summary.table)
    patients = _sheet(book, "Patients", list(summary.table[0]), rows)
    patients.auto_filter.ref = patients.dimensions
    _sheet(book, "Characteristics", summary.characteristics.header, summary.characteristics.rows)
    if summary.statistics:
        header = ["Statistic", "Estimate", "Lower end (95 %)", "Upper end (95 %)"]
        _sheet(book, "Agreement", header, _agreement_rows(summary))
    methods = _sheet(book, "Methods", ["Methods"], ([text] for text in summary.methods))
    methods.column_dimensions["A"].width = PROSE_WIDTH
    for (cell,) in methods.iter_rows():
        cell.alignment = Alignment(wrap_text=True, vertical="top")
    with replacing(path) as temporary:
        book.save(temporary)


def _value(heading: str, value: object) -> object:
    is_own = heading not in COLUMNS
    if is_own and isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value):
        return float(value)
    return value


def _agreement_rows(summary: Summary) -> Iterable[Sequence[object]]:
    if summary.increases:
        yield ["Patients with an observed increase", len(summary.increases.ids)]
    if summary.outcomes:
        for name, count in summary.outcomes.table._asdict().items():
            yield [name.replace("_", " ").capitalize(), count]
    for name, estimate in summary.statistics.items():
        yield [name, *(None if end is None else round(end, 4) for end in estimate)]


def _sheet(
    book: Workbook, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> Worksheet:
    sheet = book.create_sheet(title)
    for row in (header, *rows):
        sheet.append([_cell(sheet, value) for value in row])
    least, most = WIDTHS
    for number, column in enumerate(sheet.iter_cols(), 1):
        column[0].font = Font(bold=True)
        longest = max(len(str(cell.value or "")) for cell in column)
        sheet.column_dimensions[get_column_letter(number)].width = min(
            max(longest + 3, least), most
        )
    sheet.freeze_panes = "B2"
    return sheet


def _cell(sheet: Worksheet, value: object) -> Cell:
    """Text is stored as text, so that it never runs as a formula, even once it is edited."""
    if not isinstance(value, str):
        return Cell(sheet, value=value)
    cell = Cell(sheet, value=ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value) or None)
    if value:
        cell.data_type = "s"
        cell.quotePrefix = value.startswith(("=", "+", "-", "@"))
    return cell
