"""What both schemes set up in the same way: the job, the beat, the 0D loop and the start."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import Anatomy, as_drawn
from hemosim.errors import InputError
from hemosim.network import Array, Compartment, Connection, Loop, Network, Outlet, column
from hemosim.numerics.jit import inline
from hemosim.physics import heart, tube_law

# How far a millilitre that has yet to settle moves the arterial pressure, roughly.
MMHG_PER_ML = 0.1
# The most that log(radius) changes along a cell, for each millisecond of `cell_ms`. Our choice: at
# the usual 4 ms it gives a 70 % cone eight cells, and adds hardly any to published networks.
TAPER_PER_MS = 0.05
MAX_CELLS = 200_000


def cell_counts(
    network: Network, cell_ms: float, even: bool, follow_taper: bool
) -> NDArray[np.int64]:
    """Cells of each vessel, from its size as drawn: every sample of a network has the same.

    Even counts put a grid point at mid-vessel, which the waveforms of tapered vessels need.
    Without `follow_taper` a short cone would keep its two cells however small `cell_ms` became,
    and refining would not show its error.
    """
    anatomy = as_drawn(network)
    vessels = np.arange(len(network.vessels))
    speed = tube_law.wave_speed(anatomy.wall(vessels, np.array(0.5))[1], network.density)
    counts = np.ceil(1e3 * anatomy.length[0] / speed[0] / cell_ms)
    if follow_taper:
        taper = np.abs(np.log(anatomy.radius_end[0] / anatomy.radius_start[0]))
        counts = np.maximum(counts, np.ceil(taper / (TAPER_PER_MS * cell_ms)))
    counts += counts % 2 * even
    if counts.sum() > MAX_CELLS:
        raise InputError(f"cell_ms: {cell_ms:g} gives more than {MAX_CELLS} cells")
    return counts.astype(np.int64)


class Forcing(NamedTuple):
    """What drives the flow, at given times."""

    ventricle: Array
    atrium: Array
    inflow: Array  # (time, inlet)


def time_to_peak(loop: Loop, period: float) -> float:
    """Of the ventricles' contraction, which lengthens with the square root of the period."""
    return loop.ventricle_peak * math.sqrt(period)


def forcing(network: Network, time: Array) -> Forcing:
    period = network.period
    if network.inflow:
        flows = [
            np.interp(time / period, inlet.phase, inlet.flow) for inlet in network.inflow.inlets
        ]
        return Forcing(np.zeros_like(time), np.zeros_like(time), np.column_stack(flows))
    loop = network.loop
    assert loop
    peak = time_to_peak(loop, period)
    return Forcing(
        heart.ventricle_activation(time, peak, loop.ventricle_relaxation * peak),
        heart.atrium_activation(
            time, loop.atrium_onset * period, loop.atrium_peak * period, period
        ),
        np.empty((len(time), 0)),
    )


def records(items: Any, kind: Any) -> NDArray[Any]:
    """The numeric fields of dataclass instances as a record array, for kernels."""
    fields = [(name, type_) for name, type_ in kind.__annotations__.items() if type_ is not str]
    rows = [tuple(getattr(item, name) for name, _ in fields) for item in items]
    return np.array(rows, np.dtype(fields, align=True))


def loop_records(network: Network) -> tuple[NDArray[Any], NDArray[Any]]:
    """The compartments, and the connections with the valves last."""
    loop = network.loop
    compartments, connections = (loop.compartments, loop.connections) if loop else ((), ())
    return records(compartments, Compartment), records(
        sorted(connections, key=lambda c: c.valve), Connection
    )


def _pressure_beyond(network: Network, outlet: Outlet) -> float:
    if outlet.reflection is None:
        return outlet.pressure
    return network.vessels[outlet.vessel].reference_pressure


def outlet_records(network: Network) -> NDArray[Any]:
    """`drain` is -1 where the outlet drains to a fixed pressure."""
    rows = [
        (
            outlet.compliance,
            outlet.inertance,
            _pressure_beyond(network, outlet),
            network.vessels[outlet.vessel].reference_pressure,
            -1 if outlet.drain is None else outlet.drain,
            outlet.reflection is not None,
        )
        for outlet in network.outlets
    ]
    names = ["compliance", "inertance", "pressure", "reference_pressure", "drain", "reflects"]
    return np.array(
        rows, np.dtype({"names": names, "formats": [float] * 4 + [int, bool]}, align=True)
    )


@inline
def elastance(law: Any, drive: Forcing, time: int) -> float:
    active = law.ventricle_elastance * drive.ventricle[time]
    return law.elastance + active + law.atrium_elastance * drive.atrium[time]


class Start(NamedTuple):
    """A first state: blood at rest, at one pressure throughout the arteries."""

    pressure: Array  # (sample, 1)
    windkessel_pressure: Array


def start(anatomy: Anatomy, proximal: Array, distal: Array) -> Start:
    network = anatomy.network
    total = proximal + distal + 1e-12
    beyond = np.array([_pressure_beyond(network, outlet) for outlet in network.outlets], float)
    if network.inflow is None:
        # Roughly how the heart answers its load. A closer start only saves beats.
        load = (1 / (total + 2.0)).sum(axis=1, keepdims=True)
        pressure, beyond = 88.0 * load**-0.65, beyond + 18.0
    elif network.inflow.single_pass:
        pressure = np.full((len(anatomy), 1), network.vessels[0].reference_pressure)
    else:
        flow = sum(inlet.mean_flow for inlet in network.inflow.inlets)
        pressure = ((flow + (beyond / total).sum(axis=1)) / (1 / total).sum(axis=1))[:, None]
    return Start(pressure, beyond + (pressure - beyond) * distal / total)


def start_loop(network: Network, first: Start, arterial_volume: Array) -> tuple[Array, Array]:
    """Volumes and pressures of the compartments that make up the stressed blood volume."""
    if network.loop is None:
        return np.empty((1, 0)), np.empty((1, 0))
    laws = loop_records(network)[0]
    scale, slope = laws["volume_scale"], laws["elastance"]
    drains = np.isin(np.arange(len(laws)), column(network.outlets, "drain"))
    chambers = (
        laws["strain_rate_factor"] + laws["ventricle_elastance"] + laws["atrium_elastance"] > 0
    )
    recoil = np.select([drains, scale > 0], [20.0, 8.6], 5.0) * np.ones_like(first.pressure)
    recoil[:, -1:] = first.pressure - laws["outside_pressure"][-1]
    curved = scale * np.log(recoil / np.where(scale > 0, slope * scale, 1.0))
    volume = np.where(scale > 0, curved, recoil / slope)
    held = arterial_volume + (
        first.windkessel_pressure * column(network.outlets, "compliance")
    ).sum(axis=1)
    missing = network.loop.stressed_volume - held - volume.sum(axis=1)
    veins = (scale == 0) & ~chambers
    rise = missing[:, None] * veins / (veins / slope).sum()
    return volume + rise / slope, recoil + rise + laws["outside_pressure"]
