"""The drug that an eluting strut spreads through its wall, by steady diffusion:

    ANISOTROPY d2c/dx2 + d2c/dy2 = 0

c  the concentration as a share of that on the strut [-]; 0 in the blood, which carries it away
x  along the artery, and y away from its axis [mm]

Nothing crosses the edges of the box. Nikishova et al. (2018) name this part of their model, but give
neither its equation nor its constants, so these are ours. The field is taken to settle within a
step of the growth, and the strut never to run out.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import spsolve

from hemosim.network import Array
from hemosim.restenosis import lumen
from hemosim.restenosis.agents import CELL_RADIUS, HALF_HEIGHT, LENGTH, Agents, Kind

ANISOTROPY = 10.0  # chosen: the diffusivity along the wall's layers, over that across them
# Chosen: a cell on the surface is then two nodes deep in the tissue.
SPACING = CELL_RADIUS / 2
X = np.arange(SPACING / 2, LENGTH, SPACING)
Y = np.arange(SPACING / 2 - HALF_HEIGHT, HALF_HEIGHT, SPACING)  # one wall may grow past the axis


def _faces(shape: tuple[int, ...]) -> tuple[NDArray[np.int64], NDArray[np.int64], Array]:
    """The two nodes of each face of a (y, x) grid, both ways round, and its diffusivity."""
    nodes = np.arange(math.prod(shape)).reshape(shape)
    before = np.concatenate([nodes[:, :-1], nodes[:-1]], axis=None)
    after = np.concatenate([nodes[:, 1:], nodes[1:]], axis=None)
    diffusivity = np.repeat([ANISOTROPY, 1.0], [nodes[:, 1:].size, nodes[1:].size])
    return np.append(before, after), np.append(after, before), np.tile(diffusivity, 2)


def steady_concentration(held: Array) -> Array:
    """Fill the NaN of a square grid (y, x) by finite volumes: over the faces of each node,

        sum of D (c_other - c) / d = 0

    A node that is held has its value on its faces, so d is 1/2 towards it and 1 otherwise.
    """
    field = held.flatten()
    free = np.isnan(field)
    count = int(free.sum())
    unknown = np.cumsum(free) - 1  # the number of each free node
    node, other, diffusivity = _faces(held.shape)
    inner = free[node] & free[other]
    edge = free[node] & ~free[other]

    pairs = (unknown[node[inner]], unknown[other[inner]])
    coupling = coo_array((diffusivity[inner], pairs), shape=(count, count))
    to_edge = 2 * diffusivity[edge]
    diagonal = coupling.sum(axis=1) + np.bincount(unknown[node[edge]], to_edge, count)
    supply = np.bincount(unknown[node[edge]], to_edge * field[other[edge]], count)
    matrix = (diags_array(diagonal) - coupling).tocsc()
    field[free] = spsolve(matrix, supply, permc_spec="MMD_AT_PLUS_A")  # as it is symmetric
    return field.reshape(held.shape)


def _held(strut: Agents, outline: Array) -> Array:
    """Of one wall, as (Y, X): 1 in the strut's rectangle, 0 in the blood, NaN in the tissue."""
    surface = np.interp(X, lumen.CENTRES, outline)
    held = np.where(Y[:, None] < surface, 0.0, np.nan)
    rows = _within(Y, abs(strut["y"]))
    columns = _within(X, strut["x"])
    held[np.ix_(rows, columns)] = 1.0
    return held


def _within(nodes: Array, centres: Array) -> NDArray[np.bool_]:
    """The nodes between the edges of the first and last of these discs."""
    return np.asarray((nodes > centres.min() - CELL_RADIUS) & (nodes < centres.max() + CELL_RADIUS))


def at_agents(agents: Agents, outline: Array) -> Array:
    """c at the centre of each agent, interpolated between the four nodes round it."""
    concentration = np.zeros(len(agents))
    for wall, outwards in enumerate((-1, 1)):
        in_wall = agents["wall"] == wall
        own = agents[in_wall]
        field = _held(own[own["kind"] == Kind.STRUT], outline[wall])
        blood = max(
            int(np.searchsorted(Y, outline[wall].min())) - 1, 0
        )  # rows that touch no tissue
        field[blood:] = steady_concentration(field[blood:])
        rows = (outwards * own["y"] - Y[0]) / SPACING
        columns = (own["x"] - X[0]) / SPACING
        concentration[in_wall] = map_coordinates(field, [rows, columns], order=1, mode="nearest")
    return concentration
