"""Patients from files and from Python's objects, with everything that is wrong listed at once."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path

from hemosim.errors import InputError, listing
from hemosim.io import cells, in_memory, tables
from hemosim.io.cells import normal_key
from hemosim.io.sheet import MAX_ROWS, Cell
from hemosim.io.yaml_files import read_yaml
from uq.patients import mapping, recognition, rows
from uq.patients.column_checks import EVERYDAY_KEYS
from uq.patients.columns import Column
from uq.patients.fields import FIELDS
from uq.patients.patient import Patient
from uq.patients.rows import Entry
from uq.patients.template import EXAMPLE_ID

YAML_SUFFIXES = (".yaml", ".yml")
PATIENT_SUFFIXES = (*YAML_SUFFIXES, *tables.SUFFIXES, *tables.FOREIGN_SUFFIXES)  # in a folder
IN_MEMORY = "patients"  # how errors name a source that is no file
EXPECTED = "columns such as id and age"
LEAST_COLUMNS = 4  # an ID, an age, a pressure and a stenosis

Answers = dict[str, Column]  # what `columns=` says, by normal heading


@dataclass
class Intake:
    """All that was read. `notes` say what was passed over: columns, rows, sheets and files.

    `columns` say how the tables were read. Their `questions` are among the notes.
    """

    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)

    @property
    def patients(self) -> list[Patient]:
        """Those who were read without an error."""
        return [entry.patient for entry in self.entries if entry.patient]

    @property
    def questions(self) -> list[str]:
        return _questions(self.columns)

    @property
    def has_own_headings(self) -> bool:
        """Whether there is more to say of the columns than that they are our keys, or not ours."""
        return any(
            column.question or column.key not in ("", normal_key(column.heading))
            for column in self.columns
        )

    def add(self, part: "Intake", prefix: str = "") -> None:
        self.entries += part.entries
        self.notes += [prefix + note for note in part.notes if prefix + note not in self.notes]
        self.columns += [column for column in part.columns if column not in self.columns]


def read_patients(source: object) -> list[Entry]:
    return read_intake(source).entries


def read_intake(
    source: object,
    is_result: Callable[[Path], bool] = lambda _: False,
    columns: Path | str | Mapping | None = None,
) -> Intake:
    """The patients in a file, a folder of files, a mapping, a list of mappings or a DataFrame.

    `is_result` tells the files in a folder that an earlier run wrote, and that hold no patients.
    `columns` is a mapping file, or a mapping from headings to keys; other headings are recognised.
    """
    answers = {} if columns is None else mapping.read(columns)
    if isinstance(source, str | PathLike):
        place = str(source)
        path = Path(source)
        given = Path(columns).resolve() if isinstance(columns, str | PathLike) else None
        if path.is_dir():
            intake = _read_folder(
                path, lambda file: file.resolve() == given or is_result(file), answers
            )
        else:
            intake = _read_file(path, answers, is_named=True)
    else:
        place = IN_MEMORY
        intake = _read_objects(source, answers)
    _leave_out_example(intake)
    _note_unmatched(intake, answers)
    if not 0 < len(intake.entries) <= MAX_ROWS:
        problem = f"{place}: {len(intake.entries)} patients; expected 1 to {MAX_ROWS}"
        raise InputError("\n".join([problem, *intake.notes]))
    _refuse_shared_ids(intake)
    return intake


def _leave_out_example(intake: Intake) -> None:
    """The template's example is assessed only while it is alone."""
    real = [entry for entry in intake.entries if entry.id != EXAMPLE_ID]
    if 0 < len(real) < len(intake.entries):
        places = [entry.place for entry in intake.entries if entry.id == EXAMPLE_ID]
        numbers = [place.rpartition(": ")[2] for place in places]
        intake.notes.append(f"The template's example was left out: {listing(numbers)}.")
        intake.entries = real


def _note_unmatched(intake: Intake, answers: Answers) -> None:
    present = {normal_key(column.heading) for column in intake.columns}
    if absent := [column.heading for name, column in answers.items() if name not in present]:
        intake.notes.append(f"The mapping names columns that no sheet has: {listing(absent)}.")


def _refuse_shared_ids(intake: Intake) -> None:
    counts = Counter(entry.id for entry in intake.entries)
    for index, entry in enumerate(intake.entries):
        if entry.id and counts[entry.id] > 1:
            errors = [*entry.errors, f"{entry.place}: id: another patient has the same"]
            intake.entries[index] = replace(entry, patient=None, errors=errors)


