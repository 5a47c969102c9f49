"""What drives the flow, tabulated in time: the heart's activation, or the inlets' flows."""

import math
from typing import NamedTuple

import numpy as np

from hemosim.network import Array, Loop, Network
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Record
from hemosim.physics import heart


class Forcing(NamedTuple):
    """Each array has a row for each time."""

    ventricle: Array  # activation, from 0 to 1
    atrium: Array  # likewise
    inflow: Array  # (time, inlet), into the network [mL/s]


def time_to_peak(loop: Loop, period: float) -> float:
    """Of the ventricles' contraction, which lengthens with the square root of the period."""
    return loop.ventricle_peak * math.sqrt(period)


def forcing_at(network: Network, time: Array) -> Forcing:
    """`time` runs from 0 to the period."""
    period = network.period
    if network.inflow:
        phase = time / period
        inlets = network.inflow.inlets
        flows = [np.interp(phase, inlet.phase, inlet.flow) for inlet in inlets]
        return Forcing(
            ventricle=np.zeros_like(time),
            atrium=np.zeros_like(time),
            inflow=np.column_stack(flows),
        )
    loop = network.loop
    assert loop
    peak = time_to_peak(loop, period)
    relaxation = loop.ventricle_relaxation * peak
    atrium_onset = loop.atrium_onset * period
    atrium_peak = loop.atrium_peak * period
    return Forcing(
        ventricle=heart.ventricle_activation(time, peak, relaxation),
        atrium=heart.atrium_activation(time, atrium_onset, atrium_peak, period),
        inflow=np.empty((len(time), 0)),
    )


@inline
def elastance(compartment: Record, forcing: Forcing, instant: int) -> float:
    """E = E_passive + E_ventricle e_ventricle + E_atrium e_atrium at one row of `forcing` [mmHg/mL]."""
    ventricular = compartment.ventricle_elastance * forcing.ventricle[instant]
    atrial = compartment.atrium_elastance * forcing.atrium[instant]
    return compartment.elastance + ventricular + atrial
