"""A healthy wall, and what pushing a strut into it does. Nothing here is random."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import Rejected
from hemosim.numerics.jit import Kernel
from hemosim.restenosis.agents import CELL_RADIUS, LENGTH, LUMEN, Agents, Kind, discs
from hemosim.restenosis.mechanics import Neighbours, relax

# The layers are those of Nikishova et al. (2018). Other sizes and the limits follow ISR3D, the
# successor of that model; see docs/restenosis.md.
LAYERS = 5
# Equal discs rest sqrt(3) radii apart.
CELLS_PER_LAYER = round(LENGTH / (math.sqrt(3) * CELL_RADIUS))
SPACING = LENGTH / CELLS_PER_LAYER
LAMINA_RADIUS = 0.533 * CELL_RADIUS  # two to a cell
STRUT_SIDE = 0.09
MAX_PRESSURE = 1.0  # past which any agent is removed
MAX_AXIAL_STRAIN = 0.3  # past which the lamina tears

# Numerical, and chosen.
PUSH = 0.01  # of the strut, between equilibria
TOLERANCE = 5e-6  # on the net force


@Kernel
def _relax(agents: Agents, neighbours: Neighbours) -> bool:
    return relax(agents, len(agents), neighbours, TOLERANCE)


def _settle(agents: Agents) -> None:
    agents["unrest"] = np.inf
    if not _relax(agents, Neighbours.for_up_to(len(agents))):
        raise Rejected("no_equilibrium")


def healthy_wall() -> Agents:
    """The upper wall at rest: the lamina, lining hexagonally packed smooth muscle."""
    along = (np.arange(2 * CELLS_PER_LAYER) + 0.5) * SPACING / 2
    lamina = discs(Kind.LAMINA, along, LUMEN / 2 + LAMINA_RADIUS, LAMINA_RADIUS)
    # The distances between layers are only a start, from which the wall settles.
    first = LUMEN / 2 + LAMINA_RADIUS + 1.27 * CELL_RADIUS
    layers = []
    for layer in range(LAYERS):
        stagger = layer % 2 / 2
        x = np.arange(stagger, CELLS_PER_LAYER + 0.1) * SPACING  # up to and including the end
        y = first + 1.5 * CELL_RADIUS * layer
        layers.append(discs(Kind.CONTRACTILE, x, y, CELL_RADIUS))
    wall = np.concatenate([lamina, *layers], dtype=lamina.dtype)
    to_nearest_end = np.minimum(wall["x"], LENGTH - wall["x"])
    wall["pinned"] = to_nearest_end < 0.6 * SPACING  # the outermost of each layer
    # Each agent stands for a ring round the artery, of cross-section pi r^2 and radius y.
    wall["hoop"] = np.pi * (wall["radius"] / wall["y"]) ** 2
    _settle(wall)
    wall["rest_x"] = wall["x"]
    wall["rest_y"] = wall["y"]
    return wall


def _strut() -> Agents:
    """A square whose outer face is on the lumen's edge."""
    offsets = np.linspace(-1, 1, 4) * (STRUT_SIDE / 2 - CELL_RADIUS)
    centre = (LUMEN - STRUT_SIDE) / 2
    return discs(Kind.STRUT, LENGTH / 2 + offsets, centre + offsets[:, None], CELL_RADIUS)


def _broken(wall: Agents, max_hoop_strain: float) -> NDArray[np.bool_]:
    """Agents that are crushed, and those of the lamina that are stretched too far either way."""
    broken = wall["pressure"] > MAX_PRESSURE
    indices = np.flatnonzero(wall["kind"] == Kind.LAMINA)
    lamina = wall[indices]
    hoop_strain = lamina["y"] / lamina["rest_y"] - 1
    broken[indices] |= hoop_strain > max_hoop_strain

    rest_gap = np.diff(lamina["rest_x"])
    gap = np.hypot(np.diff(lamina["x"]), np.diff(lamina["y"]))
    # Neighbours rest half a spacing apart. A wider gap is a tear already.
    adjacent = rest_gap < 0.75 * SPACING
    torn = adjacent & (gap / rest_gap - 1 > MAX_AXIAL_STRAIN)
    broken[indices[:-1][torn]] = True
    broken[indices[1:][torn]] = True
    return broken


@lru_cache(maxsize=16)  # the runs of a Sobol design share their depths
def deploy(depth_mm: float, max_hoop_strain: float) -> Agents:
    """Both walls with their struts, pushed `depth_mm` beyond the lumen's edge."""
    wall = healthy_wall()
    wall = np.concatenate([wall, _strut()], dtype=wall.dtype)
    for push in np.diff([*np.arange(0, depth_mm, PUSH), depth_mm]):
        wall["y"][wall["kind"] == Kind.STRUT] += push
        _settle(wall)
        while (broken := _broken(wall, max_hoop_strain)).any():
            wall = wall[~broken]
            _settle(wall)
    lower = wall.copy()
    lower["y"] = -wall["y"]
    lower["rest_y"] = -wall["rest_y"]
    lower["wall"] = 0
    both = np.concatenate([lower, wall], dtype=wall.dtype)
    both.flags.writeable = False  # the cache hands the same array to every run
    return both
