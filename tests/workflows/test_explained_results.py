"""`explain` on the table that `assess` writes, as it is."""

from dataclasses import replace

import pytest

from tests.support.cohorts import observed_cohort, row
from tests.support.pages import Page, csv_rows
from uq.explain import data
from uq.patients.report import cohort_files
from uq.patients.report.cohort_rows import FailedRow
from workflows.commands.explain import ASSESSED

FAIR = {"probability", "age", "Sex", "BMI"} | {
    f"{which}_increase_percent" for which in ("median", "low", "high")
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    rows = []
    for number, each in enumerate(observed_cohort(40)):
        event = each.outcome == "yes"
        leaks = {
            "CHS": "+" if event else "-",
            "Day of onset": str(number % 4) if event else "",
            "Peak velocity ratio": f"{1 + each.observed_increase_percent / 100:.2f}",
        }
        rows.append(replace(each, other_columns=each.other_columns | leaks))
    rows += [row("unmixed", status="unmixed", outcome="yes"), FailedRow("bad", "age: missing")]
    out = tmp_path_factory.mktemp("results")
    cohort_files.write(out, rows, [])
    return out


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.xlsx"])
@pytest.mark.parametrize(("target", "positive"), [("outcome", "yes"), ("CHS", "+")])
def test_nothing_that_follows_from_the_outcome_is_a_feature(out, name, target, positive):
    cohort = data.read_cohort(out / name, target, known=ASSESSED)
    assert set(cohort.features) == FAIR and cohort.positive == positive
    events = [each["outcome"] == "yes" for each in csv_rows(out / "cohort.csv")[:40]]
    assert cohort.outcome.tolist() == events
    notes = " ".join(cohort.notes)
    assert "no reliable result were left out: 42, 43" in notes
    assert "of your own are features: Sex, BMI." in notes
    unnamed = [key for key in csv_rows(out / "cohort.csv")[0] if key not in notes]
    assert set(unnamed) <= FAIR | {target}


def test_a_column_that_the_user_names_is_theirs_to_decide(out):
    path = out / "cohort.csv"
    cohort = data.read_cohort(path, "outcome", ["BMI"], ["CHS"], known=ASSESSED)
    assert set(cohort.features) == FAIR - {"BMI"} | {"CHS"}


def test_the_command_takes_the_results_and_says_what_it_left_out(hemosim_cli, out, tmp_path):
    keys = ["target=outcome", "models=[logistic]", "repeats=2", "folds=3", "cluster=threads"]
    hemosim_cli("explain", f"table={out / 'cohort.csv'}", *keys, f"out={tmp_path}")
    assert {each["feature"] for each in csv_rows(tmp_path / "importance.csv")} == FAIR
    text = Page(tmp_path / "report.html").text
    assert "observed after surgery: observed_increase_percent." in text
