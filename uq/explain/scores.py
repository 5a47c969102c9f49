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
CHANCE = 0.5  # the AUC of guessing
CROSS_VALIDATION_INFLATION = 2.0  # see p_value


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


def delong_terms(outcome: Any, scores: Array) -> Array:
    """Each row's part in the error of an AUC (DeLong et al. 1988, doi:10.2307/2531595).

        AUC - E[AUC] = sum over rows of (V - AUC) / n

    V  the share of the other class that the row is ranked rightly against, a tie counting half
    n  the size of the row's own class
    """
    ranks = stats.rankdata(scores)
    terms = np.empty(len(scores))
    for own, sign in ((outcome == 1, 1), (outcome == 0, -1)):
        below = (ranks[own] - stats.rankdata(scores[own])) / (~own).sum()
        terms[own] = sign * (below - below.mean()) / np.sqrt(own.sum() * (own.sum() - 1))
    return terms


def p_value(difference: float, terms: Array, patients: Any) -> float:
    """Two-sided, for a difference in AUC between held-out scores, from its DeLong terms.

    A patient's rows count as one observation (Obuchowski 1997, doi:10.2307/2533958). DeLong's
    variance is then doubled: in cross-validation each pair of patients meets twice, as either is
    tested on a model that the other trained, and where there is no signal the two meetings agree.
    """
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], terms)
    variance = CROSS_VALIDATION_INFLATION * (by_patient**2).sum()
    if variance == 0:
        return float(difference == 0)
    return float(2 * stats.t.sf(abs(difference) / np.sqrt(variance), len(by_patient) - 1))


def compare(outcome: Any, first: Array, second: Array, patients: Any) -> tuple[float, float, float]:
    """Two AUCs of held-out scores on the same rows, and the p of their difference."""
    areas = auc(outcome, np.array([first, second])).tolist()
    terms = delong_terms(outcome, first) - delong_terms(outcome, second)
    # On noise a held-out AUC falls far below a half, as holding a row out tilts the training set
    # against it. That says only that there is no skill, so it counts as a half.
    difference = max(areas[0], CHANCE) - max(areas[1], CHANCE)
    return areas[0], areas[1], p_value(difference, terms, patients)
