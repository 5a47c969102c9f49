"""The reference scheme's grid: points along each vessel, and the vessels' ends grouped by node."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array, Network, column
from hemosim.schemes.grid import cell_counts
from hemosim.schemes.lax_wendroff.system import (
    AORTIC_ROOT,
    INLET,
    JUNCTION,
    NO_END,
    OUTLET,
    REFLECTOR,
)
from hemosim.schemes.records import Records, from_columns
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Probe


class Grid(NamedTuple):
    """The fields of the records:

    vessel  its `first` and `last` point
    end     its `vessel`, `point` and nearest `midpoint`; `toward`, the sign of a velocity towards
            the node
    node    its ends, from `first` up to `stop`; kind; `inlet`, for that kind
    link    its `source` and `target` terminals, and how many links each of those has
    probe   its `vessel`, the `point` before it, and its `share` of the way to the next
    """

    counts: NDArray[np.int64]  # cells of each vessel
    vessel: NDArray[np.int64]  # of each point
    position: Array  # of each point, as a share of its vessel
    vessel_records: Records
    end_records: Records
    node_records: Records
    link_records: Records
    outlet_ends: NDArray[np.int64]  # NO_END for one that shares its node with a vessel or a link
    outlet_nodes: NDArray[np.int64]
    root_end: int

    def probe_records(self, probes: Sequence[Probe]) -> Records:
        vessels = column(probes, "vessel").astype(np.int64)
        cells, share = np.divmod(column(probes, "position") * self.counts[vessels], 1)
        point = self.vessel_records["first"][vessels] + cells.astype(np.int64)
        return from_columns(vessel=vessels, point=point, share=share)


def grid_of(network: Network, resolution: Resolution, margin: tuple[float, ...]) -> Grid:
    vessels = network.vessels
    counts = cell_counts(network, resolution.cell_ms, True, resolution.follow_taper, margin)
    last = np.cumsum(counts + 1) - 1
    first = last - counts

    node_of_end = np.concatenate([column(vessels, "start"), column(vessels, "end")])
    by_node = np.argsort(node_of_end, kind="stable")
    nodes, first_end = np.unique(node_of_end[by_node], return_index=True)
    outlet_nodes = np.searchsorted(nodes, column(network.outlets, "node"))
    linked = [end.number for end in network.terminals if not end.is_bed]
    shares_node = network.at_junction | np.isin(column(network.outlets, "node"), linked)
    root_end = first_end[np.searchsorted(nodes, network.loop.root)] if network.loop else 0
    return Grid(
        counts=counts,
        vessel=np.repeat(np.arange(len(vessels)), counts + 1),
        position=np.concatenate([np.linspace(0, 1, count + 1) for count in counts]),
        vessel_records=from_columns(first=first, last=last),
        end_records=from_columns(
            point=np.concatenate([first, last])[by_node],
            midpoint=np.concatenate([first, last - 1])[by_node],
            toward=np.repeat([-1.0, 1.0], len(vessels))[by_node],
            vessel=np.tile(np.arange(len(vessels)), 2)[by_node],
        ),
        node_records=_node_records(network, nodes, first_end, shares_node),
        link_records=_link_records(network, nodes),
        outlet_ends=np.where(shares_node, NO_END, first_end[outlet_nodes]),
        outlet_nodes=outlet_nodes,
        root_end=int(root_end),
    )


def _link_records(network: Network, nodes: Array) -> Records:
    terminals = np.array(
        [
            len(nodes) + end.number if end.is_bed else np.searchsorted(nodes, end.number)
            for end in network.terminals
        ],
        np.int64,
    )
    links_at = np.bincount(terminals)[terminals].astype(float)
    return from_columns(
        source=terminals[0::2],
        target=terminals[1::2],
        source_links=links_at[0::2],
        target_links=links_at[1::2],
    )


def _node_records(
    network: Network, nodes: Array, first_end: NDArray[np.int64], shares_node: NDArray[np.bool_]
) -> Records:
    """`nodes` are the network's numbers for them, in rising order."""
    kind = np.full(len(nodes), JUNCTION)
    inlet = np.full(len(nodes), -1)

    outlets = np.searchsorted(nodes, column(network.outlets, "node"))
    is_windkessel = np.isnan(column(network.outlets, "reflection"))
    kind[outlets] = np.select([shares_node, is_windkessel], [JUNCTION, OUTLET], REFLECTOR)
    if network.inflow:
        inlets = np.searchsorted(nodes, network.inflow.nodes)
        kind[inlets] = INLET
        inlet[inlets] = np.arange(len(inlets))
    else:
        assert network.loop
        kind[np.searchsorted(nodes, network.loop.root)] = AORTIC_ROOT
    return from_columns(
        first=first_end,
        stop=np.append(first_end[1:], 2 * len(network.vessels)),
        kind=kind,
        inlet=inlet,
    )
