"""Sampling the posterior: a rough pass that finds where it lies, and then the one that is kept.

The first pass uses a cheap model. It shows where to measure the model's own error, and where the
second can start.
"""

import itertools
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from hemosim.errors import InputError
from hemosim.network import Array
from hemosim.problems.problem import Problem
from hemosim.schemes import DEFAULT_SCHEME
from hemosim.status import Status
from uq import posterior
from uq.calibration import forward
from uq.calibration.forward import Forward, Models
from uq.calibration.guide import Guide
from uq.calibration.journal import Journal
from uq.calibration.noise import ModelError, Noise
from uq.calibration.series import Measurements
from uq.extrapolation import Extrapolation, SurrogateSolver
from uq.posterior import LogLikelihood, NoPosterior, Posterior

Report = Callable[[float], None]

DEFAULT_PARTICLES = 512
ROUGH_CORRELATION = 0.4  # chosen by trial
REFERENCE_RUNS = 16  # one pack of the widest lanes
FITTED_DRAWS = 256  # whose predictions are kept, to check and to draw the fit


@dataclass(frozen=True)
class Calibration:
    """`sampled.points` are normal scores of the prior, and `draws` the same as rows of parameters.

    fitted         for each series, the predictions of some of the draws
    period_s       the median of those draws
    extrapolation  of the draws, by a surrogate; None for the solver
    error_checked  whether the model's error could be measured against a finer solver
    runs           how many of both passes ended in each status, by its label
    """

    problem: Problem
    measurements: Measurements
    sampled: Posterior
    draws: Array
    noises: list[Noise]
    fitted: list[Array]
    period_s: float
    extrapolation: Extrapolation | None
    error_checked: bool
    runs: dict[str, int]

    @property
    def by_surrogate(self) -> bool:
        return self.extrapolation is not None


@dataclass(frozen=True)
class _Stage:
    """A pass, from one share of the work to another. How many batches it takes is known only after."""

    start: float
    end: float
    usual_batches: int

    def share_after(self, batches: int) -> float:
        """Even up to the usual number, which is 80 % of the way, and then ever more slowly."""
        usual = batches / self.usual_batches
        way = 0.8 * usual if usual <= 1 else 1 - 0.2 / usual
        return self.start + (self.end - self.start) * way


# As timed on ADAN56.
ROUGH = _Stage(0.05, 0.35, usual_batches=35)
FINAL = _Stage(0.4, 1.0, usual_batches=10)


