import json
import textwrap
from dataclasses import replace

import numpy as np
import pytest
import xarray

from hemosim import InputError, restenosis
from tests.support.kills import contents
from uq.simulators.function import Function
from workflows.tasks import isolation
from workflows.tasks.isolation import Isolated

RANGES = "inputs: {a: [0, 1], b: [0, 2]}"


@pytest.fixture
def study(hemosim_cli, tmp_path):
    """Runs a study of `f(a, b, seed)` with the given body."""
    folder = tmp_path / "my modèl"
    folder.mkdir()

    def run(body, *keys, config=RANGES, arguments="a, b, seed", status=0):
        source = f"import numpy as np\nimport hemosim\ndef f({arguments}):\n"
        (folder / "random.py").write_text(source + textwrap.indent(body, "    "))
        (folder / "s.yaml").write_text(f"function: random.py:f\n{config}\n")
        usual = [f"simulator={folder / 's.yaml'}", f"out={tmp_path / 'out'}", "samples=60"]
        return hemosim_cli("study", *usual, "cluster=threads", *keys, status=status)

    return run


def result(out):
    return json.loads((out / "result.json").read_text())


def test_numbers_series_and_maps_with_known_indices(study, tmp_path):
    body = """y = a + b + np.random.default_rng(seed).normal() / 12**0.5
return {"y": y, "ramp": [0, a, y], "above": np.array([[a > 0.5, True]] * 2)}"""
    study(body, "samples=6000", config=f"{RANGES}\nthresholds: {{y: 1.5}}")
    found, arrays = result(tmp_path / "out")["outputs"], np.load(tmp_path / "out/statistics.npz")
    assert found["y"]["probability"] == pytest.approx(0.5, abs=0.02) and "above" not in found
    for name in ("y", "ramp"):  # the variances are 1, 4 and 1 twelfths
        firsts = [found[name]["sobol"][x]["first"] for x in "ab"]
        assert [*firsts, found[name]["aleatory_sd"]] == pytest.approx(
            [1 / 6, 4 / 6, 12**-0.5], abs=0.04
        )
    np.testing.assert_allclose(arrays["above.total"][0, 0], [1, 0], atol=0.05)
    assert xarray.open_zarr(tmp_path / "out/dataset.zarr").ramp.shape == (6000, 3)
    assert sorted(path.name for path in (tmp_path / "my modèl").iterdir()) == [
        "random.py",
        "s.yaml",
    ]


def test_rejected_runs_are_drawn_again_and_reported(study, hemosim_cli, tmp_path):
    body = """if a > 0.8:
    raise hemosim.Rejected("=<b>too much")
return np.nan if b > 1.8 else a + b"""
    study(body, "samples=1200", arguments="a, b")
    data, found = xarray.open_zarr(tmp_path / "out/dataset.zarr"), result(tmp_path / "out")
    np.testing.assert_array_equal(data.value, data.inputs.sum("input"))
    assert (data.inputs.values <= [0.8, 1.8]).all() and set(found["rejected"]) == {
        "=<b>too much",
        "not_finite",
    }
    assert found["outputs"]["value"]["mean"] == pytest.approx(1.3, abs=0.06)
    assert found["outputs"]["value"]["aleatory_sd"] == 0
    assert ",'=<b>too much," in (tmp_path / "out/rejected.csv").read_text()
    assert "runs were rejected" in (tmp_path / "out/report.html").read_text()
    assert "1200 of 1200 samples done" in hemosim_cli("status", f"out={tmp_path / 'out'}").out


def test_it_resumes_extends_and_repairs_with_only_a_few_replays(study, tmp_path):
    body = f"open({str(tmp_path / 'calls')!r}, 'a').write('.')\nreturn a * seed"
    study(body)
    before = contents(tmp_path / "out/dataset.zarr")
    (tmp_path / "out/dataset.zarr/value/c.3").write_bytes(b"torn")
    study(body)
    assert contents(tmp_path / "out/dataset.zarr") == before
    assert "making 96, not 91" in study(body, "samples=91").out
    replays = len((tmp_path / "calls").read_text()) - (1 + 96 + 6)  # the pilot, the torn block
    assert replays <= 3 * 4 + 2 * 12  # after each campaign, and before the two that resumed


