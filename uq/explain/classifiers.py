"""The six classifiers. Imputation, scaling and tuning see the training rows alone.

Their settings are chosen for cohorts of tens to hundreds of rows, on which a large model overfits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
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
from uq.explain.scores import Integers, auc

INNER_FOLDS = 3  # few, so that each still holds some of the rarer class
TREES = 150

Predict = Callable[[Array], Array]  # the chance of the outcome, were both classes equally common
Fitter = Callable[[Array, Integers, int], Predict]  # from prepared columns, the outcome and a seed


def forest(x: NDArray[np.floating], y: Integers, seed: int, trees: int) -> RandomForestClassifier:
    model = RandomForestClassifier(
        trees, min_samples_leaf=2, class_weight="balanced", random_state=seed
    )
    return model.fit(x, y)


def _probability(model: LogisticRegression | RandomForestClassifier | MLPClassifier) -> Predict:
    return lambda x: np.asarray(model.predict_proba(x)[:, 1])


def _logistic(x: Array, y: Integers, seed: int, cost: float) -> Predict:
    model = LogisticRegression(C=cost, class_weight="balanced", solver="newton-cholesky")
    return _probability(model.fit(x, y))


def _svm(x: Array, y: Integers, seed: int, cost: float, sharpness: float) -> Predict:
    # The squared distance between rows grows with the number of columns.
    model = SVC(C=cost, gamma=sharpness / x.shape[1], class_weight="balanced")
    model.fit(x, y)
    # A fixed sigmoid keeps the ranking. Fitting one would need a cross-validation of its own.
    return lambda new: np.asarray(expit(2 * model.decision_function(new)))


def _forest(x: Array, y: Integers, seed: int) -> Predict:
    return _probability(forest(x, y, seed, TREES))


def _xgboost(x: Array, y: Integers, seed: int, depth: int) -> Predict:
    import xgboost

    settings = {
        "objective": "binary:logistic",
        "max_depth": depth,
        "eta": 0.1,
        "subsample": 0.8,
        "colsample_bytree": 0.7,
        "max_bin": 64,
        "seed": seed,
        "nthread": 1,  # the splits already run side by side
    }
    weights = compute_sample_weight("balanced", y)
    data = xgboost.DMatrix(x, y, weight=weights, nthread=1)
    model = xgboost.train(settings, data, num_boost_round=60)
    return lambda new: np.asarray(model.inplace_predict(new), float)


def _mlp(x: Array, y: Integers, seed: int, penalty: float) -> Predict:
    model = MLPClassifier(
        hidden_layer_sizes=(16,),
        activation="tanh",
        alpha=penalty,
        solver="lbfgs",  # on so few rows it converges sooner than a stochastic one
        tol=1e-3,
        max_iter=5000,
        random_state=seed,
    )
    weights = compute_sample_weight("balanced", y)
    return _probability(model.fit(x, y, sample_weight=weights))


def _bart(x: Array, y: Integers, seed: int) -> Predict:
    """Bayesian additive regression trees, with a probit link."""
    from stochtree import BARTModel, OutcomeModel

    model = BARTModel()
    model.sample(
        x,
        y,
        num_gfr=5,  # sweeps that grow trees from the root, after which a short burn-in will do
        num_burnin=30,
        num_mcmc=30,
        general_params={
            "outcome_model": OutcomeModel("binary", "probit"),
            "sample_sigma2_global": False,  # a probit fixes the variance at 1
            "keep_every": 4,
            "random_seed": seed,
            "num_threads": 1,
        },
        mean_forest_params={"num_trees": 50},
    )

    def predict(new: Array) -> Array:
        rows = np.array(new, order="C")
        chance = model.predict(rows, type="mean", terms="y_hat", scale="probability")
        # A probit BART takes no weights, so the odds are corrected for the prevalence instead.
        return np.asarray(expit(logit(chance) - logit(y.mean())))

    return predict


# For each model, the candidates that inner cross-validation chooses between.
MODELS: dict[str, list[Fitter]] = {
    "logistic": [partial(_logistic, cost=cost) for cost in (0.01, 0.1, 1.0, 10.0)],
    "svm": [
        partial(_svm, cost=cost, sharpness=sharpness)
        for cost in (1.0, 10.0)
        for sharpness in (0.3, 1.0)
    ],
    "forest": [_forest],
    "xgboost": [partial(_xgboost, depth=depth) for depth in (2, 4)],
    "mlp": [partial(_mlp, penalty=penalty) for penalty in (1.0, 10.0)],
    "bart": [_bart],
}


def _imputed(values: Array, strategy: str) -> Array:
    imputer = SimpleImputer(strategy=strategy, keep_empty_features=True)
    return np.asarray(imputer.fit(values).statistics_)


@dataclass(frozen=True)
class Preparation:
    """Fills gaps, and turns features into columns: scaled numbers, and one for each category.

    fill      for each of the cohort's features, what stands in for a missing value
    features  those that the model is to see
    """

    fill: Array
    features: list[int]
    levels: dict[int, list[str]]
    scaler: StandardScaler

    @classmethod
    def fit(
        cls, cohort: Cohort, train: Rows, features: Sequence[int] | None = None
    ) -> "Preparation":
        values = cohort.values[train]
        every_feature = range(len(cohort.features))
        is_category = [feature in cohort.levels for feature in every_feature]
        fill = np.where(is_category, _imputed(values, "most_frequent"), _imputed(values, "median"))
        chosen = list(every_feature if features is None else features)
        preparation = cls(fill, chosen, cohort.levels, StandardScaler())
        preparation.scaler.fit(preparation.filled(values))
        return preparation

    @property
    def numeric(self) -> list[int]:
        return [feature for feature in self.features if feature not in self.levels]

    @property
    def categorical(self) -> list[int]:
        return [feature for feature in self.features if feature in self.levels]

    def filled(self, values: Array) -> Array:
        return np.where(np.isnan(values), self.fill, values)

    def feature_of_column(self) -> Integers:
        """The feature behind each prepared column."""
        indicators = [feature for feature in self.categorical for _ in self.levels[feature]]
        return np.array(self.numeric + indicators)

    def __call__(self, values: Array) -> Array:
        values = self.filled(values)
        scaled = (values - self.scaler.mean_) / self.scaler.scale_
        columns = [scaled[:, self.numeric]]
        for feature in self.categorical:
            codes = np.arange(len(self.levels[feature]))
            columns.append(values[:, [feature]] == codes)
        return np.hstack(columns)


def _tuned(
    candidates: list[Fitter], x: Array, y: Integers, patients: Integers, seed: int
) -> Fitter:
    """The one with the highest AUC in an inner cross-validation."""
    if len(candidates) == 1:
        return candidates[0]
    folds = [
        (train, test)
        for train, test in folds_of(y, patients, INNER_FOLDS, seed)
        if np.ptp(y[train]) and np.ptp(y[test])  # fitting and scoring both need both classes
    ]

    def total_auc(fitter: Fitter) -> float:
        total = 0.0
        for train, test in folds:
            predict = fitter(x[train], y[train], seed)
            total += float(auc(y[test], predict(x[test])))
        return total

    return max(candidates, key=total_auc)


def fit(name: str, cohort: Cohort, train: Rows, prepare: Preparation, seed: int) -> Predict:
    """A function of the features as they stand in the cohort."""
    x = prepare(cohort.values[train])
    y = cohort.outcome[train]
    fitter = _tuned(MODELS[name], x, y, cohort.patients[train], seed)
    predict = fitter(x, y, seed)
    return lambda values: predict(prepare(values))


def held_out_scores(
    name: str, cohort: Cohort, features: Sequence[int], train: Rows, test: Rows, seed: int
) -> list[float]:
    """The test rows' scores by a model that sees only these features."""
    prepare = Preparation.fit(cohort, train, features)
    predict = fit(name, cohort, train, prepare, seed)
    return predict(cohort.values[test]).tolist()
