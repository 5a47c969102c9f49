"""The check of a surrogate on each patient: the solver redoes some of its draws."""

import numpy as np
from numpy.typing import NDArray

from uq.patients.result import SolverCheck
from uq.patients.sensitivity import CAP_PERCENT
from uq.patients.surgery import THRESHOLD_PERCENT

CHECKED_DRAWS = 128  # at random, and as many again nearest the threshold; chosen for its cost
# Chosen limits: a surrogate that is further than this from the solver is set aside.
RANDOM_MAE_POINTS = 1.0
NEAR_THRESHOLD_MAE_POINTS = 3.0
MATCHING_DISAGREEMENT = 0.05

Increases = NDArray[np.floating]
Mask = NDArray[np.bool_]


def checked_rows(increase: Increases, matched: Mask) -> NDArray[np.intp]:
    """The first draws, which are a fair sample; then as many that are nearest the threshold."""
    distance = np.where(matched, np.abs(increase - THRESHOLD_PERCENT), np.inf)
    nearest = np.argsort(distance, kind="stable")[:CHECKED_DRAWS]
    return np.concatenate([np.arange(len(nearest)), nearest])


def compare(
    by_surrogate: Increases, surrogate_matched: Mask, by_solver: Increases, solver_matched: Mask
) -> SolverCheck:
    """All four are of the `checked_rows`."""
    is_random = np.arange(len(by_solver)) < len(by_solver) // 2
    # An error far beyond the threshold changes no verdict.
    errors = np.abs(np.minimum(by_surrogate, CAP_PERCENT) - np.minimum(by_solver, CAP_PERCENT))
    both_matched = surrogate_matched & solver_matched
    one_matched = surrogate_matched != solver_matched

    random_mae = _mean(errors[both_matched & is_random])
    near_threshold_mae = _mean(errors[both_matched & ~is_random])
    disagreement = _mean(one_matched[is_random])
    return SolverCheck(
        random_mae_points=random_mae,
        near_threshold_mae_points=near_threshold_mae,
        matching_disagreement=disagreement,
        largest_points=float(errors[both_matched].max(initial=0)),
        draws=len(errors),
        passed=(
            random_mae <= RANDOM_MAE_POINTS
            and near_threshold_mae <= NEAR_THRESHOLD_MAE_POINTS
            and disagreement <= MATCHING_DISAGREEMENT
        ),
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
