"""The solver and any surrogate behind one interface, with the solver as the fallback."""

import logging
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import circulation, steady, variables
from hemosim.cerebral.steady import SteadyModel
from hemosim.errors import InputError
from hemosim.network import Array, Network

log = logging.getLogger(__name__)

# Chosen: how many times the usual steps and beats a run gets at its second attempt.
RETRY_STEPS = 8
RETRY_BEATS = 4


class Predictor(Protocol):
    @property
    def fingerprint(self) -> str:
        """Of its physics."""

    @property
    def has_paths(self) -> bool:
        """Whether it takes the path inputs too."""

    def predict(self, inputs: Array) -> Array:
        """The outputs for each row of inputs; NaN where a run failed."""

    def contains(self, inputs: Array) -> NDArray[np.bool_]:
        """Which rows are within its domain."""


@dataclass(frozen=True)
class Solver:
    network: Network
    has_paths = True

    @property
    def fingerprint(self) -> str:
        return self.network.fingerprint

    @property
    def steady(self) -> SteadyModel:
        return steady.fitted_to(self.network)

    def check_stand_in(self, model: Predictor) -> None:
        """Refuse a surrogate that cannot give this solver's answers."""
        if not self.network.has_fingerprint(model.fingerprint):
            raise InputError(
                "model: it was trained on other physics than this network's; train one, or use "
                "model=solver"
            )
        if guide := getattr(model, "guide", None):
            steady.check_can_guide(self.network, guide, model.has_paths)

    def predict(self, inputs: Array) -> Array:
        """A run that the usual steps cannot settle is tried again with more."""
        outputs = circulation.solve(inputs, self.network).outputs
        failed = np.isnan(outputs[:, 0])
        if failed.any():
            log.debug("Solving %d of %d runs again with finer steps", failed.sum(), len(failed))
            usual = circulation.resolution_for_means(self.network, "implicit")
            finer = replace(
                usual,
                steps=RETRY_STEPS * usual.steps,
                max_beats=RETRY_BEATS * usual.max_beats,
            )
            retried = circulation.solve(inputs[failed], self.network, resolution=finer)
            outputs[failed] = retried.outputs
        return outputs

    def contains(self, inputs: Array) -> NDArray[np.bool_]:
        return np.ones(len(inputs), bool)


@dataclass(frozen=True)
class WithSolverFallback:
    """A model inside its domain, and the solver outside it."""

    model: Predictor
    solver: Solver

    @property
    def steady(self) -> SteadyModel:
        return self.solver.steady

    def predict(self, inputs: Array) -> tuple[Array, NDArray[np.bool_]]:
        """The outputs, and which rows went to the solver."""
        outside = ~self.model.contains(inputs)
        outputs = self._by_model(inputs)
        if outside.any():
            log.debug("%d of %d runs fall back to the solver", outside.sum(), len(outside))
            outputs[outside] = self.solver.predict(inputs[outside])
        return outputs, outside

    def _by_model(self, inputs: Array) -> Array:
        """With every path shut, as inside the domain of a model without them, a bed has its artery's flow."""
        if self.model.has_paths or not variables.has_paths(inputs):
            return self.model.predict(inputs)
        outputs = self.model.predict(inputs[:, variables.PAPER_INPUTS])
        cerebellar = np.zeros((len(inputs), len(variables.CEREBELLAR_BEDS)))
        return np.hstack([outputs, outputs[:, variables.OUTLET_FLOWS], cerebellar])
