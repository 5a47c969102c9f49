"""The blocks of a study's data set: a function's runs, on the design for Sobol analysis.

Workers import this, so it imports nothing of the analysis or the report.
"""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hemosim.errors import HemosimError, InputError
from hemosim.network import Array
from uq.simulators.description import UncertainFunction
from uq.simulators.design import Design
from uq.simulators.function import Function, LoadedFunction, Outcome, Outputs, Unusable
from uq.simulators.sampler import HOPELESS_AFTER, Integers, Sampler, Simulate
from workflows import campaign
from workflows.store import Block, Store, StoreLayout, Variable
from workflows.tasks.isolation import Isolated


@dataclass(frozen=True)
class InProcess:
    """Simulates in the worker itself: for our own models, which keep no state and free the GIL."""

    function: Function

    def __call__(self, inputs: Array, seeds: Integers) -> list[Outcome]:
        return list(map(LoadedFunction(self.function).run, inputs.tolist(), seeds.tolist()))


@dataclass(frozen=True)
class Study:
    """`identity` starts the experiment: what the simulator is, and which version of it."""

    model: UncertainFunction
    design: Design
    outputs: dict[str, Variable]
    identity: dict[str, Any]
    block_size: int
    simulate: Simulate

    @property
    def plan(self) -> StoreLayout:
        experiment = self.identity | {
            "inputs": [[name, *ends] for name, ends in self.design.ranges.items()],
            "seed": self.design.seed,
            "block_size": self.block_size,
        }
        inputs = Variable("float64", {"input": list(self.design.ranges)})
        return StoreLayout(experiment, {"seed": Variable("int64"), "inputs": inputs} | self.outputs)

    def _checked(self, inputs: Array, seeds: Integers) -> list[Outcome]:
        """A yes-or-no output is stored in a byte, so it must stay one."""
        expected = {name: (v.shape, v.dtype == "int8") for name, v in self.outputs.items()}
        outcomes = self.simulate(inputs, seeds)
        for outcome in outcomes:
            if not isinstance(outcome, Unusable) and (found := _layout(outcome)) != expected:
                name = next(x for x in expected | found if expected.get(x) != found.get(x))
                raise InputError(
                    f"function: {self.model.function} must return the same outputs in every run, "
                    f"of the same shape and type; {name} differs"
                )
        return outcomes

    def run(self, samples: range, known: dict[Any, Outcome] | None = None) -> Block:
        """Whole groups. A run that is `known`, by its `_key`, is not made again."""
        size = self.design.group
        simulate = _Remembering(self._checked, known) if known else self._checked
        sampler = Sampler(self.design, range(samples.start // size, samples.stop // size), simulate)
        if not sampler.fill():
            reasons = Counter(run.reason for run in sampler.discarded)
            raise campaign.hopeless(len(sampler.outputs), reasons)
        arrays = {
            name: np.array([sampler.outputs[row][name] for row in range(len(samples))], v.dtype)
            for name, v in self.outputs.items()
        }
        discarded = sorted(sampler.discarded, key=lambda run: (run.sample, run.attempt))
        arrays |= {"seed": sampler.seeds, "inputs": sampler.inputs}
        return Block(arrays, [vars(run) for run in discarded])


def _layout(outputs: Outputs) -> dict[str, tuple[tuple[int, ...], bool]]:
    """The shape of each output, and whether it is yes or no."""
    return {
        name: (x.shape, x.dtype == bool) if isinstance(x, np.ndarray) else ((), isinstance(x, bool))
        for name, x in outputs.items()
    }


def _key(inputs: Any, seed: Any) -> tuple[float, ...]:
    return (int(seed), *map(float, inputs))


@dataclass(frozen=True)
class _Remembering:
    simulate: Simulate
    known: dict[Any, Outcome]

    def __call__(self, inputs: Array, seeds: Integers) -> list[Outcome]:
        keys = list(map(_key, inputs, seeds))
        is_new = np.array([key not in self.known for key in keys])
        new = iter(self.simulate(inputs[is_new], seeds[is_new]) if is_new.any() else [])
        return [self.known[key] if key in self.known else next(new) for key in keys]


def redrew_its_group(run: dict[str, Any]) -> bool:
    """Whether release 0.1.0 recorded this rejection, and drew a whole group again for it."""
    return "failed" not in run


def needs_revisit(rejected: list[dict[str, Any]], retry_rejected: bool) -> bool:
    """A failed run is tried again by every command, since its fault may have been mended."""
    return any(retry_rejected or redrew_its_group(run) or run["failed"] for run in rejected)


def _known(study: Study, stored: Block, retry_rejected: bool) -> dict[Any, Outcome]:
    known: dict[Any, Outcome] = {}
    for run in stored.rejected:
        if not (retry_rejected or run.get("failed")):
            known[_key(run["inputs"], run["seed"])] = Unusable(run["reason"])
    for row, key in enumerate(map(_key, stored.arrays["inputs"], stored.arrays["seed"])):
        known[key] = {name: stored.arrays[name][row] for name in study.outputs}
    return known


def fill_block(path: Path, study: Study, retry_rejected: bool, block: int) -> None:
    """Make a block what a new study would make it, running nothing that it holds already."""
    data = Store(path, "r+")
    samples = data.span(block)
    stored = data.read(block)
    if stored is None:
        data.write(block, study.run(samples))
    elif needs_revisit(stored.rejected, retry_rejected):
        revised = study.run(samples, _known(study, stored, retry_rejected))
        if revised.rejected != stored.rejected:
            data.withdraw(block)
        elif len(revised) == len(stored):
            return
        data.write(block, revised)
    elif missing := samples[len(stored) :]:
        data.write(block, stored + study.run(missing))


def pilot(simulate: Isolated, design: Design) -> tuple[Outputs, float]:
    """The outputs of the first usable run, and its seconds."""
    reasons: Counter[str] = Counter()
    for group in range(HOPELESS_AFTER):
        inputs, seeds = design.draw(np.array([group]), 0)
        simulate.load()  # importing is no part of a run's time
        started = time.perf_counter()
        (outcome,) = simulate(inputs[:1], seeds[:1])
        if not isinstance(outcome, Unusable):
            return outcome, time.perf_counter() - started
        reasons[outcome.reason] += 1
    raise HemosimError(
        f"function: {simulate.function} gave no usable run: {campaign.describe(reasons)}. The last "
        f"had {describe_run(design, inputs[0], seeds[0])}"
    )


def describe_run(design: Design, inputs: Array, seed: int) -> str:
    values = [f"{name}={x!r}" for name, x in zip(design.ranges, inputs.tolist(), strict=True)]
    return ", ".join([*values, f"seed={seed}"])
