"""Patients from YAML files and cohort sheets, with everything that is wrong listed at once."""

import difflib
import re
import sys
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hemosim import layout, tables
from hemosim.errors import InputError
from hemosim.files import read_yaml, suggestion
from uq.fields import BLANKS, FIELDS
from uq.patient import INFLOWS, Patient, Stenosis

YAML_SUFFIXES = (".yaml", ".yml")
# A heading with any of these is probably meant as a measurement.
_MEANT_FOR_US = re.compile(
    r"arter|steno|occlu|nascet|ecst|flow|diam|length|press|stolic|pixel|side|increase|mmhg"
    r"|(\b|_)(mm|ml|map|[cimap]ca|[ap]coa|[ap]com|[ap][12]|va|ba)(\b|_)"
)
# Flows this small, where nothing narrows the artery, are most likely in mL/s.
LEAST_OPEN_INFLOW, LEAST_TOTAL_INFLOW = 10.0, 100.0


@dataclass(frozen=True)
class Entry:
    """One file or row. `place` names it without its ID; `patient` is None if there are `errors`."""

    id: str
    place: str
    patient: Patient | None
    errors: list[str]


def read_patients(path: Path) -> list[Entry]:
    """The patients in a YAML file, a table, or a folder of such files."""
    if not path.is_dir():
        entries = _read_file(path)
    else:
        entries = []
        for file in sorted(path.iterdir()):
            if (
                file.suffix.lower() in (*YAML_SUFFIXES, ".csv", ".xlsx")
                and file.name[0] not in ".~"
            ):
                try:
                    entries += _read_file(file)
                except InputError as error:
                    entries.append(Entry(file.stem, str(file), None, str(error).splitlines()))
    if not 0 < len(entries) <= tables.MAX_ROWS:
        raise InputError(f"{path}: {len(entries)} patients; expected 1 to {tables.MAX_ROWS}")
    counts = Counter(entry.id for entry in entries)
    return [
        replace(
            entry,
            patient=None,
            errors=[*entry.errors, f"{entry.place}: id: another patient has the same"],
        )
        if entry.id and counts[entry.id] > 1
        else entry
        for entry in entries
    ]


def _read_file(path: Path) -> list[Entry]:
    if path.suffix.lower() in YAML_SUFFIXES:
        cells = _flattened(read_yaml(path), path)
        return [_entry(cells | {"id": cells.get("id") or path.stem}, str(path), "")]
    if path.suffix.lower() not in tables.SUFFIXES:
        raise InputError(f"{path}: expected a .yaml, .csv or .xlsx file")
    header, rows = tables.read_table(path, _is_header, "columns such as id and age")
    extra = [name for name in header if name not in FIELDS and not name.startswith("#")]
    # Ignoring a misspelt column would give every patient a typical value in its place.
    if unknown := [name for name in extra if _MEANT_FOR_US.search(name) or _near_miss(name)]:
        lines = (f"{path}: unknown column {name}{_hint(name)}" for name in unknown)
        raise InputError("\n".join(lines))
    if extra:
        print(f"hemosim: {path}: ignoring the columns {', '.join(extra)}", file=sys.stderr)
    entries = []
    for row in rows:
        cells = {name: text for name, text in row.cells.items() if name in FIELDS}
        entry = _entry(cells, f"{path}: row {row.number}", "column ")
        if row.stray:
            stray = (
                f"{entry.place}: {row.stray[0][:20]!r} has no heading; is a decimal comma unquoted?"
            )
            entry = replace(entry, patient=None, errors=[stray])
        entries.append(entry)
    return entries


def _near_miss(name: str) -> bool:
    return bool(difflib.get_close_matches(name, FIELDS, 1, 0.75))


def _hint(name: str) -> str:
    return suggestion(name, FIELDS) or "; start its heading with # to have it ignored"


def _is_header(cells: list[str]) -> bool:
    return sum(cell in FIELDS for cell in cells) >= 2


def _flattened(mapping: dict[str, Any], path: Path, prefix: str = "") -> dict[str, str]:
    cells: dict[str, str] = {}
    for name, value in mapping.items():
        key = prefix + tables.normal_key(name)
        if isinstance(value, dict):
            new = _flattened(value, path, f"{key}.")
        else:
            new = {
                key: f"[{'; '.join(map(str, value))}]" if isinstance(value, list) else value.strip()
            }
        if twice := new.keys() & cells.keys():
            raise InputError(f"{path}: {min(twice)} is given twice")
        cells |= new
    return cells


class _Reading:
    """The values of one patient, and the faults found so far, by key."""

    def __init__(self, cells: dict[str, str]) -> None:
        self.values: dict[str, Any] = {}
        self.faults: dict[str, str] = {}
        for key, text in cells.items():
            if not text or (text.casefold() in BLANKS and key != "id"):
                continue
            if key not in FIELDS:
                self.faults[key] = _unknown(key)
                continue
            try:
                plain = text if key in ("id", "notes") else unicodedata.normalize("NFKC", text)
                self.values[key] = FIELDS[key](plain)
            except ValueError as error:
                self.faults[key] = str(error)

    def fault(self, key: str, cause: str) -> None:
        self.faults.setdefault(key, cause)

    def required(self, key: str, cause: str = "is required") -> Any:
        if key not in self.values:
            self.fault(key, cause)
        return self.values.get(key)

    def under(self, prefix: str, suffix: str = "") -> dict[str, Any]:
        """In the order of FIELDS, so that the order of a file's keys changes nothing."""
        keys = [
            key
            for key in FIELDS
            if key in self.values and key.startswith(prefix) and key.endswith(suffix)
        ]
        return {key.removeprefix(prefix).removesuffix(suffix): self.values[key] for key in keys}

    def clean(self, *prefixes: str) -> bool:
        return not any(key.startswith(prefixes) for key in self.faults)


