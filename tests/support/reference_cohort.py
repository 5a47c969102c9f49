"""The reference cohort's figures, beside the bands that measurements on people give."""

import numpy as np

from tests.support.virtual_patients import reference_groups, simulate
from uq.patients.bayesian.states import increase_percent
from uq.patients.patient import Patient

REDUCED_RESERVE_PERCENT = 20
# docs/evidence.md has their sources. None is a figure that is only reported.
BANDS = {
    "operated ICA before, mL/min": (110, 180),
    "operated ICA after recovery, mL/min": (215, 275),
    "other ICA before, mL/min": (230, 300),
    "stump pressure, mmHg": (45, 62),
    "SD of the stump pressure, mmHg": (13, 23),
    "stump pressure under 40, %": (15, 35),
    "reserve without a stenosis, %": (30, 60),
    "gain of the MCA's flow after recovery, %": (0, 15),
    "gain of its territory's flow after recovery, %": (0, 15),
    "flow doubles, %": (4, 16),
    "of those, with reduced reserve, %": (90, 100),
    "reduced reserve, %": None,
    "median early gain, %": None,
    "median early gain in the other hemisphere, %": None,
}


def healthy(count, random, circulation=None, age=70):
    return simulate(Patient("healthy", age, 98, "left", {}), count, random, circulation)


def _columns(simulation):
    before = simulation.before
    return [
        before.flow("l_ica1"),
        simulation.recovered.flow("l_ica1"),
        before.flow("r_ica1"),
        simulation.stump_pressure_mmhg,
        before.flow("l_mca"),
        simulation.recovered.flow("l_mca"),
        increase_percent(before, simulation.recovered, "left"),
        simulation.increase_percent,
        simulation.reserve_percent,
        increase_percent(before, simulation.after, "right"),
    ]


def figures(groups, size, random, circulation=None):
    """By the keys of BANDS."""
    cohort = reference_groups(groups, size, random, circulation=circulation)
    table = np.hstack([_columns(simulation) for simulation in cohort])
    ica, recovered_ica, other_ica, stump, mca, recovered_mca, gain, early, reserve, other = table
    doubles = early > 100
    reduced = reserve < REDUCED_RESERVE_PERCENT
    values = [
        ica.mean(),
        recovered_ica.mean(),
        other_ica.mean(),
        stump.mean(),
        stump.std(),
        100 * np.mean(stump < 40),
        healthy(2000, random, circulation).reserve_percent.mean(),
        100 * (recovered_mca.mean() / mca.mean() - 1),
        gain.mean(),
        100 * doubles.mean(),
        100 * reduced[doubles].mean(),
        100 * reduced.mean(),
        np.median(early),
        np.median(other),
    ]
    return dict(zip(BANDS, values, strict=True))
