"""Sampling a posterior from a guess at it, which spares most stages of tempering from the prior.

The guide q is the density of z = centre + root T sinh(x / T), for standard normal x: the guess's
mean and covariance, with heavier tails. `uq.posterior` takes x for its prior, and is given the
likelihood L(z) prior(z) / q(z). So the posterior and the evidence are those of L, whatever the guess;
a poor one costs stages, and only a mode far outside it is lost.
"""

from dataclasses import dataclass, replace

import numpy as np

from hemosim.network import Array
from uq import posterior
from uq.posterior import LogLikelihood, Posterior

TAIL_SCALE = 2.0  # T, chosen: it takes 2 SD to 2.4, and 4 SD to 7.3
LARGEST_SCORE = 200.0  # of x, beyond which q is nothing, and its terms would overflow
RIDGE = 1e-10  # of each variance; keeps the factorisation going when few points differ


@dataclass(frozen=True)
class Guide:
    """`root` is the Cholesky factor of a covariance."""

    centre: Array
    root: Array

    @classmethod
    def around(cls, points: Array) -> "Guide":
        covariance = np.atleast_2d(np.cov(points.T))
        ridge = RIDGE * np.diag(np.diag(covariance))
        return cls(points.mean(axis=0), np.asarray(np.linalg.cholesky(covariance + ridge), float))

    def _placed(self, scores: Array) -> tuple[Array, Array]:
        """From x to z, and to log prior(z) - log q(z)."""
        scaled = np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE) / TAIL_SCALE
        points = self.centre + TAIL_SCALE * np.sinh(scaled) @ self.root.T
        log_jacobian = np.log(np.cosh(scaled)).sum(axis=1) + np.log(np.diag(self.root)).sum()
        return points, log_jacobian - 0.5 * (points**2 - scores**2).sum(axis=1)

    def sample(
        self, log_likelihood: LogLikelihood, particles: int, random: np.random.Generator
    ) -> Posterior:
        """As `posterior.sample` gives it."""

        def guided(scores: Array) -> Array:
            points, log_ratio = self._placed(scores)
            return log_likelihood(points) + log_ratio

        sampled = posterior.sample(guided, len(self.centre), particles, random)
        points, log_ratio = self._placed(sampled.points)
        return replace(sampled, points=points, log_likelihood=sampled.log_likelihood - log_ratio)
