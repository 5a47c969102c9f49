"""Drawing a patient's uncertain quantities, and the risk and distribution that follow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special
from scipy.stats import qmc

from hemosim.network import Array
from uq.intervals import clopper_pearson
from uq.patients.surgery import THRESHOLD_PERCENT, Case, Outcomes, mca

SCRAMBLES = 16
FEW_EVENTS = 100  # below this, the spread between scrambles is too rough for an interval
# The paper's rule: add draws until the mean and variance move by less than this share.
RULE_STEP, RULE_CHANGE, RULE_LIMIT = 10_000, 1e-3, 2_000_000


@dataclass(frozen=True)
class Draws:
    """`settled` is False only if the paper's rule was not met within its limit."""

    values: Array
    outcomes: Outcomes
    scrambled: bool
    settled: bool = True


def unit_points(count: int, dimensions: int, seed: int, scrambled: bool) -> Array:
    """Scrambled Sobol points take turns among independent scrambles, so any first part is balanced."""
    if not scrambled:
        return np.random.default_rng(seed).random((count, dimensions))
    each = -(-count // SCRAMBLES)
    points = np.empty((each, SCRAMBLES, dimensions))
    for scramble, generator in enumerate(np.random.default_rng(seed).spawn(SCRAMBLES)):
        points[:, scramble] = qmc.Sobol(dimensions, rng=generator).random_base2(
            (each - 1).bit_length()
        )[:each]
    return points.reshape(each * SCRAMBLES, dimensions)[:count]


def propagate(case: Case, count: int, sampler: str, seed: int, limit: int = RULE_LIMIT) -> Draws:
    uncertainty, scrambled = case.uncertainty, sampler == "sobol"
    values = [uncertainty.values(unit_points(count, len(uncertainty.drawn), seed, scrambled))]
    outcomes, settled = [case.outcomes(values[0])], sampler != "paper"
    while not settled and sum(map(len, values)) + RULE_STEP <= limit:
        points = np.random.default_rng([seed, len(values)]).random(
            (RULE_STEP, len(uncertainty.drawn))
        )
        values.append(uncertainty.values(points))
        outcomes.append(case.outcomes(values[-1]))
        increases = [o.increase[o.matched, mca(case.side)].astype(float) for o in outcomes]
        old, new = np.concatenate(increases[:-1]), np.concatenate(increases)
        settled = len(old) < 2 or all(
            abs(f(new) - f(old)) <= RULE_CHANGE * abs(f(old)) for f in (np.mean, np.var)
        )
    return Draws(np.concatenate(values), Outcomes.joined(outcomes), scrambled, settled)


def risk(increase: NDArray[Any], matched: NDArray[np.bool_], scrambled: bool) -> dict[str, Any]:
    """The share of matched draws above the threshold, with its 95 % sampling interval.

    `bounds` are the shares of all draws if no unmatched one crosses, and if every one does.
    """
    crossed = matched & (increase > THRESHOLD_PERCENT)
    events, trials, total = int(crossed.sum()), int(matched.sum()), len(matched)
    result = {
        "events": events,
        "matched": trials,
        "bounds": [events / total, (events + total - trials) / total],
    }
    if trials == 0:
        return {"probability": None, "interval": None} | result
    probability, interval = events / trials, clopper_pearson(events, trials)
    if scrambled and min(events, trials - events) >= FEW_EVENTS:
        # The scrambles are independent; this is the standard error of a ratio of their sums.
        residuals = np.bincount(np.arange(total) % SCRAMBLES, crossed - probability * matched)
        reach = (
            special.stdtrit(SCRAMBLES - 1, 0.975)
            * residuals.std(ddof=1)
            * np.sqrt(SCRAMBLES)
            / trials
        )
        interval = [max(probability - float(reach), 0.0), min(probability + float(reach), 1.0)]
    return {"probability": probability, "interval": interval} | result


def density(values: NDArray[Any], low: float, high: float) -> tuple[Array, Array]:
    """A Gaussian kernel estimate between `low` and `high`, on a fine histogram (Silverman's width)."""
    counts, edges = np.histogram(values, 1024, (low, max(high, low + 1e-3)))
    quartiles = np.percentile(values, [25, 75])
    width = 0.9 * min(values.std(), np.ptp(quartiles) / 1.34) * len(values) ** -0.2
    step = edges[1] - edges[0]
    return edges[:-1] + step / 2, ndimage.gaussian_filter1d(
        counts / len(values) / step, max(width / step, 0.5)
    )


def distribution(values: NDArray[Any]) -> dict[str, float | None]:
    if len(values) == 0:
        return dict.fromkeys(("mean", "median", "mode", "low", "high"))
    values = values.astype(float)
    low, median, high = np.percentile(values, [2.5, 50, 97.5]).tolist()
    places, heights = density(values, values.min(), high)
    return {
        "mean": float(values.mean()),
        "median": median,
        "mode": float(places[heights.argmax()]),
        "low": low,
        "high": high,
    }
