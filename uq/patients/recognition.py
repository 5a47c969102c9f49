"""What each column of a table is, from its own heading and cells and from the other columns.

Where these leave a choice, the column gets a question and is not used.
"""

import difflib
import re
from dataclasses import replace

from hemosim.errors import InputError, suggestion
from hemosim.io import tables
from uq.patients import fields, headings, terms
from uq.patients.column_checks import (
    EVERYDAY_KEYS,
    SCALES,
    asked,
    column_of_key,
    column_of_meaning,
    is_grade,
    reads,
)
from uq.patients.columns import UNANSWERED, Column
from uq.patients.fields import FIELDS, MEAN, SYSTOLIC
from uq.patients.headings import NO_SIDE, Meaning

GROUPS = tuple(sorted({key.split(".")[0] + "." for key in FIELDS if "." in key}))
MISSPELT = 0.9  # difflib's likeness: one slip in a key of ten letters
LEAST_RECOGNISED = 3  # chosen: so many of our terms hardly stand in a title or a row of data
# A box of a multiple choice, in a labelled and in a raw export of REDCap.
_CHOICE = re.compile(r"(?P<field>.+?) ?(?:\(choice ?= ?(?P<label>.+)\)|___(?P<code>\w+))")


def header_score(keys: list[str], answers: dict[str, Column]) -> float:
    """One of our keys could be a word in a title, but two hardly are. Only a dotted one is sure."""
    ours = [key for key in keys if fields.reader_of(key)]
    if len(ours) >= 2 and any("." in key for key in ours):
        return 1.0
    meanings = [headings.meaning_of(key) for key in keys if key not in answers and key not in ours]
    count = sum(bool(meaning and not meaning.doubt) for meaning in meanings)
    count += len(keys) - len(meanings)
    return count / (count + 1) if count >= LEAST_RECOGNISED or len(ours) >= 2 else 0.0


def columns_of(table: tables.Table, answers: dict[str, Column]) -> dict[str, Column]:
    """By normal heading, as are `answers`: the user's word on what a column is."""
    texts = {name: _filled(table, name) for name in table.headings}
    settled = {}
    for name, heading in table.headings.items():
        if name in answers:
            settled[name] = replace(answers[name], heading=heading)
        elif tables.is_set_aside(name):
            settled[name] = Column(heading, omitted=True)
        elif fields.reader_of(name):
            settled[name] = column_of_key(heading, name, texts[name])
    meanings = {
        name: _meaning(_with_group(table, name)) for name in table.headings if name not in settled
    }
    _check_spelling(table, meanings, texts)

    keys = [column.key for column in settled.values()]
    keys += [meaning.keys[0] for meaning in meanings.values() if meaning and len(meaning.keys) == 1]
    scales = [scale for scale in SCALES if any(is_grade(key, scale) for key in keys)]
    found = {
        name: column_of_meaning(table.headings[name], meaning, texts[name], scales)
        for name, meaning in meanings.items()
    }
    vague = {name for name, meaning in meanings.items() if meaning and meaning.is_vague}
    taken = {column.key for column in settled.values() if column.is_used and not _is_box(column)}
    found = _without_rivals(found, vague, taken, texts)
    if _is_in_our_keys(table):
        found = {name: _only_offered(column) for name, column in found.items()}
    return {name: (settled | found)[name] for name in table.headings}


def _filled(table: tables.Table, name: str) -> list[str]:
    return [text for row in table.rows if (text := row.text(name))]


def _with_group(table: tables.Table, name: str) -> str:
    """The heading, after the text above it if that gives a side or a time."""
    group = table.groups.get(name, "")
    telling = terms.parsed(group).terms & {*terms.SIDES, "after", "during"}
    return f"{group} {table.headings[name]}" if telling else table.headings[name]


def _meaning(heading: str) -> Meaning | None:
    if not (box := _CHOICE.fullmatch(heading)):
        return headings.meaning_of(heading)
    meaning = headings.meaning_of(box["field"])
    if not meaning:
        return None
    label = box["label"] or box["code"]
    is_word = not label.isdigit() and reads(meaning.keys[0], label)
    return replace(meaning, flag=label if is_word else UNANSWERED, is_bare=False)


def _check_spelling(
    table: tables.Table, meanings: dict[str, Meaning | None], texts: dict[str, list[str]]
) -> None:
    """Passing over a misspelt key would give every patient a typical value in its place."""
    missing = [key for key in FIELDS if key not in table.headings and key not in EVERYDAY_KEYS]

    def is_misspelt(name: str) -> bool:
        if any(key.startswith(f"{name}.") for key in FIELDS):  # a group, which may be left empty
            return "." in name and bool(texts[name])
        is_close = difflib.get_close_matches(name, missing, 1, MISSPELT)
        meaning = meanings[name]
        is_understood = meaning is not None and not meaning.doubt
        return name.startswith(GROUPS) or (bool(is_close) and not is_understood)

    advice = "; correct it, or start its heading with # to have it left out"
    lines = [
        f"{table.place}: unknown column {name}{suggestion(name, FIELDS)}{advice}"
        for name in filter(is_misspelt, meanings)
    ]
    if lines:
        raise InputError("\n".join(lines))


def _without_rivals(
    found: dict[str, Column], vague: set[str], taken: set[str], texts: dict[str, list[str]]
) -> dict[str, Column]:
    """A key has one column, but for the boxes of a multiple choice.

    The `vague` headings give way to the others, and all to the keys that are `taken`.
    """
    resolved = dict(found)
    for key in dict.fromkeys(column.key for column in found.values() if column.key):
        names = [
            name for name, column in found.items() if column.key == key and not _is_box(column)
        ]
        used = [name for name in names if found[name].is_used]
        rivals = [name for name in used if name not in vague] or used
        if key == "id" and rivals:
            rivals = [max(rivals, key=lambda name: _rank_as_id(name, texts[name]))]
        elif rivals and all(texts[name] == texts[rivals[0]] for name in rivals):
            rivals = rivals[:1]
        if key in taken:
            rivals = []
        for name in names:
            heading = found[name].heading
            # One with no side may be the other side's, and is still worth its question.
            is_settled = (rivals or key in taken) and NO_SIDE not in found[name].question
            if name in rivals and len(rivals) > 1:
                resolved[name] = asked(heading, (key,), "another column could be the same")
            elif name not in rivals and is_settled:
                resolved[name] = Column(heading)
    return resolved


def _rank_as_id(name: str, texts: list[str]) -> tuple[int, int, bool, bool]:
    """The one that best tells the patients apart; then a study's number before a hospital's."""
    is_called_id = "id" in terms.parsed(name).terms
    return len(set(texts)), len(texts), is_called_id, "study" in name


def _is_box(column: Column) -> bool:
    """A yes stands for one word, and a no leaves room for another column's."""
    return column.values.get("no") == ""


def _is_in_our_keys(table: tables.Table) -> bool:
    """Whether our own keys give all that is required of a patient."""
    keys = [name for name in table.headings if name in FIELDS]
    has_stenosis = any(key.startswith("stenoses.") for key in keys)
    return has_stenosis and {"id", "age"} <= set(keys) and bool({MEAN, SYSTOLIC} & set(keys))


def _only_offered(column: Column) -> Column:
    """Whoever writes our keys has chosen which columns count, so no other starts to unasked."""
    if not column.is_used:
        return column
    return replace(column, question=f"the sheet is written in our keys; is it {column.key}?")
