"""Setting up the default scheme: the time steps, and the coefficients of each sample."""

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import Anatomy
from hemosim.network import Array, Network, column
from hemosim.numerics import elimination, periodic
from hemosim.numerics.anderson import Mixer
from hemosim.numerics.workspace import Workspace, packing_for
from hemosim.physics import bernoulli, tube_law
from hemosim.schemes import initial_state, records
from hemosim.schemes.forcing import forcing_at, time_to_peak
from hemosim.schemes.implicit import stepping
from hemosim.schemes.implicit.graph import Graph, graph_of
from hemosim.schemes.implicit.system import (
    CELLS,
    COMPARTMENTS,
    LINKS,
    NODES,
    OUTLETS,
    Clock,
    ImplicitSystem,
)
from hemosim.schemes.resolution import MMHG_PER_ML, Resolution
from hemosim.schemes.solution import Solution, result_tables

# Stands in for zero across an intact stenosis element, and costs a carotid under 0.001 mmHg.
OPEN_RESISTANCE = 1e-4

# Steps crowd round the closing of the aortic valve, where most of the error in the means arises.
# Their density is 1 plus a Gaussian, whose three numbers are empirical, for our heart.
CROWDING = 5.0  # its height
CROWD_CENTRE = 0.867  # in units of the ventricles' time to peak
CROWD_WIDTH = 0.567  # likewise
DENSITY_POINTS = 4097  # at which the density is integrated; ample for so smooth a curve

# With even steps each sweep leaves a third of the weights' error, so this many reach rounding.
WEIGHT_SWEEPS = 40
GAUSS_POINTS = 3  # along a cell; exact for the volume of a cone


def _times(network: Network, steps: int) -> Array:
    """From 0 to the period. With a heart, steps are shortest while the ventricles eject."""
    period = network.period
    if network.loop is None:
        return np.linspace(0.0, period, steps + 1)
    time = np.linspace(0.0, period, DENSITY_POINTS)
    peak = time_to_peak(network.loop, period)
    # The sine makes the density periodic, so the last step is about as long as the first.
    distance = np.sin(np.pi * (time - CROWD_CENTRE * peak) / period) * period / np.pi
    width = CROWD_WIDTH * peak
    step_density = 1.0 + CROWDING * np.exp(-((distance / width) ** 2))
    trapezoids = step_density[1:] + step_density[:-1]
    progress = np.concatenate([[0.0], np.cumsum(trapezoids)])
    even_progress = np.linspace(0.0, progress[-1], steps + 1)
    return np.interp(even_progress, progress, time)


def _clock(time: Array, dtype: str) -> Clock:
    dt = np.diff(time)
    step_ratio = dt / np.roll(dt, 1)  # the first step follows the last of the beat before
    new = (1 + 2 * step_ratio) / (1 + step_ratio) / dt
    old = step_ratio**2 / (1 + step_ratio) / dt
    # With weight[n] new[n] - weight[n + 1] old[n + 1] = 1, the mean of any periodic derivative is
    # zero, so mean flows balance.
    weight = dt
    for _ in range(WEIGHT_SWEEPS):
        weight = (1.0 + np.roll(weight * old, -1)) / new
    return Clock(
        new=new.astype(dtype),
        old=old.astype(dtype),
        step_ratio=step_ratio.astype(dtype),
        weight=(weight / time[-1]).astype(dtype),
    )


def _cell_coefficients(anatomy: Anatomy, counts: NDArray[np.int64]) -> dict[str, Array]:
    """Each cell has the inertance, resistance and compliance of its stretch of tapered vessel.

    Those are rho l <1/A0>, f l <1/A0^2> and 2 l <A0/beta>, where <> is a mean along the cell.
    """
    network = anatomy.network
    vessel = np.repeat(np.arange(len(counts)), counts)
    place = np.concatenate([np.arange(count) for count in counts])  # of a cell in its vessel
    zero = np.zeros(())
    inverse_area = inverse_square = mean_area = area_over_stiffness = zero
    points, weights = np.polynomial.legendre.leggauss(GAUSS_POINTS)
    for point, weight in zip(points, weights, strict=True):
        position = (place + 0.5 + 0.5 * point) / counts[vessel]
        area, stiffness = anatomy.wall(vessel, position)
        weighted_inverse = 0.5 * weight / area
        inverse_area = inverse_area + weighted_inverse
        inverse_square = inverse_square + weighted_inverse / area
        weighted_area = 0.5 * weight * area
        mean_area = mean_area + weighted_area
        area_over_stiffness = area_over_stiffness + weighted_area / stiffness
    length = anatomy.length[:, vessel] / counts[vessel]
    return {
        "cells.area": 1 / inverse_area,
        "cells.rest_volume": mean_area * length,
        "cells.inverse_stiffness": area_over_stiffness / mean_area,
        "cells.friction": network.friction[vessel] * length * inverse_square / inverse_area,
        "cells.inertia": network.density * length,
    }


