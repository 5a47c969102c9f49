"""Sampling the posterior: a rough pass that finds where it lies, and then the one that is kept.

The first pass is there so that the model's own error can be measured where it matters.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from hemosim.errors import InputError
from hemosim.network import Array
from hemosim.problems.problem import Problem
from hemosim.schemes import DEFAULT_SCHEME
from hemosim.status import Status
from uq import posterior
from uq.calibration import forward
from uq.calibration.forward import Forward, Solve
from uq.calibration.noise import ModelError, Noise
from uq.calibration.series import Measurements

DEFAULT_PARTICLES = 512
# Chosen by trial. The first pass has a quarter of the particles, if that leaves enough.
ROUGH_SHARE = 0.25
PARTICLES_A_PARAMETER = 24
ROUGH_CORRELATION = 0.5
REFERENCE_RUNS = 16  # one pack of the widest lanes
FITTED_DRAWS = 256  # whose predictions are kept, to check and to draw the fit


@dataclass(frozen=True)
class Calibration:
    """`sampled.points` are normal scores of the prior, and `draws` the same as rows of parameters.

    fitted         for each series, the predictions of some of the draws
    period_s       the median of those draws
    error_checked  whether the model's error could be measured against a finer solver
    runs           how many ended in each status, by its label
    """

    problem: Problem
    measurements: Measurements
    sampled: posterior.Posterior
    draws: Array
    noises: list[Noise]
    fitted: list[Array]
    period_s: float
    by_surrogate: bool
    error_checked: bool
    runs: dict[str, int]


class _Sampler:
    def __init__(self, model: Forward, random: np.random.Generator) -> None:
        self.model = model
        self.random = random
        self.runs: Counter[str] = Counter()

    def rows(self, scores: Array) -> Array:
        return self.model.problem.rows_at(ndtr(scores))

    def some_rows(self, sampled: posterior.Posterior, count: int) -> Array:
        count = min(count, len(sampled.points))
        return self.rows(self.random.choice(sampled.points, count, replace=False))

    def _log_likelihood(self, noises: Sequence[Noise], scores: Array) -> Array:
        prediction = self.model(self.rows(scores))
        self.runs.update(Status(status).label for status in prediction.status.tolist())
        pairs = zip(noises, prediction.values, strict=True)
        total = sum(noise.log_likelihood(values) for noise, values in pairs)
        return np.where(prediction.status == Status.OK, total, -np.inf)

    def sample(
        self,
        noises: Sequence[Noise],
        particles: int,
        correlation: float = posterior.STAGE_CORRELATION,
    ) -> posterior.Posterior:
        problem = self.model.problem
        function = partial(self._log_likelihood, noises)
        try:
            return posterior.sample(
                function, len(problem.names), particles, self.random, correlation
            )
        except posterior.NoPosterior as error:
            ends = ", ".join(f"{count} {label}" for label, count in self.runs.most_common())
            raise posterior.NoPosterior(
                f"{problem.source}: {error} (runs: {ends}); check the ranges under parameters and "
                "accept, or raise particles="
            ) from None

    def sample_roughly(self, noises: Sequence[Noise], particles: int) -> posterior.Posterior:
        enough = PARTICLES_A_PARAMETER * len(self.model.problem.names)
        try:
            return self.sample(
                noises, max(round(ROUGH_SHARE * particles), enough), ROUGH_CORRELATION
            )
        except posterior.NoPosterior:  # so few runs are accepted that it takes all the particles
            return self.sample(noises, particles, ROUGH_CORRELATION)


def check_has_parameters(problem: Problem) -> None:
    if not problem.names:
        raise InputError(f"{problem.source}: parameters: none varies, so none can be calibrated")


def calibrate(
    problem: Problem,
    measurements: Measurements,
    *,
    surrogate: Solve | None = None,
    scheme: str = DEFAULT_SCHEME,
    particles: int = DEFAULT_PARTICLES,
    seed: int = 0,
    threads: int = 1,
) -> Calibration:
    """The problem's distributions are the prior. A run that fails or is not accepted is impossible.

    `surrogate` takes the solver's place; its `rms_error`, by output, is added to the noise.
    """
    check_has_parameters(problem)
    if surrogate:
        forward.check_surrogate_gives(measurements, problem)
    series = measurements.series
    model, reference = forward.forward_models(problem, series, scheme, surrogate, threads)
    rms_error = getattr(surrogate, "rms_error", {})
    sampler = _Sampler(model, np.random.default_rng(seed))

    def noises_with(errors: list[ModelError] | None) -> list[Noise]:
        errors = errors or [ModelError(0.0, np.zeros((1, len(each.values)))) for each in series]
        noises = []
        for each, error in zip(series, errors, strict=True):
            scatter = float(np.hypot(error.scatter, rms_error.get(each.name, 0.0)))
            noises.append(Noise(each, replace(error, scatter=scatter)))
        return noises

    over_prior = forward.model_errors(model, reference, problem.pilot_rows)
    rough = sampler.sample_roughly(noises_with(over_prior), particles)
    nearby = forward.model_errors(model, reference, sampler.some_rows(rough, REFERENCE_RUNS))
    noises = noises_with(nearby or over_prior)
    sampled = sampler.sample(noises, particles)
    fitted_rows = sampler.some_rows(sampled, FITTED_DRAWS)
    return Calibration(
        problem=problem,
        measurements=measurements,
        sampled=sampled,
        draws=sampler.rows(sampled.points),
        noises=noises,
        fitted=model(fitted_rows).values,
        period_s=float(np.median(model.periods_s(fitted_rows))),
        by_surrogate=surrogate is not None,
        error_checked=nearby is not None,
        runs=dict(sampler.runs),
    )
