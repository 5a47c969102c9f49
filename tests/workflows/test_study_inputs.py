"""A simulator's distributions, and functions that take a batch, against known statistics."""

import csv
import json
import textwrap

import numpy as np
import pytest

from tests.support.kills import contents
from workflows.store import Store

SQUARE = "inputs: {a: [0, 1], b: [0, 1]}"
BATCH = f"{SQUARE}\nbatch: true"


@pytest.fixture
def study(hemosim_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(body, config, *keys, arguments="a, b", out="out", status=0):
        source = f"import os\nimport numpy as np\nimport hemosim\ndef f({arguments}):\n"
        (tmp_path / "f.py").write_text(source + textwrap.indent(body, "    "))
        (tmp_path / "f.yaml").write_text(f"function: f.py:f\n{config}\n")
        usual = ["simulator=f.yaml", f"out={out}", "samples=240", "cluster=threads"]
        return hemosim_cli("study", *usual, *keys, status=status)

    return run


def result(folder):
    return json.loads((folder / "out/result.json").read_text())


def test_normal_lognormal_and_fixed_inputs(study, tmp_path):
    inputs = "inputs: {a: {normal: [3, 1]}, c: {fixed: 4}, b: {lognormal: [2, 0.5]}}"
    body = "return {'y': a + c * np.log(b), 'b': b}"
    printed = study(body, inputs, "samples=6000", arguments="a, b, c").out
    found = result(tmp_path)
    # y is normal, with the variances 1 from a and (4 * 0.5)^2 from b.
    mean, sd = 3 + 4 * np.log(2), 5**0.5
    y = found["outputs"]["y"]
    assert [y["mean"], y["sd"]] == pytest.approx([mean, sd], rel=0.01)
    assert [y["low"], y["high"]] == pytest.approx([mean - 1.96 * sd, mean + 1.96 * sd], abs=0.1)
    assert [y["sobol"][x]["first"] for x in "ab"] == pytest.approx([0.2, 0.8], abs=0.02)
    assert found["outputs"]["b"]["median"] == pytest.approx(2, rel=0.01)
    assert "a mean of 5.77 and a standard deviation of 2.2" in printed
    assert found["inputs"] == {"a": {"normal": [3, 1]}, "b": {"lognormal": [2, 0.5], "low": 0}}
    assert found["fixed"] == {"c": 4}
    page = (tmp_path / "out/report.html").read_text()
    assert "Normal: mean 3, SD 1" in page and "uniform" not in page

    for old, new, key in [("fixed: 4", "fixed: 5", "fixed"), ("[3, 1]", "[3, 2]", "inputs")]:
        refused = study(body, inputs.replace(old, new), arguments="a, b, c", status=1)
        assert f"hemosim: {key}:" in refused.err


def test_a_range_is_short_for_uniform(study, tmp_path):
    study("return a * b", SQUARE)
    study("return a * b", "inputs: {a: {uniform: [0, 1]}, b: [0, 1]}", out="long")
    short, long = (Store(tmp_path / out) for out in ("out", "long"))
    np.testing.assert_array_equal(short.load()["inputs"], long.load()["inputs"])
    assert short.experiment["inputs"] == long.experiment["inputs"] == [["a", 0, 1], ["b", 0, 1]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("{normal: [1, 0]}", "inputs.a.normal.1: Input should be greater than 0"),
        ("{normal: [1, 1], fixed: 2}", "inputs.a: give one of"),
        ("{gamma: [1, 1]}", "inputs.a.gamma: unknown key"),
        ("{lognormal: [1, 500]}", "inputs.a: is so wide"),
        ("[0, x]", "inputs.a.1: Input should be a valid number"),
        ("{}", "inputs.a: expected [lowest, highest], or one of"),
        ("3", "inputs.a: expected [lowest, highest], or one of"),
        ("{fixed: 1}", "inputs: all are fixed"),
    ],
)
def test_a_wrong_distribution_is_named(study, given, message):
    config = f"inputs: {{a: {given}, b: {{fixed: 1}}}}"
    assert f"f.yaml: {message}" in study("return a", config, status=1).err


def test_ishigami_in_a_few_calls(study, tmp_path):
    body = """open("calls", "a").write(".")
return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)"""
    inputs = "".join(f"\n  {name}: [{-np.pi}, {np.pi}]" for name in "abc")
    study(body, f"batch: true\ninputs:{inputs}", "samples=65536", arguments="a, b, c")
    indices = result(tmp_path)["outputs"]["value"]["sobol"]
    assert [indices[x]["first"] for x in "abc"] == pytest.approx([0.314, 0.442, 0], abs=0.01)
    assert [indices[x]["total"] for x in "abc"] == pytest.approx([0.558, 0.442, 0.244], abs=0.01)
    assert len((tmp_path / "calls").read_text()) < 200


FAULTY = """if np.any(a > 0.97):
    raise hemosim.Rejected("large")
if np.any(a < 0.03):
    1 / 0
if np.any(abs(b - 0.5) < 0.01):
    os._exit(3)
y = np.where(b > 0.9, np.nan, a + b + seed % 2)
return {"y": y, "series": np.stack([a, y], axis=-1), "above": a > b}"""


def test_a_batch_rejects_and_fails_the_same_runs_as_single_calls(study, tmp_path):
    study(FAULTY, SQUARE, arguments="a, b, seed", out="single", status=1)
    study(FAULTY, BATCH, arguments="a, b, seed", status=1)
    np.testing.assert_equal(Store(tmp_path / "out").load(), Store(tmp_path / "single").load())
    listed = (tmp_path / "out/rejected.csv").read_text()
    assert listed == (tmp_path / "single/rejected.csv").read_text()
    assert {run["reason"] for run in csv.DictReader(listed.splitlines())} == {
        "large",
        "not_finite",
        "failed: f.py:8: ZeroDivisionError: division by zero",
        "failed: the process exited with status 3",
    }

    mended = FAULTY.replace("1 / 0", "pass").replace("os._exit(3)", "pass")
    study(mended, BATCH, arguments="a, b, seed")
    study(mended, BATCH, arguments="a, b, seed", out="new")
    np.testing.assert_equal(Store(tmp_path / "out").load(), Store(tmp_path / "new").load())


def test_a_batch_study_resumes_and_finds_a_change(study, tmp_path):
    assert "Estimate for 240 samples" in study("return a + b", BATCH, "dry_run=true").out
    study("return a + b", BATCH)
    before = contents(tmp_path / "out/dataset.zarr")
    (tmp_path / "out/dataset.zarr/value/c.3").write_bytes(b"torn")
    study("return a + b", BATCH)
    assert contents(tmp_path / "out/dataset.zarr") == before
    assert "has changed" in study("return a - b", BATCH, status=1).err


@pytest.mark.parametrize("body", ["return a.sum()", "return np.array([a, b])", "return a[:1]"])
def test_a_batch_needs_a_row_for_each_run(study, body):
    assert "for each run along their first axis" in study(body, BATCH, status=1).err


def test_a_simulator_takes_no_surrogate(study):
    assert "hemosim: model:" in study("return a", SQUARE, "model=.", status=1).err
