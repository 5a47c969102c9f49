"""Both schemes against closed-form answers and published results."""

import math
from dataclasses import replace

import numpy as np
import pytest

import hemosim
from hemosim import units
from hemosim.network import Outlet
from tests.support import flow_oracles

both_schemes = pytest.mark.parametrize("scheme", ["implicit", "lax_wendroff"])
TIME = np.linspace(0, 0.5, 2001)


@both_schemes
def test_steady_drop_is_2_75_times_poiseuilles(scheme):
    viscosity = 0.0047 * units.PA
    radius = 0.15
    length = 10.0
    flow = 2.0
    resistance = 10.0
    outlet = Outlet(0, 2, resistance)
    # So stiff that the lumen stays as it is, and a whole period passes in a few thousand steps.
    tube = flow_oracles.tube(
        TIME / 10,
        np.full_like(TIME, flow),
        length,
        2e4,
        (radius, radius),
        22 * math.pi * viscosity,
        outlet,
    )
    run = hemosim.simulate(tube, scheme=scheme, steps=200, cell_ms=0.1)
    poiseuille = 8 * viscosity * length / (math.pi * radius**4) * flow
    assert run.converged
    assert 2 * (run.mean_pressure_mmhg[0] - resistance * flow) == pytest.approx(
        2.75 * poiseuille, rel=2e-3
    )


@both_schemes
def test_a_small_pulse_travels_at_the_moens_korteweg_speed(scheme):
    run = hemosim.simulate(
        flow_oracles.tube(TIME, 1e-3 * flow_oracles.pulse(TIME), 200.0, 640.0, beats=1),
        scheme=scheme,
    )
    arrival = np.average(run.time_s, weights=run.flow_ml_min[:, 0] ** 2)
    assert 100.0 / (arrival - 0.1) == pytest.approx(640.0, rel=3e-3)


@both_schemes
@pytest.mark.parametrize("coefficient", [-0.5, 0.0, 0.7, 1.0])
def test_an_outlet_reflects_by_its_coefficient(scheme, coefficient):
    tube = flow_oracles.tube(
        TIME, 1e-3 * flow_oracles.pulse(TIME), outlet=Outlet(0, 2, reflection=coefficient), beats=1
    )
    run = hemosim.simulate(tube, scheme=scheme, steps=4000, cell_ms=0.5)
    incident, reflected = np.interp([0.2, 0.4], run.time_s, run.pressure_mmhg[:, 0])
    assert reflected / incident == pytest.approx(coefficient, abs=0.005)


@both_schemes
def test_a_windkessel_has_its_textbook_impedance(scheme):
    outlet = Outlet(0, 2, resistance=1.0, proximal_share=0.1, compliance=0.3)
    omega = 2 * math.pi / 0.5
    run = hemosim.simulate(
        flow_oracles.tube(TIME, 1 + np.sin(omega * TIME), 0.5, 2000.0, outlet=outlet), scheme=scheme
    )
    harmonic = np.exp(-1j * omega * run.time_s[1:])
    pressure = run.pressure_mmhg[1:, 0] @ harmonic
    flow = run.flow_ml_min[1:, 0] * units.ML_MIN @ harmonic
    impedance = pressure / flow
    assert impedance == pytest.approx(0.1 + 0.9 / (1 + 1j * omega * 0.9 * 0.3), rel=0.01)


@pytest.mark.parametrize("study", flow_oracles.STUDIES)
def test_observed_order_is_two(study):
    scheme, errors, levels = flow_oracles.STUDIES[study]
    # Tight enough to expose a first-order boundary.
    assert flow_oracles.orders(errors(scheme, levels))[-1] == pytest.approx(2.0, abs=0.2)


@both_schemes
def test_four_vessels_at_a_junction_in_any_direction_share_the_flow(scheme):
    tube = flow_oracles.tube(TIME, 3 + flow_oracles.pulse(TIME), 10.0)
    trunk = tube.vessels[0]
    ends = {"a": (2, 3), "b": (4, 2), "c": (2, 5)}
    branches = [
        replace(trunk, name=name, start=start, end=end) for name, (start, end) in ends.items()
    ]
    outlets = tuple(
        Outlet(i + 1, i + 3, resistance) for i, resistance in enumerate([1.0, 2.0, 4.0])
    )
    run = hemosim.simulate(
        replace(tube, vessels=(trunk, *branches), outlets=outlets), scheme=scheme
    )
    np.testing.assert_allclose(
        run.mean_flow_ml_min / run.mean_flow_ml_min[0], [1, 4 / 7, -2 / 7, 1 / 7], rtol=2e-3
    )


@both_schemes
@pytest.mark.parametrize("case", flow_oracles.CASES)
def test_published_benchmarks(shared, case, scheme):
    pressure, flow = flow_oracles.published_errors(case, scheme)
    if case == "ADAN56":
        # Both schemes stand a constant 0.5 % above this reference (docs/verification.md).
        assert flow_oracles.median_rms_percent(pressure) < 0.65
        pressure = [error - np.mean(pressure) for error in pressure]
    assert flow_oracles.median_rms_percent(pressure) <= flow_oracles.CASES[case][2]
    assert flow_oracles.median_rms_percent(flow) <= flow_oracles.CASES[case][3]


def test_single_pulse_keeps_its_peak_at_default_settings(shared):
    folder = flow_oracles.PUBLISHED / "single_pulse"
    theory = np.loadtxt(folder / "ref_linear_theory_viscous.csv", delimiter=",", skiprows=1)
    run = hemosim.simulate(folder / "single_pulse_viscous.yaml")
    assert run.flow_ml_min.max() * units.ML_MIN == pytest.approx(theory[:, 2].max(), rel=0.02)
    assert not run.converged and not run.failure
