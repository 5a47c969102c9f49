"""How well a cohort's predictions agree with what was observed. All intervals are of 95 %."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hemosim.network import Array
from uq.intervals import LOWER, UPPER, clopper_pearson
from uq.patients.report.cohort_rows import AssessedRow
from uq.patients.surgery import THRESHOLD_PERCENT

CUT_OFF = 0.1  # about the published rate. It is fixed, as one fitted to the cohort would flatter it
Z = float(special.ndtri(UPPER))
AUC_STEPS = 10_000

Events = NDArray[np.bool_]


class Estimate(NamedTuple):
    """Without an interval where there are too few patients for one."""

    value: float
    low: float | None = None
    high: float | None = None


def share(count: int, total: int) -> Estimate | None:
    return Estimate(count / total, *clopper_pearson(count, total)) if total else None


def mean(values: Array) -> Estimate:
    """With Student's interval."""
    count = len(values)
    centre = float(values.mean())
    if count < 2:
        return Estimate(centre)
    half_width = float(special.stdtrit(count - 1, UPPER) * values.std(ddof=1) / np.sqrt(count))
    return Estimate(centre, centre - half_width, centre + half_width)


def auc(events: Events, chances: Array) -> Estimate | None:
    """The Mann-Whitney statistic, with a score interval: all A within Z sqrt(V(A)) of it.

        V(A) = A (1 - A) (1 + (N - 1) ((1 - A) / (2 - A) + A / (1 + A))) / (m n),  N = (m + n) / 2

    for m patients with the event and n without. Unlike DeLong's, it keeps a width where the two are
    wholly separate. Newcombe (2006), doi:10.1002/sim.2324.
    """
    positives = chances[events]
    negatives = np.sort(chances[~events])
    pairs = len(positives) * len(negatives)
    if not pairs:
        return None
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    value = float((below + not_above).sum() / (2 * pairs))  # a tie counts half
    areas = np.append(np.linspace(0, 1, AUC_STEPS + 1), value)
    overlap = (1 - areas) / (2 - areas) + areas / (1 + areas)
    variance = areas * (1 - areas) * (1 + (len(events) / 2 - 1) * overlap) / pairs
    plausible = areas[(areas - value) ** 2 <= Z**2 * variance]
    return Estimate(value, float(plausible.min()), float(plausible.max()))


def brier(events: Events, chances: Array) -> Estimate:
    """The mean squared error of the chances.

    A small cohort may hold none of the rare, large errors, so a plain bootstrap is too sure. Each end
    is that of a Bayesian bootstrap with one more patient, whose error is 0 or 1. For errors that
    are all 0 or 1, this is Clopper and Pearson's interval.
    """
    losses = (chances - events) ** 2
    low = _bootstrap_quantile(np.append(losses, 0.0), LOWER)
    high = _bootstrap_quantile(np.append(losses, 1.0), UPPER)
    return Estimate(float(losses.mean()), low, high)


def _bootstrap_quantile(values: Array, level: float) -> float:
    """Of their mean under flat Dirichlet weights, by the beta distribution with its two moments."""
    centre = float(values.mean())
    variance = float(values.var()) / (len(values) + 1)
    if variance < 1e-18:
        return centre
    size = centre * (1 - centre) / variance - 1
    return float(special.betaincinv(size * centre, size * (1 - centre), level))


@dataclass(frozen=True)
class Increases:
    """Observed increases beside the predicted medians and ranges. Errors are in percentage points."""

    ids: list[str]
    observed: Array
    median: Array
    low: Array
    high: Array

    @property
    def errors(self) -> Array:
        return self.median - self.observed

    @property
    def bias(self) -> Estimate:
        return mean(self.errors)

    @property
    def mean_absolute_error(self) -> float:
        return float(np.abs(self.errors).mean())

    @property
    def limits(self) -> tuple[float, float] | None:
        """Of agreement: the bias +- 1.96 SD of the errors."""
        if len(self.ids) < 2:
            return None
        half_width = Z * float(self.errors.std(ddof=1))
        return self.bias.value - half_width, self.bias.value + half_width

    @property
    def covered(self) -> int:
        return int(((self.low <= self.observed) & (self.observed <= self.high)).sum())

    @property
    def coverage(self) -> Estimate | None:
        return share(self.covered, len(self.ids))


class TwoByTwo(NamedTuple):
    """Positive is a chance of CUT_OFF or more."""

    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int

    @property
    def sensitivity(self) -> Estimate | None:
        return share(self.true_positive, self.true_positive + self.false_negative)

    @property
    def specificity(self) -> Estimate | None:
        return share(self.true_negative, self.true_negative + self.false_positive)

    @property
    def positive_predictive_value(self) -> Estimate | None:
        return share(self.true_positive, self.true_positive + self.false_positive)

    @property
    def negative_predictive_value(self) -> Estimate | None:
        return share(self.true_negative, self.true_negative + self.false_negative)


@dataclass(frozen=True)
class Outcomes:
    """Whether hyperperfusion was observed, beside its predicted chance.

    derived  how many had no outcome, and so go by their observed increase
    at_odds  those whose outcome, which counts, is not what their observed increase says
    """

    ids: list[str]
    events: Events
    chances: Array
    derived: int
    at_odds: list[str]

    @property
    def event_count(self) -> int:
        return int(self.events.sum())

    @property
    def expected(self) -> float:
        return float(self.chances.sum())

    @property
    def table(self) -> TwoByTwo:
        positive = self.chances >= CUT_OFF
        cells = [
            said & seen for said in (positive, ~positive) for seen in (self.events, ~self.events)
        ]
        return TwoByTwo(*(int(cell.sum()) for cell in cells))

    @property
    def auc(self) -> Estimate | None:
        return auc(self.events, self.chances)

    @property
    def brier(self) -> Estimate:
        return brier(self.events, self.chances)

    @property
    def brier_of_rate(self) -> float:
        """If every patient were given the cohort's own rate."""
        return float(self.events.var())


def event_of(row: AssessedRow) -> bool | None:
    return _doubled(row) if row.outcome is None else row.outcome == "yes"


def _doubled(row: AssessedRow) -> bool | None:
    increase = row.observed_increase_percent
    return None if increase is None else increase > THRESHOLD_PERCENT


def increases_of(rows: Sequence[AssessedRow]) -> Increases | None:
    known = [row for row in rows if row.trusted and row.observed_increase_percent is not None]
    if not known:
        return None
    return Increases(
        ids=[row.id for row in known],
        observed=np.array([row.observed_increase_percent for row in known]),
        median=np.array([row.median_increase_percent for row in known]),
        low=np.array([row.low_increase_percent for row in known]),
        high=np.array([row.high_increase_percent for row in known]),
    )


def outcomes_of(rows: Sequence[AssessedRow]) -> Outcomes | None:
    known = [row for row in rows if row.trusted and event_of(row) is not None]
    if not known:
        return None
    return Outcomes(
        ids=[row.id for row in known],
        events=np.array([event_of(row) for row in known]),
        chances=np.array([row.probability for row in known]),
        derived=sum(row.outcome is None for row in known),
        at_odds=[row.id for row in known if _doubled(row) not in (None, event_of(row))],
    )
