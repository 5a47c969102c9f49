"""Training batches for a segmenter: patches cut at random, turned, flipped and brightened."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imaging import numberings
from imaging.numberings import Numbering
from imaging.segmentation.segmenter import positions
from imaging.segmentation.unet import CONTEXT

# All of these are chosen; the CTA study has turns and flips too.
STEPS_PER_EPOCH = 25
ON_VESSEL = 0.7  # the share of patches that are placed on a vessel, which few would be by chance
PER_ARTERY_TURN = math.radians(15)  # further would hide which side is which
GAIN_RANGE = (0.9, 1.1)  # contrast differs from scan to scan


@dataclass
class Patches:
    """Batches of images and true labels, which depend on the seed and the epoch alone.

    stacks, masks  each subject's axial slices, and their labels
    numbering      of the labels, if they are by artery
    epoch          says which epoch is about to begin
    """

    stacks: list[Tensor]
    masks: list[Tensor]
    numbering: Numbering | None
    size: int
    batch: int
    seed: int
    epoch: Callable[[], int]

    def __post_init__(self) -> None:
        self._vessel_voxels = [mask.nonzero().numpy() for mask in self.masks]
        self._mirrored = torch.tensor((self.numbering or numberings.TOPCOW).mirrored())

    def __len__(self) -> int:
        return STEPS_PER_EPOCH

    def __iter__(self) -> Iterator[list[Tensor]]:
        random = np.random.default_rng([self.seed, self.epoch()])
        for _ in range(len(self)):
            patches = [self._patch(random) for _ in range(self.batch)]
            images = torch.stack([image for image, _ in patches])
            labels = torch.stack([truth for _, truth in patches])
            yield [images.contiguous(memory_format=torch.channels_last), labels]

    def _patch(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        subject = int(random.integers(len(self.stacks)))
        stack = self.stacks[subject]
        level, *centre = self._centre(subject, random)
        forward, right, flip = self._pixels(centre, random)
        grid = _sampling_grid(forward, right, stack.shape)

        neighbours = level + np.arange(CONTEXT) - CONTEXT // 2
        context = stack[np.clip(neighbours, 0, len(stack) - 1)]
        image = functional.grid_sample(context[None], grid, align_corners=False)[0]
        image = image * random.uniform(*GAIN_RANGE)
        mask = self.masks[subject][level][None, None].float()
        mask = functional.grid_sample(mask, grid, "nearest", align_corners=False)
        labels = mask[0, 0].long()
        if self.numbering is None:
            return image, labels

        position = positions(stack.shape, torch.tensor(level), forward, right).float()
        if flip < 0:
            # A flipped patch shows each artery on the other side, where it has the other label.
            position[2] *= -1
            labels = self._mirrored[labels]
        return torch.cat([image, position]), labels

    def _centre(self, subject: int, random: np.random.Generator) -> np.ndarray:
        """A voxel, as (up, forward, right)."""
        vessel = self._vessel_voxels[subject]
        if len(vessel) and random.random() < ON_VESSEL:
            return np.asarray(vessel[random.integers(len(vessel))])
        return random.integers(self.stacks[subject].shape)

    def _pixels(self, centre: list[int], random: np.random.Generator) -> tuple[Tensor, Tensor, int]:
        """Where each pixel lies in the slice, forward and right; and -1 if it is flipped, or else 1."""
        largest_turn = PER_ARTERY_TURN if self.numbering else math.pi
        angle = random.uniform(-1, 1) * largest_turn
        flip = int(random.choice([-1, 1]))
        # Shifted, or the network would learn that the middle of a patch is vessel.
        largest_shift = self.size / 3
        offsets = torch.arange(self.size) - self.size / 2
        rows = (offsets + random.uniform(-largest_shift, largest_shift))[:, None]
        columns = offsets + random.uniform(-largest_shift, largest_shift)
        cos = math.cos(angle)
        sin = math.sin(angle)
        forward = centre[0] + cos * rows + sin * flip * columns
        right = centre[1] - sin * rows + cos * flip * columns
        return forward, right, flip


def _sampling_grid(forward: Tensor, right: Tensor, shape: torch.Size) -> Tensor:
    """Voxel indices as `grid_sample` takes them: from -1 to 1 between the slice's outer edges."""
    _, rows, columns = shape
    x = (2 * right + 1) / columns - 1
    y = (2 * forward + 1) / rows - 1
    return torch.stack([x, y], 2)[None].float()
