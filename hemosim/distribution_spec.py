"""A distribution as a file gives it, for a problem's parameter or a simulator's input."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from hemosim.distributions import Distribution, LogNormal, Normal, Uniform
from hemosim.io.schema import Strict

# The usual range of a normal or log-normal quantity is this many SD either way.
RANGE_IN_SD = 3.0
LARGEST_EXPONENT = 700  # exp overflows beyond that

Positive = Annotated[float, Field(gt=0)]


class DistributionSpec(Strict):
    """At most one of its keys is given."""

    uniform: tuple[float, float] | None = None
    normal: tuple[float, Positive] | None = None  # mean and SD
    lognormal: tuple[Positive, Positive] | None = None  # median, and SD of the logarithm
    fixed: float | None = None

    @model_validator(mode="after")
    def _one_distribution(self) -> Self:
        keys = (self.uniform, self.normal, self.lognormal, self.fixed)
        if sum(key is not None for key in keys) > 1:
            raise ValueError("give one of uniform, normal, lognormal and fixed")
        if self.uniform and self.uniform[0] >= self.uniform[1]:
            raise ValueError(f"uniform: expected [lowest, highest], not {list(self.uniform)}")
        return self

    @property
    def ends(self) -> tuple[float, float] | None:
        """Of its usual range; None if no key is given."""
        if self.normal:
            mean, sd = self.normal
            return mean - RANGE_IN_SD * sd, mean + RANGE_IN_SD * sd
        if self.lognormal:
            median, sd = self.lognormal
            factor = math.exp(min(RANGE_IN_SD * sd, LARGEST_EXPONENT))
            return median / factor, median * factor
        return self.uniform if self.fixed is None else (self.fixed, self.fixed)

    def distribution(self, low: float = -math.inf, high: float = math.inf) -> Distribution | None:
        """With its tails cut at `low` and `high`. None for a fixed value, or if no key is given."""
        if self.normal:
            return Normal(*self.normal, low=low, high=high)
        if self.lognormal:
            return LogNormal(*self.lognormal, low=max(low, 0.0), high=high)
        return Uniform(*self.uniform) if self.uniform else None
