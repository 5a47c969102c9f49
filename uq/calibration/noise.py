"""The likelihood of one measured series: normal noise, and the error of the model itself.

    measured - predicted ~ N(0, diag(sd^2 + scatter^2) + P^T P)

A model's error is much the same in every point of a wave, so unlike noise it does not average out.
The rows of P are its patterns (Kaipio and Somersalo 2007, doi:10.1016/j.cam.2005.09.027).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from hemosim.network import Array
from uq.calibration.series import Series

# An unknown SD is log-uniform between these multiples of the largest measured value. Chosen wide.
NOISE_RANGE = (1e-5, 10.0)
WIDEST_GRID_STEP = 0.05  # in the logarithm of an unknown SD


@dataclass(frozen=True)
class ModelError:
    """In the output's unit.

    scatter   the SD of the part that is independent from point to point
    patterns  (pattern, value); each enters with a standard normal factor
    """

    scatter: float
    patterns: Array

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.scatter**2 + (self.patterns**2).sum(axis=0).mean()))


class Noise:
    """An unknown SD is integrated out, over the grid `levels`.

    In units of `_scale` the covariance is v I + P^T P. Along the right singular vectors of P its
    variances are v + s^2, and across them v.
    """

    def __init__(self, series: Series, error: ModelError) -> None:
        self.series = series
        self.error = error
        count = len(series.values)
        if series.sd is None:
            # The posterior of log SD is about 1 / sqrt(2 n) wide, and a step of that resolves it.
            step = min(1 / np.sqrt(2 * count), WIDEST_GRID_STEP)
            size = float(np.abs(series.values).max()) or 1.0
            lowest, highest = np.log(NOISE_RANGE)
            self.levels = size * np.exp(np.arange(lowest, highest, step))
            self._scale = np.ones(count)
            self._across = self.levels**2 + error.scatter**2
        else:
            self._scale = np.hypot(series.sd, error.scatter)
            self._across = np.ones(1)
        _, singular, self._axes = np.linalg.svd(error.patterns / self._scale, full_matrices=False)
        self._along = self._across + singular[:, None] ** 2
        self._log_determinant = (
            np.log(self._along).sum(axis=0)
            + (count - len(singular)) * np.log(self._across)
            + 2 * np.log(self._scale).sum()
        )

    def chi_square(self, predicted: Array) -> Array:
        """r^T C^-1 r, as (sample, level); a known SD has one level."""
        residuals = (self.series.values - predicted) / self._scale
        along = residuals @ self._axes.T
        across = ((residuals - along @ self._axes) ** 2).sum(axis=1, keepdims=True)
        return np.asarray(along**2 @ (1 / self._along) + across / self._across)

    def _by_level(self, predicted: Array) -> Array:
        constant = len(self.series.values) * np.log(2 * np.pi)
        return np.asarray(-0.5 * (self.chi_square(predicted) + self._log_determinant + constant))

    def log_likelihood(self, predicted: Array) -> Array:
        by_level = self._by_level(predicted)
        return np.asarray(logsumexp(by_level, axis=1) - np.log(by_level.shape[1]))

    def sd_quantiles(self, predicted: Array, shares: tuple[float, ...]) -> Array:
        """Of an unknown SD's posterior, given the predictions of posterior draws."""
        weights = softmax(self._by_level(predicted), axis=1).mean(axis=0)
        below = np.cumsum(weights) - weights / 2
        return np.asarray(np.interp(shares, below, self.levels))
