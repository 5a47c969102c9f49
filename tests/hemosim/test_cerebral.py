"""The closed loop under the 60 inputs: accuracy, conservation, stenoses and bad inputs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad

import hemosim
from hemosim import Status, units
from hemosim.cerebral import circulation, designs, variables
from hemosim.network import column
from hemosim.numerics.workspace import DOUBLE
from hemosim.physics import stenosis
from hemosim.schemes import SCHEMES
from hemosim.schemes.implicit import assembly, stepping
from hemosim.schemes.solution import Probe
from tests.support.samples import fresh

FINE = hemosim.Resolution(steps=500, cell_ms=5.0, tolerance_mmhg=1e-4, precision="double")


@pytest.fixture(scope="module")
def samples():
    inputs = fresh("paper", 64, 3)
    return inputs, hemosim.solve(inputs)


def test_the_default_25_year_old_is_physiological():
    run = hemosim.simulate()
    flow = dict(zip(run.vessels, run.mean_flow_ml_min, strict=True))
    assert 5000 <= flow["ascending_aorta"] <= 5600
    assert 88 <= run.mean_pressure_mmhg[run.vessels.index("arm")] <= 98
    assert abs(flow["r_ica1"] + flow["l_ica1"] + flow["ba"] - 717) <= 123


def test_our_network_is_the_published_table(shared, network):
    table = np.genfromtxt(
        shared / "model/network83.csv", delimiter=",", skip_header=4, usecols=(4, 10)
    )
    anatomy = hemosim.anatomy.as_drawn(network)
    stiffness = anatomy.wall(np.arange(83), np.array(0.5))[1][0]
    np.testing.assert_allclose(anatomy.length[0] / 100, table[:, 0])
    np.testing.assert_allclose(
        np.sqrt(stiffness / 2 / network.density) / 100, table[:, 1], rtol=1e-5
    )
    terminals = np.genfromtxt(
        shared / "model/terminals.csv", delimiter=",", skip_header=3, usecols=(6, 7)
    )
    np.testing.assert_allclose(np.vstack(anatomy.windkessels()).T, terminals, rtol=1e-5)


def test_inputs_and_ranges_are_table_2(shared):
    table = np.genfromtxt(
        shared / "model/inputs.csv", delimiter=",", names=True, dtype=None, usecols=(0, 2, 3)
    )
    assert table["name"].tolist() == variables.INPUTS
    np.testing.assert_array_equal(designs.DOMAINS["paper"].low, table["low"])
    np.testing.assert_array_equal(designs.DOMAINS["paper"].high, table["high"])


def test_mean_flows_balance_at_the_junctions_of_the_circle(samples, network):
    flows = samples[1].outputs[:, variables.FLOWS]
    arteries = [network.vessels[network.index(name)] for name in variables.ARTERIES]
    for name in (
        "r_ica1",
        "l_ica1",
        "r_ica2",
        "l_ica2",
        "r_va",
        "ba",
        "r_a1",
        "l_a1",
        "r_p1",
        "l_p1",
    ):
        node = network.vessels[network.index(name)].end
        signs = [(artery.end == node) - (artery.start == node) for artery in arteries]
        assert np.abs(flows @ signs).max() < 0.02


def test_blood_is_conserved(samples, network):
    anatomy = circulation.anatomy_of(samples[0][: DOUBLE.width], network)
    resolution = replace(
        SCHEMES["implicit"].for_means, precision="double", tolerance_mmhg=0.0, max_beats=6
    )
    model, stream, mixer = assembly.prepare(anatomy, [Probe(0)], resolution)
    stepping.run(model, stream, mixer)
    held = model.cells["volume"].sum(0) + model.compartments["volume"].sum(0)
    held += column(network.outlets, "compliance") @ model.outlets["pressure"]
    np.testing.assert_allclose(held, network.loop.stressed_volume, rtol=1e-10)


def test_a_sample_does_not_depend_on_its_neighbours(samples):
    inputs, result = samples
    order = np.random.default_rng(0).permutation(len(inputs))
    np.testing.assert_array_equal(hemosim.solve(inputs[order]).outputs, result.outputs[order])
    np.testing.assert_array_equal(hemosim.solve(inputs[37]).outputs[0], result.outputs[37])
    spoilt = inputs.copy()
    spoilt[::2, variables.DIAMETERS] = 1e-30
    again = hemosim.solve(spoilt)
    assert (again.status[::2] == Status.NOT_FINITE).all() and np.isnan(again.outputs[::2]).all()
    np.testing.assert_array_equal(again.outputs[1::2], result.outputs[1::2])


def test_default_settings_are_close_to_a_converged_solution(samples):
    error = np.abs(samples[1].outputs - hemosim.solve(samples[0], resolution=FINE).outputs)
    assert error[:, variables.FLOWS].mean() < 0.15 and error[:, variables.PRESSURES].mean() < 0.06


def test_an_edited_heart_rate_is_solved_as_closely(samples, edited_network):
    path = edited_network("rate_per_min: 60", "rate_per_min: 95")
    inputs = samples[0][:8]
    outputs = hemosim.solve(inputs, path).outputs
    error = np.abs(outputs - hemosim.solve(inputs, path, resolution=FINE).outputs)
    assert error[:, variables.FLOWS].mean() < 0.15 and error[:, variables.PRESSURES].mean() < 0.06
    assert (outputs[:, variables.ARM] > samples[1].outputs[:8, variables.ARM] + 3).all()


def test_the_schemes_agree_with_a_severe_stenosis_and_an_absent_artery():
    inputs = np.tile(variables.typical_inputs(), (2, 1))
    inputs[:, variables.STENOSES] = [
        [66.6, 4.5, 91, 1.52, 0, 4.5, 0, 0],
        [0.5, 4.5, 59, 2.5, 500, 4.5, 99.5, 1],
    ]
    inputs[:, variables.LENGTHS] = np.maximum(inputs[:, variables.LENGTHS], 10)  # spares time steps
    inputs[0, variables.flow_of("l_pcoa")] = inputs[1, variables.flow_of("r_p1")] = (
        variables.ABSENT_MM
    )
    coarse = replace(SCHEMES["lax_wendroff"].for_means, steps=8000, cell_ms=3.0)
    reference = hemosim.solve(inputs, scheme="lax_wendroff", resolution=coarse)
    error = np.abs(reference.outputs - hemosim.solve(inputs, resolution=FINE).outputs)
    assert not reference.status.any()
    assert error[:, variables.FLOWS].max() < 0.5 and error[:, variables.PRESSURES].max() < 0.2


def test_a_stenosis_loses_what_young_and_tsai_say(network):
    """In SI, from the published formula, at the flow waveform that the solver found."""
    inputs = variables.typical_inputs()
    inputs[variables.STENOSES][:4] = 3.0, 5.0, 75, 1.52
    run = hemosim.simulate(inputs=inputs, steps=1000, cell_ms=2)
    flow = run.flow_ml_min[:, run.vessels.index("r_ica1")] * 1e-6 / 60  # m3/s
    area = np.pi * 0.0025**2  # m2
    loss = (
        1.52 * 1060 / (2 * area**2) * (1 / 0.25**2 - 1) ** 2 * flow * abs(flow) * units.PA
        + 3.0 * flow * 1e6
    )
    friction = 22 * np.pi * 0.0047 * 0.1575 / 2 / (np.pi * 0.00225**2) ** 2 * flow * units.PA
    pressure = dict(zip(run.vessels, run.mean_pressure_mmhg, strict=True))
    assert pressure["r_cca"] - pressure["r_ica1"] == pytest.approx(
        np.trapezoid(loss + friction, run.time_s), rel=0.04
    )


@pytest.mark.parametrize("throat", [0.1, 0.8, 3.0, 4.7])
def test_viscous_resistance_is_the_integral_over_a_cosine(throat):
    def poiseuille(x):
        diameter = (4.7 + throat) / 2 + (4.7 - throat) / 2 * np.cos(2 * np.pi * x)
        return 128 * 2.0 / (np.pi * (diameter * units.MM) ** 4) * units.MM

    assert stenosis.resistance_per_mm(throat, 4.7, 2.0) == pytest.approx(
        quad(poiseuille, 0, 1, points=[0.5])[0]
    )


def test_reaching_the_cap_on_beats_is_no_success(samples):
    result = hemosim.solve(
        samples[0][:3], resolution=replace(SCHEMES["implicit"].for_means, max_beats=3)
    )
    assert (result.status == Status.NOT_PERIODIC).all() and np.isnan(result.outputs).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("acoa.diameter_mm", -1),
        ("left.ratio_percent", 100),
        ("age", np.nan),
        ("r_mca.resistance", 0),
    ],
)
def test_senseless_inputs_are_named(name, value):
    inputs = variables.typical_inputs()
    inputs[variables.INPUTS.index(name)] = value
    with pytest.raises(hemosim.InputError, match=name):
        hemosim.solve(inputs)


def test_shapes():
    assert hemosim.solve(np.empty((0, 60))).outputs.shape == (0, 45)
    with pytest.raises(hemosim.InputError, match="shape"):
        hemosim.solve(np.ones((2, 59)))
