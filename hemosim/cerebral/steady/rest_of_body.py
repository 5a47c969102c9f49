"""The rest of the body as the head sees it: polynomials fitted to runs of the full model.

With Q the flow to the head [mL/s] and pressures in mmHg,

    P_arm = PRESSURE - RESISTANCE Q
    P_aorta = P_arm + ARM_DROP
    P_drain = DRAIN + DRAIN_RESISTANCE Q
    Q_external = EXTERNAL_CAROTID (P_aorta - P_drain), in each external carotid

Each quantity in capitals is a polynomial in age and in `load` = scale / (1 + scale), in which the
arterial pressure is nearly linear. The scale is the input `resistance_scale`.
"""

from itertools import product

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from numpy.typing import NDArray

from hemosim import units
from hemosim.cerebral import circulation, variables
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes

PRESSURE, RESISTANCE, DRAIN, DRAIN_RESISTANCE, EXTERNAL_CAROTID, ARM_DROP = range(6)
DEGREES = (4, 2)  # in load and in age; chosen
SHAPE = (6, DEGREES[0] + 1, DEGREES[1] + 1)

# The runs to fit to. They span the clinical design's scales and ages.
LOADS = np.linspace(0.2, 0.85, 8)
AGES = np.linspace(18, 100, 4)
OUTLET_SCALES = (0.5, 1.0, 3.0)  # of the brain's resistances, to vary Q
# An artery this wide and short has next to no drop, so its middle reads the pressure at its ends.
GAUGE_MM = 10.0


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


def fit(network: Network) -> Array:
    """Least-squares coefficients as (quantity, power of load, power of age)."""
    load, age, outlet_scale = np.array(list(product(LOADS, AGES, OUTLET_SCALES))).T
    inputs = _gauged_inputs(load, age, outlet_scale)
    outputs = circulation.solve(inputs, network).outputs
    if not np.isfinite(outputs).all():
        raise InputError(
            f"{network.source}: typical patients reach no periodic state in this network"
        )

    head_flow = _total_flow(outputs, "r_cca", "l_cca", "r_va", "l_va")
    common_flow = _total_flow(outputs, "r_cca", "l_cca")
    internal_flow = _total_flow(outputs, "r_ica1", "l_ica1")
    external_flow = (common_flow - internal_flow) / 2
    outlet_resistance = inputs[:, variables.INPUTS.index("r_p2.resistance")]
    outlet_drop = outlet_resistance * _total_flow(outputs, "r_p2")
    drain = outputs[:, variables.pressure_of("r_p2")] - outlet_drop
    aorta = outputs[:, variables.pressure_of("r_cca")]
    arm = outputs[:, variables.ARM]

    x, y = centred(load, age)
    terms = polyvander2d(x, y, DEGREES)
    terms_with_flow = np.hstack([terms, terms * head_flow[:, None]])
    arm_fit = np.linalg.lstsq(terms_with_flow, arm)[0].reshape(2, -1)
    arm_fit[1] *= -1  # RESISTANCE is the fall with flow
    drain_fit = np.linalg.lstsq(terms_with_flow, drain)[0].reshape(2, -1)
    flow_independent = np.column_stack([external_flow / (aorta - drain), aorta - arm])
    other_fits = np.linalg.lstsq(terms, flow_independent)[0]
    return np.vstack([arm_fit, drain_fit, other_fits.T]).reshape(SHAPE)


def _gauged_inputs(load: Array, age: Array, outlet_scale: Array) -> Array:
    """Typical inputs in which one artery reads the aorta's pressure, and one an outlet's."""
    inputs = np.tile(variables.typical_inputs(), (len(load), 1))
    inputs[:, variables.SCALE] = load / (1 - load)
    inputs[:, variables.AGE] = age
    inputs[:, variables.RESISTANCES] *= outlet_scale[:, None]
    for gauge in ("r_cca", "r_p2"):
        inputs[:, variables.INPUTS.index(f"{gauge}.diameter_mm")] = GAUGE_MM
        inputs[:, variables.INPUTS.index(f"{gauge}.length_mm")] = GAUGE_MM
    return inputs


def _total_flow(outputs: Array, *arteries: str) -> Array:
    """In mL/s."""
    flows = [outputs[:, variables.flow_of(artery)] for artery in arteries]
    return np.sum(flows, axis=0) * units.ML_MIN
