"""A patient's draws through calibration and surgery, to the flow increase at each outlet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients import calibration
from uq.patients.calibration import Calibration
from uq.patients.options import FLOOR
from uq.patients.predictors import WithSolverFallback
from uq.patients.uncertainty import Uncertainty

# Hyperperfusion is a flow that more than doubles, as in Yuhn et al. (2022),
# doi:10.1371/journal.pcbi.1009996.
THRESHOLD_PERCENT = 100.0
CHUNK = 2040  # draws worked on at once: as many as the surrogate takes in one pass

T = TypeVar("T")
ChunkMap = Callable[..., Iterable]  # `map`, or an executor's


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
        before.matched[:, None],
        before.outputs[:, variables.OUTLET_FLOWS],
        targets[:, calibration.OUTLETS],
    )
    return np.asarray(100 * (after[:, variables.OUTLET_FLOWS] / baseline - 1))


@dataclass(frozen=True)
class Outcomes:
    """Arrays have a row for each draw. The last five are as in `Calibration`.

    increase       of each outlet's flow [%]
    before, after  the flows of the 22 arteries [mL/min]
    """

    # Single precision halves the memory of a million draws.
    increase: NDArray[np.float32]
    before: NDArray[np.float32]
    after: NDArray[np.float32]
    resistances: NDArray[np.float32]
    correction: Array
    matched: NDArray[np.bool_]
    infeasible: NDArray[np.bool_]
    outside: NDArray[np.bool_]

    @classmethod
    def joined(cls, parts: list["Outcomes"]) -> "Outcomes":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Operation:
    """A patient's operation, and the model that simulates it. `map_chunks` may use several cores."""

    uncertainty: Uncertainty
    model: WithSolverFallback
    floor: float = FLOOR
    map_chunks: ChunkMap = map

    @property
    def side(self) -> str:
        return self.uncertainty.patient.operated_side

    def calibrated(
        self, values: Array, correction: Array | None = None
    ) -> tuple[Calibration, Array]:
        """The state before surgery of each draw, and its targets."""
        inputs, targets = self.uncertainty.realise(values)
        before = calibration.calibrate(self.model, inputs, targets, self.floor, correction)
        return before, targets

    def in_chunks(self, work: Callable[[slice], T], count: int) -> list[T]:
        chunks = [slice(first, first + CHUNK) for first in range(0, count, CHUNK)]
        return list(self.map_chunks(work, chunks))

    def outcomes(self, values: Array, correction: Array | None = None) -> Outcomes:
        def work(chunk: slice) -> Outcomes:
            return self._operate(values[chunk], None if correction is None else correction[chunk])

        return Outcomes.joined(self.in_chunks(work, len(values)))

    def _operate(self, values: Array, correction: Array | None) -> Outcomes:
        before, targets = self.calibrated(values, correction)
        after, outside = self.model.predict(reopened(before.inputs, self.side))
        return Outcomes(
            increase=increase_percent(before, targets, after).astype(np.float32),
            before=before.outputs[:, variables.FLOWS].astype(np.float32),
            after=after[:, variables.FLOWS].astype(np.float32),
            resistances=before.inputs[:, calibration.UNKNOWNS].astype(np.float32),
            correction=before.correction,
            matched=before.matched & np.isfinite(after[:, 0]),  # a failed run is NaN throughout
            infeasible=before.infeasible,
            outside=before.outside | outside,
        )
