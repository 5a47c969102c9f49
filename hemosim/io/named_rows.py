"""Rows of values that carry names, in a mapping, data frame or the like, put in an expected order.

Containers are known by their attributes, so that none of their libraries has to be imported.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemosim.errors import InputError, suggestion

# Plain rows, or columns by name. Data frames and the like count as plain to a type checker.
Rows = ArrayLike | Mapping[str, ArrayLike]

NAMES_SHOWN = 3  # for each kind of fault


def in_order(values: Any, expected: Sequence[str], label: str, names_in: str = "") -> Any:
    """`values` with their last axis in the order of `expected`. Unnamed ones are left as they are.

    Messages begin with `label`, such as "inputs". `names_in` is where a user finds the names.
    """
    if isinstance(values, list | tuple):  # one row, or rows that may each have names
        return [
            row if isinstance(row, list | float) else in_order(row, expected, label, names_in)
            for row in values
        ]
    if _is_data_array(values):
        # The labelled axis need not be the last.
        for axis in values.dims:
            names = values[axis].values.tolist()
            if set(names) & set(expected):
                _check_names(names, expected, label, names_in)
                order = [names.index(name) for name in expected]
                return values.transpose(..., axis).values[..., order]
        return values
    names = column_names(values)
    if not any(isinstance(name, str) for name in names):  # pandas numbers unnamed columns
        return values
    _check_names(names, expected, label, names_in)
    columns = [np.asarray(values[name], float) for name in expected]
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def as_array(
    rows: Rows, expected: Sequence[str], label: str, names_in: str, copy: bool | None = True
) -> NDArray[np.float64]:
    """`in_order`, as numbers in at least two dimensions. `copy` is NumPy's."""
    try:
        return np.array(in_order(rows, expected, label, names_in), float, ndmin=2, copy=copy)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{label}: not an array of numbers: {error}") from None


def names_of(rows: Any) -> list[Hashable]:
    """All the labels that `in_order` would look at. In a list, those of the first row."""
    if isinstance(rows, list | tuple):
        return names_of(rows[0]) if rows else []
    if _is_data_array(rows):
        return [name for axis in rows.dims for name in rows[axis].values.tolist()]
    return column_names(rows)


def _is_data_array(values: object) -> bool:
    """xarray's Dataset has the same attributes as its DataArray, but is a mapping."""
    return hasattr(values, "coords") and hasattr(values, "dims") and not isinstance(values, Mapping)


def column_names(values: object) -> list[Hashable]:
    """Of a mapping, a series, a data frame, an Arrow table or a structured array."""
    if hasattr(values, "keys"):
        return list(values.keys())
    for attribute in ("column_names", "columns"):
        if hasattr(values, attribute):
            return list(getattr(values, attribute))
    dtype = getattr(values, "dtype", None)
    return list(getattr(dtype, "names", None) or ())


def _check_names(names: list[Hashable], expected: Sequence[str], label: str, names_in: str) -> None:
    missing = [name for name in expected if name not in names]
    unknown = [str(name) for name in names if name not in expected]
    faults = {
        "unknown": [name + suggestion(name, missing) for name in unknown],
        "missing": missing,
        "given twice": [str(name) for name, count in Counter(names).items() if count > 1],
    }
    clauses = [f"{fault}: {_first_few(found)}" for fault, found in faults.items() if found]
    if clauses:
        where = f"in {names_in}" if names_in else f"of the {label}"
        raise InputError(
            f"{label}: {'; '.join(clauses)}. "
            f"Use the names {where}, or pass a plain array in their order"
        )


def _first_few(names: list[str]) -> str:
    more = " and more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
