"""The mapping of a sheet's columns: as it is printed, as it is saved, and as it is taken back."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hemosim.errors import InputError, suggestion
from hemosim.io.cells import normal_key
from hemosim.io.versioned import check_version
from hemosim.io.yaml_files import read_yaml
from uq.patients import fields, headings, terms, words
from uq.patients.columns import UNANSWERED, Column
from uq.patients.fields import FIELDS
from uq.patients.readers import FACTORS

FORMAT_VERSION = 1
FILE = "columns.yaml"
OTHER = "other"
OMIT = "omit"
DETAILS = ("key", "unit", "values", "modality")

_PREAMBLE = f"""\
# How each column was read. Edit this file, and give it back with columns=FILE.
# A heading takes one of our keys, with ipsi or contra for a side if need be; `{OTHER}`, to be
# carried into the results; or `{OMIT}`. A column with a "{UNANSWERED}" is not used until you replace that.
format_version: {FORMAT_VERSION}
columns:
"""
# Text that YAML reads as itself without quotes, also in braces.
_BARE = re.compile(r"[A-Za-z][\w./-]*( [\w./%()-]+)*", re.ASCII)
_NO_TEXT = ("yes", "no", "y", "n", "true", "false", "on", "off", "null")  # to other YAML readers


def is_mapping_file(content: Mapping) -> bool:
    return {"format_version", "columns"} <= content.keys()


def read(source: Path | str | Mapping) -> dict[str, Column]:
    """The columns that it settles, by normal heading. A bare list of headings is of version 1."""
    place = "columns" if isinstance(source, Mapping) else str(source)
    content = source if isinstance(source, Mapping) else read_yaml(source)
    entries = _entries({str(name): value for name, value in content.items()}, place)
    answers = {}
    faults = []
    for heading, entry in entries.items():
        try:
            column = _column(str(heading), entry)
        except ValueError as error:
            faults.append(f"{place}: {heading}: {error}")
            continue
        if normal_key(str(heading)) in answers:
            faults.append(f"{place}: {heading} is given twice")
        if column:
            answers[normal_key(column.heading)] = column
    if faults:
        raise InputError("\n".join(faults))
    return answers


def _entries(content: dict[str, Any], place: str) -> Mapping:
    top = {normal_key(name): value for name, value in content.items()}
    if not top.keys() & {"format_version", "columns"}:
        return content
    version = str(top.pop("format_version", FORMAT_VERSION))
    check_version(
        {"format_version": int(version) if version.isdecimal() else version}, FORMAT_VERSION, place
    )
    entries = top.pop("columns", None)
    if top:
        raise InputError(f"{place}: {min(top)}: unknown key; indent the headings under columns")
    if not isinstance(entries, Mapping):
        raise InputError(f"{place}: columns: expected lines of `heading: key`")
    return entries


def _column(heading: str, entry: object) -> Column | None:
    """None while its key is left open."""
    details = entry if isinstance(entry, Mapping) else {"key": entry}
    details = {normal_key(str(name)): value for name, value in details.items()}
    if strangers := details.keys() - DETAILS:
        raise ValueError(f"{min(strangers)} is not one of {', '.join(DETAILS)}")
    key = normal_key(str(details.get("key") or ""))
    if key == UNANSWERED:
        return None
    if key in (OTHER, OMIT):
        return Column(heading, omitted=key == OMIT)
    if not fields.reader_of(key):
        hint = suggestion(key, FIELDS)
        raise ValueError(f"{key!r} is not one of our keys{hint}; it can also be {OTHER} or {OMIT}")
    values = _values(key, details.get("values") or {})
    is_open = UNANSWERED in values.values()
    return Column(
        heading,
        key,
        unit=_unit(heading, key, details.get("unit")),
        values=values,
        modality=_modality(heading, key, details.get("modality")),
        question="what do its values stand for?" if is_open else "",
    )


def _unit(heading: str, key: str, entered: object) -> str:
    """As entered, or else as in the heading, if that is one that the key can be in."""
    ours = fields.unit_of(key)
    if not entered:
        unit = terms.parsed(heading).unit
        return unit if Column(heading, key, unit).unit_fits else ""
    unit = terms.parsed(str(entered)).unit or str(entered)
    if not Column(heading, key, unit).unit_fits:
        allowed = ", ".join([ours, *FACTORS.get(ours, {})])
        cause = f"{unit!r} is not one of {allowed}" if ours else f"{key} has none"
        raise ValueError(f"unit: {cause}")
    return unit


def _modality(heading: str, key: str, entered: object) -> str:
    reader = FIELDS.get(f"{key.partition('.')[0]}.modality")
    if not entered:
        meaning = headings.meaning_of(heading)
        return meaning.modality if meaning and reader else ""
    if not reader:
        raise ValueError("modality: only a flow has one")
    return str(reader(str(entered)))


def _values(key: str, entered: object) -> dict[str, str]:
    if not isinstance(entered, Mapping):
        raise ValueError("values: expected codes and their meanings, like {1: left, 2: right}")
    values = {str(code): "" if text is None else str(text) for code, text in entered.items()}
    reader = fields.reader_of(key)
    for code, text in values.items():
        try:
            if reader and text != UNANSWERED and not words.is_unknown(text):
                reader(text)
        except ValueError as error:
            raise ValueError(f"values: {code}: {error}") from None
    return values


def _scalar(text: str) -> str:
    is_bare = _BARE.fullmatch(text) and text.casefold() not in _NO_TEXT
    if is_bare:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip()


def _in_braces(texts: dict[str, str]) -> str:
    return "{" + ", ".join(f"{_scalar(name)}: {text}" for name, text in texts.items()) + "}"


def _entry(column: Column) -> str:
    if not column.key:
        return OMIT if column.omitted else OTHER
    is_open = column.question and UNANSWERED not in column.values.values()
    key = _scalar(UNANSWERED if is_open else column.key)
    details = {}
    if column.factor and not is_open:
        details["unit"] = _scalar(column.unit)
    if column.modality:
        details["modality"] = column.modality
    if column.values:
        details["values"] = _in_braces(
            {code: _scalar(text) for code, text in column.values.items()}
        )
    return _in_braces({"key": key} | details) if details else key


def as_text(columns: list[Column]) -> str:
    """The file. A heading that two sheets use differently is left to be recognised in each."""
    entries: dict[str, dict[str, Column]] = {}
    for column in columns:
        entries.setdefault(normal_key(column.heading), {}).setdefault(_entry(column), column)
    lines = []
    for readings in entries.values():
        for entry, column in readings.items():
            if column.question:
                lines.append(f"  # {' '.join(column.question.split())}\n")
            differs = "# differs between the sheets: " if len(readings) > 1 else ""
            lines.append(f"  {differs}{_scalar(column.heading)}: {entry}\n")
    return _PREAMBLE + "".join(lines)


def described(columns: list[Column]) -> list[str]:
    """A line for each column, for the terminal."""
    names = [" ".join(column.heading.split()) for column in columns]
    width = min(max(map(len, names)), 40)  # chosen: a longer heading pushes only its own line along
    return [
        f"  {name:{width}}  {'not used: see the question' if column.question else _entry(column)}"
        for name, column in zip(names, columns, strict=True)
    ]
