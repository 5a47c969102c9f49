"""The six classifiers. Imputation, scaling and tuning see the training rows alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from hemosim.network import Array
from uq.explain.data import Cohort, Rows, folds_of
from uq.explain.scores import auc

INNER_FOLDS = 3
TREES = 150

Predict = Callable[[Array], Array]  # the chance of the outcome, were both classes equally common


def forest(x: Any, y: Any, seed: int, trees: int) -> Any:
    return RandomForestClassifier(
        trees, min_samples_leaf=2, class_weight="balanced", random_state=seed
    ).fit(x, y)


def _probability(model: Any) -> Predict:
    return lambda x: np.asarray(model.predict_proba(x)[:, 1])


def _logistic(x: Array, y: Any, seed: int, strength: float) -> Predict:
    return _probability(
        LogisticRegression(C=strength, class_weight="balanced", solver="newton-cholesky").fit(x, y)
    )


def _svm(x: Array, y: Any, seed: int, setting: tuple[float, float]) -> Predict:
    model = SVC(C=setting[0], gamma=setting[1] / x.shape[1], class_weight="balanced").fit(x, y)
    return lambda new: np.asarray(expit(2 * model.decision_function(new)))


def _forest(x: Array, y: Any, seed: int, _: None) -> Predict:
    return _probability(forest(x, y, seed, TREES))


def _xgboost(x: Array, y: Any, seed: int, depth: int) -> Predict:
    import xgboost

    settings = {
        "objective": "binary:logistic",
        "max_depth": depth,
        "eta": 0.1,
        "subsample": 0.8,
        "colsample_bytree": 0.7,
    }
    data = xgboost.DMatrix(x, y, weight=compute_sample_weight("balanced", y), nthread=1)
    model = xgboost.train(settings | {"seed": seed, "nthread": 1, "max_bin": 64}, data, 60)
    return lambda new: np.asarray(model.inplace_predict(new), float)


def _mlp(x: Array, y: Any, seed: int, penalty: float) -> Predict:
    model = MLPClassifier(
        (16,), "tanh", alpha=penalty, solver="lbfgs", tol=1e-3, max_iter=5000, random_state=seed
    )
    return _probability(model.fit(x, y, sample_weight=compute_sample_weight("balanced", y)))


def _bart(x: Array, y: Any, seed: int, _: None) -> Predict:
    from stochtree import BARTModel, OutcomeModel

    model = BARTModel()
    general = {
        "outcome_model": OutcomeModel("binary", "probit"),
        "sample_sigma2_global": False,
        "keep_every": 4,
    }
    model.sample(
        x,
        y,
        num_gfr=5,
        num_burnin=30,
        num_mcmc=30,
        general_params=general | {"random_seed": seed, "num_threads": 1},
        mean_forest_params={"num_trees": 50},
    )

    def predict(new: Array) -> Array:
        chance = model.predict(
            np.array(new, order="C"), type="mean", terms="y_hat", scale="probability"
        )
        # A probit BART takes no weights, so the odds are corrected for the prevalence instead.
        return np.asarray(expit(logit(chance) - logit(y.mean())))

    return predict


# How each is fitted, and the settings that inner cross-validation chooses between.
MODELS: dict[str, tuple[Callable[..., Predict], Sequence[Any]]] = {
    "logistic": (_logistic, [0.01, 0.1, 1.0, 10.0]),
    "svm": (_svm, [(cost, width) for cost in (1.0, 10.0) for width in (0.3, 1.0)]),
    "forest": (_forest, [None]),
    "xgboost": (_xgboost, [2, 4]),
    "mlp": (_mlp, [1.0, 10.0]),
    "bart": (_bart, [None]),
}


@dataclass(frozen=True)
class Preparation:
    """Fills gaps, and turns features into columns: scaled numbers, and one for each category."""

    fill: Array
    columns: list[int]
    levels: dict[int, list[str]]
    scaler: Any

    @classmethod
    def fit(
        cls, cohort: Cohort, train: Rows, columns: Sequence[int] | None = None
    ) -> "Preparation":
        columns = list(range(len(cohort.features)) if columns is None else columns)
        fills = [
            SimpleImputer(strategy=strategy, keep_empty_features=True)
            .fit(cohort.values[train])
            .statistics_
            for strategy in ("most_frequent", "median")
        ]
        fill = np.where(np.isin(np.arange(len(cohort.features)), list(cohort.levels)), *fills)
        prepared = cls(fill, columns, cohort.levels, StandardScaler())
        prepared.scaler.fit(prepared.filled(cohort.values[train]))
        return prepared

    def filled(self, values: Array) -> Array:
        return np.where(np.isnan(values), self.fill, values)

    def owners(self) -> Any:
        """The feature behind each prepared column."""
        numbers = [column for column in self.columns if column not in self.levels]
        return np.array(numbers + [c for c in self.columns for _ in self.levels.get(c, ())])

    def __call__(self, values: Array) -> Array:
        values = self.filled(values)
        numbers = [column for column in self.columns if column not in self.levels]
        scaled = ((values - self.scaler.mean_) / self.scaler.scale_)[:, numbers]
        indicators = [
            values[:, [c]] == np.arange(len(self.levels[c]))
            for c in self.columns
            if c in self.levels
        ]
        return np.hstack([scaled, *indicators])


def fit(name: str, cohort: Cohort, train: Rows, prepare: Preparation, seed: int) -> Predict:
    """A function of the features as they stand in the cohort."""
    x, y, (fitter, settings) = prepare(cohort.values[train]), cohort.outcome[train], MODELS[name]
    best = settings[0]
    if len(settings) > 1:
        inner = [
            (a, b)
            for a, b in folds_of(y, cohort.patients[train], INNER_FOLDS, seed)
            if np.ptp(y[a]) and np.ptp(y[b])
        ]
        best = max(
            settings,
            key=lambda each: sum(auc(y[b], fitter(x[a], y[a], seed, each)(x[b])) for a, b in inner),
        )
    predict = fitter(x, y, seed, best)
    return lambda values: predict(prepare(values))
