"""From a table's rows to patients, by its columns. The rows of one patient's visits are joined."""

import re
from dataclasses import dataclass

from hemosim.errors import InputError, listing
from hemosim.io import tables
from hemosim.io.sheet import Cell
from uq.patients import fields, words
from uq.patients.assembly import patient_of
from uq.patients.columns import Column
from uq.patients.patient import Patient
from uq.patients.record import Record

# REDCap gives a record a row for each event, and for each repeat of a form. Raw, and labelled.
EVENT_HEADINGS = ("redcap_event_name", "event_name")
FORM_HEADINGS = ("redcap_repeat_instrument", "repeat_instrument")
REPEAT_HEADINGS = ("redcap_repeat_instance", "repeat_instance")
# The names of visits after surgery, which say nothing of the patient before it.
_AFTER_SURGERY = re.compile(r"post|after|follow|discharge|outcome|\b(fu|pod) ?\d*\b")
_COUNTED_TIME = re.compile(r"(day|week|month|year|hour)s? ?[1-9]|[1-9]\d* ?(day|week|month|year|h)")
_BEFORE_SURGERY = re.compile(r"\bpre|before|baseline|screening|enrol")
KNOWN_AFTERWARDS = ("observed_increase_percent", "outcome")


@dataclass(frozen=True)
class Entry:
    """One file or row. `place` names it without its ID; `patient` is None if there are `errors`."""

    id: str
    place: str
    patient: Patient | None
    errors: list[str]


def entry_of_file(texts: dict[str, str], place: str) -> Entry:
    record = Record(texts)
    patient = patient_of(record)
    faults = record.faults.items()
    errors = [f"{place}: {record.entered_as.get(key, key)}: {cause}" for key, cause in faults]
    return Entry(record.values.get("id", ""), place, patient, errors)


def entries_of_table(
    table: tables.Table, columns: dict[str, Column], remarks: list[str]
) -> list[Entry]:
    """`columns` go by normal heading. `remarks` are those that every patient gets."""
    used = {name: column for name, column in columns.items() if column.is_used}
    id_name = next((name for name, column in used.items() if column.key == "id"), "")
    has_visits = table.headings.keys() & {*EVENT_HEADINGS, *FORM_HEADINGS, *REPEAT_HEADINGS}
    by_patient: dict[str | int, list[tables.Row]] = {}
    for row in table.rows:
        record_id = row.text(id_name) if has_visits else ""
        by_patient.setdefault(record_id or row.number, []).append(row)
    return [_entry(rows, columns, id_name, remarks) for rows in by_patient.values()]


class _Gathered:
    """What a patient's rows hold. `texts` and `headings` go by key; `errors` are whole lines."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.headings: dict[str, str] = {}
        self.places: dict[str, str] = {}
        self.other_columns: dict[str, str] = {}
        self.remarks: list[str] = []
        self.errors: list[str] = []

    def add(self, row: tables.Row, name: str, column: Column) -> None:
        self.headings.setdefault(column.key, column.heading)
        self.texts.setdefault(column.key, "")
        if not (typed := row.text(name)):
            return
        try:
            text = column.text_of(typed)
        except ValueError as error:
            self.errors.append(f"{row.place}: column {column.heading}: {error}")
            return
        if words.is_unknown(text) and column.key != "notes":
            return
        if column.factor and text != typed:
            unit = fields.unit_of(column.key)
            self.remarks.append(f"{column.heading}: {typed} is taken as {text.strip()} {unit}.")
        self._set(column.key, text, row, column)
        if column.modality:
            self._set(f"{column.key.partition('.')[0]}.modality", column.modality, row, column)

    def _set(self, key: str, text: str, row: tables.Row, column: Column) -> None:
        earlier = self.texts.get(key)
        if earlier and key == "notes" and text != earlier:
            text = f"{earlier}\n{text}"
        elif earlier and earlier.casefold() != text.casefold():
            self.errors.append(
                f"{row.place}: column {column.heading}: gives {text[:40]!r} for {key}, but "
                f"{self.headings[key]} has given {earlier[:40]!r}; keep one"
            )
        self.texts[key] = text
        self.headings[key] = column.heading
        self.places[key] = row.place

    def carry(self, heading: str, cell: Cell | None) -> None:
        earlier = self.other_columns.get(heading, "")
        text = _as_typed(cell) if cell else ""
        parts = [earlier] if text == earlier else [earlier, text]
        self.other_columns[heading] = "; ".join(filter(None, parts))


def _as_typed(cell: Cell) -> str:
    """A date or a padded number as the sheet shows it, and any other number in full."""
    if not cell.shown:
        return cell.text
    is_padded = cell.shown.lstrip("0") == cell.text
    return cell.shown if is_padded or not cell.stored_number else cell.text


def _later_visit(row: tables.Row) -> str:
    """The name of the row's event or form, if that is after surgery."""
    visit = " ".join(filter(None, map(row.text, (*EVENT_HEADINGS, *FORM_HEADINGS))))
    name = words.plain(visit)
    is_later = _AFTER_SURGERY.search(name) or _COUNTED_TIME.search(name)
    return visit if is_later and not _BEFORE_SURGERY.search(name) else ""


def _gathered(rows: list[tables.Row], columns: dict[str, Column]) -> _Gathered:
    gathered = _Gathered()
    for row in rows:
        visit = _later_visit(row) if len(rows) > 1 else ""
        too_late = []
        for name, column in columns.items():
            if column.omitted:
                continue
            if not column.is_used or column.key == "id":
                gathered.carry(column.heading, row.cells.get(name))
            elif not visit or column.key in KNOWN_AFTERWARDS:
                gathered.add(row, name, column)
            elif name in row.cells:
                gathered.carry(f"{column.heading} ({visit})", row.cells[name])
                too_late.append(column.heading)
        if too_late:
            gathered.remarks.append(f"Not used, as {visit} is after surgery: {listing(too_late)}.")
    if len(rows) > 1:
        gathered.remarks.append(f"The {len(rows)} rows of this record were joined.")
    return gathered


def _entry(
    rows: list[tables.Row], columns: dict[str, Column], id_name: str, remarks: list[str]
) -> Entry:
    place = rows[0].place
    try:
        identifier = rows[0].identifier(id_name)
    except InputError as error:
        return Entry("", place, None, [str(error)])
    if faults := [f"{row.place}: {row.fault}" for row in rows if row.fault]:
        return Entry(identifier, place, None, faults)
    gathered = _gathered(rows, {name: each for name, each in columns.items() if name != id_name})
    record = Record(gathered.texts | {"id": identifier})
    record.remarks += gathered.remarks + remarks
    patient = patient_of(record, gathered.other_columns)
    headings = gathered.headings | {"id": columns[id_name].heading if id_name else "id"}
    errors = gathered.errors
    for key, cause in record.faults.items():
        entered = record.entered_as.get(key, key)
        heading = headings.get(entered, entered)
        errors.append(f"{gathered.places.get(entered, place)}: column {heading}: {cause}")
    return Entry(identifier, place, None if errors else patient, errors)
