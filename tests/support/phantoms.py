"""Label maps of tubes with known sizes, and CTA-like volumes rendered from label maps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hemosim.network import Array
from imaging.numberings import ACA, ACOA, BA, ICA, MCA, PCA, PCOA

Tube = tuple[
    int, Array, Any
]  # label, points along the centre, and the diameter or one for each point
POINTS = 400


def arc(length: float, bend: float, seed: int) -> Array:
    """A circular arc with this radius of bend, turned at random."""
    angle = np.linspace(0, length / bend, POINTS)
    points = bend * np.column_stack([np.sin(angle), 1 - np.cos(angle), 0 * angle])
    return np.asarray(Rotation.random(rng=seed).apply(points))


def straight(start: Any, end: Any) -> Array:
    return np.linspace(start, end, POINTS)


def label_map(tubes: list[Tube], spacing: Any = 0.4, margin: float = 5.0) -> nibabel.Nifti1Image:
    """Tubes have flat ends, and each lies over the later ones."""
    everything = np.vstack([points for _, points, _ in tubes])
    spacing = np.ones(3) * spacing
    low = everything.min(axis=0) - margin + 0.137
    data = np.zeros(
        np.ceil((everything.max(axis=0) + margin - low) / spacing).astype(int), np.uint8
    )
    places = np.indices(data.shape).reshape(3, -1).T * spacing + low
    for label, points, diameter in reversed(tubes):
        radii = np.broadcast_to(diameter, len(points)) / 2
        near = np.flatnonzero(
            ((places > points.min(0) - radii.max()) & (places < points.max(0) + radii.max())).all(1)
        )
        distance, nearest = KDTree(points).query(places[near], distance_upper_bound=radii.max())
        inside = distance < np.append(radii, 0)[nearest]
        for end, inner in ((0, 1), (len(points) - 1, len(points) - 2)):
            inside &= (nearest != end) | (
                (places[near] - points[end]) @ (points[end] - points[inner]) <= 0
            )
        data.reshape(-1)[near[inside]] = label
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = low
    return nibabel.Nifti1Image(data, affine)


def circle_of_willis(
    left_carotid: Callable[[Array], Array] = lambda height: 4.4 + 0 * height,
) -> list[Tube]:
    """A complete circle. `left_carotid` gives that artery's diameter at each height, from -60 to 0 mm."""
    tubes: list[Tube] = [(BA, straight((0, -22, -25), (0, -22, 1)), 3.4)]
    for side, x in enumerate((1, -1)):
        carotid = straight((16 * x, 0, -60), (16 * x, 0, 1.5))
        tubes.insert(0, (ICA[side], carotid, left_carotid(carotid[:, 2]) if side else 4.4))
        tubes += [
            (MCA[side], straight((16 * x, 0, 0), (42 * x, 0, 0)), 3.0),
            (
                ACA[side],
                np.vstack(
                    [
                        straight((16 * x, 0, 0), (3 * x, 9, 0)),
                        straight((3 * x, 9.05, 0.02), (3 * x, 25, 16)),
                    ]
                ),
                2.2,
            ),
            (PCA[side], straight((0, -22, 0), (30 * x, -28, 0)), 2.0),
            (PCOA[side], straight((16 * x, 0, -8), (10 * x, -24, 0)), 1.5),
        ]
    return [*tubes, (ACOA, straight((3, 11, 2), (-3, 11, 2)), 1.6)]


def render_cta(labels: Any, spacing: Any, seed: int) -> Any:
    """Hounsfield units: arteries, fainter veins, soft tissue, bone beside the vessels, blur and noise."""
    random = np.random.default_rng(seed)

    def field(width_mm: float) -> Any:
        coarse = random.normal(
            size=np.ceil(np.array(labels.shape) * spacing / width_mm).astype(int) + 1
        )
        return ndimage.zoom(coarse, np.array(labels.shape) / coarse.shape, np.float32, order=1)

    # Sheets where a smooth field crosses zero, mostly low down, stand for the base of the skull.
    height = np.linspace(0, 1, labels.shape[2], dtype=np.float32)
    bone = (np.abs(field(18.0)) < 0.12) & (field(25.0) > 3 * height - 1.2) & (labels == 0)
    contrast = random.uniform(280, 480) * (1 + 0.1 * field(30.0))
    kinds = [labels >= 35, labels > 0, bone]
    image = np.select(
        kinds, [0.55 * contrast, contrast, 850 + 350 * field(6.0)], 38 + 6 * field(8.0)
    )
    image = ndimage.gaussian_filter(
        image.astype(np.float32), random.uniform(0.4, 0.6) / np.array(spacing)
    )
    return (image + random.normal(0, random.uniform(12, 25), image.shape)).astype(np.int16)


def write_subject(folder: Path, name: str, image: Any, labels: Any, affine: Array) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for kind, data in (("image", image), ("label", labels.astype(np.uint8))):
        nibabel.save(nibabel.Nifti1Image(data, affine), folder / f"{name}_{kind}.nii.gz")
