"""The surgeon's other questions: pressure after surgery, staging, the order of sides, unseen arteries.

All take the same draws, so that their differences are not sampling noise.
"""

import math
from functools import cache

import numpy as np
from scipy.optimize import brentq

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients import risk, surgery
from uq.patients.bayesian.diameters import ABSENT_BELOW_MM
from uq.patients.bayesian.inference import Inferred
from uq.patients.bayesian.states import Simulation, State, increase_percent
from uq.patients.options import WhatIfOptions
from uq.patients.patient import OPERABLE_PERCENT, least_present_mm
from uq.patients.result import SafePressure, Scenario, UnseenArtery, UnseenScenario
from uq.patients.surgery import THRESHOLD_PERCENT

SAFE_CHANCE = 0.05
SEARCHED_MMHG = (60.0, 150.0)  # chosen: lower is no option after surgery, and higher no aim
PRESSURE_TOLERANCE_MMHG = 0.2


def _scenario(increase: Array, worth: float) -> Scenario:
    return risk.scenario(increase, np.isfinite(increase), scrambled=False, worth=worth)


def _in_turn(simulation: Simulation, *operations: tuple[Array, str]) -> list[Array]:
    """The increase at each operation, given as its inputs and side. Beds recover in between."""
    increases = []
    before: State = simulation.before
    for done, (inputs, side) in enumerate(operations, 1):
        increases.append(increase_percent(before, simulation.held(before, inputs), side))
        if done < len(operations):
            before = simulation.regulated(inputs)
    return increases


def _at_pressure(simulation: Simulation, pressure_mmhg: float) -> Array:
    after = simulation.held(simulation.before, simulation.reopened, pressure_mmhg)
    return increase_percent(simulation.before, after, simulation.side)


def what_if(
    simulation: Simulation, options: WhatIfOptions, worth: float
) -> tuple[dict[str, Scenario], str | None]:
    """The scenarios by their keys in result.json, and the side to operate first if there are two."""
    side = simulation.side
    inputs = simulation.subjects.inputs
    viscosity = simulation.prior.viscosity
    increases = {"As planned": simulation.increase_percent}
    for percent in options.residual_percent:
        widened = surgery.widened_to(inputs, side, percent, viscosity)
        (increases[f"A residual stenosis of {percent:g} %"],) = _in_turn(
            simulation, (widened, side)
        )
    for percent in options.staged_percent:
        widened = surgery.widened_to(inputs, side, percent, viscosity)
        stages = _in_turn(simulation, (widened, side), (simulation.reopened, side))
        increases[f"Staged, first to {percent:g} %: at either stage"] = np.maximum(*stages)
    for change in options.pressure_change_mmhg:
        pressure = simulation.pressure_mmhg + change
        increases[f"Mean pressure {change:+g} mmHg after surgery"] = _at_pressure(
            simulation, pressure
        )

    either = {}
    for first, second in _orders(simulation):
        opened = surgery.reopened(inputs, first)
        both = surgery.reopened(opened, second)
        own, later = _in_turn(simulation, (opened, first), (both, second))
        if first != side:
            increases[f"The {first} side first: its own MCA"] = own
        increases[f"The {first} side first: the {second} MCA at the second operation"] = later
        increases[f"The {first} side first: at either operation"] = either[first] = np.maximum(
            own, later
        )
    scenarios = {name: _scenario(increase, worth) for name, increase in increases.items()}
    return scenarios, min(either, key=lambda first: _danger(either[first]), default=None)


def _orders(simulation: Simulation) -> list[tuple[str, str]]:
    """Both, where the other carotid has a stenosis that might be operated on."""
    patient = simulation.prior.patient
    lesion = patient.stenoses.get(patient.other_side)
    if lesion is None or lesion.occluded:
        return []
    grades = simulation.subjects.quantities[f"{patient.other_side}.ratio_percent"]
    if np.percentile(grades, 75) < OPERABLE_PERCENT:
        return []
    sides = patient.operated_side, patient.other_side
    return [sides, sides[::-1]]


def _danger(increase: Array) -> tuple[int, float]:
    """How often flow doubles, and where that ties, its mean increase."""
    return int((increase > THRESHOLD_PERCENT).sum()), float(np.nanmean(increase))


def safe_pressure(simulation: Simulation) -> SafePressure:
    """Where the increase that SAFE_CHANCE of the draws exceed is a doubling, rounded down."""

    @cache
    def excess(pressure_mmhg: float) -> float:
        increase = _at_pressure(simulation, pressure_mmhg)
        return float(np.nanquantile(increase, 1 - SAFE_CHANCE)) - THRESHOLD_PERCENT

    low, high = SEARCHED_MMHG
    highest: float | None
    if excess(high) <= 0:
        highest = high
    elif excess(low) > 0:
        highest = None
    else:
        highest = float(math.floor(brentq(excess, low, high, xtol=PRESSURE_TOLERANCE_MMHG)))
    return SafePressure(highest, SAFE_CHANCE, list(SEARCHED_MMHG))


def unseen(inferred: Inferred) -> dict[str, UnseenArtery]:
    """For each unseen artery, the risk among the draws in which it is absent, and is present."""
    increase = inferred.increase_percent

    def among(diameters: Array, low: float, high: float) -> UnseenScenario:
        chosen = (low <= diameters) & (diameters <= high)
        # With no such draw, one that is unmatched stands for them, and gives no probability.
        part = increase[chosen] if chosen.any() else np.array([np.nan])
        return UnseenScenario(**vars(_scenario(part, inferred.worth)), diameter_mm=[low, high])

    arteries = {}
    for artery, entry in inferred.simulation.prior.diameters.entries.items():
        if entry.source == "unseen":
            drawn = inferred.simulation.subjects.inputs[inferred.rows, variables.flow_of(artery)]
            arteries[artery] = UnseenArtery(
                absent=among(drawn, entry.low, ABSENT_BELOW_MM),
                present=among(drawn, least_present_mm(artery, entry.high), entry.high),
            )
    return arteries
