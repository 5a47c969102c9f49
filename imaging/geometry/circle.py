"""The arteries of the model, found in a label map and measured."""

import logging
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from hemosim import units
from hemosim.cerebral import variables
from hemosim.errors import InputError
from hemosim.network import Array
from imaging import numberings
from imaging.geometry.centrelines import STEP, Centreline, Mask, trace
from imaging.labels import NEIGHBOURS, LabelMap, Region

logger = logging.getLogger(__name__)

# Where to split when there is no communicating artery to split at (Musio et al., Zenodo 17358162).
USUAL_MM = {"a1": 15.6, "p1": 7.2, "ica2": 7.1}
# Chosen: the least lengths that are taken for a segment.
LEAST_M1_MM = 6.0  # an M2 that leaves sooner is an early branch
LEAST_NECK_MM = 3
LEAST_ICA2_MM = 2
LEAST_PROXIMAL_MM = 1.5  # an A1 or a P1
LEAST_DISTAL_MM = 1  # an A2 or a P2

LEAST_STENOSIS_PERCENT = 25.0  # healthy siphons vary by nearly this much
# NASCET's grades.
MODERATE_PERCENT = 30
SEVERE_PERCENT = 70
# Chosen: a throat needs this many clean sections in all, and this many on each side.
LEAST_SECTIONS = 10
LEAST_SECTIONS_BESIDE = 3
RECOVERY_MM = 30  # chosen: in a shorter run beyond the throat, much may still be lesion
LESION_SHARE = 0.97  # chosen: a lesion ends where the lumen regains this share of the distal one

LEAST_CAROTID_PIECE_MM3 = 30.0  # chosen: about 2 mm of a carotid, and more than a speck

# The real maps' carotids are 3 to 5 mm across. Past these limits the voxel size is at fault.
WIDEST_CAROTID_MM = 7.0
THINNEST_TRUNK_MM = 1.0

# Where an ACA and a PCA head, in the patient's right, front and up.
UP = np.array([0.0, 0.0, 1.0])
BACK = np.array([0.0, -1.0, 0.0])
PREFIXES = "rl"  # of the arteries' names, by side


@dataclass(frozen=True)
class Narrowing:
    """A stenosis as measured. `place` is the middle of its throat."""

    throat_mm: float
    distal_mm: float
    viscous_resistance: float
    place: Array

    @property
    def ratio_percent(self) -> float:
        """NASCET's degree of stenosis."""
        return 100 * (1 - self.throat_mm / self.distal_mm)

    @property
    def grade(self) -> str:
        if self.ratio_percent < MODERATE_PERCENT:
            return "mild"
        if self.ratio_percent < SEVERE_PERCENT:
            return "moderate"
        return "severe"


@dataclass
class Circle:
    """`missing` has the arteries that the map would show and does not. `notes` are for the user."""

    pixel_mm: float
    lines: dict[str, Centreline] = field(default_factory=dict)
    diameters: dict[str, float] = field(default_factory=dict)
    narrowings: dict[str, Narrowing] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def add(self, artery: str, line: Centreline) -> None:
        if artery in variables.OUTLETS:
            # Beyond this, the vessel is part of the outlet's resistance.
            longest = variables.SIZES["paper_length_high"][variables.flow_of(artery)]
            line = line.part(0, longest)
        self.lines[artery] = line
        self.diameters[artery] = line.equivalent_diameter()


def narrowing(line: Centreline) -> tuple[Narrowing, Mask] | None:
    """The tightest place on a carotid, if it is a stenosis, and which sections belong to it."""
    clean = np.flatnonzero(line.clean)
    if len(clean) < LEAST_SECTIONS:
        return None
    throat = clean[line.diameters[clean].argmin()]
    before = line.diameters[clean[clean < throat]]
    beyond = line.diameters[clean[clean > throat]]
    if min(len(before), len(beyond)) < LEAST_SECTIONS_BESIDE:
        return None
    throat_mm = float(line.diameters[throat])
    distal_mm = _distal_diameter(beyond)
    # It must be narrower than both sides, or it is only a taper.
    reference_mm = min(distal_mm, before.max())
    if line.diameters[throat] > (1 - LEAST_STENOSIS_PERCENT / 100) * reference_mm:
        return None

    healthy = line.diameters >= LESION_SHARE * distal_mm
    run = np.cumsum(healthy)  # constant along each unbroken run of narrow sections
    lesion = (run == run[throat]) & ~healthy & line.clean
    resistance = _poiseuille_resistance(line, lesion)
    return Narrowing(throat_mm, distal_mm, resistance, line.points[throat]), lesion


