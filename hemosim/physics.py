"""The laws of the model, in cm, mL, s and mmHg. Each works on floats, arrays and lanes.

Equations follow Yuhn et al. (2022) and Liang et al. (2009, 2011); docs/model.md sets them out.
"""

import numpy as np

from hemosim.numerics.compiling import inline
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


@inline
def dynamic_pressure(velocity: Lanes, density: float) -> Lanes:
    return (0.5 * density) * velocity * velocity


@inline
def quadratic_flow(drive: Lanes, resistance: Lanes, loss: Lanes) -> Lanes:
    """The Q that solves drive = resistance Q + loss Q |Q|."""
    return 2.0 * drive / (resistance + np.sqrt(resistance * resistance + 4.0 * loss * abs(drive)))


@inline
def separation_loss(area: Lanes, ratio: Lanes, k_t: Lanes, density: float) -> Lanes:
    """The factor of Q |Q| in the pressure lost behind a stenosis (Yuhn et al. 2022, Eq. 4).

    area   distal lumen area
    ratio  diameter reduction, in [0, 1)
    k_t    empirical loss coefficient
    """
    excess = (1.0 / ((1.0 - ratio) * (1.0 - ratio)) - 1.0) / area
    return k_t * dynamic_pressure(excess, density)


@inline
def exponential(x: Lanes) -> Lanes:
    """exp(x) within 1e-7 for |x| < 6, from arithmetic alone: CPUs have no vector exp."""
    y = x * (1.0 / 32.0)
    y = y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(5):
        y = y * (2.0 + y)
    return 1.0 + y


@inline
def elastic_pressure(volume: Lanes, elastance: Lanes, volume_scale: float) -> tuple[Lanes, Lanes]:
    """Recoil of a compartment and its slope: E V, or E Z exp(V/Z) where the scale Z is not 0."""
    if volume_scale == 0.0:
        return elastance * volume, elastance
    slope = elastance * exponential(volume * (1.0 / volume_scale))
    return slope * volume_scale, slope


def ventricle_activation(time: Lanes, peak: float, relaxation: float) -> Lanes:
    """Rises from 0 to 1 at `peak` and is back at 0 after a further `relaxation`, as half cosines."""
    phase = np.interp(time, [0.0, peak, peak + relaxation], [0.0, 1.0, 2.0])
    return 0.5 * (1.0 - np.cos(np.pi * phase))


def atrium_activation(time: Lanes, onset: float, peak: float, period: float) -> Lanes:
    """One cosine wave from `onset`, which may run on into the next beat."""
    phase = np.minimum(((time - onset) % period) / (peak - onset), 2.0)
    return 0.5 * (1.0 - np.cos(np.pi * phase))
