"""The geometry of a carotid stenosis, and the coefficients of its pressure loss."""

from typing import Any

import numpy as np

from hemosim import layout, physics, units
from hemosim.network import Array, Network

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


def coefficients(inputs: Array, network: Network) -> tuple[Array, Array, Array]:
    """R, K and L in dP = R Q + K Q |Q| + L Q', each as (n, side)."""
    area = np.pi / 4 * (inputs[:, layout.DISTAL] * units.MM) ** 2
    ratio = inputs[:, layout.RATIO] / 100
    loss = physics.separation_loss(area, ratio, inputs[:, layout.KT], network.density)
    inertance = KU * network.density * LENGTH_MM * units.MM / area
    # The cap is far beyond shut, and keeps single precision finite.
    resistance, loss = np.minimum(inputs[:, layout.VISCOUS], 1e9), np.minimum(loss, 1e16)
    return resistance, loss, np.where(layout.intact(inputs), 0.0, inertance)
