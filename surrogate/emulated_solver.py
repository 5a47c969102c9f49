"""An emulator in the place of `Problem.solve`, and the checks that it may stand there."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hemosim.errors import InputError, listing
from hemosim.io.named_rows import Rows
from hemosim.problems.outputs import Output
from hemosim.problems.problem import Problem
from hemosim.problems.result import Result
from hemosim.status import Status
from surrogate import model_files, weight_files
from surrogate.emulator import Emulator

logger = logging.getLogger(__name__)


class EmulatedSolver:
    """Call it with rows of the problem's parameters.

    rms_error  of each of the problem's outputs on the test split, in its units
    """

    def __init__(self, problem: Problem, folder: str | Path, warns: bool = True) -> None:
        self.problem = problem
        self.folder = model_files.locate(folder)
        self.model = _checked_model(problem, self.folder)
        self.rms_error = {each.name: self.model.rms_error[each.name] for each in problem.outputs}
        self._warns = warns

    def __call__(self, rows: Rows) -> Result:
        problem = self.problem
        checked = problem.as_rows(rows)
        count = len(checked)
        # A problem may fix what the model takes as an input.
        columns = {each.name: np.full(count, each.ends[0]) for each in problem.all_parameters}
        columns |= dict(zip(problem.names, checked.T, strict=True))
        inputs = np.column_stack([columns[name] for name in self.model.names])
        # Once is enough: the tails of a normal parameter reach past any training domain.
        if self._warns and (message := self.model.extrapolation(inputs)):
            self._warns = False
            logger.warning("%s: %s. Later rows are not reported", self.folder, message)

        values = self.model.evaluate(inputs, [each.name for each in _needed_outputs(problem)])
        numbers = np.empty((count, len(problem.number_names)))
        for column, name in enumerate(problem.number_names):
            numbers[:, column] = values[name]
        accepted = problem.accepts({each: values[each.name] for each in problem.accept}, count)
        status = np.where(accepted, Status.OK, Status.NOT_ACCEPTED).astype(np.uint8)
        return Result(
            outputs=numbers,
            status=status,
            beats=np.zeros(count, np.int64),
            names=problem.number_names,
            waves={name: values[name] for name in problem.wave_names},
        )


def _checked_model(problem: Problem, folder: Path) -> Emulator:
    # Batches are too small to repay the trip to a GPU.
    model = Emulator.load(folder, "cpu") if model_files.is_emulator(folder) else None
    if model is None or model.signature.problem is None:
        raise InputError(
            f"model: {folder} was not trained on a problem's runs; make one with "
            f"`generate problem={problem.source}` and `train`"
        )
    trained = model.signature.problem
    with weight_files.refusing_damage(folder):
        faults = [
            *_physics_faults(problem, trained),
            *_parameter_faults(problem, trained, model),
            *_output_faults(problem, trained),
        ]
    if faults:
        lines = [f"model: {folder} cannot stand in for {problem.source}: {each}" for each in faults]
        raise InputError("\n".join(lines))
    return model


def _physics_faults(problem: Problem, trained: dict[str, Any]) -> Iterator[str]:
    if not problem.network.has_fingerprint(trained["network"]):
        yield "network: it was trained on another network, or with other stenoses or links"
    if problem.describe().get("derived") != trained.get("derived"):
        yield "derive: it was trained with another function, or on other distributions for it"


def _action(spec: dict[str, Any]) -> str:
    """What a parameter does, such as `scale: inflow`."""
    actions = [f"{verb}: {spec[verb]}" for verb in ("set", "scale") if spec.get(verb)]
    return actions[0] if actions else "derive"


def _parameter_faults(problem: Problem, trained: dict[str, Any], model: Emulator) -> Iterator[str]:
    specs = {name: spec for name, spec, _ in trained["parameters"]}
    names = [each.name for each in problem.all_parameters]
    if set(names) != set(specs):
        yield f"parameters: it was trained on {listing(specs)}; not on {listing(names)}"
        return
    # Of two that set the same item the later wins. Factors multiply, in any order.
    setters = [name for name, spec in specs.items() if "set" in spec]
    if setters != sorted(setters, key=names.index):
        yield f"parameters: keep {listing(setters)} in that order, as it was trained"
    for parameter in problem.all_parameters:
        place = f"parameters.{parameter.name}"
        spec = specs[parameter.name]
        action = _action(parameter.spec.model_dump())
        low, high = model.domain.get(parameter.name) or (spec["fixed"], spec["fixed"])
        if action != _action(spec):
            yield f"{place}: it was trained with `{_action(spec)}`, not `{action}`"
        elif parameter.ends[0] < low or parameter.ends[1] > high:
            needed = _span(*parameter.ends)
            yield f"{place}: it was trained on {_span(low, high)}, which does not cover {needed}"


def _needed_outputs(problem: Problem) -> list[Output]:
    return list(dict.fromkeys([*problem.outputs, *problem.accept]))


def _output_faults(problem: Problem, trained: dict[str, Any]) -> Iterator[str]:
    needed = _needed_outputs(problem)
    if missing := [output.name for output in needed if output.name not in trained["outputs"]]:
        yield (
            f"outputs: it has not learnt {listing(missing)}; train on a problem whose outputs "
            "include them, and all that `accept` names"
        )
    if any(output.is_wave for output in needed) and problem.points != trained["points"]:
        yield f"points: its waves have {trained['points']}, not {problem.points}"
    accept = {output.name: ends for output, ends in problem.accept.items()}
    for name, (low, high) in trained["accept"].items():
        lowest, highest = accept.get(name, (-np.inf, np.inf))
        if lowest < low or highest > high:
            yield f"accept: it saw only runs with {name} from {_span(low, high)}; accept no others"


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
