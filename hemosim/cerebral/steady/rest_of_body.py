"""The rest of the body as the head sees it, fitted to a few runs of the full model.

Each quantity is a polynomial in age and in `load` = scale / (1 + scale), in which the arterial
pressure is nearly linear.
"""

from itertools import product

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from hemosim import units
from hemosim.cerebral import circulation, variables
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes

# With Q the flow to the head: P_arm = PRESSURE - RESISTANCE Q, P_drain = DRAIN + DRAIN_RESISTANCE
# Q.
# EXTERNAL_CAROTID is the conductance of one, and the aorta stands ARM_DROP above the arm.
PRESSURE, RESISTANCE, DRAIN, DRAIN_RESISTANCE, EXTERNAL_CAROTID, ARM_DROP = range(6)
DEGREES = (4, 2)
SHAPE = (6, DEGREES[0] + 1, DEGREES[1] + 1)


@inline
def centred(load: Lanes, age: Lanes) -> tuple[Lanes, Lanes]:
    return 3.0 * (load - 0.5), (age - 60.0) * (1 / 40)


@inline
def evaluate(surroundings: Array, quantity: int, load: Lanes, age: Lanes) -> Lanes:
    x, y = centred(load, age)
    total = 0.0 * x
    for i in range(DEGREES[0], -1, -1):
        factors = surroundings[quantity, i]
        total = total * x + (factors[0] + y * (factors[1] + y * factors[2]))
    return total


def fit(network: Network) -> Array:
    """Coefficients as (quantity, power of load, power of age)."""
    grid = product(np.linspace(0.2, 0.85, 8), np.linspace(18, 100, 4), (0.5, 1.0, 3.0))
    load, age, outlet_scale = np.array(list(grid)).T
    inputs = np.tile(variables.typical_inputs(), (len(load), 1))
    inputs[:, variables.SCALE], inputs[:, variables.AGE] = load / (1 - load), age
    inputs[:, variables.RESISTANCES] *= outlet_scale[:, None]
    for gauge in ("r_cca", "r_p2"):  # wide and short, they read the pressures at their ends
        inputs[:, variables.INPUTS.index(f"{gauge}.diameter_mm")] = 10.0
        inputs[:, variables.INPUTS.index(f"{gauge}.length_mm")] = 10.0
    outputs = circulation.solve(inputs, network).outputs
    if not np.isfinite(outputs).all():
        raise InputError(
            f"{network.source}: typical patients reach no periodic state in this network"
        )

    def flow(*arteries: str) -> Array:
        return (
            np.sum([outputs[:, variables.flow_of(artery)] for artery in arteries], axis=0)
            * units.ML_MIN
        )

    head = flow("r_cca", "l_cca", "r_va", "l_va")
    external = (flow("r_cca", "l_cca") - flow("r_ica1", "l_ica1")) / 2
    outlet = inputs[:, variables.INPUTS.index("r_p2.resistance")]
    drain = outputs[:, variables.pressure_of("r_p2")] - outlet * flow("r_p2")
    x, y = centred(load, age)
    terms = polyvander2d(x, y, DEGREES)
    with_flow = np.hstack([terms, terms * head[:, None]])
    arm = np.linalg.lstsq(with_flow, outputs[:, variables.ARM])[0].reshape(2, -1) * [[1], [-1]]
    beyond = np.linalg.lstsq(with_flow, drain)[0].reshape(2, -1)
    aorta = outputs[:, variables.pressure_of("r_cca")]
    rest = np.linalg.lstsq(
        terms, np.column_stack([external / (aorta - drain), aorta - outputs[:, variables.ARM]])
    )[0]
    return np.vstack([arm, beyond, rest.T]).reshape(SHAPE)
