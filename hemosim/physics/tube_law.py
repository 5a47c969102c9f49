"""The elastic wall: pressure against area, and the wave speed that follows.

    P - P0 = beta (sqrt(A/A0) - 1)

A0 is the area [cm^2] at the reference pressure P0, and beta is the stiffness [mmHg]. This is Eq. 3
of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996, from Laplace's law for a thin wall.
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes


@inline
def strain(excess_pressure: Lanes, inverse_stiffness: Lanes) -> Lanes:
    """Radial strain r/r0 - 1 = (P - P0) / beta."""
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
    """c0 = sqrt(beta / (2 rho)) [cm/s]; at other pressures c = c0 sqrt(r/r0)."""
    return np.sqrt(stiffness * (0.5 / density))
