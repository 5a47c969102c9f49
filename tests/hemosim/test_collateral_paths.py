"""The paths beyond the paper's network, lesions, and beds that regulate."""

from dataclasses import replace

import numpy as np
import pytest

import hemosim
import surrogate
from hemosim.cerebral import designs, steady, variables
from hemosim.network import Stenosis
from hemosim.physics import regulation
from tests.support.edited_networks import EDITS, write_network
from tests.support.samples import fresh
from tests.support.virtual_patients import Pulsatile

TYPICAL = dict(zip(hemosim.INPUTS, hemosim.typical_inputs(), strict=True))
OPEN = dict.fromkeys(hemosim.PATH_INPUTS[:8], 0.02)
TIGHT = {"left.viscous_resistance": 20.0, "left.ratio_percent": 88.0, "left.kt": 1.52}


def solved(network=None, scheme="implicit", **changes):
    result = hemosim.solve(TYPICAL | changes, network, scheme)
    assert result.status[0] == hemosim.Status.OK
    return {name.removesuffix(".flow_ml_min"): values[0] for name, values in result.items()}


def test_with_every_path_shut_it_is_the_papers_model():
    inputs = fresh("clinical", 200, 3)
    plain = hemosim.solve(inputs).outputs
    shut = hemosim.solve(variables.with_paths(inputs)).outputs
    assert plain.shape[1] == 45 and shut.shape[1] == 53
    assert np.nanmean(np.abs(shut[:, :45] - plain)) < 0.005
    beds = shut[:, variables.BED_FLOWS]
    assert np.nanmax(np.abs(beds[:, :6] - shut[:, variables.OUTLET_FLOWS])) < 0.2
    assert np.nanmax(np.abs(beds[:, 6:])) < 1e-3


def test_blood_reaches_the_beds_by_each_path_and_none_is_lost():
    q = solved(**OPEN, **TIGHT)
    beds = {bed: q[f"{bed}.bed_ml_min"] for bed in variables.BEDS}
    assert beds["lower_cerebellum"] == pytest.approx(q["r_va"] + q["l_va"] - q["ba"], abs=0.1)
    assert beds["upper_cerebellum"] == pytest.approx(q["ba"] - q["r_p1"] - q["l_p1"], abs=0.1)
    left = ["l_a2", "l_mca", "l_p2"]
    assert sum(beds[name] for name in left) == pytest.approx(sum(q[name] for name in left), abs=0.1)
    assert beds["l_mca"] > q["l_mca"] + 5
    # Ohm's law for the ophthalmic link, between pressures that are near those at its ends.
    ophthalmic = q["l_ica2"] + q["l_pcoa"] - q["l_ica1"]
    drop = q["l_cca.pressure_mmhg"] - q["l_ica2.pressure_mmhg"]
    assert ophthalmic == pytest.approx(60 * 0.02 * drop, rel=0.08)


def test_an_occluded_mca_lives_on_its_neighbours():
    q = solved(**OPEN, **{"l_mca.lesion_percent": 100})
    assert abs(q["l_mca"]) < 0.05
    assert 20 < q["l_mca.bed_ml_min"] < 0.7 * q["r_mca.bed_ml_min"]


def test_a_lesion_is_the_stenosis_that_a_network_would_declare(network):
    lesion = Stenosis("x", network.index("l_va"), position=0.01, length=1.0, ratio=0.75, kt=1.52)
    declared = solved(replace(network, stenoses=(lesion,)))
    by_input = solved(**{"l_va.lesion_percent": 75})
    assert by_input["l_va"] < 0.6 * by_input["r_va"]
    for artery in variables.ARTERIES:
        assert by_input[artery] == pytest.approx(declared[artery], abs=0.5)


def test_a_tandem_lesion_adds_to_the_carotids_stenosis():
    assert (
        solved(**TIGHT, **{"l_ica1.lesion_percent": 90})["l_ica1"]
        < 0.75 * solved(**TIGHT)["l_ica1"]
    )


def test_both_schemes_agree():
    changes = OPEN | TIGHT | {"r_va.lesion_percent": 70, "upper_cerebellum.conductance": 0.0}
    implicit = solved(**changes)
    explicit = solved(scheme="lax_wendroff", **changes)
    np.testing.assert_allclose(list(explicit.values()), list(implicit.values()), atol=1.0)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ba.lesion_percent", 101, "at most 100"),
        ("l_ophthalmic.conductance", -1, "at least 0"),
        ("l_opthalmic.conductance", 1, "unknown"),
    ],
)
def test_a_bad_path_input_is_named(name, value, cause):
    with pytest.raises(hemosim.InputError, match=cause) as error:
        hemosim.solve(TYPICAL | {name: value})
    assert name in str(error.value)


