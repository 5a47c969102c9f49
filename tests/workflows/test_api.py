"""`workflows.assess`, against the command."""

import json
import stat
import subprocess
import sys

import pandas as pd
import pytest

import workflows
from hemosim.errors import HemosimError, InputError
from tests.support.pages import csv_rows, svg_texts
from workflows import api

QUICK = {"draws": 256, "sobol": {"samples": 16, "resamples": 10}, "workers": 1}
COLUMNS = {
    "id": ["a", "bad", "c"],
    "age": [63, 7, 75],
    "mean_arterial_pressure_mmhg": [100, 100, 105],
    "stenoses.left.ratio_percent": [60, 70, 92],
    "observed_increase_percent": [10, None, 130],
}
ONE = {
    "id": "c",
    "age": 75,
    "mean_arterial_pressure_mmhg": 105,
    "stenoses": {"left": {"ratio_percent": 92}},
}


@pytest.fixture(scope="module")
def cohort():
    return workflows.assess(pd.DataFrame(COLUMNS), **QUICK)


def test_a_frame_gives_what_the_command_gives_for_its_file(cohort, hemosim_cli, tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "patients.csv", index=False)
    keys = ["draws=256", "sobol.samples=16", "sobol.resamples=10", f"out={tmp_path}"]
    hemosim_cli("assess", f"patient={tmp_path / 'patients.csv'}", *keys, status=1)
    stored = json.loads((tmp_path / "patients/c/result.json").read_text())
    assert json.loads(json.dumps(cohort.results["c"].as_stored())) == stored
    places = ["report", "error"]
    pd.testing.assert_frame_equal(
        pd.DataFrame(cohort.table).drop(columns=places).replace("", None).astype(object).fillna(0),
        pd.read_csv(tmp_path / "cohort.csv").drop(columns=places).astype(object).fillna(0),
        check_dtype=False,
    )
    for figures, folder in (
        (cohort.figures, "cohort-figures"),
        (cohort.patient_figures["c"], "patients/c/figures"),
    ):
        files = {path.stem: path.read_bytes() for path in (tmp_path / folder).iterdir()}
        assert {name: figure.svg for name, figure in figures.items()} == files


def test_an_error_stops_no_other_patient(cohort):
    assert list(cohort.results) == ["a", "c"]
    (failed,) = cohort.errors
    assert failed.id == "bad" and "age" in failed.error
    assert tuple(cohort.two_by_two) == (1, 0, 0, 1) and cohort.agreement["AUC"].value == 1
    assert cohort.characteristics[0]["All"] == "2" and "2 of 3 patients" in cohort.methods


def test_nor_does_a_failed_analysis(monkeypatch):
    assessment_of = api.assessment_of

    def failing(patient, *rest):
        if patient.id == "a":
            raise HemosimError("no periodic state")
        return assessment_of(patient, *rest)

    monkeypatch.setattr(api, "assessment_of", failing)
    cohort = workflows.assess(COLUMNS, **QUICK)
    assert list(cohort.results) == ["c"] and "no periodic state" in cohort.errors[0].error


def test_a_dict_gives_the_same_and_nothing_is_written_unless_asked(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alone = workflows.assess(ONE, **QUICK)
    assert alone.results["c"].hyperperfusion == cohort.results["c"].hyperperfusion
    assert not list(tmp_path.iterdir())
    alone.patient_figures["c"]["circle-clamped"].save("clamped.svg")
    assert "Clamped" in [text for text, _, _ in svg_texts((tmp_path / "clamped.svg").read_bytes())]


def test_with_out_it_writes_resumes_and_keeps_what_other_data_gave(cohort, tmp_path):
    out = tmp_path / "out"
    written = workflows.assess(COLUMNS, out=out, **QUICK)
    assert written.results["c"].clamp == cohort.results["c"].clamp
    assert written.patient_figures["c"].keys() == cohort.patient_figures["c"].keys()
    assert [row["status"] for row in csv_rows(out / "cohort.csv")] == ["ok", "error", "ok"]
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    made = (out / "patients/c/report.html").stat().st_mtime_ns
    workflows.assess(pd.DataFrame(COLUMNS).tail(1), out=out, **QUICK)
    assert (out / "patients/c/report.html").stat().st_mtime_ns == made
    assert (out / "patients-previous/a/figures/chance.svg").exists()
    assert not (out / "cohort-figures/roc.svg").exists()


def test_a_file_that_can_no_longer_be_read_leaves_nothing_current(patient_file, tmp_path):
    out = tmp_path / "out"
    paper = workflows.assess(str(patient_file()), out=out, method="paper", **QUICK)
    assert paper.table[0]["method"] == "paper" and "circle" in paper.patient_figures["example-2"]
    with pytest.raises(InputError, match="age"):
        workflows.assess(patient_file(age=7), out=out, **QUICK)
    assert not list(out.glob("patients/*")) and not (out / "index.html").exists()


@pytest.mark.parametrize("settings", [{"drawz": 5}, {"method": "guess"}, {"patient": "x.csv"}])
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        workflows.assess(ONE, **settings)


def test_an_editor_sees_it_and_importing_the_package_stays_light():
    check = (
        "import sys, workflows; assert 'assess' in dir(workflows) and 'numpy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_own_headings_are_mapped_and_other_columns_are_carried():
    record = {"Study ID": "s", "Years": 70, "MAP": 95, "Side": "Lt", "NASCET %": 80, "Sex": "F"}
    (row,) = workflows.assess(record, columns={"Years": "age"}, **QUICK).table
    assert (row["age"], row["operated_side"], row["Sex"]) == (70, "left", "F")


def test_the_papers_method_takes_flows_in_the_neck_as_its_inflows():
    flows = {"flow_ml_min": {"r_va": 70, "l_va": 80}}
    result = workflows.assess(ONE | flows, method="paper", **QUICK).results["c"]
    assert result.inflow_ml_min["ba"].measured == 150


def test_an_edited_table_is_kept_and_leaves_no_outdated_report(patient_file, tmp_path):
    out = tmp_path / "out"
    workflows.assess(patient_file(), out=out, method="paper", **QUICK)
    assert (out / "patients/example-2/report.html").exists()
    (out / "cohort.csv").write_text("my own notes")
    with pytest.raises(HemosimError, match=r"cohort\.csv"):
        workflows.assess(patient_file(age=50), out=out, method="paper", **QUICK)
    assert (out / "cohort.csv").read_text() == "my own notes"
    assert not (out / "patients/example-2/report.html").exists()
