"""What both schemes set up in the same way: the job, the beat, the 0D loop and the start."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim import physics
from hemosim.anatomy import Anatomy, as_drawn
from hemosim.errors import InputError
from hemosim.network import Array, Compartment, Connection, Loop, Network, Outlet, column
from hemosim.numerics.compiling import inline
from hemosim.numerics.lanes import Lanes
from hemosim.numerics.periodic import Stream
from hemosim.numerics.tables import VALUES, Fields, Packing
from hemosim.status import Status

# How far a millilitre that has yet to settle moves the arterial pressure, roughly.
MMHG_PER_ML = 0.1
# The most that log(radius) changes along a cell, for each millisecond of `cell_ms`. Our choice: at
# the usual 4 ms it gives a 70 % cone eight cells, and adds hardly any to published networks.
TAPER_PER_MS = 0.05
MAX_CELLS = 200_000
MAX_TRACE_VALUES = 50_000_000


@dataclass(frozen=True)
class Resolution:
    """How finely a scheme works.

    steps           time steps in a beat; Lax-Wendroff takes more where stability demands it
    cell_ms         the longest that a pulse wave may take to cross one cell
    tolerance_mmhg  the change over one beat below which the state counts as periodic
    """

    steps: int
    cell_ms: float
    tolerance_mmhg: float
    packing: Packing
    max_beats: int = 80


@dataclass(frozen=True)
class Run:
    """Arrays are (sample, probe or outlet). A trace is (time, probe), of one sample's last beat."""

    flow: Array
    pressure: Array
    outlet_flow: Array
    beats: NDArray[np.int64]
    change: Array
    time: Array
    flow_trace: Array
    pressure_trace: Array

    @classmethod
    def of(cls, stream: Stream, time: Array, trace: NDArray[Any]) -> "Run":
        probes = trace.shape[1]
        flow, pressure, outlet_flow = np.split(stream.means, [probes, 2 * probes], axis=1)
        traces = trace["flow"][..., 0], trace["pressure"][..., 0]
        return cls(flow, pressure, outlet_flow, stream.beats, stream.change, time, *traces)

    def status(self, tolerance_mmhg: float) -> NDArray[np.uint8]:
        verdicts = {
            Status.NOT_FINITE: ~np.isfinite(self.change + self.pressure.sum(axis=1)),
            Status.NOT_PERIODIC: self.change > tolerance_mmhg,
            Status.NEGATIVE_PRESSURE: (self.pressure < 0).any(axis=1),
            Status.REVERSED_OUTLET: (self.outlet_flow < 0).any(axis=1),
        }
        return np.select(list(verdicts.values()), list(verdicts), Status.OK).astype(np.uint8)


def result_tables(
    network: Network, probes: list[int], resolution: Resolution, record: bool
) -> dict[str, tuple[Fields, int]]:
    """Means: flows of the probes, their pressures, flows of the outlets. Trace: (step, probe)."""
    recorded = record * resolution.steps * len(probes)
    if recorded > MAX_TRACE_VALUES:
        raise InputError(
            f"steps: {resolution.steps} steps of {len(probes)} vessels are too many to keep"
        )
    means = 2 * len(probes) + len(network.outlets)
    return {"means": (VALUES, means), "trace": (Fields(scratch="flow pressure"), recorded)}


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
    speed = physics.wave_speed(anatomy.wall(vessels, np.array(0.5))[1], network.density)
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
        physics.ventricle_activation(time, peak, loop.ventricle_relaxation * peak),
        physics.atrium_activation(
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


@inline
def compartment_pressure(law: Any, recoil: Lanes, filling: Lanes) -> Lanes:
    """Pressure at a given elastic recoil and rate of filling V'."""
    viscous = law.damping + law.strain_rate_factor * recoil
    return recoil + viscous * filling + law.outside_pressure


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
