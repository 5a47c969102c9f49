"""What a posterior says: intervals, what the data cannot tell, and whether the model fits them."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import chdtrc, ndtr

from hemosim.distribution_spec import RANGE_IN_SD
from hemosim.distributions import Uniform
from hemosim.network import Array
from hemosim.problems.parameters import Parameter
from uq.calibration.inference import Calibration
from uq.calibration.noise import Noise
from uq.posterior import rank_scores

QUANTILES = (0.025, 0.5, 0.975)
# These thresholds are our choice.
IDENTIFIED_NARROWING = 0.5  # the data tell a parameter if they halve its SD
STRONG_CORRELATION = 0.9
# A flat posterior has its mean 1.73 SD from an edge, half a normal one 1.32, and an exponential one 1.
PILED_WITHIN_SD = 1.45
PILED_WITHIN_SHARE = 0.2  # of the prior's range
MISFIT_P_VALUE = 0.001
PATTERN_SCORE = 3.5  # in standard errors; one in 4000 for independent noise
# A pattern in the residuals is of no account while they are below these multiples of the stated SD
# and of the model's own error.
PATTERN_SD_SHARE = 0.5
PATTERN_ERROR_MULTIPLE = 2.0

Edge = Literal["low", "high"]


@dataclass(frozen=True)
class Interval:
    """The median, and the central 95 %."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, quantiles: Array) -> "Interval":
        low, median, high = map(float, quantiles)
        return cls(median, low, high)


@dataclass(frozen=True)
class Estimate(Interval):
    """Of one parameter.

    narrowing  1 - posterior SD / prior SD; for a log-normal prior, of the logarithm
    edge       the end of the prior that the posterior presses against
    """

    mean: float
    sd: float
    prior: Interval
    narrowing: float
    identified: bool
    edge: Edge | None


@dataclass(frozen=True)
class Pair:
    """`correlation` is Spearman's, so that it sees curved ridges too."""

    names: tuple[str, str]
    correlation: float


@dataclass(frozen=True)
class Fit:
    """Of one series, in its unit.

    noise_sd         the RMS of the stated SDs; or else
    inferred_sd      the posterior of the unknown one
    p_value          the chance of residuals as large, with the stated SDs
    autocorrelation  of neighbouring residuals of a wave
    misfit           whether the residuals are too large, or have a pattern
    """

    unit: str
    points: int
    residual_rms: float
    model_error_rms: float
    noise_sd: float | None
    inferred_sd: Interval | None
    p_value: float | None
    autocorrelation: float | None
    misfit: Literal["size", "pattern"] | None


@dataclass(frozen=True)
class Findings:
    """`widened` lists the outputs whose model error counts for more than their noise."""

    parameters: dict[str, Estimate]
    correlated: list[Pair]
    fit: dict[str, Fit]
    widened: list[str]


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _edge_of_uniform(shares: Array) -> Edge | None:
    reach = min(PILED_WITHIN_SD * float(shares.std()), PILED_WITHIN_SHARE)
    if shares.mean() <= reach:
        return "low"
    return "high" if 1 - shares.mean() <= reach else None


def _tail_of_normal(scores: Array) -> Edge | None:
    if abs(np.median(scores)) <= RANGE_IN_SD:
        return None
    return "low" if np.median(scores) < 0 else "high"


def _estimate(parameter: Parameter, scores: Array, values: Array) -> Estimate:
    if isinstance(parameter.distribution, Uniform):
        shares = ndtr(scores)
        narrowing = 1 - float(shares.std() * np.sqrt(12))  # a unit uniform has the variance 1 / 12
        edge = _edge_of_uniform(shares)
    else:
        narrowing = 1 - float(scores.std())
        edge = _tail_of_normal(scores)
    return Estimate(
        **vars(Interval.of(np.quantile(values, QUANTILES))),
        mean=float(values.mean()),
        sd=float(values.std()),
        prior=Interval.of(parameter.distribution.quantile(np.array(QUANTILES))),
        narrowing=narrowing,
        identified=narrowing >= IDENTIFIED_NARROWING,
        edge=edge,
    )


def _correlated(names: list[str], draws: Array) -> list[Pair]:
    ranks = rank_scores(draws)
    matrix = ranks.T @ ranks
    pairs = [
        Pair((names[first], names[second]), float(matrix[first, second]))
        for first, second in combinations(range(len(names)), 2)
        if abs(matrix[first, second]) >= STRONG_CORRELATION
    ]
    return sorted(pairs, key=lambda pair: -abs(pair.correlation))


def _autocorrelation(residuals: Array, when: Array) -> float:
    """At a lag of one point, and about zero, so that an offset counts as a pattern."""
    ordered = residuals[np.argsort(when, kind="stable")]
    return float(ordered[1:] @ ordered[:-1] / (ordered @ ordered or 1.0))


def _fit(noise: Noise, fitted: Array) -> Fit:
    series = noise.series
    count = len(series.values)
    residuals = series.values - fitted.mean(axis=0)
    negligible = PATTERN_ERROR_MULTIPLE * noise.error.rms
    noise_sd = inferred_sd = p_value = None
    if series.sd is None:
        inferred_sd = Interval.of(noise.sd_quantiles(fitted, QUANTILES))
    else:
        noise_sd = _rms(series.sd)
        negligible = max(negligible, PATTERN_SD_SHARE * noise_sd)
        # A posterior predictive p-value (Gelman, Meng and Stern 1996, Statistica Sinica 6, 733).
        p_value = float(chdtrc(count, noise.chi_square(fitted)).mean())

    when = series.time_s if series.phase is None else series.phase
    standardised = residuals if series.sd is None else residuals / series.sd
    autocorrelation = None if when is None else _autocorrelation(standardised, when)
    is_patterned = (autocorrelation or 0.0) * np.sqrt(count) > PATTERN_SCORE
    misfit: Literal["size", "pattern"] | None = None
    if p_value is not None and p_value < MISFIT_P_VALUE:
        misfit = "size"
    elif is_patterned and _rms(residuals) > negligible:
        misfit = "pattern"
    return Fit(
        unit=series.output.unit,
        points=count,
        residual_rms=_rms(residuals),
        model_error_rms=noise.error.rms,
        noise_sd=noise_sd,
        inferred_sd=inferred_sd,
        p_value=p_value,
        autocorrelation=autocorrelation,
        misfit=misfit,
    )


def _model_error_dominates(fit: Fit) -> bool:
    """The noise of n points averages to SD / sqrt(n), and the model's error does not."""
    sd = fit.inferred_sd.median if fit.inferred_sd else fit.noise_sd
    return sd is not None and bool(fit.model_error_rms > sd / np.sqrt(fit.points))


def findings_of(calibration: Calibration) -> Findings:
    problem = calibration.problem
    scores = calibration.sampled.points
    parameters = {
        name: _estimate(parameter, scores[:, column], calibration.draws[:, column])
        for column, (name, parameter) in enumerate(problem.parameters.items())
    }
    fits = {
        noise.series.name: _fit(noise, fitted)
        for noise, fitted in zip(calibration.noises, calibration.fitted, strict=True)
    }
    widened = [name for name, fit in fits.items() if _model_error_dominates(fit)]
    return Findings(parameters, _correlated(problem.names, calibration.draws), fits, widened)
