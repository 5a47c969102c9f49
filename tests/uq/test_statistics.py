import subprocess
import sys

import numpy as np
import pytest
from SALib.analyze.sobol import analyze
from SALib.sample.sobol import sample
from scipy import stats

from hemosim.distributions import LogNormal, Normal
from uq import sampling, sobol
from uq.patients import risk
from uq.patients.paper.uncertainty import Quantity

PROBLEM = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3}


def ishigami(points):
    x, y, z = (2 * np.pi * points - np.pi).T
    return np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)


def ishigami_indices(count, seed):
    a, b = sampling.base_matrices(count, 3, seed)
    crossed = np.column_stack([ishigami(np.where(np.arange(3) == i, b, a)) for i in range(3)])
    counts = sobol.resample_counts(count, 200, seed)
    return sobol.indices(ishigami(a)[:, None], ishigami(b)[:, None], crossed, counts)


def test_ishigami_indices_are_the_analytic_ones():
    estimate = ishigami_indices(8192, 0)
    np.testing.assert_allclose(estimate.first, [0.3139, 0.4424, 0], atol=0.01)
    np.testing.assert_allclose(estimate.total, [0.5576, 0.4424, 0.2437], atol=0.01)


def test_estimates_and_intervals_are_salibs():
    outputs = ishigami(sample(PROBLEM, 512, calc_second_order=False, seed=5))
    theirs = analyze(PROBLEM, outputs, False, num_resamples=200, seed=5)
    ours = ishigami_indices(512, 5)
    for name, values in {
        "S1": ours.first,
        "ST": ours.total,
        "S1_conf": stats.norm.ppf(0.975) * ours.first_error,
        "ST_conf": stats.norm.ppf(0.975) * ours.total_error,
    }.items():
        np.testing.assert_allclose(values, theirs[name], atol=1e-12)


def test_the_base_matrices_are_salibs():
    rows = sample(PROBLEM, 64, calc_second_order=False, seed=7).reshape(64, -1, 3)
    a, b = sampling.base_matrices(64, 3, 7)
    np.testing.assert_array_equal(a, rows[:, 0])
    np.testing.assert_array_equal(b, rows[:, -1])


def test_distributions_are_truncated_at_both_ends():
    shares = np.linspace(0, 1, 11)
    expected = stats.truncnorm(-1, 2, loc=3, scale=0.5).ppf(shares)
    np.testing.assert_allclose(Normal(3, 0.5, low=2.5, high=4).quantile(shares), expected)
    lognormal = LogNormal(np.exp(3), 0.5, low=np.exp(2.5), high=np.exp(4))
    np.testing.assert_allclose(lognormal.quantile(shares), np.exp(expected))


def test_a_distribution_without_limits_is_finite_at_both_ends():
    ends = np.array([0.0, 1.0])
    assert np.isfinite(Normal(0, 1).quantile(ends)).all()
    assert np.isfinite(np.log(LogNormal(1, 1).quantile(ends))).all()


def test_a_missing_or_constant_output_gives_no_indices():
    ones, counts = np.ones((16, 1)), sobol.resample_counts(16, 10, 0)
    assert not sobol.indices(ones, ones, ones, counts).defined
    with pytest.raises(ValueError, match="finite"):
        sobol.indices(ones, np.nan * ones, ones, counts)


@pytest.mark.parametrize("scrambled", [True, False])
def test_intervals_cover_a_known_probability(scrambled):
    """Among the 'matched' points, with x < 0.8, the share with x + y + z > 2 is 0.8^2 / 6."""
    covered, widths = 0, []
    for seed in range(200):
        draw = sampling.interleaved_sobol_points if scrambled else sampling.random_points
        points = draw(2000, 3, seed)
        low, high = risk.risk(50 * points.sum(axis=1), points[:, 0] < 0.8, scrambled).interval
        covered += low <= 0.8**2 / 6 <= high
        widths.append(high - low)
    assert covered >= 182  # 95 % of 200, less 2.5 standard errors
    assert (np.mean(widths) < 0.025) == scrambled


def test_rare_events_and_bounds():
    increase, matched = np.zeros(100_000), np.ones(100_000, bool)
    assert risk.risk(increase, matched, True).interval == pytest.approx([0, 3.69e-5], abs=1e-7)
    increase[:30], matched[20:70] = 101, False
    estimate = risk.risk(increase, matched, True)
    assert estimate.probability == 20 / 99_950 and estimate.bounds == [20e-5, 70e-5]
    assert risk.risk(increase, matched & False, True).probability is None


def test_the_mode_of_a_lognormal():
    values = stats.lognorm(0.5, scale=30).ppf(np.linspace(1e-5, 1 - 1e-5, 50_000))
    estimate = risk.summarise(values)
    assert (estimate.mode, estimate.median) == pytest.approx((30 * np.exp(-0.25), 30), rel=0.02)


def test_distributions_of_a_measurement():
    shares = np.linspace(0.01, 0.99, 9)
    quantity = Quantity("x", "g", "measured", 0.5, -0.2, 1.2, 0.1)
    np.testing.assert_allclose(
        quantity.distribution("uniform").quantile(shares), 0.1 + 1.1 * shares
    )
    sd = 0.7 / 1.959964
    np.testing.assert_allclose(
        quantity.distribution("normal").quantile(shares),
        stats.truncnorm(-0.4 / sd, np.inf, 0.5, sd).ppf(shares),
    )
    assert quantity.distribution("lognormal").quantile(np.array([0.5, 0.975])) == pytest.approx(
        [0.5, 1.2], rel=1e-3
    )
    assert quantity.cut == pytest.approx(0.3 / 1.4)


def test_no_thread_has_to_read_sobols_direction_numbers():
    """SciPy prints an error in reading them, and goes on with a table that it never filled."""
    program = (
        "import numpy; from uq import sampling; numpy.load = None\n"
        "print(sorted((sampling.sobol_points(8, 40, 0)[:, -1] * 8).astype(int).tolist()))"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.stdout.strip(), run.stderr) == (str(list(range(8))), "")
