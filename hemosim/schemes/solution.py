"""What a scheme returns: means, traces and a verdict on each sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics.periodic import Stream
from hemosim.numerics.workspace import VALUES, Fields, LaneTable
from hemosim.schemes.resolution import Resolution
from hemosim.status import Status

MAX_TRACE_VALUES = 50_000_000  # our limit: 400 MB for flows, and as much for pressures
TRACE = Fields(scratch="flow pressure")


@dataclass(frozen=True)
class Solution:
    """Arrays are (sample, probe or outlet). A trace is (time, probe), of one sample's last beat."""

    flow: Array  # mean [mL/s]
    pressure: Array  # mean, static [mmHg]
    outlet_flow: Array  # mean [mL/s]
    beats: NDArray[np.int64]
    change: Array  # over the last beat [mmHg]
    time: Array  # at the end of each step [s]
    flow_trace: Array
    pressure_trace: Array

    @classmethod
    def of(cls, stream: Stream, time: Array, trace: LaneTable) -> "Solution":
        probes = trace.shape[1]
        flow, pressure, outlet_flow = np.split(stream.means, [probes, 2 * probes], axis=1)
        return cls(
            flow=flow,
            pressure=pressure,
            outlet_flow=outlet_flow,
            beats=stream.beats,
            change=stream.change,
            time=time,
            # A sample that is recorded runs alone, in the first lane.
            flow_trace=trace["flow"][..., 0],
            pressure_trace=trace["pressure"][..., 0],
        )

    def status(self, tolerance_mmhg: float) -> NDArray[np.uint8]:
        """For each sample, the first of these failures that applies."""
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
    recorded = resolution.steps * len(probes) if record else 0
    if recorded > MAX_TRACE_VALUES:
        raise InputError(
            f"steps: {resolution.steps} steps of {len(probes)} vessels are too many to keep"
        )
    means = 2 * len(probes) + len(network.outlets)
    return {"means": (VALUES, means), "trace": (TRACE, recorded)}
