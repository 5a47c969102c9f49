"""A user's problem on a worker, and what answers for it: the solver or a surrogate."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from hemosim.errors import InputError
from hemosim.network import Array
from hemosim.problems.files import load_problem
from hemosim.problems.problem import Problem
from hemosim.problems.result import Result
from hemosim.schemes.resolution import Resolution

Solve = Callable[[Array], Result]  # from rows of parameters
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


def solver_for(
    problem: Problem, model: Path | None, scheme: str, resolution: Resolution | None = None
) -> Solve:
    """The surrogate in the folder `model`, if there is one, and otherwise the scheme."""
    if model is None:
        return partial(problem.solve, scheme=scheme, resolution=resolution)
    import surrogate  # with torch, which the solver does not wait for

    return surrogate.solver_for(problem, model)
