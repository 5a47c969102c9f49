"""The guided surrogate learns an edited network as well as our own, and `run` takes one."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hemosim
import surrogate
from hemosim import InputError
from hemosim.cerebral import designs, steady, variables
from surrogate import training
from surrogate.cerebral_data import CerebralData
from surrogate.recipe import Recipe
from surrogate.splits import split
from tests.support.edited_networks import BASILAR_TIP, EDITS, added_vessel, write_network
from uq.patients.predictors import Solver
from workflows.store import Store


def trained(network):
    """A small guided surrogate, and the samples that it has not seen."""
    inputs = designs.draw("clinical", 1, np.arange(1500), network)
    result = hemosim.solve(inputs, network)
    solved = result.status == hemosim.Status.OK
    parts = split(inputs[solved], result.outputs[solved])
    recipe = Recipe("guided", 2, 32, 64, 0.004, 12)
    guide = steady.fitted_to(network)
    domain = designs.DOMAINS["clinical"]
    fit = training.fit(
        recipe, CerebralData(parts, guide, "clinical", network.fingerprint), device="cpu"
    )
    return surrogate.Surrogate(recipe, guide, domain, network.fingerprint, fit.network), parts.test


def flow_and_pressure_errors(model, samples):
    errors = np.abs(model.predict(samples.inputs) - samples.outputs)
    return np.array([errors[:, variables.FLOWS].mean(), errors[:, variables.PRESSURES].mean()])


@pytest.fixture(scope="module")
def own_errors(network):
    return flow_and_pressure_errors(*trained(network))


@pytest.fixture
def with_branch(tmp_path):
    return write_network(tmp_path, added_vessel(BASILAR_TIP))


@pytest.mark.parametrize("edit", ["cerebellar branch", "subclavian steal", "linked beds"])
def test_an_edited_network_is_learnt_as_well_as_our_own(tmp_path, own_errors, edit):
    model, unseen = trained(hemosim.load_network(write_network(tmp_path, *EDITS[edit])))
    # A guide without the edit errs ten times as much in flow.
    assert (flow_and_pressure_errors(model, unseen) < 1.5 * own_errors).all()
    model.save(tmp_path / "model")
    loaded = surrogate.load(tmp_path / "model", device="cpu")
    np.testing.assert_array_equal(loaded.predict(unseen.inputs), model.predict(unseen.inputs))


def test_a_model_whose_guide_lacks_the_branch_is_refused(hemosim_cli, with_branch, tmp_path):
    network = hemosim.load_network(with_branch)
    folder = shutil.copytree(
        Path(__file__).parents[1] / "stored/format-1/circulation/surrogate", tmp_path / "model"
    )
    description = json.loads((folder / "model.json").read_text())
    description["fingerprint"] = network.fingerprint
    (folder / "model.json").write_text(json.dumps(description))
    keys = f"network={with_branch}", f"model={folder}", f"out={tmp_path / 'out'}"
    assert "Train it again" in hemosim_cli("assess", *keys, status=1).err
    with pytest.raises(InputError, match="cannot represent a vessel that is added"):
        Solver(network).check_stand_in(surrogate.load(folder))


@pytest.mark.parametrize(
    "route",
    [
        ["assess", "model=solver"],
        ["run", "surrogate=paper", "samples=48", "surrogate.epochs=1", "surrogate.width=8"],
        ["run", "samples=240", "surrogate.epochs=2", "surrogate.batch=32"],
    ],
    ids=["solver", "paper", "guided"],
)
def test_every_route_feeds_the_branch(hemosim_cli, with_branch, patient_file, tmp_path, route):
    keys = [f"network={with_branch}", f"patient={patient_file()}"]
    out = tmp_path / "out"
    hemosim_cli(*route, *keys, "method=paper", "draws=32", "sobol.samples=16", f"out={out}")
    result = json.loads((out / "patients/example-2/result.json").read_text())
    flow = result["nominal"]["preoperative_flow_ml_min"]
    hemosim_cli("simulate", *keys, f"out={tmp_path / 'waves'}")
    with (tmp_path / "waves/means.csv").open() as file:
        truth = {row["vessel"]: float(row["flow_ml_min"]) for row in csv.DictReader(file)}
    assert truth["added"] > 30
    # Barely trained, the guided surrogate is as near as its guide. Else the solver answers.
    by_solver = "samples=240" not in route
    tolerance = 0.3 if by_solver else 2.0
    assert flow["ba"] == pytest.approx(truth["ba"], abs=tolerance)
    assert flow["ba"] - flow["r_p1"] - flow["l_p1"] == pytest.approx(truth["added"], abs=tolerance)
    # The median of 32 draws, which a balance without the branch would put that much lower.
    assert result["inflow_ml_min"]["ba"]["predicted"] == pytest.approx(truth["ba"], abs=15)
    if by_solver:
        assert result["provenance"]["answered_by"] == "solver"
    if route[0] == "run":
        outputs = Store(out).load()["outputs"]
        posterior = outputs[:, [variables.flow_of("r_p1"), variables.flow_of("l_p1")]].sum(axis=1)
        assert (outputs[:, variables.flow_of("ba")] > posterior).all()


def test_the_default_method_feeds_the_branch(hemosim_cli, with_branch, patient_file, tmp_path):
    lost = []
    for keys in ([f"network={with_branch}"], []):
        out = tmp_path / str(len(keys))
        quick = ["model=solver", "draws=256", "sobol.samples=16", f"out={out}"]
        hemosim_cli("assess", f"patient={patient_file(inflow_ml_min=None)}", *keys, *quick)
        flow = json.loads((out / "patients/example-2/result.json").read_text())["before"][
            "flow_ml_min"
        ]
        lost.append(flow["ba"]["mean"] - flow["r_p1"]["mean"] - flow["l_p1"]["mean"])
    assert lost[0] > lost[1] + 20


def test_sizes_that_the_inputs_replace_are_named(hemosim_cli, edited_network):
    path = edited_network("diameter_mm: [3.24, 3.24]", "diameter_mm: [4, 4]")
    lines = hemosim_cli("generate", f"network={path}", "samples=8", "design=paper", "dry_run=true")
    assert "The inputs replace what the network file says of ba's diameter." in lines.out
