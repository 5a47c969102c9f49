"""The outcomes of many runs as arrays, and calling a function that takes whole arrays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError
from uq.simulators.function import AXES, NOT_FINITE, LoadedFunction, Outcome, Unusable, as_numbers


@dataclass(frozen=True)
class Batch:
    """`outputs` have a row for each usable run, in order. `unusable` has the others, by their place."""

    runs: int
    outputs: dict[str, np.ndarray]
    unusable: dict[int, Unusable]

    @classmethod
    def stacked(cls, outcomes: list[Outcome]) -> "Batch":
        """The usable runs must have the same outputs, of the same shapes."""
        unusable = {row: run for row, run in enumerate(outcomes) if isinstance(run, Unusable)}
        usable = [run for run in outcomes if not isinstance(run, Unusable)]
        names = usable[0] if usable else {}
        outputs = {name: np.array([run[name] for run in usable]) for name in names}
        return cls(len(outcomes), outputs, unusable)

    @classmethod
    def sifted(
        cls, runs: int, outputs: Mapping[str, np.ndarray], rejected: Mapping[int, Unusable]
    ) -> "Batch":
        """From a row for every run. A run with a value that is not finite is rejected too."""
        finite = np.ones(runs, bool)
        for values in outputs.values():
            finite &= np.isfinite(values).reshape(runs, -1).all(axis=1)
        unusable = dict.fromkeys(np.flatnonzero(~finite).tolist(), NOT_FINITE) | dict(rejected)
        usable = _all_but(list(unusable), runs)
        return cls(runs, {name: values[usable] for name, values in outputs.items()}, unusable)

    @property
    def is_usable(self) -> NDArray[np.bool_]:
        return _all_but(list(self.unusable), self.runs)

    def __len__(self) -> int:
        return self.runs

    def __iter__(self) -> Iterator[Outcome]:
        """Run by run, as a function that takes no batch gives them."""
        columns = {
            name: iter(values.tolist() if values.ndim == 1 else values)
            for name, values in self.outputs.items()
        }
        for row in range(self.runs):
            yield self.unusable.get(row) or {name: next(rest) for name, rest in columns.items()}


Outcomes = list[Outcome] | Batch
# From inputs (run, input) and seeds.
Simulate = Callable[[NDArray[np.float64], NDArray[np.int64]], Outcomes]


def _all_but(rows: list[int], count: int) -> NDArray[np.bool_]:
    chosen = np.ones(count, bool)
    chosen[rows] = False
    return chosen


def run_batch(
    loaded: LoadedFunction, inputs: NDArray[np.float64], seeds: NDArray[np.int64]
) -> Batch | Unusable:
    """One call for all these runs. If it raises, nothing says which run is to blame."""
    runs = len(seeds)
    returned = loaded.call(list(inputs.T.copy()), seeds)
    if isinstance(returned, Unusable):
        return returned
    outputs = {}
    for name, value in returned.items():
        values = as_numbers(value)
        if values is None or values.ndim - 1 not in AXES or len(values) != runs:
            found = repr(str(value)[:40]) if values is None else f"of shape {values.shape}"
            raise InputError(
                f"function: with batch: true, {loaded.function} must return arrays with a number, a "
                f"series or a map for each run along their first axis; for {runs} runs, {name} is {found}"
            )
        outputs[name] = values
    return Batch.sifted(runs, outputs, {})
