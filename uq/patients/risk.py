"""From draws of the flow increase to the chance that flow doubles, and its distribution."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hemosim.network import Array
from uq import intervals, sampling
from uq.patients.result import IncreaseSummary, Risk, Scenario
from uq.patients.surgery import THRESHOLD_PERCENT

FEW_EVENTS = 100  # chosen: below this, the scatter between scrambles is too rough for an interval
PERCENTILES = (2.5, 50, 97.5)  # the median, and the central 95 % about it
DENSITY_BINS = 1024  # chosen: finer than a figure shows


def risk(
    increase: NDArray[np.floating], matched: NDArray[np.bool_], scrambled: bool, worth: float = 1.0
) -> Risk:
    """`worth` is the share of an independent draw that each counts for."""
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
        interval = intervals.clopper_pearson(worth * events, worth * trials)
    return Risk(events / trials, interval, events, trials, bounds)


def scenario(
    increase: NDArray[np.floating], matched: NDArray[np.bool_], scrambled: bool, worth: float = 1.0
) -> Scenario:
    chance = risk(increase, matched, scrambled, worth)
    median = float(np.median(increase[matched])) if chance.matched else None
    return Scenario(**vars(chance), median_increase_percent=median, draws=len(matched))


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
