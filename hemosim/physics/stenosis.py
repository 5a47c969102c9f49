"""The pressure lost across a stenosis."""

from typing import Any

import numpy as np

from hemosim import units
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes
from hemosim.physics.bernoulli import dynamic_pressure


@inline
def separation_loss(area: Lanes, ratio: Lanes, k_t: Lanes, density: float) -> Lanes:
    """The factor of Q |Q| in the pressure lost behind a stenosis (Yuhn et al. 2022, Eq. 4).

    area   distal lumen area
    ratio  diameter reduction, in [0, 1)
    k_t    empirical loss coefficient
    """
    excess = (1.0 / ((1.0 - ratio) * (1.0 - ratio)) - 1.0) / area
    return k_t * dynamic_pressure(excess, density)


KT_DEFAULT = 1.52
KT_RANGE = (1.0, 2.699)
KU = 1.2
LENGTH_MM = 10.0  # in the inertial term, and of a lesion whose length is not known


def resistance_per_mm(throat_mm: Any, distal_mm: Any, viscosity: float) -> Any:
    """Rv of a lesion 1 mm long whose diameter is one period of a cosine [mmHg s/mL].

    Rv is the integral of 128 mu / (pi D^4). With D = a + b cos(t), the mean of D^-4 over a
    period is a (2 a^2 + 3 b^2) / (2 (a^2 - b^2)^(7/2)).
    """
    throat, distal = throat_mm * units.MM, distal_mm * units.MM
    a, b = (distal + throat) / 2, (distal - throat) / 2
    mean = a * (2 * a**2 + 3 * b**2) / (2 * (distal * throat) ** 3.5)
    return 128 * viscosity / np.pi * mean * units.MM
