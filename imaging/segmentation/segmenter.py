"""A trained segmentation model: what it is shown, how it labels a volume, and its files."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from hemosim.errors import InputError
from hemosim.io.atomic import replacing, write_json
from hemosim.io.versioned import read_json
from imaging.labels import NUMBERING_NOTE
from imaging.numberings import NUMBERINGS, Numbering
from imaging.segmentation.unet import CONTEXT, MULTIPLE, Architecture, UNet
from imaging.volumes import MAX_VOXELS, Volume

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "segmenter.json", "segmenter.safetensors"
SPACING_MM = 0.5
BATCH_PIXELS = {"cpu": 200_000, "cuda": 8_000_000}


def slices(data: NDArray[np.generic]) -> Tensor:
    """As (up, forward, right), which is the order in which most files are stored."""
    return torch.from_numpy(np.array(data.T, np.float32, order="C"))


def resized(stack: Tensor, shape: tuple[int, ...], mode: str = "trilinear") -> Tensor:
    return (
        stack
        if stack.shape == shape
        else functional.interpolate(stack[None, None], shape, mode=mode)[0, 0]
    )


def isotropic_shape(volume: Volume) -> tuple[int, ...]:
    shape = np.maximum(np.rint(volume.data.shape * volume.spacing / SPACING_MM), 1)[::-1]
    if shape.prod() > MAX_VOXELS:
        raise InputError(
            f"{volume.path}: at {SPACING_MM} mm it is past the limit of {MAX_VOXELS} voxels"
        )
    return tuple(shape.astype(int).tolist())


def windowed(volume: Volume, window: tuple[float, float]) -> Tensor:
    return resized(slices(volume.data).nan_to_num_().clamp_(*window), isotropic_shape(volume))


def places(shape: tuple[int, ...], up: Tensor, forward: Tensor, right: Tensor) -> Tensor:
    """Voxel indices as distances from the middle of the volume, in units of 25 mm."""
    parts = [
        (index - (size - 1) / 2) * (SPACING_MM / 25)
        for index, size in zip((up, forward, right), shape, strict=True)
    ]
    return torch.stack(torch.broadcast_tensors(*parts), dim=-3)


@dataclass(frozen=True)
class Segmenter:
    """The network sees intensities cut to `window`, less its lower end, over `scale`."""

    network: UNet
    window: tuple[float, float]
    scale: float
    numbering: Numbering | None = None  # of the training labels, if by artery and recorded

    @property
    def note(self) -> str:
        """For the header of its label maps, so that `measure` need not guess their numbering."""
        return NUMBERING_NOTE + self.numbering.name if self.numbering else ""

    def _likeliest_labels(self, outputs: Tensor) -> Tensor:
        highest = self.network.architecture.labels
        allowed = sorted(self.numbering.labels) if self.numbering else range(1, highest + 1)
        labels = torch.tensor(allowed, device=outputs.device)
        return labels[outputs[:, -highest:][:, labels - 1].argmax(1)]

    def segment(self, volume: Volume) -> NDArray[np.uint8]:
        """Labels on the volume's own grid: 1 for vessel, or else the artery's."""
        if self.network.architecture.per_artery:
            volume.require_sides()
        stack = windowed(volume, self.window).sub_(self.window[0]).div_(self.scale)
        device, (depth, rows, columns) = next(self.network.parameters()).device, stack.shape
        per_artery, padding = (
            self.network.architecture.per_artery,
            (0, -columns % MULTIPLE, 0, -rows % MULTIPLE),
        )
        network = self.network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        logits, names = torch.empty_like(stack), torch.ones(stack.shape, dtype=torch.uint8)
        with torch.inference_mode():
            for batch in torch.arange(depth).split(
                max(BATCH_PIXELS[device.type] // (rows * columns), 1)
            ):
                images = stack[
                    (batch[:, None] + torch.arange(CONTEXT) - CONTEXT // 2).clamp(0, depth - 1)
                ]
                if per_artery:
                    grid = batch[:, None, None], torch.arange(rows)[:, None], torch.arange(columns)
                    images = torch.cat([images, places(stack.shape, *grid)], 1)
                images = functional.pad(images.to(device), padding, "replicate")
                outputs = network(images.contiguous(memory_format=torch.channels_last))[
                    ..., :rows, :columns
                ]
                logits[batch] = outputs[:, 0].cpu()
                if per_artery:
                    names[batch] = self._likeliest_labels(outputs).to("cpu", torch.uint8)
        del stack
        shape = volume.data.shape[::-1]
        return (resized(names, shape, "nearest-exact") * (resized(logits, shape) > 0)).numpy().T

    def save(self, folder: Path) -> None:
        tensors = {name: t.cpu().contiguous() for name, t in self.network.state_dict().items()}
        with replacing(folder / WEIGHTS) as temporary:
            temporary.write_bytes(safetensors.torch.save(tensors))
        description = {
            "architecture": asdict(self.network.architecture),
            "window": self.window,
            "scale": self.scale,
            "numbering": self.numbering.name if self.numbering else None,
        }
        write_json(folder / DESCRIPTION, {"format_version": FORMAT_VERSION} | description)

    @classmethod
    def load(cls, folder: Path) -> "Segmenter":
        description = read_json(folder / DESCRIPTION, FORMAT_VERSION)
        try:
            network = UNet(Architecture(**description["architecture"]))
            network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
            low, high = map(float, description["window"])
            numbering = NUMBERINGS[name] if (name := description.get("numbering")) else None
            model = cls(network, (low, high), float(description["scale"]), numbering)
        except (OSError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder}: the model is damaged ({type(error).__name__}: {error})"
            ) from None
        network.to("cuda" if torch.cuda.is_available() else "cpu")
        return model