def _distal_diameter(beyond: Array) -> float:
    """NASCET's reference is the lumen beyond the lesion, where the walls are parallel again."""
    if len(beyond) * STEP < RECOVERY_MM:
        beyond = beyond[beyond >= np.median(beyond)]
    return float(np.median(beyond))


def _poiseuille_resistance(line: Centreline, sections: Mask) -> float:
    """R = sum of 128 mu ds / (pi D^4) over these sections, in the solver's units."""
    step = line.length / (len(line.points) - 1) * units.MM
    diameters = line.diameters[sections] * units.MM
    per_length = 128 * variables.VISCOSITY / (np.pi * diameters**4)
    return float(np.sum(per_length) * step)


def _branch_point(region: Region, line: Centreline, label: int) -> float | None:
    """How far along `line` the vessel with this label leaves it."""
    contact = np.argwhere(region.touching(label))
    if not len(contact):
        return None
    return line.nearest(region.world(contact.mean(axis=0)))


def _carotid_notes(region: Region, side: str) -> list[str]:
    """Tracing takes one piece of the label for an open vessel, however small or cut off it is."""
    pieces, _ = ndimage.label(region.mask, NEIGHBOURS)
    volumes_mm3 = np.bincount(pieces[region.mask]) * region.voxel_mm3
    large = np.flatnonzero(volumes_mm3 >= LEAST_CAROTID_PIECE_MM3)
    # A siphon can leave a cropped image and come back.
    cropped = len(large) > 1 and np.isin(large, pieces[region.on_edge]).all()
    if len(large) == 1 or cropped:
        return []
    fault = "has a gap, and one piece was measured" if len(large) else "is only a speck"
    return [
        f"The {side} ICA's label {fault}. "
        "A tight stenosis or an occlusion can look like this: check the scan."
    ]


def _add_carotid(circle: Circle, label_map: LabelMap, side: int) -> None:
    """The internal carotid, before and after the PCoA leaves it, and any stenosis on the first part."""
    prefix = PREFIXES[side]
    region = label_map.region(numberings.ICA[side])
    if region is None:
        circle.missing.add(f"{prefix}_ica1")
        return
    circle.notes += _carotid_notes(region, variables.SIDES[side])
    terminus = region.touching(numberings.MCA[side], numberings.ACA[side])
    line = trace(region, np.zeros_like(terminus), terminus)
    runs_downwards = line.points[0, 2] > line.points[-1, 2]
    if not terminus.any() and runs_downwards:  # with no branch to go by, blood flows up
        line = line.reversed()

    pcoa_origin = _branch_point(region, line, numberings.PCOA[side])
    if pcoa_origin is None:
        split = line.length - USUAL_MM["ica2"]
    else:
        split = min(pcoa_origin, line.length - LEAST_ICA2_MM)
    circle.add(f"{prefix}_ica2", line.part(split))
    if split <= LEAST_NECK_MM:
        return
    neck = line.part(0, split)
    circle.add(f"{prefix}_ica1", neck)
    if narrowed := narrowing(neck):
        stenosis, lesion = narrowed
        circle.narrowings[variables.SIDES[side]] = stenosis
        # The model adds the stenosis to the artery, so it must not count twice.
        circle.diameters[f"{prefix}_ica1"] = neck.equivalent_diameter(without=lesion)


