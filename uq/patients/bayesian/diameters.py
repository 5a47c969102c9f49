"""The 22 diameters and the total inflow, given the diameters that were entered and nothing else.

Each is a function of a normal score z, and the scores are correlated as in `population`. An entry
is first stood in for by a normal reading of its score, y = z + e, whose errors e are partly shared.
That gives a normal posterior of all scores,

    mean = C H' S^-1 y,    covariance = C - C H' S^-1 H C,    S = H C H' + cov(e)

where H picks the entered ones. Each artery's own stand-in is then exchanged for its true likelihood,
as in expectation propagation (Minka 2001), so a range is kept to exactly. The correlations stay.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients.bayesian import population
from uq.patients.patient import DEFAULT_PIXEL_MM, PIXELS, UNSEEN_ACOA_MM, Diameter, Patient
from uq.patients.result import Source

# Two scans of the same people differ with errors that correlate at about 0.4 between arteries.
SHARED_ERROR = 0.4
# These are chosen.
REACH_PIXELS = 3  # an error has an SD of one pixel, and is cut off here
ABSENT_BELOW_MM = 0.3
LEAST_WIDTH_MM = 0.02  # of the window about an exact value, for what it says of other arteries
LEAST_PRECISION = 0.05  # of a stand-in
# An artery further from usual than this is diseased or anomalous, and says no more of the others.
MOST_TELLING_SCORE = 2.5
GRID_POINTS = 400
SCORES = np.linspace(-5.0, 5.0, 201)  # at which each artery's quantiles are kept


@dataclass(frozen=True)
class Entry:
    """What was entered for an artery, as a window of diameters and a likelihood within it [mm].

    value   as entered, or the middle of what it allows
    sd      of a measurement. 0 makes `value` exact, and infinity leaves the window alone to count
    """

    source: Source
    value: float
    low: float
    high: float
    sd: float = np.inf

    def log_likelihood(self, diameters: Array) -> Array:
        if self.source == "unseen":  # the wider, the less likely to be missed
            return np.log(np.maximum(self.high - diameters, 1e-9))
        return -0.5 * ((diameters - self.value) / (self.sd or np.inf)) ** 2


def entry_of(artery: str, entered: Diameter, pixel_mm: float) -> Entry:
    least = variables.ABSENT_MM
    if entered == "absent":
        return Entry("absent", least, least, ABSENT_BELOW_MM, sd=0.0)
    if entered == "unseen":
        widest = UNSEEN_ACOA_MM if artery == "acoa" else max(PIXELS * pixel_mm, ABSENT_BELOW_MM)
        return Entry("unseen", (least + widest) / 2, least, widest)
    if isinstance(entered, tuple):
        low, high = entered
        if high - low >= LEAST_WIDTH_MM:
            return Entry("range", (low + high) / 2, low, high)
        return Entry("range", (low + high) / 2, low, low + LEAST_WIDTH_MM, sd=0.0)
    value = float(entered)
    reach = max(REACH_PIXELS * pixel_mm, LEAST_WIDTH_MM)
    return Entry("measured", value, max(value - reach, least), value + reach, pixel_mm)


class _Grid(NamedTuple):
    """Even scores over an artery's window, with their diameters and log likelihoods."""

    scores: Array
    diameters: Array
    log_likelihood: Array

    def density(self, precision: float, shift: float) -> Array:
        """The likelihood times exp(shift z - precision z^2 / 2), up to a factor."""
        logarithm = self.log_likelihood + self.scores * (shift - 0.5 * precision * self.scores)
        return np.asarray(np.exp(logarithm - logarithm.max()))


def _grid(artery: str, entry: Entry | None) -> _Grid:
    knot_scores, knot_diameters = population.diameter_knots(artery)
    window = (entry.low, entry.high) if entry else knot_diameters[[0, -1]]
    first, last = np.interp(window, knot_diameters, knot_scores)
    scores = np.linspace(first, last, GRID_POINTS)
    diameters = np.interp(scores, knot_scores, knot_diameters)
    return _Grid(scores, diameters, entry.log_likelihood(diameters) if entry else 0.0 * scores)


