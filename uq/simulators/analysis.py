"""Total and aleatory variance and Sobol indices of a number, a series or a map.

The bootstrap resamples whole groups, since the runs of one group are not independent. Rejected
and failed runs have been drawn again (see sampling.py), so every estimate is of the usable runs:

    mean, variance V, probability   over all runs
    aleatory variance               E Var(Y | X) = mean((A - A again)^2) / 2
    total index of input i          E Var(Y | X without i) / V
    first-order index of input i    Var E(Y | X_i) / V
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array
from uq import sobol
from uq.intervals import clopper_pearson
from uq.simulators.design import Design, roles

RESAMPLES, FEWEST_RESAMPLES = 1000, 100
AT_ONCE = 2_000_000  # numbers in a working array
# Dropping a corner of the inputs' box correlates the two crossed runs by up to about this many
# times the share of runs that is dropped; tests/uq/test_stochastic.py checks the intervals.
CORRELATION_PER_SHARE = 3


@dataclass(frozen=True)
class Statistics:
    """Arrays of the output's shape; the indices have a last axis by input.

    Errors are bootstrap standard errors. `aleatory_sd` is the root of the variance that would be
    left if every input were known, and `total` includes that variance. Indices are NaN where the
    output is constant.
    """

    mean: Array
    sd: Array
    aleatory_sd: Array
    mean_error: Array
    sd_error: Array
    aleatory_sd_error: Array
    first: Array
    total: Array
    first_error: Array
    total_error: Array

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def last(self) -> "Statistics":
        """Of the end of a series."""
        return Statistics(**{name: values[-1] for name, values in self.arrays().items()})

    @property
    def aleatory_share(self) -> Array:
        return ratio(self.aleatory_sd, self.sd) ** 2

    def summary(self, inputs: list[str]) -> dict[str, Any]:
        """Of a single number, for JSON."""
        plain = {name: float(x) for name, x in self.arrays().items() if np.ndim(x) == 0}
        shares = {
            "cv": ratio(self.sd, self.mean),
            "aleatory_cv": ratio(self.aleatory_sd, self.mean),
        }
        indices = sobol.Indices(self.first, self.total, self.first_error, self.total_error)
        return (
            plain
            | {name: None if np.isnan(x) else float(x) for name, x in shares.items()}
            | {"sobol": indices.named(inputs) if indices.defined else None}
        )


def ratio(part: Array, whole: Array) -> Array:
    """Of sizes; NaN where `whole` is 0."""
    return np.asarray(part / np.where(whole == 0, np.nan, abs(whole)))


def _counts(groups: int, seed: int) -> Array:
    resamples = min(max(10 * AT_ONCE // groups, FEWEST_RESAMPLES), RESAMPLES)
    return sobol.resample_counts(groups, resamples, seed)


def _control_weight(groups: int, unusable_share: float) -> float:
    """The weight w of the control term in the first-order estimator; see `sobol.indices`.

    Rejection can make the inputs depend on each other. The term then has a mean of up to c, while
    leaving it out adds a variance of about 1 / M for M groups. The least squared error,
    (w c)^2 + (1 - w)^2 / M, is at w = 1 / (1 + M c^2). So the bias w c vanishes with few
    rejections, and with many groups.
    """
    correlation = CORRELATION_PER_SHARE * unusable_share
    return 1 / (1 + groups * correlation**2)


def _of_columns(grouped: Array, counts: Array, control: float) -> dict[str, Array]:
    centre = grouped[0, 0]  # one of the values, so that a constant has no variance at all
    grouped = grouped - centre
    a, again, a_crossed, b_crossed = roles(grouped)
    terms = np.array(
        [grouped.mean(axis=1), (grouped**2).mean(axis=1), 0.5 * (a - again)[:, 0] ** 2]
    )
    # The first row weighs every group once, and gives the estimates.
    mean, square, aleatory = np.vstack([np.ones(len(a)), counts]) @ terms / len(a)
    moments = {
        "mean": centre + mean,
        "sd": np.sqrt(np.maximum(square - mean**2, 0)),
        "aleatory_sd": np.sqrt(aleatory),
    }
    # A has input i of the crossed B and the others of the crossed A, as Saltelli's scheme needs.
    indices = sobol.indices(a_crossed, b_crossed, a, counts, control)
    return (
        {name: values[0] for name, values in moments.items()}
        | {f"{name}_error": values[1:].std(axis=0, ddof=1) for name, values in moments.items()}
        | {name: values.T for name, values in vars(indices).items()}
    )


def analyse(values: NDArray[Any], design: Design, unusable: int = 0) -> Statistics:
    """`values` has a row for each run of the design. `unusable` more runs were drawn again."""
    shape = values.shape[1:]
    groups = len(values) // design.group
    grouped = values.reshape(groups, design.group, -1)
    counts = _counts(groups, design.seed)
    control = _control_weight(groups, unusable / (unusable + len(values)))
    step = max(AT_ONCE // (max(counts.shape) * design.group), 1)
    parts = [
        _of_columns(grouped[..., start : start + step].astype(float), counts, control)
        for start in range(0, math.prod(shape), step)
    ]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Statistics(**{name: x.reshape(shape + x.shape[1:]) for name, x in joined.items()})


def exceedance(values: Array, threshold: float, design: Design) -> tuple[float, list[float]]:
    """The share of runs above a threshold, and its 95 % interval.

    That is Clopper and Pearson's, for as many independent runs as would be as precise (Korn and
    Graubard 1998): at least one for each group.
    """
    shares = (values > threshold).reshape(-1, design.group).mean(axis=1)
    share, spread = float(shares.mean()), float(shares.var(ddof=1))
    each = min(max(share * (1 - share) / spread, 1), design.group) if spread else 1
    return share, clopper_pearson(share * each * len(shares), each * len(shares))
