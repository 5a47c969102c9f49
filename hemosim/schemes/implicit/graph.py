"""The default scheme's graph: every junction, grid point and compartment is a numbered node."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Network
from hemosim.numerics import elimination
from hemosim.numerics.elimination import indices
from hemosim.schemes import records
from hemosim.schemes.grid import cell_counts


@dataclass(frozen=True)
class Graph:
    nodes: int
    counts: NDArray[np.int64]  # cells of each vessel
    ends: NDArray[np.uint32]  # of the cells, then the connections, then the stenoses
    middles: NDArray[np.uint32]  # a probe for each vessel
    inlet_nodes: NDArray[np.uint32]
    outlet_nodes: NDArray[np.uint32]
    compartment_nodes: NDArray[np.uint32]
    order: elimination.Order


@lru_cache(maxsize=16)
def graph_of(network: Network, cell_ms: float, record: bool, stenosed: tuple[int, ...]) -> Graph:
    """Cached, since every batch of a network has the same graph."""
    numbers: dict[Hashable, int] = {}

    def node(key: Hashable) -> int:
        """`key` is a node of the network, (vessel, grid point) or ("loop", compartment)."""
        return numbers.setdefault(key, len(numbers))

    counts = cell_counts(network, cell_ms, even=record, follow_taper=record)
    ends: list[tuple[int, int]] = []
    middles = []
    for index, vessel in enumerate(network.vessels):
        count = int(counts[index])
        # A stenosed vessel starts on a node of its own, which the stenosis joins to the junction.
        start = (index, 0) if index in stenosed else vessel.start
        inner = [(index, point) for point in range(1, count)]
        chain = [node(key) for key in [start, *inner, vessel.end]]
        middles.append(_middle(chain, first_cell=len(ends)))
        ends += pairwise(chain)

    compartments = []
    if loop := network.loop:
        compartments = [node(("loop", i)) for i in range(len(loop.compartments) - 1)]
        compartments.append(node(loop.root))
        for connection in records.connection_records(network):
            source = compartments[connection["source"]]
            target = compartments[connection["target"]]
            ends.append((source, target))
    for index in stenosed:
        junction = node(network.vessels[index].start)
        ends.append((junction, node((index, 0))))

    inlets = network.inflow.nodes if network.inflow else ()
    return Graph(
        nodes=len(numbers),
        counts=counts,
        ends=indices(ends, 2),
        middles=indices(middles, 4),
        inlet_nodes=indices([node(inlet) for inlet in inlets], 1),
        outlet_nodes=indices([node(outlet.node) for outlet in network.outlets], 1),
        compartment_nodes=indices(compartments, 1),
        order=elimination.plan(len(numbers), np.array(ends)),
    )


def _middle(chain: list[int], first_cell: int) -> tuple[int, int, int, int]:
    """Two cells and their common node twice, or for an odd count one cell twice and its nodes."""
    count = len(chain) - 1
    return (
        first_cell + (count - 1) // 2,
        first_cell + count // 2,
        chain[count // 2],
        chain[(count + 1) // 2],
    )
