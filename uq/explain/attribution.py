"""What a fitted model leans on, judged on rows that it has not seen."""

import threading
from typing import Any

import numpy as np

from hemosim.network import Array
from uq.explain.classifiers import Predict
from uq.explain.scores import auc

SHUFFLES = 3
BACKGROUND = 10  # training rows that stand in for a feature that SHAP hides
LIME_SAMPLES = 500
_shap_turn = threading.Lock()  # shap draws from NumPy's global generator


def permutation(predict: Predict, values: Array, outcome: Any, seed: int) -> Array:
    """The AUC lost when each feature is shuffled. All shuffles of a block of features are one batch."""
    random, (rows, features) = np.random.default_rng(seed), values.shape
    scores = []
    for block in np.array_split(np.arange(features), -(-rows * features**2 // 10**6)):
        shuffled = np.tile(values, (len(block), SHUFFLES, 1, 1))
        for place, feature in enumerate(block):
            shuffled[place, :, :, feature] = random.permuted(shuffled[place, :, :, feature], axis=1)
        if len(block):
            scores.append(
                predict(shuffled.reshape(-1, features)).reshape(len(block), SHUFFLES, rows)
            )
    return np.asarray(
        auc(outcome, predict(values)) - auc(outcome, np.concatenate(scores)).mean(axis=1)
    )


def shap_values(predict: Predict, train: Array, values: Array, seed: int) -> Array:
    """(row, feature): each feature's part in the row's predicted chance.

    By Kernel SHAP. The permutation method is no more accurate, and compiles for seconds in each process.
    """
    background = np.random.default_rng(seed).permutation(train)[:BACKGROUND]
    coalitions = 4 * values.shape[1] + 32
    with _shap_turn:
        import shap

        np.random.seed(seed)
        explainer = shap.KernelExplainer(predict, background)
        return np.asarray(
            explainer.shap_values(values, nsamples=coalitions, l1_reg=False, silent=True)
        )


def lime_slopes(
    predict: Predict, train: Array, values: Array, categories: list[int], seed: int
) -> Array:
    """(row, feature): the local slope for one SD; for a category, the effect of having the row's own."""
    from lime.lime_tabular import LimeTabularExplainer

    explainer = LimeTabularExplainer(
        train,
        mode="regression",
        categorical_features=categories,
        discretize_continuous=False,
        sample_around_instance=True,
        feature_selection="none",
        random_state=seed,
    )
    slopes = np.zeros(values.shape)
    for row, found in zip(values, slopes, strict=True):
        for feature, slope in explainer.explain_instance(
            row, predict, num_samples=LIME_SAMPLES
        ).as_map()[1]:
            found[feature] = slope
    return slopes
