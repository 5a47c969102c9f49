"""The steady circuit of an edited network, against the pulsatile solver."""

import json

import numpy as np
import pytest

import hemosim
from hemosim import InputError
from hemosim.cerebral import designs, steady, variables
from tests.support.edited_networks import (
    BASILAR_TIP,
    EDITS,
    added_vessel,
    link,
    stenoses,
    write_network,
)

UNKNOWNS = [*range(variables.RESISTANCES.start, variables.RESISTANCES.stop), variables.SCALE]
TARGETS = [*variables.OUTLET_FLOWS, variables.ARM]


@pytest.fixture
def edited(tmp_path):
    return lambda *edit: hemosim.load_network(write_network(tmp_path, *edit))


def near_typical(count=16):
    inputs = np.tile(variables.typical_inputs(), (count, 1))
    rng = np.random.default_rng(0)
    inputs[:, UNKNOWNS] *= rng.uniform(0.7, 1.4, (count, len(UNKNOWNS)))
    inputs[:, variables.AGE] = rng.uniform(30, 80, count)
    return inputs


def errors_of(network):
    """Mean absolute errors of the flows [mL/min] and the pressures [mmHg]."""
    inputs = designs.draw("clinical", 3, np.arange(48), network)
    assert np.isfinite(inputs).all()
    errors = np.abs(
        steady.fitted_to(network).outputs(inputs) - hemosim.solve(inputs, network).outputs
    )
    return errors[:, variables.FLOWS].mean(), errors[:, variables.PRESSURES].mean()


@pytest.mark.parametrize("edit", EDITS)
def test_it_is_near_the_solver_and_inverts_itself(edited, edit):
    network = edited(*EDITS[edit])
    flow_error, pressure_error = errors_of(network)
    # About twice those on our own network, which the pulse causes.
    assert flow_error < 1.8
    assert pressure_error < 1.0

    model = steady.fitted_to(network)
    inputs = near_typical()
    targets = model.outputs(inputs)[:, TARGETS]
    expected = inputs[:, UNKNOWNS]
    inputs[:, UNKNOWNS] = 1.0
    # The forward and the inverse solve estimate the pulse from different first guesses.
    np.testing.assert_allclose(model.resistances(inputs, targets), expected, rtol=0.01)


def test_a_coarctation_keeps_the_lower_body(edited):
    flow_error, pressure_error = errors_of(edited(stenoses(("aortic_arch_2", 0.5, 60))))
    # Most of this lesion's loss is the pulse's, which the circuit only estimates.
    assert flow_error < 2.7
    assert pressure_error < 1.0


def test_an_occluded_subclavian_steals_from_the_vertebral(edited):
    network = edited(stenoses(("l_subclavian_1", 0.5, 100)))
    inputs = near_typical()
    truth = hemosim.solve(inputs, network).outputs
    outputs = steady.fitted_to(network).outputs(inputs)
    observed = [variables.flow_of("l_va"), variables.ARM]
    assert (truth[:, observed[0]] < -50).all()
    np.testing.assert_allclose(outputs[:, observed], truth[:, observed], rtol=0.03)


def test_flows_balance_except_where_a_branch_leaves(edited):
    network = edited(added_vessel(BASILAR_TIP))
    inputs = designs.draw("clinical", 3, np.arange(48), network)
    rng = np.random.default_rng(0)
    model = steady.fitted_to(network)
    outputs = model.outputs(inputs, lambda features: rng.normal(size=(model.corrections, 48)))
    flow = dict(zip(variables.ARTERIES, outputs.T, strict=False))
    np.testing.assert_allclose(flow["r_va"] + flow["l_va"], flow["ba"], atol=1e-9)
    assert np.median(flow["ba"] - flow["r_p1"] - flow["l_p1"]) > 20


@pytest.mark.parametrize(
    "edit",
    [added_vessel(4), stenoses(("r_renal", 0.5, 80)), link("r_femoral@0", "l_femoral@0", 5)],
    ids=["thyrocervical", "renal", "femoral"],
)
def test_an_edit_far_from_the_head_is_lumped(edited, network, edit):
    assert (steady.link_table(edited(edit)) == steady.link_table(network)).all()
    assert errors_of(edited(edit))[0] < 1.8


def test_a_circuit_too_large_to_train_on_is_refused(edited):
    lesions = [("r_cca", (i + 0.5) / 16, 10) for i in range(16)]
    lesions += [
        (name, position, ratio)
        for _, position, ratio in lesions
        for name in ("l_cca", "arm", "r_ica1")
    ]
    with pytest.raises(InputError, match="junctions .* its limit is 64.*surrogate=paper"):
        steady.check_can_guide(edited(stenoses(*lesions)))


def test_only_an_edited_circuit_needs_the_second_format(edited, network):
    assert "format_version" not in steady.fitted_to(network).to_plain()
    model = steady.fitted_to(edited(*EDITS["branch into the lower veins"]))
    stored = json.loads(json.dumps(model.to_plain()))
    assert stored["format_version"] == 2
    loaded = steady.SteadyModel.from_plain(stored)
    np.testing.assert_array_equal(loaded.outputs(near_typical()), model.outputs(near_typical()))


@pytest.mark.parametrize(
    ("field", "row", "value"),
    [
        ("end", 0, 10**6),
        ("start", 0, -1),
        ("start", -1, 3),
        ("edge", 0, 500),
        ("artery", 0, 22),
        ("territory", 0, 6),
        ("tube", 0, False),
        ("tube", -1, True),
        ("arm", -1, False),
        ("carotid", 2, False),
    ],
)
def test_a_stored_table_that_would_lead_a_kernel_astray_is_refused(edited, field, row, value):
    stored = steady.fitted_to(edited(added_vessel(BASILAR_TIP))).to_plain()
    stored["links"][field][row] = value
    with pytest.raises(ValueError, match="steady model"):
        steady.SteadyModel.from_plain(stored)


def test_a_stored_model_of_a_later_format_or_without_its_coefficients_is_refused(edited):
    stored = steady.fitted_to(edited(*EDITS["branch into the lower veins"])).to_plain()
    with pytest.raises(InputError, match="format_version is 3"):
        steady.SteadyModel.from_plain(stored | {"format_version": 3})
    with pytest.raises(ValueError, match="lacks coefficients"):
        steady.SteadyModel.from_plain(stored | {"surroundings": stored["surroundings"][:6]})
