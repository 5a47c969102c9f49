"""The 60 inputs and 45 outputs of the cerebral model: names, positions and ranges."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemosim.errors import InputError, suggestion

Array = NDArray[np.float64]
Inputs = ArrayLike | Mapping[str, ArrayLike]

# Typical sizes with their spread, the ranges of Table 2 of Yuhn et al. (2022), and our wider ones.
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
ABSENT_MM = 0.1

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

DIAMETERS, LENGTHS, RESISTANCES, STENOSES = (
    slice(0, 22),
    slice(22, 44),
    slice(44, 50),
    slice(50, 58),
)
VISCOUS, DISTAL, RATIO, KT = (slice(50 + i, 58, 4) for i in range(4))  # each: right, left
SCALE, AGE = 58, 59
CAROTID_DIAMETERS = [ARTERIES.index(name) for name in CAROTIDS]
FLOWS, PRESSURES, ARM = slice(0, 22), slice(22, 45), 44
OUTLET_FLOWS = [ARTERIES.index(name) for name in OUTLETS]

# Of the flow to the brain: ACA 12 %, MCA 21 % and PCA 8 % a side (Zarrinkoob et al. 2015).
OUTLET_SHARES = np.array([12, 12, 21, 21, 8, 8]) / 82


def flow_of(artery: str) -> int:
    return ARTERIES.index(artery)


def pressure_of(artery: str) -> int:
    return PRESSURES.start + ARTERIES.index(artery)


def typical_inputs() -> Array:
    """A 25-year-old with a complete circle of typical sizes, and no stenosis."""
    inputs = np.zeros((1, len(INPUTS)))
    inputs[:, DIAMETERS], inputs[:, LENGTHS] = SIZES["diameter_mm"], SIZES["length_mm"]
    inputs[:, RESISTANCES] = 5.3 / OUTLET_SHARES
    inputs[:, [SCALE, AGE]] = 1.0, 25.0
    make_intact(inputs, True)
    return inputs[0]


def _in_order(inputs: Any) -> Any:
    """Values that carry names are put in the order of `INPUTS`. Others are left as they are."""
    if isinstance(inputs, list | tuple):  # one row, or rows that may each have names
        return [row if isinstance(row, list | float) else _in_order(row) for row in inputs]
    if hasattr(inputs, "coords") and hasattr(inputs, "dims") and not isinstance(inputs, Mapping):
        return _data_array_in_order(inputs)
    names = _names(inputs)
    if not any(isinstance(name, str) for name in names):  # pandas numbers unnamed columns
        return inputs
    _check_names(names)
    columns = [np.asarray(inputs[name], float) for name in INPUTS]
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def _names(inputs: Any) -> list[Any]:
    """Of a mapping, a series, a data frame, an Arrow table or a structured array."""
    if hasattr(inputs, "keys"):
        return list(inputs.keys())
    for attribute in ("column_names", "columns"):
        if hasattr(inputs, attribute):
            return list(getattr(inputs, attribute))
    return list(getattr(getattr(inputs, "dtype", None), "names", None) or ())


def _data_array_in_order(inputs: Any) -> Any:
    """xarray labels an axis, as in our data sets, and that axis need not be the last."""
    for axis in inputs.dims:
        names = inputs[axis].values.tolist()
        if set(names) & set(INPUTS):
            _check_names(names)
            return inputs.transpose(..., axis).values[..., [names.index(name) for name in INPUTS]]
    return inputs


def _check_names(names: list[Any]) -> None:
    missing = [name for name in INPUTS if name not in names]
    faults = {
        "unknown": [f"{n}{suggestion(str(n), missing)}" for n in names if n not in INPUTS],
        "missing": missing,
        "given twice": [name for name, count in Counter(names).items() if count > 1],
    }
    listed = [
        f"{fault}: {', '.join(found[:3])}{' and more' * (len(found) > 3)}"
        for fault, found in faults.items()
        if found
    ]
    if listed:
        raise InputError(
            f"inputs: {'; '.join(listed)}. Use the names in hemosim.INPUTS, or pass a plain array "
            "in their order"
        )


def as_inputs(inputs: Inputs) -> Array:
    """`inputs` as an (n, 60) array, refusing values that have no physical meaning."""
    try:
        array = np.ascontiguousarray(np.atleast_2d(_in_order(inputs)), float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"inputs: not an array of numbers: {error}") from None
    if array.ndim != 2 or array.shape[1] != len(INPUTS):
        raise InputError(f"inputs: expected shape (n, {len(INPUTS)}), not {array.shape}")
    for first in range(0, len(array), 4096):  # in parts that fit the cache
        part = array[first : first + 4096]
        if (good := (part >= _LEAST) & (part < _BEYOND)).all():
            continue
        sample, index = np.argwhere(~good)[0] + (first, 0)
        rule = "above 0" if _LEAST[index] else "at least 0"
        rule += " and below 100" if _BEYOND[index] == 100 else " and finite"
        raise InputError(
            f"inputs: row {sample}, {INPUTS[index]}: {array[sample, index]:g} must be {rule}"
        )
    return array


_LEAST, _BEYOND = np.full(len(INPUTS), np.finfo(float).tiny), np.full(len(INPUTS), np.inf)
_LEAST[VISCOUS] = _LEAST[RATIO] = _LEAST[KT] = 0.0
_BEYOND[RATIO] = 100.0


def intact(inputs: Array) -> NDArray[np.bool_]:
    """Which carotids have no stenosis, as (n, side)."""
    return (inputs[:, VISCOUS] == 0) & (inputs[:, RATIO] == 0)


def make_intact(inputs: Array, sides: Any) -> None:
    """Remove the stenoses where `sides`, which broadcasts to (n, side), is true."""
    for field in (VISCOUS, RATIO, KT):
        np.copyto(inputs[:, field], 0.0, where=sides)
    np.copyto(inputs[:, DISTAL], inputs[:, CAROTID_DIAMETERS], where=sides)
