"""Studies of a Windkessel at the end of one wide artery, whose mean pressure is Q R."""

import html
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
import xarray

import hemosim
import surrogate
from hemosim.problems.result import Result
from tests.support.kills import contents
from tests.support.stand_ins import StandIn
from workflows.store import Store

NETWORK = """
heart: {rate_per_min: 60}
inflow: {aorta: {flow_ml_min: [6000, 9000, 6000, 3000]}}
arteries:
  - name: aorta
    nodes: [1, 2]
    length_mm: 100
    diameter_mm: 25
    wave_speed_m_s: 8
    outlet: {resistance: 1.0, compliance: 1.0}
"""
PRESSURE = "aorta@1.0.pressure_mmhg"
WAVE = "aorta@0.0.flow_wave_ml_min"
PARAMETERS = """
  flow: {scale: inflow, normal: [1, 0.1]}
  $R_$: {scale: outlets.*.resistance, lognormal: [1, 0.2]}
  thick: {set: blood.viscosity_pa_s, fixed: 0.004}"""
# Of 100 mL/s times 1 mmHg s/mL, times the two factors q and r.
R_MEAN = np.exp(0.2**2 / 2)
R_SQUARE = np.exp(2 * 0.2**2)
Q_SQUARE = 1 + 0.1**2
VARIANCE = Q_SQUARE * R_SQUARE - R_MEAN**2
FIRST = {"flow": 0.1**2 * R_MEAN**2 / VARIANCE, "$R_$": (R_SQUARE - R_MEAN**2) / VARIANCE}
TOTAL = {"flow": 1 - FIRST["$R_$"], "$R_$": 1 - FIRST["flow"]}


@pytest.fixture
def study(hemosim_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "network.yaml").write_text(NETWORK)

    def run(*keys, parameters=PARAMETERS, outputs=PRESSURE, more="", status=0):
        text = f"network: network.yaml\npoints: 16\noutputs: [{outputs}]\nparameters: {parameters}"
        (tmp_path / "p.yaml").write_text(f"{text}\n{more}\n")
        usual = ["problem=p.yaml", "out=out", "samples=200", "cluster=threads"]
        return hemosim_cli("study", *usual, *keys, status=status)

    return run


def result(folder):
    return json.loads((folder / "out/result.json").read_text())


def page(folder):
    text = (folder / "out/report.html").read_text().replace("\N{NO-BREAK SPACE}", " ")
    return html.unescape(re.sub(r'src="[^"]*"', "", text))


def indices(output, kind):
    return {name: each[kind] for name, each in output["sobol"].items()}


def test_the_mean_pressure_and_the_inflow_wave(study, tmp_path):
    printed = study("samples=5120", outputs=f"{PRESSURE}, {WAVE}").out
    found = result(tmp_path)
    pressure = found["outputs"][PRESSURE]
    moments = [100 * R_MEAN, 100 * VARIANCE**0.5]
    assert [pressure["mean"], pressure["sd"]] == pytest.approx(moments, rel=0.01)
    assert indices(pressure, "first") == pytest.approx(FIRST, abs=0.02)
    assert indices(pressure, "total") == pytest.approx(TOTAL, abs=0.02)
    random = np.random.default_rng(0)
    exact = 100 * random.normal(1, 0.1, 10**6) * random.lognormal(0, 0.2, 10**6)
    low, median, high = np.quantile(exact, [0.025, 0.5, 0.975])
    quantiles = [pressure[key] for key in ("low", "median", "high")]
    assert quantiles == pytest.approx([low, median, high], rel=0.01)

    headline = re.search(
        rf"{PRESSURE} has a mean of (\d+) mmHg and a standard deviation of (\d+); 95 % of runs lie "
        r"between (\d+) and (\d+)\. The parameter with the largest total index is \$R_\$\.\n",
        printed,
    )
    assert list(map(float, headline.groups())) == pytest.approx([*moments, low, high], abs=1.5)
    assert headline[0].strip() in page(tmp_path)
    assert not re.search("chance|aleatory", page(tmp_path), re.IGNORECASE)

    # The inflow is prescribed: its peak of 9000 mL/min is at a quarter of the beat.
    wave = found["outputs"][WAVE]
    peak = found["phase"].index(0.25)
    at_peak = [wave[key][peak] for key in ("mean", "sd", "low", "high")]
    assert at_peak == pytest.approx([9000, 900, 9000 - 1764, 9000 + 1764], rel=0.02)
    assert indices(wave, "first") == pytest.approx({"flow": 1, "$R_$": 0}, abs=0.02)
    assert [pressure["unit"], wave["unit"], found["fixed"]] == ["mmHg", "mL/min", {"thick": 0.004}]
    assert xarray.open_zarr(tmp_path / "out/dataset.zarr").waves.shape == (5120, 1, 16)


def test_runs_that_are_not_accepted_are_left_out_without_bias(study, tmp_path):
    parameters = """
  q: {scale: inflow, uniform: [0.5, 1.5]}
  r: {scale: outlets.*.resistance, uniform: [0.5, 1.5]}"""
    accept = f"accept: {{{PRESSURE}: [0, 120]}}"
    printed = study("samples=5120", parameters=parameters, more=accept).out
    grid = 0.5 + (np.arange(1000) + 0.5) / 1000
    exact = 100 * np.outer(grid, grid)
    exact = exact[exact <= 120]
    found = result(tmp_path)
    pressure = found["outputs"][PRESSURE]
    assert abs(pressure["mean"] - exact.mean()) < 3 * pressure["mean_error"] < 2
    assert abs(pressure["sd"] - exact.std()) < 3 * pressure["sd_error"] < 1
    count = found["rejected"]["not_accepted"]
    assert f"{count} of {5120 + count} runs were rejected" in printed
    assert f"{count} runs were rejected. Each was drawn again" in page(tmp_path)
    assert len((tmp_path / "out/rejected.csv").read_text().splitlines()) == count + 1
    assert "chance" not in page(tmp_path)


