"""A label map, read in its own numbering and checked against anatomy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage

from hemosim.errors import InputError
from hemosim.network import Array
from imaging import landmarks, numberings, volumes
from imaging.numberings import ACA, ACOA, BA, HIGHEST, ICA, MCA, PCA, PCOA, Numbering

__all__ = ["ACA", "ACOA", "BA", "ICA", "MCA", "NEIGHBOURS", "PCA", "PCOA", "LabelMap", "Region"]

# `segment` names its numbering in the header's description, after these words.
NUMBERING_NOTE = "hemosim numbering="
LONGEST_BASILAR_MM = 80  # over twice the usual length
NEIGHBOURS = np.ones((3, 3, 3), bool)


def checked(volume: volumes.Volume, path: Path) -> NDArray[np.uint8]:
    data = volume.data
    low, high = data.min(), data.max()
    if not 0 <= low <= high <= HIGHEST:
        raise InputError(
            f"{path}: unknown labels: values run from {low:g} to {high:g}, not from 0 to at most "
            f"{HIGHEST}"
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
    on_edge: NDArray[np.bool_]

    def touching(self, *labels: int) -> NDArray[np.bool_]:
        """Its voxels that have one of these labels among their 26 neighbours."""
        return np.asarray(self.mask & ndimage.maximum_filter(np.isin(self.around, labels), 3))

    def world(self, voxels: Any) -> Array:
        return np.asarray(apply_affine(self.affine, voxels))


class LabelMap:
    """Up to 34, `data` has the labels of `imaging.numberings`, whatever the file's `numbering`."""

    def __init__(
        self, path: Path, voxel_mm: float | None = None, numbering: str | None = None
    ) -> None:
        volume = volumes.load(path, voxel_mm)
        self.path = path
        self.geometry = volume.geometry
        self.affine = volume.affine
        self.spacing = volume.spacing
        self._hold(checked(volume, path))
        volume.require_voxel_size()
        if not self.boxes.keys() & set(numberings.CIRCLE) - {BA} and not self._thin(BA):
            raise InputError(
                f"{path}: labels {sorted(self.boxes)} name no circle of Willis, or are not a "
                "numbering that we know; each artery needs its own TopCoW label"
            )
        if not self.geometry.oriented:
            self.affine = landmarks.upright(self._landmarks()) @ self.affine
        self.stored_labels = set(self.boxes)
        self.numbering = self._checked_numbering(numbering or _noted_numbering(volume))
        if self.boxes.keys() & self.numbering.renumbered.keys():
            self._hold(np.array(self.numbering.to_shared(), np.uint8)[self.data])

    def _hold(self, data: NDArray[np.uint8]) -> None:
        self.data = data
        # NIfTI is stored in Fortran order, and this is several times faster along it.
        order = np.argsort(-np.abs(data.strides))
        boxes = ndimage.find_objects(data.transpose(order), HIGHEST)
        self.boxes = {
            label: [box[i] for i in np.argsort(order)] for label, box in enumerate(boxes, 1) if box
        }

    def _landmarks(self) -> landmarks.Landmarks:
        points = {}
        neighbours = {}
        for label, box in self.boxes.items():
            voxels = np.argwhere(self.data[tuple(box)] == label) + [part.start for part in box]
            points[label] = apply_affine(self.affine, voxels)
            if label in numberings.CIRCLE and (region := self.region(label)):
                beside = region.around[ndimage.maximum_filter(region.mask, 3)]
                neighbours[label] = set(np.unique(beside).tolist()) - {0, label}
        return landmarks.Landmarks(self.path, points, neighbours, float(self.spacing.prod()))

    def _checked_numbering(self, name: str | None) -> Numbering:
        """Naming the numbering settles what is ambiguous. It excuses no wrong anatomy."""
        found = self._landmarks()
        landmarks.check_circle(found.without_specks())
        numbering = numberings.NUMBERINGS[name] if name else landmarks.identify(found)
        if unknown := self.boxes.keys() - numbering.labels:
            raise InputError(
                f"{self.path}: label {min(unknown)}: numbering={name} has no such label; name "
                "the map's own numbering"
            )
        landmarks.check_sides(found.without_specks(), numbering.pairs)
        return numbering

    def _thin(self, label: int) -> bool:
        """Whether a lone label is one vessel, not the mask of a whole tree."""
        if label not in self.boxes:
            return False
        extent = np.array([part.stop - part.start for part in self.boxes[label]]) * self.spacing
        return bool(
            np.linalg.norm(extent) < LONGEST_BASILAR_MM
            and ndimage.label(self.data[tuple(self.boxes[label])], NEIGHBOURS)[1] == 1
        )

    def region(self, label: int) -> Region | None:
        if label not in self.boxes:
            return None
        first, beyond = (
            np.array([getattr(part, end) for part in self.boxes[label]])
            for end in ("start", "stop")
        )
        low, high = np.maximum(first - 2, 0), np.minimum(beyond + 2, self.data.shape)
        padding = np.column_stack([low - first + 2, beyond + 2 - high])
        inside = self.data[tuple(map(slice, low, high))]
        around = np.pad(inside, padding)
        outside = np.pad(np.zeros(inside.shape, bool), padding, constant_values=True)
        affine = self.affine.copy()
        affine[:3, 3] = apply_affine(self.affine, first - 2)
        mask = around == label
        return Region(mask, around, affine, mask & ndimage.maximum_filter(outside, 3))
