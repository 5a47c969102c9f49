"""Which row of a sheet is the header, and which of those below it are data."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from hemosim.errors import listing
from hemosim.io import cells
from hemosim.io.sheet import HEADER_WITHIN, Line

# Judges a row by its filled cells, as normal keys: yes, no, or a score between them.
IsHeader = Callable[[list[str]], float]


def keys_of(line: Line) -> dict[int, str]:
    """The normal key of each filled cell, by its column."""
    return {column: cells.normal_key(cell.text) for column, cell in line.cells.items()}


def find_header(lines: Iterable[Line], is_header: IsHeader) -> int | None:
    """The first row that surely is one; failing that, the first with the best score."""
    scores = {}
    for index, line in enumerate(islice(lines, HEADER_WITHIN)):
        # A title merged over many columns is one cell.
        distinct = list(dict.fromkeys(keys_of(line).values()))
        score = is_header(distinct)
        if score >= 1:
            return index
        if score:
            scores[index] = score
    return max(scores, key=scores.__getitem__, default=None)


def data_lines(lines: list[Line], keys: dict[int, str]) -> tuple[list[Line], list[str]]:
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
        elif not repeats_header(line, keys):
            data.append(line)
    notes = []
    if comments:
        notes.append(f"Rows that start with # were taken as comments: {listing(comments)}.")
    if filled_down:
        notes.append(f"Rows of nothing but formulas were left out: {listing(filled_down)}.")
    return data, notes


def repeats_header(line: Line, keys: dict[int, str]) -> bool:
    return line.cells.keys() == keys.keys() and all(
        cells.normal_key(cell.text) == keys[column] for column, cell in line.cells.items()
    )


def _is_comment(line: Line, columns: int) -> bool:
    """Prose after a #. A row with values is data, even if its ID is `# 12`."""
    first = next(iter(line.cells.values()))
    if not first.text.startswith("#") or first.formula or len(line.cells) >= columns:
        return False
    return not has_values(line)


def has_values(line: Line) -> bool:
    """A number after the first cell tells a row of data from a title or a comment."""
    return any(cells.is_number(cell.text) for cell in islice(line.cells.values(), 1, None))


def _only_formulas(line: Line) -> bool:
    return all(cell.formula for cell in line.cells.values())


def _typed_columns(lines: list[Line]) -> set[int]:
    """Those with more typed cells than formulas, in the rows that someone has typed in."""
    balance: Counter[int] = Counter()
    for line in lines:
        if not _only_formulas(line):
            for column, cell in line.cells.items():
                balance[column] += -1 if cell.formula else 1
    return {column for column, excess in balance.items() if excess > 0}


def _is_filled_down(line: Line, typed_columns: set[int]) -> bool:
    """Formulas that wait for a row to be typed. Those that copy a row from elsewhere are data."""
    if not _only_formulas(line):
        return False
    # What a formula gives for empty cells: zero or an error; nothing if it was never calculated.
    results = {
        column
        for column, cell in line.cells.items()
        if cell.text not in ("0", "0%", "False") and not cell.text.startswith(("#", "="))
    }
    return not (results & typed_columns if typed_columns else results)
