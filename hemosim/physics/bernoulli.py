"""Pressures that go with the square of the flow."""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes


@inline
def dynamic_pressure(velocity: Lanes, density: float) -> Lanes:
    """rho U^2 / 2 [mmHg], with U in cm/s and rho in mmHg s^2/cm^2."""
    return (0.5 * density) * velocity * velocity


@inline
def quadratic_flow(drop: Lanes, resistance: Lanes, loss: Lanes) -> Lanes:
    """The Q [mL/s] that solves drop = resistance Q + loss Q |Q| [mmHg]."""
    discriminant = resistance * resistance + 4.0 * loss * abs(drop)
    # This form of the root subtracts nothing, and holds when there is no loss.
    return 2.0 * drop / (resistance + np.sqrt(discriminant))