def _read_folder(folder: Path, is_ours: Callable[[Path], bool], answers: Answers) -> Intake:
    intake = Intake()
    passed_over = []
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if path.name[0] in ".~" or is_ours(path):  # hidden, or a spreadsheet's lock file
            continue
        if path.is_dir() or suffix not in PATIENT_SUFFIXES:
            passed_over.append(path.name)
            continue
        try:
            intake.add(_read_file(path, answers, is_named=False), f"{path.name}: ")
        except InputError as error:
            is_prose = suffix == ".txt" and isinstance(error, tables.NoTable)  # such as a README
            if is_prose or isinstance(error, _MappingFile):
                passed_over.append(path.name)
            else:
                intake.entries.append(Entry(path.stem, str(path), None, str(error).splitlines()))
    # `measure` leaves a picture beside each patient file.
    if others := [name for name in passed_over if not name.endswith(".svg")]:
        intake.notes.append(f"These are no patient files, and were not read: {listing(others)}.")
    return intake


class _MappingFile(InputError):
    """A mapping of columns was given in place of a patient."""


def _read_file(path: Path, answers: Answers, is_named: bool) -> Intake:
    """`is_named` if the user gave this very file, which must then be meant to hold patients."""
    if path.suffix.lower() in YAML_SUFFIXES:
        content = read_yaml(path)
        if mapping.is_mapping_file(content):
            raise _MappingFile(f"{path}: this is a mapping of columns; give it as columns=")
        texts = _flattened(content, path)
        return Intake([rows.entry_of_file(texts | {"id": texts.get("id") or path.stem}, str(path))])
    if path.suffix.lower() not in tables.SUFFIXES:
        raise InputError(f"{path}: expected a .yaml, .csv or .xlsx file; save it as one of these")
    parts = {table.place: _read_table(table, answers) for table in _tables(path, answers, is_named)}
    has_cohort = any(map(_is_cohort, parts.values()))
    intake = Intake()
    for place, part in parts.items():
        if has_cohort and not _is_cohort(part):  # such as a sheet of follow-up visits
            sheet = place.removeprefix(f"{path}: sheet ")
            intake.notes += [note for note in part.notes if note.startswith("Sheet ")]
            intake.notes.append(f"Sheet {sheet} has no age and no stenosis, and was not read.")
        else:
            intake.add(part)
    return intake


def _is_cohort(part: Intake) -> bool:
    return any(column.key == "age" or column.key.startswith("stenoses.") for column in part.columns)


def _may_repeat(key: str) -> bool:
    """A labelled export of REDCap has some headings once for each of its forms."""
    return key not in FIELDS or key in (*EVERYDAY_KEYS, "notes")


def _tables(path: Path, answers: Answers, is_named: bool) -> list[tables.Table]:
    read = partial(tables.read_tables, path, expected=EXPECTED, may_repeat=_may_repeat)
    try:
        return read(partial(recognition.header_score, answers=answers))
    except tables.NoTable:
        if not is_named:
            raise
        # Headings that we do not know, as in another language, are left for the user to map.
        return read(lambda keys: len(keys) >= LEAST_COLUMNS and not any(map(cells.is_number, keys)))


def _read_objects(source: object, answers: Answers) -> Intake:
    """Where there is no ID, a patient's is the number of their row."""
    table = in_memory.table_of(source, IN_MEMORY)
    columns = recognition.columns_of(table, answers).values()
    if not any(column.is_used and column.key == "id" for column in columns):
        for row in table.rows:
            row.cells["id"] = Cell(str(row.number), str(row.number))
        table.headings["id"] = "id"
    return _read_table(table, answers)


def _read_table(table: tables.Table, answers: Answers) -> Intake:
    by_name = recognition.columns_of(table, answers)
    columns = list(by_name.values())
    remarks = _questions(columns)
    if unused := ", ".join(column.heading for column in columns if not column.is_used):
        remarks.insert(
            0,
            f"These columns were not used, so what they hold has no part in any prediction: {unused}.",
        )
    return Intake(rows.entries_of_table(table, by_name, remarks), table.notes + remarks, columns)


def _questions(columns: list[Column]) -> list[str]:
    return [f"Column {column.heading}: {column.question}" for column in columns if column.question]


def _flattened(nested: dict, path: Path, prefix: str = "") -> dict[str, str]:
    """Nested keys as the dotted ones of a sheet."""
    texts: dict[str, str] = {}
    for name, value in nested.items():
        key = prefix + normal_key(name)
        if isinstance(value, dict):
            # An empty group keeps its key, so that a misspelt one is still refused.
            new = _flattened(value, path, f"{key}.") or {key: ""}
        elif isinstance(value, list):
            new = {key: in_memory.range_text(value)}
        else:
            new = {key: value.strip()}
        if twice := new.keys() & texts.keys():
            raise InputError(f"{path}: {min(twice)} is given twice")
        texts |= new
    return texts
