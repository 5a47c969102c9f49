"""Draws of a patient through calibration and surgery."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients import calibration
from uq.patients.calibration import Calibration
from uq.patients.options import FLOOR
from uq.patients.predictors import WithSolverFallback
from uq.patients.uncertainty import Uncertainty

THRESHOLD_PERCENT = 100.0
CHUNK = 2040  # draws worked on at once


def mca(side: str) -> int:
    """The place of a side's middle cerebral artery among the outlets."""
    return variables.OUTLETS.index(f"{side[0]}_mca")


def reopened(inputs: Array, side: str) -> Array:
    """Surgery: one carotid is made intact, and every resistance stays as it is."""
    inputs = inputs.copy()
    variables.make_intact(inputs, np.array(variables.SIDES) == side)
    return inputs


def increase_percent(before: Calibration, targets: Array, after: Array) -> Array:
    """For each outlet. Where a draw is unmatched, its target flows are the baseline."""
    baseline = np.where(
        before.matched[:, None], before.outputs[:, variables.OUTLET_FLOWS], targets[:, :-1]
    )
    return np.asarray(100 * (after[:, variables.OUTLET_FLOWS] / baseline - 1))


@dataclass(frozen=True)
class Outcomes:
    """Arrays have a row for each draw. `before` and `after` are the flows of the 22 arteries."""

    increase: NDArray[Any]
    before: NDArray[Any]
    after: NDArray[Any]
    resistances: NDArray[Any]
    offset: NDArray[Any]
    matched: NDArray[np.bool_]
    short: NDArray[np.bool_]
    outside: NDArray[np.bool_]

    @classmethod
    def joined(cls, parts: Iterable["Outcomes"]) -> "Outcomes":
        parts = list(parts)
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(cls)
            )
        )


@dataclass(frozen=True)
class Case:
    """A patient and the model that answers for them. `spread` maps work over cores."""

    uncertainty: Uncertainty
    model: WithSolverFallback
    floor: float = FLOOR
    spread: Callable[..., Iterable[Any]] = map

    @property
    def side(self) -> str:
        return self.uncertainty.patient.operated_side

    def calibrated(self, values: Array, offset: Array | None = None) -> tuple[Calibration, Array]:
        inputs, targets = self.uncertainty.realise(values)
        return calibration.calibrate(self.model, inputs, targets, self.floor, offset), targets

    def in_chunks(self, work: Callable[[slice], Any], count: int) -> list[Any]:
        return list(
            self.spread(work, [slice(first, first + CHUNK) for first in range(0, count, CHUNK)])
        )

    def outcomes(self, values: Array, offset: Array | None = None) -> Outcomes:
        def work(part: slice) -> Outcomes:
            before, targets = self.calibrated(
                values[part], None if offset is None else offset[part]
            )
            after, outside = self.model.predict(reopened(before.inputs, self.side))
            numbers = (
                increase_percent(before, targets, after),
                before.outputs[:, variables.FLOWS],
                after[:, variables.FLOWS],
                before.inputs[:, calibration.UNKNOWNS],
            )
            increase, *rest = (array.astype(np.float32) for array in numbers)
            matched = before.matched & np.isfinite(after[:, 0])
            return Outcomes(
                increase,
                rest[0],
                rest[1],
                rest[2],
                before.offset,
                matched,
                before.short,
                before.outside | outside,
            )

        return Outcomes.joined(self.in_chunks(work, len(values)))
