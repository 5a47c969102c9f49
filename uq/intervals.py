"""95 % intervals of a proportion: from independent trials, from groups, and from replicates."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hemosim.network import Array

# The quantiles at the ends of a central 95 % interval.
LOWER = 0.025
UPPER = 0.975

Interval = list[float]  # its lower and its upper end, as JSON holds them


def clopper_pearson(events: float, trials: float) -> Interval:
    """The exact interval for k events in n independent trials, from quantiles of beta distributions.

        low = Beta(0.025; k, n - k + 1)        high = Beta(0.975; k + 1, n - k)

    Clopper and Pearson (1934), doi:10.1093/biomet/26.4.404.
    """
    low = special.betaincinv(events, trials - events + 1, LOWER) if events else 0.0
    high = special.betaincinv(events + 1, trials - events, UPPER) if events < trials else 1.0
    return [float(low), float(high)]


def korn_graubard(group_shares: Array, group_size: int) -> Interval:
    """For trials in independent groups of one size, from the share of events in each group.

    It is Clopper and Pearson's interval for as many independent trials as would be as precise. With
    p the mean of the shares and s^2 their variance, a group is worth p (1 - p) / s^2 of those, here
    kept between 1 and its size. Korn and Graubard (1998), Survey Methodology 24:193.
    """
    groups = len(group_shares)
    share = float(group_shares.mean())
    variance = float(group_shares.var(ddof=1))
    worth = share * (1 - share) / variance if variance else 1
    worth = min(max(worth, 1), group_size)
    return clopper_pearson(share * worth * groups, worth * groups)


def between_replicates(
    is_event: NDArray[np.bool_], is_trial: NDArray[np.bool_], replicate: NDArray[np.int64]
) -> Interval:
    """For points in R independent replicates, such as the scrambles of a Sobol sequence.

    With k_r events in n_r trials in replicate r, p = sum(k_r) / sum(n_r) is a ratio of sums. Its
    linearised standard error gives Student's interval

        p +- t(0.975; R - 1) sqrt(R) sd(k_r - p n_r) / sum(n_r)
    """
    trials = int(is_trial.sum())
    share = int(is_event.sum()) / trials
    residuals = np.bincount(replicate, is_event - share * is_trial)
    replicates = len(residuals)
    student = special.stdtrit(replicates - 1, UPPER)
    half_width = float(student * residuals.std(ddof=1) * np.sqrt(replicates) / trials)
    return [max(share - half_width, 0.0), min(share + half_width, 1.0)]
