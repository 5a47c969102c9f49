"""A branch that the steady model lacks: the guided surrogate is refused, and the rest is right."""

import csv
import json
import shutil

import pytest

import hemosim
import surrogate
from hemosim import InputError
from hemosim.cerebral import steady, variables
from hemosim.formats import CLOSED_LOOP
from surrogate import model_files
from uq.patients.predictors import Solver
from workflows.store import Store

BASILAR_TIP = 55
OUTLET = "{resistance: 100, compliance: 0.01, inertance: 0.05, r1: 0.2, drains_to: upper}"


@pytest.fixture
def with_vessel(tmp_path):
    def write(start, end=90):
        vessel = f"name: added, nodes: [{start}, {end}], length_mm: 40, diameter_mm: [1.8, 1.8]"
        vessel += ", stiffness: 1" + (f", outlet: {OUTLET}" if end == 90 else "")
        (tmp_path / "network.yaml").write_text(f"{CLOSED_LOOP.read_text()}  - {{{vessel}}}\n")
        return tmp_path / "network.yaml"

    return write


@pytest.mark.parametrize(
    "nodes",
    [(BASILAR_TIP, 90), (6, 90), (46, 90), (38, 46), (60, 62)],
    ids=["cerebellar", "spinal", "ophthalmic", "collateral", "second acoa"],
)
def test_any_vessel_at_a_junction_of_the_circle_is_refused(with_vessel, nodes):
    with pytest.raises(InputError, match="cannot represent added .*model=solver.*surrogate=paper"):
        steady.check_can_guide(hemosim.load_network(with_vessel(*nodes)))


@pytest.mark.parametrize("node", [5, 4, 24], ids=["carotid fork", "subclavian", "aorta"])
def test_a_branch_outside_the_circle_keeps_its_balance(with_vessel, node):
    network = hemosim.load_network(with_vessel(node))
    steady.check_can_guide(network)
    flow = hemosim.solve(variables.typical_inputs(), network).outputs[0]
    basilar, right, left = (flow[variables.flow_of(name)] for name in ("ba", "r_p1", "l_p1"))
    assert basilar == pytest.approx(right + left, abs=0.02)


def test_run_refuses_before_it_simulates(hemosim_cli, with_vessel, tmp_path):
    network = f"network={with_vessel(BASILAR_TIP)}"
    error = hemosim_cli("run", network, f"out={tmp_path / 'out'}", status=1).err
    assert "network.yaml: the guided surrogate" in error and "added (node 55)" in error
    assert not (tmp_path / "out/dataset.zarr").exists()


def test_a_guided_model_that_was_trained_on_it_is_refused(hemosim_cli, with_vessel, tmp_path):
    path = with_vessel(BASILAR_TIP)
    network = hemosim.load_network(path)
    folder = shutil.copytree(model_files.SHIPPED, tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    description["fingerprint"] = network.fingerprint
    (folder / "model.json").write_text(json.dumps(description))
    keys = f"network={path}", f"model={folder}", f"out={tmp_path / 'out'}"
    assert "cannot represent added" in hemosim_cli("assess", *keys, status=1).err
    with pytest.raises(InputError, match="cannot represent added"):
        Solver(network).check_stand_in(surrogate.load(folder))


@pytest.mark.parametrize(
    "route",
    [
        ["assess", "model=solver"],
        ["run", "surrogate=paper", "samples=48", "surrogate.epochs=1", "surrogate.width=8"],
    ],
    ids=["solver", "paper"],
)
def test_the_routes_that_it_names_feed_the_branch(
    hemosim_cli, with_vessel, patient_file, tmp_path, route
):
    keys = [f"network={with_vessel(BASILAR_TIP)}", f"patient={patient_file()}"]
    out = tmp_path / "out"
    hemosim_cli(*route, *keys, "draws=32", "sobol.samples=16", f"out={out}")
    result = json.loads((out / "patients/example-2/result.json").read_text())
    flow = result["nominal"]["preoperative_flow_ml_min"]
    hemosim_cli("simulate", *keys, f"out={tmp_path / 'waves'}")
    with (tmp_path / "waves/means.csv").open() as file:
        truth = {row["vessel"]: float(row["flow_ml_min"]) for row in csv.DictReader(file)}
    assert truth["added"] > 30
    assert flow["ba"] == pytest.approx(truth["ba"], abs=0.3)
    assert flow["ba"] - flow["r_p1"] - flow["l_p1"] == pytest.approx(truth["added"], abs=0.3)
    # The median of 32 draws, which the guide's balance would put a whole branch lower.
    assert result["inflow_ml_min"]["ba"]["predicted"] == pytest.approx(truth["ba"], abs=15)
    assert result["provenance"]["answered_by"] == "solver"
    if route[0] == "run":
        outputs = Store(out).load()["outputs"]
        posterior = outputs[:, [variables.flow_of("r_p1"), variables.flow_of("l_p1")]].sum(axis=1)
        assert (outputs[:, variables.flow_of("ba")] > posterior).all()
        assert "cannot represent added" in hemosim_cli("train", f"out={out}", status=1).err


def test_sizes_that_the_inputs_replace_are_named(hemosim_cli, edited_network):
    path = edited_network("diameter_mm: [3.24, 3.24]", "diameter_mm: [4, 4]")
    lines = hemosim_cli("generate", f"network={path}", "samples=8", "design=paper", "dry_run=true")
    assert "The inputs replace what the network file says of ba's diameter." in lines.out
