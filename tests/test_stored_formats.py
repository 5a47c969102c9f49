"""What a release wrote must open in every later one. The files in stored/ are never made again."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray

import hemosim
import surrogate
from workflows.store import Store

FORMAT_1 = Path(__file__).parent / "stored/format-1"
EDITED = FORMAT_1.with_name("format-1-edited-network")  # other blood, and another heart rate


def keys(content, prefix=""):
    if not isinstance(content, dict):
        return set()
    return {prefix + key for key in content}.union(
        *(keys(x, f"{prefix}{key}.") for key, x in content.items())
    )


@pytest.mark.parametrize(("name", "samples"), [("circulation", 48), ("study", 24)])
def test_a_data_set_opens_whole(hemosim_cli, name, samples):
    ours, theirs = Store(FORMAT_1 / name).load(), xarray.open_zarr(FORMAT_1 / name / "dataset.zarr")
    for array, values in ours.items():
        np.testing.assert_array_equal(values, theirs[array])
    assert (
        f"{samples} of {samples} samples done"
        in hemosim_cli("status", f"out={FORMAT_1 / name}").out
    )


def test_its_runs_are_the_solvers_and_it_can_be_extended(hemosim_cli, tmp_path):
    old = Store(FORMAT_1 / "circulation").load()
    # Single precision, and another CPU, leave this much room.
    np.testing.assert_allclose(hemosim.solve(old["inputs"]).outputs, old["outputs"], atol=0.5)
    shutil.copytree(FORMAT_1 / "circulation/dataset.zarr", tmp_path / "dataset.zarr")
    hemosim_cli("generate", "samples=64", "block_size=32", f"out={tmp_path}")
    np.testing.assert_array_equal(Store(tmp_path).load()["outputs"][:48], old["outputs"])


def test_a_model_predicts_as_it_did():
    inputs = Store(FORMAT_1 / "circulation").load()["inputs"]
    predicted = surrogate.load(FORMAT_1 / "circulation").predict(inputs[:8])
    np.testing.assert_allclose(
        predicted, np.load(FORMAT_1 / "circulation/predicted.npy"), atol=0.05
    )


def test_a_result_keeps_its_keys(hemosim_cli, patient_file, tmp_path):
    hemosim_cli(
        "assess",
        f"patient={patient_file()}",
        "method=paper",
        "draws=64",
        "sobol.samples=16",
        f"out={tmp_path}",
    )
    old, new = (
        json.loads(path.read_text())
        for path in (FORMAT_1 / "patient/result.json", tmp_path / "patients/example-2/result.json")
    )
    assert old["format_version"] == 1 and keys(old) <= keys(new)
    assert new["nominal"]["flow_increase_percent"] == pytest.approx(
        old["nominal"]["flow_increase_percent"], abs=0.5
    )
    assert len(np.load(FORMAT_1 / "patient/draws.npz")["matched"]) == old["draws"]["total"]


def test_a_study_gives_its_results_again(hemosim_cli, tmp_path):
    shutil.copytree(FORMAT_1 / "study/dataset.zarr", tmp_path / "dataset.zarr")
    simulator = Path(__file__).parent / "stored/platelets.yaml"
    hemosim_cli("study", f"simulator={simulator}", "samples=24", f"out={tmp_path}")
    old, new = (
        json.loads((out / "result.json").read_text()) for out in (FORMAT_1 / "study", tmp_path)
    )
    assert keys(old) <= keys(new)
    for name, values in np.load(FORMAT_1 / "study/statistics.npz").items():
        if values.dtype.kind == "f" and not name.endswith("_error"):
            np.testing.assert_allclose(
                np.load(tmp_path / "statistics.npz")[name], values, atol=1e-9
            )


@pytest.mark.parametrize(
    ("stored", "keys"),
    [(FORMAT_1 / "circulation", []), (EDITED, [f"network={EDITED / 'network.yaml'}"])],
    ids=["built-in", "edited"],
)
def test_a_data_set_resumes_trains_and_replays(hemosim_cli, tmp_path, stored, keys):
    old = Store(stored).load()
    shutil.copytree(stored / "dataset.zarr", tmp_path / "dataset.zarr")
    (tmp_path / "dataset.zarr/blocks/record/c.1").unlink()
    hemosim_cli("generate", "samples=52", "block_size=32", *keys, f"out={tmp_path}")
    np.testing.assert_allclose(Store(tmp_path).load()["outputs"][:48], old["outputs"], atol=0.5)

    hemosim_cli("train", "surrogate.epochs=1", f"out={tmp_path}")
    network = hemosim.load_network(stored / "network.yaml" if keys else None)
    assert surrogate.load(tmp_path).fingerprint == network.fingerprint

    hemosim_cli("simulate", f"data={stored}", "sample=4", f"out={tmp_path / 'replay'}")
    with (tmp_path / "replay/means.csv").open() as file:
        arm = next(row for row in csv.DictReader(file) if row["vessel"] == "arm")
    assert float(arm["pressure_mmhg"]) == pytest.approx(old["outputs"][4, -1], abs=0.2)


def test_a_data_set_is_not_extended_with_other_physics(hemosim_cli, tmp_path):
    shutil.copytree(EDITED / "dataset.zarr", tmp_path / "dataset.zarr")
    refused = hemosim_cli("generate", "samples=64", "block_size=32", f"out={tmp_path}", status=1)
    assert "was made with network=" in refused.err


def test_a_model_assesses_with_its_own_physics_only(hemosim_cli, patient_file, tmp_path):
    common = ["assess", f"patient={patient_file()}", "draws=32", "sobol.samples=16"]
    common.append(f"out={tmp_path / 'out'}")
    edited = f"network={EDITED / 'network.yaml'}"
    built_in_model = f"model={FORMAT_1 / 'circulation'}"
    assert "Report:" in hemosim_cli(*common, f"model={EDITED}", edited).out
    assert "Report:" in hemosim_cli(*common, built_in_model).out
    assert "other physics" in hemosim_cli(*common, f"model={EDITED}", status=1).err
    assert "other physics" in hemosim_cli(*common, built_in_model, edited, status=1).err


def test_a_problems_data_set_opens_and_can_be_extended(hemosim_cli, tmp_path):
    stored = FORMAT_1.with_name("format-2")
    old = Store(stored).load()
    np.testing.assert_allclose(old["outputs"], 5 * old["inputs"], rtol=2e-3)
    shutil.copytree(stored / "dataset.zarr", tmp_path / "dataset.zarr")
    hemosim_cli("generate", f"problem={stored / 'problem.yaml'}", "samples=16", f"out={tmp_path}")
    np.testing.assert_array_equal(Store(tmp_path).load()["waves"][:8], old["waves"])


@pytest.mark.parametrize("folder", ["surrogate", "kernel"])
def test_a_problems_surrogate_opens_and_stands_in_for_it(folder):
    stored = FORMAT_1.with_name("format-2")
    solve = surrogate.solver_for(hemosim.load_problem(stored / "problem.yaml"), stored / folder)
    np.testing.assert_allclose(solve([[14], [25]])["a.pressure_mmhg"], [70, 125], rtol=0.01)
