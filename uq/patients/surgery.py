"""What surgery does to the model's inputs, and when a flow counts as doubled."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from hemosim.cerebral import variables
from hemosim.cerebral.carotid_stenosis import Values, columns_of, set_stenosis
from hemosim.network import Array
from hemosim.physics import stenosis

# Hyperperfusion is a flow that more than doubles, as in Yuhn et al. (2022),
# doi:10.1371/journal.pcbi.1009996.
THRESHOLD_PERCENT = 100.0
CHUNK = 2040  # draws worked on at once: as many as the surrogate takes in one pass
# Chosen: an occlusion is a throat of ABSENT_MM over this length, which passes 0.05 mL/min.
OCCLUSION_MM = 100.0

T = TypeVar("T")
ChunkMap = Callable[..., Iterable]  # `map`, or an executor's


def in_chunks(map_chunks: ChunkMap, work: Callable[[slice], T], count: int) -> list[T]:
    chunks = [slice(first, first + CHUNK) for first in range(0, count, CHUNK)]
    return list(map_chunks(work, chunks))


def mca(side: str) -> int:
    """The place of a side's middle cerebral artery among the outlets."""
    return variables.OUTLETS.index(f"{side[0]}_mca")


def reopened(inputs: Array, side: str) -> Array:
    """Surgery: one carotid is made intact, and every resistance stays as it is."""
    inputs = inputs.copy()
    variables.make_intact(inputs, np.array(variables.SIDES) == side)
    return inputs


def widened_to(inputs: Array, side: str, percent: float, viscosity: float) -> Array:
    """The stenosis widened to `percent`, keeping its length; a milder one stays as it is."""
    resistance, distal, ratio, kt = inputs[:, columns_of(side)].T
    # The inputs hold the lesion's viscous resistance, from which its length follows.
    throat = distal * (1 - ratio / 100)
    length = resistance / stenosis.resistance_per_mm(throat, distal, viscosity)
    residual_throat = distal * (1 - np.minimum(ratio, percent) / 100)
    widened = inputs.copy()
    set_stenosis(widened, side, residual_throat, distal, length, kt, viscosity)
    return widened


def occlude(inputs: Array, side: str, distal_mm: Values, viscosity: float) -> None:
    throat = variables.ABSENT_MM
    set_stenosis(inputs, side, throat, distal_mm, OCCLUSION_MM, stenosis.KT_DEFAULT, viscosity)


def clamped(inputs: Array, side: str, viscosity: float) -> Array:
    """With the common and external carotid clamped, which shuts the ophthalmic path too."""
    inputs = inputs.copy()
    place = variables.SIDES.index(side)
    occlude(inputs, side, inputs[:, variables.DISTAL][:, place].copy(), viscosity)
    inputs[:, variables.OPHTHALMIC.start + place] = 0.0
    return inputs
