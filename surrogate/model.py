"""A trained surrogate: prediction, and its two files on disk."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from hemosim.cerebral import variables
from hemosim.cerebral.designs import Domain
from hemosim.cerebral.steady import SteadyModel
from hemosim.errors import InputError
from hemosim.io.atomic import replacing, write_json
from hemosim.io.versioned import read_json
from hemosim.network import Array
from surrogate import networks
from surrogate.model_files import DESCRIPTION, FORMAT_VERSION, WEIGHTS, locate
from surrogate.recipe import Recipe

GPU_CHUNK = 32 * networks.CHUNK


@dataclass(frozen=True)
class Surrogate:
    """`fingerprint` is that of the physics it was trained on, and `domain` the inputs it has seen."""

    recipe: Recipe
    network: networks.Regressor
    steady: SteadyModel
    domain: Domain
    fingerprint: str

    @property
    def guided(self) -> bool:
        return self.recipe.kind == "guided"

    def predict(self, inputs: variables.Inputs) -> Array:
        """The 45 outputs for each row of 60 inputs. Outside `domain` they are an extrapolation."""
        inputs = variables.as_inputs(inputs)
        chunk = GPU_CHUNK if self.network.centre.is_cuda else networks.CHUNK
        outputs = np.empty((len(inputs), len(variables.OUTPUTS)))
        with torch.inference_mode():
            for first in range(0, len(inputs), chunk):
                outputs[first : first + chunk] = self.network.predict(inputs[first : first + chunk])
        return outputs

    def contains(self, inputs: variables.Inputs) -> NDArray[np.bool_]:
        return self.domain.contains(variables.as_inputs(inputs))

    def save(self, folder: Path) -> None:
        tensors = {name: t.cpu().contiguous() for name, t in self.network.state_dict().items()}
        weights = safetensors.torch.save(tensors)
        with replacing(folder / WEIGHTS) as temporary:
            temporary.write_bytes(weights)
        description = {
            "format": "hemosim surrogate",
            "format_version": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "recipe": asdict(self.recipe),
            "domain": {
                n: [lo, hi]
                for n, lo, hi in zip(
                    variables.INPUTS, self.domain.low, self.domain.high, strict=True
                )
            },
            "steady": self.steady.to_plain(),
        }
        write_json(folder / DESCRIPTION, description)

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> "Surrogate":
        folder = locate(folder)
        description = read_json(folder / DESCRIPTION, FORMAT_VERSION)
        try:
            model = cls._from_files(description, (folder / WEIGHTS).read_bytes())
        except (OSError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder}: the model is damaged ({type(error).__name__}: {error})"
            ) from None
        model.network.to(device or networks.default_device()).eval()
        return model

    @classmethod
    def _from_files(cls, description: dict[str, Any], weights: bytes) -> "Surrogate":
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its checksum")
        recipe, steady = (
            Recipe(**description["recipe"]),
            SteadyModel.from_plain(description["steady"]),
        )
        network = networks.build(recipe, steady)
        network.load_state_dict(safetensors.torch.load(weights))
        low, high = np.array(
            [description["domain"][name] for name in variables.INPUTS], float
        ).T.copy()
        return cls(recipe, network, steady, Domain(low, high), description["fingerprint"])
