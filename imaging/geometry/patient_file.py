"""A measured circle as a patient file, and as a picture to check it by."""

import json
from typing import TYPE_CHECKING

import numpy as np

from hemosim.cerebral import variables
from hemosim.io import pages
from hemosim.network import Array
from imaging.geometry.circle import Circle
from uq.patients.fields import FIELDS
from uq.patients.report import phrases

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These can be too thin for a scan to show, so one with no label is unseen and not absent.
COMMUNICATING = ("acoa", "r_pcoa", "l_pcoa")
NECK = ("r_ica1", "l_ica1", "r_va", "l_va")  # no label marks where these begin
VOXEL_COLOUR = "#d5d9df"
CAROTID_COLOURS = (pages.BLUE, pages.RED)
OTHER_COLOURS = (pages.AMBER, pages.GREEN, pages.PURPLE, "teal", "saddlebrown", "deeppink", "black")


_HEAD = """\
# Measured from a label map. Check it against the picture beside this file, then fill in the age,
# the pressure and the stenosis. `hemosim template` shows the other keys, such as measured flows.
id: {id}
age:
mean_arterial_pressure_mmhg:
pixel_mm: {pixel:.3g}
operated_side:
stenoses:"""


def _accepted(key: str, value: float) -> bool:
    """Whether a patient file may hold this value, as it would be written."""
    try:
        FIELDS[key](f"{value:.2f}")
    except ValueError:
        return False
    return True


def _artery(circle: Circle, name: str) -> str:
    """Its value in the YAML file, with a comment on whatever could not be measured."""
    if name in circle.missing and name in COMMUNICATING:
        return "{diameter_mm: unseen}"
    if name in circle.missing and name not in (*NECK, "ba"):  # those may be outside the scan
        reason = "no label" if name in variables.OUTLETS else "it does not join its parent"
        return f"{{diameter_mm: absent}}  # {reason}"
    if name not in circle.lines:
        return "{}  # not in the map; size assumed"

    line = circle.lines[name]
    diameter = circle.diameters[name]
    if not _accepted(f"arteries.{name}.diameter_mm", diameter):
        return f"{{}}  # {diameter:.2f} mm across is implausible; size assumed"
    entry = f"diameter_mm: {diameter:.2f}"
    shortest = variables.SIZES["paper_length_low"][variables.flow_of(name)]
    partly_labelled = name in NECK and line.length < shortest
    if line.cut_at_start or line.cut_at_end or partly_labelled:
        return f"{{{entry}}}  # cut off after {line.length:.0f} mm; length assumed"
    if not _accepted(f"arteries.{name}.length_mm", line.length):
        return f"{{{entry}}}  # {line.length:.1f} mm long is implausible; length assumed"
    return f"{{{entry}, length_mm: {line.length:.2f}}}"


def _stenosis(circle: Circle, side: str) -> str:
    if stenosis := circle.narrowings.get(side):
        sizes = f"throat_mm: {stenosis.throat_mm:.2f}, distal_mm: {stenosis.distal_mm:.2f}"
        grade = f"NASCET {stenosis.ratio_percent:.0f} %, {stenosis.grade}"
        return f"{{{sizes}, viscous_resistance: {stenosis.viscous_resistance:.3g}}}  # {grade}"
    if f"{side[0]}_ica1" in circle.missing:
        return "occluded  # the map has no such carotid; check this"
    return "  # none in the map; like {ratio_percent: 80, distal_mm: 4.5}"


def text(name: str, circle: Circle) -> str:
    quoted = json.dumps(name, ensure_ascii=False)  # or YAML would read an ID like 007 as a number
    lines = [f"# NOTE: {note}" for note in circle.notes]
    lines.append(_HEAD.format(id=quoted, pixel=circle.pixel_mm))
    lines += [f"  {side}: {_stenosis(circle, side)}" for side in variables.SIDES]
    lines.append("arteries:")
    lines += [f"  {artery}: {_artery(circle, artery)}" for artery in variables.ARTERIES]
    return "\n".join(lines) + "\n"


def picture(circle: Circle, voxels: Array) -> bytes:
    """Centrelines over the labelled `voxels` (in mm), from below and from the front, beside the sizes."""
    with pages.chart("", rows=2, columns=2, height=8.0, gap=0.26) as (drawing, axes):
        below, sizes, front, profile = axes
        _draw_projection(below, circle, voxels, vertical=1, title="From below; front is up")
        _draw_projection(front, circle, voxels, vertical=2, title="From the front")
        _list_sizes(sizes, circle)
        _draw_carotid_profiles(profile, circle)
    return drawing.svg


def _colour(circle: Circle, name: str) -> str:
    """Neighbours in the order of measuring differ, and so do the two carotids of the neck."""
    if name in variables.CAROTIDS:
        return CAROTID_COLOURS[variables.CAROTIDS.index(name)]
    return OTHER_COLOURS[list(circle.lines).index(name) % len(OTHER_COLOURS)]


def _draw_projection(
    axis: "Axes", circle: Circle, voxels: Array, vertical: int, title: str
) -> None:
    """`vertical` is the coordinate that runs up the page."""
    shown = [0, vertical]
    axis.plot(*voxels[:, shown].T, "s", markersize=1, color=VOXEL_COLOUR, rasterized=True)
    for name, line in circle.lines.items():
        colour = _colour(circle, name)
        points = line.points[:, shown]
        axis.plot(*points.T, color=colour, linewidth=1.2)
        x, y = points[len(points) // 2]
        axis.annotate(name, (x, y), (2, 2), textcoords="offset points", color=colour, fontsize=6)
    for stenosis in circle.narrowings.values():
        axis.plot(*stenosis.place[shown], "kx")
    axis.set(title=title, xlabel="mm; the patient's right is on the left")
    axis.set_aspect("equal", "datalim")
    axis.invert_xaxis()  # as radiologists view a scan


def _list_sizes(axis: "Axes", circle: Circle) -> None:
    rows = [f"{'mm, as far as seen':21}across  along"]
    for name in variables.ARTERIES:
        sizes = "    -      -"
        if name in circle.lines:
            sizes = f"{circle.diameters[name]:5.2f}{circle.lines[name].length:7.1f}"
        rows.append(f"{phrases.artery(name):22}{sizes}")
    table = "\n".join(rows).replace(" ", "\u00a0")  # SVG collapses runs of ordinary spaces
    axis.text(0, 1, table, family="monospace", fontsize=7, va="top")
    axis.set_axis_off()


def _draw_carotid_profiles(axis: "Axes", circle: Circle) -> None:
    for name in variables.CAROTIDS:
        if name not in circle.lines:
            continue
        line = circle.lines[name]
        diameters = np.where(line.clean, line.diameters, np.nan)
        axis.plot(line.distance, diameters, label=name, color=_colour(circle, name))
        axis.legend()
    axis.set(xlabel="Along the carotid (mm)", ylabel="Diameter (mm)", ylim=(0, None))