def test_it_resumes_and_grows_at_the_stored_resolution(study, tmp_path, monkeypatch):
    study()
    before = contents(tmp_path / "out/dataset.zarr")
    first = Store(tmp_path / "out").load()
    monkeypatch.delattr(hemosim.Problem, "resolution")
    (tmp_path / "out/dataset.zarr/outputs/c.3.0").write_bytes(b"torn")
    study()
    assert contents(tmp_path / "out/dataset.zarr") == before
    study("samples=300")
    np.testing.assert_array_equal(Store(tmp_path / "out").load()["outputs"][:200], first["outputs"])
    assert "hemosim: scheme:" in study("scheme=lax_wendroff", status=1).err
    assert "hemosim: problem:" in study(parameters=PARAMETERS.replace("0.2", "0.3"), status=1).err


def test_a_python_problem_on_other_processes(study, hemosim_cli, tmp_path):
    study()
    (tmp_path / "built.py").write_text(
        f"import hemosim\nproblem = hemosim.load_problem({str(tmp_path / 'p.yaml')!r})"
    )
    keys = ["problem=built.py:problem", "samples=200", "cluster=processes", "cluster.workers=1"]
    hemosim_cli("study", *keys, "out=far")
    np.testing.assert_equal(Store(tmp_path / "far").load(), Store(tmp_path / "out").load())


def test_a_dry_run_writes_nothing(study, tmp_path):
    assert "Estimate for 200 samples" in study("dry_run=true").out
    assert not (tmp_path / "out").exists()


def test_numerical_noise_is_not_passed_off_as_sensitivity(study, tmp_path):
    parameters = "{r: {scale: outlets.*.resistance, uniform: [0.5, 1.5]}}"
    printed = study(parameters=parameters, outputs="aorta.flow_ml_min").out
    assert "No output varies" in printed and "hardly varies" in page(tmp_path)


def test_a_problem_needs_distributions(study, tmp_path):
    fixed = "{q: {scale: inflow, fixed: 1}}"
    assert "p.yaml: parameters: a study needs" in study(parameters=fixed, status=1).err
    (tmp_path / "people.csv").write_text("q\n0.9\n1.1\n")
    table = "subjects: people.csv"
    refused = study(parameters="{q: {scale: inflow}}", more=table, status=1)
    assert "p.yaml: parameters: q: a study needs" in refused.err
    drawn = study(parameters="{q: {scale: inflow, uniform: [0.5, 1.5]}}", more=table)
    assert "The table of subjects is not used" in drawn.out


class Doubled:
    """Stands in for a surrogate, and gives twice the solver's pressure."""

    def __init__(self, problem, folder, warns):
        self.rms_error = {PRESSURE: float((folder / "model.safetensors").read_text())}
        usual = {name: each.ends for name, each in problem.parameters.items()}
        self.model = SimpleNamespace(domain=usual)

    def __call__(self, rows):
        status = np.zeros(len(rows), np.uint8)
        return Result(200 * rows.prod(axis=1, keepdims=True), status, status, (PRESSURE,), {})


def test_a_surrogate_is_named_with_its_error_and_never_mixed_in(study, tmp_path, monkeypatch):
    monkeypatch.setattr(surrogate, "solver_for", Doubled, raising=False)
    monkeypatch.delattr(hemosim.Problem, "resolution")
    model = tmp_path / "model"
    model.mkdir()
    assert "no trained model here" in study("model=model", status=1).err
    (model / "model.json").write_text("{}")
    (model / "model.safetensors").write_text("0.25")

    printed = study("model=model", "samples=1280").out
    found = result(tmp_path)
    assert found["outputs"][PRESSURE]["mean"] == pytest.approx(200 * R_MEAN, rel=0.01)
    assert found["model"]["rms_error"] == {PRESSURE: 0.25}
    assert "The runs are a surrogate's." in printed and "0.25 mmHg" in page(tmp_path)

    (model / "model.safetensors").write_text("9")
    assert "hemosim: model:" in study("model=model", "samples=1280", status=1).err
    assert "hemosim: model:" in study("samples=1280", status=1).err
    assert "The surrogate errs by over 10 %" in study("model=model", "out=other").out
    assert "hemosim: scheme:" in study("model=model", "scheme=lax_wendroff", status=1).err


def test_runs_beyond_a_surrogates_training_are_reported(study, tmp_path, monkeypatch):
    def stand_in(problem, folder, warns):
        return StandIn(problem, {PRESSURE: 0.01}, q=(0.5, 1.25))

    monkeypatch.setattr(surrogate, "solver_for", stand_in)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.json").write_text("{}")
    parameters = "{q: {scale: inflow, uniform: [0.5, 1.5]}}"
    printed = study("model=model", "samples=768", parameters=parameters).out
    found = result(tmp_path)
    assert found["extrapolation"] == {"share": 0.25, "parameters": {"q": 0.25}}
    (warning,) = found["warnings"]
    assert "extrapolates for 25 % of the runs" in warning
    assert warning in printed and warning in page(tmp_path)
