"""A user's problem on a worker, and the surrogate that may answer for it."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hemosim.errors import InputError
from hemosim.problems.files import load_problem
from hemosim.problems.problem import Problem
from surrogate import model_files
from uq.extrapolation import SurrogateSolver
from workflows.artefacts import fingerprint
from workflows.folder import checksum

_loading = threading.Lock()  # so that threads load a problem once, and share it


@dataclass(frozen=True)
class ProblemSource:
    """What a task carries in place of a problem, which may hold a user's function."""

    path: str
    fingerprint: str

    @classmethod
    def of(cls, path: str | Path) -> "ProblemSource":
        return cls(str(path), load_problem(path).fingerprint)

    def load(self) -> Problem:
        with _loading:
            return _load(self)


@lru_cache(maxsize=2)
def _load(source: ProblemSource) -> Problem:
    problem = load_problem(source.path)
    if problem.fingerprint != source.fingerprint:
        raise InputError(f"{source.path}: it, or a file that it reads, changed during the run")
    return problem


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

    def load(self, problem: Problem) -> SurrogateSolver:
        import surrogate  # with torch, which the solver does not wait for

        solve = surrogate.solver_for(problem, self.folder, warns=False)  # the report says so
        if ModelSource.of(self.folder) != self:
            raise InputError(f"model: {self.folder} changed during the run")
        return solve
