"""A table as features and a yes-or-no outcome, and its splits into training and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from hemosim.errors import InputError, listing, suggestion
from hemosim.io import cells, tables
from hemosim.io.cells import normal_key
from hemosim.io.tables import Table
from hemosim.network import Array
from uq.explain import columns
from uq.explain.columns import Column

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Cohort:
    """In `values` a category is its place among its `levels`, and what is missing is NaN.

    `patients` has a number for each row, which one patient's rows share. `labels` name the rows.
    `notes` say what in the table was left out or given a meaning.
    """

    features: list[str]
    values: Array
    levels: dict[int, list[str]]
    outcome: NDArray[np.int64]
    positive: str
    patients: NDArray[np.int64]
    labels: list[str]
    notes: list[str] = field(default_factory=list)


def read_cohort(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    patient_column: str | None = None,
    positive: str | None = None,
) -> Cohort:
    """Unless `positive` names it, the outcome to predict is the one that says yes, or else the rarer."""
    target_key = normal_key(target)
    table = tables.read_table(
        path, lambda keys: target_key in keys and len(keys) > 1, f"a column {target}"
    )
    ignored = _keys_of(table, ignore)
    coded = _keys_of(table, categorical)
    patient_keys = _keys_of(table, [patient_column] if patient_column else [])

    table, classes = _labelled(table, target_key)
    chosen = _positive_class(table, target_key, classes, positive)
    others = [key for key in table.headings if key not in (target_key, *patient_keys)]
    ignored += [key for key in others if tables.is_set_aside(key) and key not in coded]
    features, notes = _features(table, [key for key in others if key not in ignored], coded)
    if ignored:
        notes.insert(0, f"Columns left out: {_headings(table, ignored)}.")
    labels, patients = _patients(table, *patient_keys)
    return Cohort(
        features=list(features),
        values=np.column_stack([column.values for column in features.values()]),
        levels={i: column.levels for i, column in enumerate(features.values()) if column.levels},
        outcome=np.array([int(each == chosen) for each in classes]),
        positive=table.rows[classes.index(chosen)].text(target_key) or chosen,
        patients=patients,
        labels=labels,
        notes=table.notes + notes,
    )


def _keys_of(table: Table, headings: Sequence[str]) -> list[str]:
    for heading in headings:
        if normal_key(heading) not in table.headings:
            hint = suggestion(heading, table.headings.values())
            raise InputError(f"{table.place}: no column {heading}{hint}")
    return list(map(normal_key, headings))


def _headings(table: Table, keys: list[str]) -> str:
    return ", ".join(table.headings[key] for key in dict.fromkeys(keys))


def _labelled(table: Table, target: str) -> tuple[Table, list[str]]:
    """The table without the rows that have no outcome, and the class of each row that is left."""
    texts, notes = tables.words(table, target, is_outcome=True)
    pairs = list(zip(table.rows, texts, strict=True))
    if unlabelled := [row.number for row, text in pairs if not text]:
        notes.append(
            f"{len(unlabelled)} rows have no outcome and were left out: {listing(unlabelled)}."
        )
    table = replace(table, rows=[row for row, text in pairs if text], notes=table.notes + notes)
    return table, [columns.canonical(text) for text in texts if text]


def _positive_class(table: Table, target: str, classes: list[str], asked: str | None) -> str:
    names = sorted(
        set(classes), key=lambda name: (name not in ("yes", "1"), classes.count(name), name)
    )
    if len(names) != 2:
        found = "only one class" if len(names) == 1 else f"{len(names)} classes"
        raise InputError(
            f"{table.place}: column {table.headings[target]} has {found} ({listing(names, 5)}); "
            "a target needs two"
        )
    if asked is None:
        return names[0]
    spellings = {name: name for name in names} | {
        columns.canonical(cells.tidy(row.text(target))): name
        for row, name in zip(table.rows, classes, strict=True)
    }
    if (word := columns.canonical(cells.tidy(asked))) not in spellings:
        raise InputError(f"positive: {asked} is not one of {', '.join(filter(None, spellings))}")
    return spellings[word]


def _features(
    table: Table, keys: list[str], coded: list[str]
) -> tuple[dict[str, Column], list[str]]:
    """The columns that hold something, by heading, and notes. Every column's fault is listed."""
    decimal_commas = columns.has_decimal_commas(table, keys)
    found: dict[str, Column] = {}
    errors = []
    for key in keys:
        try:
            found[key] = columns.read(table, key, key in coded, decimal_commas)
        except InputError as error:
            errors.append(str(error))
    empty = [key for key, column in found.items() if np.isnan(column.values).all()]
    if errors or len(empty) == len(found):
        raise InputError("\n".join(errors) or f"{table.place}: no column is left to predict from")
    notes = [note for column in found.values() for note in column.notes]
    if empty:
        notes.append(f"Columns with no value: {_headings(table, empty)}.")
    if categories := [key for key, column in found.items() if column.levels]:
        notes.append(f"Read as categories: {_headings(table, categories)}.")
    return {table.headings[key]: found[key] for key in found if key not in empty}, notes


def _patients(table: Table, key: str | None = None) -> tuple[list[str], NDArray[np.int64]]:
    """A label for each row, and the number of its patient."""
    if key is None:
        return [f"row {row.number}" for row in table.rows], np.arange(len(table.rows))
    labels = [row.identifier(key) for row in table.rows]
    for row, label in zip(table.rows, labels, strict=True):
        # Taken for another patient, the row could be tested on a model that has seen its twin.
        if cells.is_blank(label):
            raise InputError(
                f"{row.place}: column {table.headings[key]}: is empty; give every row its patient"
            )
    # Numbered in the order of the labels, with C1 and c1 as one patient.
    first_spelling = {cells.tidy(label): label for label in reversed(labels)}
    names = [first_spelling[cells.tidy(label)] for label in labels]
    return labels, np.unique(names, return_inverse=True)[1]


def folds_of(outcome: Any, patients: Any, folds: int, seed: int) -> list[tuple[Rows, Rows]]:
    """Stratified, with each patient's rows on one side."""
    if len(np.unique(patients)) == len(patients):
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(outcome, outcome))
    return list(
        StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(
            outcome, outcome, patients
        )
    )


def splits(cohort: Cohort, folds: int, count: int, seed: int) -> list[tuple[Rows, Rows]]:
    """`count` splits, taken in turn from rounds of cross-validation that are shuffled anew."""
    fewest = min(len(np.unique(cohort.patients[cohort.outcome == value])) for value in (0, 1))
    if fewest < max(folds, 6):
        advice = f"use folds={fewest} or fewer" if fewest >= 6 else "at least 6 are needed"
        raise InputError(
            f"folds: too few rows for {folds} folds: the rarer class has {fewest} patients; {advice}"
        )
    seeds = np.random.default_rng(seed).integers(2**31, size=-(-count // folds))
    return [
        pair
        for each in seeds
        for pair in folds_of(cohort.outcome, cohort.patients, folds, int(each))
    ][:count]
