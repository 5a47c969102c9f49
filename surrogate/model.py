"""A trained surrogate of the cerebral model: prediction, and its two files on disk."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.cerebral.designs import Domain
from hemosim.cerebral.steady import SteadyModel
from hemosim.errors import InputError
from hemosim.io.atomic import write_json
from hemosim.network import Array
from surrogate import weight_files
from surrogate.devices import default_device
from surrogate.guided import GuidedMlp
from surrogate.mlp import Mlp
from surrogate.model_files import (
    DESCRIPTION,
    FORMAT_VERSION,
    PAPER_VERSION,
    WEIGHTS,
    locate,
    read_cerebral,
)
from surrogate.recipe import Recipe
from surrogate.regressor import CHUNK, Regressor

logger = logging.getLogger(__name__)

GPU_CHUNK = 32 * CHUNK  # chosen: each trip to a GPU has a fixed cost, so it takes more at once


def untrained_network(recipe: Recipe, steady: SteadyModel) -> Regressor:
    if recipe.kind == "paper":
        return Mlp(recipe, len(steady.input_names), len(steady.output_names))
    return GuidedMlp(recipe, steady)


@dataclass(frozen=True)
class Surrogate:
    """A trained network, with all that is needed to use it.

    steady       the steady model of the circulation, with the paths if it was trained on them
    domain       the range of the inputs that it was trained on
    fingerprint  that of the circulation that it was trained on
    """

    recipe: Recipe
    network: Regressor
    steady: SteadyModel
    domain: Domain
    fingerprint: str

    @property
    def guide(self) -> SteadyModel | None:
        return self.steady if self.recipe.kind == "guided" else None

    @property
    def has_paths(self) -> bool:
        return self.steady.has_paths

    def predict(self, inputs: variables.Inputs) -> Array:
        """The outputs for each row, as `hemosim.solve` gives. Outside `domain` they extrapolate."""
        inputs = variables.as_inputs(inputs)
        if variables.has_paths(inputs) and not self.has_paths:
            raise InputError(
                "inputs: this model was trained without the paths, and takes only hemosim.INPUTS; "
                "train one on design=collateral"
            )
        names = variables.ALL_OUTPUTS if variables.has_paths(inputs) else variables.OUTPUTS
        size = GPU_CHUNK if self.network.device.type == "cuda" else CHUNK
        outputs = np.empty((len(inputs), len(names)))
        with torch.inference_mode():
            for first in range(0, len(inputs), size):
                chunk = slice(first, first + size)
                rows = variables.with_paths(inputs[chunk]) if self.has_paths else inputs[chunk]
                outputs[chunk] = self.network.predict(rows)[:, : len(names)]
        return outputs

    def contains(self, inputs: variables.Inputs) -> NDArray[np.bool_]:
        """For each row, whether it lies within `domain`."""
        return self.domain.contains(variables.as_inputs(inputs))

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        checksum = weight_files.save(self.network, folder / WEIGHTS)
        ranges = zip(self.steady.input_names, self.domain.low, self.domain.high, strict=True)
        description = {
            "format": "hemosim surrogate",
            "format_version": FORMAT_VERSION if self.has_paths else PAPER_VERSION,
            "fingerprint": self.fingerprint,
            "weights_sha256": checksum,
            "recipe": asdict(self.recipe),
            "domain": {name: [low, high] for name, low, high in ranges},
            "steady": self.steady.to_plain(),
        }
        write_json(folder / DESCRIPTION, description)

    @classmethod
    def load(cls, folder: str | Path, device: str | None = None) -> "Surrogate":
        folder = locate(folder)
        description = read_cerebral(folder)
        with weight_files.refusing_damage(folder):
            weight_files.verify(folder / WEIGHTS, description["weights_sha256"])
            recipe = Recipe(**description["recipe"])
            steady = SteadyModel.from_plain(description["steady"])
            network = untrained_network(recipe, steady)
            weight_files.load(network, folder / WEIGHTS)
            domain = _domain(description["domain"], steady.input_names)
            fingerprint = description["fingerprint"]
        network.to(device or default_device())
        network.eval()
        logger.info("Loaded a %s surrogate on %s", recipe.kind, network.device)
        return cls(recipe, network, steady, domain, fingerprint)


def _domain(ranges: dict[str, list[float]], names: list[str]) -> Domain:
    by_input = np.array([ranges[name] for name in names], float)
    low, high = by_input.T.copy()  # the copy makes each of them contiguous
    return Domain(low, high)
