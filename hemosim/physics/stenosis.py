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


def resistance_per_mm(throat_mm: Lanes, distal_mm: Lanes, viscosity: Lanes) -> Lanes:
    """Rv of a lesion 1 mm long whose diameter is one period of a cosine [mmHg s/mL].

    Rv is the integral of Poiseuille's 128 mu / (pi D^4). With D = a + b cos(t), the mean of D^-4
    over a period is a (2 a^2 + 3 b^2) / (2 (a^2 - b^2)^(7/2)).
    """
    throat = throat_mm * units.MM
    distal = distal_mm * units.MM
    a = (distal + throat) / 2
    b = (distal - throat) / 2
    mean = a * (2 * a**2 + 3 * b**2) / (2 * (distal * throat) ** 3.5)
    return 128 * viscosity / np.pi * mean * units.MM
