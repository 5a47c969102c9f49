"""The pressure lost across a stenosis: by viscosity, by separation of the jet, and by inertia.

    dP = Rv Q + Kt rho / (2 A^2) (1 / (1 - SR)^2 - 1)^2 Q |Q| + Ku rho Ls / A Q'

This is Eq. 4 of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996.
"""

import numpy as np

from hemosim import units
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes
from hemosim.physics.bernoulli import dynamic_pressure

# Empirical coefficients, as Yuhn et al. give them below their Eq. 4.
KT_DEFAULT = 1.52
KT_RANGE = (1.0, 2.699)
KU = 1.2
DEFAULT_LENGTH_MM = 10.0  # Ls in the inertial term, and of a lesion whose length is not known
# An occlusion keeps this share of the diameter, which passes nothing and keeps the numbers finite.
LEAST_THROAT_SHARE = 1e-3
# Chosen far beyond shut, to keep single precision finite.
MAX_RESISTANCE = 1e9  # mmHg s/mL
MAX_LOSS = 1e16  # mmHg s^2/mL^2


@inline
def separation_loss(area: Lanes, ratio: Lanes, k_t: Lanes, density: float) -> Lanes:
    """The factor of Q |Q| in the pressure lost behind a stenosis [mmHg s^2/mL^2].

    area   distal lumen area A [cm^2]
    ratio  diameter reduction SR, in [0, 1)
    k_t    empirical loss coefficient Kt
    """
    throat_share = (1.0 - ratio) * (1.0 - ratio)  # of the area
    # The jet slows by this much for each unit of flow, and that motion is lost (Borda-Carnot).
    slowing = (1.0 / throat_share - 1.0) / area
    return k_t * dynamic_pressure(slowing, density)


@inline
def resistance_per_mm(throat_mm: Lanes, distal_mm: Lanes, viscosity: Lanes) -> Lanes:
    """Rv of a lesion 1 mm long whose diameter is one period of a cosine [mmHg s/mL].

    Rv is the integral of Poiseuille's 128 mu / (pi D^4). With D = a + b cos(t), the mean of D^-4
    over a period is a (2 a^2 + 3 b^2) / (2 (a^2 - b^2)^(7/2)).
    """
    throat = throat_mm * units.MM
    distal = distal_mm * units.MM
    a = (distal + throat) / 2
    b = (distal - throat) / 2
    product = distal * throat  # a^2 - b^2
    mean = a * (2 * a * a + 3 * b * b) / (2 * product * product * product * np.sqrt(product))
    return 128 * viscosity / np.pi * mean * units.MM


@inline
def lesion(
    radius: Lanes, ratio: Lanes, length: Lanes, k_t: Lanes, viscosity: Lanes, density: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """R, K and L in dP = R Q + K Q |Q| + L Q', less what the healthy stretch has in its vessel.

    `radius` and `length` are in cm, and a `ratio` of 1 is an occlusion.
    """
    distal_mm = 2 * radius / units.MM
    ratio = np.minimum(ratio, 1 - LEAST_THROAT_SHARE)
    narrowed = resistance_per_mm(distal_mm * (1 - ratio), distal_mm, viscosity)
    healthy = resistance_per_mm(distal_mm, distal_mm, viscosity)
    area = np.pi * radius * radius
    return (
        np.minimum((narrowed - healthy) * length / units.MM, MAX_RESISTANCE),
        np.minimum(separation_loss(area, ratio, k_t, density), MAX_LOSS),
        (KU - 1) * density * length / area,
    )


@inline
def usual_lesion(
    radius: Lanes, ratio: Lanes, viscosity: Lanes, density: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """A `lesion` of which only the grade is known."""
    return lesion(radius, ratio, DEFAULT_LENGTH_MM * units.MM, KT_DEFAULT, viscosity, density)
