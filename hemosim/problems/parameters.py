"""A problem's parameters: what each sets or scales, its distribution, and its physical limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from hemosim.distribution_spec import RANGE_IN_SD, DistributionSpec
from hemosim.distributions import Distribution, Uniform
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.problems import quantities
from hemosim.problems.quantities import Change, Target

# A share of each range that is neither an end nor the middle, where a value is often zero.
OFF_CENTRE = 0.6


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
    quantity = target.quantity
    low, high = quantity.limits
    drawn = quantities.drawn_values(target, network)
    highs = np.full(len(drawn), float(high))
    if quantity.most:
        highs = np.minimum(highs, np.take(quantity.most(network), target.indices))
    if not scales:
        return low, float(highs.min())
    nonzero = drawn != 0
    if not nonzero.any():
        raise InputError("scales only what is zero in the network, so it would do nothing; use set")
    bounds = np.sort([low / drawn[nonzero], highs[nonzero] / drawn[nonzero]], axis=0)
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


def overridden(parameters: Sequence[Parameter]) -> dict[str, str]:
    """Those all of whose items a later one sets, with the last such one's name."""
    targets = {each.name: each.target for each in parameters if each.target and not each.scales}
    last = {
        (target.quantity, index): name
        for name, target in targets.items()
        for index in target.indices
    }
    return {
        name: last[target.quantity, target.indices[0]]
        for name, target in targets.items()
        if name not in last.values()
    }


def without_effect(parameters: Sequence[Parameter], network: Network) -> list[str]:
    """Those that give the same anatomy at both their ends, as a resistance does beside r1 and r2."""
    targeted = [(each, each.target) for each in parameters if each.target]
    count = len(targeted)
    changes = []
    for column, (parameter, target) in enumerate(targeted):
        low, high = parameter.ends
        values = np.full((count, 2), low + OFF_CENTRE * (high - low))
        values[column] = low, high
        changes.append(Change(target, parameter.scales, values.reshape(-1, 1)))
    same = np.ones(count, bool)
    for field in vars(quantities.anatomy_with(network, changes, 2 * count)).values():
        if isinstance(field, np.ndarray) and len(field) == 2 * count:
            alike = np.isclose(field[::2], field[1::2], rtol=1e-12, atol=0, equal_nan=True)
            same &= alike.all(axis=1)
    pairs = zip(targeted, same, strict=True)
    return [each.name for (each, _), is_same in pairs if is_same and each.ends[0] < each.ends[1]]


def describe_limits(pattern: str, scales: bool, limits: tuple[float, float]) -> str:
    subject = f"a factor on {pattern}" if scales else pattern
    least = "above 0" if 0 < limits[0] < 1e-6 else f"at least {limits[0]:.3g}"
    return f"{subject} must be {least} and at most {limits[1]:.3g}"