def _add_two_segments(
    circle: Circle,
    region: Region | None,
    names: tuple[str, str],
    parent: int,
    communicating: int,
    child: int,
    towards: Array,
) -> None:
    """An anterior or posterior cerebral artery, before and after its communicating artery."""
    proximal, distal = names
    if region is None:
        circle.missing.update(names)
        return
    origin = region.touching(parent)
    end = region.touching(child)
    if not origin.any():
        # It is fed through the communicating artery alone, as a fetal PCA is.
        circle.missing.add(proximal)
        circle.add(distal, trace(region, region.touching(communicating), end, towards))
        return
    line = trace(region, origin, end)
    split = _branch_point(region, line, communicating)
    _, segment = proximal.split("_")
    split = USUAL_MM[segment] if split is None else max(split, LEAST_PROXIMAL_MM)
    circle.add(proximal, line.part(0, split))
    if line.length > split + LEAST_DISTAL_MM:
        circle.add(distal, line.part(split))


def _add_segment(
    circle: Circle,
    region: Region | None,
    name: str,
    parents: tuple[int, ...],
    children: tuple[int, ...],
) -> None:
    if region is None:
        circle.missing.add(name)
        return
    line = trace(region, region.touching(*parents), region.touching(*children))
    circle.add(name, line)


def _add_m1(circle: Circle, label_map: LabelMap, side: int) -> None:
    """The M1 label takes in side branches. The trunk ends where it forks, or an M2 leaves it."""
    name = f"{PREFIXES[side]}_mca"
    region = label_map.region(numberings.MCA[side])
    if region is None:
        circle.missing.add(name)
        return
    origin = region.touching(numberings.ICA[side])
    line = trace(region, origin, np.zeros_like(origin))
    contacts = region.world(np.argwhere(region.touching(numberings.M2[side])))
    gaps, nearest = KDTree(line.points).query(contacts)
    on_trunk = gaps < line.diameters[nearest]  # the others are on side branches
    departures = line.distance[nearest[on_trunk]]
    end = departures[departures > LEAST_M1_MM].min(initial=np.inf)
    circle.add(name, line.part(0, end))


def _add_side(circle: Circle, label_map: LabelMap, side: int) -> None:
    prefix = PREFIXES[side]
    ica = numberings.ICA[side]
    pca = numberings.PCA[side]
    pcoa = numberings.PCOA[side]
    _add_carotid(circle, label_map, side)
    _add_m1(circle, label_map, side)
    _add_segment(circle, label_map.region(pcoa), f"{prefix}_pcoa", (ica,), (pca,))
    _add_two_segments(
        circle,
        label_map.region(numberings.ACA[side]),
        (f"{prefix}_a1", f"{prefix}_a2"),
        parent=ica,
        communicating=numberings.ACOA,
        child=numberings.A3[side],
        towards=UP,
    )
    _add_two_segments(
        circle,
        label_map.region(pca),
        (f"{prefix}_p1", f"{prefix}_p2"),
        parent=numberings.BA,
        communicating=pcoa,
        child=numberings.P3[side],
        towards=BACK,
    )
    # TopCoW has no label for the vertebrals, so one that is not shown is not missing.
    if vertebral := label_map.region(numberings.VA[side]):
        _add_segment(circle, vertebral, f"{prefix}_va", (), (numberings.BA,))


def _check_scale(circle: Circle, label_map: LabelMap) -> None:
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
        f"{label_map.path}: sform, pixdim: with voxels of {circle.pixel_mm:.3g} mm {fault}; "
        "give the true size as voxel_mm="
    )


def measure(label_map: LabelMap) -> Circle:
    if label_map.geometry.template:
        raise InputError(
            f"{label_map.path}: sform, qform: the millimetres are a template's, not the patient's; "
            "use the map from before registration, or give the patient's own size as voxel_mm="
        )
    circle = Circle(pixel_mm=float(np.median(label_map.spacing)))
    circle.notes += label_map.geometry.notes
    for side in range(len(PREFIXES)):
        _add_side(circle, label_map, side)
    right_aca, left_aca = numberings.ACA
    acoa = label_map.region(numberings.ACOA)
    _add_segment(circle, acoa, "acoa", (right_aca,), (left_aca,))
    basilar = label_map.region(numberings.BA)
    _add_segment(circle, basilar, "ba", numberings.VA, numberings.PCA)
    if label_map.geometry.as_stored:  # a size that the user gave is trusted
        _check_scale(circle, label_map)
    logger.info(
        "Measured %d arteries in a map numbered as %s", len(circle.lines), label_map.numbering.name
    )
    return circle
