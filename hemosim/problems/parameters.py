"""A problem's parameters: what each sets or scales, its distribution, and its physical limits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from hemosim.distribution_spec import RANGE_IN_SD, DistributionSpec
from hemosim.distributions import Distribution, Uniform
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.problems import quantities
from hemosim.problems.quantities import Target


class ParameterSpec(DistributionSpec):
    """A parameter as a file or a program gives it.

    Without `set` or `scale` it is there for the problem's `derive`. Without a distribution, its
    values are those of the problem's table of subjects. Its usual range must be physical, and the
    tails beyond that are cut where they stop being so.
    """

    set: str | None = None
    scale: str | None = None

    @model_validator(mode="after")
    def _sets_or_scales(self) -> Self:
        if self.set is not None and self.scale is not None:
            raise ValueError("give set or scale, not both")
        return self


@dataclass(frozen=True)
class Parameter:
    """`ends` bound its usual values, and `limits` those that are physical."""

    name: str
    spec: ParameterSpec
    target: Target | None
    ends: tuple[float, float]
    limits: tuple[float, float]

    @property
    def scales(self) -> bool:
        return self.spec.scale is not None

    @property
    def is_fixed(self) -> bool:
        return self.spec.fixed is not None

    @property
    def distribution(self) -> Distribution:
        """Of a column of subjects, uniform over its range."""
        return self.spec.distribution(*self.limits) or Uniform(*self.ends)


def limits_of(target: Target, scales: bool, network: Network) -> tuple[float, float]:
    """Of a value to set, or of a factor that leaves every matched item physical."""
    low, high = target.quantity.limits
    if not scales:
        return low, high
    drawn = quantities.drawn_values(target, network)
    drawn = drawn[drawn != 0]
    if len(drawn) == 0:
        raise InputError("scales only what is zero in the network, so it would do nothing; use set")
    bounds = np.sort([low / drawn, high / drawn], axis=0)
    return max(float(bounds[0].max()), 0.0), float(bounds[1].min())


def parameter_of(
    name: str, spec: ParameterSpec, network: Network, column: Array | None
) -> Parameter:
    """`column` has its values in the table of subjects, if it is there."""
    pattern = spec.scale if spec.set is None else spec.set
    target = None if pattern is None else quantities.target_of(pattern, network)
    if target and spec.set is not None and not target.quantity.settable:
        raise InputError(f"{pattern} can only be scaled; to set it, use wave_speed_m_s")
    ends = spec.ends
    if ends is None and column is None:
        raise InputError(
            "needs one of uniform, normal, lognormal and fixed, or a column of subjects"
        )
    if ends is None:
        assert column is not None
        ends = float(column.min()), float(column.max())
    limits = limits_of(target, spec.scale is not None, network) if target else (-np.inf, np.inf)
    if ends[0] < limits[0] or ends[1] > limits[1]:
        within = f", within {RANGE_IN_SD:g} SD," if spec.normal or spec.lognormal else ""
        raise InputError(
            f"its range{within} is {ends[0]:.4g} to {ends[1]:.4g}, which is not physical: "
            f"{describe_limits(str(pattern), spec.scale is not None, limits)}"
        )
    return Parameter(name, spec, target, ends, limits)


def describe_limits(pattern: str, scales: bool, limits: tuple[float, float]) -> str:
    subject = f"a factor on {pattern}" if scales else pattern
    least = "above 0" if 0 < limits[0] < 1e-6 else f"at least {limits[0]:.3g}"
    return f"{subject} must be {least} and at most {limits[1]:.3g}"
