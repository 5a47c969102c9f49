"""Which test is expected to say most about the flow increase.

Each draw is given a made-up result r of the test, with that test's errors. The share of the variance
of y = log(after / before) that the test is expected to remove is

    Var(E[y | r]) / Var(y)

which is the R^2 of regressing y on r (Strong et al. 2015, doi:10.1177/0272989X15575286).
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from hemosim.network import Array
from uq.patients.bayesian.inference import Inferred
from uq.patients.bayesian.measurements import Likelihood, measurements_of
from uq.patients.bayesian.states import Simulation
from uq.patients.patient import INFLOWS, Patient, group_of
from uq.patients.report import phrases
from uq.patients.result import NextTest
from uq.patients.sensitivity import log_ratio

FINE_ANGIOGRAM_MM = 0.15  # chosen: the SD of a diameter on rotational angiography
# Chosen: the degree of the regression's polynomial, by the number of readings, and else the last.
DEGREES = (6, 5, 4, 3)


@dataclass(frozen=True)
class Test:
    """A test by what a patient's record would gain from it. The values are placeholders."""

    name: str
    record: Patient

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(measurements_of(self.record))


def tests_for(patient: Patient) -> list[Test]:
    blank = Patient(
        patient.id,
        patient.age,
        patient.mean_arterial_pressure_mmhg,
        patient.operated_side,
        stenoses={},
    )
    mcas = dict.fromkeys(["r_mca", "l_mca"], 0.0)
    mri = replace(
        blank,
        inflow_modality="pc_mri",
        inflow_ml_min=dict.fromkeys(INFLOWS, 0.0),
        flow_modality="pc_mri",
        flow_ml_min=dict(mcas),
    )
    a1 = f"{patient.operated_side[0]}_a1"
    doppler = replace(blank, velocity_cm_s=mcas, flow_ml_min={a1: "reversed"})
    return [
        Test("phase-contrast MRI", mri),
        Test("transcranial Doppler", doppler),
        Test("acetazolamide test", replace(blank, reserve_percent=0.0)),
        Test("perfusion scan of both MCA territories", replace(blank, asymmetry=0.0)),
    ]


def explained_share(readings: Array, outcome: Array) -> float:
    """The adjusted R^2 of a polynomial in the normal scores of `readings`, which are (draw, reading)."""
    count, width = readings.shape
    scores = ndtri(rankdata(readings, axis=0) / (count + 1)).T
    degree = DEGREES[min(width, len(DEGREES)) - 1]
    terms: dict[tuple[int, ...], Array] = {(): np.ones(count)}
    for power in range(1, degree + 1):
        for columns in combinations_with_replacement(range(width), power):
            terms[columns] = terms[columns[:-1]] * scores[columns[-1]]
    design = np.array(list(terms.values()))
    # A yes-or-no reading makes some terms equal, which least squares allows for.
    coefficients, _, rank, _ = np.linalg.lstsq(design @ design.T, design @ outcome)
    if count <= rank or not outcome.var():
        return 0.0
    residual_variance = np.sum((outcome - coefficients @ design) ** 2) / (count - rank)
    return max(1 - float(residual_variance / outcome.var(ddof=1)), 0.0)


def _angiograms(simulation: Simulation) -> dict[str, tuple[str, str]]:
    """By test: the key that takes its result, and the quantity that it reads."""
    patient = simulation.prior.patient
    angiograms = {}
    for side, lesion in patient.stenoses.items():
        if not lesion.occluded:
            key = f"stenoses.{side}.throat_mm"
            angiograms[f"finer angiogram of the {side} stenosis"] = key, f"{side}.throat_mm"
    for artery in simulation.prior.diameters.drawn:
        if group_of(artery) != "other diameters":
            name = f"{artery}.diameter_mm"
            angiograms[f"finer angiogram of the {phrases.artery(artery)}"] = (
                f"arteries.{name}",
                name,
            )
    return angiograms


def ranked(inferred: Inferred, count: int, seed: int) -> list[NextTest]:
    """Best first, from the first `count` draws."""
    random = np.random.default_rng([seed, count])
    simulation = inferred.simulation
    rows = inferred.rows[:count]
    outcome = log_ratio(simulation.increase_percent[rows])
    found = []
    for test in tests_for(simulation.prior.patient):
        likelihood = test.likelihood
        readings = likelihood.readings(simulation, random)[rows]
        solved = np.isfinite(readings).all(axis=1)
        keys = [measurement.key for measurement in likelihood.measurements]
        found.append(NextTest(test.name, explained_share(readings[solved], outcome[solved]), keys))
    for name, (key, quantity) in _angiograms(simulation).items():
        true = np.asarray(simulation.subjects.quantities[quantity])[rows]
        reading = true + FINE_ANGIOGRAM_MM * random.standard_normal(len(rows))
        found.append(NextTest(name, explained_share(reading[:, None], outcome), [key]))
    return sorted(found, key=lambda test: -test.variance_removed)
