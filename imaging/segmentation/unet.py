"""The multitask network of the CTA study, on axial slices, and its single-task U-Net.

The multitask network also draws the image as a foreground and a background, and is asked to
rebuild it from them with the vessel probability as the weight.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 4
MULTIPLE = 2**LEVELS  # of a slice's sides
CONTEXT = 3  # neighbouring slices that are seen at once
USUAL_LABELS = 40  # as TopBrain CT has, and every stored model that does not say
DILATIONS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Architecture:
    """With `per_artery` the network also sees each voxel's place, and names its artery."""

    multitask: bool
    per_artery: bool
    width: int
    labels: int = USUAL_LABELS  # the highest label that it can give


def _block(inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(
        inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Pyramid(nn.Module):
    """Atrous spatial pyramid pooling."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        part = channels // 2
        self.branches = nn.ModuleList(_block(channels, part, dilation=rate) for rate in DILATIONS)
        self.pooled = nn.Conv2d(channels, part, 1)
        self.merge = _block(part * (len(DILATIONS) + 1), channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        scales = [branch(x) for branch in self.branches]
        whole = self.pooled(x.mean((2, 3), keepdim=True)).relu().expand_as(scales[0])
        merged: Tensor = self.merge(torch.cat([*scales, whole], 1))
        return merged


class UNet(nn.Module):
    """Its output channels: the vessel logit; foreground and background if multitask; then a logit
    for each label if per artery."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths = [architecture.width * 2**level for level in range(LEVELS)]
        inputs = CONTEXT + 3 * architecture.per_artery
        self.down = nn.ModuleList(
            nn.Sequential(_block(a, b), _block(b, b)) for a, b in pairwise([inputs, *widths])
        )
        self.bottom = (
            Pyramid(widths[-1]) if architecture.multitask else _block(widths[-1], widths[-1])
        )
        rising = [widths[-1], *reversed(widths)]
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(rising))
        self.up = nn.ModuleList(_block(2 * width, width) for width in reversed(widths))
        self.heads = nn.Conv2d(
            widths[0],
            1 + 2 * architecture.multitask + architecture.labels * architecture.per_artery,
            1,
        )
        with torch.no_grad():
            self.heads.bias[0] = -4.0  # type: ignore[index]  # vessels are rare

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level in self.down:
            skips.append(level(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for narrow, level in zip(self.narrow, self.up, strict=True):
            x = level(
                torch.cat([functional.interpolate(narrow(x), scale_factor=2.0), skips.pop()], 1)
            )
        outputs: Tensor = self.heads(x)
        return outputs

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        outputs, vessel = self.forward(images), labels > 0
        probability = outputs[:, 0].sigmoid()
        loss = 1 - (2 * (probability * vessel).sum() + 1) / (probability.sum() + vessel.sum() + 1)
        if self.architecture.multitask:
            rebuilt = probability * outputs[:, 1] + (1 - probability) * outputs[:, 2]
            loss = loss + functional.mse_loss(rebuilt, images[:, CONTEXT // 2])
        if self.architecture.per_artery and vessel.any():
            loss = loss + functional.cross_entropy(
                outputs[:, -self.architecture.labels :].movedim(1, 3)[vessel], labels[vessel] - 1
            )
        return loss
