"""The work on one split: fitting each model, scoring the test rows and explaining the scores."""

import logging
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Literal, TypedDict

import numpy as np

from hemosim.errors import InputError
from hemosim.io.cells import normal_key
from uq.explain import attribution, classifiers, forests
from uq.explain.classifiers import Preparation
from uq.explain.data import Cohort, Rows

logger = logging.getLogger(__name__)

EXPLAINED_ROWS = 15  # of a test set; chosen, as SHAP and LIME are slow


Method = Literal["permutation", "shap", "lime"]
METHODS: tuple[Method, ...] = ("permutation", "shap", "lime")
ScoreKind = Literal["scores", "sets", "best_k"]


@dataclass(frozen=True)
class Evaluation:
    """SHAP, LIME and the selection of k features run on the first `folds` splits: one whole round."""

    models: tuple[str, ...]
    feature_sets: dict[str, list[int]]
    folds: int
    seed: int

    @property
    def set_model(self) -> str:
        """The model that feature sets are compared with."""
        return "forest" if "forest" in self.models else self.models[0]


class SplitResult(TypedDict):
    """Plain lists, since it is kept as JSON. What was not run on this split is empty."""

    test: list[int]
    explained: list[int]  # the test rows that SHAP and LIME look at
    # A score for each test row: by model, by feature set, and by number of features.
    scores: dict[str, list[float]]
    sets: dict[str, list[float]]
    best_k: dict[str, list[float]]
    # By model: a value for each feature, or for each explained row and feature.
    permutation: dict[str, list[float]]
    shap: dict[str, list[list[float]]]
    lime: dict[str, list[list[float]]]


def matching_features(cohort: Cohort, name: str, patterns: list[str]) -> list[int]:
    """Those of the feature set `name`, whose patterns may have wildcards."""
    keys = [normal_key(feature) for feature in cohort.features]
    matched: set[int] = set()
    for pattern in patterns:
        wildcard = normal_key(pattern)
        if wildcard in keys:  # a heading like `Size [mm]` does not match itself as a pattern
            matches = {keys.index(wildcard)}
        else:
            matches = {index for index, key in enumerate(keys) if fnmatch(key, wildcard)}
        if not matches:
            raise InputError(f"feature_sets.{name}: no feature matches {pattern}")
        matched |= matches
    return sorted(matched)


def run_split(
    cohort: Cohort, evaluation: Evaluation, number: int, train: Rows, test: Rows
) -> SplitResult:
    # From the split's number, so that the result does not depend on where or when it runs.
    seeds = np.random.default_rng([evaluation.seed, number])
    seed = int(seeds.integers(2**31))
    explained = np.random.default_rng(seed).permutation(test)[:EXPLAINED_ROWS]
    in_first_round = number < evaluation.folds
    result = SplitResult(
        test=test.tolist(),
        explained=explained.tolist(),
        scores={},
        sets={},
        best_k={},
        permutation={},
        shap={},
        lime={},
    )
    prepare = Preparation.fit(cohort, train)
    for model in evaluation.models:
        predict = classifiers.fit(model, cohort, train, prepare, seed)
        _add_scores(result, model, predict, cohort, seed)
        if in_first_round:
            # Neither SHAP nor LIME can work with a missing value.
            background = prepare.filled(cohort.values[train])
            rows = prepare.filled(cohort.values[explained])
            phi = attribution.shap_values(predict, background, rows, seed)
            slopes = attribution.lime_slopes(predict, background, rows, list(cohort.levels), seed)
            result["shap"][model] = phi.tolist()
            result["lime"][model] = slopes.tolist()
    for name, features in evaluation.feature_sets.items():
        result["sets"][name] = classifiers.held_out_scores(
            evaluation.set_model, cohort, features, train, test, seed
        )
    if in_first_round and "forest" in evaluation.models:
        result["best_k"] = forests.best_k(cohort, train, test, seed)
    logger.debug("Split %d: trained on %d rows, tested on %d", number, len(train), len(test))
    return result


def _add_scores(
    result: SplitResult, model: str, predict: classifiers.Predict, cohort: Cohort, seed: int
) -> None:
    """The test rows' scores, and what shuffling each feature costs them."""
    values = cohort.values[result["test"]]
    outcome = cohort.outcome[result["test"]]
    result["scores"][model] = predict(values).tolist()
    if np.ptp(outcome):  # an AUC needs both classes
        auc_lost = attribution.permutation(predict, values, outcome, seed)
        result["permutation"][model] = auc_lost.tolist()
