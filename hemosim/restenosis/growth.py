"""The cycle of the smooth muscle cells, hour by hour, and what stops it.

The rules are those of Nikishova et al. (2018). The phases, which the paper does not give, follow its
successor ISR3D.
"""

import math
from typing import NamedTuple

import numpy as np

from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.restenosis import endothelium, lumen
from hemosim.restenosis.agents import CELL_RADIUS, Agent, Agents, Kind
from hemosim.restenosis.mechanics import Neighbours, count_within, relax

G1_HOURS = 16.0  # the phase of growth, in which alone a cell can be stopped
G1_SD_HOURS = 2.0
REST_OF_CYCLE_HOURS = 16.0
DAUGHTER_OFFSET = 0.4 * CELL_RADIUS  # as in ISR3D; their repulsion then parts them
CONTACT_REACH = 1.1  # in sums of radii, as in an early set-up of ISR3D
CAPACITY = 8000  # agents; a lumen that is filled holds half as many


class Limits(NamedTuple):
    """What stops a cell in G1 for good, beside the drug.

    contacts  more agents than this within CONTACT_REACH
    shear_pa  at least this wall shear on its endothelium, which then makes enough nitric oxide
    """

    contacts: int
    shear_pa: float


class Tissue(NamedTuple):
    """The state of a run. Its agents are followed by room for more, up to CAPACITY.

    `draws` is (agent, daughter, 3): a G1 length, an angle and a `cover_draw` for each cycle that
    may be begun. They are drawn beforehand, so that the kernels need no generator.
    """

    agents: Agents
    neighbours: Neighbours
    outline: Array
    draws: Array
    limits: Limits
    force_tolerance: float

    @classmethod
    def from_agents(
        cls, agents: Agents, random: np.random.Generator, limits: Limits, force_tolerance: float
    ) -> "Tissue":
        with_room = np.zeros(CAPACITY, agents.dtype)
        with_room[: len(agents)] = agents
        draws = np.empty((CAPACITY, 2, 3))
        g1_hours = random.normal(G1_HOURS, G1_SD_HOURS, (CAPACITY, 2))
        draws[..., 0] = np.maximum(g1_hours, 1.0)  # at least one time step
        draws[..., 1:] = random.uniform(0, (2 * np.pi, 1), (CAPACITY, 2, 2))
        outline = np.zeros((2, lumen.COLUMNS))
        return cls(
            with_room, Neighbours.for_up_to(CAPACITY), outline, draws, limits, force_tolerance
        )


@inline
def _begin_cycle(cell: Agent, draws: Array) -> None:
    cell.kind = Kind.CYCLING
    cell.age_h = 0.0
    cell.g1_h = draws[0]
    cell.angle = draws[1]
    cell.cover_draw = draws[2]


@inline
def _divide(tissue: Tissue, i: int, new: int) -> None:
    """The daughters inherit the cover, and are free of the old wall's hoop force and matrix."""
    cell = tissue.agents[i]
    cell.radius = CELL_RADIUS
    cell.hoop = 0.0
    cell.pinned = False
    cell.unrest = math.inf
    dx = DAUGHTER_OFFSET * math.cos(cell.angle)
    dy = DAUGHTER_OFFSET * math.sin(cell.angle)
    tissue.agents[new] = cell
    for which in range(2):
        daughter = tissue.agents[new if which else i]
        sign = 2 * which - 1
        daughter.x += sign * dx
        daughter.y += sign * dy
        _begin_cycle(daughter, tissue.draws[new, which])


@inline
def _inhibition(tissue: Tissue, i: int, shear_pa: Array) -> int:
    """The `Kind` that a cell in G1 becomes: CYCLING, if nothing stops it."""
    cell = tissue.agents[i]
    if count_within(tissue.agents, i, tissue.neighbours, CONTACT_REACH) > tissue.limits.contacts:
        return Kind.CONTACT_INHIBITED.value
    column = min(max(int(cell.x / lumen.COLUMN), 0), lumen.COLUMNS - 1)
    sheared = shear_pa[cell.wall, column] >= tissue.limits.shear_pa
    if cell.exposed and cell.covered and sheared:
        return Kind.NITRIC_OXIDE_INHIBITED.value
    if cell.drug >= 1:
        return Kind.DRUG_INHIBITED.value
    return Kind.CYCLING.value


@inline
def _find_surface(tissue: Tissue, total: int) -> None:
    """Trace the outline, and mark the cells on it that cycle or once did."""
    lumen.trace(tissue.agents, total, tissue.outline)
    for i in range(total):
        cell = tissue.agents[i]
        cell.exposed = cell.kind > Kind.CONTRACTILE and lumen.faces_blood(cell, tissue.outline)


@Kernel
def injure(tissue: Tissue, total: int) -> None:
    """The muscle cells that stenting has laid bare begin to cycle."""
    lumen.trace(tissue.agents, total, tissue.outline)
    for i in range(total):
        cell = tissue.agents[i]
        if cell.kind == Kind.CONTRACTILE and lumen.faces_blood(cell, tissue.outline):
            cell.exposed = True
            _begin_cycle(cell, tissue.draws[i, 0])


@Kernel
def grow(tissue: Tissue, total: int, coverages: Array, shear_pa: Array) -> int:
    """An hour for each of `coverages`. Returns the number of agents; 0 if they had no rest or room.

    Through G1 a cell's area doubles, r = CELL_RADIUS sqrt(1 + age / G1), and REST_OF_CYCLE_HOURS
    later it divides. `shear_pa` is (wall, column), like the outline.
    """
    for coverage in coverages:
        # All are judged before any grows, so that their order does not matter.
        for i in range(total):
            cell = tissue.agents[i]
            if cell.kind == Kind.CYCLING and cell.age_h < cell.g1_h:
                cell.kind = _inhibition(tissue, i, shear_pa)
        for i in range(total):
            cell = tissue.agents[i]
            if cell.kind != Kind.CYCLING:
                continue
            cell.age_h += 1
            if cell.age_h < cell.g1_h + 1:
                cell.radius = CELL_RADIUS * math.sqrt(1 + min(cell.age_h / cell.g1_h, 1.0))
                cell.unrest = math.inf
            elif cell.age_h + 0.5 >= cell.g1_h + REST_OF_CYCLE_HOURS:  # to the nearest hour
                if total == CAPACITY:
                    return 0
                _divide(tissue, i, total)
                total += 1
        if not relax(tissue.agents, total, tissue.neighbours, tissue.force_tolerance):
            return 0
        _find_surface(tissue, total)
        endothelium.spread(tissue.agents, total, coverage)
    return total
