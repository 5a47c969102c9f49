"""A problem as a study's model: whole batches in the worker's own thread, by solver or surrogate."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hemosim.errors import InputError
from hemosim.network import Array
from hemosim.problems.problem import Problem
from hemosim.schemes.resolution import Resolution
from hemosim.status import Status
from surrogate import model_files
from uq.simulators.batch import Batch
from uq.simulators.design import Integers
from uq.simulators.function import Unusable
from workflows.artefacts import fingerprint
from workflows.folder import checksum
from workflows.store import Variable
from workflows.tasks.problems import ProblemSource, Solve, solver_for

# The arrays of the data set. An output's own name may be no name for a folder.
NUMBERS = "outputs"
WAVES = "waves"

_loading = threading.Lock()  # so that threads load a surrogate once, and share it


@dataclass(frozen=True)
class ModelSource:
    """What a task carries in place of a surrogate."""

    folder: Path
    checksum: str

    @classmethod
    def of(cls, path: Path) -> "ModelSource":
        folder = model_files.locate(path)
        files = [folder / model_files.DESCRIPTION, folder / model_files.WEIGHTS]
        return cls(folder, fingerprint(*(checksum(file) for file in files if file.is_file())))


@dataclass(frozen=True)
class BatchRuns:
    """A run that does not settle, or that the problem does not accept, is rejected."""

    source: ProblemSource
    scheme: str
    resolution: Resolution | None = None
    model: ModelSource | None = None

    def solver(self) -> Solve:
        with _loading:
            return _solver(self)

    def __call__(self, inputs: Array, seeds: Integers) -> Batch:
        result = self.solver()(inputs)
        problem = self.source.load()
        outputs = {
            array: np.stack([result[name] for name in names], axis=1)
            for array, names in _names(problem).items()
        }
        rejected = {
            row: Unusable(Status(result.status[row]).label)
            for row in np.flatnonzero(result.status != Status.OK).tolist()
        }
        return Batch.sifted(len(inputs), outputs, rejected)


@lru_cache(maxsize=1)
def _solver(runs: BatchRuns) -> Solve:
    model = runs.model
    folder = model.folder if model else None
    solve = solver_for(runs.source.load(), folder, runs.scheme, runs.resolution)
    if model and ModelSource.of(model.folder) != model:
        raise InputError(f"model: {model.folder} changed during the run")
    return solve


def _names(problem: Problem) -> dict[str, tuple[str, ...]]:
    """The outputs in each array that is not empty."""
    arrays = {NUMBERS: problem.number_names, WAVES: problem.wave_names}
    return {array: names for array, names in arrays.items() if names}


def variables(problem: Problem) -> dict[str, Variable]:
    """Single precision halves the waves, and is far finer than the solver's error."""
    arrays = {
        NUMBERS: Variable("float64", {"output": problem.number_names}),
        WAVES: Variable("float32", {"wave": problem.wave_names, "phase": problem.phase.tolist()}),
    }
    return {array: arrays[array] for array in _names(problem)}
