"""Patients from YAML files and cohort sheets, with everything that is wrong listed at once."""

import difflib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from hemosim.errors import InputError, listing, suggestion
from hemosim.io import in_memory, tables
from hemosim.io.cells import normal_key
from hemosim.io.sheet import MAX_ROWS
from hemosim.io.yaml_files import read_yaml
from uq.patients.fields import FIELDS
from uq.patients.patient import Patient
from uq.patients.record import Record, patient_of

YAML_SUFFIXES = (".yaml", ".yml")
GROUPS = tuple({key.split(".")[0] + "." for key in FIELDS if "." in key})  # like `arteries.`
PATIENT_SUFFIXES = (*YAML_SUFFIXES, *tables.SUFFIXES, *tables.FOREIGN_SUFFIXES)  # in a folder
MISSPELT = 0.9  # difflib's likeness: one slip in a key of ten letters


@dataclass(frozen=True)
class Entry:
    """One file or row. `place` names it without its ID; `patient` is None if there are `errors`."""

    id: str
    place: str
    patient: Patient | None
    errors: list[str]


@dataclass
class Intake:
    """All that was read. `notes` say what was passed over: columns, rows, sheets and files."""

    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def patients(self) -> list[Patient]:
        """Those who were read without an error."""
        return [entry.patient for entry in self.entries if entry.patient]


def read_patients(path: Path | str) -> list[Entry]:
    return read_intake(path).entries


def read_intake(
    source: object,
    is_result: Callable[[Path], bool] = lambda _: False,
    columns: Path | str | Mapping | None = None,
) -> Intake:
    """The patients in a file, a folder of files, a mapping, a list of mappings or a DataFrame.

    `is_result` tells the files in a folder that an earlier run wrote, and that hold no patients.
    """
    if columns is not None:
        raise InputError("columns: only our own keys are read as headings")
    if isinstance(source, str | PathLike):
        path = Path(source)
        intake = _read_folder(path, is_result) if path.is_dir() else _read_file(path)
    else:
        path = Path("patients")
        table = in_memory.table_of(source, str(path))
        unused = _unused_columns(table)
        intake = Intake([_row_entry(row, unused) for row in table.rows], unused)
    if not 0 < len(intake.entries) <= MAX_ROWS:
        problem = f"{path}: {len(intake.entries)} patients; expected 1 to {MAX_ROWS}"
        raise InputError("\n".join([problem, *intake.notes]))
    counts = Counter(entry.id for entry in intake.entries)
    for index, entry in enumerate(intake.entries):
        if entry.id and counts[entry.id] > 1:
            errors = [*entry.errors, f"{entry.place}: id: another patient has the same"]
            intake.entries[index] = replace(entry, patient=None, errors=errors)
    return intake


def _read_folder(folder: Path, is_result: Callable[[Path], bool]) -> Intake:
    intake = Intake()
    passed_over = []
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if path.name[0] in ".~" or is_result(path):  # hidden, or a spreadsheet's lock file
            continue
        if path.is_dir() or suffix not in PATIENT_SUFFIXES:
            passed_over.append(path.name)
            continue
        try:
            part = _read_file(path)
        except InputError as error:
            if suffix == ".txt" and isinstance(error, tables.NoTable):  # such as a README
                passed_over.append(path.name)
            else:
                intake.entries.append(Entry(path.stem, str(path), None, str(error).splitlines()))
            continue
        intake.entries += part.entries
        intake.notes += [f"{path.name}: {note}" for note in part.notes]
    # `measure` leaves a picture beside each patient file.
    if others := [name for name in passed_over if not name.endswith(".svg")]:
        intake.notes.append(f"These are no patient files, and were not read: {listing(others)}.")
    return intake


def _read_file(path: Path) -> Intake:
    if path.suffix.lower() in YAML_SUFFIXES:
        texts = _flattened(read_yaml(path), path)
        record = Record(texts | {"id": texts.get("id") or path.stem})
        return Intake([_entry(record, str(path), "")])
    if path.suffix.lower() not in tables.SUFFIXES:
        raise InputError(f"{path}: expected a .yaml, .csv or .xlsx file; save it as one of these")
    intake = Intake()
    for table in tables.read_tables(path, _is_header, "columns such as id and age"):
        unused = _unused_columns(table)
        intake.notes += [note for note in table.notes + unused if note not in intake.notes]
        intake.entries += [_row_entry(row, unused) for row in table.rows]
    return intake


def _is_header(keys: list[str]) -> bool:
    """One of our keys could be a word in a title, but two hardly are."""
    return sum(key in FIELDS for key in keys) >= 2


def _unused_columns(table: tables.Table) -> list[str]:
    """A remark that names them, if there are any. A slip in one of our own keys is an error."""
    extra = [key for key in table.headings if key not in FIELDS]
    missing = [key for key in FIELDS if key not in table.headings]
    # Passing over a misspelt key would give every patient a typical value in its place.
    misspelt = [
        key
        for key in extra
        if not tables.is_set_aside(key)
        and (key.startswith(GROUPS) or difflib.get_close_matches(key, missing, 1, MISSPELT))
    ]
    if misspelt:
        advice = "; correct it, or start its heading with # to have it left out"
        lines = [
            f"{table.place}: unknown column {key}{suggestion(key, FIELDS)}{advice}"
            for key in misspelt
        ]
        raise InputError("\n".join(lines))
    if not extra:
        return []
    names = ", ".join(table.headings[key] for key in extra)
    return [f"These columns were not used, so what they hold has no part in any result: {names}."]


def _row_entry(row: tables.Row, remarks: list[str]) -> Entry:
    try:
        identifier = row.identifier("id")
    except InputError as error:
        return Entry("", row.place, None, [str(error)])
    if row.fault:
        return Entry(identifier, row.place, None, [f"{row.place}: {row.fault}"])
    texts = {key: cell.text for key, cell in row.cells.items() if key in FIELDS}
    record = Record(texts | {"id": identifier})
    record.remarks += remarks
    return _entry(record, row.place, "column ")


def _entry(record: Record, place: str, key_prefix: str) -> Entry:
    patient = patient_of(record)
    errors = [f"{place}: {key_prefix}{key}: {cause}" for key, cause in record.faults.items()]
    return Entry(record.values.get("id", ""), place, patient, errors)


def _flattened(mapping: dict, path: Path, prefix: str = "") -> dict[str, str]:
    """Nested keys as the dotted ones of a sheet."""
    texts: dict[str, str] = {}
    for name, value in mapping.items():
        key = prefix + normal_key(name)
        if isinstance(value, dict):
            # An empty group keeps its key, so that a misspelt one is still refused.
            new = _flattened(value, path, f"{key}.") or {key: ""}
        elif isinstance(value, list):
            # A range, with a separator that no decimal comma can be taken for.
            new = {key: f"[{'; '.join(map(str, value))}]"}
        else:
            new = {key: value.strip()}
        if twice := new.keys() & texts.keys():
            raise InputError(f"{path}: {min(twice)} is given twice")
        texts |= new
    return texts
