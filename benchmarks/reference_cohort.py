"""The default method's model beside measurements on people: `python -m benchmarks.reference_cohort`."""

from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import surrogate
from benchmarks.common import header
from hemosim.cerebral import variables
from tests.support import reference_cohort
from tests.support.virtual_patients import NETWORK, reference_groups, steady_circulation
from uq.patients.bayesian import population, states
from uq.patients.predictors import Solver, WithSolverFallback

GROUPS = 400
SIZE = 100
# Each takes one part of the physiology away, to show what it does to the reserve.
ABLATIONS = {
    "a round throat": [(population, "ASPECT_RANGE", (1.0, 1.0))],
    "beds that hold their flow exactly": [(states, "SLACK", 0.0)],
    "floors that vary by 20 %": [(population, "FLOOR_LOG_SD", 0.2)],
}
ABLATIONS["all three"] = sum(ABLATIONS.values(), [])


def normal_people(random, circulation):
    people = reference_cohort.healthy(20_000, random, circulation, age=71)
    flows = {
        name: people.before.flow(name).mean()
        for name in ("l_ica1", "l_va", "ba", "l_mca", "l_a1", "l_p2")
    }
    print("Mean flows at 71:", {name: round(flow) for name, flow in flows.items()})
    sizes = dict(zip(variables.ARTERIES, people.subjects.inputs.T, strict=False))
    others = np.any([sizes[name] < 1 for name in ("acoa", "r_a1", "l_a1", "r_p1", "l_p1")], axis=0)
    pcoas = (sizes["r_pcoa"] < 1).astype(int) + (sizes["l_pcoa"] < 1)
    fetal = (sizes["r_p1"] < 1).astype(int) + (sizes["l_p1"] < 1)
    print(f"Complete circles: {np.mean(~others & (pcoas == 0)):.1%} (11.9 %)")
    print(f"Only both PCoAs missing: {np.mean(~others & (pcoas == 2)):.1%} (27.8 %)")
    print(
        f"Fetal PCA, one side and both: {np.mean(fetal == 1):.1%}, {np.mean(fetal == 2):.1%} (8 %, 4 %)"
    )


def reduced_reserve(seed):
    """What gives so many a reduced reserve, by the steady circuit."""
    for name, changes in {"the model": [], **ABLATIONS}.items():
        with ExitStack() as patches:
            for change in changes:
                patches.enter_context(patch.object(*change))
            found = reference_cohort.figures(GROUPS, SIZE, np.random.default_rng(seed))
        reduced = found["reduced reserve, %"]
        print(f"With {name}: {reduced:.0f} % reduced, {found['flow doubles, %']:.1f} % double")
    for grades in ((50.0, 60.0), (60.0, 70.0), (70.0, 80.0), (80.0, 90.0)):
        cohort = reference_groups(GROUPS, SIZE, np.random.default_rng(seed), grades)
        reserve, drop = np.hstack([[each.reserve_percent, _drop(each)] for each in cohort])
        reduced = reserve < reference_cohort.REDUCED_RESERVE_PERCENT
        near = np.abs(reserve - reference_cohort.REDUCED_RESERVE_PERCENT) < 1
        print(
            f"Grades {grades}: {reduced.mean():.0%} reduced; at a drop of {np.median(drop[near]):.0f} mmHg"
        )


def _drop(simulation):
    """Of pressure in the operated carotid, from what it is once that is open."""
    column = variables.pressure_of("l_ica1")
    return simulation.recovered.outputs[:, column] - simulation.before.outputs[:, column]


if __name__ == "__main__":
    seed = header()
    model = WithSolverFallback(surrogate.load(device="cpu"), Solver(NETWORK))
    circulation = replace(steady_circulation(), model=model)
    random = np.random.default_rng(seed)
    for name, value in reference_cohort.figures(GROUPS, SIZE, random, circulation).items():
        band = reference_cohort.BANDS[name]
        verdict = (
            "" if band is None else f"{band} {'ok' if band[0] <= value <= band[1] else 'MISSED'}"
        )
        print(f"{name}: {value:.1f} {verdict}")
    normal_people(random, circulation)
    reduced_reserve(seed)
