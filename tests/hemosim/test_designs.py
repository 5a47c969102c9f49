"""The sampling designs, and the steady model that calibrates the clinical one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hemosim
from hemosim.cerebral import designs, steady, variables
from tests.support.samples import fresh


@pytest.mark.parametrize("design", designs.DOMAINS)
@given(chosen=st.lists(st.integers(0, 99), min_size=1, max_size=20, unique=True))
def test_a_draw_depends_on_its_number_alone(design, chosen, network):
    np.testing.assert_array_equal(
        designs.draw(design, 7, np.array(chosen), network), fresh(design, 100, 7)[chosen]
    )


@pytest.mark.parametrize("design", designs.DOMAINS)
def test_scenarios_take_turns_and_survive_a_redraw(design, network):
    first, second = (
        designs.draw(design, 0, np.arange(400), network, attempt) for attempt in (0, 1)
    )
    for inputs in (first, second):
        expected = np.tile([[True, True], [True, False], [False, True], [False, False]], (100, 1))
        np.testing.assert_array_equal(variables.intact(inputs), expected)
        assert designs.DOMAINS[design].contains(inputs).all()
    assert (first[:, 0] != second[:, 0]).all()


def test_table_2_is_uniform_and_bounds_the_viscous_resistance():
    inputs = fresh("paper", 4000, 1)[3::4]  # those with two stenoses
    domain = designs.DOMAINS["paper"]
    shares = (inputs - domain.low) / (domain.high - domain.low)
    shares[:, variables.VISCOUS] = inputs[:, variables.VISCOUS] / np.minimum(
        0.812 / (1 - inputs[:, variables.RATIO] / 100) ** 4, 500
    )
    assert shares.max() <= 1 and stats.kstest(shares, "uniform").pvalue.min() > 1e-4


def test_the_clinical_design_has_what_table_2_lacks():
    inputs = fresh("clinical", 4000, 1)
    clinical = designs.DOMAINS["clinical"]
    paper = designs.DOMAINS["paper"]
    assert (clinical.low <= paper.low).all() and (clinical.high >= paper.high).all()
    communicating = inputs[:, [variables.flow_of(name) for name in ("acoa", "r_pcoa", "l_pcoa")]]
    assert (communicating == variables.ABSENT_MM).any(axis=1).mean() > 0.2
    assert (inputs[:, variables.VISCOUS] > 1e4).any(axis=1).mean() > 0.03


def test_the_steady_model_is_near_the_solver_and_inverts_itself(network):
    model = steady.fitted_to(network)
    inputs = fresh("paper", 64, 2)
    outputs = model.outputs(inputs)
    assert np.abs(outputs - hemosim.solve(inputs).outputs).mean() < 1.5
    found = model.resistances(inputs, outputs[:, [*variables.OUTLET_FLOWS, variables.ARM]])
    assert np.median(np.abs(found / inputs[:, [*range(44, 50), variables.SCALE]] - 1)) < 2e-3
