"""The laws of an outlet: the three-element Windkessel, or a reflection coefficient in its place.

    P = P_c + R1 Q
    C P_c' = Q - Q_out
    L Q_out' = P_c - R2 Q_out - P_drain

    P, Q    static pressure [mmHg] and flow [mL/s] at the vessel's end
    P_c     pressure across the compliance C [mL/mmHg]
    R1, R2  proximal and distal resistance [mmHg s/mL]
    L       inertance in series with R2 [mmHg s^2/mL]; zero in an open network

Westerhof, Lankhaar and Westerhof (2009), doi:10.1007/s11517-008-0359-2, review the model.
"""

import numpy as np

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes
from hemosim.physics import tube_law

MAX_PROXIMAL_SHARE = 0.95  # our choice; keeps R2 positive when the total falls below the impedance
# An open end (-1) has no resistance and a shut one (1) no conductance. Both are divided by.
REFLECTION_RANGE = (-1 + 1e-9, 1 - 1e-12)


def proximal_resistance(
    total: np.ndarray,
    unscaled_total: np.ndarray,
    share: np.ndarray,
    compliance: np.ndarray,
    impedance: np.ndarray,
) -> np.ndarray:
    """R1 of Windkessels whose R1 + R2 is `total`.

    It is `share` of `unscaled_total`. Where `share` is NaN it is the vessel's `impedance`, which
    lets short waves leave unreflected.
    """
    proximal = np.where(np.isnan(share), impedance, share * unscaled_total)
    largest = np.fmax(share, MAX_PROXIMAL_SHARE) * total
    proximal = np.minimum(proximal, largest)
    # Without a compliance between them, R1 and R2 are one resistor.
    return np.where(compliance > 0, proximal, total)


def small_wave_resistance(impedance: np.ndarray, reflection: np.ndarray) -> np.ndarray:
    """R = Z0 (1 + Rt) / (1 - Rt), which reflects the share Rt of a small wave's pressure."""
    reflection = np.clip(reflection, *REFLECTION_RANGE)
    return impedance * (1 + reflection) / (1 - reflection)


@inline
def large_wave_resistance(
    resistance: Lanes, excess_head: Lanes, rest_dynamic_pressure: Lanes, inverse_stiffness: Lanes
) -> Lanes:
    """(P - P0) / Q at which the incoming Riemann invariant is -Rt times the outgoing one.

    The invariants are U +- 4 (c - c0), which gives R (sqrt(z) + 1) / (2 z^2) at z = r / r0.

    resistance             R, from `small_wave_resistance`
    excess_head            P + rho U^2/2 - P0
    rest_dynamic_pressure  rho Q^2 / (2 A0^2)
    """
    # z needs the static pressure, which needs z. One pass from the total pressure stands for both.
    z = 1.0 + tube_law.strain(excess_head, inverse_stiffness)
    dynamic_pressure = rest_dynamic_pressure / (z * z * z * z)
    z = 1.0 + tube_law.strain(excess_head - dynamic_pressure, inverse_stiffness)
    return resistance * (np.sqrt(z) + 1.0) / (2.0 * z * z)


@inline
def pressure_rate(inflow: Lanes, outflow: Lanes, compliance: float) -> Lanes:
    """P_c' [mmHg/s]."""
    return (inflow - outflow) * (1.0 / compliance)


@inline
def outflow_rate(
    pressure: Lanes, distal: Lanes, outflow: Lanes, drain_pressure: Lanes, inertance: float
) -> Lanes:
    """Q_out' [mL/s^2], where `pressure` is P_c."""
    return (pressure - distal * outflow - drain_pressure) * (1.0 / inertance)


def fastest_rate(
    upstream: np.ndarray, distal: np.ndarray, compliance: np.ndarray, inertance: np.ndarray
) -> np.ndarray:
    """An estimate of the fastest decay [1/s]: the sum of the rates of filling and of draining.

    `upstream` is R1 plus the vessel's impedance. A plain resistor has no state, and a rate of 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        draining = np.where(inertance > 0, distal / inertance, 1 / (distal * compliance))
        filling = 1 / (upstream * compliance)
        return np.where(compliance > 0, draining + filling, 0.0)
