"""The discretisation error of waveforms, from two runs of which one has twice the resolution."""

import numpy as np

from hemosim.anatomy import Anatomy
from hemosim.network import Array
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Solution

# A scheme of order p leaves 1 / (2^p - 1) of the difference between the runs (Richardson). The
# sharp features of flows converge at nearer first order than second: on ADAN56, p = 2 gives 1.4 %
# for a true 2.4 %.
PRESSURE_ORDER = 2
FLOW_ORDER = 1
# A steady pressure has no pulse to compare with, so it is given a weak one: a body's RMS pulse is
# 10 to 20 % of its mean pressure.
LEAST_PULSE_SHARE = 0.05
# Two runs cannot agree more closely than each is periodic, so the tolerance is 1 % of a pulse at most.
LEAST_PULSE_IN_TOLERANCES = 100
# Blood that is this slow, against the fastest in the network, stands still but for rounding.
STAGNANT_SHARE = 0.01
TINY = 1e-6  # mmHg or mL/s, for a network at rest


def resampled(trace: Array, time: Array, new_time: Array) -> Array:
    """A trace (time, vessel) at other times, by linear interpolation."""
    return np.column_stack([np.interp(new_time, time, values) for values in trace.T])


def error_percent(
    anatomy: Anatomy, coarse: Solution, fine: Solution, resolution: Resolution
) -> float:
    """The largest RMS error in `fine`: of a pressure as a share of the network's largest RMS pulse,
    or of a flow as a share of that vessel's own peak. `resolution` is that of `fine`."""
    dt = np.diff(coarse.time, prepend=0.0)

    def rms(trace: Array) -> Array:
        mean_square = np.average(trace**2, axis=0, weights=dt)
        return np.asarray(np.sqrt(mean_square))

    pressure = resampled(fine.pressure_trace, fine.time, coarse.time)
    largest_pulse = rms(pressure - fine.pressure[0]).max()
    pulse = max(largest_pulse, _least_pulse(anatomy, fine, resolution))
    pressure_error = rms(pressure - coarse.pressure_trace) / (2**PRESSURE_ORDER - 1)

    flow = resampled(fine.flow_trace, fine.time, coarse.time)
    flow_error = rms(flow - coarse.flow_trace) / (2**FLOW_ORDER - 1)
    shares = [pressure_error / pulse, flow_error / _flow_scale(anatomy, fine)]
    return float(100 * np.max(shares))


def _least_pulse(anatomy: Anatomy, run: Solution, resolution: Resolution) -> float:
    inflow = anatomy.network.inflow
    if inflow and inflow.single_pass:  # its wave is all that it is run for, however small
        return TINY
    weak_pulse = LEAST_PULSE_SHARE * float(np.abs(run.pressure).max())
    return max(weak_pulse, LEAST_PULSE_IN_TOLERANCES * resolution.tolerance_mmhg)


def _flow_scale(anatomy: Anatomy, run: Solution) -> Array:
    """Each vessel's peak flow, or where blood stands still the least flow that would count."""
    peak = np.abs(run.flow_trace).max(axis=0)
    (area,), _ = anatomy.wall_at_middles()
    top_velocity = (peak / area).max()
    stagnant = STAGNANT_SHARE * top_velocity * area
    return np.asarray(np.maximum(peak, stagnant) + TINY)
