"""What a fitted model leans on, on rows that it has not seen: by permutation, SHAP and LIME."""

import math
import threading

import numpy as np

from hemosim.network import Array
from uq.explain.classifiers import Predict
from uq.explain.scores import Integers, auc

# Chosen low for speed: each result is averaged over many rows and splits.
SHUFFLES = 3
BACKGROUND = 10  # training rows that stand in for a feature that SHAP hides
LIME_SAMPLES = 500
BATCH_VALUES = 10**6  # for each shuffle; it bounds the memory

_shap_lock = threading.Lock()  # shap draws from NumPy's global generator


def permutation(predict: Predict, values: Array, outcome: Integers, seed: int) -> Array:
    """The AUC lost when each feature is shuffled (Breiman 2001, doi:10.1023/A:1010933404324)."""
    random = np.random.default_rng(seed)
    rows, features = values.shape
    # A call to a model costs more than its rows, so a whole block of features is one batch.
    batches = min(math.ceil(rows * features**2 / BATCH_VALUES), features)
    shuffled_scores = []
    for block in np.array_split(np.arange(features), batches):
        copies = np.tile(values, (len(block), SHUFFLES, 1, 1))
        for copy, feature in zip(copies, block, strict=True):
            copy[:, :, feature] = random.permuted(copy[:, :, feature], axis=1)
        scores = predict(copies.reshape(-1, features))
        shuffled_scores.append(scores.reshape(len(block), SHUFFLES, rows))
    intact_auc = auc(outcome, predict(values))
    shuffled_auc = auc(outcome, np.concatenate(shuffled_scores))
    return np.asarray(intact_auc - shuffled_auc.mean(axis=1))


def shap_values(predict: Predict, train: Array, values: Array, seed: int) -> Array:
    """(row, feature): the Shapley values phi, for which f(x) = E[f] + sum(phi).

    By Kernel SHAP (Lundberg and Lee 2017, arXiv:1705.07874). The permutation method is no more
    accurate, and compiles for seconds in each process.
    """
    background = np.random.default_rng(seed).permutation(train)[:BACKGROUND]
    coalitions = 4 * values.shape[1] + 32  # chosen: several for each value that is solved for
    with _shap_lock:
        import shap

        np.random.seed(seed)
        explainer = shap.KernelExplainer(predict, background)
        # With no L1 penalty, as that would set most features' values to 0.
        phi = explainer.shap_values(values, nsamples=coalitions, l1_reg=False, silent=True)
    return np.asarray(phi)


def lime_slopes(
    predict: Predict, train: Array, values: Array, categories: list[int], seed: int
) -> Array:
    """(row, feature): the local slope for one SD; for a category, the effect of having the row's own.

    LIME (Ribeiro et al. 2016, arXiv:1602.04938) fits a weighted linear model to samples round a row.
    """
    from lime.lime_tabular import LimeTabularExplainer

    explainer = LimeTabularExplainer(
        train,
        mode="regression",  # of the predicted chance
        categorical_features=categories,
        discretize_continuous=False,  # bins would hide the direction of an effect
        sample_around_instance=True,
        feature_selection="none",
        random_state=seed,
    )
    slopes = np.zeros(values.shape)
    for index, row in enumerate(values):
        explanation = explainer.explain_instance(row, predict, num_samples=LIME_SAMPLES)
        # In a regression, key 1 has the slopes and key 0 their negatives.
        for feature, slope in explanation.as_map()[1]:
            slopes[index, feature] = slope
    return slopes
