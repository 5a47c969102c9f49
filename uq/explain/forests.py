"""Ranking and selecting features with a random forest, after the perfusion study in docs/explain.md."""

from typing import TypedDict

import numpy as np

from hemosim.network import Array
from uq.explain import classifiers
from uq.explain.classifiers import Preparation
from uq.explain.data import Cohort, Rows

# All of these are chosen.
TREES = 300  # more than for prediction, as an importance is noisier than a vote
KEEP_ABOVE = 0.1  # elimination ends once every importance is above this
DROP_SHARE = 0.1
SIZES = (1, 2, 3, 4, 6, 8, 12)  # the k of `best_k`


class Elimination(TypedDict):
    importance: list[float]  # of every feature, before any is dropped
    kept: list[int]  # most important first


def out_of_bag_importance(cohort: Cohort, train: Rows, features: list[int], seed: int) -> Array:
    """For each of `features`, mean(d) / SD(d) over the trees (Breiman 2001, doi:10.1023/A:1010933404324).

    d is the rise in a tree's error, on the rows that it was not grown on, when the feature is shuffled.
    """
    random = np.random.default_rng(seed)
    prepare = Preparation.fit(cohort, train, features)
    x = prepare(cohort.values[train]).astype(np.float32)  # as a tree needs its unchecked input
    y = cohort.outcome[train]
    forest = classifiers.forest(x, y, seed, TREES)
    # (feature, 1, column). The columns of a category are shuffled together.
    belongs = prepare.feature_of_column() == np.array(features)[:, None, None]
    rises = []
    for tree, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(np.arange(len(y)), bag)
        if not len(unseen):
            continue
        intact = x[unseen]
        shuffled = np.where(belongs, x[random.permutation(unseen)], intact)
        # One call for the intact rows and every feature's shuffled copy of them.
        copies = np.concatenate([intact[None], shuffled])
        batch = copies.reshape(-1, x.shape[1])
        predicted = tree.predict(batch, check_input=False).reshape(-1, len(unseen))
        errors = (predicted != y[unseen]).mean(axis=1)
        rises.append(errors[1:] - errors[0])
    sd = np.maximum(np.std(rises, axis=0), 1e-12)  # it is 0 for a feature that no tree uses
    return np.asarray(np.mean(rises, axis=0) / sd)


def elimination(cohort: Cohort, seed: int) -> Elimination:
    """Drop the least important tenth, again and again. It uses every row, so it is no test."""
    features = list(range(len(cohort.features)))
    rows = np.arange(len(cohort.outcome))
    importance = out_of_bag_importance(cohort, rows, features, seed)
    initial_importance = importance.tolist()
    while importance.min() <= KEEP_ABOVE and len(features) > 1:
        dropped = max(round(DROP_SHARE * len(features)), 1)
        survivors = np.argsort(importance)[dropped:]
        features = sorted(features[index] for index in survivors)
        importance = out_of_bag_importance(cohort, rows, features, seed)
    kept = [features[index] for index in np.argsort(-importance)]
    return Elimination(importance=initial_importance, kept=kept)


def best_k(cohort: Cohort, train: Rows, test: Rows, seed: int) -> dict[str, list[float]]:
    """Test scores of forests on the k features that the training rows rank highest."""
    features = list(range(len(cohort.features)))
    importance = out_of_bag_importance(cohort, train, features, seed)
    ranking = np.argsort(-importance).tolist()
    # The keys are text, as they would be after a trip through JSON.
    return {
        str(k): classifiers.held_out_scores("forest", cohort, ranking[:k], train, test, seed)
        for k in SIZES
        if k <= len(ranking)
    }
