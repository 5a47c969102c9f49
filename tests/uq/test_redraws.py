"""Rejected runs bias no estimate. The truths are integrals, worked out beside each case."""

import numpy as np
import pytest

from hemosim.distributions import Uniform
from uq.simulators import analysis
from uq.simulators.batch import Batch
from uq.simulators.design import Design
from uq.simulators.sampler import Sampler

SQUARE = dict.fromkeys("ab", Uniform(0.0, 1.0))


def sampled(function, groups, seed=0, first=0):
    """`function` takes a, b and a uniform number from the seed, and gives NaN to reject."""

    def simulate(inputs, seeds):
        values = function(*inputs.T, seeds / 2**32)
        return Batch.sifted(len(values), {"y": values}, {})

    sampler = Sampler(Design(SQUARE, seed), range(first, groups), simulate)
    sampler.filled = sampler.fill()
    return sampler


def statistics(sampler):
    return analysis.analyse(sampler.outputs["y"], sampler.design, len(sampler.discarded))


def triangle(a, b, _):
    return np.where(a + b < 1, a, np.nan)


def test_inputs_that_rejection_makes_dependent():
    # a has density 2 (1 - a). Given b it is uniform up to 1 - b, with E (1 - b)^2 / 12 = 1/24,
    # which is 3/4 of its variance of 1/18. The mean given b explains the other quarter.
    found = statistics(sampled(triangle, 8192))
    np.testing.assert_allclose([found.mean, found.sd**2], [1 / 3, 1 / 18], rtol=0.02)
    np.testing.assert_allclose(found.first, [1, 1 / 4], atol=0.03)  # 3 standard errors
    np.testing.assert_allclose(found.total, [3 / 4, 0], atol=0.03)


def test_rejection_by_a_chance_that_depends_on_an_input_and_decides_the_output():
    # Usable if u < a: so a has density 2 a, and u is uniform up to a. E u = 1/3, Var u = 1/18,
    # E Var(u | a) = E a^2 / 12 = 1/24. Keeping a and trying seeds would give a mean of 1/4.
    found = statistics(sampled(lambda a, b, u: np.where(u < a, u, np.nan), 8192))
    moments = [found.mean, found.sd**2, found.aleatory_sd**2]
    np.testing.assert_allclose(moments, [1 / 3, 1 / 18, 1 / 24], rtol=0.04)
    np.testing.assert_allclose(found.first, [1 / 4, 0], atol=0.035)
    np.testing.assert_allclose(found.total, [1, 3 / 4], atol=0.04)


@pytest.mark.parametrize("limit", [1.8, 1.6, 1.2])
def test_first_order_intervals_cover_when_a_corner_is_cut_off(limit):
    def function(a, b, _):
        return np.where(a + b < limit, a + b, np.nan)

    grid = (np.arange(1000) + 0.5) / 1000
    y = function(grid[:, None], grid, None)
    usable = np.isfinite(y).sum(axis=1)
    explained = np.average((np.nanmean(y, axis=1) - np.nanmean(y)) ** 2, weights=usable)
    studies = [statistics(sampled(function, 256, seed)) for seed in range(40)]
    misses = np.array([(s.first - explained / np.nanvar(y)) / s.first_error for s in studies])
    assert np.mean(abs(misses) < 1.96) > 0.9
    assert abs(misses.mean()) < 0.6  # the bias, in standard errors


def test_one_rejection_does_not_widen_the_intervals():
    sampler = sampled(lambda a, b, _: a + 0.1 * b, 512)
    whole = statistics(sampler)
    sampler.discarded.append(None)
    np.testing.assert_allclose(statistics(sampler).first_error, whole.first_error, rtol=0.02)


def test_a_run_that_finds_no_usable_draw_repeats_a_and_leaves_the_moments_right(monkeypatch):
    monkeypatch.setattr("uq.simulators.sampler.MAX_ATTEMPTS", 16)
    sampler = sampled(triangle, 4096)
    stand_ins = [run.sample for run in sampler.discarded if run.attempt == 15]
    assert sampler.filled and len(stand_ins) > 50
    np.testing.assert_array_equal(
        sampler.inputs[stand_ins], sampler.inputs[np.array(stand_ins) // 6 * 6]
    )
    found = statistics(sampler)
    np.testing.assert_allclose([found.mean, found.sd**2], [1 / 3, 1 / 18], rtol=0.03)


@pytest.mark.parametrize("groups", [1, 100])
def test_a_simulator_that_stops_working_fills_nothing_in(groups):
    calls = []

    def function(a, b, _):
        calls.append(len(a))
        return a if len(calls) == 1 else np.nan * a

    assert not sampled(function, groups).filled


def test_a_group_is_drawn_again_alike_in_any_block():
    together = sampled(triangle, 32)
    alone = sampled(triangle, 32, first=20)
    np.testing.assert_array_equal(together.inputs[120:], alone.inputs)
    assert {run.sample for run in alone.discarded} == {
        run.sample for run in together.discarded if run.sample >= 120
    }
