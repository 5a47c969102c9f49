"""Solving rows of parameters in batches: what every problem does, however it builds an anatomy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import Anatomy
from hemosim.io.named_rows import Rows
from hemosim.network import Array, Network
from hemosim.problems.outputs import Beat, Output
from hemosim.problems.result import Result
from hemosim.schemes import DEFAULT_SCHEME, Scheme, scheme_named
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Probe, Solution
from hemosim.status import Status

DEFAULT_POINTS = 128  # of a wave
# Samples that are set up at once: enough to keep the lanes full, with traces that fit the cache.
MOST_AT_ONCE = 512
FEWEST_AT_ONCE = 64
TRACE_VALUES_AT_ONCE = 2_000_000


class BatchProblem(ABC):
    """Maps a row of parameters to an `Anatomy`, and its periodic state to outputs.

    accept  for some outputs, the range outside which a run is rejected
    points  of each wave
    """

    def __init__(
        self,
        network: Network,
        outputs: Sequence[Output],
        accept: Mapping[Output, tuple[float, float]],
        points: int = DEFAULT_POINTS,
    ) -> None:
        self.network = network
        self.outputs = tuple(outputs)
        self.accept = dict(accept)
        self.points = points

    @abstractmethod
    def as_rows(self, rows: Rows) -> Array:
        """What a caller gave as a (sample, parameter) array, refusing values that are not physical."""

    @abstractmethod
    def anatomy(self, rows: Array) -> Anatomy: ...

    @abstractmethod
    def resolution(self, scheme: str = DEFAULT_SCHEME) -> Resolution:
        """What `solve` uses unless it is given one."""

    @cached_property
    def number_names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.outputs if not output.is_wave)

    @cached_property
    def wave_names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.outputs if output.is_wave)

    @property
    def phase(self) -> Array:
        """Of a wave's points, as shares of the period."""
        return np.arange(self.points) / self.points

    @cached_property
    def _computed(self) -> list[Output]:
        return list(dict.fromkeys([*self.outputs, *self.accept]))

    @cached_property
    def probes(self) -> list[Probe]:
        return list(dict.fromkeys(output.probe for output in self._computed))

    @cached_property
    def _records(self) -> bool:
        return any(output.measure.needs_trace for output in self._computed)

    def solve(
        self,
        rows: Rows,
        scheme: str = DEFAULT_SCHEME,
        resolution: Resolution | None = None,
        threads: int = 1,
    ) -> Result:
        """Run each row to its periodic state, mostly without the GIL.

        `rows` is (n, parameters), or a mapping or DataFrame by name. A row's result does not depend
        on the other rows, or on the number of `threads`.
        """
        solver = scheme_named(scheme)
        checked = self.as_rows(rows)
        resolution = resolution or self.resolution(scheme)
        count = len(checked)
        result = Result(
            outputs=np.empty((count, len(self.number_names))),
            status=np.empty(count, np.uint8),
            beats=np.empty(count, np.int64),
            names=self.number_names,
            waves={name: np.empty((count, self.points)) for name in self.wave_names},
        )
        trace_values = self._records * resolution.steps * len(self.probes)
        size = min(max(TRACE_VALUES_AT_ONCE // max(trace_values, 1), FEWEST_AT_ONCE), MOST_AT_ONCE)
        parts = [slice(first, first + size) for first in range(0, count, size)]

        def fill(part: slice) -> None:
            self._solve_into(result, part, checked[part], solver, resolution)

        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(fill, parts))
        else:
            list(map(fill, parts))
        return result

    def _solve_into(
        self, result: Result, part: slice, rows: Array, solver: Scheme, resolution: Resolution
    ) -> None:
        anatomy = self.anatomy(rows)
        solution = solver.run(anatomy, self.probes, resolution, self._records)
        beats = {
            probe: Beat(anatomy, solution, probe, column)
            for column, probe in enumerate(self.probes)
        }
        with np.errstate(all="ignore"):  # a run that failed may hold anything
            values = {each: each.value(beats[each.probe], self.points) for each in self._computed}
        unsettled = ~(solution.change <= resolution.tolerance_mmhg)
        for output in self.outputs:
            values[output][unsettled] = np.nan
            result[output.name][part] = values[output]
        result.status[part] = self._status(solution, resolution, values)
        result.beats[part] = solution.beats

    def _status(
        self, solution: Solution, resolution: Resolution, values: Mapping[Output, Array]
    ) -> NDArray[np.uint8]:
        status = solution.status(resolution.tolerance_mmhg)
        if self.network.inflow:  # where outlets have unequal pressures, one may well flow backwards
            status[status == Status.REVERSED_OUTLET] = Status.OK
        # A pulsatility index has no value where nothing flows.
        for output in filter(lambda each: each.measure.needs_trace, self.outputs):
            finite = np.isfinite(values[output]).reshape(len(status), -1).all(axis=1)
            status[(status == Status.OK) & ~finite] = Status.NOT_FINITE
        status[(status == Status.OK) & ~self.accepts(values, len(status))] = Status.NOT_ACCEPTED
        return status

    def accepts(self, values: Mapping[Output, Array], count: int) -> NDArray[np.bool_]:
        """Which of `count` runs lie within every range of `accept`."""
        accepted = np.ones(count, bool)
        for output, (low, high) in self.accept.items():
            inside = (low <= values[output]) & (values[output] <= high)
            accepted &= inside.all(axis=tuple(range(1, inside.ndim)))
        return accepted
