"""Running groups of the design, drawing each rejected or failed run again on its own.

The target is the distribution of a run given that it is usable. A is drawn afresh until it is
usable, which is rejection sampling. Every other run keeps the inputs that it shares with that A,
and draws the rest and its seed afresh until it is usable. That is a step of a Gibbs sampler from A,
so each run has the target distribution, and each pair is independent given what it shares: all
that the estimators need.

Drawing a whole group again would favour the middle of the usable region, where crossed runs are
usable too.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hemosim.network import Array
from uq.rejection import is_hopeless
from uq.simulators.batch import Batch
from uq.simulators.design import Design, Integers

# In a narrow corner of the usable region, a run may find no usable draw. After this many it repeats
# A, as a Metropolis step stays where it is: its distribution is still the target, but the pair
# differs too little. Near a straight edge that befalls about one run in MAX_ATTEMPTS^2.
MAX_ATTEMPTS = 200


@dataclass(frozen=True)
class Discarded:
    """A run that was rejected or failed, as the data set records it."""

    sample: int
    attempt: int
    reason: str
    failed: bool
    seed: int
    inputs: list[float]


class Sampler:
    """One usable run for each sample of these groups, once `fill` has returned True."""

    def __init__(
        self, design: Design, groups: range, simulate: Callable[[Array, Integers], Batch]
    ) -> None:
        self.design = design
        self.simulate = simulate
        self.first_sample = groups.start * design.group
        self.groups = np.asarray(groups)
        self.inputs, self.seeds = design.draw(self.groups, 0)
        self.outputs: dict[str, Array] = {}  # with a row for each sample
        self.usable = 0  # how many of those rows are filled
        self.discarded: list[Discarded] = []

    def fill(self) -> bool:
        """False if nearly all runs are unusable."""
        rows = np.arange(len(self.seeds))
        is_a = rows % self.design.group == 0
        return self._settle_a(rows[is_a]) and self._settle_others(rows[~is_a])

    def _settle_a(self, rows: Integers) -> bool:
        for attempt in range(MAX_ATTEMPTS):
            if attempt:
                self._redraw(rows, attempt)
            rows = self._run(rows, attempt)
            if len(rows) == 0 or is_hopeless(self.usable, len(self.discarded)):
                break
        return len(rows) == 0

    def _settle_others(self, rows: Integers) -> bool:
        # One group in a narrow corner may use up all its attempts, though the design is sound.
        allowance = MAX_ATTEMPTS * self.design.group
        for attempt in range(MAX_ATTEMPTS):
            if attempt:
                self._redraw(rows, attempt)
            # What a run shares with A comes from the A that was usable, not from a new draw.
            from_b = self.design.from_b[rows % self.design.group]
            self.inputs[rows] = np.where(from_b, self.inputs[rows], self.inputs[self._a_of(rows)])
            rows = self._run(rows, attempt)
            if len(rows) == 0:
                return True
            if is_hopeless(self.usable, len(self.discarded) - allowance):
                return False
        # A is run rather than copied, lest a simulator that has stopped working fill the data set.
        self.inputs[rows] = self.inputs[self._a_of(rows)]
        self.seeds[rows] = self.seeds[self._a_of(rows)]
        return len(self._run(rows, MAX_ATTEMPTS)) == 0

    def _a_of(self, rows: Integers) -> Integers:
        return rows - rows % self.design.group

    def _redraw(self, rows: Integers, attempt: int) -> None:
        size = self.design.group
        groups, place = np.unique(self.groups[rows // size], return_inverse=True)
        inputs, seeds = self.design.draw(groups, attempt)
        drawn_rows = place * size + rows % size
        self.inputs[rows] = inputs[drawn_rows]
        self.seeds[rows] = seeds[drawn_rows]

    def _run(self, rows: Integers, attempt: int) -> Integers:
        """Returns the rows that are still without a usable run."""
        batch = self.simulate(self.inputs[rows], self.seeds[rows])
        self._keep(rows[batch.is_usable], batch.outputs)
        for place, outcome in batch.unusable.items():
            row = int(rows[place])
            self.discarded.append(
                Discarded(
                    sample=self.first_sample + row,
                    attempt=attempt,
                    reason=outcome.reason,
                    failed=outcome.failed,
                    seed=int(self.seeds[row]),
                    inputs=self.inputs[row].tolist(),
                )
            )
        return rows[~batch.is_usable]

    def _keep(self, rows: Integers, outputs: dict[str, np.ndarray]) -> None:
        if len(rows) == 0:
            return
        self.usable += len(rows)
        for name, values in outputs.items():
            if name not in self.outputs:
                self.outputs[name] = np.empty((len(self.seeds), *values.shape[1:]))
            self.outputs[name][rows] = values
