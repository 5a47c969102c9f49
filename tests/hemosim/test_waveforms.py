"""The grid of the waveforms and the estimate of their error."""

from pathlib import Path

import numpy as np
import pytest

import hemosim
from hemosim.accuracy import resampled

CASES = Path(__file__).parents[1] / "cases/networks"


def worst_flow_error_percent(network, run):
    """Against a run of four times the resolution."""
    truth = hemosim.simulate(
        network, steps=4 * run.resolution.steps, cell_ms=run.resolution.cell_ms / 4
    )
    flow = resampled(truth.flow_ml_min, truth.time_s, run.time_s)
    rms = np.sqrt(np.mean((run.flow_ml_min - flow) ** 2, axis=0))
    return 100 * (rms / np.abs(flow).max(axis=0)).max()


def test_the_closed_loop_is_on_an_even_grid_and_its_estimate_covers_flows(network):
    run = hemosim.simulate(network)
    np.testing.assert_allclose(np.diff(run.time_s), 1 / run.resolution.steps)
    # The last row repeats the first.
    assert run.flow_ml_min[1:, 0].mean() == pytest.approx(5253, abs=1)
    np.testing.assert_allclose(run.flow_ml_min[1:].mean(axis=0), run.mean_flow_ml_min, atol=0.5)
    np.testing.assert_allclose(
        run.pressure_mmhg[1:].mean(axis=0), run.mean_pressure_mmhg, atol=0.01
    )
    assert worst_flow_error_percent(network, run) <= run.error_percent <= 2


def test_the_estimate_covers_every_flow_of_adan56(shared):
    network = hemosim.load_network(shared / "benchmarks/adan56/adan56.yaml")
    run = hemosim.simulate(network)
    assert worst_flow_error_percent(network, run) <= run.error_percent <= 2


def test_a_small_vessel_s_flow_is_refined_though_the_pressures_are_right(tmp_path):
    (tmp_path / "t_inlet.dat").write_text("0 0\n0.02 3e-4\n0.3 0\n1 0\n")
    (tmp_path / "t.yaml").write_text(
        "project_name: t\nblood: {rho: 1060, mu: 0.004}\nnetwork:\n"
        "- {label: aorta, sn: 1, tn: 2, L: 0.1, R0: 0.012, E: 5e5}\n"
        "- {label: body, sn: 2, tn: 3, L: 0.1, R0: 0.012, E: 5e5, R1: 2e8, Cc: 1e-8}\n"
        "- {label: blind, sn: 2, tn: 4, L: 0.05, R0: 0.002, E: 5e5, Rt: 1}\n"
    )
    network = hemosim.load_network(tmp_path / "t.yaml")
    run = hemosim.simulate(network)
    assert worst_flow_error_percent(network, hemosim.simulate(network, steps=700)) > 2
    assert worst_flow_error_percent(network, run) <= run.error_percent <= 2


def test_a_short_cone_is_resolved_by_both_schemes():
    """With two cells a cone, whatever `cell_ms`, they differed by 0.6 of the 1 mmHg that it loses."""
    implicit, explicit = (
        hemosim.simulate(CASES / "narrowed-vessel/cone70.yaml", scheme=scheme).mean_pressure_mmhg
        for scheme in ("implicit", "lax_wendroff")
    )
    np.testing.assert_allclose(implicit, explicit, atol=0.1)
