"""Calibration, against closed forms and against waves from the other scheme."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hemosim
from hemosim.errors import InputError
from hemosim.problems.outputs import parse_output
from tests.support.stand_ins import StandIn
from uq.calibration import forward
from uq.calibration.findings import findings_of
from uq.calibration.guide import Guide
from uq.calibration.inference import calibrate
from uq.calibration.noise import ModelError, Noise
from uq.calibration.series import Measurements, Series, at_phases
from uq.posterior import NoPosterior

EXAMPLES = Path(__file__).parents[2] / "examples/problems"
NETWORK = hemosim.load_network(EXAMPLES / "windkessel_network.yaml")
WAVE = "aorta@0.0.pressure_wave_mmhg"
MEAN = "aorta@1.0.pressure_mmhg"  # at the outlet, where it is R Q
FLOW_ML_S = 75.0
FINE = hemosim.Resolution(steps=2000, cell_ms=1.0, tolerance_mmhg=1e-4, max_beats=200)
RESISTANCE = {"set": "outlets.aorta.resistance", "normal": [1.2, 0.1]}
COMPLIANCE = {"set": "outlets.aorta.compliance", "lognormal": [1.0, 0.3]}


def problem_of(outputs=(MEAN,), accept=None, **parameters):
    flow = {"flow": {"set": "inflow", "fixed": 60 * FLOW_ML_S}}
    return hemosim.Problem(NETWORK, flow | parameters, outputs, accept=accept)


def series_of(name, values, sd=None, **when):
    values = np.atleast_1d(values).astype(float)
    sd = None if sd is None else np.full(len(values), sd)
    return Series(parse_output(name, NETWORK), values, sd, **when)


def calibrated(problem, *series, **options):
    calibration = calibrate(problem, Measurements(series), **options)
    assert calibration.sampled.mixed
    return calibration, findings_of(calibration)


def test_interpolation_is_periodic_and_of_fourth_order():
    phases = np.random.default_rng(0).uniform(-1, 2, (1, 200))
    waves = [np.sin(2 * np.pi * np.arange(points) / points)[None] for points in (16, 32)]
    coarse, fine = (np.abs(at_phases(w, phases) - np.sin(2 * np.pi * phases)).max() for w in waves)
    assert np.log2(coarse / fine) == pytest.approx(4, abs=0.1)


def test_the_likelihood_is_the_multivariate_normal_density():
    random = np.random.default_rng(0)
    series = replace(series_of(WAVE, random.normal(size=9)), sd=random.uniform(0.5, 2, 9))
    patterns = random.normal(size=(3, 9))
    predicted = random.normal(size=(5, 9))
    covariance = np.diag(series.sd**2 + 0.3**2) + patterns.T @ patterns
    np.testing.assert_allclose(
        Noise(series, ModelError(0.3, patterns)).log_likelihood(predicted),
        stats.multivariate_normal(series.values, covariance).logpdf(predicted),
    )


def test_an_unknown_sd_has_jeffreys_posterior():
    values = np.random.default_rng(0).normal(0, 2, 50)
    noise = Noise(series_of(WAVE, values), ModelError(0.0, np.zeros((1, 50))))
    predicted = np.array([[0.0], [1.0]])
    squares = ((values - predicted) ** 2).sum(axis=1)
    # L is in proportion to (sum of squares)^(-n / 2), and that sum over SD^2 is chi-squared.
    assert np.diff(noise.log_likelihood(predicted)) == pytest.approx(-25 * np.diff(np.log(squares)))
    expected = np.sqrt(squares[0] / stats.chi2(50).isf([0.025, 0.975]))
    assert noise.sd_quantiles(predicted[:1], (0.025, 0.975)) == pytest.approx(expected, rel=0.01)


def test_a_mean_pressure_gives_the_conjugate_resistance_and_no_compliance():
    # The problem does not list the output that is measured.
    problem = problem_of([WAVE], r=RESISTANCE, c=COMPLIANCE)
    _, findings = calibrated(problem, series_of(MEAN, 99, 2))
    precision = 1 / 0.1**2 + (FLOW_ML_S / 2) ** 2
    mean = (1.2 / 0.1**2 + FLOW_ML_S * 99 / 2**2) / precision
    exact = stats.norm(mean, precision**-0.5)
    r, c = findings.parameters.values()
    # Three standard errors of a 2.5 % quantile from 800 draws.
    assert [r.low, r.median, r.high] == pytest.approx(
        exact.ppf([0.025, 0.5, 0.975]), abs=0.3 * exact.std()
    )
    assert r.narrowing == pytest.approx(1 - exact.std() / 0.1, abs=0.02)
    assert (r.identified, c.identified, r.edge, c.edge) == (True, False, None, None)
    assert findings.fit[MEAN].misfit is None


def test_resistances_in_series_cannot_be_told_apart():
    r1 = {"set": "outlets.aorta.r1", "uniform": [0.05, 0.35]}
    r2 = {"set": "outlets.aorta.r2", "uniform": [0.85, 1.15]}
    _, findings = calibrated(problem_of(r1=r1, r2=r2), series_of(MEAN, 90, 0.5))
    (pair,) = findings.correlated
    assert pair.names == ("r1", "r2")
    assert pair.correlation < -0.95
    assert not any(each.identified or each.edge for each in findings.parameters.values())


def test_runs_that_are_not_accepted_are_counted_and_impossible():
    problem = problem_of(accept={MEAN: [0, 90]}, r=RESISTANCE)
    calibration, _ = calibrated(problem, series_of(MEAN, 90, 5))
    assert calibration.draws.max() == pytest.approx(90 / FLOW_ML_S, abs=2e-3)
    assert calibration.runs["not_accepted"] > 250  # half of the first draws, and more
    with pytest.raises(NoPosterior, match="only 0 of 512 draws .* not_accepted"):
        calibrated(problem_of(accept={MEAN: [0, 1]}, r=RESISTANCE), series_of(MEAN, 90, 5))


def test_times_follow_each_samples_period():
    problem = problem_of([WAVE], rate={"set": "heart.rate_per_min", "uniform": [55, 95]})
    wave = problem.solve([[82.0]], "lax_wendroff", FINE)[WAVE][0]
    two_beats = np.concatenate([problem.phase, 1 + problem.phase]) * 60 / 82
    _, findings = calibrated(problem, series_of(WAVE, np.tile(wave, 2), 2, time_s=two_beats))
    rate = findings.parameters["rate"]
    assert 81.7 < rate.low < 82 < rate.high < 82.3


def test_very_precise_data_do_not_outrun_the_solvers_error():
    problem = hemosim.load_problem(EXAMPLES / "windkessel.yaml")
    truth = [0.09, 1.1, 1.2, 1.25]
    wave = problem.solve([truth], "lax_wendroff", FINE)[WAVE][0]
    _, findings = calibrated(problem, series_of(WAVE, wave, 0.001, phase=problem.phase))
    for estimate, value in zip(findings.parameters.values(), truth, strict=True):
        assert 0.97 * value < estimate.low < value < estimate.high < 1.03 * value
    assert findings.widened == [WAVE]
    assert findings.fit[WAVE].misfit is None


@pytest.mark.parametrize(("sd", "misfit"), [(1.0, "size"), (None, "pattern")])
def test_a_wave_that_is_out_of_step_does_not_fit(sd, misfit):
    problem = problem_of([WAVE], r=RESISTANCE, c=COMPLIANCE)
    late = np.roll(problem.solve([[1.2, 1.0]])[WAVE][0], 10)
    _, findings = calibrated(problem, series_of(WAVE, late, sd, phase=problem.phase))
    assert findings.fit[WAVE].misfit == misfit


def test_data_far_in_the_tail_of_a_normal_prior_are_flagged():
    _, findings = calibrated(problem_of(r=RESISTANCE), series_of(MEAN, 60, 1))
    assert findings.parameters["r"].edge == "low"


def test_a_surrogates_error_is_added_to_the_noise():
    problem = problem_of(r=RESISTANCE)

    surrogate = StandIn(problem, {MEAN: 2.0})
    _, findings = calibrated(problem, series_of(MEAN, 90, 1), surrogate=surrogate)
    exact_sd = (1 / 0.1**2 + FLOW_ML_S**2 / (1**2 + 2**2)) ** -0.5
    assert findings.parameters["r"].sd == pytest.approx(exact_sd, rel=0.08)
    with pytest.raises(InputError, match="aorta.flow_ml_min is not among the outputs"):
        calibrated(problem, series_of("aorta.flow_ml_min", 4500, 100), surrogate=surrogate)


def test_a_surrogates_bias_does_not_average_out_over_a_wave():
    problem = problem_of([WAVE], r=RESISTANCE)

    surrogate = StandIn(problem, {WAVE: 1.0}, wave_bias=1.0)
    truth = problem.solve([[1.25]], resolution=FINE)[WAVE][0]
    series = series_of(WAVE, truth, 0.5, phase=problem.phase)
    _, findings = calibrated(problem, series, surrogate=surrogate)
    assert findings.parameters["r"].low < 1.25 < findings.parameters["r"].high


@pytest.mark.parametrize(("shift", "width"), [(0, 1), (5, 0.5), (-3, 10)])
def test_a_guide_changes_neither_the_posterior_nor_the_evidence(shift, width):
    """Under a standard normal prior, y = z + noise of SD s gives N(y / (1 + s^2), s^2 / (1 + s^2))."""
    measured = np.array([1.0, -0.5, 0.3])
    noise = np.array([0.01, 0.3, 3.0])
    mean = measured / (1 + noise**2)
    sd = noise / np.hypot(1, noise)
    guide = Guide(mean + shift * sd * width, np.diag(width * sd))

    def log_likelihood(points):
        return stats.norm(points, noise).logpdf(measured).sum(axis=1)

    sampled = guide.sample(log_likelihood, 2000, np.random.default_rng(0))
    assert sampled.mixed
    # Each tolerance is about four standard errors.
    assert (sampled.points.mean(axis=0) - mean) / sd == pytest.approx(0, abs=0.08)
    assert sampled.points.std(axis=0) == pytest.approx(sd, rel=0.06)
    evidence = stats.norm(0, np.hypot(1, noise)).logpdf(measured).sum()
    assert sampled.log_evidence == pytest.approx(evidence, abs=1.0)
    assert sampled.log_likelihood == pytest.approx(log_likelihood(sampled.points))


def test_two_modes_keep_their_weights():
    """R = 1.2 + 0.2 x^2 is the same at x and -x, so the prior's odds of the two remain."""

    def derive(values):
        return {"outlets.aorta.resistance": 1.2 + 0.2 * values["x"] ** 2}

    parameters = {"x": {"normal": [0.5, 1]}, "flow": {"set": "inflow", "fixed": 60 * FLOW_ML_S}}
    problem = hemosim.Problem(NETWORK, parameters, [MEAN], derive=derive)
    calibration, _ = calibrated(problem, series_of(MEAN, 1.4 * FLOW_ML_S, 0.5))
    assert np.abs(calibration.draws).mean() == pytest.approx(1, abs=0.02)
    assert (calibration.draws > 0).mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.07)


def test_a_rough_model_that_fails_costs_only_time(monkeypatch):
    monkeypatch.setattr(forward, "_coarser", lambda fine, _: replace(fine, max_beats=1))
    calibration, findings = calibrated(problem_of(r=RESISTANCE), series_of(MEAN, 90, 0.5))
    assert findings.parameters["r"].median == pytest.approx(90 / FLOW_ML_S, abs=0.002)
    assert set(calibration.runs) == {"ok"} and calibration.error_checked
