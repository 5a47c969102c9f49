"""Turns the Jinja templates beside this file into the sections of a page.

A template says what a page holds and in which words; `hemosim.io.pages` says how that looks. Every
value is escaped, so users' text stays text. A template builds its page with

    {{ page.section(TITLE) }}                       starts a section
    {% call page.paragraph() %}...{% endcall %}     likewise page.note(), page.headline(), page.title()
    {{ page.table(HEADER, ROWS) }}
    {{ page.picture(NAME, PICTURE) }}               or with `call`, around its caption
    {% call page.columns() %}...{% endcall %}       in which {{ page.column() }} starts each

Text outside these is dropped, and within them a line break reads as a space.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from hemosim.io import pages
from hemosim.io.pages import Columns, Note, PageBlock, PageTable, Picture, Section
from uq import formatting
from uq.patients.report import phrases, published, rounding

TEMPLATES = Path(__file__).with_name("templates")
_LINE_BREAK = re.compile(r" *\n[ \n]*")

Body = Callable[[], Markup]  # renders what stands between `call` and `endcall`


class Page:
    """Collects what a template calls for. Jinja prints what a call returns, hence the empty strings.

    `pictures` go by the stem of their SVG file.
    """

    def __init__(self) -> None:
        self.pictures: dict[str, Picture] = {}
        self._title = ""
        self._headline = ""
        self._alarm = False
        self._sections: list[Section] = []
        self._blocks: list[PageBlock] = []  # of the last section, or of the open column
        self._columns: list[list[PageBlock]] = []

    def title(self, caller: Body) -> str:
        self._title = _one_line(caller())
        return ""

    def headline(self, caller: Body, alarm: bool = False) -> str:
        self._headline = _one_line(caller())
        self._alarm = alarm
        return ""

    def section(self, title: str = "", new_sheet: bool = False) -> str:
        self._blocks = []
        self._sections.append(Section(title, self._blocks, new_sheet))
        return ""

    def paragraph(self, caller: Body) -> str:
        return self._add(_one_line(caller()))

    def note(self, caller: Body) -> str:
        return self._add(Note(_one_line(caller())))

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[object]], **options: bool
    ) -> str:
        return self._add(PageTable(header, rows, **options))

    def picture(self, name: str, picture: Picture, caller: Body | None = None) -> str:
        if caller:
            picture = replace(picture, caption=_one_line(caller()).unescape())
        self.pictures[name] = picture
        return self._add(picture)

    def columns(self, caller: Body) -> str:
        outer = self._blocks
        self._columns = []
        caller()
        self._blocks = outer
        return self._add(Columns(self._columns))

    def column(self) -> str:
        self._blocks = []
        self._columns.append(self._blocks)
        return ""

    def _add(self, block: PageBlock) -> str:
        self._blocks.append(block)
        return ""

    def write(self, path: Path) -> None:
        pages.write(path, self._title, self._headline, self._sections, self._alarm)

    def write_pictures(self, folder: Path) -> None:
        for name, picture in self.pictures.items():
            picture.save(folder / f"{name}.svg")


def page_of(template: str, **values: object) -> Page:
    page = Page()
    _environment().get_template(template).render(page=page, **values)
    return page


def paragraphs_of(template: str, **values: object) -> list[str]:
    """As plain text, from a template that starts each with <p>."""
    text = _environment().get_template(template).render(**values)
    parts = (_one_line(Markup(part)).unescape() for part in text.split("<p>"))
    return [part for part in parts if part]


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
        plain_quantity=phrases.plain_quantity,
        size=phrases.size,
    )
    environment.globals.update(rough=rounding, published=published)
    return environment
