"""Which of a patient's uncertain quantities decide the result.

Every row counts: an unmatched outlet takes the floor resistance, with its target flow as the
baseline. Whether a draw can be matched at all is analysed as an output of its own.
"""

from typing import Any

import numpy as np

from hemosim.network import Array
from uq import sobol
from uq.patients.surgery import THRESHOLD_PERCENT, Case, Outcomes, mca
from uq.patients.uncertainty import Uncertainty

CAP_PERCENT = 300.0
LEAST_RATIO = 1e-3  # keeps the logarithm finite
LEAST_EVENTS = 20  # in the base matrices, for a yes-or-no output to be analysed
OUTPUTS = ("increase", "crossing", "matchability")


def groups_of(uncertainty: Uncertainty) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for column, quantity in enumerate(uncertainty.drawn):
        groups.setdefault(quantity.group, []).append(column)
    return groups


def rows_per_base_sample(uncertainty: Uncertainty) -> int:
    return len(uncertainty.drawn) + len(groups_of(uncertainty)) + 2


def _outputs(outcomes: Outcomes, side: str) -> Array:
    increase = outcomes.increase[:, mca(side)].astype(float)
    ratio = np.clip(1 + increase / 100, LEAST_RATIO, 1 + CAP_PERCENT / 100)
    return np.array([np.log(ratio), increase > THRESHOLD_PERCENT, outcomes.matched])


def analyse(case: Case, samples: int, resamples: int, seed: int) -> dict[str, Any]:
    """For each of OUTPUTS, indices by `parameters` and by `groups`; or None, with the cause in `skipped`."""
    uncertainty, drawn = case.uncertainty, case.uncertainty.drawn
    result: dict[str, Any] = {
        "samples": samples,
        "floor": case.floor,
        **dict.fromkeys(OUTPUTS),
        "skipped": {},
    }
    a, b = (uncertainty.values(points) for points in sobol.base_matrices(samples, len(drawn), seed))
    groups, on_a = groups_of(uncertainty), case.outcomes(a)

    def crossed(columns: list[int]) -> Array:
        values = a.copy(order="F")
        values[:, columns] = b[:, columns]
        return _outputs(case.outcomes(values, on_a.offset), case.side)

    factors = [[column] for column in range(len(drawn))] + list(groups.values())
    # A is run again from its own offsets, so that it is calibrated just as the crossed rows are.
    outputs = np.stack(
        [crossed([]), _outputs(case.outcomes(b), case.side), *map(crossed, factors)], axis=2
    )
    if failed := int(np.isnan(outputs[0]).sum()):
        return result | {
            "skipped": dict.fromkeys(
                OUTPUTS, f"the solver failed on {failed} rows, and none may be dropped"
            )
        }
    counts = sobol.resample_counts(samples, resamples, seed)
    for name, output in zip(OUTPUTS, outputs, strict=True):
        events = min(output[:, :2].sum(), 2 * samples - output[:, :2].sum())
        enough = name == "increase" or events >= LEAST_EVENTS
        found = (
            sobol.indices(output[:, :1], output[:, 1:2], output[:, 2:], counts) if enough else None
        )
        if found is None or not found.defined:
            result["skipped"][name] = "nearly every draw gives the same answer"
        else:
            parameters = found.named([quantity.name for quantity in drawn])
            result[name] = {
                "parameters": parameters,
                "groups": found.named(list(groups), len(drawn)),
            }
    return result
