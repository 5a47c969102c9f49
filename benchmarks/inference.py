"""Whether the default method's inference is right: `python -m benchmarks.inference [PART ...]`.

The parts are `virtual`, `other`, `weights`, `seeds` and `tests`; by default all of them.
"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from sklearn.metrics import roc_auc_score

import surrogate
import uq
from benchmarks.common import header, show
from tests.support import virtual_patients as virtual
from tests.support.virtual_patients import NETWORK
from uq.patients.bayesian import inference, next_test, population, states
from uq.patients.bayesian.measurements import Likelihood, measurements_of
from uq.patients.bayesian.prior import Prior
from uq.patients.bayesian.states import Simulation
from uq.patients.intake import read_intake
from uq.patients.options import Options
from uq.patients.paper import assessment as paper
from uq.patients.predictors import Solver, WithSolverFallback
from uq.patients.sensitivity import log_ratio

GROUPS = 19  # of 16 patients
DRAWS = 2040
BRUTE_FORCE_DRAWS = 1_020_000
SEEDS = 40
TRUTHS_A_TEST = 96
MODEL = WithSolverFallback(surrogate.load(device="cpu"), Solver(NETWORK))
CIRCULATION = replace(virtual.steady_circulation(), model=MODEL)
# People who are not as the prior has them.
OTHER_PEOPLE = [
    (population, "FLOOR", 0.5),
    (population, "FLOOR_LOG_SD", 0.2),
    (population, "LEPTOMENINGEAL_RESISTANCE", 40.0),
    (population, "OPHTHALMIC_RESISTANCE", 40.0),
    (population, "ASPECT_RANGE", (1.0, 1.0)),
    (population, "TOTAL_AT_AGE", {25.0: 700.0, 71.0: 560.0}),
    (states, "SLACK", 0.15),
]


def infer(record, seed, count=DRAWS):
    return inference.infer(Prior(record, NETWORK.viscosity), CIRCULATION, count, seed)


def covers(draws, true):
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return low <= true <= high


def answers(subject, record, seed):
    inferred = infer(record, seed)
    simulation = inferred.simulation
    increase = inferred.increase_percent
    clamp = 100 + states.increase_percent(simulation.before, simulation.clamped, "left")
    figure = paper.figure(record, MODEL, Options(seed=seed), 1024, map)
    return {
        "chance": np.mean(increase > 100),
        "median": np.median(increase),
        "increase": covers(increase, subject.increase_percent),
        "flow under the clamp": covers(clamp[inferred.rows], subject.clamp_flow_percent),
        "recovered ICA flow": covers(
            simulation.recovered.flow("l_ica1")[inferred.rows], subject.recovered_ica_ml_min
        ),
        "conflict": bool(inference.conflicts(inferred, seed)),
        "unmixed": not inferred.mixed,
        "paper chance": np.nan if figure.contradictory else figure.probability,
        "paper median": np.nan if figure.contradictory else figure.median_increase_percent,
    }


def report(subjects, seed):
    true = np.array([subject.increase_percent for subject in subjects])
    doubled = true > 100
    for kind in ("sparse", "full"):
        rows = [answers(each, getattr(each, kind), seed + i) for i, each in enumerate(subjects)]
        found = {key: np.array([row[key] for row in rows], float) for key in rows[0]}
        print(f"{len(rows)} patients, {kind} measurements; flow doubles in {doubled.sum()}")
        for name in ("increase", "flow under the clamp", "recovered ICA flow"):
            show(f"  95 % intervals cover the {name} (92 to 98)", 100 * found[name].mean(), "%")
        chance = found["chance"]
        for low, high in ((0, 0.02), (0.02, 0.1), (0.1, 0.4), (0.4, 1.01)):
            chosen = (low <= chance) & (chance < high)
            expected = chance[chosen].sum()
            sd = np.sqrt((chance * (1 - chance))[chosen].sum())
            seen = f"{doubled[chosen].sum()} doubled, {expected:.1f} +- {sd:.1f} expected"
            print(f"  chance from {low:g}: {chosen.sum()} patients, {seen}")
        show("  called a conflict", 100 * found["conflict"].mean(), "%")
        show("  not mixed", 100 * found["unmixed"].mean(), "%")
        answered = np.isfinite(found["paper chance"])
        show("  answered by method=paper", 100 * answered.mean(), "%")
        for label, prefix, among in (
            ("bayesian, all", "", np.ones_like(answered)),
            ("bayesian, where the paper's answers", "", answered),
            ("paper", "paper ", answered),
        ):
            error = np.abs(found[f"{prefix}median"] - true)[among].mean()
            chances = found[f"{prefix}chance"][among]
            auc = roc_auc_score(doubled[among], chances)
            brier = np.mean((chances - doubled[among]) ** 2)
            print(
                f"  {label}: MAE {error:.1f} points, AUC {auc:.3f}, Brier {brier:.3f}", flush=True
            )


def like_the_prior(seed):
    report(list(virtual.virtual_patients(GROUPS, np.random.default_rng(seed))), seed)


def unlike_the_prior(seed):
    print("Truths from other parameter values than the prior's")
    with ExitStack() as patches:
        for change in OTHER_PEOPLE:
            patches.enter_context(patch.object(*change))
        subjects = list(virtual.virtual_patients(GROUPS, np.random.default_rng(seed + 1)))
    report(subjects, seed)


def brute_force(seed):
    """Plain weights on the surrogate's draws, with no sampler and no steady likelihood."""
    random = np.random.default_rng(seed)
    for record in read_intake(uq.EXAMPLES).patients:
        prior = Prior(record, NETWORK.viscosity)
        likelihood = Likelihood(measurements_of(record))
        dimensions = len(prior.factors) + len(likelihood.methods)
        parts = []
        for _ in range(BRUTE_FORCE_DRAWS // DRAWS):
            drawn = Simulation(prior, CIRCULATION, random.standard_normal((DRAWS, dimensions)))
            parts.append([likelihood.log_likelihood(drawn), drawn.increase_percent])
        log_weights, increase = np.hstack(parts)
        weights = np.exp(log_weights - log_weights.max())
        sampled = infer(record, seed, 20_000)
        for label, values, by, worth in (
            ("weights", increase, weights, weights.sum() ** 2 / (weights**2).sum()),
            ("sampler", sampled.increase_percent, None, sampled.effective),
        ):
            ends = np.percentile(values, [2.5, 50, 97.5], weights=by, method="inverted_cdf")
            chance = 100 * np.average(values > 100, weights=by)
            print(
                f"{record.id}, {label}: {chance:.2f} %, increase {ends.round(1)}, worth {worth:.0f}"
            )


def seeds(seed):
    """Whether the effective size and the interval are those that repeated runs show."""
    record = read_intake(uq.EXAMPLES).patients[1]
    rows = []
    for offset in range(SEEDS):
        inferred = infer(record, seed + offset, 20_000)
        outcome = log_ratio(inferred.increase_percent)
        chance = inferred.chance
        rows.append(
            [
                inferred.effective,
                outcome.mean(),
                outcome.var(),
                chance.probability,
                *chance.interval,
            ]
        )
    effective, mean, variance, chance, low, high = np.transpose(rows)
    show("Effective draws, as stated", effective.mean(), least=4000)
    show("  as the scatter between seeds shows", variance.mean() / mean.var(ddof=1))
    covered = (low <= chance.mean()) & (chance.mean() <= high)
    show("The chance's intervals cover the mean of all seeds", 100 * covered.mean(), "%")


def gains(seed):
    """The variance that is left once a test's result is entered, for an 80 % stenosis."""
    record = virtual.patient(80.0)
    random = np.random.default_rng(seed)
    before = infer(record, seed, 20_000)
    variance = log_ratio(before.increase_percent).var()
    predicted = {test.test: test.variance_removed for test in next_test.ranked(before, 8160, seed)}
    truth = virtual.simulate(record, TRUTHS_A_TEST, random, virtual.Pulsatile(steady=None))
    true = log_ratio(truth.increase_percent)
    entered = {
        test.name: virtual.read(truth, replace(test.record, stenoses=record.stenoses), random)
        for test in next_test.tests_for(record)
    }
    fine = next_test.FINE_ANGIOGRAM_MM
    acoa = np.maximum(random.normal(truth.subjects.quantities["acoa.diameter_mm"], fine), 0.1)
    entered["finer angiogram of the ACoA"] = [
        replace(record, pixel_mm=fine, diameters_mm={"acoa": value}) for value in acoa.tolist()
    ]
    for name, records in entered.items():
        draws = [log_ratio(infer(each, seed).increase_percent) for each in records]
        left = np.array([each.var() for each in draws]) / variance
        errors = np.array([each.mean() for each in draws]) - true
        print(
            f"{name}: predicted {predicted[name]:.2f}; "
            f"variance removed {1 - left.mean():.2f} +- {left.std() / np.sqrt(len(left)):.2f}; "
            f"squared error removed {1 - np.mean(errors**2) / true.var():.2f}",
            flush=True,
        )


PARTS = {
    "virtual": like_the_prior,
    "other": unlike_the_prior,
    "weights": brute_force,
    "seeds": seeds,
    "tests": gains,
}

if __name__ == "__main__":
    seed = header()
    for part in sys.argv[1:] or PARTS:
        PARTS[part](seed)
