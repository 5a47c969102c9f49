"""Turns the Jinja templates beside this file into the sections of a page.

A template says what a page holds and in which words; `hemosim.io.pages` says how that looks. Every
value is escaped, so users' text stays text. A template builds its page with

    {{ page.section(TITLE) }}                       starts a section
    {% call page.paragraph() %}...{% endcall %}     likewise page.note(), page.headline(), page.title()
    {{ page.table(HEADER, ROWS) }}
    {{ page.picture(PICTURE) }}

Text outside these is dropped, and within them a line break reads as a space.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from hemosim.io import pages
from hemosim.io.pages import Note, PageBlock, PageTable, Picture, Section
from uq import formatting
from uq.patients.report import phrases

TEMPLATES = Path(__file__).with_name("templates")
_LINE_BREAK = re.compile(r" *\n[ \n]*")

Body = Callable[[], Markup]  # renders what stands between `call` and `endcall`


class Page:
    """Collects what a template calls for. Jinja prints what a call returns, hence the empty strings."""

    def __init__(self) -> None:
        self._title = ""
        self._headline = ""
        self._sections: list[Section] = []
        self._blocks: list[PageBlock] = []  # of the last section

    def title(self, caller: Body) -> str:
        self._title = _one_line(caller())
        return ""

    def headline(self, caller: Body) -> str:
        self._headline = _one_line(caller())
        return ""

    def section(self, title: str = "") -> str:
        self._blocks = []
        self._sections.append(Section(title, self._blocks))
        return ""

    def paragraph(self, caller: Body) -> str:
        return self._add(_one_line(caller()))

    def note(self, caller: Body) -> str:
        return self._add(Note(_one_line(caller())))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
        return self._add(PageTable(header, rows))

    def picture(self, picture: Picture) -> str:
        return self._add(picture)

    def _add(self, block: PageBlock) -> str:
        self._blocks.append(block)
        return ""

    def write(self, path: Path) -> None:
        pages.write(path, self._title, self._headline, self._sections)


def write_page(path: Path, template: str, **values: object) -> None:
    page = Page()
    _environment().get_template(template).render(page=page, **values)
    page.write(path)


def _one_line(escaped: Markup) -> Markup:
    """Still marked as escaped, so that the page does not escape it twice."""
    return Markup(_LINE_BREAK.sub(" ", escaped).strip())


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,  # a misspelt field must not read as a blank
        auto_reload=False,
    )
    environment.filters.update(
        number=format,
        percent=formatting.percent,
        interval=formatting.interval,
        change=formatting.change,
        artery=phrases.artery,
        quantity=phrases.quantity,
    )
    return environment
