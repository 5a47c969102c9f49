"""The one template of our reports: self-contained pages of text, tables and figures.

Every string is escaped, so users' text stays text.
"""

import base64
import hashlib
import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from hemosim import __version__
from hemosim.io.atomic import write_text

BLUE = "#1f6aa5"
RED = "#c0392b"
GREY = "#8a8f98"
AMBER = "#d98e04"
GREEN = "#2e8b57"
PURPLE = "#7d5ba6"
COLOURS = [BLUE, RED, AMBER, GREY, GREEN, PURPLE]
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, which is smaller than its outlines
    "svg.hashsalt": "hemosim",  # the same figure gives the same bytes
    "axes.formatter.useoffset": False,
}
WIDTH = 8.0  # inches
HALF_WIDTH = 4.0  # of a figure that stands in a column, and can still be read on a phone
DATA = Path(__file__).parents[1] / "data"
_drawing = threading.Lock()  # Matplotlib's settings and fonts are shared between threads


@dataclass
class Picture:
    caption: str
    svg: bytes = field(default=b"", repr=False)

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()

    def save(self, path: str | Path) -> None:
        write_text(path, self.svg.decode())

    def _repr_svg_(self) -> str:
        """So that a notebook shows it."""
        return self.svg.decode()


@dataclass(frozen=True)
class Link:
    text: str
    target: str


@dataclass(frozen=True)
class Note:
    """A paragraph that must not be overlooked."""

    text: str


@dataclass(frozen=True)
class Ranked:
    """A cell that sorts by its `value`. Those with none come last."""

    text: str
    value: float | None


@dataclass(frozen=True)
class PageTable:
    """On a phone, each row of a table with over four columns, or of a `wide` one, becomes a list."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    sortable: bool = False
    wide: bool = False


@dataclass(frozen=True)
class Columns:
    """Side by side, or on a phone one below the other."""

    columns: Sequence[Sequence["PageBlock"]]


PageBlock = str | Note | PageTable | Picture | Columns


@dataclass(frozen=True)
class Section:
    """With `new_sheet` it starts a sheet of paper, and what precedes it is set tightly."""

    title: str
    blocks: Sequence[PageBlock]
    new_sheet: bool = False


@contextmanager
def chart(
    caption: str,
    rows: int = 1,
    columns: int = 1,
    height: float = 2.8,
    left: float = 0.7,
    gap: float | None = None,
    width: float = WIDTH,
    top: float = 0.3,
) -> Iterator[tuple[Picture, list[Any]]]:
    """Axes to draw on, and the picture that holds the drawing once the block ends.

    Margins are fixed, in inches: automatic layout would double the time a page takes. `gap` is
    the space between panels, as a share of one.
    """
    picture = Picture(caption)
    with _drawing, matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width, height))
        layout = {
            "left": left / width,
            "right": 1 - 0.16 / width,
            "bottom": 0.5 / height,
            "top": 1 - top / height,
            "wspace": gap or 0.35,
            "hspace": gap or 0.5,
        }
        axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=layout)
        yield picture, list(axes.flat)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    picture.svg = buffer.getvalue()


def _script_digest(script: str) -> str:
    """By which the page's policy lets our script run, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(DATA)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["sha256"] = _script_digest
    return environment.get_template("report.html")


def write(
    path: str | Path, title: str, headline: str, sections: Sequence[Section], alarm: bool = False
) -> None:
    """With `alarm` the headline looks like a warning."""
    made = datetime.now().astimezone().strftime("%Y-%m-%d, %H:%M %Z")
    blocks = [block for section in sections for block in section.blocks]
    page = _template().render(
        title=title,
        headline=headline,
        alarm=alarm,
        sections=sections,
        sorts=any(isinstance(block, PageTable) and block.sortable for block in blocks),
        has_cover=any(section.new_sheet for section in sections),
        made=made,
        version=__version__,
    )
    write_text(path, page)
