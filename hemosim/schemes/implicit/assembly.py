"""Setting up the default scheme: the graph, the time steps and the coefficients of each sample."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import Anatomy
from hemosim.network import Array, Network, column
from hemosim.numerics import elimination, periodic
from hemosim.numerics.elimination import indices
from hemosim.numerics.workspace import Workspace, packing_for
from hemosim.physics import bernoulli, tube_law
from hemosim.schemes import shared, solution
from hemosim.schemes.implicit import stepping
from hemosim.schemes.implicit.stepping import Clock, ImplicitSystem
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Solution

OPEN_RESISTANCE = 1e-4  # stands in for zero across an intact stenosis element
# Steps crowd round the closing of the aortic valve, where most of the error in the means arises:
# this many times denser, with centre and width in units of the ventricles' time to peak.
CROWDING, CROWD_CENTRE, CROWD_WIDTH = 5.0, 0.867, 0.567


@dataclass(frozen=True)
class Graph:
    nodes: int
    counts: NDArray[np.int64]  # cells of each vessel
    ends: NDArray[np.uint32]
    middles: NDArray[np.uint32]  # a probe for each vessel
    inlet_nodes: NDArray[np.uint32]
    outlet_nodes: NDArray[np.uint32]
    compartment_nodes: NDArray[np.uint32]
    order: elimination.Order


@lru_cache(maxsize=16)
def _graph(network: Network, cell_ms: float, record: bool, stenosed: tuple[int, ...]) -> Graph:
    numbers: dict[Any, int] = {}

    def node(key: Any) -> int:
        return numbers.setdefault(key, len(numbers))

    counts = shared.cell_counts(network, cell_ms, even=record, follow_taper=record)
    ends: list[tuple[int, int]] = []
    middles = []
    for index, (vessel, count) in enumerate(zip(network.vessels, counts.tolist(), strict=True)):
        start = (index, 0) if index in stenosed else vessel.start
        chain = [node(key) for key in [start, *((index, k) for k in range(1, count)), vessel.end]]
        cells = len(ends) + (count - 1) // 2, len(ends) + count // 2
        middles.append((*cells, chain[count // 2], chain[(count + 1) // 2]))
        ends += zip(chain, chain[1:], strict=False)
    compartments = []
    if loop := network.loop:
        compartments = [node(("loop", i)) for i in range(len(loop.compartments) - 1)]
        compartments.append(node(loop.root))
        connections = shared.loop_records(network)[1]
        ends += [(compartments[c["source"]], compartments[c["target"]]) for c in connections]
    ends += [(node(network.vessels[index].start), node((index, 0))) for index in stenosed]
    return Graph(
        len(numbers),
        counts,
        indices(ends, 2),
        indices(middles, 4),
        indices([node(n) for n in (network.inflow.nodes if network.inflow else ())], 1),
        indices([node(outlet.node) for outlet in network.outlets], 1),
        indices(compartments, 1),
        elimination.plan(len(numbers), np.array(ends)),
    )


def _times(network: Network, steps: int) -> Array:
    """From 0 to the period. With a heart, steps are shortest while the ventricles eject."""
    if network.loop is None:
        return np.linspace(0.0, network.period, steps + 1)
    time = np.linspace(0.0, network.period, 4097)
    peak = shared.time_to_peak(network.loop, network.period)
    distance = (
        np.sin(np.pi * (time - CROWD_CENTRE * peak) / network.period) * network.period / np.pi
    )
    density = 1.0 + CROWDING * np.exp(-((distance / (CROWD_WIDTH * peak)) ** 2))
    progress = np.concatenate([[0.0], np.cumsum(density[1:] + density[:-1])])
    return np.interp(np.linspace(0.0, progress[-1], steps + 1), progress, time)


def _clock(time: Array, dtype: str) -> Clock:
    span = np.diff(time)
    reach = span / np.roll(span, 1)
    new, old = (1 + 2 * reach) / (1 + reach) / span, reach**2 / (1 + reach) / span
    # With these weights the mean of any periodic derivative is zero, so mean flows balance.
    weight = span
    for _ in range(40):
        weight = (1.0 + np.roll(weight * old, -1)) / new
    return Clock(*(values.astype(dtype) for values in (new, old, reach, weight / time[-1])))


def _cells(anatomy: Anatomy, counts: NDArray[np.int64]) -> dict[str, Array]:
    """Each cell has the inertance, resistance and compliance of its stretch of tapered vessel."""
    network = anatomy.network
    vessel = np.repeat(np.arange(len(counts)), counts)
    within = np.concatenate([np.arange(count) for count in counts])
    inverse_area: Any = 0.0
    inverse_square = volume = compliance = inverse_area
    for point, weight in zip(*np.polynomial.legendre.leggauss(3), strict=True):
        area, stiffness = anatomy.wall(vessel, (within + 0.5 + 0.5 * point) / counts[vessel])
        share = 0.5 * weight / area
        inverse_area, inverse_square = inverse_area + share, inverse_square + share / area
        share = 0.5 * weight * area
        volume, compliance = volume + share, compliance + share / stiffness
    length = anatomy.length[:, vessel] / counts[vessel]
    return {
        "cells.area": 1 / inverse_area,
        "cells.rest_volume": volume * length,
        "cells.inverse_stiffness": compliance / volume,
        "cells.friction": network.friction[vessel] * length * inverse_square / inverse_area,
        "cells.inertia": network.density * length,
    }


def _given(anatomy: Anatomy, graph: Graph, reference_pressure: Array) -> dict[str, Array]:
    network, given = anatomy.network, _cells(anatomy, graph.counts)
    connections = shared.loop_records(network)[1]
    stenoses = {
        "resistance": np.maximum(anatomy.stenosis_resistance, OPEN_RESISTANCE),
        "loss": anatomy.stenosis_loss,
        "inertance": anatomy.stenosis_inertance,
    }
    for name, values in stenoses.items():
        given[f"links.{name}"] = np.hstack([np.tile(connections[name], (len(anatomy), 1)), values])
    area, stiffness = anatomy.outlet_wall()
    proximal, distal = anatomy.windkessels()
    first = shared.start(anatomy, proximal, distal)
    strain = tube_law.strain(first.pressure - reference_pressure, given["cells.inverse_stiffness"])
    stored = given["cells.rest_volume"] * tube_law.area_gain(strain)
    volumes, pressures = shared.start_loop(network, first, stored.sum(axis=1))
    heads = np.tile(first.pressure, graph.nodes)
    heads[:, graph.compartment_nodes[:, 0]] = pressures
    return given | {
        "outlets.proximal": proximal,
        "outlets.distal": distal,
        "outlets.kinetic": bernoulli.dynamic_pressure(1 / area, network.density),
        "outlets.inverse_stiffness": 1 / stiffness,
        "outlets.pressure": first.windkessel_pressure,
        "cells.volume": stored,
        "compartments.volume": volumes,
        "nodes.head": heads,
    }


def prepare(
    anatomy: Anatomy, probes: list[int], resolution: Resolution, record: bool = False
) -> tuple[ImplicitSystem, periodic.Stream, periodic.Mixer]:
    """The arguments of the kernel."""
    network = anatomy.network
    packing = packing_for(resolution.precision, alone=record)
    graph = _graph(network, resolution.cell_ms, record, anatomy.stenosed)
    compartments, connections = shared.loop_records(network)
    layout = {
        "nodes": (stepping.NODES, graph.nodes),
        "edges": (elimination.EDGES, graph.order.edges),
        "cells": (stepping.CELLS, int(graph.counts.sum())),
        "links": (stepping.LINKS, len(connections) + len(anatomy.stenosed)),
        "compartments": (stepping.COMPARTMENTS, len(compartments)),
        "outlets": (stepping.OUTLETS, len(network.outlets)),
        **solution.result_tables(network, probes, resolution, record),
    }
    space = Workspace(packing, layout)
    time = _times(network, resolution.steps)
    reference_pressure = np.repeat(column(network.vessels, "reference_pressure"), graph.counts)
    model = ImplicitSystem(
        **{name: space[name] for name in layout},
        order=graph.order,
        ends=graph.ends,
        reference_pressure=reference_pressure.astype(packing.dtype),
        probes=graph.middles[probes],
        inlet_nodes=graph.inlet_nodes,
        outlet_nodes=graph.outlet_nodes,
        compartment_nodes=graph.compartment_nodes,
        outlet_laws=shared.outlet_records(network),
        compartment_laws=compartments,
        connection_laws=connections,
        clock=_clock(time, packing.dtype),
        drive=shared.forcing(network, time[1:]),
        density=network.density,
    )
    watched = {"outlets.pressure": 1.0}
    watched |= {"compartments.volume": shared.MMHG_PER_ML} if network.loop else {"nodes.head": 1.0}
    given = _given(anatomy, graph, reference_pressure)
    stopping = resolution.tolerance_mmhg, resolution.max_beats
    return model, *periodic.prepare(space, given, len(anatomy), watched, *stopping)


def run(
    anatomy: Anatomy, probes: list[int], resolution: Resolution, record: bool = False
) -> Solution:
    """Run every sample to its periodic state, observing the middle of the vessels `probes`."""
    model, stream, mixer = prepare(anatomy, probes, resolution, record)
    stepping.run(model, stream, mixer)
    time = _times(anatomy.network, resolution.steps)[1:]
    return Solution.of(stream, time, model.trace.reshape(-1, len(probes)))
