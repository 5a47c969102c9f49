"""The centreline of one labelled vessel, and its equal-area diameter along the way. All in mm.

The cheapest path through the voxels, at a cost that rises towards the wall, is smoothed, moved to
the centroids of its cross-sections, and carried on to the vessel's ends. The constants are chosen,
not derived; docs/imaging.md gives the errors that they leave on phantoms and real maps.
"""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric

from hemosim.network import Array
from imaging.labels import NEIGHBOURS, Region

Mask = NDArray[np.bool_]
Voxel = tuple[int, ...]

STEP = 0.4  # between cross-sections: about a voxel
GRID = 33  # samples across one; odd, so that one lies on the line
SHORTEST_SECTIONED = 3.5  # a vessel under this length has no clean cross-section
LEAST_SECTIONS = 3  # with fewer clean ones, a slanted end could set the diameter
LEAST_AREA = 0.01  # keeps D^-4 finite where a section misses the lumen
RECENTRINGS = 2
LUMEN_LEVEL = 0.1  # the interpolated mask above which a sample belongs to some vessel
END_AREA_SHARE = 0.55  # an end face is where the interpolated area has fallen to about half
# A fork is where a second branch has this share of the widest one's volume over this length.
FORK_SHARE = 0.5
BRANCH_MM = 3.0
FRONT_STEP = 2  # by which the search for a fork advances
TINY = 1e-9  # guards a division by a length or an area of 0

