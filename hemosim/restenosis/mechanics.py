"""Forces between agents, and their equilibrium. The modulus is 1, so forces are in mm.

Growth disturbs few agents at a time. So equilibrium is found by over-relaxed Gauss-Seidel steps on
just those agents whose net force may have risen above the tolerance. The force laws follow ISR3D,
the successor of the model of Nikishova et al. (2018); docs/restenosis.md has the departures.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array
from hemosim.numerics.jit import inline
from hemosim.restenosis.agents import CELL_RADIUS, HALF_HEIGHT, LENGTH, Agent, Agents, Kind

# The matrix joins the agents that touched in the healthy wall. It pulls once they are further apart
# than they were, and tears at this many times the sum of their radii. Were it to pull on all that
# are near, these soft discs would collapse into each other. Both figures are chosen,
# so that the strut does not cut through the wall.
MATRIX_REACH = 1.4
MATRIX_STIFFNESS = 0.68  # that of a contact at rest

# These are chosen. They steer the way to an equilibrium, and are no part of the forces.
CONTACT_STIFFNESS = 0.9
LEAST_STIFFNESS = 0.2  # so that an agent without contacts takes a finite step
OVER_RELAXATION = 1.6
LONGEST_STEP = 0.1 * CELL_RADIUS
MAX_SWEEPS = 100_000

SKIN = 0.5 * CELL_RADIUS  # by which neighbours are listed beyond their reach, as in a Verlet list
MAX_NEIGHBOURS = 48
# As wide as two cells of doubled area can reach, so that neighbours lie in adjacent bins.
BIN = 2 * MATRIX_REACH * math.sqrt(2) * CELL_RADIUS + SKIN
# One more for rounding up, and an empty one at each side.
BINS_X = int(LENGTH / BIN) + 3
BINS_Y = int(2 * HALF_HEIGHT / BIN) + 3


class Neighbours(NamedTuple):
    """Row i of `near` starts with the `counts[i]` neighbours of agent i, as they were at `origin`."""

    counts: NDArray[np.int32]
    near: NDArray[np.uint16]
    origin: Array
    # The agents of each bin, as a linked list that ends in -1.
    first_in_bin: NDArray[np.int32]
    next_in_bin: NDArray[np.int32]

    @classmethod
    def for_up_to(cls, agents: int) -> "Neighbours":
        return cls(
            counts=np.zeros(agents, np.int32),
            near=np.zeros((agents, MAX_NEIGHBOURS), np.uint16),
            origin=np.zeros((agents, 2)),
            first_in_bin=np.zeros(BINS_X * BINS_Y, np.int32),
            next_in_bin=np.zeros(agents, np.int32),
        )


@inline
def contact_force(distance: float, r1: float, r2: float) -> float:
    """Repulsion less adhesion of two overlapping discs, with a the half-width of their contact:

    F = pi / 4 (a^2 (1 / r1 + 1 / r2) - a)

    Equal discs balance at sqrt(3) radii.
    """
    unequal = r1 * r1 - r2 * r2
    if distance * distance <= abs(unequal):  # the smaller disc's centre is past the chord
        a = min(r1, r2)
    else:
        to_chord = 0.5 * (distance + unequal / distance)
        a = math.sqrt(max(r1 * r1 - to_chord * to_chord, 0.0))
    return math.pi / 4 * a * (a * (r1 + r2) / (r1 * r2) - 1)


@inline
def _bin(agent: Agent) -> int:
    column = min(max(int(agent.x / BIN), 0), BINS_X - 3) + 1
    row = min(max(int((agent.y + HALF_HEIGHT) / BIN), 0), BINS_Y - 3) + 1
    return column * BINS_Y + row


@inline
def _distance_squared(agent: Agent, x: float, y: float) -> float:
    return (agent.x - x) ** 2 + (agent.y - y) ** 2


@inline
def _list_neighbours(agents: Agents, total: int, neighbours: Neighbours) -> bool:
    """Returns whether every list had room."""
    for index in range(BINS_X * BINS_Y):
        neighbours.first_in_bin[index] = -1
    for i in range(total):
        agent = agents[i]
        home = _bin(agent)
        neighbours.counts[i] = 0
        neighbours.origin[i, 0] = agent.x
        neighbours.origin[i, 1] = agent.y
        # Only earlier agents are in the 3 x 3 bins yet, so each pair is met once.
        for adjacent in range(9):
            offset = (adjacent // 3 - 1) * BINS_Y + adjacent % 3 - 1
            j = neighbours.first_in_bin[home + offset]
            while j >= 0:
                other = agents[j]
                reach = MATRIX_REACH * (agent.radius + other.radius) + SKIN
                if _distance_squared(agent, other.x, other.y) < reach * reach:
                    if max(neighbours.counts[i], neighbours.counts[j]) == MAX_NEIGHBOURS:
                        return False
                    neighbours.near[i, neighbours.counts[i]] = j
                    neighbours.near[j, neighbours.counts[j]] = i
                    neighbours.counts[i] += 1
                    neighbours.counts[j] += 1
                j = neighbours.next_in_bin[j]
        neighbours.next_in_bin[i] = neighbours.first_in_bin[home]
        neighbours.first_in_bin[home] = i
    return True


@inline
def _force_and_stiffness(
    agents: Agents, i: int, neighbours: Neighbours
) -> tuple[float, float, float, float, float]:
    """The net force f on an agent, and the xx, xy and yy parts of a stiffness K to step against.

        f = hoop (y_rest - y) e_y + sum of (F_contact - k_matrix max(d - d_rest, 0)) n
        K = LEAST_STIFFNESS I + sum of (k_contact + k_matrix) n n^T

    The sums are over neighbours at distance d, with n the unit vector from them to the agent.
    k_matrix counts only where the matrix joins the two. Sets the agent's `pressure` too.
    """
    agent = agents[i]
    fx = 0.0
    fy = agent.hoop * (agent.rest_y - agent.y)
    compression = 0.0
    kxx = kyy = LEAST_STIFFNESS
    kxy = 0.0
    for slot in range(neighbours.counts[i]):
        other = agents[neighbours.near[i, slot]]
        dx = agent.x - other.x
        dy = agent.y - other.y
        touching = agent.radius + other.radius
        rest_squared = (agent.rest_x - other.rest_x) ** 2 + (agent.rest_y - other.rest_y) ** 2
        both_original = agent.hoop * other.hoop > 0
        joined = both_original and rest_squared < touching * touching
        reach = MATRIX_REACH * touching if joined else touching
        squared = dx * dx + dy * dy + 1e-18  # never 0, even for agents that coincide
        if squared < reach * reach:
            distance = math.sqrt(squared)
            force = 0.0
            if distance < touching:
                force = contact_force(distance, agent.radius, other.radius)
                compression += max(force, 0.0)
            if joined and squared > rest_squared:
                force -= MATRIX_STIFFNESS * (distance - math.sqrt(rest_squared))
            inverse = 1 / distance
            nx = dx * inverse
            ny = dy * inverse
            fx += force * nx
            fy += force * ny
            stiffness = CONTACT_STIFFNESS + joined * MATRIX_STIFFNESS
            kxx += stiffness * nx * nx
            kxy += stiffness * nx * ny
            kyy += stiffness * ny * ny
    agent.pressure = compression / (2 * agent.radius)
    return fx, fy, kxx, kxy, kyy


@inline
def _step(agents: Agents, i: int, neighbours: Neighbours, tolerance: float) -> bool:
    """Move an agent by OVER_RELAXATION K^-1 f, unless it is at rest. Returns whether it moved."""
    agent = agents[i]
    fx, fy, kxx, kxy, kyy = _force_and_stiffness(agents, i, neighbours)
    against_end = (agent.x <= 0 and fx < 0) or (agent.x >= LENGTH and fx > 0)
    if agent.pinned or against_end:
        fx = kxy = 0.0
    agent.unrest = math.sqrt(fx * fx + fy * fy)
    if agent.unrest <= tolerance:
        return False

    scale = OVER_RELAXATION / (kxx * kyy - kxy * kxy)
    dx = scale * (kyy * fx - kxy * fy)
    dy = scale * (kxx * fy - kxy * fx)
    length = math.sqrt(dx * dx + dy * dy)
    if length > LONGEST_STEP:
        dx = dx * LONGEST_STEP / length
        dy = dy * LONGEST_STEP / length
        length = LONGEST_STEP
    agent.x = min(max(agent.x + dx, 0.0), LENGTH)
    agent.y += dy
    # About the most that the move can have changed a neighbour's force.
    for slot in range(neighbours.counts[i]):
        agents[neighbours.near[i, slot]].unrest += CONTACT_STIFFNESS * length
    return True


@inline
def relax(agents: Agents, total: int, neighbours: Neighbours, tolerance: float) -> bool:
    """Bring the first `total` agents to rest. Returns whether that was reached.

    Whoever changes an agent sets its `unrest` to infinity, which wakes its neighbours too.
    """
    stale = True
    for _ in range(MAX_SWEEPS):
        if stale:
            if not _list_neighbours(agents, total, neighbours):
                return False
            _wake_neighbours(agents, total, neighbours)
        stale = moved = False
        for i in range(total):
            agent = agents[i]
            restless = agent.unrest > tolerance and agent.kind != Kind.STRUT
            if restless and _step(agents, i, neighbours, tolerance):
                moved = True
                # Two agents that each drift by half the skin may meet without being listed.
                drift_squared = _distance_squared(
                    agent, neighbours.origin[i, 0], neighbours.origin[i, 1]
                )
                stale = stale or drift_squared > (SKIN / 2) ** 2
        if not moved:
            return True
    return False


@inline
def _wake_neighbours(agents: Agents, total: int, neighbours: Neighbours) -> None:
    for i in range(total):
        if agents[i].unrest == math.inf:
            agents[i].unrest = 1.0  # far above any tolerance, but finite, so this is done once
            for slot in range(neighbours.counts[i]):
                agents[neighbours.near[i, slot]].unrest += 1.0


@inline
def count_within(agents: Agents, i: int, neighbours: Neighbours, reach: float) -> int:
    """How many agents are closer than `reach` times the sum of the radii, up to MATRIX_REACH."""
    agent = agents[i]
    count = 0
    for slot in range(neighbours.counts[i]):
        other = agents[neighbours.near[i, slot]]
        limit = reach * (agent.radius + other.radius)
        count += _distance_squared(agent, other.x, other.y) < limit * limit
    return count
