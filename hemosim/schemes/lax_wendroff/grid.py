"""The reference scheme's grid: points along each vessel, and the vessels' ends grouped by node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array, Network, column
from hemosim.schemes.grid import cell_counts
from hemosim.schemes.lax_wendroff.system import AORTIC_ROOT, INLET, JUNCTION, OUTLET, REFLECTOR
from hemosim.schemes.records import Records, from_columns


class Grid(NamedTuple):
    """The fields of the records:

    vessel  its `first` and `last` point; reference_pressure; friction
    end     its `point` and nearest `midpoint`; `toward`, the sign of a velocity towards the node;
            reference_pressure; the `density` in its dynamic pressure
    node    its ends, from `first` up to `stop`; kind; `reflection` and `inlet`, for those kinds
    """

    counts: NDArray[np.int64]  # cells of each vessel
    vessel: NDArray[np.int64]  # of each point
    position: Array  # of each point, as a share of its vessel
    vessel_records: Records
    end_records: Records
    node_records: Records
    outlet_ends: NDArray[np.int64]
    root_end: int


def grid_of(network: Network, cell_ms: float, record: bool) -> Grid:
    vessels = network.vessels
    counts = cell_counts(network, cell_ms, even=True, follow_taper=record)
    last = np.cumsum(counts + 1) - 1
    first = last - counts
    reference_pressure = column(vessels, "reference_pressure")

    node_of_end = np.concatenate([column(vessels, "start"), column(vessels, "end")])
    by_node = np.argsort(node_of_end, kind="stable")
    nodes, first_end = np.unique(node_of_end[by_node], return_index=True)
    outlet_ends = first_end[np.searchsorted(nodes, column(network.outlets, "node"))]
    root_end = first_end[np.searchsorted(nodes, network.loop.root)] if network.loop else 0
    density = np.full(len(by_node), network.density)
    density[outlet_ends] = 0.0  # a Windkessel sees the static pressure
    return Grid(
        counts=counts,
        vessel=np.repeat(np.arange(len(vessels)), counts + 1),
        position=np.concatenate([np.linspace(0, 1, count + 1) for count in counts]),
        vessel_records=from_columns(
            first=first,
            last=last,
            reference_pressure=reference_pressure,
            friction=network.friction,
        ),
        end_records=from_columns(
            point=np.concatenate([first, last])[by_node],
            midpoint=np.concatenate([first, last - 1])[by_node],
            toward=np.repeat([-1.0, 1.0], len(vessels))[by_node],
            reference_pressure=np.tile(reference_pressure, 2)[by_node],
            density=density,
        ),
        node_records=_node_records(network, nodes, first_end),
        outlet_ends=outlet_ends,
        root_end=int(root_end),
    )


def _node_records(network: Network, nodes: Array, first_end: NDArray[np.int64]) -> Records:
    """`nodes` are the network's numbers for them, in rising order."""
    kind = np.full(len(nodes), JUNCTION)
    reflection = np.zeros(len(nodes))
    inlet = np.full(len(nodes), -1)

    outlets = np.searchsorted(nodes, column(network.outlets, "node"))
    reflection[outlets] = column(network.outlets, "reflection")  # NaN for a Windkessel
    kind[outlets] = np.where(np.isnan(reflection[outlets]), OUTLET, REFLECTOR)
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
        reflection=reflection,
        inlet=inlet,
    )
