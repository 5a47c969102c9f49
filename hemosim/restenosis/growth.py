"""The cycle of the smooth muscle cells, hour by hour, and what stops it."""

import math
from typing import Any, NamedTuple

import numpy as np

from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.restenosis import lumen
from hemosim.restenosis.agents import CELL_RADIUS, Agents, Kind
from hemosim.restenosis.mechanics import Neighbours, count_within, relax

G1_HOURS, G1_SD_HOURS, REST_OF_CYCLE_HOURS = 16.0, 2.0, 16.0
DAUGHTER_OFFSET = 0.4 * CELL_RADIUS
# A covered cell makes 0.00366 nmol/mm3 of nitric oxide for each Pa of shear, and more above 1.05 Pa.
# It stops for good at 0.001 nmol/mm3.
INHIBITING_SHEAR_PA = 0.001 / 0.00366
# A cell stops for good once more than so many agents are within so many sums of radii. One on a flat
# surface has four, and a packed one six.
CONTACT_LIMIT, CONTACT_REACH = 4, 1.1
CAPACITY = 8000  # agents; a lumen that is filled holds half as many
EARLY_DAY, EARLY_COVERAGE = 3.0, 0.59


class Tissue(NamedTuple):
    """`chance` has a G1 length, an angle and a uniform number for each cycle that may be begun."""

    agents: Agents
    neighbours: Neighbours
    outline: Array
    chance: Array
    force_tolerance: float

    @classmethod
    def of(cls, agents: Agents, random: np.random.Generator, force_tolerance: float) -> "Tissue":
        room = np.zeros(CAPACITY, agents.dtype)
        room[: len(agents)] = agents
        chance = np.empty((CAPACITY, 2, 3))
        chance[..., 0] = np.maximum(random.normal(G1_HOURS, G1_SD_HOURS, (CAPACITY, 2)), 1.0)
        chance[..., 1:] = random.uniform(0, (2 * np.pi, 1), (CAPACITY, 2, 2))
        outline = np.zeros((2, lumen.COLUMNS))
        return cls(room, Neighbours.for_up_to(CAPACITY), outline, chance, force_tolerance)


def coverage(days: Array, scenario: int, regeneration_days: float) -> Array:
    """The share of the wall that has endothelium again."""
    early = [(EARLY_DAY, EARLY_COVERAGE)] if scenario == 1 else []
    corners = np.array([(0, 0), *early, (regeneration_days, 1)])
    return np.asarray(np.interp(days, corners[:, 0], corners[:, 1]))


@inline
def _begin_cycle(cell: Any, chance: Array, covered: float) -> None:
    """A bare cell is covered at a uniformly drawn point of the recovery that is left.

    That equals a draw each hour, with the probability that keeps the wall on its curve.
    """
    cell.kind, cell.age_h, cell.g1_h, cell.angle = Kind.CYCLING, 0.0, chance[0], chance[1]
    if cell.covered_at > covered:
        cell.covered_at = 1 - (1 - covered) * chance[2]


@inline
def _divide(tissue: Tissue, i: int, new: int, covered: float) -> None:
    """The daughters are free of the old wall: of its hoop force, and of its matrix."""
    cell = tissue.agents[i]
    cell.radius, cell.hoop, cell.pinned, cell.unrest = CELL_RADIUS, 0.0, False, math.inf
    dx, dy = DAUGHTER_OFFSET * math.cos(cell.angle), DAUGHTER_OFFSET * math.sin(cell.angle)
    tissue.agents[new] = cell
    for daughter in range(2):
        born, sign = tissue.agents[new if daughter else i], 2 * daughter - 1
        born.x, born.y = born.x + sign * dx, born.y + sign * dy
        _begin_cycle(born, tissue.chance[new, daughter], covered)


@inline
def _inhibition(tissue: Tissue, i: int, covered: float, shear_pa: Array) -> int:
    cell = tissue.agents[i]
    if count_within(tissue.agents, i, tissue.neighbours, CONTACT_REACH) > CONTACT_LIMIT:
        return Kind.CONTACT_INHIBITED.value
    column = min(max(int(cell.x / lumen.COLUMN), 0), lumen.COLUMNS - 1)
    sheared = cell.covered_at <= covered and shear_pa[cell.wall, column] >= INHIBITING_SHEAR_PA
    if sheared and lumen.faces_blood(cell, tissue.outline):
        return Kind.NITRIC_OXIDE_INHIBITED.value
    return Kind.CYCLING.value


@Kernel
def injure(tissue: Tissue, total: int) -> None:
    """The muscle cells that stenting has laid bare begin to cycle."""
    lumen.trace(tissue.agents, total, tissue.outline)
    for i in range(total):
        cell = tissue.agents[i]
        if cell.kind == Kind.CONTRACTILE and lumen.faces_blood(cell, tissue.outline):
            cell.covered_at = 1.0
            _begin_cycle(cell, tissue.chance[i, 0], 0.0)


@Kernel
def grow(tissue: Tissue, total: int, coverages: Array, shear_pa: Array) -> int:
    """An hour for each of `coverages`. Returns the number of agents, or 0 if they found no rest."""
    for covered in coverages:
        for i in range(total):
            cell = tissue.agents[i]
            if cell.kind == Kind.CYCLING and cell.age_h < cell.g1_h:
                cell.kind = _inhibition(tissue, i, covered, shear_pa)
        for i in range(total):
            cell = tissue.agents[i]
            if cell.kind != Kind.CYCLING:
                continue
            cell.age_h += 1
            if cell.age_h < cell.g1_h + 1:  # its area doubles through G1
                cell.radius = CELL_RADIUS * math.sqrt(1 + min(cell.age_h / cell.g1_h, 1.0))
                cell.unrest = math.inf
            elif cell.age_h + 0.5 >= cell.g1_h + REST_OF_CYCLE_HOURS:
                if total == CAPACITY:
                    return 0
                _divide(tissue, i, total, covered)
                total += 1
        if not relax(tissue.agents, total, tissue.neighbours, tissue.force_tolerance):
            return 0
        lumen.trace(tissue.agents, total, tissue.outline)
    return total
