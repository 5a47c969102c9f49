"""What drives each sample's flow, tabulated in time: its chambers' elastances, or its inflows."""

import math

import numpy as np

from hemosim.anatomy import Anatomy
from hemosim.network import Array, Loop, Network, column
from hemosim.numerics.workspace import Fields
from hemosim.physics import heart

# A record for each instant and channel, in that order. A channel is a chamber or an inlet.
FORCING = Fields(constants="value")


def time_to_peak(loop: Loop, period: float) -> float:
    """Of the ventricles' contraction, which lengthens with the square root of the period."""
    return loop.ventricle_peak * math.sqrt(period)


def chambers(network: Network) -> list[int]:
    """The compartments that contract, in the order of their channels."""
    compartments = network.loop.compartments if network.loop else ()
    return [index for index, compartment in enumerate(compartments) if compartment.is_chamber]


def channels(network: Network) -> int:
    return len(network.inflow.inlets) if network.inflow else len(chambers(network))


def forcing_at(anatomy: Anatomy, time: Array) -> Array:
    """As (sample, instant, channel), with one row if all samples are alike.

    `time` runs over the network's own period; a sample with another has the same phases.
    """
    if loop := anatomy.network.loop:
        return _elastances(anatomy, loop, time)
    return _inflows(anatomy, time / anatomy.network.period)


def _inflows(anatomy: Anatomy, phase: Array) -> Array:
    """Into the network [mL/s]."""
    assert anatomy.network.inflow
    if (wave := anatomy.inflow_wave) is None:
        inlets = anatomy.network.inflow.inlets
        flows = np.array([[np.interp(phase, inlet.phase, inlet.flow) for inlet in inlets]])
    else:
        points = wave.shape[2]
        before, share = np.divmod(phase * points, 1)
        left = wave[:, :, before.astype(int) % points]
        right = wave[:, :, (before.astype(int) + 1) % points]
        flows = left + share * (right - left)
    return np.asarray((flows * anatomy.inflow_scale[:, :, None]).transpose(0, 2, 1))


def _elastances(anatomy: Anatomy, loop: Loop, time: Array) -> Array:
    """E = E_passive + E_active e(t) of each chamber [mmHg/mL]."""
    period = anatomy.network.period
    peak = time_to_peak(loop, period)
    # A beat that is k times as long has a systole that is sqrt(k) times as long.
    systolic_time = time * np.sqrt(anatomy.period / period)
    ventricle = heart.ventricle_activation(systolic_time, peak, loop.ventricle_relaxation * peak)
    atrium = heart.atrium_activation(
        time, loop.atrium_onset * period, loop.atrium_peak * period, period
    )
    contracting = chambers(anatomy.network)
    is_atrium = column(loop.compartments, "atrium_elastance")[contracting] > 0
    activation = np.where(is_atrium, atrium[None, :, None], ventricle[:, :, None])
    active = anatomy.active_elastance[:, None, contracting] * activation
    return np.asarray(anatomy.elastance[:, None, contracting] + active)
