"""A sparse symmetric solve, with the order of elimination fixed once for each graph.

The system is that of a resistor network: at each node

    shunt x + sum over its edges of conductance (x - x_neighbour) = source

Eliminating a node is the star-mesh transform. It never subtracts conductances, so single
precision copes with an open link next to a shut one.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import full_like, row
from hemosim.numerics.workspace import Fields, LaneTable

EDGES = Fields(scratch="conductance")


class Order(NamedTuple):
    """Edges beyond those of the graph are fill-in."""

    leaves: NDArray[np.uint32]  # node, its one neighbour, edge
    pivots: NDArray[np.uint32]  # node, its range of `spokes`, its range of `meshes`
    spokes: NDArray[np.uint32]  # neighbour, edge
    meshes: NDArray[np.uint32]  # two spokes' edges, the edge between their far ends
    merges: NDArray[np.uint32]  # an edge, and a later one between the same nodes
    given_edges: int
    edges: int


def indices(rows: Any, columns: int) -> NDArray[np.uint32]:
    """An index table for kernels; unsigned, so that Numba emits no test for negative indices."""
    return np.array(rows, np.uint32, order="C").reshape(-1, columns)


def plan(nodes: int, ends: NDArray[Any]) -> Order:
    """Peel the branches, all in step so that their divisions overlap; then go by least degree."""
    neighbours: dict[int, dict[int, int]] = {node: {} for node in range(nodes)}
    merges = []
    for edge, (a, b) in enumerate(ends.tolist()):
        if b in neighbours[a]:
            merges.append((neighbours[a][b], edge))
        else:
            neighbours[a][b] = neighbours[b][a] = edge

    leaves = []
    tips = [node for node, around in neighbours.items() if len(around) == 1]
    for node in tips:
        if len(neighbours[node]) == 1:
            ((parent, edge),) = neighbours.pop(node).items()
            del neighbours[parent][node]
            leaves.append((node, parent, edge))
            if len(neighbours[parent]) == 1:
                tips.append(parent)

    edges = len(ends)
    pivots: list[tuple[int, ...]] = []
    spokes: list[tuple[int, int]] = []
    meshes: list[tuple[int, int, int]] = []
    waits = dict.fromkeys(neighbours, 0)
    while neighbours:
        node = min(neighbours, key=lambda n: (len(neighbours[n]), waits[n]))
        around = neighbours.pop(node)
        first_spoke, first_mesh = len(spokes), len(meshes)
        spokes.extend(around.items())
        for other in around:
            del neighbours[other][node]
            waits[other] = max(waits[other], waits[node] + 1)
        for a, b in combinations(around, 2):
            if b not in neighbours[a]:
                neighbours[a][b] = neighbours[b][a] = edges
                edges += 1
            meshes.append((around[a], around[b], neighbours[a][b]))
        pivots.append((node, first_spoke, len(spokes), first_mesh, len(meshes)))
    return Order(
        indices(leaves, 3),
        indices(pivots, 5),
        indices(spokes, 2),
        indices(meshes, 3),
        indices(merges, 2),
        len(ends),
        edges,
    )


@inline
def solve(order: Order, nodes: LaneTable, edges: LaneTable) -> None:
    """Leave x in the nodes' `source`. Their `shunt` and the edges are spent."""
    for i in range(order.given_edges, order.edges):
        row(edges, i).conductance = full_like(row(edges, i).conductance, 0.0)
    for i in range(len(order.merges)):
        row(edges, order.merges[i, 0]).conductance += row(edges, order.merges[i, 1]).conductance

    for i in range(len(order.leaves)):
        node, parent = row(nodes, order.leaves[i, 0]), row(nodes, order.leaves[i, 1])
        edge = row(edges, order.leaves[i, 2])
        inverse = 1.0 / (node.shunt + edge.conductance)
        share = edge.conductance * inverse
        parent.shunt += share * node.shunt
        parent.source += share * node.source
        node.source *= inverse
        node.shunt = share

    for i in range(len(order.pivots)):
        node = row(nodes, order.pivots[i, 0])
        total = node.shunt
        for j in range(order.pivots[i, 1], order.pivots[i, 2]):
            total += row(edges, order.spokes[j, 1]).conductance
        inverse = 1.0 / total
        for j in range(order.pivots[i, 3], order.pivots[i, 4]):
            a, b = row(edges, order.meshes[j, 0]), row(edges, order.meshes[j, 1])
            row(edges, order.meshes[j, 2]).conductance += a.conductance * b.conductance * inverse
        for j in range(order.pivots[i, 1], order.pivots[i, 2]):
            other, edge = row(nodes, order.spokes[j, 0]), row(edges, order.spokes[j, 1])
            share = edge.conductance * inverse
            other.shunt += share * node.shunt
            other.source += share * node.source
            edge.conductance = share
        node.source *= inverse

    for i in range(len(order.pivots) - 1, -1, -1):
        node = row(nodes, order.pivots[i, 0])
        x = node.source
        for j in range(order.pivots[i, 1], order.pivots[i, 2]):
            x += row(edges, order.spokes[j, 1]).conductance * row(nodes, order.spokes[j, 0]).source
        node.source = x
    for i in range(len(order.leaves) - 1, -1, -1):
        node = row(nodes, order.leaves[i, 0])
        node.source += node.shunt * row(nodes, order.leaves[i, 1]).source
