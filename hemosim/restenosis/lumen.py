"""The lumen's outline: for each wall and thin column, how far from the axis the tissue begins.

It does not depend on the flow's lattice. A hollow under an overhang counts as tissue.
"""

import math
from typing import Any

import numpy as np

from hemosim.network import Array
from hemosim.numerics.jit import inline
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, Agents

COLUMNS = 300
COLUMN = LENGTH / COLUMNS
CENTRES = (np.arange(COLUMNS) + 0.5) * COLUMN


@inline
def _columns(x: float, reach: float) -> tuple[int, int]:
    return max(int((x - reach) / COLUMN + 0.5), 0), min(int((x + reach) / COLUMN + 0.5), COLUMNS)


@inline
def _outwards(agent: Any) -> float:
    return float(agent.y if agent.wall else -agent.y)


@inline
def trace(agents: Agents, total: int, outline: Array) -> None:
    """Fill `outline` (wall, column)."""
    for column in range(COLUMNS):
        outline[0, column] = outline[1, column] = HALF_HEIGHT
    for i in range(total):
        agent = agents[i]
        first, end = _columns(agent.x, agent.radius)
        for column in range(first, end):
            if _outwards(agent) - agent.radius < outline[agent.wall, column]:
                half_chord = math.sqrt(max(agent.radius**2 - (CENTRES[column] - agent.x) ** 2, 0.0))
                edge = _outwards(agent) - half_chord
                outline[agent.wall, column] = min(outline[agent.wall, column], edge)


@inline
def faces_blood(agent: Any, outline: Array) -> bool:
    reach = agent.radius + COLUMN / 2
    first, end = _columns(agent.x, reach)
    for column in range(first, end):
        depth = max(_outwards(agent) - outline[agent.wall, column], 0.0)
        if (CENTRES[column] - agent.x) ** 2 + depth**2 < reach**2:
            return True
    return False


def area_mm2(outline: Array) -> float:
    """Of a circle as wide as the lumen is on average."""
    return math.pi / 4 * float(np.maximum(outline.sum(axis=0), 0).mean()) ** 2