def _unknown(key: str) -> str:
    if inner := [known.removeprefix(f"{key}.") for known in FIELDS if known.startswith(f"{key}.")]:
        return f"takes keys, such as {inner[0]}, not a value"
    return "unknown key" + suggestion(key, FIELDS)


def _pressure(reading: _Reading) -> Any:
    key, values = "mean_arterial_pressure_mmhg", reading.values
    if key in values or not reading.clean("systolic", "diastolic"):
        return values.get(key)
    if not {"systolic_mmhg", "diastolic_mmhg"} <= values.keys():
        return reading.required(key, "is required, or both systolic_mmhg and diastolic_mmhg")
    if values["systolic_mmhg"] <= values["diastolic_mmhg"]:
        reading.fault("systolic_mmhg", "must be above diastolic_mmhg")
    return (values["systolic_mmhg"] + 2 * values["diastolic_mmhg"]) / 3


def _stenosis(reading: _Reading, side: str) -> Stenosis | None:
    key = f"stenoses.{side}"
    word, given = reading.values.get(key), reading.under(f"{key}.")
    grades = [name for name in ("ratio_percent", "ecst_percent", "throat_mm") if name in given]
    if not reading.clean(key):
        return None
    if word:
        if grades and given[grades[0]] != {"occluded": 100, "none": 0}[word]:
            reading.fault(key, f"is {word}, but has {grades[0]} too")
        return Stenosis(occluded=True) if word == "occluded" else None
    if given and len(grades) != 1:
        reading.fault(
            f"{key}.ratio_percent", "give one of ratio_percent (NASCET), ecst_percent and throat_mm"
        )
    if "ecst_percent" in given:  # Rothwell et al. (1994): ECST = 0.6 NASCET + 40
        given["ratio_percent"] = max((given.pop("ecst_percent") - 40) / 0.6, 0.0)
    if {"viscous_resistance", "length_mm"} <= given.keys():
        reading.fault(f"{key}.length_mm", "give viscous_resistance or length_mm, not both")
    if given.get("throat_mm", 0) >= given.get("distal_mm", 100):
        reading.fault(f"{key}.throat_mm", "must be below distal_mm")
    if given.get("ratio_percent") == 100:
        return Stenosis(occluded=True)
    return Stenosis(**given) if grades and given.get("ratio_percent") != 0 else None


def _operated_side(reading: _Reading, stenoses: dict[str, Stenosis]) -> Any:
    side = reading.values.get("operated_side")
    if not reading.clean("stenoses", "operated_side"):
        return side
    if not stenoses or (side and side not in stenoses):
        reading.fault(
            f"stenoses.{side or 'left'}.ratio_percent",
            "the operated side needs a stenosis above 0 % NASCET",
        )
    elif len(stenoses) == 2:
        reading.required("operated_side", "is required when both carotids are narrowed")
    return side or next(iter(stenoses), None)


def _check_inflow(
    reading: _Reading, inflow: dict[str, float], stenoses: dict[str, Stenosis]
) -> None:
    narrowed = {f"{side[0]}_ica" for side in stenoses}
    for name, flow in inflow.items():
        if 0 < flow < LEAST_OPEN_INFLOW and name not in narrowed and reading.clean("stenoses"):
            reading.fault(
                f"inflow_ml_min.{name}", f"{flow:g} mL/min is too low; is it in mL/s or L/min?"
            )
    if len(inflow) == len(INFLOWS) and (total := sum(inflow.values())) < LEAST_TOTAL_INFLOW:
        reading.fault(
            "inflow_ml_min.ba", f"the inflows sum to {total:g} mL/min; are they in mL/s or L/min?"
        )


def _entry(cells: dict[str, str], place: str, noun: str) -> Entry:
    reading = _Reading(cells)
    stenoses = {side: stenosis for side in layout.SIDES if (stenosis := _stenosis(reading, side))}
    inflow, outflow = reading.under("inflow_ml_min."), reading.under("outflow_ml_min.")
    patient = Patient(
        id=reading.required("id"),
        age=reading.required("age"),
        mean_arterial_pressure_mmhg=_pressure(reading),
        pixel_mm=reading.values.get("pixel_mm"),
        operated_side=_operated_side(reading, stenoses),
        diameters_mm=reading.under("arteries.", ".diameter_mm"),
        lengths_mm=reading.under("arteries.", ".length_mm"),
        stenoses=stenoses,
        inflow_modality=inflow.pop("modality", None),
        inflow_ml_min=inflow,
        outflow_modality=outflow.pop("modality", None),
        outflow_ml_min=outflow,
        observed_increase_percent=reading.values.get("observed_increase_percent"),
        notes=reading.values.get("notes", ""),
    )
    _check_inflow(reading, inflow, stenoses)
    errors = [f"{place}: {noun}{key}: {cause}" for key, cause in reading.faults.items()]
    return Entry(reading.values.get("id", ""), place, None if errors else patient, errors)
