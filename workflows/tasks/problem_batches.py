"""A problem as a study's model: whole batches in the worker's own thread, by solver or surrogate."""

import threading
from dataclasses import dataclass
from functools import lru_cache

from hemosim.network import Array
from hemosim.problems.result import Result
from hemosim.schemes.resolution import Resolution
from uq.extrapolation import SurrogateSolver
from uq.simulators.batch import Batch
from uq.simulators.design import Integers
from uq.simulators.function import Unusable
from workflows.tasks.problem_blocks import arrays_of
from workflows.tasks.problems import ModelSource, ProblemSource

_loading = threading.Lock()  # so that threads load a surrogate once, and share it


def _as_batch(result: Result) -> Batch:
    """A run that does not settle, or that the problem does not accept, is rejected."""
    rejected = {row: Unusable(reason) for row, reason in result.reasons.items()}
    return Batch.sifted(len(result.status), arrays_of(result), rejected)


@dataclass(frozen=True)
class SolverRuns:
    source: ProblemSource
    scheme: str
    resolution: Resolution

    def __call__(self, inputs: Array, seeds: Integers) -> Batch:
        return _as_batch(self.source.load().solve(inputs, self.scheme, self.resolution))


@dataclass(frozen=True)
class SurrogateRuns:
    source: ProblemSource
    model: ModelSource

    def solver(self) -> SurrogateSolver:
        with _loading:
            return _load(self)

    def __call__(self, inputs: Array, seeds: Integers) -> Batch:
        return _as_batch(self.solver()(inputs))


@lru_cache(maxsize=1)
def _load(runs: SurrogateRuns) -> SurrogateSolver:
    return runs.model.load(runs.source.load())
