"""Draws from a posterior, by sequential Monte Carlo with tempering and moves.

The prior is a standard normal in every dimension, which a quantile function maps to any other.
Particles pass through the densities prior(z) L(z)^beta as beta rises from 0 to 1 (Del Moral, Doucet
and Jasra 2006, doi:10.1111/j.1467-9868.2006.00553.x). Each stage weighs, resamples and moves them.
The likelihood is asked for all particles at once, so a batch solver or a surrogate runs at its best.
"""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import logsumexp

from hemosim.errors import HemosimError
from hemosim.network import Array
from uq import student_mixture

log = logging.getLogger(__name__)

# From points (particle, dimension) to log L; minus infinity or NaN where a point is impossible.
LogLikelihood = Callable[[Array], Array]
Map = Callable[..., Iterable]  # `map`, or an executor's

# These were chosen by trial, on the cases in the tests.
KEPT_SHARE = 0.4  # each rise of beta leaves this effective share of the particles
TARGET_ACCEPTANCE = 0.3  # of the local moves
# Of the full step, and at most 1. Short ones free the particles that sit where the proposal is thin.
STEP_SHARES = (0.1, 3.0)
RARER_MOVE_SHARE = 0.15  # local and fresh moves each get at least this share
MOVES_A_FIT = 4  # of the proposal
# Moves go on until nothing is correlated by more than this with what it was before them.
STAGE_CORRELATION = 0.25
FINAL_CORRELATION = 0.15
FEWEST_FINAL_MOVES = 6
MAX_MOVES = 100
MAX_KEPT_SWEEPS = 150
MAX_STAGES = 200
FEWEST_POSSIBLE = 10
# For the effective size. Each holds whole families of copies, but for those at its two ends.
BLOCKS = 100
FEWEST_A_BLOCK = 8


class NoPosterior(HemosimError):
    """The sampler could not start, or could not finish."""


@dataclass(frozen=True)
class Posterior:
    """`points` are equally weighted: the particles after each of the last moves.

    effective    about how many independent draws they are worth
    mixed        False if any stage's moves reached their limit, so that the draws cannot be trusted
    evaluations  points at which the likelihood was computed
    """

    points: Array
    log_likelihood: Array
    log_evidence: float
    effective: float
    mixed: bool
    stages: int
    evaluations: int
    particles: int


def effective_size(log_weights: Array) -> float:
    """(sum w)^2 / sum w^2."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights**2).sum())


def rank_scores(table: Array) -> Array:
    """Each column's ranks, centred and of unit length: their dot products are Spearman's correlations."""
    # Single precision sorts faster, and keeps a narrow column's order once it is near zero.
    columns = np.ascontiguousarray((table - table[:1]).T, np.float32)
    order = columns.argsort(axis=1)
    is_new = np.diff(np.take_along_axis(columns, order, axis=1), axis=1, prepend=-np.inf) != 0
    first_of_ties = np.maximum.accumulate(is_new * np.arange(len(table)), axis=1)
    ranks = np.empty(columns.shape)
    np.put_along_axis(ranks, order, first_of_ties, axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    return np.asarray(ranks.T / np.maximum(np.linalg.norm(ranks, axis=1), 1e-9))


def _next_rise(log_likelihood: Array, most: float) -> float:
    """Of beta. It is sought by its logarithm, since the first can be tiny."""
    possible = log_likelihood[np.isfinite(log_likelihood)]
    possible = possible - possible.max()

    def surplus(log_rise: float) -> float:
        return effective_size(np.exp(log_rise) * possible) - KEPT_SHARE * len(possible)

    if surplus(np.log(most)) >= 0:
        return most
    # At this rise no weight is below exp(-0.1) of the largest, so the root lies above it.
    safe = -0.1 / possible.min()
    return float(np.exp(brentq(surplus, np.log(safe), np.log(most), xtol=1e-3)))


def parents(log_weights: Array, random: np.random.Generator) -> NDArray[np.intp]:
    """Systematic resampling: the index of each new particle's parent, in rising order."""
    count = len(log_weights)
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    marks = (random.random() + np.arange(count)) / count
    return np.searchsorted(cumulative / cumulative[-1], marks, side="right")


