"""A carotid stenosis's four inputs: from its sizes, and to the coefficients of its pressure loss."""

import numpy as np

from hemosim import units
from hemosim.cerebral import variables
from hemosim.network import Array, Network
from hemosim.physics import stenosis
from hemosim.physics.stenosis import DEFAULT_LENGTH_MM, KU, MAX_LOSS, MAX_RESISTANCE

Values = float | Array  # one for all samples, or one for each


def coefficients(inputs: Array, network: Network) -> tuple[Array, Array, Array]:
    """R, K and L in dP = R Q + K Q |Q| + L dQ/dt, each as (n, side), in mmHg, mL and s.

    Eq. 4 of Yuhn et al. (2022). R is an input, and L = Ku rho l / A for a distal area A.
    """
    distal_diameter = inputs[:, variables.DISTAL] * units.MM
    area = np.pi / 4 * distal_diameter**2
    ratio = inputs[:, variables.RATIO] / 100
    resistance = np.minimum(inputs[:, variables.VISCOUS], MAX_RESISTANCE)
    loss = stenosis.separation_loss(area, ratio, inputs[:, variables.KT], network.density)
    loss = np.minimum(loss, MAX_LOSS)
    inertance = KU * network.density * DEFAULT_LENGTH_MM * units.MM / area
    inertance = np.where(variables.intact(inputs), 0.0, inertance)
    return resistance, loss, inertance


def set_stenosis(
    inputs: Array,
    side: str,
    throat: Values,
    distal: Values,
    length: Values,
    kt: Values,
    viscosity: float,
) -> None:
    """Write a lesion of these sizes [mm] into one side's inputs."""
    resistance = length * stenosis.resistance_per_mm(throat, distal, viscosity)
    ratio_percent = 100 * (1 - throat / distal)
    for column, value in zip(
        columns_of(side), (resistance, distal, ratio_percent, kt), strict=True
    ):
        inputs[:, column] = value


def columns_of(side: str) -> list[int]:
    """Of a side's `variables.STENOSIS_FIELDS` among the inputs."""
    return [variables.INPUTS.index(f"{side}.{field}") for field in variables.STENOSIS_FIELDS]
