"""`generate problem=` and `simulate problem=`: what lands in the data set, and resuming it."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import hemosim
from tests.support import small_networks as small
from workflows import problem_campaign

PRESSURE = "a.pressure_mmhg"
WAVE = "a@1.flow_wave_ml_min"
PROBLEM = {
    "network": "tube.yaml",
    "parameters": {
        "flow": {"set": "inflow", "uniform": [200, 400]},
        "bed": {"set": "outlets.a.resistance", "normal": [20, 3]},
    },
    "outputs": [PRESSURE, WAVE],
    "accept": {PRESSURE: [0, 120]},
}


@pytest.fixture
def path(tmp_path):
    """So wide a tube that its mean pressure is Q R."""
    tube = small.network(small.artery("a", (1, 2), 50, 20, resistance=20, compliance=0.01))
    (tmp_path / "tube.yaml").write_text(yaml.safe_dump(tube))
    (tmp_path / "problem.yaml").write_text(yaml.safe_dump(PROBLEM, sort_keys=False))
    return tmp_path / "problem.yaml"


@pytest.fixture
def generate(hemosim_cli, path):
    def run(*keys, out="out", problem=path, status=0):
        arguments = (f"problem={problem}", f"out={path.parent / out}", *keys)
        return hemosim_cli("generate", *arguments, status=status)

    return run


def opened(path, out="out"):
    return xr.open_zarr(path.parent / out / "dataset.zarr", chunks=None)


@pytest.mark.parametrize("design", ["sobol", "random"])
def test_a_data_set_has_accepted_runs_with_names_units_and_phases(generate, path, design):
    said = generate("samples=300", f"design={design}", "netcdf=true").out
    data = opened(path)
    flow, bed = data.inputs.T.values
    assert data.outputs.sel(output=PRESSURE).values == pytest.approx(flow * bed / 60, rel=2e-3)
    assert data.waves.sel(wave=WAVE).mean("phase").values == pytest.approx(flow, rel=2e-3)
    assert data.outputs.max() <= 120
    assert data.input_unit.values.tolist() == ["mL/min", "mmHg s/mL"]
    assert data.phase.values == pytest.approx(np.arange(128) / 128)
    rejected = pd.read_csv(path.parent / "out" / "rejected.csv")
    assert (rejected.flow * rejected.bed / 60 > 119.5).all()
    assert f"drawn again: {len(rejected)} not_accepted" in said

    data.to_netcdf(path.parent / "mine.nc")
    for name in ("mine.nc", "out/dataset.nc"):
        with xr.open_dataset(path.parent / name) as copy:
            np.testing.assert_array_equal(copy.waves.sel(wave=WAVE), data.waves[:, 0])
            assert copy.wave_unit.values.tolist() == ["mL/min"]


def test_sobol_points_are_even_across_blocks(generate, path):
    path.write_text(yaml.safe_dump(PROBLEM | {"accept": {}}, sort_keys=False))
    generate("samples=256", "block_size=50")
    counts, _ = np.histogram(opened(path).inputs.sel(input="flow"), bins=256, range=(200, 400))
    assert (counts == 1).all()


def test_an_extended_data_set_is_the_one_made_at_once_on_any_cluster(generate, path):
    generate("samples=70", "block_size=32", "netcdf=true")
    generate("samples=150", "block_size=32")
    generate("samples=150", "block_size=32", "cluster=processes", "cluster.workers=1", out="once")
    xr.testing.assert_equal(opened(path), opened(path, "once"))
    assert not (path.parent / "out" / "dataset.nc").exists()  # it had 70 samples

    path.write_text(path.read_text().replace("400", "410"))
    assert "choose another out" in generate("samples=150", "block_size=32", status=1).err


def test_every_row_of_a_table_is_kept_in_its_place(generate, hemosim_cli, path):
    table = path.parent / "rows.csv"
    table.write_text("My subjects\n\nName;Bed;FLOW\nA;20,5;300\nB;40;300\nC;10;250\n")
    said = generate(f"table={table}").out
    data = opened(path)
    assert data.inputs.values.tolist() == [[300, 20.5], [300, 40], [250, 10]]
    assert data.status.values.tolist() == [0, hemosim.Status.NOT_ACCEPTED, 0]
    assert data.outputs[:, 0].values == pytest.approx([102.5, 200, 250 / 6], rel=2e-3)
    assert "were not used: Name" in said
    assert "kept with their status: 1 not_accepted" in said
    assert "3 of 3 samples done" in hemosim_cli("status", f"out={path.parent / 'out'}").out

    table.write_text("name,flow,bed\nA,300,20\nB,200,10\nTotal,500,30\n")
    assert "row 4: 'total' marks a summary" in generate(f"table={table}", status=1).err
    table.write_text("flow,bed\n300,20\n300,\n")
    assert "row 3: column bed: is empty" in generate(f"table={table}", status=1).err


def test_a_problem_in_python_is_generated_and_replayed(generate, hemosim_cli, path):
    script = path.parent / "mine.py"
    script.write_text(
        "from pathlib import Path\nimport hemosim\n"
        "problem = hemosim.Problem(Path(__file__).with_name('tube.yaml'),\n"
        "    {'mmhg': {'uniform': [60, 100]}}, ['a.pressure_mmhg'],\n"
        "    derive=lambda values: {'outlets.a.resistance': values['mmhg'] / 5})\n"
    )
    generate("samples=20", problem=f"{script}:problem")
    data = opened(path)
    assert data.outputs.values == pytest.approx(data.inputs.values, rel=2e-3)

    out = path.parent / "replay"
    keys = (f"data={path.parent / 'out'}", "sample=7", f"out={out}", "outputs=[a.area_wave_mm2]")
    hemosim_cli("simulate", f"problem={script}:problem", *keys)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["outputs"][PRESSURE] == pytest.approx(float(data.inputs[7, 0]), rel=2e-3)
    assert pd.read_csv(out / "waveforms.csv")["a.area_wave_mm2"].min() > np.pi * 10**2

    script.write_text("import hemosim\nproblem = 1 / 0\n")
    assert "line 2: ZeroDivisionError" in generate(problem=f"{script}:problem", status=1).err


@pytest.mark.parametrize(
    ("key", "message"),
    [("design=paper", "one of sobol, random, table"), ("design=table", "needs table=FILE")],
)
def test_a_design_that_does_not_fit_is_refused(generate, path, key, message):
    assert message in generate(key, status=1).err
    assert not (path.parent / "out").exists()


def test_runs_of_two_solver_versions_never_share_a_data_set(generate, monkeypatch):
    generate("samples=20")
    monkeypatch.setattr(problem_campaign, "SOLVER_VERSION", "next")
    assert "another version of the solver" in generate("samples=40", status=1).err


def test_an_accepted_range_may_be_open_at_one_end(generate, path):
    path.write_text(yaml.safe_dump(PROBLEM | {"accept": {PRESSURE: [100, np.inf]}}))
    generate("samples=50")
    assert 100 <= opened(path).outputs.min() < 105
    assert "Infinity" not in (path.parent / "out/dataset.zarr/blocks/zarr.json").read_text()
