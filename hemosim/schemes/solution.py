"""What a scheme returns: means, traces and a verdict on each sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics.periodic import Stream
from hemosim.numerics.workspace import VALUES, Fields
from hemosim.schemes.resolution import Resolution
from hemosim.status import Status

MAX_TRACE_VALUES = 50_000_000  # our limit: 400 MB for flows, and as much for pressures
TRACE = Fields(scratch="flow pressure")


class Probe(NamedTuple):
    """A place to observe. `position` is a share of the vessel's length."""

    vessel: int
    position: float = 0.5


@dataclass(frozen=True)
class Solution:
    """Means are (sample, probe or outlet). Waves are (sample, probe, step), if they were recorded."""

    flow: Array  # mean [mL/s]
    pressure: Array  # mean, static [mmHg]
    outlet_flow: Array  # mean, with what links bring to its bed [mL/s]
    beats: NDArray[np.int64]
    change: Array  # over the last beat [mmHg]
    flow_waves: NDArray[np.floating]
    pressure_waves: NDArray[np.floating]
    time: Array  # at the end of each step, in a beat of the network's own period [s]
    weight: Array  # of each step in a mean

    @classmethod
    def of(cls, stream: Stream, probes: int, time: Array, weight: Array) -> "Solution":
        flow, pressure, outlet_flow = np.split(stream.kept, [probes, 2 * probes], axis=1)
        return cls(
            flow=flow,
            pressure=pressure,
            outlet_flow=outlet_flow,
            beats=stream.beats,
            change=stream.change,
            flow_waves=stream.traces[:, 0::2],
            pressure_waves=stream.traces[:, 1::2],
            time=time,
            weight=weight,
        )

    @property
    def phase(self) -> Array:
        return np.asarray(self.time / self.time[-1])

    @property
    def flow_trace(self) -> Array:
        """The first sample's, as (time, probe)."""
        return np.asarray(self.flow_waves[0].T, float)

    @property
    def pressure_trace(self) -> Array:
        return np.asarray(self.pressure_waves[0].T, float)

    def status(self, tolerance_mmhg: float) -> NDArray[np.uint8]:
        """For each sample, the first of these failures that applies."""
        verdicts = {
            Status.NOT_FINITE: ~np.isfinite(self.change + self.pressure.sum(axis=1)),
            Status.NOT_PERIODIC: self.change > tolerance_mmhg,
            Status.NEGATIVE_PRESSURE: (self.pressure < 0).any(axis=1),
            Status.REVERSED_OUTLET: (self.outlet_flow < 0).any(axis=1),
        }
        return np.select(list(verdicts.values()), list(verdicts), Status.OK).astype(np.uint8)


def trace_shape(
    probes: Sequence[Probe], resolution: Resolution, keep_traces: bool
) -> tuple[int, int]:
    """Channels, which are each probe's flow and pressure in turn, and steps."""
    return len(TRACE.names) * len(probes), resolution.steps if keep_traces else 0


def result_tables(
    network: Network, probes: Sequence[Probe], resolution: Resolution, keep_traces: bool
) -> dict[str, tuple[Fields, int]]:
    """Means: flows of the probes, their pressures, flows of the outlets. Trace: (step, probe)."""
    recorded = resolution.steps * len(probes) if keep_traces else 0
    if recorded > MAX_TRACE_VALUES:
        raise InputError(
            f"steps: {resolution.steps} steps of {len(probes)} vessels are too many to keep"
        )
    means = 2 * len(probes) + len(network.outlets)
    return {"means": (VALUES, means), "trace": (TRACE, recorded)}
