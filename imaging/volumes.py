"""Reading and writing NIfTI volumes, with voxel axes turned to run right, forward and up."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from hemosim.errors import InputError
from hemosim.files import replacing
from hemosim.network import Array

ENDINGS = (".nii.gz", ".nii")
MAX_VOXELS = 512 * 512 * 2000
VOXEL_RANGE_MM = (0.05, 5.0)
MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_DAMAGE = (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, KeyError, zlib.error)


@dataclass(frozen=True)
class Volume:
    """`affine` takes voxel indices to mm in the patient's right, anterior and superior directions."""

    data: NDArray[Any]
    affine: Array
    stored: Any  # the file's own image, for writing results on its grid

    @property
    def spacing(self) -> Array:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def oriented(self) -> bool:
        """Whether the file says which way is right. If not, its axes are taken as nibabel takes them."""
        return bool(self.stored.header["sform_code"] or self.stored.header["qform_code"])

    def on_grid_of(self, other: "Volume") -> bool:
        return self.data.shape == other.data.shape and np.allclose(
            self.affine, other.affine, atol=0.05
        )


def stem(path: Path) -> str:
    """A file's name without its endings."""
    ending = next((e for e in ENDINGS if path.name.lower().endswith(e)), path.suffix)
    return path.name[: len(path.name) - len(ending)]


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        f for f in path.iterdir() if f.name.lower().endswith(ENDINGS) and f.name[0] != "."
    )
    if not files:
        raise InputError(f"{path}: no .nii or .nii.gz files here")
    return files


def read(path: Path, voxel_mm: float | None = None) -> Volume:
    """`voxel_mm` replaces the header's voxel size, where that is missing or wrong."""
    try:
        image: Any = nibabel.load(path, mmap=False)
        if not isinstance(image, nibabel.Nifti1Image):
            raise ValueError("it is in another format")
        # The header as stored: on loading, nibabel turns a voxel size of 0 into 1.
        with nibabel.openers.ImageOpener(str(path)) as file:
            header = image.header_class.from_fileobj(file, check=False)
        affine = _checked_affine(path, image, header, voxel_mm)
        turn = orientations.io_orientation(affine)
        data = orientations.apply_orientation(
            np.asarray(image.dataobj).reshape(image.shape[:3]), turn
        )
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path}: cannot be read as NIfTI: {' '.join(str(error).split())}"
        ) from None
    return Volume(data, affine @ orientations.inv_ornt_aff(turn, image.shape[:3]), image)


def _checked_affine(path: Path, image: Any, header: Any, voxel_mm: float | None) -> Array:
    shape = image.shape
    if len(shape) < 3 or math.prod(shape[3:]) != 1:
        raise InputError(
            f"{path}: dim: a {len(shape)}D file of shape {shape}; one 3D volume is needed"
        )
    if not 0 < math.prod(shape) <= MAX_VOXELS:
        raise InputError(f"{path}: dim: {shape} is empty, or past the limit of {MAX_VOXELS} voxels")
    if image.get_data_dtype().kind not in "uif":
        raise InputError(f"{path}: datatype: {image.get_data_dtype()} is not a plain number")
    if not (voxel_mm or header["sform_code"] or header["qform_code"]):
        raise InputError(
            f"{path}: sform, qform: neither is set, so the voxel size is unsure; give voxel_mm="
        )
    affine = (
        image.affine
        * np.array([MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)] * 3 + [1.0])[:, None]
    )
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) <= 0.1 * spacing.prod():
        raise InputError(f"{path}: sform: the voxel size is missing or the axes are degenerate")
    if voxel_mm:
        affine[:3, :3] *= voxel_mm / spacing
    elif not (np.abs(header["pixdim"][1:4]) > 0).all():
        raise InputError(f"{path}: pixdim: the voxel size is missing; give it as voxel_mm=")
    elif spacing.min() < VOXEL_RANGE_MM[0] or spacing.max() > VOXEL_RANGE_MM[1]:
        raise InputError(
            f"{path}: pixdim: a voxel size of {spacing.round(4).tolist()} mm is implausible; give "
            "voxel_mm="
        )
    return np.asarray(affine)


def write_labels(path: Path, labels: NDArray[np.uint8], like: Volume) -> None:
    """On the grid, and in the axis order, of the file that `like` came from."""
    upright = orientations.axcodes2ornt("RAS")
    back = orientations.ornt_transform(upright, orientations.io_orientation(like.stored.affine))
    affine = like.affine @ orientations.inv_ornt_aff(back, labels.shape)
    image = nibabel.Nifti1Image(orientations.apply_orientation(labels, back), affine)
    image.header.set_xyzt_units("mm")
    with replacing(path) as temporary:
        nibabel.save(image, temporary)
