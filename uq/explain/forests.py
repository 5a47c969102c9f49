"""Ranking and selecting features with a random forest, after the perfusion study in docs/explain.md."""

from typing import Any

import numpy as np

from hemosim.network import Array
from uq.explain import classifiers
from uq.explain.classifiers import Preparation
from uq.explain.data import Cohort, Rows

TREES = 300
KEEP_ABOVE = 0.1  # elimination ends once every importance is above this
DROP_SHARE = 0.1
SIZES = (1, 2, 3, 4, 6, 8, 12)


def out_of_bag_importance(cohort: Cohort, train: Rows, columns: list[int], seed: int) -> Array:
    """For each of `columns`: the rise in a tree's out-of-bag error when the feature is shuffled, as
    its mean over the trees divided by its SD."""
    prepare, y, random = (
        Preparation.fit(cohort, train, columns),
        cohort.outcome[train],
        np.random.default_rng(seed),
    )
    x = prepare(cohort.values[train]).astype(np.float32)
    forest, owned = (
        classifiers.forest(x, y, seed, TREES),
        prepare.owners() == np.array(columns)[:, None],
    )
    rises = []
    for tree, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        if len(out := np.setdiff1d(np.arange(len(y)), bag)):
            shuffled = np.where(owned[:, None, :], x[random.permutation(out)], x[out])
            batch = np.concatenate([x[out][None], shuffled]).reshape(-1, x.shape[1])
            errors = (tree.predict(batch, check_input=False).reshape(-1, len(out)) != y[out]).mean(
                axis=1
            )
            rises.append(errors[1:] - errors[0])
    return np.asarray(np.mean(rises, axis=0) / np.maximum(np.std(rises, axis=0), 1e-12))


def elimination(cohort: Cohort, seed: int) -> dict[str, Any]:
    """Drop the least important tenth, again and again. It uses every row, so it is no test."""
    columns, everyone = list(range(len(cohort.features))), np.arange(len(cohort.outcome))
    first = importance = out_of_bag_importance(cohort, everyone, columns, seed)
    while importance.min() <= KEEP_ABOVE and len(columns) > 1:
        dropped = max(round(DROP_SHARE * len(columns)), 1)
        columns = sorted(columns[i] for i in np.argsort(importance)[dropped:])
        importance = out_of_bag_importance(cohort, everyone, columns, seed)
    return {"importance": first.tolist(), "kept": [columns[i] for i in np.argsort(-importance)]}


def best_k(cohort: Cohort, train: Rows, test: Rows, seed: int) -> dict[str, list[float]]:
    """Test scores of forests on the k features that the training rows rank highest."""
    order = np.argsort(
        -out_of_bag_importance(cohort, train, list(range(len(cohort.features))), seed)
    )
    return {
        str(k): classifiers.fit(
            "forest", cohort, train, Preparation.fit(cohort, train, order[:k].tolist()), seed
        )(cohort.values[test]).tolist()
        for k in SIZES
        if k <= len(order)
    }
