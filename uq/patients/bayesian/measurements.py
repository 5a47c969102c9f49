"""Each measurement that can be entered: what it is in a simulation, and how it errs.

A reading y of a true value x has Student's t for its residual

    r = g(y) - g(x exp(s z)),    g(x) = asinh(x relative / least) / relative

So its error is `least` near zero and `relative` far from it, and it may have either sign. z is a
standard normal that all readings of one method share, such as a scanner's calibration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import expit, stdtr

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.carotid_stenosis import columns_of
from hemosim.network import Array
from uq.patients.bayesian import population
from uq.patients.bayesian.states import Simulation
from uq.patients.patient import (
    DEFAULT_INFLOW_MODALITY,
    DEFAULT_OUTFLOW_MODALITY,
    DUPLEX,
    INFLOWS,
    Flow,
    Patient,
)

DEGREES_OF_FREEDOM = 5  # chosen: two methods can differ twofold in one territory


@dataclass(frozen=True)
class Method:
    """`least` is in the reading's unit; `shared` is the s above."""

    name: str
    least: float
    relative: float
    shared: float = 0.0

    def scaled(self, value: Array | float) -> Array:
        return np.asarray(np.arcsinh(value * (self.relative / self.least)) / self.relative)

    def unscaled(self, scaled: Array) -> Array:
        return np.sinh(scaled * self.relative) * (self.least / self.relative)


# The flows' own errors have the ranges of Yuhn et al. (2022) as their central 95 %. SPECT's scale is
# far less sure than its proportions. The other errors are chosen.
METHODS = {
    method.name: method
    for method in (
        Method("pc_mri", least=4.0, relative=0.06, shared=0.05),
        Method("ultrasound", least=8.0, relative=0.13, shared=0.08),
        Method("spect", least=2.0, relative=0.06, shared=0.15),
        Method("doppler", least=2.0, relative=0.12, shared=0.15),
        Method("perfusion", least=1.0, relative=0.06, shared=0.2),
        Method("duplex", least=8.0, relative=0.15, shared=0.15),
        Method("asymmetry", least=0.01, relative=0.05),
        Method("acetazolamide", least=6.0, relative=0.1),
        Method("stump", least=4.0, relative=0.05),
    )
}
# Doppler reads the fastest blood. This makes a typical MCA's 35 cm/s the usual 55.
DOPPLER_FACTOR = 1.6
# Duplex velocities as polynomials in the mean velocity in the throat [cm/s], lowest power first. The
# pulse is damped as a stenosis tightens. They are fitted so that each grade falls in its usual band.
DUPLEX_POLYNOMIALS = {"psv_cm_s": (0.0, 2.1), "edv_cm_s": (14.0, 0.0, 0.0045)}
# The mean of women's 61 and men's 55 mL/100 g/min. It falls with age as the total inflow does.
PERFUSION = 58.0
PERFUSION_AGE = 50.0
# Chosen: a direction is uncertain for flows this small, and is misread this often whatever the flow.
DIRECTION_ML_MIN = 3.0
MISREAD_DIRECTION = 0.01

Quantity = Callable[[Simulation], Array]


@dataclass(frozen=True)
class Measurement:
    """Its methods take the true `quantity`, times the shared error of its method."""

    key: str
    value: Flow
    quantity: Quantity
    method: Method

    def misfit(self, true: Array) -> Array:
        """In the error's own scale."""
        return self.method.scaled(float(self.value)) - self.method.scaled(true)

    def log_likelihood(self, true: Array) -> Array:
        """Up to a constant."""
        return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(self.misfit(true) ** 2 / DEGREES_OF_FREEDOM)

    def tail(self, true: Array) -> float:
        """The chance of a reading this far out, on either side, over these draws."""
        below = float(np.nanmean(stdtr(DEGREES_OF_FREEDOM, self.misfit(true))))
        return 2 * min(below, 1 - below)

    def reading(self, true: Array, random: np.random.Generator) -> Array:
        """What such a measurement might give."""
        noise = random.standard_t(DEGREES_OF_FREEDOM, len(true))
        return self.method.unscaled(self.method.scaled(true) + noise)


class Direction(Measurement):
    """A flow of which only the sign is known."""

    def _along(self, true: Array) -> Array:
        return true / DIRECTION_ML_MIN * (1 if self.value == "forward" else -1)

    def _chance(self, true: Array) -> Array:
        return np.asarray(
            MISREAD_DIRECTION + (1 - 2 * MISREAD_DIRECTION) * expit(self._along(true))
        )

    def misfit(self, true: Array) -> Array:
        return np.maximum(-self._along(true), 0.0)

    def log_likelihood(self, true: Array) -> Array:
        return np.log(self._chance(true))

    def tail(self, true: Array) -> float:
        return float(np.nanmean(self._chance(true)))

    def reading(self, true: Array, random: np.random.Generator) -> Array:
        """1 where it is read as `value`, and 0 where as the opposite."""
        return (random.random(len(true)) < self._chance(true)).astype(float)


def _artery_flow(artery: str, simulation: Simulation) -> Array:
    return simulation.before.flow(artery)


def _territory_flow(outlet: str, simulation: Simulation) -> Array:
    return simulation.before.territory(outlet)


