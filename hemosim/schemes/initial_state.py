"""The state before the first beat: blood at rest, at one pressure throughout the arteries.

The periodic state depends on the blood volume and not on where the blood starts, so the constants
here are rough values of our own. Closer ones would only save beats.
"""

from typing import NamedTuple

import numpy as np

from hemosim.anatomy import Anatomy
from hemosim.network import Array, column
from hemosim.schemes import records

LEAST_RESISTANCE = 1e-12  # a reflecting outlet may have none, and it is divided by [mmHg s/mL]

# How the heart answers its load: P = 88 G^-0.65 mmHg, where G is the outlets' total conductance.
PRESSURE_AT_UNIT_CONDUCTANCE = 88.0
CONDUCTANCE_EXPONENT = -0.65
PATH_RESISTANCE = 2.0  # of the arteries on the way to one outlet [mmHg s/mL]

# Pressures in the closed loop [mmHg].
DRAIN_PRESSURE = 18.0  # beyond the Windkessels
DRAIN_RECOIL = 20.0  # of the compartments that they drain into
LUNG_RECOIL = 8.6
VENOUS_RECOIL = 5.0  # of veins and chambers


class ArterialPressures(NamedTuple):
    arteries: Array  # (sample, 1)
    windkessels: Array  # (sample, outlet), between R1 and R2


class LoopState(NamedTuple):
    """Both are (sample, compartment)."""

    volume: Array
    pressure: Array


def arterial_pressures(anatomy: Anatomy, proximal: Array, distal: Array) -> ArterialPressures:
    """`proximal` and `distal` are R1 and R2 of the outlets, which divide the pressure between them."""
    network = anatomy.network
    total = proximal + distal + LEAST_RESISTANCE
    beyond = anatomy.pressure_beyond
    if network.inflow is None:
        conductance = (1 / (total + PATH_RESISTANCE)).sum(axis=1, keepdims=True)
        pressure = PRESSURE_AT_UNIT_CONDUCTANCE * conductance**CONDUCTANCE_EXPONENT
        beyond = beyond + DRAIN_PRESSURE
    elif network.inflow.single_pass:
        pressure = anatomy.reference_pressure[:, :1] * np.ones((len(anatomy), 1))
    else:
        # The outlets pass the mean inflow: Q = sum of (P - P_beyond) / R.
        inflow = anatomy.mean_inflow.sum(axis=1)
        conductance = (1 / total).sum(axis=1)
        backflow = (beyond / total).sum(axis=1)
        pressure = ((inflow + backflow) / conductance)[:, None]
    return ArterialPressures(
        arteries=pressure,
        windkessels=beyond + (pressure - beyond) * distal / total,
    )


def loop_state(anatomy: Anatomy, pressures: ArterialPressures, arterial_volume: Array) -> LoopState:
    """The compartments, filled so that the whole loop holds its stressed blood volume."""
    network = anatomy.network
    if network.loop is None:
        return LoopState(np.empty((1, 0)), np.empty((1, 0)))
    compartments = records.compartment_records(network)
    elastance = anatomy.elastance
    outside_pressure = compartments["outside_pressure"]
    is_exponential = compartments["volume_scale"] > 0
    is_drain = np.isin(np.arange(len(compartments)), column(network.outlets, "drain"))

    recoil = np.select([is_drain, is_exponential], [DRAIN_RECOIL, LUNG_RECOIL], VENOUS_RECOIL)
    recoil = recoil * np.ones_like(pressures.arteries)
    recoil[:, -1:] = pressures.arteries - outside_pressure[-1]  # the aortic root
    volume = _volume_at(recoil, elastance, compartments["volume_scale"])

    windkessel_volume = pressures.windkessels * anatomy.outlet_compliance
    held = arterial_volume + windkessel_volume.sum(axis=1)
    missing = anatomy.stressed_volume[:, 0] - held - volume.sum(axis=1)
    # The veins take up the rest, all by the same rise in pressure.
    is_vein = ~is_exponential & (records.chamber_channels(network) == records.NO_CHANNEL)
    venous_compliance = (is_vein / elastance).sum(axis=1, keepdims=True)
    rise = missing[:, None] * is_vein / venous_compliance
    return LoopState(
        volume=volume + rise / elastance,
        pressure=recoil + rise + outside_pressure,
    )


def _volume_at(recoil: Array, elastance: Array, scale: Array) -> Array:
    """The inverse of `heart.elastic_pressure`, with the heart relaxed."""
    recoil_when_empty = np.where(scale > 0, elastance * scale, 1.0)
    logarithmic = scale * np.log(recoil / recoil_when_empty)
    return np.where(scale > 0, logarithmic, recoil / elastance)
