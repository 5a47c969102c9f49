"""Drawing a patient's uncertain quantities, and the risk and distribution that follow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hemosim.network import Array
from uq import intervals, sampling
from uq.patients.result import IncreaseSummary, Risk
from uq.patients.surgery import THRESHOLD_PERCENT, Operation, Outcomes, mca

FEW_EVENTS = 100  # chosen: below this, the scatter between scrambles is too rough for an interval
PERCENTILES = (2.5, 50, 97.5)  # the median, and the central 95 % about it
DENSITY_BINS = 1024  # chosen: finer than a figure shows

# The rule of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996: add so many draws at a time,
# until the mean and the variance move by less than this share.
RULE_STEP = 10_000
RULE_CHANGE = 1e-3
RULE_LIMIT = 2_000_000  # ours, to bound time and memory


@dataclass(frozen=True)
class Draws:
    """`settled` is False only if the paper's rule was not met within its limit."""

    values: Array
    outcomes: Outcomes
    scrambled: bool
    settled: bool = True


def propagate(
    operation: Operation, count: int, sampler: str, seed: int, limit: int = RULE_LIMIT
) -> Draws:
    uncertainty = operation.uncertainty
    dimensions = len(uncertainty.drawn)
    scrambled = sampler == "sobol"
    draw = sampling.interleaved_sobol_points if scrambled else sampling.random_points
    values = [uncertainty.values(draw(count, dimensions, seed))]
    outcomes = [operation.outcomes(values[0])]

    settled = sampler != "paper"
    while not settled and sum(map(len, values)) + RULE_STEP <= limit:
        points = sampling.random_points(RULE_STEP, dimensions, [seed, len(values)])
        values.append(uncertainty.values(points))
        outcomes.append(operation.outcomes(values[-1]))
        settled = _has_settled(outcomes, mca(operation.side))
    return Draws(np.concatenate(values), Outcomes.joined(outcomes), scrambled, settled)


def _has_settled(batches: list[Outcomes], outlet: int) -> bool:
    """Whether the last batch left the mean and the variance of the increase where they were."""
    increases = [batch.increase[batch.matched, outlet].astype(float) for batch in batches]
    old = np.concatenate(increases[:-1])
    new = np.concatenate(increases)
    if len(old) < 2:  # next to nothing is matched, and more draws would not help
        return True
    moments = [(old.mean(), new.mean()), (old.var(), new.var())]
    return all(abs(after - before) <= RULE_CHANGE * abs(before) for before, after in moments)


def risk(increase: NDArray[np.floating], matched: NDArray[np.bool_], scrambled: bool) -> Risk:
    crossed = matched & (increase > THRESHOLD_PERCENT)
    events = int(crossed.sum())
    trials = int(matched.sum())
    total = len(matched)
    bounds = [events / total, (events + total - trials) / total]
    if trials == 0:
        return Risk(None, None, events, trials, bounds)
    if scrambled and min(events, trials - events) >= FEW_EVENTS:
        # Sobol points are more even than independent ones, which this interval gives credit for.
        interval = intervals.between_replicates(crossed, matched, sampling.scramble_of(total))
    else:
        interval = intervals.clopper_pearson(events, trials)
    return Risk(events / trials, interval, events, trials, bounds)


def density(values: NDArray[np.floating], low: float, high: float) -> tuple[Array, Array]:
    """Places from `low` to `high`, and a Gaussian kernel estimate there, from a fine histogram.

        bandwidth = 0.9 min(sd, interquartile range / 1.34) n^(-1/5)

    Silverman (1986), Density Estimation for Statistics and Data Analysis.
    """
    high = max(high, low + 1e-3)  # values that are all alike still need bins
    counts, edges = np.histogram(values, DENSITY_BINS, (low, high))
    bin_width = edges[1] - edges[0]
    centres = edges[:-1] + bin_width / 2
    interquartile = np.ptp(np.percentile(values, [25, 75]))
    bandwidth = 0.9 * min(values.std(), interquartile / 1.34) * len(values) ** -0.2
    histogram = counts / len(values) / bin_width
    bandwidth_bins = max(bandwidth / bin_width, 0.5)  # the filter cannot take a width of 0
    return centres, ndimage.gaussian_filter1d(histogram, bandwidth_bins)


def summarise(increase: NDArray[np.floating]) -> IncreaseSummary:
    if len(increase) == 0:
        return IncreaseSummary()
    values = increase.astype(float)
    low, median, high = np.percentile(values, PERCENTILES).tolist()
    # The upper tail is long, and would leave few bins for the peak.
    places, heights = density(values, values.min(), high)
    return IncreaseSummary(
        mean=float(values.mean()),
        median=median,
        mode=float(places[heights.argmax()]),
        low=low,
        high=high,
    )
