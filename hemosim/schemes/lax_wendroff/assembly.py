"""Setting up the reference scheme: its grid, its stable time step and each sample's coefficients."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import Anatomy
from hemosim.errors import InputError
from hemosim.network import Array, Network, column
from hemosim.numerics import periodic
from hemosim.numerics.workspace import Workspace, packing_for
from hemosim.physics import tube_law
from hemosim.schemes import shared, solution
from hemosim.schemes.lax_wendroff import stepping
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Solution

SPEED_MARGIN = 1.4  # (c + |U|) / c0 that the time step allows for
MAX_STEPS = 10_000_000


class Grid(NamedTuple):
    counts: NDArray[np.int64]
    vessel: NDArray[np.int64]  # of each point
    position: Array
    vessel_laws: NDArray[Any]
    end_laws: NDArray[Any]
    node_laws: NDArray[Any]
    outlet_ends: NDArray[np.int64]
    root_end: int


def _records(**columns: Any) -> NDArray[Any]:
    dtype = np.dtype([(name, values.dtype) for name, values in columns.items()], align=True)
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype))


def _grid(network: Network, cell_ms: float, record: bool) -> Grid:
    vessels = network.vessels
    counts = shared.cell_counts(network, cell_ms, even=True, follow_taper=record)
    last = np.cumsum(counts + 1) - 1
    first, reference = last - counts, column(vessels, "reference_pressure")

    node_of_end = np.concatenate([column(vessels, "start"), column(vessels, "end")])
    order = np.argsort(node_of_end, kind="stable")
    nodes, first_end = np.unique(node_of_end[order], return_index=True)
    kind, reflection = np.full(len(nodes), stepping.JUNCTION), np.zeros(len(nodes))
    outlets = np.searchsorted(nodes, column(network.outlets, "node"))
    reflection[outlets] = column(network.outlets, "reflection")
    kind[outlets] = np.where(np.isnan(reflection[outlets]), stepping.OUTLET, stepping.REFLECTOR)
    root = np.searchsorted(nodes, network.loop.root if network.loop else 0)
    inlet = np.full(len(nodes), -1)
    if network.inflow:
        inlets = np.searchsorted(nodes, network.inflow.nodes)
        kind[inlets] = stepping.INLET
        inlet[inlets] = np.arange(len(inlets))
    else:
        kind[root] = stepping.AORTIC_ROOT
    density = np.full(len(order), network.density)
    density[first_end[outlets]] = 0.0  # a Windkessel sees the static pressure
    return Grid(
        counts,
        np.repeat(np.arange(len(vessels)), counts + 1),
        np.concatenate([np.linspace(0, 1, count + 1) for count in counts]),
        _records(
            first=first,
            last=last,
            reference_pressure=reference,
            friction=network.friction,
        ),
        _records(
            point=np.concatenate([first, last])[order],
            midpoint=np.concatenate([first, last - 1])[order],
            toward=np.repeat([-1.0, 1.0], len(vessels))[order],
            reference_pressure=np.tile(reference, 2)[order],
            density=density,
        ),
        _records(
            first=first_end,
            beyond=np.append(first_end[1:], len(order)),
            kind=kind,
            reflection=reflection,
            inlet=inlet,
        ),
        first_end[outlets],
        int(first_end[root]) if network.loop else 0,
    )


def _stable_steps(anatomy: Anatomy, grid: Grid) -> Array:
    """Steps a beat that waves, wall friction and the Windkessels need, for each sample."""
    network = anatomy.network
    area, stiffness = anatomy.wall(grid.vessel, grid.position)
    speed = tube_law.wave_speed(stiffness, network.density)
    friction = grid.vessel_laws["friction"][grid.vessel] / (network.density * area)
    crossing = SPEED_MARGIN * speed * (grid.counts / anatomy.length)[:, grid.vessel]
    proximal, distal = anatomy.windkessels()
    impedance = (network.density * speed / area)[:, grid.end_laws["point"][grid.outlet_ends]]
    compliance, inertance = (
        column(network.outlets, "compliance"),
        column(network.outlets, "inertance"),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        draining = np.where(inertance > 0, distal / inertance, 1 / (distal * compliance))
        outlets = np.where(
            compliance > 0, draining + 1 / ((proximal + impedance) * compliance), 0.0
        )
    fastest = np.maximum(
        (crossing + 0.6 * friction).max(axis=1), 0.5 * outlets.max(axis=1, initial=0)
    )
    return fastest * network.period


def _given(anatomy: Anatomy, grid: Grid) -> dict[str, Array]:
    network = anatomy.network
    area, stiffness = anatomy.wall(grid.vessel, grid.position)
    between = np.minimum(grid.position + 0.5 / grid.counts[grid.vessel], 1.0)
    middle_area, middle_stiffness = anatomy.wall(grid.vessel, between)
    proximal, distal = anatomy.windkessels()
    resistance, loss, inertance = np.zeros((3, len(anatomy), len(grid.end_laws)))
    resistance[:, grid.outlet_ends] = proximal
    if network.loop:
        resistance[:, grid.root_end] = network.loop.compartments[-1].damping
    points = grid.end_laws["point"].tolist()
    stenosed = [points.index(grid.vessel_laws["first"][vessel]) for vessel in anatomy.stenosed]
    resistance[:, stenosed] = anatomy.stenosis_resistance
    loss[:, stenosed], inertance[:, stenosed] = anatomy.stenosis_loss, anatomy.stenosis_inertance

    first = shared.start(anatomy, proximal, distal)
    excess = first.pressure - grid.vessel_laws["reference_pressure"][grid.vessel]
    gained = area * tube_law.area_gain(tube_law.strain(excess, 1 / stiffness))
    spacing = anatomy.length / grid.counts
    share = np.where(grid.position % 1 == 0, 0.5, 1.0) * spacing[:, grid.vessel]
    return {
        "vessels.inverse_spacing": 1 / spacing,
        "points.rest_area": area,
        "points.stiffness": stiffness,
        "points.area": area + gained,
        "midpoints.rest_area": middle_area,
        "midpoints.inverse_stiffness": 1 / middle_stiffness,
        "ends.speed": tube_law.wave_speed(stiffness[:, points], network.density),
        "ends.resistance": resistance,
        "ends.loss": loss,
        "ends.inertance": inertance,
        "windkessels.distal": distal,
        "windkessels.value": first.windkessel_pressure,
        "volumes.value": shared.start_loop(network, first, (gained * share).sum(axis=1))[0],
    }


def _run_alike(
    anatomy: Anatomy,
    grid: Grid,
    probes: list[int],
    resolution: Resolution,
    multiple: int,
    record: bool,
) -> Solution:
    network, steps = anatomy.network, resolution.steps * multiple
    compartments, connections = shared.loop_records(network)
    layout = {
        "vessels": (stepping.VESSELS, len(network.vessels)),
        "points": (stepping.POINTS, len(grid.vessel)),
        "midpoints": (stepping.MIDPOINTS, len(grid.vessel)),
        "ends": (stepping.ENDS, len(grid.end_laws)),
        "volumes": (stepping.ODE, len(compartments)),
        "flows": (stepping.ODE, len(connections)),
        "windkessels": (stepping.WINDKESSELS, len(network.outlets)),
        "outflows": (stepping.ODE, len(network.outlets) if network.loop else 0),
        **solution.result_tables(network, probes, resolution, record),
    }
    space = Workspace(packing_for(resolution.precision, alone=record), layout)
    linear = np.where(compartments["volume_scale"] == 0, compartments["elastance"], np.inf)
    model = stepping.ExplicitSystem(
        **{name: space[name] for name in layout},
        vessel_laws=grid.vessel_laws,
        end_laws=grid.end_laws,
        node_laws=grid.node_laws,
        outlet_laws=shared.outlet_records(network),
        compartment_laws=compartments,
        connection_laws=connections,
        outlet_ends=grid.outlet_ends,
        root_end=grid.root_end,
        probes=np.array(probes),
        drive=shared.forcing(network, np.linspace(0, network.period, 2 * steps + 1)),
        steps=steps,
        steps_per_trace=multiple,
        span=network.period / steps,
        density=network.density,
        stressed_volume=network.loop.stressed_volume if network.loop else 0.0,
        reservoir=int(np.argmin(linear)) if network.loop else 0,
    )
    watched = {"windkessels.value": 1.0}
    watched |= {"volumes.value": shared.MMHG_PER_ML} if network.loop else {"points.velocity": 0.5}
    stopping = resolution.tolerance_mmhg, resolution.max_beats
    stream, mixer = periodic.prepare(space, _given(anatomy, grid), len(anatomy), watched, *stopping)
    stepping.run(model, stream, mixer)
    time = np.linspace(0, network.period, resolution.steps + 1)[1:]
    return Solution.of(stream, time, model.trace.reshape(-1, len(probes)))


def run(
    anatomy: Anatomy, probes: list[int], resolution: Resolution, record: bool = False
) -> Solution:
    """Run every sample to its periodic state, observing the middle of the vessels `probes`.

    Each sample takes `steps` times the least power of two that is stable for it, so that its
    result does not depend on the others.
    """
    grid = _grid(anatomy.network, resolution.cell_ms, record)
    needed = _stable_steps(anatomy, grid)
    if needed.max() > MAX_STEPS:
        raise InputError(
            f"scheme: lax_wendroff would need {needed.max():.0f} steps a beat; use implicit"
        )
    multiples = 2 ** np.ceil(np.log2(np.maximum(needed / resolution.steps, 1))).astype(int)
    runs = [
        _run_alike(
            anatomy.take(multiples == multiple), grid, probes, resolution, int(multiple), record
        )
        for multiple in np.unique(multiples)
    ]
    back = np.argsort(np.argsort(multiples, kind="stable"))
    by_sample = ["flow", "pressure", "outlet_flow", "beats", "change"]
    joined: Any = {
        name: np.concatenate([getattr(r, name) for r in runs])[back] for name in by_sample
    }
    return replace(runs[0], **joined)
