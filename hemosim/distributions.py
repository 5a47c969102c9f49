"""The distribution of an uncertain quantity: uniform, normal or log-normal.

Each is given by its quantile function, which turns points of the unit interval into values. So one
set of random or Sobol points serves any of them.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# Chosen so that the shares 0 and 1 give finite values, about 7 standard deviations out.
SMALLEST_TAIL = 1e-12


class Distribution(Protocol):
    def quantile(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """The values below which these shares of the distribution lie."""


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float

    def quantile(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.low + (self.high - self.low) * shares


@dataclass(frozen=True)
class Normal:
    """Truncated to `low` and `high`; `mean` and `sd` are those before truncation.

    With F the standard normal distribution function, and a and b the shares below the two limits:

        quantile(u) = mean + sd F^-1(a + (b - a) u)
    """

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf

    def quantile(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.special import ndtr, ndtri  # slow to import, and a plain run draws nothing

        below_low = ndtr((self.low - self.mean) / self.sd)
        below_high = ndtr((self.high - self.mean) / self.sd)
        untruncated = below_low + (below_high - below_low) * shares
        scores = ndtri(np.clip(untruncated, SMALLEST_TAIL, 1 - SMALLEST_TAIL))
        return np.asarray(self.mean + self.sd * scores)


@dataclass(frozen=True)
class LogNormal:
    """A quantity whose natural logarithm is normal, with the standard deviation `log_sd`.

    Truncated to `low` and `high`; `median` and `log_sd` are those before truncation.
    """

    median: float
    log_sd: float
    low: float = 0.0
    high: float = math.inf

    def quantile(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        logarithm = Normal(
            mean=np.log(self.median),
            sd=self.log_sd,
            low=np.log(self.low) if self.low > 0 else -math.inf,
            high=np.log(self.high),
        )
        return np.exp(logarithm.quantile(shares))
