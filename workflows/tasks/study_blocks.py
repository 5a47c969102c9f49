"""The blocks of a study's data set: a model's runs, on the design for Sobol analysis.

Workers import this, so it imports nothing of the analysis or the report.
"""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hemosim.errors import HemosimError, InputError
from hemosim.network import Array
from uq.rejection import HOPELESS_AFTER
from uq.simulators.batch import Batch, Outcomes, Simulate
from uq.simulators.design import Design, Integers
from uq.simulators.function import Function, LoadedFunction, Outcome, Outputs, Unusable
from uq.simulators.inputs import as_rows
from uq.simulators.sampler import Sampler
from workflows import campaign
from workflows.store import Block, Store, StoreLayout, Variable
from workflows.tasks.isolation import Isolated

YES_OR_NO = "int8"  # how such an output is stored, which leaves -1 to mark an unfinished sample
# A model that takes batches is timed on ever larger ones, until one is past a limit. All are chosen.
TIMED_RUNS = (64, 512, 4096, 32768)
TIMED_SECONDS = 0.02
TIMED_BYTES = 1e6

RunKey = tuple[float, ...]  # a run's seed and inputs
RunRecord = dict[str, Any]  # of a `Discarded` run, as a block's JSON holds it


@dataclass(frozen=True)
class InProcess:
    """Simulates in the worker itself: for our own models, which keep no state and free the GIL."""

    function: Function

    def __call__(self, inputs: Array, seeds: Integers) -> list[Outcome]:
        loaded = LoadedFunction(self.function)
        return list(map(loaded.run, inputs.tolist(), seeds.tolist()))


