"""The arteries of the model, found in a label map and measured."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from hemosim import layout, units
from hemosim.network import Array
from imaging import labels
from imaging.centrelines import STEP, Centreline, trace
from imaging.labels import LabelMap, Region

# Where to split when there is no communicating artery to split at (Musio et al., Zenodo 17358162).
USUAL_MM = {"a1": 15.6, "p1": 7.2, "ica2": 7.1}
LEAST_M1_MM = 6.0
LEAST_STENOSIS_PERCENT = 25.0  # healthy siphons vary by nearly this much
VISCOSITY = 0.0047 * units.PA
UP, BACK = np.array([0.0, 0.0, 1.0]), np.array([0.0, -1.0, 0.0])


@dataclass(frozen=True)
class Narrowing:
    throat_mm: float
    distal_mm: float
    viscous_resistance: float
    place: Array

    @property
    def ratio_percent(self) -> float:
        return 100 * (1 - self.throat_mm / self.distal_mm)

    @property
    def grade(self) -> str:
        return (
            "mild"
            if self.ratio_percent < 30
            else "moderate"
            if self.ratio_percent < 70
            else "severe"
        )


@dataclass
class Circle:
    """`missing` has the arteries that the map would show and does not."""

    pixel_mm: float
    lines: dict[str, Centreline] = field(default_factory=dict)
    diameters: dict[str, float] = field(default_factory=dict)
    narrowings: dict[str, Narrowing] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)

    def add(self, artery: str, line: Centreline) -> None:
        if artery in layout.OUTLETS:  # beyond this, the vessel is part of the outlet's resistance
            line = line.part(0, layout.SIZES["paper_length_high"][layout.flow_of(artery)])
        self.lines[artery], self.diameters[artery] = line, line.equivalent_diameter()


def narrowing(line: Centreline) -> tuple[Narrowing, np.ndarray] | None:
    """The tightest place on a carotid, if it is a stenosis, and which sections belong to it."""
    rows = np.flatnonzero(line.clean)
    if len(rows) < 10:
        return None
    throat = rows[line.diameters[rows].argmin()]
    before, beyond = line.diameters[rows[rows < throat]], line.diameters[rows[rows > throat]]
    if min(len(before), len(beyond)) < 3:
        return None
    # NASCET's reference is the lumen beyond the lesion, where the walls are parallel again.
    distal = float(
        np.median(beyond[beyond >= np.median(beyond)] if len(beyond) * STEP < 30 else beyond)
    )
    if line.diameters[throat] > (1 - LEAST_STENOSIS_PERCENT / 100) * min(distal, before.max()):
        return None
    stretch = np.cumsum(line.diameters >= 0.97 * distal)
    lesion = (stretch == stretch[throat]) & (line.diameters < 0.97 * distal) & line.clean
    step = line.length / (len(line.points) - 1) * units.MM
    resistance = np.sum(128 * VISCOSITY / (np.pi * (line.diameters[lesion] * units.MM) ** 4)) * step
    return Narrowing(
        float(line.diameters[throat]), distal, float(resistance), line.points[throat]
    ), lesion


def _branch(region: Region, line: Centreline, label: int) -> float | None:
    """How far along `line` the vessel with this label leaves it."""
    contact = np.argwhere(region.touching(label))
    return line.nearest(region.world(contact.mean(axis=0))) if len(contact) else None


def _carotid(circle: Circle, labelled: LabelMap, side: int, s: str) -> None:
    if (region := labelled.region(labels.ICA[side])) is None:
        circle.missing.add(f"{s}_ica1")
        return
    terminus = region.touching(labels.MCA[side], labels.ACA[side])
    line = trace(region, np.zeros_like(terminus), terminus)
    if not terminus.any() and line.points[0, 2] > line.points[-1, 2]:
        line = line.reversed()
    split = _branch(region, line, labels.PCOA[side])
    split = line.length - USUAL_MM["ica2"] if split is None else min(split, line.length - 2)
    circle.add(f"{s}_ica2", line.part(split))
    if split > 3:
        circle.add(f"{s}_ica1", neck := line.part(0, split))
        if found := narrowing(neck):
            circle.narrowings[layout.SIDES[side]] = found[0]
            circle.diameters[f"{s}_ica1"] = neck.equivalent_diameter(without=found[1])


def _two_parts(
    circle: Circle,
    region: Region | None,
    names: list[str],
    parent: int,
    link: int,
    child: int,
    towards: Array,
) -> None:
    """An anterior or posterior cerebral artery, before and after its communicating artery `link`."""
    if region is None:
        circle.missing |= set(names)
    elif (origin := region.touching(parent)).any():
        line = trace(region, origin, region.touching(child))
        split = _branch(region, line, link)
        split = USUAL_MM[names[0][2:]] if split is None else max(split, 1.5)
        circle.add(names[0], line.part(0, split))
        if line.length > split + 1:
            circle.add(names[1], line.part(split))
    else:
        circle.missing.add(names[0])
        circle.add(names[1], trace(region, region.touching(link), region.touching(child), towards))


def _one_part(
    circle: Circle,
    region: Region | None,
    name: str,
    parents: tuple[int, ...],
    children: tuple[int, ...],
) -> None:
    if region is None:
        circle.missing.add(name)
    else:
        circle.add(name, trace(region, region.touching(*parents), region.touching(*children)))


def _middle(circle: Circle, region: Region | None, name: str, carotid: int, m2: int) -> None:
    """The M1 label takes in side branches. The trunk ends where it forks, or an M2 leaves it."""
    if region is None:
        circle.missing.add(name)
        return
    line = trace(region, region.touching(carotid), region.touching())
    gaps, places = KDTree(line.points).query(region.world(np.argwhere(region.touching(m2))))
    ends = line.distance[places[gaps < line.diameters[places]]]
    circle.add(name, line.part(0, ends[ends > LEAST_M1_MM].min(initial=np.inf)))


def measure(labelled: LabelMap) -> Circle:
    circle, region = Circle(pixel_mm=float(np.median(labelled.spacing))), labelled.region
    for side, s in enumerate("rl"):
        ica, mca, aca, pca, pcoa = (
            pair[side] for pair in (labels.ICA, labels.MCA, labels.ACA, labels.PCA, labels.PCOA)
        )
        _carotid(circle, labelled, side, s)
        _middle(circle, region(mca), f"{s}_mca", ica, labels.M2[side])
        _one_part(circle, region(pcoa), f"{s}_pcoa", (ica,), (pca,))
        _two_parts(
            circle, region(aca), [f"{s}_a1", f"{s}_a2"], ica, labels.ACOA, labels.A3[side], UP
        )
        _two_parts(
            circle, region(pca), [f"{s}_p1", f"{s}_p2"], labels.BA, pcoa, labels.P3[side], BACK
        )
        if vertebral := region(labels.VA[side]):
            _one_part(circle, vertebral, f"{s}_va", (), (labels.BA,))
    _one_part(circle, region(labels.ACOA), "acoa", labels.ACA[:1], labels.ACA[1:])
    _one_part(circle, region(labels.BA), "ba", labels.VA, labels.PCA)
    return circle
