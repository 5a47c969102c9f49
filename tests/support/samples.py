"""Inputs of the cerebral model, drawn from a design."""

import numpy as np

import hemosim
from hemosim.cerebral import designs
from hemosim.network import Array


def fresh(design: str, count: int, seed: int) -> Array:
    return designs.draw(design, seed, np.arange(count), hemosim.load_network())
