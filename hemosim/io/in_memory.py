"""A table from Python's own objects, so that they are read exactly as a sheet is."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hemosim.errors import InputError
from hemosim.io import tables
from hemosim.io.cells import normal_key
from hemosim.io.sheet import MAX_ROWS, Cell

_MISSING = ("None", "nan", "<NA>", "NaT")  # as Python, NumPy and pandas print a gap
_SEQUENCES = (list, tuple, np.ndarray)

Pairs = list[tuple[str, object]]


def is_frame(source: object) -> bool:
    """Whether it is a pandas DataFrame, which we know without importing pandas."""
    return all(hasattr(source, name) for name in ("columns", "index", "itertuples"))


def table_of(source: Any, place: str) -> tables.Table:
    """From a DataFrame, a mapping, a mapping of columns or a list of mappings. Rows count from 1."""
    headings: dict[str, str] = {}
    rows = []
    for number, pairs in enumerate(_rows(source, place), 1):
        row_place = f"{place}: row {number}"
        if number > MAX_ROWS:
            raise tables.too_many_rows(place)
        cells = {}
        names = tables.numbered([name for name, _ in pairs])
        for name, (_, value) in zip(names, pairs, strict=True):
            key = normal_key(name)
            headings.setdefault(key, name)
            if text := _text(value):
                cells[key] = Cell(text, text)
        if cells:
            rows.append(tables.Row(number, row_place, cells))
    return tables.Table(place, headings, rows, [])


def _rows(source: Any, place: str) -> Iterator[Pairs]:
    if is_frame(source):
        # An index counts as a column if it has a name.
        frame = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
        names = [_heading(name) for name in frame.columns]
        for values in frame.itertuples(index=False, name=None):
            yield list(zip(names, values, strict=True))
    elif isinstance(source, Mapping):
        yield from _mapping_rows(source, place)
    elif isinstance(source, Iterable):
        for number, row in enumerate(source, 1):
            if not isinstance(row, Mapping):
                kind = type(row).__name__
                raise InputError(f"{place}: row {number}: expected a mapping, not {kind}")
            yield _flattened(row)
    else:
        expected = "a path, a mapping, a list of mappings or a DataFrame"
        raise InputError(f"{place}: expected {expected}, not {type(source).__name__}")


def _mapping_rows(source: Mapping, place: str) -> list[Pairs]:
    """One row, unless every value is a list, and so a column."""
    if not all(isinstance(value, _SEQUENCES) for value in source.values()):
        return [_flattened(source)]
    if len({len(column) for column in source.values()}) > 1:
        raise InputError(f"{place}: the columns differ in length")
    names = [_heading(name) for name in source]
    return [list(zip(names, row, strict=True)) for row in zip(*source.values(), strict=True)]


def _heading(name: object) -> str:
    """The levels of a DataFrame's heading are those of a dotted key."""
    levels = name if isinstance(name, tuple) else (name,)
    return ".".join(filter(None, (str(level).strip() for level in levels)))


def _flattened(mapping: Mapping, prefix: str = "") -> Pairs:
    pairs: Pairs = []
    for name, value in mapping.items():
        key = prefix + _heading(name)
        pairs += _flattened(value, f"{key}.") if isinstance(value, Mapping) else [(key, value)]
    return pairs


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, _SEQUENCES):
        return range_text(map(_text, np.ravel(np.asarray(value, dtype=object))))
    # A gap turns a column of whole numbers into floats.
    text = str(value).removesuffix(".0")
    return "" if text in _MISSING else text


def range_text(ends: Iterable[object]) -> str:
    """With a separator that no decimal comma can be taken for."""
    return f"[{'; '.join(map(str, ends))}]"
