"""The circle of Willis with its flows, as SVG. Matplotlib would take several times as long."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from hemosim.io.pages import AMBER, RED, Picture
from uq.patients.report.rounding import rounded
from uq.patients.result import Source, Summary

Point = tuple[float, float]

# All sizes and colours here were chosen by eye. x runs to the patient's left, and y backwards.
VIEW = (-130, -116, 260, 218)
MEASURED_COLOUR = "#7fb0d6"
ASSUMED_COLOUR = "#c3c8cf"
INK = "#1c2026"
FAINT = "#6b717a"
WIDTH_PER_MM = 2.3
LEAST_ARROW_ML_MIN = 0.5  # a smaller flow is labelled 0
# The left half: where each artery starts and ends, and the middle of its flow's label.
COURSES: dict[str, tuple[Point, Point, Point]] = {
    "cca": ((100, 84), (100, 66), (0, 0)),
    "ica1": ((100, 66), (58, -6), (104, 24)),
    "ica2": ((58, -6), (55, -36), (76, -17)),
    "mca": ((55, -36), (120, -46), (92, -56)),
    "a1": ((55, -36), (18, -60), (28, -34)),
    "a2": ((18, -60), (22, -94), (39, -80)),
    "pcoa": ((58, -6), (32, 22), (30, -1)),
    "p1": ((0, 32), (32, 22), (22, 42)),
    "p2": ((32, 22), (64, 50), (61, 63)),
    "va": ((22, 96), (0, 72), (36, 86)),
    "acoa": ((-18, -60), (18, -60), (0, -73)),
    "ba": ((0, 72), (0, 32), (-19, 60)),
}
NAMES = {"MCA": (113, -29), "carotid": (100, 95)}


@dataclass(frozen=True)
class Artery:
    """`narrowed` and `clamped` mark it; `doubled` says that its territory's flow does."""

    diameter_mm: float
    source: Source
    flow: Summary
    narrowed: bool = False
    clamped: bool = False
    doubled: bool = False


def picture(title: str, arteries: Mapping[str, Artery]) -> Picture:
    """Seen from below, as on a scan: the patient's right is on the reader's left."""
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=" ".join(map(str, VIEW)))
    svg.attrib |= {"font-family": "sans-serif", "text-anchor": "middle"}
    for draw in (_vessel, _arrow, _mark, _flow):  # each over the last
        for name, artery in arteries.items():
            draw(svg, name, artery)
    _text(svg, title, (0, -107), size=12).set("font-weight", "bold")
    for side, mirror in (("right", -1), ("left", 1)):
        _text(svg, side, (105 * mirror, -86), size=12, colour=FAINT)
        for name, (x, y) in NAMES.items():
            _text(svg, name, (x * mirror, y), size=9, colour=FAINT)
    return Picture("", tostring(svg))


def _course(name: str) -> list[Point]:
    mirror = -1 if name.startswith("r_") else 1
    return [(mirror * x, y) for x, y in COURSES[name.split("_")[-1]]]


def _place(name: str, share: float, backwards: bool = False) -> str:
    """A transform to so far along an artery, with x pointing along it."""
    (x, y), (end_x, end_y), _ = _course(name)
    angle = math.degrees(math.atan2(end_y - y, end_x - x)) + 180 * backwards
    return f"translate({x + share * (end_x - x):g} {y + share * (end_y - y):g}) rotate({angle:.0f})"


def _vessel(svg: Element, name: str, artery: Artery) -> None:
    (x, y), (end_x, end_y), _ = _course(name)
    path = SubElement(svg, "path", id=name, d=f"M{x} {y}L{end_x} {end_y}")
    if artery.source in ("absent", "unseen"):
        path.attrib |= {"stroke": FAINT, "stroke-width": "1.5", "stroke-dasharray": "2 3"}
        return
    colour = ASSUMED_COLOUR if artery.source == "assumed" else MEASURED_COLOUR
    path.set("stroke", RED if artery.doubled else colour)
    path.set("stroke-width", f"{WIDTH_PER_MM * min(artery.diameter_mm, 6):.1f}")
    path.set("stroke-linecap", "round")


def _arrow(svg: Element, name: str, artery: Artery) -> None:
    """Hollow where the flow may run either way."""
    flow = artery.flow
    if name.endswith("cca") or abs(flow.median) < LEAST_ARROW_ML_MIN:
        return
    is_sure = flow.low * flow.high > 0
    place = _place(name, 0.6, backwards=flow.median < 0)
    arrow = SubElement(svg, "path", id=f"{name}-arrow", d="M4 0L-4 3.5V-3.5Z", transform=place)
    arrow.attrib |= {"fill": INK if is_sure else "white", "stroke": INK, "stroke-width": "0.8"}


def _mark(svg: Element, name: str, artery: Artery) -> None:
    if artery.narrowed:
        cross = SubElement(svg, "path", id=f"{name}-stenosis", d="M-5-5L5 5M-5 5L5-5")
        cross.attrib |= {"transform": _place(name, 0.22), "stroke": AMBER, "stroke-width": "3.5"}
    if artery.clamped:
        bar = SubElement(svg, "path", id=f"{name}-clamp", d="M0-13V13")
        bar.attrib |= {"transform": _place(name, 0.5), "stroke": INK, "stroke-width": "4"}


def _flow(svg: Element, name: str, artery: Artery) -> None:
    if not name.endswith("cca"):  # much of that goes to the face
        *_, place = _course(name)
        _text(svg, str(abs(rounded(artery.flow.median))), place).set("id", f"{name}-flow")


def _text(svg: Element, words: str, middle: Point, size: int = 11, colour: str = INK) -> Element:
    x, y = middle
    text = SubElement(svg, "text", x=f"{x:g}", y=f"{y + 0.35 * size:g}", fill=colour)
    text.set("font-size", str(size))
    text.text = words
    return text
