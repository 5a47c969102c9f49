"""Problems from YAML files, and from Python files that build one."""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hemosim.errors import HemosimError, InputError, suggestion
from hemosim.io import cells, tables
from hemosim.io.columns import complete_numbers
from hemosim.io.schema import Strict, validated
from hemosim.io.text import read_bytes
from hemosim.io.yaml_files import read_yaml
from hemosim.network import Array
from hemosim.problems.batch import DEFAULT_POINTS
from hemosim.problems.parameters import ParameterSpec
from hemosim.problems.problem import DEFAULT_ERROR_PERCENT, Problem

MAX_PARAMETERS = 1000
MAX_OUTPUTS = 5000
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median", "sd"}


class _ProblemFile(Strict):
    """Paths count from the file's own folder."""

    format_version: Annotated[int, Field(ge=1, le=1)] = 1
    network: str | None = None
    stenoses: dict[str, Any] = {}
    links: dict[str, Any] = {}
    parameters: Annotated[dict[str, ParameterSpec], Field(max_length=MAX_PARAMETERS)] = {}
    subjects: str | None = None
    outputs: Annotated[list[str], Field(min_length=1, max_length=MAX_OUTPUTS)]
    accept: dict[str, Any] = {}
    points: int = DEFAULT_POINTS
    error_percent: float = DEFAULT_ERROR_PERCENT


def load_problem(path: str | Path) -> Problem:
    """A YAML file; or FILE.py:NAME, which **runs that file** and takes the problem of that name.

    NAME may also be a function with no arguments that returns the problem.
    """
    file, _, name = str(path).rpartition(":")
    if file.endswith(".py"):
        return _from_python(Path(file), name)
    if str(path).endswith(".py"):
        raise InputError(f"{path}: name the problem in it too, like {Path(path).name}:problem")
    return _from_yaml(Path(path))


def _from_yaml(path: Path) -> Problem:
    # A section that was left empty is not there.
    filled = {key: value for key, value in read_yaml(path).items() if value != ""}
    content = validated(_ProblemFile, filled, path)
    varied = [name for name, spec in content.parameters.items() if spec.fixed is None]
    subjects, notes = (
        read_rows(path.parent / content.subjects, varied) if content.subjects else (None, [])
    )
    problem = Problem(
        path.parent / content.network if content.network else None,
        content.parameters,
        content.outputs,
        stenoses=content.stenoses,
        links=content.links,
        accept=content.accept,
        subjects=subjects,
        points=content.points,
        error_percent=content.error_percent,
        source=str(path),
    )
    problem.notes += [f"On the subjects: {note}" for note in notes]
    return problem


def _from_python(path: Path, name: str) -> Problem:
    read_bytes(path)  # for its message, if the file is not there
    sys.path.insert(0, str(path.resolve().parent))  # as when it is run as a script
    try:
        names = runpy.run_path(str(path), run_name="hemosim_problem")
        if name not in names:
            raise InputError(f"{path}: defines no {name}{suggestion(name, names)}")
        problem = names[name]() if callable(names[name]) else names[name]
    except HemosimError:
        raise
    except Exception as error:  # whatever the user's own code raises
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(path)]
        raise InputError(f"{path}: {''.join(lines[-1:])}{type(error).__name__}: {error}") from None
    finally:
        sys.path.pop(0)
    if not isinstance(problem, Problem):
        raise InputError(f"{path}: {name} is a {type(problem).__name__}, not a hemosim.Problem")
    return problem


def read_rows(path: Path, names: list[str]) -> tuple[dict[str, Array], list[str]]:
    """These columns of a table, and notes on what in it was not used."""
    keys = {name: cells.normal_key(name) for name in names}
    table = tables.read_table(
        path,
        lambda found: not set(keys.values()).isdisjoint(found),
        f"the columns {', '.join(names)}",
    )
    for name, key in keys.items():
        if key not in table.headings:
            hint = suggestion(name, table.headings.values())
            raise InputError(f"{table.place}: no column {name}{hint}")
    if not table.rows:
        raise InputError(f"{table.place}: no rows under the header")
    for row in table.rows:
        if labels := SUMMARIES & {cells.normal_text(cell.text) for cell in row.cells.values()}:
            raise InputError(
                f"{row.place}: {min(labels)!r} marks a summary, not a run; remove the row"
            )
    notes = list(table.notes)
    if others := [heading for key, heading in table.headings.items() if key not in keys.values()]:
        notes.append(f"These columns are no parameters, and were not used: {', '.join(others)}.")
    values = complete_numbers(table, list(keys.values()))
    return dict(zip(names, values, strict=True)), notes
