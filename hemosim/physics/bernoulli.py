"""Pressures that go with the square of the flow."""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes


@inline
def dynamic_pressure(velocity: Lanes, density: float) -> Lanes:
    return (0.5 * density) * velocity * velocity


@inline
def quadratic_flow(drive: Lanes, resistance: Lanes, loss: Lanes) -> Lanes:
    """The Q that solves drive = resistance Q + loss Q |Q|."""
    return 2.0 * drive / (resistance + np.sqrt(resistance * resistance + 4.0 * loss * abs(drive)))
