"""A problem of the user's own: any network, parameters that change it, and outputs."""

import hashlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, ConfigDict

from hemosim import units
from hemosim.anatomy import Anatomy
from hemosim.errors import InputError, listing
from hemosim.formats import load_network
from hemosim.formats.elements import with_elements
from hemosim.io.named_rows import Rows, as_array, column_names
from hemosim.io.schema import Strict, validated
from hemosim.narrowings import narrowing_notes
from hemosim.network import Array, Network
from hemosim.problems import pilot, quantities
from hemosim.problems.batch import DEFAULT_POINTS, BatchProblem
from hemosim.problems.outputs import parse_output
from hemosim.problems.parameters import (
    Parameter,
    ParameterSpec,
    describe_limits,
    limits_of,
    overridden,
    parameter_of,
    without_effect,
)
from hemosim.problems.quantities import Change
from hemosim.schemes import DEFAULT_SCHEME, grid
from hemosim.schemes.resolution import Resolution

DEFAULT_ERROR_PERCENT = 1.0
MIN_POINTS = 8
MAX_POINTS = 4096
OPEN_END = 1e30  # stands for infinity in a range of `accept`; single precision holds it
INFLOW_WAVE = "inflow_wave_ml_min"
PILOT_ROWS = 16  # one pack of the widest lanes
PILOT_SEED = 0

# From the parameters by name, each (n,), to values by pattern.
Derive = Callable[[dict[str, Array]], Mapping[str, ArrayLike]]


def _as_python_spells(end: object) -> object:
    """YAML's infinity is `.inf`."""
    return end.lower().replace(".inf", "inf") if isinstance(end, str) else end


def _finite(end: float) -> float:
    """A problem is described in JSON, which has no infinity."""
    return float(np.clip(end, -OPEN_END, OPEN_END))


_End = Annotated[float, BeforeValidator(_as_python_spells), AfterValidator(_finite)]


class _Accepted(Strict):
    model_config = ConfigDict(allow_inf_nan=True)  # a range may be open at one end

    accept: dict[str, tuple[_End, _End]]


