"""What a scheme returns: means, traces and a verdict on each sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics.periodic import Stream
from hemosim.numerics.workspace import VALUES, Fields
from hemosim.schemes.resolution import Resolution
from hemosim.status import Status

MAX_TRACE_VALUES = 50_000_000


@dataclass(frozen=True)
class Solution:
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
    def of(cls, stream: Stream, time: Array, trace: NDArray[Any]) -> "Solution":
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
