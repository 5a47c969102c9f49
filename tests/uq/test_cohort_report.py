"""A cohort's statistics and files, against SciPy, scikit-learn and counts by hand."""

from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from scipy import stats
from sklearn import metrics

from tests.support.cohorts import observed_cohort, row
from tests.support.pages import Page, csv_rows, svg_texts
from uq.patients.options import Options
from uq.patients.report import agreement, cohort_files, cohort_page, rounding
from uq.patients.report.cohort_rows import FailedRow

RELEASED_COLUMNS = [
    "id",
    "status",
    "operated_side",
    "probability",
    "probability_low",
    "probability_high",
    "unmatched_share",
    "probability_if_no_unmatched_crosses",
    "probability_if_all_unmatched_cross",
    "median_increase_percent",
    "low_increase_percent",
    "high_increase_percent",
    "nominal_increase_percent",
    "observed_increase_percent",
    "most_influential",
    "assumed_inputs",
    "answered_by",
    "report",
    "error",
]


@pytest.fixture(scope="module")
def rows():
    return observed_cohort(60)


@pytest.fixture(scope="module")
def out(rows, tmp_path_factory):
    out = tmp_path_factory.mktemp("cohort")
    wrong = {"observed_increase_percent": 900.0, "outcome": "yes"}
    others = [row("unmixed", 0.0, status="unmixed", **wrong), FailedRow("bad", "age: missing")]
    cohort_files.write(out, rows + others, [])
    return out


def shown(page, table):
    """By statistic: its estimate, then the ends of its interval."""
    texts = {
        each[table]: f"{each['Estimate']} {each['95 % interval']}" for each in page.tables[table]
    }
    return {name: list(map(float, text.replace("to", "").split())) for name, text in texts.items()}


def exact(count, total):
    return [count / total, *stats.binomtest(int(count), int(total)).proportion_ci()]


def test_the_outcomes_statistics_are_scikit_learns(rows, out):
    events = np.array([each.outcome == "yes" for each in rows])
    chances = np.array([each.probability for each in rows])
    (tn, fp), (fn, tp) = metrics.confusion_matrix(events, chances >= 0.1)
    page = Page(out / "index.html")
    counts = [[each["Hyperperfusion"], each["None"]] for each in page.tables["Predicted chance"]]
    assert np.array(counts, int).tolist() == [[tp, fp], [fn, tn]]
    found = shown(page, "The outcome")
    expected = {
        "Sensitivity": exact(tp, tp + fn),
        "Specificity": exact(tn, tn + fp),
        "Positive predictive value": exact(tp, tp + fp),
        "Negative predictive value": exact(tn, tn + fn),
        "AUC": [metrics.roc_auc_score(events, chances)],
        "Brier score": [metrics.brier_score_loss(events, chances)],
        "Brier score of the cohort's own rate": [
            metrics.brier_score_loss(events, np.full(len(rows), events.mean()))
        ],
    }
    for name, values in expected.items():
        assert found[name][: len(values)] == pytest.approx(values, abs=0.0051), name
    assert agreement.auc(events, chances).value == pytest.approx(expected["AUC"][0])
    assert "A cohort this small shows little" in page.text
    assert "no reliable figure for 1 patient" in page.headline


def test_the_increases_statistics_are_scipys(rows, out):
    observed = np.array([each.observed_increase_percent for each in rows])
    median = np.array([each.median_increase_percent for each in rows])
    errors = median - observed
    covered = np.sum((median / 2 <= observed) & (observed <= 2 * median))
    expected = [
        [metrics.mean_absolute_error(observed, median)],
        [errors.mean(), *stats.ttest_rel(median, observed).confidence_interval()],
        [errors.mean() - 1.96 * stats.tstd(errors)],
        [errors.mean() + 1.96 * stats.tstd(errors)],
        100 * np.array(exact(covered, len(rows))),
    ]
    found = shown(Page(out / "index.html"), "The increase")
    for values, wanted in zip(found.values(), expected, strict=True):
        assert values == pytest.approx(wanted, abs=0.51)
    worst = rows[np.abs(errors).argmax()].id
    for name in ("bland-altman", "predicted-observed"):
        svg = (out / f"cohort-figures/{name}.svg").read_bytes()
        assert worst in [text for text, _, _ in svg_texts(svg)]


@pytest.mark.parametrize(("with_event", "without"), [(2, 10), (30, 270)])
def test_the_aucs_interval_covers_the_truth(with_event, without):
    """Two normals that are 1.2 SD apart. With 2 events, 3 cohorts in 20 are wholly separate."""
    random = np.random.default_rng(1)
    events = np.arange(with_event + without) < with_event
    truth = stats.norm.cdf(1.2 / np.sqrt(2))
    found = [agreement.auc(events, random.normal(1.2 * events)) for _ in range(1000)]
    assert 0.93 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.995


@pytest.mark.parametrize(("count", "most"), [(12, 1.0), (400, 0.985)])
def test_the_brier_scores_interval_covers_the_truth(count, most):
    """For true chances from Beta(1, 9), the score is E[p (1 - p)] = 9 / 110."""
    random = np.random.default_rng(2)
    chances = random.beta(1, 9, (1000, count))
    found = [agreement.brier(random.random(count) < each, each) for each in chances]
    assert 0.94 <= np.mean([each.low <= 9 / 110 <= each.high for each in found]) <= most


