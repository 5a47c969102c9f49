"""Forces between agents, and their equilibrium. The modulus is 1, so forces are in mm.

Growth disturbs few agents at a time. So equilibrium is found by over-relaxed Gauss-Seidel steps on
just those agents whose net force may have risen above the tolerance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.restenosis.agents import CELL_RADIUS, HALF_HEIGHT, LENGTH, Agents, Kind

# The matrix joins the agents that touched in the healthy wall. It pulls once they are further apart
# than they were, and tears at this many times the sum of their radii. Were it to pull on all that
# are near, these soft discs would collapse into each other.
MATRIX_REACH = 1.4
MATRIX_STIFFNESS = 0.68  # that of a contact at rest
CONTACT_STIFFNESS = 0.9  # sizes the steps alone
OVER_RELAXATION = 1.6
SKIN = 0.5 * CELL_RADIUS  # by which neighbours are listed beyond their reach
LONGEST_STEP = 0.1 * CELL_RADIUS
MAX_SWEEPS = 100_000
MAX_NEIGHBOURS = 48
BIN = 2 * MATRIX_REACH * math.sqrt(2) * CELL_RADIUS + SKIN
BINS_X, BINS_Y = int(LENGTH / BIN) + 3, int(2 * HALF_HEIGHT / BIN) + 3


class Neighbours(NamedTuple):
    """Row i of `near` starts with the `count[i]` neighbours of agent i, as they were at `origin`."""

    count: Any
    near: Any
    origin: Any
    first_in_bin: Any
    next_in_bin: Any

    @classmethod
    def for_up_to(cls, agents: int) -> "Neighbours":
        return cls(
            np.zeros(agents, np.int32),
            np.zeros((agents, MAX_NEIGHBOURS), np.uint16),
            np.zeros((agents, 2)),
            np.zeros(BINS_X * BINS_Y, np.int32),
            np.zeros(agents, np.int32),
        )


@inline
def contact_force(distance: float, r1: float, r2: float) -> float:
    """Repulsion less adhesion of two overlapping discs, with a the half-width of their contact:

    F = pi / 4 (a^2 (1 / r1 + 1 / r2) - a)

    Equal discs balance at sqrt(3) radii.
    """
    unequal = r1 * r1 - r2 * r2
    if distance * distance <= abs(unequal):
        a = min(r1, r2)
    else:
        to_chord = 0.5 * (distance + unequal / distance)
        a = math.sqrt(max(r1 * r1 - to_chord * to_chord, 0.0))
    return math.pi / 4 * a * (a * (r1 + r2) / (r1 * r2) - 1)


@inline
def _bin(agent: Any) -> int:
    column = min(max(int(agent.x / BIN), 0), BINS_X - 3) + 1
    return column * BINS_Y + min(max(int((agent.y + HALF_HEIGHT) / BIN), 0), BINS_Y - 3) + 1


@inline
def _list_neighbours(agents: Agents, total: int, lists: Neighbours) -> bool:
    """Returns whether every list had room."""
    for place in range(BINS_X * BINS_Y):
        lists.first_in_bin[place] = -1
    for i in range(total):
        agent, home = agents[i], _bin(agents[i])
        lists.count[i], lists.origin[i, 0], lists.origin[i, 1] = 0, agent.x, agent.y
        for around in range(9):
            j = lists.first_in_bin[home + (around // 3 - 1) * BINS_Y + around % 3 - 1]
            while j >= 0:
                other = agents[j]
                reach = MATRIX_REACH * (agent.radius + other.radius) + SKIN
                if (agent.x - other.x) ** 2 + (agent.y - other.y) ** 2 < reach * reach:
                    if max(lists.count[i], lists.count[j]) == MAX_NEIGHBOURS:
                        return False
                    lists.near[i, lists.count[i]], lists.near[j, lists.count[j]] = j, i
                    lists.count[i] += 1
                    lists.count[j] += 1
                j = lists.next_in_bin[j]
        lists.next_in_bin[i], lists.first_in_bin[home] = lists.first_in_bin[home], i
    return True


@inline
def _load(agents: Agents, i: int, lists: Neighbours) -> tuple[float, float, float, float, float]:
    """The net force on an agent, and the xx, xy and yy parts of a stiffness to step against."""
    agent = agents[i]
    fx, fy, squeeze = 0.0, agent.hoop * (agent.rest_y - agent.y), 0.0
    xx, xy, yy = 0.2, 0.0, 0.2
    for slot in range(lists.count[i]):
        other = agents[lists.near[i, slot]]
        dx, dy, touching = agent.x - other.x, agent.y - other.y, agent.radius + other.radius
        at_rest = (agent.rest_x - other.rest_x) ** 2 + (agent.rest_y - other.rest_y) ** 2
        joined = agent.hoop * other.hoop > 0 and at_rest < touching * touching
        reach = MATRIX_REACH * touching if joined else touching
        squared = dx * dx + dy * dy + 1e-18
        if squared < reach * reach:
            distance, force = math.sqrt(squared), 0.0
            if distance < touching:
                force = contact_force(distance, agent.radius, other.radius)
                squeeze += max(force, 0.0)
            if joined and squared > at_rest:
                force -= MATRIX_STIFFNESS * (distance - math.sqrt(at_rest))
            inverse = 1 / distance
            nx, ny = dx * inverse, dy * inverse
            fx, fy = fx + force * nx, fy + force * ny
            k = CONTACT_STIFFNESS + joined * MATRIX_STIFFNESS
            xx, xy, yy = xx + k * nx * nx, xy + k * nx * ny, yy + k * ny * ny
    agent.pressure = squeeze / (2 * agent.radius)
    return fx, fy, xx, xy, yy


@inline
def _step(agents: Agents, i: int, lists: Neighbours, tolerance: float) -> bool:
    """Move an agent towards its equilibrium, unless it is there. Returns whether it moved."""
    agent = agents[i]
    fx, fy, xx, xy, yy = _load(agents, i, lists)
    if agent.pinned or (agent.x <= 0 and fx < 0) or (agent.x >= LENGTH and fx > 0):
        fx = xy = 0.0
    agent.unrest = math.sqrt(fx * fx + fy * fy)
    if agent.unrest <= tolerance:
        return False
    scale = OVER_RELAXATION / (xx * yy - xy * xy)
    dx, dy = scale * (yy * fx - xy * fy), scale * (xx * fy - xy * fx)
    length = math.sqrt(dx * dx + dy * dy)
    if length > LONGEST_STEP:
        dx, dy, length = dx * LONGEST_STEP / length, dy * LONGEST_STEP / length, LONGEST_STEP
    agent.x, agent.y = min(max(agent.x + dx, 0.0), LENGTH), agent.y + dy
    for slot in range(lists.count[i]):
        agents[lists.near[i, slot]].unrest += CONTACT_STIFFNESS * length
    return True


@inline
def relax(agents: Agents, total: int, lists: Neighbours, tolerance: float) -> bool:
    """Bring the first `total` agents to rest. Returns whether that was reached.

    Whoever changes an agent sets its `unrest` to infinity, which wakes its neighbours too.
    """
    stale = True
    for _ in range(MAX_SWEEPS):
        if stale and not _list_neighbours(agents, total, lists):
            return False
        if stale:
            _wake_neighbours(agents, total, lists)
        stale = moved = False
        for i in range(total):
            agent = agents[i]
            restless = agent.unrest > tolerance and agent.kind != Kind.STRUT
            if restless and _step(agents, i, lists, tolerance):
                drift = (agent.x - lists.origin[i, 0]) ** 2 + (agent.y - lists.origin[i, 1]) ** 2
                moved, stale = True, stale or drift > (SKIN / 2) ** 2
        if not moved:
            return True
    return False


@inline
def _wake_neighbours(agents: Agents, total: int, lists: Neighbours) -> None:
    for i in range(total):
        if agents[i].unrest == math.inf:
            agents[i].unrest = 1.0
            for slot in range(lists.count[i]):
                agents[lists.near[i, slot]].unrest += 1.0


@inline
def count_within(agents: Agents, i: int, lists: Neighbours, reach: float) -> int:
    """How many agents are closer than `reach` times the sum of the radii, up to MATRIX_REACH."""
    agent, count = agents[i], 0
    for slot in range(lists.count[i]):
        other = agents[lists.near[i, slot]]
        limit = reach * (agent.radius + other.radius)
        count += (agent.x - other.x) ** 2 + (agent.y - other.y) ** 2 < limit * limit
    return count
