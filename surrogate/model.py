"""A trained surrogate of the cerebral model: prediction, and its two files on disk."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from hemosim.cerebral.steady import SteadyModel
from hemosim.io.atomic import write_json
from hemosim.network import Array
from surrogate import weight_files
from surrogate.cerebral_model import CHUNK, CerebralModel
from surrogate.devices import default_device
from surrogate.guided import GuidedMlp
from surrogate.mlp import Mlp
from surrogate.model_files import (
    DESCRIPTION,
    FORMAT_VERSION,
    PAPER_VERSION,
    WEIGHTS,
    locate,
)
from surrogate.recipe import Recipe
from surrogate.regressor import Regressor

logger = logging.getLogger(__name__)

GPU_CHUNK = 32 * CHUNK  # chosen: each trip to a GPU has a fixed cost, so it takes more at once


def untrained_network(recipe: Recipe, steady: SteadyModel) -> Regressor:
    if recipe.kind == "paper":
        return Mlp(recipe, len(steady.input_names), len(steady.output_names))
    return GuidedMlp(recipe, steady)


@dataclass(frozen=True)
class Surrogate(CerebralModel):
    """A trained network, with all that is needed to use it."""

    network: Regressor

    @property
    def _chunk(self) -> int:
        return GPU_CHUNK if self.network.device.type == "cuda" else CHUNK

    def _evaluate(self, inputs: Array) -> Array:
        with torch.inference_mode():
            return self.network.predict(inputs)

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
        model = CerebralModel.described_in(folder)
        with weight_files.refusing_damage(folder):
            network = untrained_network(model.recipe, model.steady)
            weight_files.load(network, folder / WEIGHTS)
        network.to(device or default_device())
        network.eval()
        logger.info("Loaded a %s surrogate on %s", model.recipe.kind, network.device)
        return cls(**vars(model), network=network)