class _Passes:
    """The steps of one calibration. All that takes long goes through the journal."""

    def __init__(
        self,
        models: Models,
        surrogate: SurrogateSolver | None,
        journal: Journal,
        seed: int,
        report: Report,
    ) -> None:
        self.models = models
        self.problem = models.sampled.problem
        self.test_errors = surrogate.rms_error if surrogate else {}
        self.journal = journal
        self.random = np.random.default_rng(seed)
        self.report = report
        self.runs: Counter[str] = Counter()

    def rows(self, scores: Array) -> Array:
        return self.problem.rows_at(ndtr(scores))

    def some_rows(self, sampled: Posterior, count: int) -> Array:
        count = min(count, len(sampled.points))
        return self.rows(self.random.choice(sampled.points, count, replace=False))

    def predicted(self, model: Forward, rows: Array) -> list[Array]:
        return self.journal.recall(model.label, [rows], lambda: model(rows).values)

    def errors(self, model: Forward, rows: Array) -> list[ModelError] | None:
        reference = self.predicted(self.models.reference, rows)
        return forward.model_errors(self.predicted(model, rows), reference)

    def noises(self, errors: list[ModelError] | None) -> list[Noise]:
        """With a surrogate's test error too."""
        series = self.models.sampled.series
        errors = errors or [ModelError(0.0, np.zeros((1, len(each.values)))) for each in series]
        noises = []
        for each, error in zip(series, errors, strict=True):
            scatter = float(np.hypot(error.scatter, self.test_errors.get(each.name, 0.0)))
            noises.append(Noise(each, replace(error, scatter=scatter)))
        return noises

    def _log_likelihood(self, model: Forward, noises: list[Noise], stage: _Stage) -> LogLikelihood:
        patterns = [noise.error.patterns for noise in noises]
        batches = itertools.count(1)

        def solved(scores: Array) -> list[np.ndarray]:
            prediction = model(self.rows(scores))
            pairs = zip(noises, prediction.values, strict=True)
            total = np.sum([noise.log_likelihood(values) for noise, values in pairs], axis=0)
            return [total, prediction.status]

        def of_batch(scores: Array) -> Array:
            inputs = [scores, *patterns]
            total, status = self.journal.recall(model.label, inputs, partial(solved, scores))
            self.runs.update(Status(each).label for each in status.tolist())
            self.report(stage.share_after(next(batches)))
            return np.where(status == Status.OK, total, -np.inf)

        return of_batch

    def _from_prior(self, function: LogLikelihood, particles: int, correlation: float) -> Posterior:
        dimensions = len(self.problem.names)
        try:
            return posterior.sample(function, dimensions, particles, self.random, correlation)
        except NoPosterior as error:
            ends = ", ".join(f"{runs} {label}" for label, runs in self.runs.most_common())
            raise NoPosterior(
                f"{self.problem.source}: {error} (runs: {ends}); check the ranges under parameters "
                "and accept, or raise particles="
            ) from None

    def _rough_by(self, model: Forward, particles: int) -> Posterior:
        self.runs.clear()
        noises = self.noises(self.errors(model, self.problem.pilot_rows))
        function = self._log_likelihood(model, noises, ROUGH)
        return self._from_prior(function, particles, ROUGH_CORRELATION)

    def _settles(self, model: Forward, rows: Array) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(np.hstack(self.predicted(model, rows))).all(axis=1))

    def rough(self, particles: int) -> Posterior:
        """Long steps can fail where short ones do not, and would then hide part of the prior."""
        rough, sampled, _ = self.models
        rows = self.problem.pilot_rows
        if not (self._settles(sampled, rows) & ~self._settles(rough, rows)).any():
            with suppress(NoPosterior):
                return self._rough_by(rough, particles)
        return self._rough_by(sampled, particles)

    def final(self, noises: list[Noise], particles: int, rough: Posterior) -> Posterior:
        """From the prior, unless the rough pass mixed and so can be trusted to have found it all."""
        function = self._log_likelihood(self.models.sampled, noises, FINAL)
        if rough.mixed:
            with suppress(NoPosterior):
                return Guide.around(rough.points).sample(function, particles, self.random)
        return self._from_prior(function, particles, posterior.STAGE_CORRELATION)


def check_has_parameters(problem: Problem) -> None:
    if not problem.names:
        raise InputError(f"{problem.source}: parameters: none varies, so none can be calibrated")


def calibrate(
    problem: Problem,
    measurements: Measurements,
    *,
    surrogate: SurrogateSolver | None = None,
    scheme: str = DEFAULT_SCHEME,
    particles: int = DEFAULT_PARTICLES,
    seed: int = 0,
    threads: int = 1,
    checkpoints: Path | None = None,
    report: Report = lambda share: None,
) -> Calibration:
    """The problem's distributions are the prior. A run that fails or is not accepted is impossible.

    surrogate    takes the solver's place; its test error is added to the noise
    checkpoints  a folder for this calibration alone, from which an interrupted one goes on
    report       hears after each batch about what share of the work is done
    """
    check_has_parameters(problem)
    if surrogate:
        forward.check_surrogate_gives(measurements, problem)
    models = forward.forward_models(problem, measurements.series, scheme, surrogate, threads)
    passes = _Passes(models, surrogate, Journal(checkpoints), seed, report)

    rough = passes.rough(particles)
    nearby = passes.errors(models.sampled, passes.some_rows(rough, REFERENCE_RUNS))
    noises = passes.noises(nearby or passes.errors(models.sampled, problem.pilot_rows))
    sampled = passes.final(noises, particles, rough)

    draws = passes.rows(sampled.points)
    fitted_rows = passes.some_rows(sampled, FITTED_DRAWS)
    extrapolation = None
    if surrogate:
        extrapolation = Extrapolation.of(draws, problem.names, surrogate.model.domain)
    return Calibration(
        problem=problem,
        measurements=measurements,
        sampled=sampled,
        draws=draws,
        noises=noises,
        fitted=passes.predicted(models.sampled, fitted_rows),
        period_s=float(np.median(models.sampled.periods_s(fitted_rows))),
        extrapolation=extrapolation,
        error_checked=nearby is not None,
        runs=dict(passes.runs),
    )
