"""The one reader and writer of tables: CSV and xlsx as people really save them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hemosim.errors import InputError
from hemosim.files import read_bytes, read_text, replacing

MAX_ROWS = 10_000
MAX_COLUMNS = 500
MAX_UNPACKED_BYTES = 200_000_000
HEADER_WITHIN = 50  # rows
SEPARATORS = ",;\t|"
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

Cells = list[str]


@dataclass(frozen=True)
class Row:
    """`number` is the one that a spreadsheet shows. Empty cells are left out.

    `stray` lists cells that stand under no heading.
    """

    number: int
    cells: dict[str, str]
    stray: list[str]


def normal_key(text: str) -> str:
    """A heading or key, whatever its letter case and spacing."""
    return re.sub(r"[\s-]+", "_", ".".join(part.strip() for part in text.casefold().split(".")))


def read_table(
    path: Path, is_header: Callable[[Cells], bool], expected: str
) -> tuple[dict[str, str], list[Row]]:
    """The first line that `is_header` accepts, as normal keys with their headings, and the rows under it."""
    from_excel = path.suffix.lower() == ".xlsx"
    for lines in _sheets(path) if from_excel else _separated(path):
        for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
            header = [normal_key(cell) for cell in line]
            if is_header(header):
                headings = {
                    key: cell.strip() for key, cell in zip(header, line, strict=True) if key
                }
                return headings, _rows(path, header, lines, number + 1)
    raise InputError(f"{path}: no header in the first {HEADER_WITHIN} rows; expected {expected}")


def _rows(path: Path, header: Cells, lines: Iterable[Cells], first: int) -> list[Row]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path}: more than the limit of {MAX_COLUMNS} columns")
    if twice := [name for name in dict.fromkeys(header) if name and header.count(name) > 1]:
        raise InputError(f"{path}: row {first - 1}: column {twice[0]} is given twice")
    rows: list[Row] = []
    for number, line in enumerate(lines, first):
        if number - first >= 10 * MAX_ROWS or len(rows) > MAX_ROWS:
            break
        names = header + [""] * (len(line) - len(header))
        filled = [
            (name, cell.strip()) for name, cell in zip(names, line, strict=False) if cell.strip()
        ]
        if filled and not (
            line[0].lstrip().startswith("# ") or [normal_key(cell) for cell in line] == header
        ):
            rows.append(
                Row(number, {n: c for n, c in filled if n}, [c for n, c in filled if not n])
            )
    else:
        if len(rows) <= MAX_ROWS:
            return rows
    raise InputError(f"{path}: more than the limit of {MAX_ROWS} rows")


def _separated(path: Path) -> Iterable[Any]:
    text = read_text(path)

    def lines(separator: str) -> Iterable[Cells]:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(f"{path}: line {reader.line_num}: {error}") from None

    return map(lines, SEPARATORS)


def _sheets(path: Path) -> Iterable[Any]:
    import openpyxl  # slow to import, and most tables are CSV

    def lines(book: Any, formulas: Any, name: str) -> Iterable[Cells]:
        sheets = book[name], formulas[name]
        for sheet in sheets:
            sheet.reset_dimensions()  # the stated size is often wrong
        try:
            for cells, sources in zip(*sheets, strict=True):
                yield [_cell_text(*pair) for pair in zip(cells, sources, strict=True)]
        except Exception as error:
            raise InputError(f"{path}: sheet {name} is damaged: {error}") from None

    content = io.BytesIO(read_bytes(path))
    try:
        if (
            sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
            > MAX_UNPACKED_BYTES
        ):
            raise ValueError(
                f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB"
            )
        with warnings.catch_warnings(action="ignore"):
            books = [
                openpyxl.load_workbook(content, read_only=True, data_only=only)
                for only in (True, False)
            ]
    except Exception as error:  # openpyxl passes on whatever zip, zlib, XML or its own code raises
        raise InputError(f"{path}: cannot be read as an xlsx workbook: {error}") from None
    return (lines(books[0], books[1], sheet.title) for sheet in books[0].worksheets)


def _cell_text(cell: Any, source: Any) -> str:
    """What the spreadsheet shows. A formula that was never calculated is not an empty cell."""
    if cell.value is None:
        return str(source.value) if source.data_type == "f" and cell.data_type == "n" else ""
    if isinstance(cell.value, int | float) and not isinstance(cell.value, bool):
        return f"{100 * cell.value:.12g}%" if "%" in cell.number_format else f"{cell.value:.15g}"
    return str(cell.value)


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
