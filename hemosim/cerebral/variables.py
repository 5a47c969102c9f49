"""The inputs and outputs of the cerebral model: names, positions and ranges.

The 60 inputs and 45 outputs are those of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996. A row
may go on with the 30 inputs of `paths`, and its outputs then go on with the flows of the 8 beds.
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

# Each joins the bed or the end of one artery to that of another.
LINKED_PATHS = {
    "r_aca_mca": ("r_a2", "r_mca"),
    "l_aca_mca": ("l_a2", "l_mca"),
    "r_pca_mca": ("r_p2", "r_mca"),
    "l_pca_mca": ("l_p2", "l_mca"),
    "r_ophthalmic": ("r_cca", "r_ica1"),
    "l_ophthalmic": ("l_cca", "l_ica1"),
}
CEREBELLAR_BEDS = ["lower_cerebellum", "upper_cerebellum"]
BEDS = [*OUTLETS, *CEREBELLAR_BEDS]
PATH_INPUTS = [
    *(f"{path}.conductance" for path in [*LINKED_PATHS, *CEREBELLAR_BEDS]),
    *(f"{artery}.lesion_percent" for artery in ARTERIES),
]
BED_OUTPUTS = [f"{bed}.bed_ml_min" for bed in BEDS]
ALL_INPUTS = [*INPUTS, *PATH_INPUTS]
ALL_OUTPUTS = [*OUTPUTS, *BED_OUTPUTS]

VISCOSITY = 0.0047 * units.PA  # of our network's blood, for work that comes before any network

# Positions among the inputs.
DIAMETERS = slice(0, 22)
LENGTHS = slice(22, 44)
RESISTANCES = slice(44, 50)  # mmHg s/mL
STENOSES = slice(50, 58)
SCALE = 58  # of every outlet's resistance outside the circle of Willis
AGE = 59
PAPER_INPUTS = slice(0, 60)
CONDUCTANCES = slice(60, 68)  # mL/(s mmHg)
LEPTOMENINGEAL = slice(60, 64)
OPHTHALMIC = slice(64, 66)
CEREBELLAR = slice(66, 68)
LESIONS = slice(68, 90)  # 100 is an occlusion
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
PAPER_OUTPUTS = slice(0, 45)
BED_FLOWS = slice(45, 53)
OUTLET_FLOWS = [ARTERIES.index(name) for name in OUTLETS]

# Of the flow to the brain: ACA 12 %, MCA 21 % and PCA 8 % a side (Zarrinkoob et al. 2015).
OUTLET_SHARES = np.array([12, 12, 21, 21, 8, 8]) / 82
# Of the six outlets in parallel [mmHg s/mL]. A chosen figure: 64 mmHg drives 12 mL/s through it.
TYPICAL_BRAIN_RESISTANCE = 5.3

# An input has a physical meaning if _LOWEST <= value < _TOO_HIGH.
_LOWEST = np.full(len(ALL_INPUTS), np.finfo(float).tiny)
_LOWEST[VISCOUS] = _LOWEST[RATIO] = _LOWEST[KT] = 0.0  # as in an intact carotid
_LOWEST[CONDUCTANCES] = _LOWEST[LESIONS] = 0.0
_TOO_HIGH = np.full(len(ALL_INPUTS), np.inf)
_TOO_HIGH[RATIO] = 100.0
_TOO_HIGH[LESIONS] = np.nextafter(100.0, np.inf)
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
    """`inputs` as an (n, 60) or (n, 90) array, refusing values that have no physical meaning.

    Among named inputs, a path that is not named is shut.
    """
    named_paths = [str(name) for name in named_rows.names_of(inputs) if name in PATH_INPUTS]
    names = [*INPUTS, *dict.fromkeys(named_paths)]
    array = named_rows.as_array(inputs, names, "inputs", names_in="hemosim.INPUTS", copy=None)
    if named_paths and array.shape[1:] == (len(names),):
        given = array
        array = np.zeros((len(given), len(ALL_INPUTS)))
        array[:, [ALL_INPUTS.index(name) for name in names]] = given
    if array.ndim != 2 or array.shape[1] not in (len(INPUTS), len(ALL_INPUTS)):
        raise InputError(
            f"inputs: expected shape (n, {len(INPUTS)}), not {array.shape}. "
            f"With hemosim.PATH_INPUTS it is (n, {len(ALL_INPUTS)})"
        )
    _check_ranges(array)
    return np.ascontiguousarray(array)


def _check_ranges(inputs: Array) -> None:
    width = inputs.shape[1]
    for first in range(0, len(inputs), _ROWS_PER_CHECK):
        rows = inputs[first : first + _ROWS_PER_CHECK]
        valid = (rows >= _LOWEST[:width]) & (rows < _TOO_HIGH[:width])
        if valid.all():
            continue
        row, column = np.argwhere(~valid)[0]
        lower = "above 0" if _LOWEST[column] else "at least 0"
        upper = "below 100" if _TOO_HIGH[column] == 100 else "finite"
        if column >= LESIONS.start:
            upper = "at most 100"
        raise InputError(
            f"inputs: row {first + row}, {ALL_INPUTS[column]}: "
            f"{rows[row, column]:g} must be {lower} and {upper}"
        )


def has_paths(inputs: Array) -> bool:
    return inputs.shape[1] == len(ALL_INPUTS)


def with_paths(inputs: Array) -> Array:
    """Rows of all 90 inputs. Paths that the rows lack are shut."""
    if has_paths(inputs):
        return inputs
    return np.hstack([inputs, np.zeros((len(inputs), len(PATH_INPUTS)))])


def bed_flow_of(bed: str) -> int:
    return BED_FLOWS.start + BEDS.index(bed)


def intact(inputs: Array) -> NDArray[np.bool_]:
    """Which carotids have no stenosis, as (n, side)."""
    return (inputs[:, VISCOUS] == 0) & (inputs[:, RATIO] == 0)


def make_intact(inputs: Array, sides: bool | Sequence[bool] | NDArray[np.bool_]) -> None:
    """Remove the stenoses where `sides`, which broadcasts to (n, side), is true."""
    where = np.asarray(sides)
    for field in (VISCOUS, RATIO, KT):
        np.copyto(inputs[:, field], 0.0, where=where)
    np.copyto(inputs[:, DISTAL], inputs[:, CAROTID_DIAMETERS], where=where)
