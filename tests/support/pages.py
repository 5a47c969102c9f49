"""Our pages and tables as a person reads them."""

import base64
import csv
from html.parser import HTMLParser
from xml.etree import ElementTree


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def svg_texts(svg):
    """Each text with its place: (text, x from the left, y from the top)."""
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [(each.text, float(each.get("x", 0)), float(each.get("y", 0))) for each in texts]


class Page(HTMLParser):
    """`tables` go by their first heading (the first such) and `figures` by caption; spaces are plain ones."""

    def __init__(self, path):
        super().__init__()
        self.paragraphs = []
        self.figures = {}
        self._tables = []
        self._text = ""
        self.feed(path.read_text("utf-8").replace("\N{NO-BREAK SPACE}", " "))
        self.text = "\n".join(self.paragraphs)
        self.date, self.headline = self.paragraphs[:2]
        self.tables = {
            header[0]: [dict(zip(header, row, strict=True)) for row in rows]
            for header, *rows in reversed(self._tables)
        }

    def figure(self, words):
        """The SVG of the one figure whose caption has these words."""
        (svg,) = [svg for caption, svg in self.figures.items() if words in caption]
        return svg

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag in ("p", "td", "th"):
            self._text = ""
        elif tag == "table":
            self._tables.append([])
        elif tag == "tr":
            self._tables[-1].append([])
        elif tag == "img":
            self.figures[attributes["alt"]] = base64.b64decode(attributes["src"].split(",")[1])

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        if tag == "p":
            self.paragraphs.append(self._text)
        elif tag in ("td", "th"):
            self._tables[-1][-1].append(self._text)
