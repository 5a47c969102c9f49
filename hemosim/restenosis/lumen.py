"""The lumen's outline: for each wall and thin column, how far from the axis the tissue begins.

It does not depend on the flow's lattice. A hollow under an overhang counts as tissue.
"""

import math

import numpy as np

from hemosim.network import Array
from hemosim.numerics.jit import inline
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, Agent, Agents

COLUMNS = 300  # chosen: six to the width of a cell
COLUMN = LENGTH / COLUMNS
CENTRES = (np.arange(COLUMNS) + 0.5) * COLUMN


@inline
def _columns(x: float, reach: float) -> tuple[int, int]:
    """The range of columns whose centres are within `reach` of x."""
    first = int((x - reach) / COLUMN + 0.5)
    end = int((x + reach) / COLUMN + 0.5)
    return max(first, 0), min(end, COLUMNS)


@inline
def _outwards(agent: Agent) -> float:
    """The distance from the axis, towards the agent's own wall."""
    return float(agent.y if agent.wall else -agent.y)


@inline
def trace(agents: Agents, total: int, outline: Array) -> None:
    """Fill `outline` (wall, column) with the least of |y| - sqrt(r^2 - (x_column - x)^2) [mm]."""
    for column in range(COLUMNS):
        outline[0, column] = outline[1, column] = HALF_HEIGHT
    for i in range(total):
        agent = agents[i]
        first, end = _columns(agent.x, agent.radius)
        for column in range(first, end):
            # Most agents lie deep in the wall, and need no square root.
            if _outwards(agent) - agent.radius < outline[agent.wall, column]:
                offset = CENTRES[column] - agent.x
                half_chord = math.sqrt(max(agent.radius**2 - offset**2, 0.0))
                edge = _outwards(agent) - half_chord
                outline[agent.wall, column] = min(outline[agent.wall, column], edge)


@inline
def faces_blood(agent: Agent, outline: Array) -> bool:
    """Whether the outline passes within half a column of the agent's edge."""
    reach = agent.radius + COLUMN / 2
    first, end = _columns(agent.x, reach)
    for column in range(first, end):
        depth = max(_outwards(agent) - outline[agent.wall, column], 0.0)
        if (CENTRES[column] - agent.x) ** 2 + depth**2 < reach**2:
            return True
    return False


def shift_mm(before: Array, after: Array) -> float:
    """How far downstream of the strut the centroid of the lost lumen lies; 0 if none is lost."""
    lost = np.maximum(_widths(before) - _widths(after), 0)
    return float(np.average(CENTRES, weights=lost)) - LENGTH / 2 if lost.any() else 0.0


def _widths(outline: Array) -> Array:
    return np.asarray(np.maximum(outline.sum(axis=0), 0))


def area_mm2(outline: Array) -> float:
    """Of a circle as wide as the lumen is on average."""
    return math.pi / 4 * float(_widths(outline).mean()) ** 2
