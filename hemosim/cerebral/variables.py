"""The 60 inputs and 45 outputs of the cerebral model: names, positions and ranges.

They are those of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemosim import units
from hemosim.errors import InputError
from hemosim.io import named_rows

Array = NDArray[np.float64]
Inputs = ArrayLike | Mapping[str, ArrayLike]

# Typical sizes with their usual range, the ranges of Table 2 of Yuhn et al. (2022), and our wider ones.
SIZES = np.genfromtxt(
    Path(__file__).parents[1] / "data" / "arteries.csv",
    delimiter=",",
    names=True,
    dtype=None,
    encoding="utf-8",
)
ARTERIES: list[str] = SIZES["artery"].tolist()
OUTLETS = ["r_a2", "l_a2", "r_mca", "l_mca", "r_p2", "l_p2"]
SIDES = ["right", "left"]
CAROTIDS = ["r_ica1", "l_ica1"]
STENOSIS_FIELDS = ["viscous_resistance", "distal_mm", "ratio_percent", "kt"]
ABSENT_MM = 0.1  # the diameter that stands for an absent artery, as in the paper

INPUTS = [
    *(f"{artery}.diameter_mm" for artery in ARTERIES),
    *(f"{artery}.length_mm" for artery in ARTERIES),
    *(f"{outlet}.resistance" for outlet in OUTLETS),
    *(f"{side}.{field}" for side in SIDES for field in STENOSIS_FIELDS),
    "resistance_scale",
    "age",
]
OUTPUTS = [
    *(f"{artery}.flow_ml_min" for artery in ARTERIES),
    *(f"{artery}.pressure_mmhg" for artery in [*ARTERIES, "arm"]),
]
VISCOSITY = 0.0047 * units.PA  # of our network's blood, for work that comes before any network

# Positions among the inputs.
DIAMETERS = slice(0, 22)
LENGTHS = slice(22, 44)
RESISTANCES = slice(44, 50)  # mmHg s/mL
STENOSES = slice(50, 58)
SCALE = 58  # of every outlet's resistance outside the circle of Willis
AGE = 59
CAROTID_DIAMETERS = [ARTERIES.index(name) for name in CAROTIDS]

# Each of STENOSIS_FIELDS, for the right side and then the left.
VISCOUS = slice(50, 58, 4)
DISTAL = slice(51, 58, 4)
RATIO = slice(52, 58, 4)
KT = slice(53, 58, 4)

# Positions among the outputs.
FLOWS = slice(0, 22)
PRESSURES = slice(22, 45)
ARM = 44
OUTLET_FLOWS = [ARTERIES.index(name) for name in OUTLETS]

# Of the flow to the brain: ACA 12 %, MCA 21 % and PCA 8 % a side (Zarrinkoob et al. 2015).
OUTLET_SHARES = np.array([12, 12, 21, 21, 8, 8]) / 82
# Of the six outlets in parallel [mmHg s/mL]. A chosen figure: 64 mmHg drives 12 mL/s through it.
TYPICAL_BRAIN_RESISTANCE = 5.3

# An input has a physical meaning if _LOWEST <= value < _TOO_HIGH.
_LOWEST = np.full(len(INPUTS), np.finfo(float).tiny)
_LOWEST[VISCOUS] = _LOWEST[RATIO] = _LOWEST[KT] = 0.0  # as in an intact carotid
_TOO_HIGH = np.full(len(INPUTS), np.inf)
_TOO_HIGH[RATIO] = 100.0
_ROWS_PER_CHECK = 4096  # so that they fit the CPU's cache


def flow_of(artery: str) -> int:
    return ARTERIES.index(artery)


def pressure_of(artery: str) -> int:
    return PRESSURES.start + ARTERIES.index(artery)


def typical_inputs() -> Array:
    """A 25-year-old with a complete circle of typical sizes, and no stenosis."""
    inputs = np.zeros((1, len(INPUTS)))
    inputs[:, DIAMETERS] = SIZES["diameter_mm"]
    inputs[:, LENGTHS] = SIZES["length_mm"]
    inputs[:, RESISTANCES] = TYPICAL_BRAIN_RESISTANCE / OUTLET_SHARES
    inputs[:, SCALE] = 1.0
    inputs[:, AGE] = 25.0
    make_intact(inputs, True)
    return inputs[0]


def as_inputs(inputs: Inputs) -> Array:
    """`inputs` as an (n, 60) array, refusing values that have no physical meaning."""
    try:
        ordered = named_rows.in_order(inputs, INPUTS, "inputs", names_in="hemosim.INPUTS")
        array = np.ascontiguousarray(np.atleast_2d(ordered), float)
    except InputError:  # a ValueError too, whose message is already the right one
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"inputs: not an array of numbers: {error}") from None
    if array.ndim != 2 or array.shape[1] != len(INPUTS):
        raise InputError(f"inputs: expected shape (n, {len(INPUTS)}), not {array.shape}")
    _check_ranges(array)
    return array


def _check_ranges(inputs: Array) -> None:
    for first in range(0, len(inputs), _ROWS_PER_CHECK):
        rows = inputs[first : first + _ROWS_PER_CHECK]
        valid = (rows >= _LOWEST) & (rows < _TOO_HIGH)
        if valid.all():
            continue
        row, column = np.argwhere(~valid)[0]
        lower = "above 0" if _LOWEST[column] else "at least 0"
        upper = "below 100" if _TOO_HIGH[column] == 100 else "finite"
        raise InputError(
            f"inputs: row {first + row}, {INPUTS[column]}: "
            f"{rows[row, column]:g} must be {lower} and {upper}"
        )


def intact(inputs: Array) -> NDArray[np.bool_]:
    """Which carotids have no stenosis, as (n, side)."""
    return (inputs[:, VISCOUS] == 0) & (inputs[:, RATIO] == 0)


def make_intact(inputs: Array, sides: bool | Sequence[bool] | NDArray[np.bool_]) -> None:
    """Remove the stenoses where `sides`, which broadcasts to (n, side), is true."""
    where = np.asarray(sides)
    for field in (VISCOUS, RATIO, KT):
        np.copyto(inputs[:, field], 0.0, where=where)
    np.copyto(inputs[:, DISTAL], inputs[:, CAROTID_DIAMETERS], where=where)
