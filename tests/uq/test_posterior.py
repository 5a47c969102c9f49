"""The sampler, against posteriors that are known in closed form or by quadrature."""

import numpy as np
import pytest
from scipy import stats

from uq import posterior, student_mixture


def sample(log_likelihood, dimensions, particles=512, seed=0):
    return posterior.sample(log_likelihood, dimensions, particles, np.random.default_rng(seed))


def linear_case(dimensions, finest_sd):
    """y = A z + noise, whose posterior and evidence are normal."""
    random = np.random.default_rng(1)
    rotation = np.linalg.qr(random.standard_normal((dimensions, dimensions)))[0]
    matrix = np.geomspace(1 / finest_sd, 0.3, dimensions)[:, None] * rotation
    data = matrix @ random.standard_normal(dimensions) + random.standard_normal(dimensions)
    covariance = np.linalg.inv(np.eye(dimensions) + matrix.T @ matrix)
    evidence = stats.multivariate_normal(cov=np.eye(dimensions) + matrix @ matrix.T).logpdf(data)

    def log_likelihood(points):
        return stats.norm.logpdf(points @ matrix.T - data).sum(axis=1)

    return log_likelihood, covariance @ matrix.T @ data, covariance, evidence


@pytest.mark.parametrize(
    ("dimensions", "finest_sd", "particles"), [(1, 1e-3, 512), (5, 1e-4, 512), (40, 0.2, 2000)]
)
def test_a_narrow_correlated_normal_posterior(dimensions, finest_sd, particles):
    log_likelihood, mean, covariance, evidence = linear_case(dimensions, finest_sd)
    found = sample(log_likelihood, dimensions, particles)
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (found.points - mean).T)
    assert found.mixed
    # Four standard errors, by the sampler's own count of independent draws.
    error = 4 / np.sqrt(found.effective)
    np.testing.assert_allclose(whitened.mean(axis=1), 0, atol=error)
    np.testing.assert_allclose(np.cov(whitened), np.eye(dimensions), atol=np.sqrt(2) * error)
    assert found.log_evidence == pytest.approx(evidence, abs=0.6)


def test_a_curved_posterior():
    width = 0.02
    found = sample(lambda z: stats.norm.logpdf(z[:, 1] - z[:, 0] ** 2 + 1, scale=width), 2)
    # The second coordinate integrates out, which leaves the density of the first.
    grid = np.linspace(-4, 4, 4001)
    density = stats.norm.pdf(grid) * stats.norm.pdf(grid**2 - 1, scale=np.hypot(1, width))
    cumulative = np.cumsum(density) / density.sum()
    first, second = found.points.T
    assert found.mixed
    assert stats.kstest(first, lambda x: np.interp(x, grid, cumulative)).statistic < 0.06
    assert np.std(second - first**2) == pytest.approx(width, rel=0.1)


def test_two_narrow_modes_get_their_weights():
    centres = np.array([[-1.0, 0.5, 0.0], [1.5, -0.5, 0.3]])
    widths = np.array([0.02, 0.05])

    def log_likelihood(points):
        each = stats.norm.logpdf(points[:, None], centres, widths[:, None]).sum(axis=2)
        return np.logaddexp(*each.T)

    masses = stats.norm.pdf(centres, scale=np.hypot(1, widths)[:, None]).prod(axis=1)
    found = sample(log_likelihood, 3)
    in_first = found.points[:, 0] < 0
    assert found.mixed
    assert in_first.mean() == pytest.approx(masses[0] / masses.sum(), abs=0.06)
    assert found.points[in_first].std(axis=0) == pytest.approx(widths[0], rel=0.15)
    assert found.log_evidence == pytest.approx(np.log(masses.sum()), abs=0.5)


def test_impossible_points_truncate_the_prior():
    found = sample(lambda z: np.where(z[:, 0] > 1, 0.0, np.nan), 2)
    assert found.mixed
    assert found.points[:, 0].min() > 1
    assert found.points[:, 0].mean() == pytest.approx(stats.truncnorm(1, np.inf).mean(), abs=0.06)
    assert found.log_evidence == pytest.approx(stats.norm.logsf(1), abs=0.3)


def test_a_prior_that_is_all_but_impossible_is_refused():
    with pytest.raises(posterior.NoPosterior, match="only 0 of 512 draws"):
        sample(lambda z: np.full(len(z), -np.inf), 2)


def test_particles_that_cannot_move_are_not_a_success():
    calls = []

    def only_the_first_points(points):
        calls.append(len(points))
        return np.full(len(points), 0.0 if len(calls) == 1 else -np.inf)

    found = sample(only_the_first_points, 2, particles=64)
    assert not found.mixed
    assert found.evaluations == sum(calls)


def test_modes_that_the_moves_cannot_cross_are_not_a_success(monkeypatch):
    monkeypatch.setattr(student_mixture, "COMPONENTS", ())
    found = sample(lambda z: stats.norm.logpdf(np.abs(z) - 1, scale=1e-4).sum(axis=1), 3)
    assert not found.mixed


def test_the_effective_size_is_what_repeated_runs_show():
    def log_likelihood(points):
        return stats.t.logpdf(points[:, 1] - points[:, 0] ** 2 + 2, 3, scale=0.1)

    runs = [
        posterior.sample(log_likelihood, 4, 400, np.random.default_rng(seed), 0.5, effective=800)
        for seed in range(40)
    ]
    assert min(run.effective for run in runs) >= 800
    seen = np.vstack([run.points for run in runs]).var(axis=0)
    seen /= np.var([run.points.mean(axis=0) for run in runs], axis=0, ddof=1)
    assert 0.5 < seen.min() / np.mean([run.effective for run in runs]) < 2
