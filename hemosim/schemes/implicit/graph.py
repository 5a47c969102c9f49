"""The default scheme's graph: every junction, grid point and compartment is a numbered node."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Network, Terminal
from hemosim.numerics import elimination
from hemosim.numerics.elimination import index_table
from hemosim.schemes import records
from hemosim.schemes.grid import cell_counts
from hemosim.schemes.implicit.system import MID_VESSEL, NO_BED
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Probe


@dataclass(frozen=True)
class Graph:
    nodes: int
    counts: NDArray[np.int64]  # cells of each vessel
    ends: NDArray[
        np.uint32
    ]  # of the cells, then the connections, the stenoses, the links and the beds' R1
    middles: NDArray[np.uint32]  # a probe for each vessel
    inlet_nodes: NDArray[np.uint32]
    outlet_nodes: NDArray[np.uint32]
    bed_nodes: NDArray[np.int64]
    compartment_nodes: NDArray[np.uint32]
    order: elimination.Order

    def locate(self, probe: Probe) -> tuple[NDArray[np.uint32], float]:
        """A row like those of `middles`, and the share along its first cell or MID_VESSEL."""
        if probe.position == 0.5:
            return self.middles[probe.vessel], MID_VESSEL
        count = int(self.counts[probe.vessel])
        within = min(int(probe.position * count), count - 1)
        cell = self.counts[: probe.vessel].sum() + within
        return np.array([cell, cell, *self.ends[cell]], np.uint32), probe.position * count - within


@lru_cache(maxsize=16)
def graph_of(
    network: Network, resolution: Resolution, margin: tuple[float, ...], stenosed: tuple[int, ...]
) -> Graph:
    """Cached, since every batch of a network has the same graph."""
    numbers: dict[Hashable, int] = {}

    def node(key: Hashable) -> int:
        """`key` is a node of the network, (vessel, grid point) ("loop", compartment) or ("bed", outlet)."""
        return numbers.setdefault(key, len(numbers))

    counts = cell_counts(
        network, resolution.cell_ms, resolution.even_cells, resolution.follow_taper, margin
    )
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

    def terminal(end: Terminal) -> int:
        return node(("bed", end.number) if end.is_bed else end.number)

    ends += [(terminal(link.source), terminal(link.target)) for link in network.links]
    beds = [numbers.get(("bed", index), NO_BED) for index in range(len(network.outlets))]
    for outlet, bed in zip(network.outlets, beds, strict=True):
        if bed != NO_BED:
            ends.append((node(outlet.node), bed))

    inlets = network.inflow.nodes if network.inflow else ()
    return Graph(
        nodes=len(numbers),
        counts=counts,
        ends=index_table(ends, 2),
        middles=index_table(middles, 4),
        inlet_nodes=index_table([node(inlet) for inlet in inlets], 1),
        outlet_nodes=index_table([node(outlet.node) for outlet in network.outlets], 1),
        bed_nodes=np.array(beds, np.int64),
        compartment_nodes=index_table(compartments, 1),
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
