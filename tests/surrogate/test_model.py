import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import hemosim
import surrogate
from hemosim.cerebral import variables
from surrogate import frozen, metrics, model_files
from surrogate.splits import Samples
from tests.support.samples import fresh

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def model():
    return surrogate.load()


@pytest.mark.parametrize("design", ["collateral", "clinical", "paper"])
def test_the_shipped_model_has_not_drifted_from_the_solver(model, network, design):
    inputs = fresh(design, 1500, 2024)
    truth = hemosim.solve(inputs)
    errors = metrics.overall(
        model.predict(inputs[truth.status == 0]), truth.outputs[truth.status == 0]
    )
    assert model.fingerprint == network.fingerprint
    assert errors["flow_mae_ml_min"] <= 0.05 and errors["pressure_mae_mmhg"] <= 0.028
    assert sum(path.stat().st_size for path in model_files.SHIPPED.iterdir()) < 2e6


def test_flows_balance_to_rounding_and_absent_arteries_carry_nothing(model):
    inputs = fresh("clinical", 3000, 1)
    q = dict(zip(variables.ARTERIES, model.predict(inputs).T, strict=False))
    balances = [q["r_va"] + q["l_va"] - q["ba"], q["ba"] - q["r_p1"] - q["l_p1"]]
    for s, sign in (("r", -1), ("l", 1)):
        balances += [
            q[f"{s}_ica1"] - q[f"{s}_ica2"] - q[f"{s}_pcoa"],
            q[f"{s}_ica2"] - q[f"{s}_mca"] - q[f"{s}_a1"],
            q[f"{s}_a1"] + sign * q["acoa"] - q[f"{s}_a2"],
            q[f"{s}_p1"] + q[f"{s}_pcoa"] - q[f"{s}_p2"],
        ]
    assert np.abs(balances).max() < 1e-9
    absent = inputs[:, variables.DIAMETERS] == variables.ABSENT_MM
    # 100 mmHg across 1 mm of a 0.1 mm artery would drive 0.15 mL/min.
    assert np.abs(np.array(list(q.values())).T[absent]).max() < 0.2


def test_training_sees_the_same_errors_as_prediction(model):
    inputs = fresh("collateral", 500, 1)
    with torch.no_grad():
        rows = model.network.rows(Samples(inputs, model.predict(inputs))).to(model.network.device)
        assert model.network.errors(rows).abs().max() < 0.02


def test_any_batch_size_gives_the_same(model):
    inputs = fresh("paper", 2100, 1)
    np.testing.assert_allclose(model.predict(inputs[-3:]), model.predict(inputs)[-3:], atol=2e-3)
    assert model.predict(inputs[:0]).shape == (0, 45)


def test_it_knows_its_domain(model):
    inputs = np.tile(variables.typical_inputs(), (2, 1))
    inputs[1, variables.INPUTS.index("r_mca.length_mm")] = 119
    assert model.contains(inputs).tolist() == [True, False]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_gpu_and_cpu_agree():
    inputs = fresh("clinical", 5000, 1)
    np.testing.assert_allclose(
        *(surrogate.load(device=d).predict(inputs) for d in ("cuda", "cpu")), atol=0.01
    )


def test_an_editor_sees_the_public_names():
    assert dir(surrogate) == ["Emulator", "ExtrapolationWarning", "Surrogate", "load", "solver_for"]
    assert isinstance(surrogate.load(str(model_files.SHIPPED)), surrogate.Surrogate)


def _spoil_links(description):
    description["steady"]["links"]["start"][0] = 10**6


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda description: description.update(format_version=3), "format_version is 3"),
        (lambda description: description.update(weights_sha256="0"), "checksum"),
        (lambda description: description.pop("domain"), "damaged"),
        (_spoil_links, "do not join up"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, spoil, message):
    folder = shutil.copytree(model_files.SHIPPED, tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    spoil(description)
    (folder / "model.json").write_text(json.dumps(description))
    for load in (surrogate.load, frozen.load_quickly):
        with pytest.raises(hemosim.InputError, match=message):
            load(folder)


@pytest.mark.parametrize("folder", [model_files.SHIPPED, STORED / "format-1/circulation"])
def test_a_frozen_model_predicts_the_same_without_torch(folder):
    inputs = fresh("clinical", 300, 1)
    quick = frozen.load_quickly(folder).predict(inputs)
    np.testing.assert_allclose(quick, surrogate.load(folder, "cpu").predict(inputs), atol=2e-3)
    script = (
        "import sys, hemosim; from surrogate import frozen\n"
        "frozen.load_quickly(sys.argv[1]).predict(hemosim.typical_inputs())\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)
