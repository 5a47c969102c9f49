"""The work on one split, and what all the splits add up to."""

from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import combinations
from typing import Any

import numpy as np

from hemosim.errors import InputError
from hemosim.io.cells import normal_key
from hemosim.network import Array
from uq.explain import attribution, classifiers, forests, scores
from uq.explain.classifiers import Preparation
from uq.explain.data import Cohort, Rows

EXPLAINED_ROWS = 15  # of a test set, by SHAP and LIME
METHODS = ("permutation", "shap", "lime")


@dataclass(frozen=True)
class Evaluation:
    """SHAP, LIME and the selection of k features run on the first `folds` splits: one whole round."""

    models: tuple[str, ...]
    feature_sets: dict[str, list[int]]
    folds: int
    seed: int

    @property
    def judge(self) -> str:
        """The model that feature sets are compared with."""
        return "forest" if "forest" in self.models else self.models[0]


def matching(cohort: Cohort, name: str, patterns: list[str]) -> list[int]:
    keys = [normal_key(feature) for feature in cohort.features]
    for pattern in patterns:
        if not any(fnmatch(key, normal_key(pattern)) for key in keys):
            raise InputError(f"feature_sets.{name}: no feature matches {pattern}")
    return [
        i
        for i, key in enumerate(keys)
        if any(fnmatch(key, normal_key(pattern)) for pattern in patterns)
    ]


def run_split(
    cohort: Cohort, plan: Evaluation, number: int, train: Rows, test: Rows
) -> dict[str, Any]:
    seed = int(np.random.default_rng([plan.seed, number]).integers(2**31))
    prepare, values, outcome = (
        Preparation.fit(cohort, train),
        cohort.values[test],
        cohort.outcome[test],
    )
    known, some = (
        prepare.filled(cohort.values[train]),
        np.random.default_rng(seed).permutation(test)[:EXPLAINED_ROWS],
    )
    result: dict[str, Any] = {
        "test": test.tolist(),
        "explained": some.tolist(),
        "scores": {},
        "sets": {},
    }
    result |= {method: {} for method in METHODS}
    for name in plan.models:
        predict = classifiers.fit(name, cohort, train, prepare, seed)
        result["scores"][name] = predict(values).tolist()
        if np.ptp(outcome):
            result["permutation"][name] = attribution.permutation(
                predict, values, outcome, seed
            ).tolist()
        if number < plan.folds:
            rows = prepare.filled(cohort.values[some])
            result["shap"][name] = attribution.shap_values(predict, known, rows, seed).tolist()
            result["lime"][name] = attribution.lime_slopes(
                predict, known, rows, list(cohort.levels), seed
            ).tolist()
    for name, columns in plan.feature_sets.items():
        predict = classifiers.fit(
            plan.judge, cohort, train, Preparation.fit(cohort, train, columns), seed
        )
        result["sets"][name] = predict(values).tolist()
    if number < plan.folds and "forest" in plan.models:
        result["best_k"] = forests.best_k(cohort, train, test, seed)
    return result


@dataclass(frozen=True)
class Findings:
    """`splits` are the results of `run_split`, and `forest` that of `forests.elimination`."""

    cohort: Cohort
    plan: Evaluation
    splits: list[dict[str, Any]]
    forest: dict[str, Any] | None

    def _tests(self, kind: str, name: str) -> list[tuple[Any, Array]]:
        return [
            (np.array(split["test"]), np.array(split[kind][name]))
            for split in self.splits
            if kind in split
        ]

    def metrics(self, name: str, kind: str = "scores") -> dict[str, list[float | None]]:
        """The mean of each metric, and its 95 % interval."""
        tests, outcome = self._tests(kind, name), self.cohort.outcome
        rows, pooled = map(np.concatenate, zip(*tests, strict=True))
        youden = scores.youden_threshold(outcome[rows], pooled) if np.ptp(outcome[rows]) else 0.5
        table = np.array([scores.of_split(outcome[test], found, youden) for test, found in tests])
        return {
            metric: scores.mean_and_interval(column, self.plan.folds)
            for metric, column in zip(scores.METRICS, table.T, strict=True)
        }

    def by_row(self, name: str, kind: str = "scores") -> tuple[Array, Array]:
        """Each row's mean held-out score, and how often it was misclassified; NaN if never held out."""
        rows, found = map(np.concatenate, zip(*self._tests(kind, name), strict=True))
        count = len(self.cohort.outcome)
        times = np.bincount(rows, minlength=count).astype(float)
        times[times == 0] = np.nan
        wrong = (found > 0.5) != self.cohort.outcome[rows]
        return np.bincount(rows, found, count) / times, np.bincount(rows, wrong, count) / times

    def comparisons(self) -> list[list[Any]]:
        """The test for each pair of models, then of feature sets: names, AUCs and p."""
        models = {name: self.by_row(name)[0] for name in self.plan.models}
        sets = {
            f"{self.plan.judge} on {name}": self.by_row(name, "sets")[0]
            for name in self.plan.feature_sets
        }
        sets[f"{self.plan.judge} on every feature"] = models[self.plan.judge]
        held = np.isfinite(models[self.plan.judge])
        outcome = self.cohort.outcome[held]
        patients = self.cohort.patients[held]
        if np.bincount(outcome, minlength=2).min() < 2:
            return []
        return [
            [a, b, *scores.compare(outcome, group[a][held], group[b][held], patients)]
            for group in (models, sets)
            for a, b in combinations(group, 2)
        ]

    def _parts(self, method: str, model: str) -> list[tuple[Any, Array]]:
        return [
            (split["explained"], np.array(split[method][model]))
            for split in self.splits
            if model in split[method]
        ]

    def importance(self, method: str, model: str) -> Array:
        """The mean loss of AUC, or the mean size of the SHAP value or LIME slope, by feature."""
        parts = [part for _, part in self._parts(method, model)] or [
            np.zeros(len(self.cohort.features))
        ]
        return np.asarray(
            np.mean(parts, axis=0)
            if method == "permutation"
            else np.abs(np.vstack(parts)).mean(axis=0)
        )

    def ranking(self, method: str = "permutation") -> list[int]:
        return np.argsort(
            -sum(self.importance(method, model) for model in self.plan.models), kind="stable"
        ).tolist()

    def dependence(self, model: str) -> tuple[Array, Array]:
        """The features of the explained rows, and their SHAP values."""
        rows, parts = zip(*self._parts("shap", model), strict=True)
        return self.cohort.values[np.concatenate(rows)], np.vstack(parts)

    def rising(self, method: str, model: str, feature: int) -> float | None:
        """The share of splits in which a higher value raises the chance; None where that has no meaning."""
        if feature in self.cohort.levels:
            return None
        signs = []
        for rows, part in self._parts(method, model):
            values = self.cohort.values[rows, feature]
            known = np.isfinite(values)
            if method == "lime":
                signs.append(np.sign(part[:, feature].mean()))
            elif known.any():
                signs.append(np.sign((values[known] - values[known].mean()) @ part[known, feature]))
        signs = [sign for sign in signs if sign]
        return float(np.mean(np.array(signs) > 0)) if signs else None
