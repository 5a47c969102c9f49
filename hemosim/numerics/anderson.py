"""Anderson mixing: a faster way to the fixed point of the map from one beat's start to its end.

Beat k takes the state x_k to g_k, with the residual f_k = g_k - x_k. The next beat starts from

    x_(k+1) = g_k - sum over j < DEPTH of gamma_j (g_(k-j) - g_(k-j-1))

where gamma minimises the norm of f_k - sum of gamma_j (f_(k-j) - f_(k-j-1)). This is the
unconstrained form in Walker and Ni (2011), doi:10.1137/10078356X. Here f has only the watched part
of the state, weighted to one unit, while all of the state is mixed. Each lane has its own gamma.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, full_like, row, where
from hemosim.numerics.workspace import VALUES, LaneTable, Workspace

DEPTH = 8  # past beats that are mixed; our choice
SLOTS = DEPTH + 1  # beats that are kept, since DEPTH differences need one more
# Anything larger counts as not finite. Its square still fits in single precision.
HUGE = 1e15
# A difference is dropped when newer ones leave less than this share of its squared norm, since its
# coefficient would amplify rounding. The floor drops differences that are zero. Both are our choice.
LEAST_INDEPENDENT_SHARE = 1e-5
LEAST_SQUARED_NORM = 1e-20

# Rows of `Mixer.progress`.
BEATS_DONE = 0
CHANGE = 1  # the largest entry of |f|


class Mixer(NamedTuple):
    values: LaneTable  # the scheme's whole workspace
    mixed_rows: NDArray[np.int64]
    watched_rows: NDArray[np.int64]
    weights: NDArray[np.float64]  # of the watched rows
    ends: LaneTable  # (mixed row, slot): g of past beats, as a ring
    residuals: LaneTable  # (slot, watched row): f of those beats
    basis: LaneTable  # (DEPTH + 1, watched row): the differences of f, then f itself
    triangle: LaneTable  # (DEPTH, DEPTH + 1): their Gram-Schmidt coefficients
    progress: LaneTable
    progress_by_lane: NDArray[np.floating]  # the same memory, as (row, lane)


def mixer_for(space: Workspace, mixed_rows: NDArray[np.int64], watched: dict[str, float]) -> Mixer:
    """`watched` has the weight of each field (`table.field`) of the residual."""
    rows_by_field = [space.rows(*key.split(".")) for key in watched]
    weights = np.repeat(list(watched.values()), [len(rows) for rows in rows_by_field])
    sizes = {
        "progress": 2,  # comes first, so that it is the top of `flat`
        "ends": SLOTS * len(mixed_rows),
        "residuals": SLOTS * len(weights),
        "basis": SLOTS * len(weights),
        "triangle": DEPTH * SLOTS,
    }
    history = Workspace(space.packing, {name: (VALUES, size) for name, size in sizes.items()})
    return Mixer(
        values=space.values,
        mixed_rows=mixed_rows,
        watched_rows=np.concatenate(rows_by_field),
        weights=weights,
        ends=history["ends"],
        residuals=history["residuals"],
        basis=history["basis"],
        triangle=history["triangle"],
        progress=history["progress"],
        progress_by_lane=history.flat[: sizes["progress"]],
    )


@inline
def _slot(beat: int, back: int) -> int:
    """Where the ring holds the beat that lies `back` before `beat`."""
    return (beat + SLOTS - back) % SLOTS


@inline
def note_start(mixer: Mixer, beat: int) -> None:
    """Keep x in the place where `note_residual` will put f."""
    count = len(mixer.weights)
    for i in range(count):
        start = row(mixer.values, mixer.watched_rows[i]).value
        row(mixer.residuals, _slot(beat, 0) * count + i).value = start


@inline
def note_residual(mixer: Mixer, beat: int) -> None:
    """Store f = weight (g - x), and count the beat."""
    count = len(mixer.weights)
    beats_done = row(mixer.progress, BEATS_DONE)
    largest = full_like(beats_done.value, 0.0)
    for i in range(count):
        residual = row(mixer.residuals, _slot(beat, 0) * count + i)
        end = row(mixer.values, mixer.watched_rows[i]).value
        residual.value = (end - residual.value) * mixer.weights[i]
        size = abs(residual.value)
        # A NaN fails the comparison, and so becomes infinite too.
        largest = np.maximum(largest, where(size < HUGE, size, np.inf))
    beats_done.value += 1.0
    row(mixer.progress, CHANGE).value = largest


@inline
def _dot(mixer: Mixer, a: int, b: int) -> Lanes:
    """The scalar product of two vectors of the basis."""
    count = len(mixer.weights)
    total = full_like(row(mixer.progress, BEATS_DONE).value, 0.0)
    for i in range(count):
        in_a = row(mixer.basis, a * count + i).value
        in_b = row(mixer.basis, b * count + i).value
        total += in_a * in_b
    return total


@inline
def _fill_basis(mixer: Mixer, beat: int) -> None:
    count = len(mixer.weights)
    for j in range(SLOTS):
        # Difference j needs j + 2 beats of this sample. Older slots are an earlier sample's.
        available = row(mixer.progress, BEATS_DONE).value > j + 1.5
        for i in range(count):
            entry = row(mixer.residuals, _slot(beat, j % DEPTH) * count + i).value
            if j < DEPTH:
                older = row(mixer.residuals, _slot(beat, j + 1) * count + i).value
                entry = where(available, entry - older, 0.0)
            row(mixer.basis, j * count + i).value = entry


@inline
def fit(mixer: Mixer, beat: int) -> None:
    """Least squares by modified Gram-Schmidt, newest beat first. gamma ends in the last column."""
    count = len(mixer.weights)
    _fill_basis(mixer, beat)
    # The diagonal is 1 and is not stored. Its place keeps each squared norm before projection.
    for j in range(DEPTH):
        row(mixer.triangle, j * SLOTS + j).value = _dot(mixer, j, j)
    for j in range(DEPTH):
        squared_norm = _dot(mixer, j, j)
        original = row(mixer.triangle, j * SLOTS + j).value
        independent = squared_norm > LEAST_INDEPENDENT_SHARE * original + LEAST_SQUARED_NORM
        inverse = where(independent, 1.0 / squared_norm, 0.0)
        for k in range(j + 1, SLOTS):
            projection = _dot(mixer, j, k) * inverse
            row(mixer.triangle, j * SLOTS + k).value = projection
            for i in range(count):
                along = row(mixer.basis, j * count + i).value
                row(mixer.basis, k * count + i).value -= projection * along
    # Back substitution.
    for j in range(DEPTH - 1, -1, -1):
        gamma = row(mixer.triangle, j * SLOTS + DEPTH)
        for k in range(j + 1, DEPTH):
            known = row(mixer.triangle, k * SLOTS + DEPTH).value
            gamma.value -= row(mixer.triangle, j * SLOTS + k).value * known


@inline
def mix(mixer: Mixer, beat: int) -> None:
    """Store g, and replace it in the workspace by the next x."""
    for i in range(len(mixer.mixed_rows)):
        state = row(mixer.values, mixer.mixed_rows[i])
        newer = state.value
        # Kept finite, since the lane's next sample multiplies it by zero.
        finite = where(abs(newer) < HUGE, newer, 0.0)
        row(mixer.ends, i * SLOTS + _slot(beat, 0)).value = finite
        correction = full_like(newer, 0.0)
        for j in range(DEPTH):
            older = row(mixer.ends, i * SLOTS + _slot(beat, j + 1)).value
            gamma = row(mixer.triangle, j * SLOTS + DEPTH).value
            correction += gamma * (newer - older)
            newer = older
        state.value -= correction
