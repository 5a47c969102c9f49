"""Checks on an assessment: the surrogate against the solver, and inflows against the anatomy."""

import numpy as np

from hemosim.cerebral import variables
from uq.patients import solver_check
from uq.patients.paper.operation import Operation
from uq.patients.paper.propagation import Draws
from uq.patients.paper.uncertainty import Uncertainty
from uq.patients.patient import INFLOWS, OPERABLE_PERCENT
from uq.patients.result import InflowComparison, SolverCheck
from uq.patients.risk import PERCENTILES
from uq.patients.surgery import mca

# Chosen so that a measured 0, whose range has no width, agrees with a trickle.
INFLOW_SLACK_ML_MIN = 1
SEVERE_PERCENT = 70  # by NASCET
# Beyond a severe stenosis the flow is about half that of the other carotid (134 against 261 mL/min,
# PMC6485302), so half as much again is far outside what is measured.
SWAPPED_RATIO = 1.5
CAROTID_INFLOWS = {"r_ica", "l_ica"}


def against_solver(draws: Draws, exact: Operation) -> SolverCheck:
    """Redo some of a surrogate's draws with the solver."""
    outcomes = draws.outcomes
    outlet = mca(exact.side)
    increase = outcomes.increase[:, outlet]
    rows = solver_check.checked_rows(increase, outcomes.matched)
    solved = exact.outcomes(draws.values[rows], outcomes.correction[rows])
    return solver_check.compare(
        increase[rows], outcomes.matched[rows], solved.increase[:, outlet], solved.matched
    )


def compare_inflows(uncertainty: Uncertainty, draws: Draws) -> dict[str, InflowComparison]:
    """Calibration uses only the sum of the inflows, so each one is a test of the model."""
    outcomes = draws.outcomes
    if not outcomes.matched.any():
        return {}
    comparisons = {}
    for name, measured in uncertainty.patient.inflow_ml_min.items():
        flows = outcomes.before[outcomes.matched, variables.flow_of(INFLOWS[name])]
        low, median, high = np.percentile(flows, PERCENTILES).tolist()
        measurement = uncertainty.quantities[f"inflow_ml_min.{name}"]
        overlap = (
            low <= measurement.high + INFLOW_SLACK_ML_MIN
            and measurement.low - INFLOW_SLACK_ML_MIN <= high
        )
        comparisons[name] = InflowComparison(measured, median, low, high, agrees=overlap)
    return comparisons


def conflicts(uncertainty: Uncertainty, inflows: dict[str, InflowComparison]) -> list[str]:
    """The keys of the measured inflows that do not fit the rest of what was entered."""
    unfit = {name for name, comparison in inflows.items() if not comparison.agrees}
    if _sides_look_swapped(uncertainty):
        unfit |= CAROTID_INFLOWS
    return [f"inflow_ml_min.{name}" for name in INFLOWS if name in unfit]


def _sides_look_swapped(uncertainty: Uncertainty) -> bool:
    """Whether a severely narrowed carotid carries far more than one that is nearly open.

    A throat is so uncertain that the predicted flows can overlap even such measurements.
    """
    patient = uncertainty.patient
    flows = patient.inflow_ml_min
    if not CAROTID_INFLOWS.issubset(flows):
        return False
    grades = dict.fromkeys(variables.SIDES, 0.0)
    for side in patient.stenoses:
        throat = uncertainty.quantities[f"{side}.throat_mm"].nominal
        distal = uncertainty.quantities[f"{side}.distal_mm"].nominal
        grades[side] = round(100 * (1 - throat / distal))
    wide, narrow = sorted(grades, key=grades.__getitem__)
    if grades[narrow] < SEVERE_PERCENT or grades[wide] >= OPERABLE_PERCENT:
        return False
    return flows[f"{narrow[0]}_ica"] > SWAPPED_RATIO * flows[f"{wide[0]}_ica"]
