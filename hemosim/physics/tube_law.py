"""The elastic wall: pressure against area, and the wave speed that follows."""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes


@inline
def strain(excess_pressure: Lanes, inverse_stiffness: Lanes) -> Lanes:
    """Radial strain r/r0 - 1 by the tube law P - P0 = beta (sqrt(A/A0) - 1)."""
    return excess_pressure * inverse_stiffness


@inline
def area_gain(radial_strain: Lanes) -> Lanes:
    """A/A0 - 1, written so that small strains keep their digits."""
    return radial_strain * (2.0 + radial_strain)


@inline
def wall_pressure(radius_ratio: Lanes, stiffness: Lanes) -> Lanes:
    """P - P0 at r/r0 = sqrt(A/A0): the tube law the other way round."""
    return stiffness * (radius_ratio - 1.0)


@inline
def wave_speed(stiffness: Lanes, density: float) -> Lanes:
    """c0 = sqrt(beta / (2 rho)); at other pressures c = c0 sqrt(r/r0)."""
    return np.sqrt(stiffness * (0.5 / density))
