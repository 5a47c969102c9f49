"""The rest of the body as the head sees it: polynomials fitted to runs of the full model.

With Q the flow of the supply [mL/s] and pressures in mmHg,

    P_arm = PRESSURE - RESISTANCE Q
    P_aorta = P_arm + ARM_DROP
    P_drain = DRAIN + DRAIN_RESISTANCE Q
    Q_external = EXTERNAL_CAROTID (P_aorta - P_drain), in each lumped external carotid
    P_other = OTHER_DRAIN + OTHER_DRAIN_RESISTANCE Q, in the arterioles that the brain does not use

Each quantity in capitals is a polynomial in age and in `load` = scale / (1 + scale), in which the
arterial pressure is nearly linear. The scale is the input `resistance_scale`. Where the circuit keeps
the arm as a link, P_arm here is the aorta's pressure.
"""

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes

PRESSURE, RESISTANCE, DRAIN, DRAIN_RESISTANCE, EXTERNAL_CAROTID, ARM_DROP = range(6)
OTHER_DRAIN, OTHER_DRAIN_RESISTANCE = range(6, 8)  # the plain circuit has neither
DEGREES = (4, 2)  # in load and in age; chosen
POWERS = (DEGREES[0] + 1, DEGREES[1] + 1)


@inline
def centred(load: Lanes, age: Lanes) -> tuple[Lanes, Lanes]:
    """Both mapped to about [-1, 1], where powers of them are well conditioned."""
    return 3.0 * (load - 0.5), (age - 60.0) * (1 / 40)


@inline
def evaluate(coefficients: NDArray[np.float32], quantity: int, load: Lanes, age: Lanes) -> Lanes:
    """The sum of c[quantity, i, j] x^i y^j by Horner's rule, with x and y the centred load and age."""
    x, y = centred(load, age)
    total = 0.0 * x
    for i in range(DEGREES[0], -1, -1):
        by_age = coefficients[quantity, i]
        total = total * x + (by_age[0] + y * (by_age[1] + y * by_age[2]))
    return total
