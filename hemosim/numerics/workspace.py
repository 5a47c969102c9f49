"""Tables of lanes, laid out in one buffer so that a sample can be moved in or out as a column."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.jit import cpu_features

ALIGNMENT = 64  # bytes: a cache line, so that no set of lanes straddles two
# One register wide: wider lanes would spill. The width has no effect on results.
VECTOR_BYTES = 64 if "+avx512f" in cpu_features() else 32
LaneTable = np.ndarray  # of records whose every field is one set of lanes


@dataclass(frozen=True)
class Packing:
    """The precision of the lanes, and how many samples go side by side."""

    dtype: str
    width: int


SINGLE = Packing("float32", VECTOR_BYTES // 4)
DOUBLE = Packing("float64", VECTOR_BYTES // 8)


def packing_for(precision: str, alone: bool) -> Packing:
    """A sample that runs `alone` needs one lane. That is another kernel to compile, so only in double."""
    packing = SINGLE if precision == "single" else DOUBLE
    return Packing(packing.dtype, 1) if alone and packing is DOUBLE else packing


@dataclass(frozen=True)
class Fields:
    """The fields of a table as space-separated names.

    constants  of a sample
    state      what one beat hands to the next
    scratch    anything else
    """

    constants: str = ""
    state: str = ""
    scratch: str = ""

    @property
    def names(self) -> list[str]:
        return f"{self.constants} {self.state} {self.scratch}".split()


VALUES = Fields(scratch="value")


class Workspace:
    """Named tables that share the memory of `flat`, which has a column for each lane."""

    def __init__(self, packing: Packing, tables: Mapping[str, tuple[Fields, int]]) -> None:
        self.packing = packing
        self._layout = dict(tables)
        self._first_row = {}
        rows = 0
        for name, (fields, count) in tables.items():
            self._first_row[name] = rows
            rows += len(fields.names) * count
        size = rows * packing.width * np.dtype(packing.dtype).itemsize
        # NumPy promises no such alignment, so take more and skip to the first aligned byte.
        raw = np.zeros(size + ALIGNMENT, np.uint8)
        offset = -raw.ctypes.data % ALIGNMENT
        aligned = raw[offset : offset + size]
        self.flat = aligned.view(packing.dtype).reshape(-1, packing.width)

    def _view(self, block: np.ndarray, names: list[str]) -> LaneTable:
        lanes = (self.packing.dtype, (self.packing.width,))
        return block.reshape(-1).view([(name, *lanes) for name in names])

    def __getitem__(self, table: str) -> LaneTable:
        fields, count = self._layout[table]
        first = self._first_row[table]
        block = self.flat[first : first + len(fields.names) * count]
        return self._view(block, fields.names)

    @property
    def values(self) -> LaneTable:
        """The whole buffer as one table with the field `value`."""
        return self._view(self.flat, VALUES.names)

    def first_row(self, table: str) -> int:
        return self._first_row[table]

    def rows(self, table: str, field: str) -> NDArray[np.int64]:
        """Where a field lies in `flat`."""
        fields, count = self._layout[table]
        names = fields.names
        first = self._first_row[table] + names.index(field)
        return first + len(names) * np.arange(count)

    def state_fields(self) -> dict[str, NDArray[np.int64]]:
        """All that one beat hands to the next, by `table.field`, and where it lies in `flat`."""
        return {
            f"{table}.{field}": self.rows(table, field)
            for table, (fields, _) in self._layout.items()
            for field in fields.state.split()
        }

    def state_rows(self) -> NDArray[np.int64]:
        return np.sort(np.concatenate(list(self.state_fields().values())))

    def _is_constant(self, key: str) -> bool:
        table, field = key.split(".")
        return field in self._layout[table][0].constants.split()

    def gather(
        self, values: Mapping[str, NDArray[np.float64]], samples: int
    ) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
        """Turn arrays (sample, record), keyed `table.field`, into rows of `flat` and their values.

        A constant with one row for all samples goes into every lane now, and is not returned.
        """
        shared = {
            key for key, block in values.items() if len(block) == 1 and self._is_constant(key)
        }
        with np.errstate(over="ignore"):
            for key in shared:
                self.flat[self.rows(*key.split("."))] = values[key].T
        values = {key: block for key, block in values.items() if key not in shared}
        rows = [self.rows(*key.split(".")) for key in values]
        blocks = [
            np.broadcast_to(block, (samples, len(places)))
            for block, places in zip(values.values(), rows, strict=True)
        ]
        stacked = np.empty((samples, sum(map(len, rows))), self.packing.dtype)
        with np.errstate(over="ignore"):  # such a sample ends as not finite
            np.concatenate(blocks, axis=1, out=stacked, casting="same_kind")
        return np.concatenate(rows), stacked