@dataclass(frozen=True)
class Study:
    """The uncertainty and Sobol analysis of a simulator, as far as a worker must know it.

    `identity` starts the experiment: what the simulator is, and which version of it. `name` is
    what messages call it, and `sources` are kept with the data.
    """

    name: str
    design: Design
    outputs: dict[str, Variable]
    identity: dict[str, object]
    block_size: int
    simulate: Simulate
    sources: dict[str, object] = field(default_factory=dict)
    input_units: Sequence[str] = ()

    @property
    def plan(self) -> StoreLayout:
        experiment = self.identity | {
            "inputs": as_rows(self.design.inputs),
            "seed": self.design.seed,
            "block_size": self.block_size,
        }
        variables = {} if self.design.deterministic else {"seed": Variable("int64")}
        variables["inputs"] = Variable("float64", {"input": self.design.names}, self.input_units)
        return StoreLayout(experiment, variables | self.outputs, self.sources)

    def _checked(self, simulate: Simulate, inputs: Array, seeds: Integers) -> Batch:
        outcomes = simulate(inputs, seeds)
        usable = (outcome for outcome in outcomes if not isinstance(outcome, Unusable))
        if isinstance(outcomes, Batch):
            self._check_layout(islice(usable, 1))  # the rows of an array are alike
            return outcomes
        self._check_layout(usable)
        return Batch.stacked(outcomes)

    def _check_layout(self, runs: Iterable[Outputs]) -> None:
        """A yes-or-no output is stored in a byte, so it must stay one."""
        expected = {
            name: (variable.shape, variable.dtype == YES_OR_NO)
            for name, variable in self.outputs.items()
        }
        for actual in map(_layout, runs):
            if actual != expected:
                name = next(
                    key for key in expected | actual if expected.get(key) != actual.get(key)
                )
                raise InputError(
                    f"function: {self.name} must return the same outputs in every run, "
                    f"of the same shape and type; {name} differs"
                )

    def run(self, samples: range, known: dict[RunKey, Outcome] | None = None) -> Block:
        """Whole groups. A run that is `known`, by its `_key`, is not made again."""
        size = self.design.group
        simulate = _Remembering(self.simulate, known) if known else self.simulate
        groups = range(samples.start // size, samples.stop // size)
        sampler = Sampler(self.design, groups, partial(self._checked, simulate))
        if not sampler.fill():
            reasons = Counter(run.reason for run in sampler.discarded)
            raise campaign.hopeless(sampler.usable, reasons)
        arrays = {
            name: sampler.outputs[name].astype(variable.dtype)
            for name, variable in self.outputs.items()
        }
        arrays |= {"seed": sampler.seeds, "inputs": sampler.inputs}
        discarded = sorted(sampler.discarded, key=lambda run: (run.sample, run.attempt))
        return Block(arrays, [vars(run) for run in discarded])


def _layout(outputs: Outputs) -> dict[str, tuple[tuple[int, ...], bool]]:
    """The shape of each output, and whether it is yes or no."""
    return {
        name: (x.shape, x.dtype == bool) if isinstance(x, np.ndarray) else ((), isinstance(x, bool))
        for name, x in outputs.items()
    }


def _key(inputs: Iterable[float], seed: int) -> RunKey:
    return (int(seed), *map(float, inputs))


@dataclass(frozen=True)
class _Remembering:
    """Simulates only the runs whose outcome is not known."""

    simulate: Simulate
    known: dict[RunKey, Outcome]

    def __call__(self, inputs: Array, seeds: Integers) -> list[Outcome]:
        keys = list(map(_key, inputs, seeds))
        is_new = np.array([key not in self.known for key in keys])
        new = iter(self.simulate(inputs[is_new], seeds[is_new]) if is_new.any() else [])
        return [self.known[key] if key in self.known else next(new) for key in keys]


def redrew_its_group(run: RunRecord) -> bool:
    """Whether release 0.1.0 recorded this rejection, and drew a whole group again for it."""
    return "failed" not in run


def needs_revisit(rejected: list[RunRecord], retry_rejected: bool) -> bool:
    """A failed run is tried again by every command, since its fault may have been mended."""
    return any(retry_rejected or redrew_its_group(run) or run["failed"] for run in rejected)


def _known(study: Study, stored: Block, retry_rejected: bool) -> dict[RunKey, Outcome]:
    known: dict[RunKey, Outcome] = {}
    for run in stored.rejected:
        if not (retry_rejected or run.get("failed")):
            known[_key(run["inputs"], run["seed"])] = Unusable(run["reason"])
    outputs = {
        name: stored.arrays[name].astype(bool if variable.dtype == YES_OR_NO else float)
        for name, variable in study.outputs.items()
    }
    keys = map(_key, stored.arrays["inputs"], stored.arrays["seed"])
    return known | dict(zip(keys, Batch(len(stored), outputs, {}), strict=True))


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
            data.withdraw(block)  # its samples change, so it must not count as done meanwhile
        elif len(revised) == len(stored):
            return
        data.write(block, revised)
    elif missing := samples[len(stored) :]:  # the last block of a study that has grown
        data.write(block, stored + study.run(missing))


class PilotRun(NamedTuple):
    outputs: Outputs
    seconds: float


def pilot(simulate: Isolated, design: Design) -> PilotRun:
    """The first usable run, which shows what the function returns and how long it takes."""
    reasons: Counter[str] = Counter()
    for group in range(HOPELESS_AFTER):
        inputs, seeds = design.draw(np.array([group]), 0)
        simulate.load()  # importing is no part of a run's time
        started = time.perf_counter()
        (outcome,) = simulate(inputs[:1], seeds[:1])
        if not isinstance(outcome, Unusable):
            seconds = time.perf_counter() - started
            if simulate.function.batch and seconds < TIMED_SECONDS:
                seconds = min(seconds, seconds_in_a_batch(simulate, design))
            return PilotRun(outcome, seconds)
        reasons[outcome.reason] += 1
    raise HemosimError(
        f"function: {simulate.function} gave no usable run: {campaign.describe(reasons)}. The last "
        f"had {describe_run(design, inputs[0], seeds[0])}"
    )


def seconds_in_a_batch(simulate: Simulate, design: Design) -> float:
    """What one run costs where it shares the cost of a call with many."""
    for runs in TIMED_RUNS:
        inputs, seeds = design.draw(np.arange(math.ceil(runs / design.group)), 0)
        started = time.perf_counter()
        outcomes = simulate(inputs[:runs], seeds[:runs])
        seconds = time.perf_counter() - started
        if seconds > TIMED_SECONDS or _is_large(outcomes):
            break
    return seconds / runs


def _is_large(outcomes: Outcomes) -> bool:
    """A list comes of a batch that had to be halved, and says nothing of a larger one."""
    if not isinstance(outcomes, Batch):
        return True
    return sum(values.nbytes for values in outcomes.outputs.values()) > TIMED_BYTES


def describe_run(design: Design, inputs: Array, seed: int) -> str:
    values = [f"{name}={x!r}" for name, x in zip(design.names, inputs.tolist(), strict=True)]
    return ", ".join([*values, f"seed={seed}"])
