"""The one template of our reports: self-contained pages of text, tables and figures.

Every string is escaped, so users' text stays text.
"""

import base64
import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
_drawing = threading.Lock()  # Matplotlib's settings and fonts are shared between threads


@dataclass
class Picture:
    caption: str
    svg: bytes = b""

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass(frozen=True)
class Link:
    text: str
    target: str


@dataclass(frozen=True)
class Note:
    """A paragraph that must not be overlooked."""

    text: str


@dataclass(frozen=True)
class PageTable:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


PageBlock = str | Note | PageTable | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[PageBlock]


@contextmanager
def chart(
    caption: str,
    rows: int = 1,
    columns: int = 1,
    height: float = 2.8,
    left: float = 0.7,
    gap: float | None = None,
) -> Iterator[tuple[Picture, list[Any]]]:
    """Axes to draw on, and the picture that holds the drawing once the block ends.

    Margins are fixed, in inches: automatic layout would double the time a page takes. `gap` is
    the space between panels, as a share of one.
    """
    picture = Picture(caption)
    with _drawing, matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH, height))
        layout = {
            "left": left / WIDTH,
            "right": 0.98,
            "bottom": 0.5 / height,
            "top": 1 - 0.3 / height,
            "wspace": gap or 0.35,
            "hspace": gap or 0.5,
        }
        axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=layout)
        yield picture, list(axes.flat)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    picture.svg = buffer.getvalue()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parents[1] / "data")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    return environment.get_template("report.html")


def write(path: str | Path, title: str, headline: str, sections: Sequence[Section]) -> None:
    made = datetime.now().astimezone().strftime("%Y-%m-%d, %H:%M %Z")
    page = _template().render(
        title=title, headline=headline, sections=sections, made=made, version=__version__
    )
    write_text(path, page)
