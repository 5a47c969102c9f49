"""Running a stream of samples to their periodic states.

A scheme supplies the map from the state at the start of a beat to the state at its end. Anderson
mixing finds the map's fixed point in about half the beats that plain repetition needs. Each lane
stops on its own test and takes the next sample.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import full_like, row, where
from hemosim.numerics.workspace import VALUES, LaneTable, Workspace

DEPTH = 8  # past beats that are mixed
HUGE = 1e15


class Stream(NamedTuple):
    """The samples to run, and room for their results."""

    flat: NDArray[Any]
    given_rows: NDArray[np.int64]
    given: NDArray[Any]  # (sample, given row); state that is not given starts at zero
    mean_rows: NDArray[np.int64]
    means: NDArray[Any]  # (sample, mean row)
    beats: NDArray[np.int64]
    change: NDArray[Any]  # largest weighted change of the watched state over the last beat
    tolerance: float
    max_beats: int


class Mixer(NamedTuple):
    values: LaneTable
    mixed_rows: NDArray[np.int64]
    watched_rows: NDArray[np.int64]
    weights: NDArray[np.float64]
    ends: LaneTable  # (slot, mixed row): the state at the end of past beats, as a ring
    residuals: LaneTable  # (slot, watched row): its change over those beats
    basis: LaneTable  # (DEPTH + 1, watched row)
    triangle: LaneTable  # (DEPTH, DEPTH + 1)
    lane: LaneTable  # 0: beats done; 1: change
    per_lane: NDArray[Any]  # the same memory as `lane`


def prepare(
    space: Workspace,
    given: dict[str, NDArray[Any]],
    samples: int,
    watched: dict[str, float],
    tolerance: float,
    max_beats: int,
) -> tuple[Stream, Mixer]:
    """`watched` weighs the fields (`table.field`) whose change over a beat decides convergence."""
    mean_rows = space.rows("means", "value")
    mixed_rows = np.concatenate([space.state_rows(), mean_rows])
    watched_rows = [space.rows(*key.split(".")) for key in watched]
    weights = np.repeat(list(watched.values()), [len(rows) for rows in watched_rows])
    sizes = {
        "lane": 2,
        "ends": (DEPTH + 1) * len(mixed_rows),
        "residuals": (DEPTH + 1) * len(weights),
        "basis": (DEPTH + 1) * len(weights),
        "triangle": DEPTH * (DEPTH + 1),
    }
    past = Workspace(space.packing, {name: (VALUES, size) for name, size in sizes.items()})
    stream = Stream(
        space.flat,
        *space.gather(given, samples),
        mean_rows,
        np.empty((samples, len(mean_rows))),
        np.empty(samples, np.int64),
        np.empty(samples),
        float(tolerance),
        max_beats,
    )
    tables = {name: past[name] for name in sizes}
    watch = np.concatenate(watched_rows)
    return stream, Mixer(space.values, mixed_rows, watch, weights, per_lane=past.flat[:2], **tables)


@inline
def _slot(beat: int, back: int) -> int:
    return (beat + DEPTH + 1 - back) % (DEPTH + 1)


@inline
def _note_start(mixer: Mixer, beat: int) -> None:
    count = len(mixer.weights)
    for i in range(count):
        start = row(mixer.values, mixer.watched_rows[i]).value
        row(mixer.residuals, _slot(beat, 0) * count + i).value = start


@inline
def _note_change(mixer: Mixer, beat: int) -> None:
    count = len(mixer.weights)
    largest = full_like(row(mixer.lane, 0).value, 0.0)
    for i in range(count):
        residual = row(mixer.residuals, _slot(beat, 0) * count + i)
        end = row(mixer.values, mixer.watched_rows[i]).value
        residual.value = (end - residual.value) * mixer.weights[i]
        size = abs(residual.value)
        largest = np.maximum(largest, where(size < HUGE, size, np.inf))
    row(mixer.lane, 0).value += 1.0
    row(mixer.lane, 1).value = largest


@inline
def _dot(mixer: Mixer, a: int, b: int) -> Any:
    count = len(mixer.weights)
    total = full_like(row(mixer.lane, 0).value, 0.0)
    for i in range(count):
        total += row(mixer.basis, a * count + i).value * row(mixer.basis, b * count + i).value
    return total


@inline
def _fit(mixer: Mixer, beat: int) -> None:
    """Least squares by Gram-Schmidt, newest beat first. The weights end in the last column."""
    count, size = len(mixer.weights), DEPTH + 1
    for j in range(size):
        own = row(mixer.lane, 0).value > j + 1.5  # else it is an earlier sample's
        for i in range(count):
            column = row(mixer.residuals, _slot(beat, j % DEPTH) * count + i).value
            if j < DEPTH:
                older = row(mixer.residuals, _slot(beat, j + 1) * count + i).value
                column = where(own, column - older, 0.0)
            row(mixer.basis, j * count + i).value = column
    for j in range(DEPTH):
        row(mixer.triangle, j * size + j).value = _dot(mixer, j, j)
    for j in range(DEPTH):
        norm = _dot(mixer, j, j)
        independent = norm > 1e-5 * row(mixer.triangle, j * size + j).value + 1e-20
        inverse = where(independent, 1.0 / norm, 0.0)
        for k in range(j + 1, size):
            part = _dot(mixer, j, k) * inverse
            row(mixer.triangle, j * size + k).value = part
            for i in range(count):
                along = row(mixer.basis, j * count + i).value
                row(mixer.basis, k * count + i).value -= part * along
    for j in range(DEPTH - 1, -1, -1):
        weight = row(mixer.triangle, j * size + DEPTH)
        for k in range(j + 1, DEPTH):
            later = row(mixer.triangle, k * size + DEPTH).value
            weight.value -= row(mixer.triangle, j * size + k).value * later


@inline
def _mix(mixer: Mixer, beat: int) -> None:
    count = len(mixer.mixed_rows)
    for i in range(count):
        current = row(mixer.values, mixer.mixed_rows[i])
        newer = current.value
        # Kept finite, since the lane's next sample multiplies it by zero.
        row(mixer.ends, i * (DEPTH + 1) + _slot(beat, 0)).value = where(
            abs(newer) < HUGE, newer, 0.0
        )
        correction = full_like(newer, 0.0)
        for j in range(DEPTH):
            older = row(mixer.ends, i * (DEPTH + 1) + _slot(beat, j + 1)).value
            correction += row(mixer.triangle, j * (DEPTH + 1) + DEPTH).value * (newer - older)
            newer = older
        current.value -= correction


@inline
def _load(stream: Stream, mixer: Mixer, sample: int, lane: int) -> None:
    for i in range(len(mixer.mixed_rows)):
        stream.flat[mixer.mixed_rows[i], lane] = 0.0
    for i in range(len(stream.given_rows)):
        stream.flat[stream.given_rows[i], lane] = stream.given[sample, i]
    mixer.per_lane[0, lane] = 0.0


@numba.njit(inline="always")
def settle(advance: Any, model: Any, stream: Stream, mixer: Mixer) -> None:
    """Repeat `advance(model)`, which is one beat in every lane, until each sample has ended."""
    samples, width = len(stream.given), stream.flat.shape[1]
    occupant = np.full(width, -1)
    started = ended = beat = 0
    while ended < samples:
        for lane in range(width):
            if occupant[lane] < 0 and started < samples:
                _load(stream, mixer, started, lane)
                occupant[lane] = started
                started += 1
        _note_start(mixer, beat)
        advance(model)
        _note_change(mixer, beat)
        _fit(mixer, beat)
        _mix(mixer, beat)
        beat += 1
        for lane in range(width):
            sample, beats, change = occupant[lane], mixer.per_lane[0, lane], mixer.per_lane[1, lane]
            unsettled = stream.tolerance < change < np.inf
            if sample < 0 or (unsettled and beats < stream.max_beats):
                continue
            for i in range(len(stream.mean_rows)):
                stream.means[sample, i] = stream.flat[stream.mean_rows[i], lane]
            stream.beats[sample], stream.change[sample] = beats, change
            occupant[lane] = -1
            ended += 1
