"""`hemosim calibrate`, and what its user reads."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import surrogate
from hemosim.errors import HemosimError
from tests.support.pages import Page, csv_rows, svg_texts
from tests.support.stand_ins import StandIn
from uq import posterior
from uq.calibration.forward import Forward

EXAMPLES = Path(__file__).parents[2] / "examples/problems"
TRUTH = {"r1": 0.09, "r2": 1.1, "compliance": 1.2, "stiffness": 1.25}  # as the example says
WAVE = "aorta@0.0.pressure_wave_mmhg"


@pytest.fixture
def run(hemosim_cli, tmp_path):
    for file in EXAMPLES.glob("windkessel*"):
        shutil.copy(file, tmp_path)

    def run_on(*keys, measured=None, status=0):
        table = tmp_path / "windkessel_wave.csv"
        if measured:
            table.write_text(measured)
        files = [f"problem={tmp_path / 'windkessel.yaml'}", f"measured={table}"]
        return hemosim_cli("calibrate", *files, f"out={tmp_path / 'out'}", *keys, status=status)

    return run_on


def result_in(folder):
    return json.loads((folder / "out/result.json").read_text())


def test_the_example_recovers_its_truth_and_its_noise(run, tmp_path):
    said = run().out
    result = result_in(tmp_path)
    page = Page(tmp_path / "out/report.html")
    draws = csv_rows(tmp_path / "out/draws.csv")
    assert (result["status"], result["warnings"]) == ("ok", [])
    assert page.headline == "The data tell r1, r2, compliance, stiffness."
    assert said.startswith(page.headline)
    for row, (name, truth) in zip(page.tables["Parameter"], TRUTH.items(), strict=True):
        estimate = result["parameters"][name]
        assert 0.85 * truth < estimate["low"] < truth < estimate["high"] < 1.15 * truth
        assert np.median([float(each[name]) for each in draws]) == pytest.approx(estimate["median"])
        assert float(row["Posterior (95 %)"].split()[0]) == pytest.approx(estimate["median"], 0.01)
    noise = result["fit"][WAVE]["inferred_sd"]
    assert 0.7 < noise["low"] < 1 < noise["high"] < 1.4
    labels = {text for text, _, _ in svg_texts(page.figure(f"The fit to {WAVE}"))}
    assert {WAVE, "measured", "posterior", "Time [s]", "mmHg", "80", "110"} <= labels


def test_a_rerun_works_only_if_an_input_changed(run, tmp_path):
    first = run("particles=128").out
    written = (tmp_path / "out/result.json").stat().st_mtime_ns
    assert run("particles=128").out == first
    assert (tmp_path / "out/result.json").stat().st_mtime_ns == written

    said = run("particles=128", measured="output,value,sd,<b>\naorta.pressure_mmhg,95,1,x").out
    page = Page(tmp_path / "out/report.html")
    assert page.headline == "The data tell r2. The data cannot tell r1, compliance, stiffness."
    assert "These columns were not used: <b>." in page.text
    assert "These columns were not used: <b>." in said


def test_data_beyond_the_prior_get_plain_warnings(run, tmp_path):
    said = run(measured="output,value,sd\naorta.pressure_mmhg,170,2").out
    page = Page(tmp_path / "out/report.html")
    assert result_in(tmp_path)["status"] == "misfit"
    assert page.headline.startswith("The model cannot fit aorta.pressure_mmhg")
    for warning in ("The model cannot fit", "The posterior of r2 piles against the high edge"):
        assert f"Warning: {warning}" in said
        assert warning in page.text


def test_not_mixing_is_a_failure_on_a_rerun_too(run, tmp_path, monkeypatch):
    monkeypatch.setattr(posterior, "MAX_MOVES", 1)
    for _ in range(2):
        assert "too few for the sampler to mix" in run(status=1).err
    assert result_in(tmp_path)["status"] == "not_mixed"


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Of a stand-in: its test error, and the highest r2 that it was trained on."""
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "model.json").write_text("{}")

    def stand_in(problem, folder, warns):
        error, highest = map(float, (folder / "model.safetensors").read_text().split())
        return StandIn(problem, {WAVE: error}, r2=(0, highest))

    monkeypatch.setattr(surrogate, "solver_for", stand_in)
    return folder / "model.safetensors"


def test_a_retrained_model_is_used_afresh(run, tmp_path, weights):
    for error in (0.5, 3.0):
        weights.write_text(f"{error} 9")
        assert "surrogate's own error" in run(f"model={weights.parent}", "particles=128").out
        result = result_in(tmp_path)
        assert result["fit"][WAVE]["model_error_rms"] == pytest.approx(error, rel=0.05)
        assert result["extrapolation"] == {"share": 0, "parameters": {}}


def test_a_posterior_beyond_the_training_domain_is_reported(run, tmp_path, weights):
    weights.write_text("0.5 1.097")
    said = run(f"model={weights.parent}", "particles=128").out
    result = result_in(tmp_path)
    beyond = np.mean([float(each["r2"]) > 1.097 for each in csv_rows(tmp_path / "out/draws.csv")])
    assert 0.2 < beyond < 0.8
    assert result["extrapolation"] == {"share": beyond, "parameters": {"r2": beyond}}
    (warning,) = result["warnings"]
    assert f"extrapolates for {100 * beyond:.3g} % of the posterior" in warning and "r2" in warning
    assert warning in said and warning in Page(tmp_path / "out/report.html").text


def test_an_interrupted_calibration_goes_on_to_the_same_draws(
    run, hemosim_cli, tmp_path, monkeypatch
):
    batches = []
    limit = np.inf
    predict = Forward.__call__

    def counted(self, rows):
        if len(batches) >= limit:
            raise HemosimError("interrupted")
        batches.append(len(rows))
        return predict(self, rows)

    monkeypatch.setattr(Forward, "__call__", counted)
    run("particles=128")
    whole = len(batches)
    expected = (tmp_path / "out/draws.csv").read_text()
    shutil.rmtree(tmp_path / "out")

    batches.clear()
    limit = whole - 4
    run("particles=128", status=1)
    kept = sorted((tmp_path / "out").rglob("*.npz"))
    kept[0].write_bytes(kept[0].read_bytes()[:-30])
    batches.clear()
    limit = 0
    run("particles=128", status=1)
    status = hemosim_cli("status", f"out={tmp_path / 'out'}").out
    assert 40 < int(re.search(r"calibrate (\d+) of 100 parts done", status)[1]) < 100

    limit = np.inf
    run("particles=128")
    assert len(batches) == 4 + 1  # and the damaged one
    assert (tmp_path / "out/draws.csv").read_text() == expected
    assert not list((tmp_path / "out").rglob("*.npz"))


def test_a_faulty_table_is_refused_before_any_work(run, tmp_path):
    error = run(measured="output,value,sd\naorta.pressure_mmhg,95,-1", status=1).err
    assert "windkessel_wave.csv: row 2: column sd: must be above 0" in error
    assert not (tmp_path / "out").exists()
