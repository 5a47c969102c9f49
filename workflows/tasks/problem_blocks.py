"""A user's problem as a campaign's simulator."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError
from hemosim.fingerprints import SOLVER_VERSION
from hemosim.network import Array
from hemosim.problems.problem import Problem
from hemosim.problems.result import Result
from hemosim.schemes.resolution import Resolution
from uq import sampling
from workflows.artefacts import fingerprint
from workflows.store import PROBLEM, STATUS, Arrays, Store, StoreLayout, Variable
from workflows.tasks.problems import ProblemSource


@dataclass(frozen=True)
class ProblemRuns:
    """A rejected draw is replaced by a random one. A table's row cannot be, and keeps its status.

    `table` has the rows of the design `table`, unless they are the problem's own subjects.
    """

    source: ProblemSource
    seed: int
    design: str
    scheme: str
    resolution: Resolution
    block_size: int
    table: Array | None = None

    @property
    def plan(self) -> StoreLayout:
        problem = self.source.load()
        experiment = {
            "simulator": PROBLEM,
            "problem": problem.fingerprint,
            "seed": self.seed,
            "design": self.design,
            "scheme": self.scheme,
            "block_size": self.block_size,
        }
        variables = variables_of(problem)
        if self.design == "table":
            experiment["table"] = fingerprint(self._table(problem).tolist())
            variables[STATUS] = Variable("int8")
        return StoreLayout(experiment, variables, sources_of(problem, self.resolution))

    def _table(self, problem: Problem) -> Array:
        rows = problem.subjects if self.table is None else self.table
        assert rows is not None
        return rows

    def _rows(self, problem: Problem, samples: NDArray[np.int64], attempt: int) -> Array:
        """At the first attempt, `samples` are consecutive."""
        if self.design == "table":
            return self._table(problem)[samples]
        dimensions = len(problem.names)
        if self.design == "sobol" and attempt == 0:
            shares = sampling.sobol_points(len(samples), dimensions, self.seed, int(samples[0]))
        else:
            seeds = [(self.seed, sample, attempt) for sample in samples.tolist()]
            shares = np.vstack([sampling.random_points(1, dimensions, seed) for seed in seeds])
        return problem.rows_at(shares)

    def attempt(self, samples: NDArray[np.int64], attempt: int) -> tuple[Arrays, dict[int, str]]:
        problem = self.source.load()
        rows = self._rows(problem, samples, attempt)
        result = problem.solve(rows, self.scheme, self.resolution)
        arrays = {"inputs": rows} | arrays_of(result)
        if self.design == "table":
            arrays[STATUS] = result.status
        return arrays, result.reasons


def sources_of(problem: Problem, resolution: Resolution | None) -> dict[str, object]:
    """What is kept beside a problem's runs. Those of a surrogate have no resolution."""
    sources: dict[str, object] = {"description": problem.describe(), "units": problem.units}
    if resolution:
        sources |= {"resolution": asdict(resolution), "solver_version": SOLVER_VERSION}
    return sources


def resolution_for(problem: Problem, scheme: str, begun: Store | None) -> Resolution:
    """A data set that is resumed keeps its own, whatever a pilot would choose on this CPU."""
    if begun is None:
        return problem.resolution(scheme)
    try:
        return Resolution(**begun.sources["resolution"])
    except (KeyError, TypeError):
        raise InputError(f"{begun.path}: its metadata are damaged") from None


def arrays_of(result: Result) -> Arrays:
    """Its outputs, as the data set holds them."""
    arrays: Arrays = {}
    if result.names:
        arrays["outputs"] = result.outputs
    if result.waves:
        arrays["waves"] = np.stack(list(result.waves.values()), axis=1)
    return arrays


def variables_of(problem: Problem) -> dict[str, Variable]:
    units = problem.units

    def named(dtype: str, axis: str, names: list[str], **more_axes: list[float]) -> Variable:
        return Variable(dtype, {axis: names, **more_axes}, [units[name] for name in names])

    variables = {"inputs": named("float64", "input", problem.names)}
    if numbers := list(problem.number_names):
        variables["outputs"] = named("float32", "output", numbers)
    if waves := list(problem.wave_names):
        variables["waves"] = named("float32", "wave", waves, phase=problem.phase.tolist())
    return variables
