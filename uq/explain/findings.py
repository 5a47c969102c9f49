"""What all the splits add up to: metrics, comparisons, importances and directions of effect."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hemosim.network import Array
from uq.explain import scores
from uq.explain.data import Cohort, Rows
from uq.explain.evaluation import Evaluation, Method, ScoreKind, SplitResult
from uq.explain.forests import Elimination
from uq.explain.scores import THRESHOLD, Estimate


class Comparison(NamedTuple):
    """A row of comparisons.csv: two models, or one model on two sets of features."""

    first: str
    second: str
    auc_first: float
    auc_second: float
    p: float


class ByRow(NamedTuple):
    """Over the splits that held each row out; NaN if none did."""

    mean_score: Array
    share_misclassified: Array


@dataclass(frozen=True)
class Findings:
    """`elimination` is None unless the forest is among the models."""

    cohort: Cohort
    evaluation: Evaluation
    splits: list[SplitResult]
    elimination: Elimination | None

    def _held_out(self, kind: ScoreKind, name: str) -> list[tuple[Rows, Array]]:
        """The test rows and their scores, for each split that has them."""
        return [
            (np.array(split["test"]), np.array(split[kind][name]))
            for split in self.splits
            if name in split[kind]
        ]

    def metrics(self, name: str, kind: ScoreKind = "scores") -> dict[str, Estimate]:
        """The mean of each metric, and its 95 % interval."""
        outcome = self.cohort.outcome
        held_out = self._held_out(kind, name)
        rows, pooled_scores = _pooled(held_out)
        youden = THRESHOLD
        if np.ptp(outcome[rows]):  # Youden's point needs both classes
            youden = scores.youden_threshold(outcome[rows], pooled_scores)
        by_split = [scores.of_split(outcome[test], chance, youden) for test, chance in held_out]
        by_metric = zip(scores.METRICS, np.array(by_split).T, strict=True)
        return {
            metric: scores.mean_and_interval(values, self.evaluation.folds)
            for metric, values in by_metric
        }

    def by_row(self, name: str, kind: ScoreKind = "scores") -> ByRow:
        rows, chance = _pooled(self._held_out(kind, name))
        count = len(self.cohort.outcome)
        times = np.bincount(rows, minlength=count).astype(float)
        times[times == 0] = np.nan
        wrong = (chance > THRESHOLD) != self.cohort.outcome[rows]
        return ByRow(
            mean_score=np.bincount(rows, chance, count) / times,
            share_misclassified=np.bincount(rows, wrong, count) / times,
        )

    def comparisons(self) -> list[Comparison]:
        """The test for each pair of models, then for each pair of feature sets."""
        set_model = self.evaluation.set_model
        by_model = {name: self.by_row(name).mean_score for name in self.evaluation.models}
        by_set = {
            f"{set_model} on {name}": self.by_row(name, "sets").mean_score
            for name in self.evaluation.feature_sets
        }
        by_set[f"{set_model} on every feature"] = by_model[set_model]

        tested = np.isfinite(by_model[set_model])  # less than a whole round leaves rows out
        outcome = self.cohort.outcome[tested]
        patients = self.cohort.patients[tested]
        if np.bincount(outcome, minlength=2).min() < 2:  # DeLong's variance needs two of each class
            return []
        comparisons = []
        for rivals in (by_model, by_set):
            for a, b in combinations(rivals, 2):
                test = scores.compare(outcome, rivals[a][tested], rivals[b][tested], patients)
                comparisons.append(Comparison(a, b, *test))
        return comparisons

    def _attributions(self, method: Method, model: str) -> list[tuple[Rows, Array]]:
        """The explained rows and the method's values, for each split that has them."""
        return [
            (np.array(split["explained"]), np.array(split[method][model]))
            for split in self.splits
            if model in split[method]
        ]

    def importance(self, method: Method, model: str) -> Array:
        """The mean loss of AUC, or the mean size of the SHAP value or LIME slope, by feature."""
        by_split = [values for _, values in self._attributions(method, model)]
        if not by_split:
            return np.zeros(len(self.cohort.features))
        if method == "permutation":
            return np.asarray(np.mean(by_split, axis=0))
        return np.asarray(np.abs(np.vstack(by_split)).mean(axis=0))

    def total_importance(self, method: Method = "permutation") -> Array:
        """Over all the models."""
        return np.sum([self.importance(method, model) for model in self.evaluation.models], axis=0)

    def ranking(self, method: Method = "permutation") -> list[int]:
        """The features, most important first."""
        return np.argsort(-self.total_importance(method), kind="stable").tolist()

    def dependence(self, model: str) -> tuple[Array, Array]:
        """The features of the explained rows, and their SHAP values."""
        rows, phi = _pooled(self._attributions("shap", model))
        return self.cohort.values[rows], phi

    def share_rising(self, method: Method, model: str, feature: int) -> float | None:
        """The share of splits in which a higher value raises the chance; None where that has no meaning."""
        if feature in self.cohort.levels:
            return None
        trends = []
        for rows, attributions in self._attributions(method, model):
            values = self.cohort.values[rows, feature]
            known = np.isfinite(values)
            if method == "lime":
                trends.append(attributions[:, feature].mean())
            elif known.any():
                # A SHAP value is no slope, so its covariance with the feature gives the direction.
                centred = values[known] - values[known].mean()
                trends.append(centred @ attributions[known, feature])
        rising = [trend > 0 for trend in trends if trend]
        return float(np.mean(rising)) if rising else None


def _pooled(by_split: list[tuple[Rows, Array]]) -> tuple[Rows, Array]:
    rows, values = zip(*by_split, strict=True)
    return np.concatenate(rows), np.concatenate(values)
