"""A sparse symmetric solve, with the order of elimination fixed once for each graph.

The system is that of a resistor network: at each node

    shunt x + sum over its edges of conductance (x - x_neighbour) = source

Eliminating a node is the star-mesh transform. It never subtracts conductances, so single
precision copes with an open link next to a shut one.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import full_like, row
from hemosim.numerics.workspace import Fields, LaneTable

EDGES = Fields(scratch="conductance")

Neighbours = dict[int, dict[int, int]]  # for each node, the edge to each of its neighbours


class Order(NamedTuple):
    """Edges beyond those of the graph are fill-in."""

    leaves: NDArray[np.uint32]  # node, its one neighbour, edge
    pivots: NDArray[np.uint32]  # node, its range of `spokes`, its range of `meshes`
    spokes: NDArray[np.uint32]  # neighbour, edge
    meshes: NDArray[np.uint32]  # two spokes' edges, the edge between their far ends
    merges: NDArray[np.uint32]  # an edge, and a later one between the same nodes
    graph_edges: int
    edges: int  # with the fill-in


def index_table(rows: ArrayLike, columns: int) -> NDArray[np.uint32]:
    """An index table for kernels; unsigned, so that Numba emits no test for negative indices."""
    return np.array(rows, np.uint32, order="C").reshape(-1, columns)


def plan(nodes: int, ends: NDArray[np.integer]) -> Order:
    """Peel the branches, all in step so that their divisions overlap; then go by least degree."""
    neighbours, merges = _adjacency(nodes, ends)
    leaves = _peel_leaves(neighbours)

    edges = len(ends)
    pivots: list[tuple[int, ...]] = []
    spokes: list[tuple[int, int]] = []
    meshes: list[tuple[int, int, int]] = []
    # Ties go to the node that waits on the shortest chain of earlier pivots.
    depth = dict.fromkeys(neighbours, 0)
    while neighbours:
        node = min(neighbours, key=lambda n: (len(neighbours[n]), depth[n]))
        star = neighbours.pop(node)
        first_spoke = len(spokes)
        first_mesh = len(meshes)
        spokes.extend(star.items())
        for other in star:
            del neighbours[other][node]
            depth[other] = max(depth[other], depth[node] + 1)
        for a, b in combinations(star, 2):
            if b not in neighbours[a]:
                neighbours[a][b] = neighbours[b][a] = edges
                edges += 1
            meshes.append((star[a], star[b], neighbours[a][b]))
        pivots.append((node, first_spoke, len(spokes), first_mesh, len(meshes)))
    return Order(
        leaves=index_table(leaves, 3),
        pivots=index_table(pivots, 5),
        spokes=index_table(spokes, 2),
        meshes=index_table(meshes, 3),
        merges=index_table(merges, 2),
        graph_edges=len(ends),
        edges=edges,
    )


def _adjacency(nodes: int, ends: NDArray[np.integer]) -> tuple[Neighbours, list[tuple[int, int]]]:
    """The graph with one edge for each pair of nodes, and the parallel edges to merge into those."""
    neighbours: Neighbours = {node: {} for node in range(nodes)}
    merges = []
    for edge, (a, b) in enumerate(ends.tolist()):
        if b in neighbours[a]:
            merges.append((neighbours[a][b], edge))
        else:
            neighbours[a][b] = neighbours[b][a] = edge
    return neighbours, merges


def _peel_leaves(neighbours: Neighbours) -> list[tuple[int, int, int]]:
    """Remove the tree-like branches from `neighbours`, breadth first from their tips."""
    leaves = []
    tips = [node for node, star in neighbours.items() if len(star) == 1]
    for node in tips:  # grows as it goes
        if len(neighbours[node]) == 1:
            ((parent, edge),) = neighbours.pop(node).items()
            del neighbours[parent][node]
            leaves.append((node, parent, edge))
            if len(neighbours[parent]) == 1:
                tips.append(parent)
    return leaves


@inline
def solve(order: Order, nodes: LaneTable, edges: LaneTable) -> None:
    """Leave x in the nodes' `source`. Their `shunt` and the edges are spent.

    A node with spokes g_j has the total T = shunt + sum of g_j. Eliminating it hands the share
    g_j / T of its shunt and its source to neighbour j, and joins neighbours j and k by g_j g_k / T.
    On the way back, x = source / T + sum of (g_j / T) x_j.
    """
    for i in range(order.graph_edges, order.edges):
        fill_in = row(edges, i)
        fill_in.conductance = full_like(fill_in.conductance, 0.0)
    for i in range(len(order.merges)):
        kept = row(edges, order.merges[i, 0])
        kept.conductance += row(edges, order.merges[i, 1]).conductance
    _eliminate_leaves(order, nodes, edges)
    _eliminate_pivots(order, nodes, edges)
    _substitute_back(order, nodes, edges)


@inline
def _eliminate_leaves(order: Order, nodes: LaneTable, edges: LaneTable) -> None:
    for i in range(len(order.leaves)):
        node = row(nodes, order.leaves[i, 0])
        parent = row(nodes, order.leaves[i, 1])
        edge = row(edges, order.leaves[i, 2])
        inverse_total = 1.0 / (node.shunt + edge.conductance)
        share = edge.conductance * inverse_total
        parent.shunt += share * node.shunt
        parent.source += share * node.source
        node.source *= inverse_total
        node.shunt = share  # kept for the way back


@inline
def _eliminate_pivots(order: Order, nodes: LaneTable, edges: LaneTable) -> None:
    for i in range(len(order.pivots)):
        node = row(nodes, order.pivots[i, 0])
        total = node.shunt
        for j in range(order.pivots[i, 1], order.pivots[i, 2]):
            total += row(edges, order.spokes[j, 1]).conductance
        inverse_total = 1.0 / total
        for j in range(order.pivots[i, 3], order.pivots[i, 4]):
            a = row(edges, order.meshes[j, 0])
            b = row(edges, order.meshes[j, 1])
            mesh = row(edges, order.meshes[j, 2])
            mesh.conductance += a.conductance * b.conductance * inverse_total
        for j in range(order.pivots[i, 1], order.pivots[i, 2]):
            neighbour = row(nodes, order.spokes[j, 0])
            spoke = row(edges, order.spokes[j, 1])
            share = spoke.conductance * inverse_total
            neighbour.shunt += share * node.shunt
            neighbour.source += share * node.source
            spoke.conductance = share  # kept for the way back
        node.source *= inverse_total


@inline
def _substitute_back(order: Order, nodes: LaneTable, edges: LaneTable) -> None:
    for i in range(len(order.pivots) - 1, -1, -1):
        node = row(nodes, order.pivots[i, 0])
        x = node.source
        for j in range(order.pivots[i, 1], order.pivots[i, 2]):
            share = row(edges, order.spokes[j, 1]).conductance
            x += share * row(nodes, order.spokes[j, 0]).source
        node.source = x
    for i in range(len(order.leaves) - 1, -1, -1):
        node = row(nodes, order.leaves[i, 0])
        share = node.shunt
        node.source += share * row(nodes, order.leaves[i, 1]).source
