"""The page and tables of `explain`, from splits whose every score and attribution is known."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

from tests.support.pages import Page, csv_rows
from uq.explain import report
from uq.explain.data import Cohort
from uq.explain.evaluation import Evaluation
from uq.explain.findings import Findings

RANDOM = np.random.default_rng(0)
OUTCOME = np.arange(60) % 2
VALUES = RANDOM.normal(size=(60, 2))
TESTS = np.arange(60).reshape(3, 20)
SCORES = {
    "svm": 0.45 + 0.05 * OUTCOME + 0.2 * RANDOM.normal(size=60),
    "forest": 0.3 + 0.3 * OUTCOME + 0.2 * RANDOM.normal(size=60),
}
SLOPES = {"svm": np.array([0.1, -0.3]), "forest": np.array([0.2, -0.5])}


def split(test):
    return {
        "test": test,
        "explained": test,
        "scores": {model: scores[test] for model, scores in SCORES.items()},
        "sets": {},
        "best_k": {"1": SCORES["svm"][test], "2": SCORES["forest"][test]},
        "permutation": {model: abs(slopes) / 10 for model, slopes in SLOPES.items()},
        "shap": {model: slopes * VALUES[test] for model, slopes in SLOPES.items()},
        "lime": {model: np.tile(slopes, (len(test), 1)) for model, slopes in SLOPES.items()},
    }


def mean_over_splits(metric, predictions):
    return np.mean([metric(OUTCOME[test], predictions[test]) for test in TESTS])


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The folder, and the figures in the order of the page."""
    out = tmp_path_factory.mktemp("explained")
    rows = np.arange(60)
    cohort = Cohort(["weak", "strong"], VALUES, {}, OUTCOME, "yes", rows, list(map(str, rows)))
    evaluation = Evaluation(tuple(SCORES), {}, folds=3, seed=0)
    elimination = {"importance": [0.2, 0.7], "kept": [1, 0]}
    findings = Findings(cohort, evaluation, list(map(split, TESTS)), elimination)
    figures = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
        report.write(out, findings, "rupture")
    return out, figures


@pytest.mark.parametrize(
    ("heading", "column", "metric"),
    [
        ("Accuracy", "accuracy", metrics.accuracy_score),
        ("Precision", "precision", metrics.precision_score),
        ("Recall", "recall", metrics.recall_score),
        ("F1", "f1", metrics.f1_score),
    ],
)
def test_each_metric_stands_under_its_heading(written, heading, column, metric):
    out, _ = written
    on_page = Page(out / "report.html").tables["Model"]
    for shown, stored in zip(on_page, csv_rows(out / "metrics.csv"), strict=True):
        expected = mean_over_splits(metric, SCORES[shown["Model"]] > 0.5)
        assert shown[heading].startswith(f"{expected:.2f} (")
        assert float(stored[column]) == pytest.approx(expected)
        assert float(stored[f"{column}_low"]) < expected < float(stored[f"{column}_high"])


def test_a_comparison_gives_each_model_its_own_auc(written):
    out, _ = written
    (shown,) = Page(out / "report.html").tables["First"]
    (stored,) = csv_rows(out / "comparisons.csv")
    for place in ("first", "second"):
        expected = metrics.roc_auc_score(OUTCOME, SCORES[stored[place]])
        assert float(stored[f"auc_{place}"]) == pytest.approx(expected)
        assert (shown[place.title()], shown[f"AUC of {place}"]) == (
            stored[place],
            f"{expected:.3f}",
        )


def test_directions_and_rows(written):
    out, _ = written
    assert Page(out / "report.html").tables["Feature"] == [
        {"Feature": "strong", "svm": "▼ ▼", "forest": "▼ ▼", "Agreement": "4 of 4: lowers"},
        {"Feature": "weak", "svm": "▲ ▲", "forest": "▲ ▲", "Agreement": "4 of 4: raises"},
    ]
    for row, outcome, score in zip(csv_rows(out / "rows.csv"), OUTCOME, SCORES["svm"], strict=True):
        assert (int(row["outcome"]), float(row["score.svm"])) == (outcome, score)
        assert float(row["misclassified.svm"]) == ((score > 0.5) != outcome)


def bars(axis):
    names = [label.get_text() for label in axis.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in axis.patches], strict=True))


def test_the_figures_draw_each_value_by_its_name(written):
    _, (importance, dependence, selection) = written
    permutation, _, lime = importance.axes
    assert bars(permutation) == pytest.approx({"strong": 0.04, "weak": 0.015})
    dots = {line.get_label(): line.get_xdata().round(9).tolist() for line in lime.lines}
    assert dots == {"svm": [0.3, 0.1], "forest": [0.5, 0.2]}

    strong = dependence.axes[0]
    assert strong.get_title() == "strong"
    np.testing.assert_allclose(strong.lines[-1].get_xydata(), VALUES[:, [1]] * [1, -0.5])

    ranking, curve = selection.axes
    assert bars(ranking) == {"strong": 0.7, "weak": 0.2}
    aucs = [mean_over_splits(metrics.roc_auc_score, scores) for scores in SCORES.values()]
    np.testing.assert_allclose(curve.lines[0].get_xydata(), np.column_stack([[1, 2], aucs]))
