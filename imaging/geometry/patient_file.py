"""A measured circle as a patient file, and as a picture to check it by."""

import json
from typing import Any

import numpy as np

from hemosim.cerebral import variables
from hemosim.io import pages
from imaging.geometry.circle import Circle
from uq.patients.fields import FIELDS
from uq.patients.report import phrases

COMMUNICATING = ("acoa", "r_pcoa", "l_pcoa")
NECK = ("r_ica1", "l_ica1", "r_va", "l_va")  # no label marks where these begin

_HEAD = """\
# Measured from a label map. Check it against the picture beside this file, then fill in the age,
# the pressure and the stenosis. `hemosim template` shows the other keys, such as measured flows.
id: {id}
age:
mean_arterial_pressure_mmhg:
pixel_mm: {pixel:.3g}
operated_side:
"""


def _accepted(key: str, value: float) -> bool:
    try:
        FIELDS[key](f"{value:.2f}")
    except ValueError:
        return False
    return True


def _artery(circle: Circle, name: str) -> str:
    if name in circle.missing and name in COMMUNICATING:
        return "{diameter_mm: unseen}"
    if name in circle.missing and name not in (*NECK, "ba"):
        return "{diameter_mm: absent}  # " + (
            "no label" if name in variables.OUTLETS else "it does not join its parent"
        )
    if name not in circle.lines:
        return "{}  # not in the map; size assumed"
    line, diameter = circle.lines[name], circle.diameters[name]
    if not _accepted(f"arteries.{name}.diameter_mm", diameter):
        return f"{{}}  # {diameter:.2f} mm across is implausible; size assumed"
    partial = (
        name in NECK and line.length < variables.SIZES["paper_length_low"][variables.flow_of(name)]
    )
    if line.cut_at_start or line.cut_at_end or partial:
        return (
            f"{{diameter_mm: {diameter:.2f}}}  # cut off after {line.length:.0f} mm; length assumed"
        )
    if not _accepted(f"arteries.{name}.length_mm", line.length):
        return f"{{diameter_mm: {diameter:.2f}}}  # {line.length:.1f} mm long is implausible; length assumed"
    return f"{{diameter_mm: {diameter:.2f}, length_mm: {line.length:.2f}}}"


def _stenosis(circle: Circle, side: str) -> str:
    if found := circle.narrowings.get(side):
        sizes = f"throat_mm: {found.throat_mm:.2f}, distal_mm: {found.distal_mm:.2f}"
        grade = f"NASCET {found.ratio_percent:.0f} %, {found.grade}"
        return f"{{{sizes}, viscous_resistance: {found.viscous_resistance:.3g}}}  # {grade}"
    if f"{side[0]}_ica1" in circle.missing:
        return "occluded  # the map has no such carotid; check this"
    return "  # none in the map; like {ratio_percent: 80, distal_mm: 4.5}"


def text(name: str, circle: Circle) -> str:
    lines = [
        _HEAD.format(id=json.dumps(name, ensure_ascii=False), pixel=circle.pixel_mm) + "stenoses:"
    ]
    lines += [f"  {side}: {_stenosis(circle, side)}" for side in variables.SIDES]
    lines += [
        "arteries:",
        *(f"  {artery}: {_artery(circle, artery)}" for artery in variables.ARTERIES),
    ]
    return "\n".join(lines) + "\n"


def picture(circle: Circle, voxels: Any) -> bytes:
    """Centrelines over the labelled `voxels` (in mm), from below and from the front, beside the sizes."""
    with pages.chart("", rows=2, columns=2, height=8.0) as (drawn, (below, sizes, front, profile)):
        for axis, up, title in (
            (below, 1, "From below; front is up"),
            (front, 2, "From the front"),
        ):
            axis.plot(
                voxels[:, 0], voxels[:, up], "s", markersize=1, color="#d5d9df", rasterized=True
            )
            for index, (name, line) in enumerate(circle.lines.items()):
                colour = pages.COLOURS[index % len(pages.COLOURS)]
                axis.plot(line.points[:, 0], line.points[:, up], color=colour, linewidth=1.2)
                axis.text(
                    *line.points[len(line.points) // 2, [0, up]], name, color=colour, fontsize=6
                )
            for found in circle.narrowings.values():
                axis.plot(*found.place[[0, up]], "kx")
            axis.set(title=title, xlabel="mm; the patient's right is on the left")
            axis.set_aspect("equal", "datalim")
            axis.invert_xaxis()
        rows = [
            f"{phrases.artery(name):22}"
            + (
                f"{circle.diameters[name]:5.2f}{circle.lines[name].length:7.1f}"
                if name in circle.lines
                else "    -      -"
            )
            for name in variables.ARTERIES
        ]
        sizes.text(
            0,
            1,
            "\n".join([f"{'mm, as far as seen':21}across  along", *rows]).replace(" ", "\u00a0"),
            family="monospace",
            fontsize=7,
            va="top",
        )
        sizes.set_axis_off()
        for name in set(variables.CAROTIDS) & circle.lines.keys():
            line = circle.lines[name]
            profile.plot(
                line.distance,
                np.where(line.clean, line.diameters, np.nan),
                label=name,
                color=pages.COLOURS[name[0] == "l"],
            )
            profile.legend()
        profile.set(xlabel="Along the carotid (mm)", ylabel="Diameter (mm)", ylim=(0, None))
    return drawn.svg