class _Particles:
    """Each half moves by a proposal that was fitted to the other.

    One fitted to the very particles that it moves would favour where they are, and so bias them.
    """

    def __init__(
        self, function: LogLikelihood, points: Array, random: np.random.Generator, map_halves: Map
    ) -> None:
        self._function = function
        self._map = map_halves
        self._half_randoms = random.spawn(2)  # so that the halves can move at once
        self._random = random
        self._halves = np.array_split(np.arange(len(points)), 2)
        self._proposals: list[student_mixture.StudentMixture] = []
        self._step = 0.7
        self._fresh_share = 0.5
        self.evaluations = 0
        self.points = points
        self.log_likelihood = self._evaluate(points)

    def _evaluate(self, points: Array) -> Array:
        self.evaluations += len(points)
        values = self._function(points)
        return np.where(np.isnan(values), -np.inf, values)

    def _begin_stage(self) -> None:
        self.moves = 0
        self._start = np.column_stack([self.points, self.log_likelihood])
        self._start_ranks = rank_scores(self._start)
        self.correlation = 1.0

    def resample(self, log_weights: Array) -> None:
        """Copies stay side by side, and so in the same half."""
        chosen = parents(log_weights, self._random)
        self.points = self.points[chosen]
        self.log_likelihood = self.log_likelihood[chosen]
        self._begin_stage()

    def refit(self) -> None:
        others = [self.points[half] for half in reversed(self._halves)]
        self._proposals = list(self._map(student_mixture.fit, others, self._half_randoms))

    def move(self, beta: float) -> None:
        """One Metropolis-Hastings step of every particle."""
        self.moves += 1
        afresh = self._random.random(len(self.points)) < self._fresh_share
        proposed, log_ratio = self._propose(afresh)
        log_likelihood = self._evaluate(proposed)
        log_ratio += beta * (log_likelihood - self.log_likelihood)
        log_ratio -= 0.5 * (proposed**2 - self.points**2).sum(axis=1)  # the prior
        accepted = -self._random.standard_exponential(len(proposed)) < log_ratio
        self.points = np.where(accepted[:, None], proposed, self.points)
        self.log_likelihood = np.where(accepted, log_likelihood, self.log_likelihood)
        self._adapt(accepted[afresh], accepted[~afresh])

    def _propose(self, afresh: NDArray[np.bool_]) -> tuple[Array, Array]:
        """New points, and Hastings's correction log q(old) - log q(new)."""
        steps = self._step * np.minimum(self._random.uniform(*STEP_SHARES, len(afresh)), 1.0)

        def propose(which: int) -> tuple[Array, Array]:
            half = self._halves[which]
            random = self._half_randoms[which]
            return self._proposals[which].propose(
                self.points[half], steps[half], afresh[half], random
            )

        proposed, corrections = zip(*self._map(propose, range(2)), strict=True)
        return np.concatenate(proposed), np.concatenate(corrections)

    def _adapt(self, fresh: NDArray[np.bool_], local: NDArray[np.bool_]) -> None:
        """From what was accepted. Each kind of move is used as much as it removes correlation."""
        # Laplace's rule of succession, since either kind may have had no try.
        fresh_rate = (fresh.sum() + 1) / (len(fresh) + 2)
        local_rate = (local.sum() + 1) / (len(local) + 2)
        local_gain = local_rate * (1 - np.sqrt(1 - self._step**2))
        share = fresh_rate / (fresh_rate + local_gain)
        self._fresh_share = float(np.clip(share, RARER_MOVE_SHARE, 1 - RARER_MOVE_SHARE))
        self._step = min(self._step * float(np.exp(2 * (local_rate - TARGET_ACCEPTANCE))), 1.0)

    def _correlation(self, enough: float) -> float:
        """With the stage's start: the largest of any coordinate, and of the likelihood.

        It goes by ranks, or one stray particle in a minor mode would outweigh all the others. It is
        at least the share that have not moved, which covers a collapse to one point too.
        """
        current = np.column_stack([self.points, self.log_likelihood])
        unmoved = (current == self._start).all(axis=1).mean()
        if unmoved > enough:  # the ranks cannot lower it
            return float(unmoved)
        correlations = (self._start_ranks * rank_scores(current)).sum(axis=0)
        return float(correlations.max(initial=unmoved))

    def mix(self, beta: float, correlation: float, fewest: int = 1) -> list[tuple[Array, Array]]:
        """Move until the copies have parted. Returns the points and log L after each move."""
        history = []
        while self.moves < MAX_MOVES and (self.moves < fewest or self.correlation > correlation):
            if self.moves % MOVES_A_FIT == 0:
                self.refit()
            self.move(beta)
            if self.moves >= fewest:
                self.correlation = self._correlation(enough=correlation)
            history.append((self.points, self.log_likelihood))
        return history


