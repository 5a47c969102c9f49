"""`hemosim restenosis`: both scenarios at once, the drug, and a study stored by release 0.1.0."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray

from hemosim import restenosis
from hemosim.restenosis.agents import Kind
from uq import restenosis_figures
from workflows.store import Store

STORED = Path(__file__).parents[1] / "stored/format-1/restenosis"


@pytest.fixture
def stand_in(monkeypatch):
    """A model whose mean area is the scenario's number in tenths, over 1 plus the dose."""

    def outputs(velocity_m_s, depth_mm, regeneration_days, seed, scenario, drug_dose):
        area = scenario / 10 / (1 + drug_dose) + (depth_mm - 0.11) / 100
        return {
            "area_mm2": area * restenosis.DAYS / 30,
            "smooth_muscle": np.zeros((len(restenosis.Y_MM), len(restenosis.X_MM)), bool),
            "shift_mm": 0.05,
            "cover": np.linspace(0, 1, 31),
        }

    monkeypatch.setattr("uq.restenosis.outputs", outputs)


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_both_scenarios_stand_on_one_page(hemosim_cli, tmp_path, stand_in):
    keys = ["restenosis", "scenario=both", "samples=16"]
    hemosim_cli(*keys, f"out={tmp_path}")
    for scenario in (1, 2):
        found = result(tmp_path / f"scenario-{scenario}")
        assert found["area_mm2"]["mean"] == pytest.approx(scenario / 10, abs=1e-3)
        assert found["shift_mm"]["mean"] == 0.05
        assert found["mean_cover"][15] == 0.5
    page = (tmp_path / "report.html").read_text()
    means = page.split("Mean area, mm²")[1].split("</tr>")[0]
    assert means.index("(fitted)") < means.index("0.28") < means.index("0.38")
    assert page.count("(fitted)") == 3  # none of scenario 2
    assert "single study" in hemosim_cli(*keys, f"out={tmp_path / 'scenario-1'}", status=1).err


def test_a_dose_reaches_the_model_and_is_never_mixed_with_another(hemosim_cli, tmp_path, stand_in):
    keys = ["restenosis", "samples=16", f"out={tmp_path}"]
    hemosim_cli(*keys, "drug_dose=999")
    assert result(tmp_path)["area_mm2"]["mean"] == pytest.approx(1e-4, abs=1e-4)
    page = (tmp_path / "report.html").read_text()
    assert "Those of the paper are bare" in page
    assert "(fitted)" not in page
    assert "hemosim: drug_dose:" in hemosim_cli(*keys, status=1).err


def test_every_agent_is_drawn_in_one_colour():
    agents = restenosis.simulate(0.48, 0.11, 19, seed=0, drug_dose=4, last_day=3).agents
    states = restenosis_figures.states(agents)
    assert set(agents["kind"]) == set(Kind)
    assert list(states) == list(restenosis_figures.COLOURS)
    np.testing.assert_array_equal(np.sum(list(states.values()), axis=0), 1)


def test_a_study_of_release_0_1_0_opens_whole(hemosim_cli):
    arrays = Store(STORED).load()
    data = xarray.open_zarr(STORED / "dataset.zarr")
    assert arrays["smooth_muscle"].shape == (16, 104, 100)
    np.testing.assert_array_equal(data.smooth_muscle, arrays["smooth_muscle"])
    finals = data.area_mm2.sel(day=30).values
    assert finals.mean() == pytest.approx(result(STORED)["area_mm2"]["mean"])
    assert "16 of 16 samples done" in hemosim_cli("status", f"out={STORED}").out


def test_a_study_of_release_0_1_0_gets_no_new_runs_and_is_left_as_it_was(hemosim_cli, tmp_path):
    def content(folder):
        files = filter(Path.is_file, folder.rglob("*"))
        return {file.relative_to(folder): file.read_bytes() for file in files}

    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / ".hemosim/owned").mkdir(parents=True)
    (tmp_path / ".hemosim/owned/result.json").touch()  # as that release marked its files
    before = content(tmp_path)
    refused = hemosim_cli("restenosis", "samples=24", f"out={tmp_path}", status=1)
    assert "was made with model_version=1" in refused.err
    assert content(tmp_path) == before
