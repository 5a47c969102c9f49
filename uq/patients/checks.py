"""Checks on an assessment: the surrogate against the solver, and inflows against the anatomy."""

import numpy as np

from hemosim.cerebral import variables
from uq.patients.patient import INFLOWS
from uq.patients.propagation import PERCENTILES, Draws
from uq.patients.result import InflowComparison, SolverCheck
from uq.patients.sensitivity import CAP_PERCENT
from uq.patients.surgery import THRESHOLD_PERCENT, Operation, mca
from uq.patients.uncertainty import Uncertainty

CHECKED_DRAWS = 128  # at random, and as many again nearest the threshold; chosen for its cost
# Chosen limits: a surrogate that is further than this from the solver is set aside.
RANDOM_MAE_POINTS = 1.0
NEAR_THRESHOLD_MAE_POINTS = 3.0
MATCHING_DISAGREEMENT = 0.05

# Chosen so that a measured 0, whose range has no width, agrees with a trickle.
INFLOW_SLACK_ML_MIN = 1
# NASCET's grades.
MODERATE_PERCENT = 50
SEVERE_PERCENT = 70
# Beyond a severe stenosis the flow is about half that of the other carotid (134 against 261 mL/min,
# PMC6485302), so half as much again is far outside what is measured.
SWAPPED_RATIO = 1.5
CAROTID_INFLOWS = {"r_ica", "l_ica"}


def against_solver(draws: Draws, exact: Operation) -> SolverCheck:
    """Redo some of a surrogate's draws with the solver."""
    outcomes = draws.outcomes
    outlet = mca(exact.side)
    increase = outcomes.increase[:, outlet]
    distance = np.where(outcomes.matched, np.abs(increase - THRESHOLD_PERCENT), np.inf)
    # The first draws are a fair sample, however they were drawn.
    random_rows = np.arange(len(distance))[:CHECKED_DRAWS]
    nearest_rows = np.argsort(distance, kind="stable")[:CHECKED_DRAWS]
    rows = np.concatenate([random_rows, nearest_rows])
    is_random = np.arange(len(rows)) < len(random_rows)

    solved = exact.outcomes(draws.values[rows], outcomes.correction[rows])
    # An error far beyond the threshold changes no verdict.
    by_surrogate = np.minimum(increase[rows], CAP_PERCENT)
    by_solver = np.minimum(solved.increase[:, outlet], CAP_PERCENT)
    errors = np.abs(by_surrogate - by_solver)
    both_matched = outcomes.matched[rows] & solved.matched
    one_matched = outcomes.matched[rows] != solved.matched

    random_mae = _mean(errors[both_matched & is_random])
    near_threshold_mae = _mean(errors[both_matched & ~is_random])
    disagreement = _mean(one_matched[is_random])
    return SolverCheck(
        random_mae_points=random_mae,
        near_threshold_mae_points=near_threshold_mae,
        matching_disagreement=disagreement,
        largest_points=float(errors[both_matched].max(initial=0)),
        draws=len(rows),
        passed=(
            random_mae <= RANDOM_MAE_POINTS
            and near_threshold_mae <= NEAR_THRESHOLD_MAE_POINTS
            and disagreement <= MATCHING_DISAGREEMENT
        ),
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0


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
    if grades[narrow] < SEVERE_PERCENT or grades[wide] >= MODERATE_PERCENT:
        return False
    return flows[f"{narrow[0]}_ica"] > SWAPPED_RATIO * flows[f"{wide[0]}_ica"]
