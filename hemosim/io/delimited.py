"""CSV and its kin: text with a separator between the cells."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from hemosim.errors import InputError
from hemosim.io import cells
from hemosim.io.sheet import Cell, Line

SEPARATORS = ",;\t|"
_END = "\N{SYMBOL FOR END OF TEXT}"  # a last line of ours, which only an open quote takes in


def lines(text: str, separator: str, path: Path) -> Iterator[Line]:
    """The rows that are not empty. A quote that is never closed is an error."""
    source = io.StringIO(f"{text}\n{_END}", newline="")
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    first_line = 1  # of the next record, which quotes can stretch over several
    try:
        for number, record in enumerate(reader, 1):
            if record == [_END]:
                return
            if record and record[-1].endswith(_END):
                raise open_quote(path, f"line {first_line}")
            values = enumerate(map(str.strip, record))
            filled = {column: Cell(value, value) for column, value in values if value}
            if filled:
                yield Line(number, filled, len(record))
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {first_line}: {error}; is a quote left open?") from None


def open_quote(place: Path | str, line: str) -> InputError:
    return InputError(
        f'{place}: {line}: a quote (") is not closed, '
        "so the rows below would become part of this cell"
    )


def holds_a_row(text: str, separator: str, columns: int) -> bool:
    """Whether a cell runs from an open quote to the next row's, and so over a whole row of cells."""
    if not re.search(r"[\r\n]", text) or text.count(separator) < columns - 1:
        return False
    # A note over several lines can have as many commas, but seldom a bare number between them.
    pieces = re.split(rf"[\r\n{re.escape(separator)}]", text)
    return any(map(cells.is_number, pieces))
