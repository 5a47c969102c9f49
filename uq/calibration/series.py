"""What was measured of one output, and what a model's result gives at the same times."""

from dataclasses import dataclass

import numpy as np

from hemosim.network import Array
from hemosim.problems.outputs import Output


@dataclass(frozen=True)
class Series:
    """A number, which may have been measured more than once, or the points of a wave.

    sd      of each value; None if it is to be inferred
    phase   a wave has this, as shares of the period,
    time_s  or else this, from the start of a beat
    """

    output: Output
    values: Array
    sd: Array | None = None
    phase: Array | None = None
    time_s: Array | None = None

    @property
    def name(self) -> str:
        return self.output.name

    def predicted(self, output: Array, period_s: Array) -> Array:
        """(sample, value), from the samples' output and their periods (sample, 1)."""
        if self.time_s is not None:
            return at_phases(output, self.time_s / period_s)
        if self.phase is not None:
            return at_phases(output, self.phase[None])
        return np.repeat(output[:, None], len(self.values), axis=1)


@dataclass(frozen=True)
class Measurements:
    """`notes` say what in the file `source` was not used, or how it was understood."""

    series: tuple[Series, ...]
    source: str = "measured"
    notes: tuple[str, ...] = ()


def at_phases(waves: Array, phases: Array) -> Array:
    """Periodic waves on an even grid, by Lagrange's cubic through the four nearest points.

    `waves` is (sample, point), and `phases` is (sample, phase) or (1, phase).
    """
    points = waves.shape[1]
    places = phases * points
    below = np.floor(places).astype(int)
    t = places - below
    weights = {
        -1: -t * (t - 1) * (t - 2) / 6,
        0: (t + 1) * (t - 1) * (t - 2) / 2,
        1: -(t + 1) * t * (t - 2) / 2,
        2: (t + 1) * t * (t - 1) / 6,
    }
    values = np.zeros((len(waves), phases.shape[1]))
    for offset, weight in weights.items():
        values += weight * np.take_along_axis(waves, (below + offset) % points, axis=1)
    return values
