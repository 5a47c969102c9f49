"""Running a stream of samples to their periodic states, each in a lane of its own.

A scheme supplies the map from the state at the start of a beat to the state at its end. Anderson
mixing finds the map's fixed point in about half the beats that plain repetition needs. Each lane
stops on its own test and takes the next sample.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from hemosim.numerics import anderson
from hemosim.numerics.anderson import BEATS_DONE, CHANGE, Mixer
from hemosim.numerics.jit import inline
from hemosim.numerics.workspace import Workspace

System = TypeVar("System")

VACANT = -1  # in place of a sample's index, for a lane that has none


class Stream(NamedTuple):
    """The samples to run, and room for their results."""

    flat: NDArray[np.floating]  # the scheme's workspace, as (row, lane)
    input_rows: NDArray[np.int64]
    inputs: NDArray[np.floating]  # (sample, input row); state that is not among them starts at zero
    kept_rows: NDArray[np.int64]
    kept: NDArray[np.float64]  # (sample, kept row): the means, or else the periodic state
    first_trace_row: int  # from there on, the rows go by step and then by channel
    traces: NDArray[np.floating]  # (sample, channel, step), of the last beat
    beats: NDArray[np.int64]
    change: NDArray[np.float64]  # largest weighted change of the watched state over the last beat
    tolerance: float
    max_beats: int


def prepare(
    space: Workspace,
    sample_values: dict[str, NDArray[np.float64]],
    samples: int,
    trace_shape: tuple[int, int],
    watched: dict[str, float],
    tolerance: float,
    max_beats: int,
    keep_state: bool = False,
) -> tuple[Stream, Mixer]:
    """Both dictionaries are keyed `table.field`.

    sample_values  coefficients and initial state, as (sample, record)
    trace_shape    the channels and steps of the table `trace`
    watched        the weights of the fields whose change over a beat decides convergence
    keep_state     keep the state in place of the means, for `kept_state`
    """
    mean_rows = space.rows("means", "value")
    kept_rows = np.concatenate(list(space.state_fields().values())) if keep_state else mean_rows
    input_rows, inputs = space.gather(sample_values, samples)
    stream = Stream(
        flat=space.flat,
        input_rows=input_rows,
        inputs=inputs,
        kept_rows=kept_rows,
        kept=np.empty((samples, len(kept_rows))),
        first_trace_row=space.first_row("trace"),
        traces=np.empty((samples, *trace_shape), space.packing.dtype),
        beats=np.empty(samples, np.int64),
        change=np.empty(samples),
        tolerance=float(tolerance),
        max_beats=max_beats,
    )
    # The means are mixed with the state, so that they too are extrapolated to the fixed point.
    # Traces are not: there are too many, and the last beat is within the tolerance as it is.
    mixed_rows = np.concatenate([space.state_rows(), mean_rows])
    return stream, anderson.mixer_for(space, mixed_rows, watched)


def kept_state(space: Workspace, stream: Stream) -> dict[str, NDArray[np.float64]]:
    """As (sample, record) by `table.field`, from which another run can start."""
    fields = space.state_fields()
    ends = np.cumsum([len(rows) for rows in fields.values()])
    return dict(zip(fields, np.split(stream.kept, ends[:-1], axis=1), strict=True))


@inline
def _start_sample(stream: Stream, mixer: Mixer, sample: int, lane: int) -> None:
    for i in range(len(mixer.mixed_rows)):
        stream.flat[mixer.mixed_rows[i], lane] = 0.0
    for i in range(len(stream.input_rows)):
        stream.flat[stream.input_rows[i], lane] = stream.inputs[sample, i]
    mixer.progress_by_lane[BEATS_DONE, lane] = 0.0


@inline
def _keep_results(stream: Stream, sample: int, lane: int) -> None:
    for i in range(len(stream.kept_rows)):
        stream.kept[sample, i] = stream.flat[stream.kept_rows[i], lane]
    _, channels, steps = stream.traces.shape
    for step in range(steps):
        first = stream.first_trace_row + step * channels
        for channel in range(channels):
            stream.traces[sample, channel, step] = stream.flat[first + channel, lane]


@numba.njit(inline="always")
def settle(advance: Callable[[System], None], system: System, stream: Stream, mixer: Mixer) -> None:
    """Repeat `advance(system)`, which is one beat in every lane, until each sample has ended."""
    samples = len(stream.inputs)
    width = stream.flat.shape[1]
    occupant = np.full(width, VACANT)
    started = 0
    ended = 0
    beat = 0
    while ended < samples:
        for lane in range(width):
            if occupant[lane] == VACANT and started < samples:
                _start_sample(stream, mixer, started, lane)
                occupant[lane] = started
                started += 1

        anderson.note_start(mixer, beat)
        advance(system)
        anderson.note_residual(mixer, beat)
        anderson.fit(mixer, beat)
        anderson.mix(mixer, beat)
        beat += 1

        for lane in range(width):
            sample = occupant[lane]
            beats = mixer.progress_by_lane[BEATS_DONE, lane]
            change = mixer.progress_by_lane[CHANGE, lane]
            # An infinite change is a breakdown, which more beats cannot mend.
            unsettled = stream.tolerance < change < np.inf
            if sample == VACANT or (unsettled and beats < stream.max_beats):
                continue
            _keep_results(stream, sample, lane)
            stream.beats[sample] = beats
            stream.change[sample] = change
            occupant[lane] = VACANT
            ended += 1