class Problem(BatchProblem):
    """What a problem file holds, and what only a program can give; docs/problems.md has the keys.

    network        a `Network`, or what `load_network` takes; by default our closed loop
    parameters     by name, each like {"scale": "inflow", "uniform": [0.8, 1.2]}
    outputs        like "radial_R@1.0.pressure_wave_mmhg"
    subjects       a table of the parameters' values, as a DataFrame or a mapping of columns
    derive         gives further values to set: (n,), or (n, matches) in the network's order. Under
                   `inflow_wave_ml_min` it may give a beat of inflow as (n, points), from phase 0
    error_percent  the error that the resolution is chosen to meet
    source         names the problem in messages
    """

    def __init__(
        self,
        network: Network | str | Path | Mapping[str, Any] | None = None,
        parameters: Mapping[str, Mapping[str, Any] | ParameterSpec] | None = None,
        outputs: Sequence[str] = (),
        *,
        stenoses: Mapping[str, Any] | None = None,
        links: Mapping[str, Any] | None = None,
        accept: Mapping[str, Sequence[float]] | None = None,
        subjects: Any = None,
        derive: Derive | None = None,
        points: int = DEFAULT_POINTS,
        error_percent: float = DEFAULT_ERROR_PERCENT,
        source: str = "problem",
    ) -> None:
        self.source = source
        self.derive = derive
        self.error_percent = error_percent
        self._resolutions: dict[str, Resolution] = {}
        base = network if isinstance(network, Network) else load_network(network)
        whole = with_elements(base, {"stenoses": stenoses or {}, "links": links or {}}, source)
        faults = _Faults(source)
        outputs = [outputs] if isinstance(outputs, str) else outputs
        parsed = [faults.attempt("", parse_output, name, whole) for name in outputs]
        ranges = {
            faults.attempt("", parse_output, name, whole, "accept"): ends
            for name, ends in validated(_Accepted, {"accept": accept or {}}, source).accept.items()
        }
        columns = _columns_of(subjects, source)
        self.all_parameters: list[Parameter] = [
            faults.attempt(f"parameters.{name}: ", self._parameter, name, spec, whole, columns)
            for name, spec in (parameters or {}).items()
        ]
        faults.raise_any()
        super().__init__(whole, parsed, ranges, points)
        self._check_as_a_whole()
        # For whoever reads the results.
        self.notes = [f"On the network: {note}" for note in (*whole.notes, *narrowing_notes(whole))]
        self.subjects = self._subject_rows(columns) if columns else None
        self.anatomy(self.pilot_rows)  # what `derive` gives is checked before any work too

    def _parameter(
        self, name: str, given: Any, network: Network, columns: Mapping[str, Array]
    ) -> Parameter:
        spec = validated(ParameterSpec, given, "")
        if spec.set is None and spec.scale is None and self.derive is None:
            raise InputError("needs set or scale, with the pattern of what it changes")
        try:
            column = columns[name].astype(float) if name in columns else None
        except ValueError as error:
            raise InputError(f"its column of subjects is not all numbers: {error}") from None
        return parameter_of(name, spec, network, column)

    def _check_as_a_whole(self) -> None:
        faults = _Faults(self.source)
        names = [output.name for output in self.outputs]
        if not names:
            faults.add("outputs: at least one is needed")
        if twice := {name for name in names if names.count(name) > 1}:
            faults.add(f"outputs: {listing(sorted(twice))} is given twice")
        if shared := set(names) & set(self.names):
            faults.add(f"parameters: {listing(sorted(shared))} is the name of an output too")
        if not isinstance(self.points, Integral) or not MIN_POINTS <= self.points <= MAX_POINTS:
            faults.add(f"points: must be a whole number from {MIN_POINTS} to {MAX_POINTS}")
        if not 0.001 <= self.error_percent <= 50:
            faults.add(f"error_percent: must be from 0.001 to 50, not {self.error_percent:g}")
        if self.network.inflow and self.network.inflow.single_pass:
            faults.add(f"network: {self.network.source} has cycles: 1, and a problem is periodic")
        for output, (low, high) in self.accept.items():
            if not low < high:
                faults.add(f"accept: {output.name}: expected [lowest, highest]")
        for name, later in overridden(self.all_parameters).items():
            faults.add(f"parameters.{name}: does nothing, since {later} sets the same afterwards")
        faults.raise_any()
        if self.derive is None and self.names:  # a function may use any of them
            for name in without_effect(self.all_parameters, self.network):
                faults.add(f"parameters.{name}: does nothing, since others set all that it changes")
        faults.raise_any()

    def _subject_rows(self, columns: Mapping[str, Array]) -> Array:
        if missing := [name for name in self.names if name not in columns]:
            raise InputError(f"{self.source}: subjects: no column {listing(missing)}")
        given = {
            each.name: columns[each.name] for each in self.all_parameters if each.name in columns
        }
        return self.as_rows(given, f"{self.source}: subjects")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those that are not fixed, in the order of a row's columns."""
        return {each.name: each for each in self.all_parameters if not each.is_fixed}

    @property
    def names(self) -> list[str]:
        return list(self.parameters)

    @property
    def units(self) -> dict[str, str]:
        """Of each parameter and output. That of a parameter for `derive` is not known."""
        units = dict.fromkeys(self.parameters, "")
        for name, parameter in self.parameters.items():
            if parameter.target:
                units[name] = "1" if parameter.scales else parameter.target.quantity.unit_label
        return units | {output.name: output.unit for output in self.outputs}

    @property
    def median_row(self) -> Array:
        """As (1, parameter)."""
        if self.subjects is not None:
            return np.median(self.subjects, axis=0, keepdims=True)
        return self.rows_at(np.full((1, len(self.parameters)), 0.5))

    def rows_at(self, shares: Array) -> Array:
        """From points of the unit cube to rows that have the parameters' distributions."""
        rows = np.empty(shares.shape)
        for column, parameter in enumerate(self.parameters.values()):
            rows[:, column] = parameter.distribution.quantile(shares[:, column])
        return rows

    def sample(self, count: int, seed: int = 0) -> Array:
        """Random rows."""
        return self.rows_at(np.random.default_rng(seed).random((count, len(self.parameters))))

    @cached_property
    def pilot_rows(self) -> Array:
        """A few rows that span the problem: subjects, or else a Latin hypercube."""
        random = np.random.default_rng(PILOT_SEED)
        if self.subjects is not None:
            return self.subjects[random.permutation(len(self.subjects))[:PILOT_ROWS]]
        strata = np.tile(np.arange(PILOT_ROWS)[:, None], len(self.parameters))
        return self.rows_at((random.permuted(strata, axis=0) + 0.5) / PILOT_ROWS)

    def as_rows(self, rows: Rows, label: str = "rows") -> Array:
        """A row may have columns for the fixed parameters too, if they hold their values.

        `label` names the rows in messages.
        """
        every = [each.name for each in self.all_parameters]
        given = set(column_names(rows))
        expected = [name for name in every if name in self.parameters or name in given]
        array = as_array(rows, expected, label, "problem.names")
        names = every if array.shape[-1] == len(every) else expected
        if array.ndim != 2 or array.shape[1] != len(names):
            raise InputError(
                f"{label}: expected shape (n, {len(expected)}), for {listing(expected)}; "
                f"not {array.shape}"
            )
        for parameter in self.all_parameters:
            if parameter.name in names:
                _check_column(parameter, array[:, names.index(parameter.name)], label)
        return array[:, [names.index(name) for name in self.parameters]]

    def anatomy(self, rows: Array) -> Anatomy:
        return replace(self._anatomy(rows), transit_margin=self._transit_margin)

    def _anatomy(self, rows: Array) -> Anatomy:
        values = {each.name: np.full(len(rows), each.ends[0]) for each in self.all_parameters}
        values |= dict(zip(self.parameters, rows.T.copy(), strict=True))
        returned = self.derive(dict(values)) if self.derive else {}
        if not hasattr(returned, "keys"):
            raise InputError(f"{self.source}: derive: must return a dict of values by pattern")
        derived = dict(returned)
        wave = derived.pop(INFLOW_WAVE, None)
        changes = [self._derived(pattern, value, len(rows)) for pattern, value in derived.items()]
        changes += [
            Change(each.target, each.scales, values[each.name][:, None])
            for each in self.all_parameters
            if each.target
        ]
        inflow = None if wave is None else self._inflow_wave(wave, len(rows))
        return quantities.anatomy_with(self.network, changes, len(rows), inflow)

    def _derived(self, pattern: str, value: ArrayLike, count: int) -> Change:
        place = f"{self.source}: derive: "
        faults = _Faults(self.source)
        target = faults.attempt("derive: ", quantities.target_of, pattern, self.network)
        faults.raise_any()
        values = np.asarray(value, float)
        values = values[:, None] if values.ndim == 1 else np.atleast_2d(values)
        if (
            values.ndim > 2
            or len(values) not in (1, count)
            or values.shape[1] not in (1, len(target.indices))
        ):
            raise InputError(
                f"{place}{pattern}: expected shape ({count},) or ({count}, {len(target.indices)}), "
                f"not {np.shape(value)}"
            )
        # What cannot be set, a stiffness, is given as a factor.
        scales = not target.quantity.settable
        low, high = limits = limits_of(target, scales, self.network)
        if (wrong := values[~((low <= values) & (values <= high))]).size:
            rule = describe_limits(pattern, scales, limits)
            raise InputError(f"{place}{wrong[0]:.4g} is not physical: {rule}")
        return Change(target, scales, values)

    def _inflow_wave(self, wave: ArrayLike, count: int) -> Array:
        """As (sample, inlet, point), in mL/s."""
        inlets = len(self.network.inflow.inlets) if self.network.inflow else 0
        flows = np.asarray(wave, float) * units.ML_MIN
        flows = flows[:, None] if flows.ndim == 2 else flows
        if flows.ndim != 3 or flows.shape[:2] != (count, inlets) or not np.isfinite(flows).all():
            raise InputError(
                f"{self.source}: derive: {INFLOW_WAVE}: expected finite flows of shape "
                f"({count}, {inlets} inlets, points), not {np.shape(wave)}"
            )
        return flows

    @cached_property
    def _transit_margin(self) -> tuple[float, ...]:
        """Cells are counted for the slowest waves of the problem, so that all samples share a grid."""
        rows = self.pilot_rows
        if self.derive is None and self.subjects is None:
            # Each parameter at either end, with the others at a pilot row's values.
            ends = np.array([each.ends for each in self.parameters.values()]).reshape(-1, 2)
            at_an_end = np.repeat(np.eye(len(ends), dtype=bool), 2, axis=0)
            middle = np.median(rows, axis=0)
            rows = np.vstack([rows, np.where(at_an_end, ends.reshape(-1, 1), middle)])
        return grid.transit_margin(self._anatomy(rows))

    def resolution(self, scheme: str = DEFAULT_SCHEME) -> Resolution:
        """The cheapest that meets `error_percent` on the pilot rows. It is found on first use."""
        with _choosing:
            if scheme not in self._resolutions:
                self._resolutions[scheme] = pilot.choose(
                    self, self.pilot_rows, scheme, self.error_percent, self.source
                )
            return self._resolutions[scheme]

    def describe(self) -> dict[str, Any]:
        """All that decides the outputs of a row, and the rows that are drawn, as plain data."""
        description = {
            "network": self.network.fingerprint,
            "parameters": [
                [each.name, each.spec.model_dump(mode="json", exclude_none=True), list(each.ends)]
                for each in self.all_parameters
            ],
            "outputs": [output.name for output in self.outputs],
            "accept": {output.name: list(ends) for output, ends in self.accept.items()},
            "points": self.points,
            "error_percent": self.error_percent,
        }
        if self.derive:  # a function is known by what it gives, to six digits
            fields = vars(self._anatomy(self.pilot_rows)).values()
            sums = [f"{_weighted_sum(x):.6g}" for x in fields if isinstance(x, np.ndarray)]
            description["derived"] = _digest(sums)
        return description

    @cached_property
    def fingerprint(self) -> str:
        return _digest(self.describe())


