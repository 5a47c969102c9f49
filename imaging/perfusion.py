"""Features of perfusion maps: means inside and outside each subject's own watershed areas."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from hemosim.errors import InputError
from imaging import volumes

MASKS = ("gm", "wm", "exclude")
WATERSHED_PERCENTILE = 90
SMOOTHING_FWHM_MM = 5.0


def maps_in(folder: Path) -> dict[str, Path]:
    files = {volumes.stem(file).casefold(): file for file in volumes.files_in(folder)}
    if missing := [name for name in ("ttp", "gm", "wm") if name not in files]:
        raise InputError(
            f"{folder}: {missing[0]}.nii.gz is missing; each subject needs ttp, gm and wm"
        )
    return files


def watershed(ttp: Any, brain: Any, spacing: Any) -> Any:
    """The tenth of the brain that the contrast reaches last, after smoothing within the brain."""
    known, width = brain & np.isfinite(ttp), SMOOTHING_FWHM_MM / 2.355 / spacing
    total, weight = (
        ndimage.gaussian_filter(np.where(known, x, 0).astype(np.float32), width) for x in (ttp, 1)
    )
    smooth = total / np.maximum(weight, 1e-6)
    return known & (smooth > np.percentile(smooth[known], WATERSHED_PERCENTILE))


def features(
    folder: Path, side: str | None, voxel_mm: float | None = None
) -> dict[str, float | None]:
    """Twelve for each map. With the `side` of the stenosis, hemispheres are ipsi and contra.

    A region with no voxel has no value.
    """
    files = maps_in(folder)
    ttp = volumes.load(files["ttp"], voxel_mm)
    ttp.require_sides()

    def read(name: str) -> Any:
        volume = volumes.load(files[name], voxel_mm)
        if not volume.on_grid_of(ttp):
            raise InputError(
                f"{files[name]}: not on the same grid as {files['ttp'].name}; register the maps first"
            )
        return volume.data

    def mask(name: str) -> Any:
        """A mask or a probability map, on any scale."""
        values = np.nan_to_num(read(name))
        return values > values.max() / 2

    kept = ~mask("exclude") if "exclude" in files else True
    grey = mask("gm") & kept
    tissues = {"gm": grey, "wm": mask("wm") & ~grey & kept}
    brain = tissues["gm"] | tissues["wm"]
    if not (brain & np.isfinite(ttp.data)).any():
        raise InputError(f"{folder}: the tissue masks are empty, or ttp has no value within them")
    inside = watershed(ttp.data, brain, ttp.spacing)
    across: Any = sum(
        index * step
        for index, step in zip(np.indices(brain.shape, sparse=True), ttp.affine[0], strict=False)
    )
    right = across > across[brain].mean()
    halves = {"ipsi" if side else "right": ~right if side == "left" else right}
    halves["contra" if side else "left"] = ~next(iter(halves.values()))

    found: dict[str, float | None] = {}
    for name in sorted(files.keys() - set(MASKS)):
        values = read(name)
        for tissue, voxels in tissues.items():
            for zone, within in (("inside", inside), ("outside", ~inside)):
                region = voxels & within & np.isfinite(values)
                first, second = (
                    float(v.mean(dtype=float)) if (v := values[region & half]).size else None
                    for half in halves.values()
                )
                means = [first, second, None if first is None or second is None else first - second]
                found |= {
                    f"{name}.{tissue}.{zone}.{half}": mean
                    for half, mean in zip([*halves, "difference"], means, strict=True)
                }
    return found
