"""The geometry of a carotid stenosis, and the coefficients of its pressure loss."""

import numpy as np

from hemosim import units
from hemosim.cerebral import variables
from hemosim.network import Array, Network
from hemosim.physics import stenosis
from hemosim.physics.stenosis import KU, LENGTH_MM


def coefficients(inputs: Array, network: Network) -> tuple[Array, Array, Array]:
    """R, K and L in dP = R Q + K Q |Q| + L Q', each as (n, side)."""
    area = np.pi / 4 * (inputs[:, variables.DISTAL] * units.MM) ** 2
    ratio = inputs[:, variables.RATIO] / 100
    loss = stenosis.separation_loss(area, ratio, inputs[:, variables.KT], network.density)
    inertance = KU * network.density * LENGTH_MM * units.MM / area
    # The cap is far beyond shut, and keeps single precision finite.
    resistance, loss = np.minimum(inputs[:, variables.VISCOUS], 1e9), np.minimum(loss, 1e16)
    return resistance, loss, np.where(variables.intact(inputs), 0.0, inertance)
