"""Made-up patients whose truth is known: the pulsatile solver regulates them, without the steady circuit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

import hemosim
from hemosim.cerebral import steady, variables
from uq.patients.bayesian import population
from uq.patients.bayesian.measurements import Likelihood, measurements_of
from uq.patients.bayesian.prior import Prior
from uq.patients.bayesian.states import Circulation, Simulation, State
from uq.patients.patient import INFLOWS, Patient, Stenosis
from uq.patients.predictors import Solver

NETWORK = hemosim.load_network()
PIXEL_MM = 0.4
ROUNDS = 40
GROUP = 16  # subjects of one age and pressure, who fill the solver's lanes


def patient(percent, right=None, age=72, pressure=100, **measured):
    """With a left stenosis."""
    stenoses = {
        "left": percent if isinstance(percent, Stenosis) else Stenosis(ratio_percent=percent)
    }
    if right:
        stenoses["right"] = (
            Stenosis(occluded=True) if right == 100 else Stenosis(ratio_percent=right)
        )
    return Patient("made-up", age, pressure, "left", stenoses, **measured)


def steady_circulation():
    return Circulation(steady.fitted_to(NETWORK, with_paths=True))


def simulate(record, count, random, circulation=None):
    """Draws from the prior."""
    prior = Prior(record, NETWORK.viscosity)
    points = random.standard_normal((count, len(prior.factors)))
    return Simulation(prior, circulation or steady_circulation(), points)


class Pulsatile(Circulation):
    """Each round, a bed with too much flow constricts in proportion, and the body follows the arm."""

    def state(self, inputs, beds, pressure_mmhg):
        inputs = inputs.copy()
        resistance = np.clip(beds.normal, beds.least, beds.most)
        scale = np.ones(len(inputs))
        for _ in range(ROUNDS):
            inputs[:, variables.RESISTANCES] = resistance[:, :6]
            inputs[:, variables.CEREBELLAR] = 1 / resistance[:, 6:]
            inputs[:, variables.SCALE] = scale
            outputs = Solver(NETWORK).predict(inputs)
            wanted = beds.demand * (1 - beds.slack + beds.slack * resistance / beds.normal)
            surplus = outputs[:, variables.BED_FLOWS] / wanted
            last = resistance
            resistance = np.clip(resistance * surplus, beds.least, beds.most)
            shortfall = pressure_mmhg / outputs[:, variables.ARM]
            scale = scale * shortfall**2
            if max(np.abs(resistance / last - 1).max(), np.abs(shortfall - 1).max()) < 2e-4:
                break
        return State(inputs, outputs, np.zeros(len(inputs), bool))


def reference_groups(groups, size, random, grades=(60.0, 90.0), circulation=None):
    """Age 70 +- 8, pressure 98 +- 10; the other carotid occluded in 6 %, and at 50 to 75 % in 17 %."""
    for share in (np.arange(groups) + 0.5) / groups:
        right = 100 if share < 0.06 else (50.0, 75.0) if share < 0.23 else None
        record = patient(grades, right, random.normal(70, 8), random.normal(98, 10))
        yield simulate(record, size, random, circulation)


@dataclass(frozen=True)
class Virtual:
    sparse: Patient  # the grades, and three inflows by ultrasound
    full: Patient
    increase_percent: float
    clamp_flow_percent: float
    recovered_ica_ml_min: float


def read(simulation, record, random):
    """For each subject, `record` with a noisy reading in the place of each of its measurements."""
    likelihood = Likelihood(measurements_of(record))
    keys = [measurement.key for measurement in likelihood.measurements]
    return [
        with_readings(record, dict(zip(keys, readings, strict=True)))
        for readings in likelihood.readings(simulation, random).tolist()
    ]


def with_readings(record, readings):
    for key, value in readings.items():
        group, *path = key.split(".")
        if not path:
            record = replace(record, **{group: value})
            continue
        entries = dict(getattr(record, group))
        if group == "stenoses":
            value = replace(entries[path[0]], **{path[1]: max(value, 4.0)})
        elif entries[path[0]] == "reversed":
            value = "reversed" if value else "forward"
        record = replace(record, **{group: entries | {path[0]: value}})
    return record


def _graded(record, simulation, row, errors):
    stenoses = dict(record.stenoses)
    for (side, lesion), error in zip(record.stenoses.items(), errors, strict=False):
        if not lesion.occluded:
            true = simulation.subjects.quantities[f"{side}.ratio_percent"][row] / 100
            stenoses[side] = replace(lesion, ratio_percent=100 * expit(logit(true) + error))
    return replace(record, stenoses=stenoses)


def _scanned(record, diameters, random):
    shared = np.sqrt(0.4) * random.standard_normal()
    errors = PIXEL_MM * (shared + np.sqrt(0.6) * random.standard_normal(len(diameters)))
    readings = np.maximum(diameters + errors, variables.ABSENT_MM).tolist()
    return replace(
        record, pixel_mm=PIXEL_MM, diameters_mm=dict(zip(variables.ARTERIES, readings, strict=True))
    )


def fully_measured(record):
    left = replace(record.stenoses["left"], psv_cm_s=1.0, edv_cm_s=1.0)
    return replace(
        record,
        stenoses=record.stenoses | {"left": left},
        inflow_modality="pc_mri",
        inflow_ml_min=dict.fromkeys(INFLOWS, 0.0),
        outflow_ml_min=dict.fromkeys(variables.OUTLETS, 0.0),
        flow_ml_min={"l_a1": "reversed"},
        velocity_cm_s={"r_mca": 0.0, "l_mca": 0.0},
        reserve_percent=0.0,
        stump_pressure_mmhg=0.0,
    )


def virtual_patients(groups, random, size=GROUP):
    pulsatile = Pulsatile(steady=None)
    grade_sd = population.GRADE_LOGIT_SD
    for truth in reference_groups(groups, size, random, (60.0, 95.0), pulsatile):
        record = truth.prior.patient
        sparse = read(truth, replace(record, inflow_ml_min=dict.fromkeys(INFLOWS, 0.0)), random)
        full = read(truth, fully_measured(record), random)
        clamp = 100 * truth.clamped.territory("l_mca") / truth.before.territory("l_mca")
        for row in range(size):
            errors = grade_sd * random.standard_normal(2)
            diameters = truth.subjects.inputs[row, variables.DIAMETERS]
            yield Virtual(
                _graded(sparse[row], truth, row, errors),
                _scanned(_graded(full[row], truth, row, errors), diameters, random),
                truth.increase_percent[row],
                clamp[row],
                truth.recovered.flow("l_ica1")[row],
            )
