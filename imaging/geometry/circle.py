"""The arteries of the model, found in a label map and measured."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from hemosim import units
from hemosim.cerebral import variables
from hemosim.errors import InputError
from hemosim.network import Array
from imaging import numberings
from imaging.geometry.centrelines import STEP, Centreline, trace
from imaging.labels import LabelMap, Region

# Where to split when there is no communicating artery to split at (Musio et al., Zenodo 17358162).
USUAL_MM = {"a1": 15.6, "p1": 7.2, "ica2": 7.1}
LEAST_M1_MM = 6.0
LEAST_STENOSIS_PERCENT = 25.0  # healthy siphons vary by nearly this much
VISCOSITY = 0.0047 * units.PA
# The real maps' carotids are 3 to 5 mm across. Past these limits the voxel size is at fault.
WIDEST_CAROTID_MM = 7.0
THINNEST_TRUNK_MM = 1.0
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
        if (
            artery in variables.OUTLETS
        ):  # beyond this, the vessel is part of the outlet's resistance
            line = line.part(0, variables.SIZES["paper_length_high"][variables.flow_of(artery)])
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
    if (region := labelled.region(numberings.ICA[side])) is None:
        circle.missing.add(f"{s}_ica1")
        return
    terminus = region.touching(numberings.MCA[side], numberings.ACA[side])
    line = trace(region, np.zeros_like(terminus), terminus)
    if not terminus.any() and line.points[0, 2] > line.points[-1, 2]:
        line = line.reversed()
    split = _branch(region, line, numberings.PCOA[side])
    split = line.length - USUAL_MM["ica2"] if split is None else min(split, line.length - 2)
    circle.add(f"{s}_ica2", line.part(split))
    if split > 3:
        circle.add(f"{s}_ica1", neck := line.part(0, split))
        if found := narrowing(neck):
            circle.narrowings[variables.SIDES[side]] = found[0]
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


def _check_scale(circle: Circle, labelled: LabelMap) -> None:
    """A header can agree with itself and still be wrong, which only the arteries' sizes show."""
    carotids = [size for name, size in circle.diameters.items() if "_ica" in name]
    widest = max(circle.diameters.values(), default=np.inf)
    if carotids and min(carotids) > WIDEST_CAROTID_MM:
        fault = f"the carotids would be {min(carotids):.1f} mm across"
    elif widest < THINNEST_TRUNK_MM:
        fault = f"the widest artery would be {widest:.2f} mm across"
    else:
        return
    raise InputError(
        f"{labelled.path}: sform, pixdim: with voxels of {circle.pixel_mm:.3g} mm {fault}; give "
        "the true size as voxel_mm="
    )


def measure(labelled: LabelMap) -> Circle:
    if labelled.geometry.template:
        raise InputError(
            f"{labelled.path}: sform, qform: the millimetres are a template's, not the patient's; "
            "use the map from before registration, or give the patient's own size as voxel_mm="
        )
    circle, region = Circle(pixel_mm=float(np.median(labelled.spacing))), labelled.region
    for side, s in enumerate("rl"):
        ica, mca, aca, pca, pcoa = (
            pair[side]
            for pair in (
                numberings.ICA,
                numberings.MCA,
                numberings.ACA,
                numberings.PCA,
                numberings.PCOA,
            )
        )
        _carotid(circle, labelled, side, s)
        _middle(circle, region(mca), f"{s}_mca", ica, numberings.M2[side])
        _one_part(circle, region(pcoa), f"{s}_pcoa", (ica,), (pca,))
        _two_parts(
            circle,
            region(aca),
            [f"{s}_a1", f"{s}_a2"],
            ica,
            numberings.ACOA,
            numberings.A3[side],
            UP,
        )
        _two_parts(
            circle,
            region(pca),
            [f"{s}_p1", f"{s}_p2"],
            numberings.BA,
            pcoa,
            numberings.P3[side],
            BACK,
        )
        if vertebral := region(numberings.VA[side]):
            _one_part(circle, vertebral, f"{s}_va", (), (numberings.BA,))
    _one_part(circle, region(numberings.ACOA), "acoa", numberings.ACA[:1], numberings.ACA[1:])
    _one_part(circle, region(numberings.BA), "ba", numberings.VA, numberings.PCA)
    if labelled.geometry.as_stored:
        _check_scale(circle, labelled)
    return circle