def test_the_default_design_is_the_clinical_one_with_paths():
    inputs = fresh("collateral", 2000, 5)
    np.testing.assert_array_equal(inputs[:, :60], fresh("clinical", 2000, 5))
    assert np.mean(~inputs[:, 60:].any(axis=1)) == pytest.approx(0.3, abs=0.04)
    assert (inputs[:, variables.LESIONS] == 100).any(axis=0).all()
    assert not designs.DOMAINS["clinical"].contains(inputs[inputs[:, 60:].any(axis=1)]).any()


def test_the_shipped_model_takes_either_width():
    inputs = fresh("clinical", 50, 1)
    model = surrogate.load()
    wide = model.predict(variables.with_paths(inputs))
    np.testing.assert_array_equal(model.predict(inputs), wide[:, :45])
    np.testing.assert_allclose(wide[:, 45:51], wide[:, variables.OUTLET_FLOWS], atol=1e-9)


@pytest.mark.parametrize("edit", EDITS)
def test_the_steady_circuit_has_the_paths_on_an_edited_network_too(tmp_path, edit):
    network = hemosim.load_network(write_network(tmp_path, *EDITS[edit]))
    inputs = designs.draw("collateral", 1, np.arange(32), network)
    errors = (
        steady.fitted_to(network, True).outputs(inputs) - hemosim.solve(inputs, network).outputs
    )
    assert np.nanmean(np.abs(errors)) < 1.5


def test_the_law_follows_ursino_and_lodi():
    flow = np.array([0.85, 0.91, 0.95, 1.0, 1.06])
    resistance = np.array([0.66, 0.73, 0.82, 1.0, 1.15])
    drop = flow * resistance
    found, yielding = regulation.response(drop, 1.0, 1.0, regulation.SLACK)
    np.testing.assert_allclose(found, resistance, atol=0.02)
    nudged, _ = regulation.response(1.001 * drop, 1.0, 1.0, regulation.SLACK)
    np.testing.assert_allclose(yielding, 1 - np.log(nudged / found) / np.log(1.001), atol=1e-3)


def random_beds(count, slack):
    random = np.random.default_rng(0)
    demand = np.array([70, 70, 140, 140, 50, 50, 50, 25]) * random.lognormal(0, 0.2, (count, 8))
    normal = 60 * 70 / demand
    return steady.Beds(demand, normal, 0.58 * normal, slack=slack)


@pytest.mark.parametrize("slack", [0.0, regulation.SLACK])
def test_regulation_converges_on_any_anatomy(network, slack):
    circuit = steady.fitted_to(network, True)
    beds = random_beds(4000, slack)
    regulated, outputs = circuit.regulate(fresh("collateral", 4000, 2), beds, 95.0)
    np.testing.assert_allclose(outputs[:, variables.ARM], 95, atol=0.01)
    share = regulated[:, variables.RESISTANCES] / beds.normal[:, :6]
    flow = outputs[:, 45:51] / beds.demand[:, :6]
    wanted = 1 - slack + slack * share
    at_floor = share < 0.5801
    assert 0.05 < at_floor.mean() < 0.6 and share.min() > 0.5799
    np.testing.assert_allclose(flow[~at_floor], wanted[~at_floor], rtol=5e-3)
    assert (flow[at_floor] < 1.005 * wanted[at_floor]).all()


def test_the_pulsatile_solver_regulates_to_the_same_state(network):
    inputs = np.tile(variables.as_inputs(TYPICAL | OPEN | TIGHT), (8, 1))
    inputs[:, variables.flow_of("acoa")] = np.linspace(0.1, 2, 8)
    beds = random_beds(8, regulation.SLACK)
    regulated, _ = steady.fitted_to(network, True).regulate(inputs, beds, 95.0)
    truth = Pulsatile(steady=None).state(inputs, beds, 95.0)
    flows = hemosim.solve(regulated).outputs[:, variables.BED_FLOWS]
    np.testing.assert_allclose(flows, truth.outputs[:, variables.BED_FLOWS], rtol=0.02)
