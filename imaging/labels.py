"""Label maps in the TopCoW and TopBrain conventions (Yang, Musio et al., arXiv:2312.17670)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage

from hemosim.errors import InputError
from hemosim.network import Array
from imaging import volumes

BA, ACOA, HIGHEST = 1, 10, 40
# Right, then left. A3, M2, P3 and the vertebrals exist in TopBrain only.
PCA, ICA, MCA, PCOA, ACA = (2, 3), (4, 6), (5, 7), (8, 9), (11, 12)
A3, M2, P3, VA = (13, 14), (17, 19), (21, 22), (23, 24)
PAIRS = [
    PCA,
    ICA,
    MCA,
    PCOA,
    ACA,
    A3,
    M2,
    (18, 20),
    P3,
    VA,
    *((n, n + 1) for n in (25, 27, 29, 31, 33, 38)),
]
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
    def __init__(self, path: Path, voxel_mm: float | None = None) -> None:
        volume = volumes.read(path, voxel_mm)
        self.data, self.affine, self.spacing = checked(volume, path), volume.affine, volume.spacing
        # NIfTI is stored in Fortran order, and this is several times faster along it.
        order = np.argsort(-np.abs(self.data.strides))
        boxes = ndimage.find_objects(self.data.transpose(order), HIGHEST)
        self.boxes = {
            label: [box[i] for i in np.argsort(order)] for label, box in enumerate(boxes, 1) if box
        }
        if not self.boxes.keys() & set(range(2, 13)) and not self._thin(BA):
            raise InputError(
                f"{path}: labels {sorted(self.boxes)} name no circle of Willis; "
                "each artery needs its own TopCoW label"
            )

    def _thin(self, label: int) -> bool:
        """Whether a lone label is one vessel, not the mask of a whole tree."""
        if label not in self.boxes:
            return False
        extent = np.array([part.stop - part.start for part in self.boxes[label]]) * self.spacing
        return bool(
            np.linalg.norm(extent) < 80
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
