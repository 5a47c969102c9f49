"""The chambers of the heart, and the other compartments of the closed loop.

A chamber has a time-varying elastance, as in Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996.

    V  stressed volume [mL]
    E  elastance [mmHg/mL]: a passive part, plus an active part times the activation
    Z  volume scale [mL], of the lungs and the aortic root
"""

import numpy as np

from hemosim.numerics.functions import exponential
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, Record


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


@inline
def compartment_pressure(compartment: Record, recoil: Lanes, filling: Lanes) -> Lanes:
    """P = recoil + (S + k recoil) V' + P_outside [mmHg].

    V'  `filling` [mL/s]
    S   damping [mmHg s/mL]
    k   strain rate factor [s/mL], by which muscle pulls less as it shortens faster
    """
    damping = compartment.damping + compartment.strain_rate_factor * recoil
    return recoil + damping * filling + compartment.outside_pressure
