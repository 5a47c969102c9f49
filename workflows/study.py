"""A model with uncertain inputs as a campaign's simulator, on the design for Sobol analysis.

Workers import this, so it imports nothing of the analysis or the report.
"""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import HemosimError, InputError, Rejected
from uq.stochastic.design import Design
from uq.stochastic.model import Model, Outputs
from workflows import campaign
from workflows.store import Arrays, Plan, Variable


@dataclass(frozen=True)
class Study:
    """`identity` starts the experiment: what the simulator is, and which version of it."""

    model: Model
    design: Design
    outputs: dict[str, Variable]
    identity: dict[str, Any]
    block_size: int

    @property
    def group(self) -> int:
        return self.design.group

    @property
    def plan(self) -> Plan:
        experiment = self.identity | {
            "inputs": [[name, *ends] for name, ends in self.design.ranges.items()],
            "seed": self.design.seed,
            "block_size": self.block_size,
        }
        inputs = Variable("float64", {"input": list(self.design.ranges)})
        return Plan(experiment, {"seed": Variable("int64"), "inputs": inputs} | self.outputs)

    def _check(self, outputs: Arrays) -> None:
        """A yes-or-no output is stored in a byte, so it must stay one."""
        expected = {name: (v.shape, v.dtype == "int8") for name, v in self.outputs.items()}
        found = {name: (x.shape, x.dtype == bool) for name, x in outputs.items()}
        for name in expected.keys() | found.keys():
            if expected.get(name) != found.get(name):
                raise InputError(
                    f"function: {self.model} must return the same outputs in every run, of the "
                    f"same shape and type; {name} differs"
                )

    def attempt(self, samples: NDArray[Any], attempt: int) -> tuple[Arrays, dict[int, str]]:
        inputs, seeds = self.design.draw(samples[:: self.group] // self.group, attempt)
        arrays = {
            name: np.zeros((len(samples), *v.shape), v.dtype) for name, v in self.outputs.items()
        }
        run, reasons = self.model.runner(), {}
        for first in range(0, len(samples), self.group):
            for i in range(first, first + self.group):
                try:
                    outputs = run(inputs[i], seeds[i])
                except Rejected as rejection:
                    reasons[i] = str(rejection)[:200] or "rejected"
                    break
                self._check(outputs)
                for name, values in outputs.items():
                    arrays[name][i] = values
        return arrays | {"seed": seeds, "inputs": inputs}, reasons


def pilot(model: Model, design: Design) -> tuple[Outputs, float]:
    """The outputs of the first usable run, and its seconds."""
    run, reasons = model.runner(), Counter[str]()
    for group in range(campaign.HOPELESS_AFTER):
        inputs, seeds = design.draw(np.array([group]), 0)
        started = time.perf_counter()
        try:
            return run(inputs[0], seeds[0]), time.perf_counter() - started
        except Rejected as rejection:
            reasons[str(rejection)] += 1
    raise HemosimError(f"function: {model} rejected every run: {campaign.describe(reasons)}")
