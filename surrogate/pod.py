"""Proper orthogonal decomposition (POD): an output as a few coefficients of its principal modes.

    value = mean + scale * coefficients @ modes

The modes are orthonormal, and `scale` is the root of the output's variance summed over its points.
So the norm of an error in the coefficients is the RMS error as a share of the output's SD. A number
has one mode, and is simply standardised; an output that never varies has none.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hemosim.network import Array

TRUNCATION = 5e-4  # chosen: the share of an output's SD that its modes may leave out
MOST_MODES = 128  # chosen: a network's last layer has no higher rank than about this
MOST_SNAPSHOTS = 2000  # chosen: it bounds the cost of the modes of a large map


class PodBasis(nn.Module):
    """A module only so that weight files hold it. It works on arrays, in double precision."""

    mean: Tensor
    scale: Tensor
    modes: Tensor

    def __init__(self, points: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.register_buffer("mean", torch.zeros(points, dtype=torch.float64))
        self.register_buffer("scale", torch.ones((), dtype=torch.float64))
        self.register_buffer("modes", torch.zeros(count, points, dtype=torch.float64))

    @classmethod
    def of(cls, values: Array) -> "PodBasis":
        """`values` are (sample, point)."""
        if (values == values[0]).all():
            basis = cls(values.shape[1], 0)
            basis.mean = torch.tensor(values[0])
            return basis
        mean = values.mean(axis=0)
        deviations = values - mean
        scale = np.linalg.norm(deviations) / np.sqrt(len(values))
        modes = _principal_modes(deviations / scale)
        basis = cls(values.shape[1], len(modes))
        basis.mean = torch.tensor(mean)
        basis.scale = torch.tensor(scale)
        basis.modes = torch.tensor(modes)
        return basis

    def encode(self, values: Array) -> tuple[Array, Array]:
        """The coefficients, and for each sample the squared norm of what they leave out."""
        mean, scale, modes = self._arrays()
        standardised = (values - mean) / scale
        coefficients = standardised @ modes.T
        left_out = standardised - coefficients @ modes
        return coefficients, np.square(left_out).sum(axis=1)

    def decode(self, coefficients: Array) -> Array:
        mean, scale, modes = self._arrays()
        return np.asarray(mean + (scale * coefficients) @ modes)

    def _arrays(self) -> list[Array]:
        return [tensor.cpu().numpy() for tensor in (self.mean, self.scale, self.modes)]


def _principal_modes(deviations: Array) -> Array:
    """As (mode, point), the fewest that leave out no more than `TRUNCATION`."""
    samples, points = deviations.shape
    if points == 1:
        return np.ones((1, 1))
    if points <= min(samples, MOST_SNAPSHOTS):
        energy, vectors = np.linalg.eigh(deviations.T @ deviations)
        return np.ascontiguousarray(vectors.T[::-1][: _needed(energy)])
    # The method of snapshots: the same modes, from the smaller of the two Gram matrices.
    snapshots = deviations[:MOST_SNAPSHOTS]
    energy, vectors = np.linalg.eigh(snapshots @ snapshots.T)
    modes = vectors.T[::-1][: _needed(energy)] @ snapshots
    return np.asarray(modes / np.linalg.norm(modes, axis=1, keepdims=True))


def _needed(energy: Array) -> int:
    """`energy` is that of each mode, in rising order."""
    left_out = np.cumsum(energy) / energy.sum()
    return min(int(np.count_nonzero(left_out > TRUNCATION**2)), MOST_MODES)
