"""Random and scrambled Sobol points in the unit cube, as arrays (point, dimension).

Stored results name their seed, so the points that a seed gives must never change.
"""

import gc
import math
import warnings
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.stats import qmc

from hemosim.network import Array

SCRAMBLES = 16  # chosen: enough for a standard error, while each scramble stays long and even

Seed = int | Sequence[int] | np.random.Generator


def _load_direction_numbers() -> None:
    """SciPy reads them on first use, and if that goes wrong it draws from an empty table.

    So they are read on import, which one thread does alone. Reading parses a header, and in Python
    3.11 that fails if a collection of garbage lets another thread parse meanwhile.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        qmc.Sobol(1)
    finally:
        if was_collecting:
            gc.enable()


_load_direction_numbers()


def random_points(count: int, dimensions: int, seed: Seed) -> Array:
    """Independent points. A generator goes on from where it is."""
    return np.random.default_rng(seed).random((count, dimensions))


def sobol_points(count: int, dimensions: int, seed: int, skip: int = 0) -> Array:
    """A stretch of one scrambled sequence, so that tasks can each take their own part of it."""
    sequence = qmc.Sobol(dimensions, rng=seed)
    if skip:
        sequence.fast_forward(skip)
    # SciPy warns of a count that is no power of two, but it is the whole that must be balanced.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return np.asarray(sequence.random(count))


def interleaved_sobol_points(count: int, dimensions: int, seed: int) -> Array:
    """Points that take turns among independent scrambles, so that any first part is balanced.

    The scatter between the scrambles gives the sampling error; see `scramble_of`.
    """
    per_scramble = math.ceil(count / SCRAMBLES)
    exponent = (per_scramble - 1).bit_length()  # of the next power of two
    points = np.empty((per_scramble, SCRAMBLES, dimensions))
    generators = np.random.default_rng(seed).spawn(SCRAMBLES)
    for scramble, generator in enumerate(generators):
        sequence = qmc.Sobol(dimensions, rng=generator)
        points[:, scramble] = sequence.random_base2(exponent)[:per_scramble]
    return points.reshape(per_scramble * SCRAMBLES, dimensions)[:count]


def scramble_of(count: int) -> np.ndarray:
    """The scramble that each of the first `count` interleaved points comes from."""
    return np.arange(count) % SCRAMBLES


@lru_cache(maxsize=8)  # the patients of a cohort differ little in their number of dimensions
def base_matrices(count: int, dimensions: int, seed: int) -> tuple[Array, Array]:
    """A and B of Saltelli's scheme: the two halves of a sequence of twice the dimensions.

    They are the matrices that SALib draws from this seed.
    """
    # SciPy scrambles differently for `seed` and for `rng`, and SALib passes `seed`.
    points = qmc.Sobol(2 * dimensions, seed=seed).random(count)
    return points[:, :dimensions].copy(), points[:, dimensions:].copy()