def _speed_cm_s(flow_ml_min: Array, diameter_mm: Array) -> Array:
    area = np.pi / 4 * (diameter_mm * units.MM) ** 2
    return np.asarray(np.abs(flow_ml_min) * units.ML_MIN / area)


def _doppler(artery: str, simulation: Simulation) -> Array:
    """In a stenosed artery it is read where it is fastest, unless that is shut."""
    inputs = simulation.subjects.inputs
    place = variables.flow_of(artery)
    open_share = 1 - inputs[:, variables.LESIONS.start + place] / 100
    diameter = inputs[:, place] * np.where(open_share > 0, open_share, 1.0)
    return DOPPLER_FACTOR * _speed_cm_s(simulation.before.flow(artery), diameter)


def _duplex(side: str, field: str, simulation: Simulation) -> Array:
    _, distal, ratio_percent, _ = simulation.subjects.inputs[:, columns_of(side)].T
    throat = distal * (1 - ratio_percent / 100)
    mean = _speed_cm_s(simulation.before.flow(f"{side[0]}_ica1"), throat)
    return np.asarray(polyval(mean, DUPLEX_POLYNOMIALS[field]))


def _perfusion(outlet: str, simulation: Simulation) -> Array:
    ageing = population.total_ml_min(simulation.prior.patient.age)
    ageing /= population.total_ml_min(PERFUSION_AGE)
    return PERFUSION * ageing * simulation.share_of_normal(outlet)


def _asymmetry(simulation: Simulation) -> Array:
    patient = simulation.prior.patient
    operated = simulation.share_of_normal(f"{patient.operated_side[0]}_mca")
    return operated / simulation.share_of_normal(f"{patient.other_side[0]}_mca")


def measurements_of(patient: Patient) -> list[Measurement]:
    """All that weighs the draws. Diameters and grades are in the prior."""
    found = []

    def add(key: str, value: Flow | None, quantity: Quantity, method: str) -> None:
        if value is not None:
            kind = Direction if isinstance(value, str) else Measurement
            found.append(kind(key, value, quantity, METHODS[method]))

    modality = patient.inflow_modality or DEFAULT_INFLOW_MODALITY
    for name, flow in patient.inflow_ml_min.items():
        add(f"inflow_ml_min.{name}", flow, partial(_artery_flow, INFLOWS[name]), modality)
    modality = patient.outflow_modality or DEFAULT_OUTFLOW_MODALITY
    # SPECT sees a territory's blood however it comes; the others see the artery.
    outflow = _territory_flow if modality == "spect" else _artery_flow
    for name, flow in patient.outflow_ml_min.items():
        add(f"outflow_ml_min.{name}", flow, partial(outflow, name), modality)
    modality = patient.flow_modality or DEFAULT_INFLOW_MODALITY
    for name, entered in patient.flow_ml_min.items():
        add(f"flow_ml_min.{name}", entered, partial(_artery_flow, name), modality)
    for name, speed in patient.velocity_cm_s.items():
        add(f"velocity_cm_s.{name}", speed, partial(_doppler, name), "doppler")
    for name, perfusion in patient.perfusion_ml_100g_min.items():
        add(f"perfusion_ml_100g_min.{name}", perfusion, partial(_perfusion, name), "perfusion")
    for side, lesion in patient.stenoses.items():
        for field in DUPLEX:
            velocity = getattr(lesion, field)
            add(f"stenoses.{side}.{field}", velocity, partial(_duplex, side, field), "duplex")
    add("asymmetry", patient.asymmetry, _asymmetry, "asymmetry")
    add("reserve_percent", patient.reserve_percent, attrgetter("reserve_percent"), "acetazolamide")
    add(
        "stump_pressure_mmhg",
        patient.stump_pressure_mmhg,
        attrgetter("stump_pressure_mmhg"),
        "stump",
    )
    return found


class Likelihood:
    """The shared errors are the last columns of a simulation's points, one for each of `methods`."""

    def __init__(self, measurements: list[Measurement]) -> None:
        self.measurements = measurements
        used = dict.fromkeys(measurement.method for measurement in measurements)
        self.methods = [method for method in used if method.shared]

    def as_read(self, simulation: Simulation, errors: Array | None = None) -> list[Array]:
        """For each measurement, its quantity times its shared error. `errors` replaces those columns."""
        if errors is None:
            errors = simulation.points[:, len(simulation.prior.factors) :]
        factors = {
            method: np.exp(method.shared * score)
            for method, score in zip(self.methods, errors.T, strict=True)
        }
        return [
            each.quantity(simulation) * factors.get(each.method, 1.0) for each in self.measurements
        ]

    def log_likelihood(self, simulation: Simulation, offsets: Array | float = 0.0) -> Array:
        """`offsets` are added to the quantities, one to each."""
        total = np.zeros(len(simulation.points))
        as_read = np.reshape(self.as_read(simulation), (-1, len(total))) + np.reshape(
            offsets, (-1, 1)
        )
        for measurement, true in zip(self.measurements, as_read, strict=True):
            total += measurement.log_likelihood(true)
        return total

    def readings(self, simulation: Simulation, random: np.random.Generator) -> Array:
        """(draw, measurement): what each might give if it were made afresh."""
        errors = random.standard_normal((len(simulation.points), len(self.methods)))
        as_read = zip(self.measurements, self.as_read(simulation, errors), strict=True)
        return np.column_stack([each.reading(true, random) for each, true in as_read])