def sample(
    log_likelihood: LogLikelihood,
    dimensions: int,
    particles: int,
    random: np.random.Generator,
    stage_correlation: float = STAGE_CORRELATION,
    effective: float = 0.0,
    map_halves: Map = map,
) -> Posterior:
    """Use at least 20 particles for each dimension, and look at `mixed`.

    A higher `stage_correlation` takes fewer moves, and gives a rougher evidence and weights of modes.
    The last moves go on until the draws are worth `effective` independent ones, if they can.
    `map_halves` may use two cores, and changes no result.
    """
    start = random.standard_normal((particles, dimensions))
    swarm = _Particles(log_likelihood, start, random, map_halves)
    if (possible := int(np.isfinite(swarm.log_likelihood).sum())) < FEWEST_POSSIBLE:
        raise NoPosterior(f"only {possible} of {particles} draws from the prior give a result")
    remaining = 1.0  # of beta's way to 1
    log_evidence = 0.0
    beta = 0.0
    mixed = True
    for stage in range(1, MAX_STAGES + 1):
        rise = _next_rise(swarm.log_likelihood, remaining)
        beta += rise
        remaining -= rise
        log_weights = rise * swarm.log_likelihood
        log_evidence += float(logsumexp(log_weights) - np.log(particles))
        swarm.resample(log_weights)
        if remaining == 0:
            return _finish(swarm, log_evidence, stage, mixed, effective)
        swarm.mix(beta, stage_correlation)
        mixed &= swarm.correlation <= stage_correlation
        log.info("Stage %d: beta %.3g, %d moves", stage, beta, swarm.moves)
    raise NoPosterior(f"the posterior was not reached in {MAX_STAGES} stages of tempering")


def effective_draws(sweeps: list[Array]) -> float:
    """For sweeps of (particle, quantity): how many independent draws the worst is worth.

    It is their variance over that of their mean, which the scatter between blocks of neighbouring
    particles gives. So it sees particles that stick, and copies that have not parted.
    """
    particles, quantities = sweeps[0].shape
    blocks = min(BLOCKS, particles // FEWEST_A_BLOCK)
    by_particle = reduce(np.add, sweeps) / len(sweeps)
    by_block = (
        by_particle[: particles // blocks * blocks].reshape(blocks, -1, quantities).mean(axis=1)
    )
    of_mean = by_block.var(axis=0, ddof=1) / blocks
    variance = sweeps[-1].var(axis=0)
    varies = variance > 0
    return float((variance[varies] / of_mean[varies]).min(initial=len(sweeps) * particles))


def _finish(
    swarm: _Particles, log_evidence: float, stages: int, mixed: bool, wanted: float
) -> Posterior:
    """Move at beta = 1, and keep the later half of the way."""
    history = swarm.mix(1.0, FINAL_CORRELATION, FEWEST_FINAL_MOVES)
    correlation = swarm.correlation
    kept = [np.column_stack(sweep) for sweep in history[len(history) // 2 - 1 :]]
    while (effective := effective_draws(kept)) < wanted and len(kept) < MAX_KEPT_SWEEPS:
        # As many more as should be enough, but at most half as many again.
        more = math.ceil(len(kept) * min(wanted / effective - 1, 0.5))
        swarm.refit()
        for _ in range(min(more, MAX_KEPT_SWEEPS - len(kept))):
            swarm.move(1.0)
            kept.append(np.column_stack([swarm.points, swarm.log_likelihood]))
    draws = np.concatenate(kept)
    return Posterior(
        points=draws[:, :-1],
        log_likelihood=draws[:, -1],
        log_evidence=log_evidence,
        effective=effective,
        mixed=mixed and correlation <= FINAL_CORRELATION,
        stages=stages,
        evaluations=swarm.evaluations,
        particles=len(swarm.points),
    )