_choosing = threading.RLock()  # threads that solve at once wait for one pilot


def _digest(plain: object) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def _weighted_sum(values: Array) -> float:
    """With weights that are random but always the same, so that another shape or order changes it."""
    weights = np.random.default_rng(0).random(values.shape)
    return float(np.nansum(np.abs(values) * weights))


def _columns_of(subjects: Any, source: str) -> dict[str, Array]:
    if subjects is None:
        return {}
    columns = {str(name): np.asarray(subjects[name]) for name in column_names(subjects)}
    if not columns or not all(column.size for column in columns.values()):
        raise InputError(f"{source}: subjects: expected named columns, with at least one row")
    return columns


def _check_column(parameter: Parameter, values: Array, label: str) -> None:
    low, high = parameter.ends if parameter.is_fixed else parameter.limits
    wrong = ~((low <= values) & (values <= high) & np.isfinite(values))
    if not wrong.any():
        return
    pattern = parameter.spec.set or parameter.spec.scale
    if parameter.is_fixed:
        rule = f"the problem fixes it at {low:g}"
    else:
        rule = describe_limits(pattern, parameter.scales, (low, high)) if pattern else "not finite"
    row = int(wrong.argmax())
    raise InputError(f"{label}: sample {row}, {parameter.name} is {values[row]:g}: {rule}")


class _Faults:
    """Collects what is wrong with a problem, so that it is all listed at once."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.lines: list[str] = []

    def add(self, line: str) -> None:
        self.lines.append(f"{self.source}: {line}")

    def attempt(self, place: str, build: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return build(*arguments)
        except InputError as error:
            for line in str(error).splitlines():
                self.add(place + line)
            return None

    def raise_any(self) -> None:
        if self.lines:
            raise InputError("\n".join(self.lines))