# Joins the samples within each section of a stack, and never one section to the next.
IN_PLANE = np.zeros((3, 3, 3), bool)
IN_PLANE[1] = ndimage.generate_binary_structure(2, 1)
# The samples of a section, on a square from -1 to 1.
_TICKS = np.linspace(-1, 1, GRID)
_SQUARE = np.stack(np.meshgrid(_TICKS, _TICKS, indexing="ij"), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Centreline:
    """Points along a vessel, with the diameter at each.

    clean                     the sections clear of the ends, where labels cut the lumen at a slant
    cut_at_start, cut_at_end  whether the vessel runs out of the image there
    """

    points: Array
    diameters: Array
    clean: Mask
    cut_at_start: bool = False
    cut_at_end: bool = False

    @property
    def distance(self) -> Array:
        return _arc_length(self.points)

    @property
    def length(self) -> float:
        return float(self.distance[-1])

    def nearest(self, point: Array) -> float:
        """The distance along the line at which it passes closest to `point`."""
        gaps = np.linalg.norm(self.points - point, axis=1)
        return float(self.distance[gaps.argmin()])

    def reversed(self) -> "Centreline":
        return Centreline(
            self.points[::-1],
            self.diameters[::-1],
            self.clean[::-1],
            cut_at_start=self.cut_at_end,
            cut_at_end=self.cut_at_start,
        )

    def part(self, start: float, end: float = np.inf) -> "Centreline":
        """Between these distances along the line, and with two points at least."""
        distance = self.distance
        final = len(distance) - 1
        first = int(np.abs(distance - start).argmin())
        first = min(first, final - 1)
        last = int(np.abs(distance - min(end, distance[-1])).argmin())
        last = max(last, first + 1)
        rows = slice(first, last + 1)
        return Centreline(
            self.points[rows],
            self.diameters[rows],
            self.clean[rows],
            cut_at_start=self.cut_at_start and first == 0,
            cut_at_end=self.cut_at_end and last == final,
        )

    def equivalent_diameter(self, without: Mask | None = None) -> float:
        """That of the uniform tube with the same Poiseuille resistance: mean(D^-4)^(-1/4)."""
        usable = self.clean if without is None else self.clean & ~without
        if usable.sum() < LEAST_SECTIONS:
            return float(np.median(self.diameters))
        return float(np.mean(self.diameters[usable] ** -4.0) ** -0.25)


def _arc_length(points: Array) -> Array:
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return np.concatenate([[0.0], np.cumsum(steps)])


def _resampled(points: Array) -> Array:
    """At even steps of about STEP."""
    distance = _arc_length(points)
    steps = max(round(distance[-1] / STEP), 2)
    even = np.linspace(0, distance[-1], steps + 1)
    return np.column_stack([np.interp(even, distance, axis) for axis in points.T])


def _smoothed(points: Array, sd: float) -> Array:
    points = _resampled(points)
    margin = len(points) - 1
    # Reflecting through the end points keeps them in place, and the ends straight.
    padded = np.pad(points, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    smooth = ndimage.gaussian_filter1d(padded, sd / STEP, axis=0)
    return np.asarray(smooth[margin:-margin])


def _normalised(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, TINY))


def _tangents(points: Array) -> Array:
    return _normalised(np.gradient(points, axis=0))


def _plane_axes(tangents: Array) -> Array:
    """(point, 2, 3): two unit vectors at right angles to each tangent and to each other."""
    # The coordinate axis that is furthest from the tangent is never parallel to it.
    furthest = np.eye(3)[np.abs(tangents).argmin(axis=1)]
    first = _normalised(np.cross(tangents, furthest))
    second = np.cross(tangents, first)
    return np.stack([first, second], axis=1)


class _Lumen:
    """The part of a region that is joined to `anchor`, or else its largest part."""

    def __init__(self, region: Region, anchor: Mask) -> None:
        parts, _ = ndimage.label(region.mask, NEIGHBOURS)
        sizes = np.bincount(parts[region.mask])
        candidates = np.unique(parts[anchor if anchor.any() else region.mask])
        largest = candidates[sizes[candidates].argmax()]
        self.region = region
        self.mask = parts == largest
        self.voxels = np.argwhere(self.mask)
        self.spacing = np.linalg.norm(region.affine[:3, :3], axis=0)
        self.to_voxels = np.linalg.inv(region.affine)
        self.indicator = self.mask.astype(np.float32)  # for interpolation
        # Each voxel's distance from the wall. A distance transform would work on the whole box.
        rim = np.argwhere(ndimage.maximum_filter(self.mask, 3) & ~self.mask)
        self.depth, _ = KDTree(rim * self.spacing).query(self.voxels * self.spacing)

    def middle_of(self, part: Mask) -> Voxel:
        """The voxel of `part` that is nearest to its centroid."""
        voxels = np.argwhere(part & self.mask)
        offsets = (voxels - voxels.mean(axis=0)) * self.spacing
        return tuple(voxels[np.linalg.norm(offsets, axis=1).argmin()])

    def deepest(self) -> Voxel:
        return tuple(self.voxels[self.depth.argmax()])

    def _path_finder(self, costs: float | Array) -> MCP_Geometric:
        """Dijkstra's algorithm within the lumen, at these costs for each mm."""
        grid = np.full(self.mask.shape, -1.0)  # a negative cost bars the way
        grid[self.mask] = costs
        return MCP_Geometric(grid, sampling=tuple(self.spacing))

    def _geodesic_distance(self, start: Voxel) -> Array:
        distance, _ = self._path_finder(1.0).find_costs([start])
        return np.asarray(distance)

    def farthest(self, start: Voxel, towards: Array | None = None) -> Voxel:
        """The end of the longest way from `start`; with `towards`, among those that lead that way."""
        distance = self._geodesic_distance(start)[self.mask]
        # Adding the depth moves the end from a corner of the last section towards its middle.
        merit = distance + 2 * self.depth
        if towards is not None:
            offsets = self.region.world(self.voxels) - self.region.world(start)
            merit = merit * (offsets @ towards >= 0)
        return tuple(self.voxels[np.argmax(merit)])

    def end_of_trunk(self, start: Voxel) -> Voxel:
        """Follow the widest way from `start`, past side branches, to its end or its first fork."""
        distance = self._geodesic_distance(start)
        trunk = self.mask
        front = 2 * float(self.depth.max())  # a diameter on, the front spans the lumen
        while (beyond := trunk & (distance > front)).any():
            branches, _ = ndimage.label(beyond, NEIGHBOURS)
            roots = beyond & (distance < front + BRANCH_MM)
            volumes = np.bincount(branches[roots], minlength=2)
            second, widest = np.argsort(volumes)[-2:]
            forks = volumes[second] > FORK_SHARE * volumes[widest]
            if forks and front > 2 * BRANCH_MM:
                # The branches parted within the last step, so the trunk ends just before.
                before = trunk & (distance <= front - 1) & (distance > front - 3)
                return self.middle_of(before if before.any() else trunk)
            trunk = branches == widest
            front += FRONT_STEP
        return self.middle_of(trunk)

    def path(self, start: Voxel, end: Voxel) -> Array:
        # So steep a cost keeps the path from cutting the corner of a bend.
        finder = self._path_finder(self.depth**-3.0)
        finder.find_costs([start], [end])
        return self.region.world(finder.traceback(end))

    def radius_along(self, path: Array) -> float:
        """The median distance from the wall."""
        _, nearest = KDTree(self.region.world(self.voxels)).query(path)
        return float(np.median(self.depth[nearest]))

    def sections(self, points: Array, tangents: Array, half_width: float) -> tuple[Array, Array]:
        """Area and centroid of the lumen in a square across each point.

            area = h^2 sum(v),  centroid = sum(v x) / sum(v)

        v is the mask, interpolated linearly at the samples x, which are h apart.
        """
        axes = _plane_axes(tangents) * half_width
        centres = apply_affine(self.to_voxels, points)
        voxel_axes = axes @ self.to_voxels[:3, :3].T
        samples = centres[:, None] + _SQUARE @ voxel_axes
        values = ndimage.map_coordinates(self.indicator, np.moveaxis(samples, 2, 0), order=1)
        values = values * _central_patch(values)

        totals = np.maximum(values.sum(axis=1), TINY)
        in_plane = values @ _SQUARE / totals[:, None]
        offsets = (in_plane[:, None] @ axes)[:, 0]
        sample_spacing = 2 * half_width / (GRID - 1)
        return totals * sample_spacing**2, points + offsets

    def extended(self, points: Array, radius: float, half_width: float) -> Array:
        """The line carried straight on past its last point, for as long as the lumen goes on."""
        tangent = _tangents(points)[-1]
        steps = np.arange(0, 3 * radius + 1, STEP / 4)  # well past what was trimmed
        ahead = points[-1] + steps[:, None] * tangent
        tangents = np.tile(tangent, (len(steps), 1))
        areas, _ = self.sections(ahead, tangents, half_width)
        # If the lumen never ends, argmax gives 0, and the index before it is the last step.
        first_outside = np.argmax(areas < END_AREA_SHARE * areas[0])
        extra = max(steps[first_outside - 1], 1e-3)  # two points must not coincide
        return np.vstack([points, points[-1] + extra * tangent])

    def leaves_image_near(self, point: Array, radius: float) -> bool:
        edge = self.region.world(np.argwhere(self.region.on_edge & self.mask))
        if not len(edge):
            return False
        gap = np.linalg.norm(edge - point, axis=1).min()
        return bool(gap < 2 * radius + 1)  # an oblique cut can be a diameter from the line's end


def _central_patch(values: Array) -> Mask:
    """The samples of each section that are joined to its middle: at a bend it cuts the vessel twice."""
    in_vessel = values.reshape(-1, GRID, GRID) > LUMEN_LEVEL
    patches, _ = ndimage.label(in_vessel, IN_PLANE)
    patches = patches.reshape(values.shape)
    seeds = (values - np.linalg.norm(_SQUARE, axis=1)).argmax(axis=1)
    return np.asarray(patches == np.take_along_axis(patches, seeds[:, None], 1))


def _stub(lumen: _Lumen, path: Array) -> Centreline:
    """A vessel too short to section: its volume over its length gives the area."""
    voxel_mm3 = lumen.region.voxel_mm3
    span = path[-1] - path[0]
    direction = span / np.linalg.norm(span) if span.any() else np.array([1.0, 0, 0])
    # The path joins the middles of two voxels, and the vessel goes half a voxel further each way.
    margin = 0.5 * voxel_mm3 ** (1 / 3) * direction
    points = np.linspace(path[0] - margin, path[-1] + margin, LEAST_SECTIONS)
    length = _arc_length(points)[-1]
    diameter = np.sqrt(4 / np.pi * voxel_mm3 * len(lumen.voxels) / length)
    diameters = np.full(len(points), diameter)
    return Centreline(points, diameters, clean=np.ones(len(points), bool))


def _ends(lumen: _Lumen, source: Mask, sink: Mask, towards: Array | None) -> tuple[Voxel, Voxel]:
    source = source & lumen.mask
    sink = sink & lumen.mask
    if not source.any():
        # With no end known, two sweeps find both: the farthest voxel, and the farthest from that.
        end = lumen.middle_of(sink) if sink.any() else lumen.farthest(lumen.deepest())
        return lumen.farthest(end), end
    start = lumen.middle_of(source)
    if sink.any():
        return start, lumen.middle_of(sink)
    if towards is None:
        return start, lumen.end_of_trunk(start)
    return start, lumen.farthest(start, towards)


def _centred(lumen: _Lumen, path: Array, radius: float, half_width: float) -> Array:
    """A path of voxels as a smooth line through the middle of the lumen, from end face to end face."""
    # Smoothing over a voxel and part of a radius removes the steps, and keeps the bends.
    points = _smoothed(path, 0.6 * radius + 0.4)
    # Near its ends a path heads for a corner, so that stretch is replaced by a straight run.
    trim_mm = min(1.2 * radius, _arc_length(points)[-1] / 4)
    trim = round(trim_mm / STEP)
    points = points[trim : len(points) - trim]
    for _ in range(RECENTRINGS):
        _, centroids = lumen.sections(points, _tangents(points), half_width)
        points = _smoothed(centroids, 0.4 * radius + 0.4)
    points = lumen.extended(points, radius, half_width)
    points = lumen.extended(points[::-1], radius, half_width)[::-1]
    return _resampled(points)


def trace(region: Region, source: Mask, sink: Mask, towards: Array | None = None) -> Centreline:
    """From the middle of `source` to that of `sink`. Either may be empty, which means the far end."""
    lumen = _Lumen(region, source if source.any() else sink)
    path = lumen.path(*_ends(lumen, source, sink, towards))
    if _arc_length(path)[-1] < SHORTEST_SECTIONED:
        return _stub(lumen, path)

    radius = lumen.radius_along(path)
    half_width = 1.7 * float(lumen.depth.max()) + 0.5  # room for an oval or off-centre section
    points = _centred(lumen, path, radius, half_width)
    areas, _ = lumen.sections(points, _tangents(points), half_width)
    areas = ndimage.uniform_filter1d(areas, 3, mode="nearest")  # evens out the voxels' ripple

    distance = _arc_length(points)
    length = distance[-1]
    margin = min(radius + STEP, length / 3)  # the middle third is always clean
    return Centreline(
        points,
        diameters=np.sqrt(4 / np.pi * np.maximum(areas, LEAST_AREA)),
        clean=(distance > margin) & (distance < length - margin),
        cut_at_start=lumen.leaves_image_near(points[0], radius),
        cut_at_end=lumen.leaves_image_near(points[-1], radius),
    )
