"""A healthy wall, and what pushing a strut into it does. Nothing here is random."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import Rejected
from hemosim.numerics.jit import Kernel
from hemosim.restenosis.agents import CELL_RADIUS, LENGTH, LUMEN, Agents, Kind, discs
from hemosim.restenosis.mechanics import Neighbours, relax

LAYERS = 5
CELLS_PER_LAYER = round(LENGTH / (math.sqrt(3) * CELL_RADIUS))
SPACING = LENGTH / CELLS_PER_LAYER
LAMINA_RADIUS = 0.533 * CELL_RADIUS  # two to a cell
STRUT_SIDE = 0.09
PUSH = 0.01  # of the strut, between equilibria
TOLERANCE = 5e-6
# An agent is removed past this pressure, and one of the lamina past this strain along the wall.
MAX_PRESSURE, MAX_AXIAL_STRAIN = 1.0, 0.3


@Kernel
def _relax(agents: Agents, lists: Neighbours) -> bool:
    return relax(agents, len(agents), lists, TOLERANCE)


def _settle(agents: Agents) -> None:
    agents["unrest"] = np.inf
    if not _relax(agents, Neighbours.for_up_to(len(agents))):
        raise Rejected("no_equilibrium")


def healthy_wall() -> Agents:
    """The upper wall at rest: the lamina, lining hexagonally packed smooth muscle."""
    along = (np.arange(2 * CELLS_PER_LAYER) + 0.5) * SPACING / 2
    lamina = discs(Kind.LAMINA, along, LUMEN / 2 + LAMINA_RADIUS, LAMINA_RADIUS)
    first = LUMEN / 2 + LAMINA_RADIUS + 1.27 * CELL_RADIUS
    layers = [
        discs(
            Kind.CONTRACTILE,
            np.arange(layer % 2 / 2, CELLS_PER_LAYER + 0.1) * SPACING,
            first + 1.5 * CELL_RADIUS * layer,
            CELL_RADIUS,
        )
        for layer in range(LAYERS)
    ]
    wall = np.concatenate([lamina, *layers], dtype=lamina.dtype)
    wall["pinned"] = np.minimum(wall["x"], LENGTH - wall["x"]) < 0.6 * SPACING
    wall["hoop"] = np.pi * (wall["radius"] / wall["y"]) ** 2
    _settle(wall)
    wall["rest_x"], wall["rest_y"] = wall["x"], wall["y"]
    return wall


def _strut() -> Agents:
    """A square whose outer face is on the lumen's edge."""
    offsets = np.linspace(-1, 1, 4) * (STRUT_SIDE / 2 - CELL_RADIUS)
    centre = (LUMEN - STRUT_SIDE) / 2
    return discs(Kind.STRUT, LENGTH / 2 + offsets, centre + offsets[:, None], CELL_RADIUS)


def _broken(wall: Agents, max_hoop_strain: float) -> NDArray[np.bool_]:
    broken = wall["pressure"] > MAX_PRESSURE
    places = np.flatnonzero(wall["kind"] == Kind.LAMINA)
    lamina = wall[places]
    broken[places] |= lamina["y"] / lamina["rest_y"] - 1 > max_hoop_strain
    at_rest = np.diff(lamina["rest_x"])
    strain = np.hypot(np.diff(lamina["x"]), np.diff(lamina["y"])) / at_rest - 1
    torn = (strain > MAX_AXIAL_STRAIN) & (at_rest < 0.75 * SPACING)  # of two that were adjacent
    broken[places[:-1][torn]] = broken[places[1:][torn]] = True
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
    lower["y"], lower["rest_y"], lower["wall"] = -wall["y"], -wall["rest_y"], 0
    both = np.concatenate([lower, wall], dtype=wall.dtype)
    both.flags.writeable = False
    return both