def _link_coefficients(anatomy: Anatomy) -> dict[str, Array]:
    connections = records.connection_records(anatomy.network)
    stenoses = {
        "resistance": np.maximum(anatomy.stenosis_resistance, OPEN_RESISTANCE),
        "loss": anatomy.stenosis_loss,
        "inertance": anatomy.stenosis_inertance,
    }
    coefficients = {}
    for name, of_stenoses in stenoses.items():
        of_connections = np.tile(connections[name], (len(anatomy), 1))
        coefficients[f"links.{name}"] = np.hstack([of_connections, of_stenoses])
    return coefficients


def _sample_values(anatomy: Anatomy, graph: Graph, reference_pressure: Array) -> dict[str, Array]:
    """The coefficients and the initial state, as (sample, record) by `table.field`."""
    network = anatomy.network
    cells = _cell_coefficients(anatomy, graph.counts)
    outlet_area, outlet_stiffness = anatomy.outlet_wall()
    proximal, distal = anatomy.windkessels()

    pressures = initial_state.arterial_pressures(anatomy, proximal, distal)
    excess_pressure = pressures.arteries - reference_pressure
    strain = tube_law.strain(excess_pressure, cells["cells.inverse_stiffness"])
    cell_volume = cells["cells.rest_volume"] * tube_law.area_gain(strain)
    loop = initial_state.loop_state(network, pressures, cell_volume.sum(axis=1))
    heads = np.tile(pressures.arteries, graph.nodes)
    heads[:, graph.compartment_nodes[:, 0]] = loop.pressure
    return {
        **cells,
        **_link_coefficients(anatomy),
        "outlets.proximal": proximal,
        "outlets.distal": distal,
        "outlets.kinetic": bernoulli.dynamic_pressure(1 / outlet_area, network.density),
        "outlets.inverse_stiffness": 1 / outlet_stiffness,
        "outlets.pressure": pressures.windkessels,
        "cells.volume": cell_volume,
        "compartments.volume": loop.volume,
        "nodes.head": heads,
    }


def _watched(network: Network) -> dict[str, float]:
    """The fields that must repeat from beat to beat, with the factors that turn them to mmHg."""
    if network.loop:
        return {"outlets.pressure": 1.0, "compartments.volume": MMHG_PER_ML}
    # An open network may have no compliance in its outlets, and then only the vessels remember.
    return {"outlets.pressure": 1.0, "nodes.head": 1.0}


def prepare(
    anatomy: Anatomy, probes: list[int], resolution: Resolution, record: bool = False
) -> tuple[ImplicitSystem, periodic.Stream, Mixer]:
    """The arguments of the kernel."""
    network = anatomy.network
    packing = packing_for(resolution.precision, alone=record)
    graph = graph_of(network, resolution.cell_ms, record, anatomy.stenosed)
    compartments = records.compartment_records(network)
    connections = records.connection_records(network)
    layout = {
        "nodes": (NODES, graph.nodes),
        "edges": (elimination.EDGES, graph.order.edges),
        "cells": (CELLS, int(graph.counts.sum())),
        "links": (LINKS, len(connections) + len(anatomy.stenosed)),
        "compartments": (COMPARTMENTS, len(compartments)),
        "outlets": (OUTLETS, len(network.outlets)),
        **result_tables(network, probes, resolution, record),
    }
    space = Workspace(packing, layout)
    time = _times(network, resolution.steps)
    reference_pressure = np.repeat(column(network.vessels, "reference_pressure"), graph.counts)
    system = ImplicitSystem(
        **{name: space[name] for name in layout},
        order=graph.order,
        ends=graph.ends,
        reference_pressure=reference_pressure.astype(packing.dtype),
        probes=graph.middles[probes],
        inlet_nodes=graph.inlet_nodes,
        outlet_nodes=graph.outlet_nodes,
        compartment_nodes=graph.compartment_nodes,
        outlet_records=records.outlet_records(network),
        compartment_records=compartments,
        connection_records=connections,
        clock=_clock(time, packing.dtype),
        forcing=forcing_at(network, time[1:]),
        density=network.density,
    )
    stream, mixer = periodic.prepare(
        space,
        _sample_values(anatomy, graph, reference_pressure),
        samples=len(anatomy),
        watched=_watched(network),
        tolerance=resolution.tolerance_mmhg,
        max_beats=resolution.max_beats,
    )
    return system, stream, mixer


def run(
    anatomy: Anatomy, probes: list[int], resolution: Resolution, record: bool = False
) -> Solution:
    """Run every sample to its periodic state, observing the middle of the vessels `probes`."""
    system, stream, mixer = prepare(anatomy, probes, resolution, record)
    stepping.run(system, stream, mixer)
    time = _times(anatomy.network, resolution.steps)[1:]
    trace = system.trace.reshape(-1, len(probes))
    return Solution.of(stream, time, trace)
