"""The filled cells of a sheet, whichever format they came from, and the limits on its size."""

from dataclasses import dataclass, field
from typing import NamedTuple

# Chosen: ample for a cohort, and a bound on what a damaged file can cost.
MAX_ROWS = 10_000
MAX_COLUMNS = 500
HEADER_WITHIN = 50  # filled rows, among which the header is looked for


class Cell(NamedTuple):
    """`text` has a number in full, and `shown` has it as the sheet displays it, like 0007.

    `shown` is None under a number format that we cannot follow. A `stored_number` was not typed
    as text, so its point is a decimal point.
    """

    text: str
    shown: str | None
    stored_number: bool = False
    formula: bool = False


@dataclass(frozen=True)
class Line:
    """A row with something in it. `number` is the one that a spreadsheet shows.

    `cells` go by their column, from 0. In a text file, `width` counts the empty ones too.
    """

    number: int
    cells: dict[int, Cell]
    width: int | None = None
    hidden: bool = False


@dataclass(frozen=True)
class Sheet:
    """A text file is one sheet, with a `separator` and no name."""

    lines: list[Line]
    name: str = ""
    separator: str = ""
    hidden: bool = False
    hidden_columns: list[range] = field(default_factory=list)