def _stand_in(grid: _Grid) -> tuple[float, float]:
    """The reading y, and its precision, that give a standard normal the true mean and variance."""
    weights = grid.density(precision=1.0, shift=0.0)
    mean = np.average(grid.scores, weights=weights)
    variance = np.average((grid.scores - mean) ** 2, weights=weights)
    precision = max(1 / variance - 1, LEAST_PRECISION)
    most = MOST_TELLING_SCORE * np.sqrt(1 + 1 / precision)
    return float(np.clip(mean * (1 + precision) / precision, -most, most)), precision


def _quantiles(grid: _Grid, precision: float, shift: float) -> Array:
    """The diameters at SCORES."""
    cumulative = cumulative_trapezoid(grid.density(precision, shift), initial=0.0)
    return np.asarray(np.interp(ndtr(SCORES), cumulative / cumulative[-1], grid.diameters))


class Diameters:
    """`drawn` are the arteries whose size is not exact. The total inflow's column follows theirs."""

    def __init__(self, patient: Patient) -> None:
        pixel_mm = DEFAULT_PIXEL_MM if patient.pixel_mm is None else patient.pixel_mm
        self.entries = {
            artery: entry_of(artery, entered, pixel_mm)
            for artery, entered in patient.diameters_mm.items()
        }
        self._exact = {name: entry.value for name, entry in self.entries.items() if not entry.sd}
        self.drawn = [artery for artery in variables.ARTERIES if artery not in self._exact]
        grids = {artery: _grid(artery, self.entries.get(artery)) for artery in variables.ARTERIES}
        stand_ins = {artery: _stand_in(grids[artery]) for artery in self.entries}
        mean, covariance = self._posterior(stand_ins)
        variance = np.diag(covariance)

        self._tables = np.empty((len(self.drawn), len(SCORES)))
        for row, artery in enumerate(self.drawn):
            index = variables.flow_of(artery)
            reading, precision = stand_ins.get(artery, (0.0, 0.0))
            others_precision = 1 / variance[index] - precision
            others_shift = mean[index] / variance[index] - precision * reading
            self._tables[row] = _quantiles(grids[artery], others_precision, others_shift)
        self._total_mean = mean[-1]
        self._total_sd = np.sqrt(variance[-1])

        kept = [*map(variables.flow_of, self.drawn), -1]
        sd = np.sqrt(variance[kept])
        self._root = symmetric_root(covariance[np.ix_(kept, kept)] / np.outer(sd, sd))

    def _posterior(self, stand_ins: dict[str, tuple[float, float]]) -> tuple[Array, Array]:
        prior = population.score_correlations()
        entered = [variables.flow_of(artery) for artery in stand_ins]
        readings, precisions = np.reshape(list(stand_ins.values()), (-1, 2)).T
        scanned = np.array([self.entries[artery].source == "measured" for artery in stand_ins])
        shared_sd = np.sqrt(SHARED_ERROR / precisions) * scanned
        errors = np.outer(shared_sd, shared_sd)
        np.fill_diagonal(errors, 1 / precisions)
        gain = np.linalg.solve(prior[np.ix_(entered, entered)] + errors, prior[entered]).T
        return gain @ readings, prior - gain @ prior[entered]

    def at(self, points: Array) -> tuple[Array, Array]:
        """From independent standard normals to (draw, artery) diameters, and the total's score."""
        scores = self._root @ points.T
        diameters = np.empty((len(variables.ARTERIES), len(points)))
        for artery, value in self._exact.items():
            diameters[variables.flow_of(artery)] = value
        diameters[list(map(variables.flow_of, self.drawn))] = _looked_up(self._tables, scores[:-1])
        return diameters.T, self._total_mean + self._total_sd * scores[-1]


def _looked_up(tables: Array, scores: Array) -> Array:
    """Row by row, as `np.interp` over SCORES. They are even, which saves its search."""
    places = np.clip((scores - SCORES[0]) / (SCORES[1] - SCORES[0]), 0, len(SCORES) - 1.001)
    below = places.astype(np.intp)
    places -= below
    below += len(SCORES) * np.arange(len(tables))[:, None]
    lower = tables.take(below)
    return np.asarray(lower + places * (tables.take(below + 1) - lower))


def symmetric_root(covariance: Array) -> Array:
    """Of all square roots, the one that keeps each independent normal closest to its own quantity."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(values) @ vectors.T)
