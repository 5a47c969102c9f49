"""The centreline of one labelled vessel, and its equal-area diameter along the way. All in mm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric

from hemosim.network import Array
from imaging.labels import NEIGHBOURS, Region

STEP = 0.4  # between cross-sections
GRID = 33  # samples across one
SHORT = 3.5  # a vessel under this length has no clean cross-section
# A fork is where a second branch has this share of the widest one's volume over this length.
FORK_SHARE, BRANCH_MM = 0.5, 3.0
IN_PLANE = np.zeros((3, 3, 3), bool)
IN_PLANE[1] = ndimage.generate_binary_structure(2, 1)

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Centreline:
    """`clean` marks the sections that are clear of the ends, where labels cut the lumen at a slant."""

    points: Array
    diameters: Array
    clean: Mask
    cut_at_start: bool = False
    cut_at_end: bool = False

    @property
    def distance(self) -> Array:
        return _distance(self.points)

    @property
    def length(self) -> float:
        return float(self.distance[-1])

    def nearest(self, point: Array) -> float:
        """The distance along the line at which it passes closest to `point`."""
        return float(self.distance[np.linalg.norm(self.points - point, axis=1).argmin()])

    def reversed(self) -> "Centreline":
        return Centreline(
            self.points[::-1],
            self.diameters[::-1],
            self.clean[::-1],
            self.cut_at_end,
            self.cut_at_start,
        )

    def part(self, start: float, end: float = np.inf) -> "Centreline":
        distance = self.distance
        first = min(int(np.abs(distance - start).argmin()), len(distance) - 2)
        last = max(int(np.abs(distance - min(end, distance[-1])).argmin()), first + 1)
        rows = slice(first, last + 1)
        cuts = self.cut_at_start and first == 0, self.cut_at_end and last == len(distance) - 1
        return Centreline(self.points[rows], self.diameters[rows], self.clean[rows], *cuts)

    def equivalent_diameter(self, without: Mask | None = None) -> float:
        """That of the uniform tube with the same resistance, which goes as the mean of D^-4."""
        usable = self.clean if without is None else self.clean & ~without
        if usable.sum() < 3:
            return float(np.median(self.diameters))
        return float(np.mean(self.diameters[usable] ** -4.0) ** -0.25)


def _distance(points: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def _resampled(points: Array) -> Array:
    distance = _distance(points)
    places = np.linspace(0, distance[-1], max(round(distance[-1] / STEP), 2) + 1)
    return np.column_stack([np.interp(places, distance, axis) for axis in points.T])


def _smoothed(points: Array, width: float) -> Array:
    """Reflecting through the end points keeps them in place, and the ends straight."""
    points = _resampled(points)
    margin = len(points) - 1
    padded = np.pad(points, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return np.asarray(ndimage.gaussian_filter1d(padded, width / STEP, axis=0)[margin:-margin])


def _tangents(points: Array) -> Array:
    along = np.gradient(points, axis=0)
    return np.asarray(along / np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-9))


class _Lumen:
    """The part of a region that is joined to `anchor`, or else its largest part."""

    def __init__(self, region: Region, anchor: Mask) -> None:
        parts, _ = ndimage.label(region.mask, NEIGHBOURS)
        sizes = np.bincount(parts[region.mask])
        candidates = np.unique(parts[anchor if anchor.any() else region.mask])
        self.region, self.mask = region, parts == candidates[sizes[candidates].argmax()]
        self.spacing = np.linalg.norm(region.affine[:3, :3], axis=0)
        self.voxels = np.argwhere(self.mask)
        rim = np.argwhere(ndimage.maximum_filter(self.mask, 3) & ~self.mask)
        self.depth = KDTree(rim * self.spacing).query(self.voxels * self.spacing)[0]
        self.values, self.to_voxels = self.mask.astype(np.float32), np.linalg.inv(region.affine)

    def middle_of(self, voxels: Mask) -> Any:
        chosen = np.argwhere(voxels & self.mask)
        return tuple(
            chosen[np.linalg.norm((chosen - chosen.mean(axis=0)) * self.spacing, axis=1).argmin()]
        )

    def _walker(self, costs: Any) -> Any:
        grid = np.full(self.mask.shape, -1.0)  # a negative cost bars the way
        grid[self.mask] = costs
        return MCP_Geometric(grid, sampling=tuple(self.spacing))

    def farthest(self, start: Any, towards: Array | None = None) -> Any:
        """The end of the longest way from `start`; with `towards`, among those that lead that way."""
        distance = self._walker(1.0).find_costs([start])[0][self.mask]
        ahead = (
            True
            if towards is None
            else (self.region.world(self.voxels) - self.region.world(start)) @ towards >= 0
        )
        # Adding the depth moves the end from a corner of the last section towards its middle.
        return tuple(self.voxels[np.argmax((distance + 2 * self.depth) * ahead)])

    def end_of_trunk(self, start: Any) -> Any:
        """Follow the widest way from `start`, past side branches, to its end or its first fork."""
        distance = self._walker(1.0).find_costs([start])[0]
        ahead, level = self.mask, 2 * float(self.depth.max())
        while (beyond := ahead & (distance > level)).any():
            parts = ndimage.label(beyond, NEIGHBOURS)[0]
            widths = np.bincount(parts[beyond & (distance < level + BRANCH_MM)], minlength=2)
            second, widest = np.argsort(widths)[-2:]
            if widths[second] > FORK_SHARE * widths[widest] and level > 2 * BRANCH_MM:
                front = ahead & (distance <= level - 1) & (distance > level - 3)
                return self.middle_of(front if front.any() else ahead)
            ahead, level = parts == widest, level + 2
        return self.middle_of(ahead)

    def path(self, start: Any, end: Any) -> Array:
        walker = self._walker(self.depth**-3.0)
        walker.find_costs([start], [end])
        return self.region.world(walker.traceback(end))

    def sections(self, points: Array, tangents: Array, reach: Any) -> tuple[Array, Array]:
        """Area and centroid of the lumen in the plane across each point."""
        across = np.cross(tangents, np.eye(3)[np.abs(tangents).argmin(axis=1)])
        across /= np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1e-9)
        axes = np.stack([across, np.cross(tangents, across)], axis=1) * np.reshape(
            reach, (-1, 1, 1)
        )
        grid = np.stack(
            np.meshgrid(*[np.linspace(-1, 1, GRID)] * 2, indexing="ij"), axis=-1
        ).reshape(-1, 2)
        places = apply_affine(self.to_voxels, points)[:, None] + grid @ (
            axes @ self.to_voxels[:3, :3].T
        )
        values = ndimage.map_coordinates(self.values, np.moveaxis(places, 2, 0), order=1)
        patches = ndimage.label(values.reshape(-1, GRID, GRID) > 0.1, IN_PLANE)[0].reshape(
            values.shape
        )
        own = np.take_along_axis(
            patches, (values - np.linalg.norm(grid, axis=1)).argmax(axis=1)[:, None], 1
        )
        values = values * (patches == own)
        totals = np.maximum(values.sum(axis=1), 1e-9)
        offsets = ((values @ grid / totals[:, None])[:, None] @ axes)[:, 0]
        return totals * (2 * reach / (GRID - 1)) ** 2, points + offsets

    def onward(self, points: Array, radius: float, reach: float) -> Array:
        """The line carried straight on past its last point, for as long as the lumen goes on."""
        tangent = _tangents(points)[-1]
        steps = np.arange(0, 3 * radius + 1, STEP / 4)
        areas = self.sections(
            points[-1] + steps[:, None] * tangent, np.tile(tangent, (len(steps), 1)), reach
        )[0]
        extra = steps[np.argmax(np.append(areas, 0)[: len(steps)] < 0.55 * areas[0]) - 1]
        return np.vstack([points, points[-1] + max(extra, 1e-3) * tangent])


def _stub(lumen: _Lumen, path: Array) -> Centreline:
    """A vessel too short to section: its volume over its length gives the area."""
    voxel = abs(np.linalg.det(lumen.region.affine[:3, :3]))
    span = path[-1] - path[0]
    direction = span / np.linalg.norm(span) if span.any() else np.array([1.0, 0, 0])
    margin = 0.5 * voxel ** (1 / 3) * direction
    points = np.linspace(path[0] - margin, path[-1] + margin, 3)
    diameter = np.sqrt(4 / np.pi * voxel * len(lumen.voxels) / _distance(points)[-1])
    return Centreline(points, np.full(3, diameter), np.ones(3, bool))


def trace(region: Region, source: Mask, sink: Mask, towards: Array | None = None) -> Centreline:
    """From the middle of `source` to that of `sink`. Either may be empty, which means the far end."""
    lumen = _Lumen(region, source if source.any() else sink)
    source, sink = source & lumen.mask, sink & lumen.mask
    if source.any():
        start = lumen.middle_of(source)
        end = (
            lumen.middle_of(sink)
            if sink.any()
            else lumen.end_of_trunk(start)
            if towards is None
            else lumen.farthest(start, towards)
        )
    else:
        end = (
            lumen.middle_of(sink)
            if sink.any()
            else lumen.farthest(tuple(lumen.voxels[lumen.depth.argmax()]))
        )
        start = lumen.farthest(end)
    path = lumen.path(start, end)
    if _distance(path)[-1] < SHORT:
        return _stub(lumen, path)

    radius = float(np.median(lumen.depth[KDTree(region.world(lumen.voxels)).query(path)[1]]))
    reach = 1.7 * float(lumen.depth.max()) + 0.5
    points = _smoothed(path, 0.6 * radius + 0.4)
    # Near its ends a path heads for a corner, so that stretch is replaced by a straight run.
    trim = round(min(1.2 * radius, _distance(points)[-1] / 4) / STEP)
    points = points[trim : len(points) - trim]
    for _ in range(2):
        points = _smoothed(lumen.sections(points, _tangents(points), reach)[1], 0.4 * radius + 0.4)
    points = _resampled(
        lumen.onward(lumen.onward(points, radius, reach)[::-1], radius, reach)[::-1]
    )

    areas = ndimage.uniform_filter1d(
        lumen.sections(points, _tangents(points), reach)[0], 3, mode="nearest"
    )
    distance = _distance(points)
    margin = min(radius + STEP, distance[-1] / 3)
    clean = (distance > margin) & (distance < distance[-1] - margin)
    edge = region.world(np.argwhere(region.on_edge & lumen.mask))
    cuts = [
        bool(len(edge) and np.linalg.norm(edge - end, axis=1).min() < 2 * radius + 1)
        for end in points[[0, -1]]
    ]
    return Centreline(points, np.sqrt(4 / np.pi * np.maximum(areas, 0.01)), clean, *cuts)
