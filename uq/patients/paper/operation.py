"""A patient's draws through calibration and surgery, to the flow increase at each outlet."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients.options import FLOOR
from uq.patients.paper import calibration
from uq.patients.paper.calibration import Calibration
from uq.patients.paper.uncertainty import Uncertainty
from uq.patients.predictors import WithSolverFallback
from uq.patients.surgery import ChunkMap, T, in_chunks, reopened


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
        return in_chunks(self.map_chunks, work, count)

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