def test_another_function_or_range_is_never_mixed_in(study, hemosim_cli, tmp_path):
    study("return a")
    assert "has changed" in study("return b", status=1).err
    assert "hemosim: inputs:" in study("return a", config=RANGES.replace("2", "3"), status=1).err
    out = f"out={tmp_path / 'out'}"
    for command in ("generate", "restenosis"):
        assert "hemosim: simulator:" in hemosim_cli(command, out, status=1).err
    replay = ("simulate", f"data={tmp_path / 'out'}", "sample=0", f"out={tmp_path / 'replay'}")
    assert "not of the circulation" in hemosim_cli(*replay, status=1).err


def test_a_worker_runs_no_other_version_than_the_drivers(tmp_path):
    function = Function(tmp_path / "m.py", "f", ("a",))
    function.place.write_text("def f(a): return 1")
    with isolation.children():
        pinned = replace(function, checksum=Isolated(function).load())
        assert Isolated(pinned)(np.zeros((1, 1)), np.zeros(1, int)) == [{"value": 1}]
        function.place.write_text("def f(a): return 2")
        with pytest.raises(InputError, match="has changed"):
            Isolated(pinned).load()


@pytest.mark.parametrize(
    ("body", "config", "message"),
    [
        ("return 1 / 0", RANGES, "random.py:4: ZeroDivisionError"),
        ("return (", RANGES, "SyntaxError"),
        ("raise SystemExit", RANGES, "SystemExit"),
        ("pass", RANGES, "value is 'None'"),
        ("return {'../x': 1}", RANGES, "called '../x'"),
        ("return {'y': [1], 'Y_step': 1}", RANGES, "called 'Y_step'"),
        ("return [[1], [1, 2]]", RANGES, "must return a number"),
        ("return [a] * (1 + seed % 2)", RANGES, "the same outputs in every run"),
        ("raise hemosim.Rejected('never')", RANGES, "100 never"),
        ("return a", "inputs: {a: [0, 1]}", "missing a required argument: 'b'"),
        ("return a", "inputs: {a: [1, 0], b: 2}", "s.yaml: inputs.a: expected [lowest, highest]"),
        ("return a", f"{RANGES}\nthresholds: {{y: 1}}", "thresholds.y"),
    ],
)
def test_what_is_wrong_with_a_simulator_is_named(study, body, config, message):
    assert message in study(body, config=config, status=1).err


def test_restenosis_stores_its_runs_and_sums_them_up(hemosim_cli, tmp_path):
    keys = ["restenosis", "samples=16", f"out={tmp_path}"]
    hemosim_cli(*keys)
    data, found = xarray.open_zarr(tmp_path / "dataset.zarr"), result(tmp_path)
    finals = data.area_mm2.sel(day=30).values
    expected = [
        finals.mean(),
        finals.std(),
        np.sqrt(np.mean((finals[::8] - finals[1::8]) ** 2) / 2),
    ]
    assert [found["area_mm2"][key] for key in ("mean", "sd", "aleatory_sd")] == pytest.approx(
        expected
    )
    assert found["restenosis_probability"] == np.mean(finals > np.pi / 8)
    assert list(found["sobol"]) == ["velocity_m_s", "depth_mm", "regeneration_days"]
    again = restenosis.simulate(*data.inputs.values[11], int(data.seed.values[11]))
    np.testing.assert_array_equal(data.smooth_muscle[11], again.smooth_muscle())
    assert (tmp_path / "report.html").read_text().count("<img") == 8
    assert "hemosim: scenario:" in hemosim_cli(*keys, "scenario=2", status=1).err