@pytest.mark.parametrize("wrong", [0, 3, 12])
def test_the_brier_score_of_certain_predictions_is_a_proportion(wrong):
    found = agreement.brier(np.arange(12) < wrong, np.zeros(12))
    assert list(found) == pytest.approx(exact(wrong, 12))


def test_an_outcome_counts_before_an_increase_and_a_clash_is_named(tmp_path):
    rows = [
        row("clash", observed_increase_percent=150.0, outcome="no"),
        row("derived", observed_increase_percent=100.0),
        row("unknown"),
    ]
    cohort_files.write(tmp_path, rows, [])
    text = Page(tmp_path / "index.html").text
    assert "observed in 0 of 2 patients" in text and "only one kind of outcome" in text
    assert "at odds with the observed increase for: clash." in text
    assert "For 1 patient with no outcome" in text
    assert not (tmp_path / "cohort-figures/roc.svg").exists()


@pytest.mark.parametrize(
    "rows", [[row("a", observed_increase_percent=5.0)], [FailedRow("a", "why")], [row("a")]]
)
def test_a_cohort_of_one_has_its_files(rows, tmp_path):
    cohort_files.write(tmp_path, rows, [])
    assert [each["id"] for each in csv_rows(tmp_path / "cohort.csv")] == ["a"]
    assert "of 1 patients were assessed" in Page(tmp_path / "index.html").headline


def test_the_characteristics_are_numpys(rows):
    table = cohort_page.summarise(rows, []).characteristics
    assert table.header == ["Characteristic", "All", "Hyperperfusion", "None"]
    lines = {label: cells for label, *cells in table.rows}
    events = [each for each in rows if each.outcome == "yes"]
    low, median, high = np.percentile([each.age for each in events], [25, 50, 75])
    assert lines["Age, years, median (IQR)"][1] == f"{median:.0f} ({low:.0f} to {high:.0f})"
    women = sum(each.other_columns["Sex"] == "F" for each in rows)
    assert lines["Sex: F, n (%)"][0] == f"{women} ({women / len(rows):.0%})".replace("%", "")
    bmi = np.median([float(each.other_columns["BMI"]) for each in rows])
    assert lines["BMI, median (IQR)"][0].startswith(f"{bmi:.0f} (")
    assert not [label for label in lines if label.startswith(("Name", "MRN"))]


def test_the_table_keeps_its_columns_and_the_workbook_has_the_same(rows, out):
    table = csv_rows(out / "cohort.csv")
    assert list(table[0])[: len(RELEASED_COLUMNS)] == RELEASED_COLUMNS
    assert list(table[0])[-5:] == ["format_version", "Sex", "BMI", "Name", "MRN"]
    book = openpyxl.load_workbook(out / "cohort.xlsx")
    assert book.sheetnames == ["Patients", "Characteristics", "Agreement", "Methods"]
    header, *cells = book["Patients"].values
    assert list(header) == list(table[0]) and len(cells) == len(rows) + 2
    for typed, stored in zip(table, cells, strict=True):
        for text, value in zip(typed.values(), stored, strict=True):
            assert (value or "") == text if isinstance(value, str | None) else value == float(text)
    assert cells[0][-1] == rows[0].other_columns["MRN"]  # with its leading zero
    methods = " ".join(text for (text,) in book["Methods"].values)
    for words in (
        "hemosim 0.0",
        f"draws {Options().draw_count}",
        f"NumPy {np.__version__}",
        "doi:10.1371",
    ):
        assert words in methods and words in Page(out / "index.html").text


def test_every_figure_of_the_index_is_a_file(out):
    files = {path.read_bytes() for path in (out / "cohort-figures").iterdir()}
    assert len(files) == 5 and files == set(Page(out / "index.html").figures.values())


def test_users_text_stays_text(tmp_path):
    ids = ["=1+1", "$a^$ <b>", "bell\a", "患者"]
    own = {"=cmd": "@SUM(A1)", "Status": "#N/A", "age": "old"}
    rows = [row(name, observed_increase_percent=9.0, other_columns=own) for name in ids]
    cohort_files.write(tmp_path, [*rows, replace(rows[0], id="b", other_columns={})], [])
    first = csv_rows(tmp_path / "cohort.csv")[0]
    assert (first["id"], first["'=cmd"], first["status"]) == ("'=1+1", "'@SUM(A1)", "ok")
    assert (first["age"], first["age (yours)"], first["Status (yours)"]) == ("70.0", "old", "#N/A")
    book = openpyxl.load_workbook(tmp_path / "cohort.xlsx")
    assert {cell.data_type for sheet in book for line in sheet for cell in line} == {"s", "n"}
    assert book["Patients"]["A2"].value == "=1+1"
    svg = (tmp_path / "cohort-figures/ranking-chance.svg").read_bytes()
    assert {"=1+1", "$a^$ <b>", "患者"} <= {text for text, _, _ in svg_texts(svg)}


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "under 1 %"), (0.056, "6 %"), (0.444, "45 %"), (0.97, "over 95 %"), (1, "over 95 %")],
)
def test_a_chance_is_rounded_and_never_certain(share, text):
    assert rounding.chance(share).replace(rounding.SPACE, " ") == text
