"""A label map, read in its own numbering and checked against anatomy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from hemosim.errors import InputError
from hemosim.network import Array
from imaging import landmarks, numberings, volumes
from imaging.numberings import BA, HIGHEST, Numbering

# `segment` names its numbering in the header's description, after these words.
NUMBERING_NOTE = "hemosim numbering="
LONGEST_BASILAR_MM = 80  # over twice the usual length
NEIGHBOURS = np.ones((3, 3, 3), bool)  # voxels are joined if they share so much as a corner
MARGIN = 2  # voxels round a region: one for its neighbours, and one to interpolate in


def checked(volume: volumes.Volume, path: Path) -> NDArray[np.uint8]:
    """The volume's values as labels, if that is what they are."""
    data = volume.data
    low = data.min()
    high = data.max()
    if not 0 <= low <= high <= HIGHEST:
        raise InputError(
            f"{path}: unknown labels: values run from {low:g} to {high:g}, "
            f"not from 0 to at most {HIGHEST}"
        )
    labels = data.astype(np.uint8, copy=False)
    if data.dtype.kind == "f" and (labels != data).any():
        raise InputError(f"{path}: unknown labels: some values are not whole numbers")
    if high == 0:
        raise InputError(f"{path}: the map is empty, every voxel is 0")
    return labels


def _noted_numbering(volume: volumes.Volume) -> str | None:
    notes = {NUMBERING_NOTE + name: name for name in numberings.NUMBERINGS}
    return notes.get(volume.description)


@dataclass(frozen=True)
class Region:
    """One label in a box with a margin. `around` has every label there, and 0 beyond the image."""

    mask: NDArray[np.bool_]
    around: NDArray[np.uint8]
    affine: Array
    on_edge: NDArray[np.bool_]  # its voxels at the border of the image

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    def touching(self, *labels: int) -> NDArray[np.bool_]:
        """Its voxels that have one of these labels among their 26 neighbours."""
        others = np.isin(self.around, labels)
        return np.asarray(self.mask & ndimage.maximum_filter(others, 3))

    def world(self, voxels: ArrayLike) -> Array:
        """Indices within the box, as the patient's mm."""
        return np.asarray(apply_affine(self.affine, voxels))


class LabelMap:
    """Up to 34, `data` has the labels of `imaging.numberings`, whatever the file's `numbering`."""

    def __init__(
        self, path: str | Path, voxel_mm: float | None = None, numbering: str | None = None
    ) -> None:
        path = Path(path)
        volume = volumes.load(path, voxel_mm)
        self.path = path
        self.geometry = volume.geometry
        self.affine = volume.affine
        self.spacing = volume.spacing
        self._set_data(checked(volume, path))
        volume.require_voxel_size()
        # A binary mask is all 1, which is also the basilar's label.
        others_in_circle = self.boxes.keys() & set(numberings.CIRCLE) - {BA}
        if not others_in_circle and not self._is_one_vessel(BA):
            raise InputError(
                f"{path}: labels {sorted(self.boxes)} name no circle of Willis, or are not a "
                "numbering that we know; each artery needs its own TopCoW label"
            )
        if not self.geometry.oriented:
            self.affine = landmarks.upright(self._landmarks()) @ self.affine
        self.stored_labels = set(self.boxes)
        self.numbering = self._checked_numbering(numbering or _noted_numbering(volume))
        if self.boxes.keys() & self.numbering.renumbered.keys():
            shared_label = np.array(self.numbering.to_shared(), np.uint8)
            self._set_data(shared_label[self.data])

    def _set_data(self, data: NDArray[np.uint8]) -> None:
        """Also finds `boxes`: the slices that bound each label."""
        self.data = data
        # NIfTI is stored in Fortran order, and this is several times faster along it.
        memory_order = np.argsort(-np.abs(data.strides))
        own_order = np.argsort(memory_order)
        boxes = ndimage.find_objects(data.transpose(memory_order), HIGHEST)
        self.boxes = {
            label: tuple(box[axis] for axis in own_order)
            for label, box in enumerate(boxes, 1)
            if box
        }

    def _landmarks(self) -> landmarks.Landmarks:
        points = {}
        neighbours = {}
        for label, box in self.boxes.items():
            corner = [side.start for side in box]
            voxels = np.argwhere(self.data[box] == label) + corner
            points[label] = apply_affine(self.affine, voxels)
            if label in numberings.CIRCLE and (region := self.region(label)):
                beside = region.around[ndimage.maximum_filter(region.mask, 3)]
                neighbours[label] = set(np.unique(beside).tolist()) - {0, label}
        voxel_mm3 = float(self.spacing.prod())
        return landmarks.Landmarks(self.path, points, neighbours, voxel_mm3)

    def _checked_numbering(self, name: str | None) -> Numbering:
        """Naming the numbering settles what is ambiguous. It excuses no wrong anatomy."""
        anatomy = self._landmarks()
        without_specks = anatomy.without_specks()
        landmarks.check_circle(without_specks)
        numbering = numberings.NUMBERINGS[name] if name else landmarks.identify(anatomy)
        if unknown := self.boxes.keys() - numbering.labels:
            raise InputError(
                f"{self.path}: label {min(unknown)}: numbering={name} has no such label; "
                "name the map's own numbering"
            )
        landmarks.check_sides(without_specks, numbering.pairs)
        return numbering

    def _is_one_vessel(self, label: int) -> bool:
        """Whether a lone label is one vessel, not the mask of a whole tree."""
        if label not in self.boxes:
            return False
        box = self.boxes[label]
        extent = np.array([side.stop - side.start for side in box]) * self.spacing
        if np.linalg.norm(extent) >= LONGEST_BASILAR_MM:
            return False
        _, pieces = ndimage.label(self.data[box], NEIGHBOURS)
        return bool(pieces == 1)

    def region(self, label: int) -> Region | None:
        if label not in self.boxes:
            return None
        box = self.boxes[label]
        start = np.array([side.start for side in box]) - MARGIN
        stop = np.array([side.stop for side in box]) + MARGIN
        # Where the margin reaches past the image, it is padded.
        low = np.maximum(start, 0)
        high = np.minimum(stop, self.data.shape)
        padding = np.column_stack([low - start, stop - high])
        inside = self.data[tuple(map(slice, low, high))]
        around = np.pad(inside, padding)
        outside = np.pad(np.zeros(inside.shape, bool), padding, constant_values=True)

        affine = self.affine.copy()
        affine[:3, 3] = apply_affine(self.affine, start)
        mask = around == label
        on_edge = mask & ndimage.maximum_filter(outside, 3)
        return Region(mask, around, affine, on_edge)

    def circle_points(self) -> Array:
        """Every voxel of the circle's arteries and the vertebrals, in mm."""
        regions = filter(None, map(self.region, [*numberings.CIRCLE, *numberings.VA]))
        return np.vstack([region.world(np.argwhere(region.mask)) for region in regions])
