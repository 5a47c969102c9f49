"""How good predictions are, how sure that is, and whether two sets of them differ."""

from typing import Any

import numpy as np
from scipy import stats

from hemosim.network import Array

METRICS = [
    "auc",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "youden_sensitivity",
    "youden_specificity",
]


def auc(outcome: Any, scores: Array) -> Any:
    """The Mann-Whitney statistic, along the last axis of `scores`; NaN with one class only."""
    yes, no = int(outcome.sum()), int((1 - outcome).sum())
    if not (yes and no):
        return np.full(scores.shape[:-1], np.nan)
    return (stats.rankdata(scores, axis=-1) @ outcome - yes * (yes + 1) / 2) / (yes * no)


def youden_threshold(outcome: Any, scores: Array) -> float:
    """The score from which on to say yes, for the largest sum of sensitivity and specificity."""
    candidates = np.unique(scores)
    below = [
        np.searchsorted(np.sort(scores[outcome == value]), candidates) / np.sum(outcome == value)
        for value in (0, 1)
    ]
    return float(candidates[np.argmax(below[0] - below[1])])


def of_split(outcome: Any, scores: Array, youden: float) -> list[float]:
    """The METRICS of one test set. Those that it leaves undefined are NaN."""
    yes, said, at_youden = outcome == 1, scores > 0.5, scores >= youden

    def share(hits: Any) -> float:
        return float(hits.mean()) if len(hits) else np.nan

    recall, positives = share(said[yes]), int(said.sum() + yes.sum())
    return [
        float(auc(outcome, scores)),
        share(said == yes),
        (recall + share(~said[~yes])) / 2,
        share(yes[said]),
        recall,
        2 * (said & yes).sum() / positives if positives else np.nan,
        share(at_youden[yes]),
        share(~at_youden[~yes]),
    ]


def mean_and_interval(values: Any, folds: int) -> list[float | None]:
    """Over splits whose training sets overlap, with the variance of Nadeau and Bengio (2003)."""
    values = np.array(values, float)
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return [float(values[0]) if len(values) else None, None, None]
    spread = np.sqrt((1 / len(values) + 1 / (folds - 1)) * values.var(ddof=1))
    reach = stats.t.ppf(0.975, len(values) - 1) * spread
    return [
        float(values.mean()),
        float(max(values.mean() - reach, 0)),
        float(min(values.mean() + reach, 1)),
    ]


def delong(outcome: Any, first: Array, second: Array) -> tuple[float, float, float]:
    """Two AUCs on the same rows, and the two-sided p of their difference (DeLong et al. 1988)."""
    scores, yes = np.array([first, second]), outcome == 1
    ranks = stats.rankdata(scores, axis=1)
    # For each row, the share of the other class that scores lower; for the noes, ranked the same
    # way.
    placements = [
        (ranks[:, rows] - stats.rankdata(scores[:, rows], axis=1)) / (~rows).sum()
        for rows in (yes, ~yes)
    ]
    variance = sum(np.var(each[0] - each[1], ddof=1) / each.shape[1] for each in placements)
    a, b = placements[0].mean(axis=1).tolist()
    return (
        a,
        b,
        float(2 * stats.norm.sf(abs(a - b) / np.sqrt(variance))) if variance > 0 else float(a == b),
    )
