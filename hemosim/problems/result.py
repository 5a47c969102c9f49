"""The outputs of a batch of runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import suggestion
from hemosim.network import Array
from hemosim.status import Status


@dataclass(frozen=True, eq=False)
class Result(Mapping[str, Array]):
    """`result[name]` is (n,) for a number, and (n, points) for a wave.

    outputs  the numbers as (n, len(names)). They and the waves are NaN where a run did not reach
             a periodic state
    status   (n,), a `Status` for each run
    beats    (n,), what each run took
    """

    outputs: Array
    status: NDArray[np.uint8]
    beats: NDArray[np.int64]
    names: tuple[str, ...]
    waves: dict[str, Array]

    @property
    def reasons(self) -> dict[int, str]:
        """By row, why a run is not OK."""
        return {int(row): Status(self.status[row]).label for row in np.flatnonzero(self.status)}

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    def __getitem__(self, name: str) -> Array:
        if name in self.waves:
            return self.waves[name]
        if name not in self._columns:
            raise KeyError(f"{name} is not among the outputs{suggestion(str(name), self)}")
        return self.outputs[:, self._columns[name]]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.names, *self.waves])

    def __len__(self) -> int:
        return len(self.names) + len(self.waves)
