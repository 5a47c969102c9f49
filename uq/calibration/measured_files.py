"""Reading measurements from a table: a row for each value, or a column for each wave."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import InputError, listing
from hemosim.io import cells, columns, tables
from hemosim.io.tables import Row, Table
from hemosim.network import Array
from hemosim.problems.outputs import MEASURES, Output
from hemosim.problems.problem import Problem
from uq.calibration import headings
from uq.calibration.headings import AXES, PHASE, SD, Name
from uq.calibration.series import Measurements, Series

EXPECTED = "the columns output, value and sd, or a column for each wave, named as its output is"
# Chosen. Fewer points cannot tell their own noise, or draw a beat.
FEWEST_POINTS = 8
# Chosen. Times beyond these, in periods of the network, are surely in another unit.
FEWEST_BEATS = 0.01
MOST_BEATS = 100
LARGEST_NUMBER = 1e12  # far above any measurement, and its square is still finite
SMALLEST_SD = 1e-12


@dataclass(frozen=True)
class _Column:
    heading: str
    unit: str  # in the heading
    rows: list[Row]
    values: Array  # NaN in a gap
    units: list[str]  # in the cells

    def place(self, index: int) -> str:
        return f"{self.rows[index].place}: column {self.heading}"

    def part(self, indices: list[int], unit: str) -> "_Column":
        """Some rows, which must be in this unit."""
        for index in indices:
            headings.check_unit(self.units[index] or self.unit, unit, self.place(index))
        rows = [self.rows[index] for index in indices]
        return replace(self, rows=rows, values=self.values[indices], units=[unit] * len(rows))

    def refuse(self, wrong: NDArray[np.bool_], cause: str) -> None:
        if wrong.any():
            raise InputError(f"{self.place(int(wrong.argmax()))}: {cause}")


class _Reader:
    """Keeps track of the columns that were used, so that the others can be reported."""

    def __init__(self, table: Table, problem: Problem) -> None:
        self.table = table
        self.problem = problem
        self.notes = list(table.notes)
        self.used: set[str] = set()
        self.keys: dict[str, str] = {}  # the table's key, by the key of the name without its unit
        for key, heading in table.headings.items():
            name = Name.of(heading).key
            if name in self.keys:
                raise InputError(f"{table.place}: column {name} is given twice")
            if not tables.is_set_aside(key):
                self.keys[name] = key
        axes = [name for name in AXES if name in self.keys]
        if len(axes) > 1:
            raise InputError(
                f"{table.place}: has both {' and '.join(axes)}; put # before the one to leave out"
            )
        self.axis = axes[0] if axes else None

    def heading(self, name: str) -> str:
        return self.table.headings[self.keys[name]]

    def texts(self, name: str) -> list[str]:
        self.used.add(self.keys[name])
        texts = [row.text(self.keys[name]) for row in self.table.rows]
        return ["" if cells.is_blank(text) else text for text in texts]

    def numbers(self, name: str) -> _Column:
        """Units are set apart, since they may differ from row to row."""
        texts = self.texts(name)
        numerals = {text: numeral for text in texts if (numeral := cells.numeral(text))}
        bare = {text: replace(numeral, unit="") for text, numeral in numerals.items()}
        commas = columns.has_decimal_commas(self.table, list(self.keys.values()))
        values = columns.as_numbers(self.table, self.keys[name], texts, bare, commas)
        units = [numerals[text].unit if text else "" for text in texts]
        heading = self.heading(name)
        column = _Column(heading, Name.of(heading).unit, self.table.rows, values, units)
        column.refuse(np.abs(values) > LARGEST_NUMBER, "the number is too large")
        return column

    def read(self) -> list[Series]:
        series = self._by_rows() if "output" in self.keys else self._by_columns()
        unused = [text for key, text in self.table.headings.items() if key not in self.used]
        if unused:
            self.notes.append(f"These columns were not used: {listing(unused)}.")
        return series

    def _by_rows(self) -> list[Series]:
        if "value" not in self.keys:
            raise InputError(f"{self.table.place}: has a column output, and no column value")
        units = self.texts("unit") if "unit" in self.keys else [""] * len(self.table.rows)
        groups: dict[Output, list[int]] = defaultdict(list)
        for index, (row, text) in enumerate(
            zip(self.table.rows, self.texts("output"), strict=True)
        ):
            place = f"{row.place}: column {self.heading('output')}"
            if not text:
                raise InputError(f"{place}: is empty")
            output = self._output(text, place)
            headings.check_unit(
                headings.usual_unit(units[index]), output.unit, f"{row.place}: unit"
            )
            groups[output].append(index)
        values = self.numbers("value")
        sd = self.numbers(SD) if SD in self.keys else None
        when = self.numbers(self.axis) if self.axis else None
        return [self._series(output, rows, values, sd, when) for output, rows in groups.items()]

    def _by_columns(self) -> list[Series]:
        waves = self._wave_columns()
        own_sds = self._own_sd_columns(waves)
        sharing = [output for output in waves if output not in own_sds]
        shared_sd = self.numbers(SD) if SD in self.keys and sharing else None
        if shared_sd and len(units := sorted({output.unit for output in sharing})) > 1:
            raise InputError(
                f"{self.table.place}: one column sd cannot serve {' and '.join(units)}; give each "
                f"wave its own, like {sharing[0].name}.sd"
            )
        when = self.numbers(self.axis) if self.axis else None
        if when is None:
            self._check_no_row_is_missing()
        rows = list(range(len(self.table.rows)))
        return [
            self._series(output, rows, values, own_sds.get(output, shared_sd), when)
            for output, values in waves.items()
        ]

    def _output(self, text: str, place: str) -> Output:
        name = Name.of(text)
        output = headings.output_named(name.key, self.problem, place)
        headings.check_unit(name.unit, output.unit, place)
        return output

    def _wave_columns(self) -> dict[Output, _Column]:
        waves = {}
        for name in self.keys:
            if Name.of(name).sd_of or not headings.names_an_output(name, self.problem):
                continue
            place = f"{self.table.place}: column {self.heading(name)}"
            output = self._output(self.heading(name), place)
            if not output.is_wave:
                raise InputError(
                    f"{place}: is one number, not a wave like pressure_wave_mmhg; numbers go in a "
                    "table of output, value and sd"
                )
            if output in waves:
                raise InputError(f"{place}: {output.name} is given twice")
            waves[output] = self.numbers(name)
        if not waves:
            found = listing(self.table.headings.values())
            raise InputError(f"{self.table.place}: has the columns {found}; expected {EXPECTED}")
        return waves

    def _own_sd_columns(self, waves: dict[Output, _Column]) -> dict[Output, _Column]:
        sds = {}
        for name in self.keys:
            wave = Name.of(name).sd_of
            if wave and headings.names_an_output(wave, self.problem):
                place = f"{self.table.place}: column {self.heading(name)}"
                output = self._output(wave, place)
                if output not in waves:
                    raise InputError(f"{place}: there is no column {output.name}")
                if output in sds:
                    raise InputError(f"{place}: the SD of {output.name} is given twice")
                sds[output] = self.numbers(name)
        return sds

    def _check_no_row_is_missing(self) -> None:
        """An empty row among even ones would shift all that follow."""
        spacing = np.diff([row.number for row in self.table.rows])
        if len(set(spacing)) > 1:
            row = self.table.rows[int(spacing.argmax()) + 1]
            raise InputError(f"{row.place}: follows a gap; a wave with gaps needs a column {PHASE}")

    def _series(
        self,
        output: Output,
        rows: list[int],
        values: _Column,
        sd: _Column | None,
        when: _Column | None,
    ) -> Series:
        filled = [index for index in rows if not np.isnan(values.values[index])]
        gaps = sorted(set(rows) - set(filled))
        if gaps and not (filled and output.is_wave and when):
            cause = (
                f"; a wave with gaps needs a column {PHASE}" if filled and output.is_wave else ""
            )
            raise InputError(f"{values.place(gaps[0])}: has no value for {output.name}{cause}")
        if gaps:
            numbers = [self.table.rows[index].number for index in gaps]
            self.notes.append(f"{output.name} has no value in rows {listing(numbers)}.")
        measured = values.part(filled, output.unit)
        series = Series(output, measured.values, self._sd(output, filled, sd))
        if output.is_wave:
            return self._timed(series, filled, when)
        if when:
            times = when.part(filled, AXES[str(self.axis)])
            times.refuse(~np.isnan(times.values), f"must be empty, as {output.name} is no wave")
        if len(filled) > 1:
            self.notes.append(f"{output.name} is given {len(filled)} times; each one counts.")
        return series

    def _sd(self, output: Output, rows: list[int], column: _Column | None) -> Array | None:
        if column is None or np.isnan(column.values[rows]).all():
            if output.is_wave and len(rows) >= FEWEST_POINTS:
                return None
            raise InputError(
                f"{self.table.rows[rows[0]].place}: {output.name} needs its SD in a column sd; only "
                f"a wave of at least {FEWEST_POINTS} points can tell its own noise"
            )
        sd = column.part(rows, output.unit)
        sd.refuse(np.isnan(sd.values), f"is empty; give {output.name} an SD in every row")
        sd.refuse(sd.values < SMALLEST_SD, "must be above 0")
        return sd.values

    def _timed(self, series: Series, rows: list[int], column: _Column | None) -> Series:
        if column is None:
            return self._on_even_grid(series, rows)
        when = column.part(rows, AXES[str(self.axis)])
        when.refuse(np.isnan(when.values), f"is empty, and {series.name} is a wave")
        if self.axis == PHASE:
            when.refuse((when.values < 0) | (when.values > 1), "must lie between 0 and 1")
            return replace(series, phase=when.values)
        time_s = when.values / (1000 if self.axis == "time_ms" else 1)
        beats = np.abs(time_s) / self.problem.network.period
        hint = f"count from the start of a beat, in {AXES[str(self.axis)]}"
        when.refuse(beats > MOST_BEATS, f"is more than {MOST_BEATS} beats from 0; {hint}")
        if len(rows) >= FEWEST_POINTS and beats.max() < FEWEST_BEATS:
            raise InputError(f"{when.place(-1)}: the wave ends almost at once; {hint}")
        return replace(series, time_s=time_s)

    def _on_even_grid(self, series: Series, rows: list[int]) -> Series:
        wanted = f"a column {', '.join(AXES)}"
        if len(rows) < FEWEST_POINTS:
            place = self.table.rows[rows[0]].place
            raise InputError(f"{place}: {series.name} is a wave of few points, and needs {wanted}")
        for name, key in self.keys.items():
            numerals = [cells.numeral(self.table.rows[index].text(key)) for index in rows]
            values = [numeral.value if numeral else np.nan for numeral in numerals]
            if key not in self.used and (np.diff(values) > 0).all():
                raise InputError(
                    f"{self.table.place}: column {self.heading(name)}: rises like a time; name it "
                    f"one of {', '.join(AXES)}, or put # before it to leave it out"
                )
        self.notes.append(
            f"{series.name} has no phase or time, so its {len(rows)} points were taken as one beat, "
            "evenly spaced from phase 0."
        )
        return replace(series, phase=np.arange(len(rows)) / len(rows))


def _table(path: Path, problem: Problem) -> Table:
    """A header with a sound name is preferred; one with only misspelt names gets a better message."""
    vessels = {cells.normal_key(name) for name in problem.network.names}

    def is_sound(keys: list[str]) -> bool:
        names = {Name.of(key).key for key in keys}
        outputs = [re.fullmatch(r"(.*?)(?:@[\d.]+)?\.(\w+)", name) for name in names]
        has_wave = any(each[1] in vessels and each[2] in MEASURES for each in outputs if each)
        is_data = any(map(cells.is_number, keys))
        return {"output", "value"} <= names or (has_wave and not is_data)

    def is_likely(keys: list[str]) -> bool:
        names = [Name.of(key).key for key in keys]
        return not {"output", "value", SD, *AXES}.isdisjoint(names) or any(
            headings.names_an_output(name, problem) for name in names
        )

    def read(is_header: Callable[[list[str]], bool]) -> Table:
        return tables.read_table(path, is_header, EXPECTED)

    try:
        return read(is_sound)
    except tables.NoTable:
        return read(is_likely)


def read_measurements(path: str | Path, problem: Problem) -> Measurements:
    """docs/calibration.md has the forms of table."""
    table = _table(Path(path), problem)
    if not table.rows:
        raise InputError(f"{table.place}: no rows under the header")
    reader = _Reader(table, problem)
    series = reader.read()
    return Measurements(tuple(series), str(path), tuple(reader.notes))
