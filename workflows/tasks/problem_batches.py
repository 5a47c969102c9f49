"""A problem as a study's model: whole batches in the worker's own thread, by solver or surrogate."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hemosim.errors import InputError
from hemosim.network import Array
from hemosim.schemes.resolution import Resolution
from surrogate import model_files
from uq.simulators.batch import Batch
from uq.simulators.design import Integers
from uq.simulators.function import Unusable
from workflows.artefacts import fingerprint
from workflows.folder import checksum
from workflows.tasks.problem_blocks import arrays_of
from workflows.tasks.problems import ProblemSource, Solve, solver_for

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
        rejected = {row: Unusable(reason) for row, reason in result.reasons.items()}
        return Batch.sifted(len(inputs), arrays_of(result), rejected)


@lru_cache(maxsize=1)
def _solver(runs: BatchRuns) -> Solve:
    model = runs.model
    folder = model.folder if model else None
    solve = solver_for(runs.source.load(), folder, runs.scheme, runs.resolution)
    if model and ModelSource.of(model.folder) != model:
        raise InputError(f"model: {model.folder} changed during the run")
    return solve
