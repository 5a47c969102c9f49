"""A table as features and a yes-or-no outcome, and its splits into training and test rows."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from hemosim import tables
from hemosim.errors import InputError
from hemosim.files import suggestion
from hemosim.network import Array
from uq.fields import BLANKS, NUMBER, without_digit_spaces

MAX_CATEGORIES = 30
YES = {"1", "yes", "y", "true"}
_NAMES_A_ROW = re.compile(
    r"(^|[\W_])(id|case|patient|subject|mrn|index|row)([\W_]?(id|no|nr|number))?$"
)

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Cohort:
    """In `values` a category is its place among its `levels`, and what is missing is NaN.

    `patients` has a number for each row, which one patient's rows share. `labels` name the rows.
    """

    features: list[str]
    values: Array
    levels: dict[int, list[str]]
    outcome: NDArray[np.int64]
    positive: str
    patients: NDArray[np.int64]
    labels: list[str]
    unlabelled: int = 0


def _tidied(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).casefold().replace("−", "-")
    return "" if text in BLANKS else without_digit_spaces(text)


def _check_marks(path: Path, rows: list[tables.Row], columns: list[str]) -> None:
    """Beside decimal commas, the point in 1.037 most likely marks thousands."""
    cells = [(row.number, name, row.cells.get(name, "")) for row in rows for name in columns]
    if any(re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", text) for *_, text in cells):
        for number, name, text in cells:
            if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
                cause = f"the table has decimal commas, so does the point in {text} mark thousands?"
                raise InputError(f"{path}: row {number}: column {name}: {cause}")


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(NUMBER, text.removesuffix("%").strip()))


def _column(
    path: Path, name: str, rows: list[tables.Row], texts: list[str], category: bool
) -> tuple[Array, list[str]]:
    present = [text for text in texts if text]
    numeric = [text for text in present if _is_number(text)]
    if category or len(numeric) <= len(present) / 2:
        levels = sorted(set(present))
        if len(levels) > min(MAX_CATEGORIES, max(len(present) // 2, 2)):
            raise _identifier(path, name, len(levels), len(texts))
        return np.array([levels.index(text) if text else np.nan for text in texts], float), levels
    commas = [text for text in numeric if "," in text]
    unsure = commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in commas)
    for row, text in zip(rows, texts, strict=True):
        if text and not _is_number(text):
            raise InputError(
                f"{path}: row {row.number}: column {name}: {text[:40]!r} is not a number, as the others are"
            )
        if unsure and "," in text and len(commas) < len(numeric):
            raise InputError(
                f"{path}: row {row.number}: column {name}: in {text}, is the comma a decimal point?"
            )
    values = np.array(
        [float(text.removesuffix("%").replace(",", ".")) if text else np.nan for text in texts]
    )
    distinct = np.unique(values[np.isfinite(values)])
    counts_rows = len(distinct) == len(values) and (np.diff(distinct) == 1).all()
    named_so = (
        _NAMES_A_ROW.search(name.casefold())
        and len(distinct) > len(values) / 4
        and not (distinct % 1).any()
    )
    if counts_rows or named_so:
        raise _identifier(path, name, len(distinct), len(values))
    if np.isinf(values).any():
        raise InputError(
            f"{path}: row {rows[np.isinf(values).argmax()].number}: column {name}: the number is too large"
        )
    return values, []


def _identifier(path: Path, name: str, distinct: int, rows: int) -> InputError:
    return InputError(
        f"{path}: column {name} looks like an identifier ({distinct} different values in {rows} "
        "rows); "
        "list it in ignore=[...], or give it as patient_column="
    )


def read_cohort(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    patient_column: str | None = None,
    positive: str | None = None,
) -> Cohort:
    """Unless `positive` names it, the outcome to predict is the one that says yes, or else the rarer."""
    key = tables.normal_key(target)
    header, rows = tables.read_table(
        path, lambda cells: key in cells and sum(map(bool, cells)) > 1, f"a column {target}"
    )
    for name in [*ignore, *categorical, *filter(None, [patient_column])]:
        if tables.normal_key(name) not in header:
            raise InputError(f"{path}: no column {name}{suggestion(name, header.values())}")
    if stray := next((row for row in rows if row.stray), None):
        raise InputError(f"{path}: row {stray.number}: {stray.stray[0][:20]!r} has no heading")

    def texts(column: str) -> list[str]:
        return [_tidied(row.cells.get(column, "")) for row in rows]

    everyone, rows = len(rows), [row for row, text in zip(rows, texts(key), strict=True) if text]
    outcomes = [
        f"{float(text.replace(',', '.')):g}" if re.fullmatch(NUMBER, text) else text
        for text in texts(key)
    ]
    classes = sorted(set(outcomes), key=lambda name: (name not in YES, outcomes.count(name), name))
    if len(classes) != 2:
        found = "only one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError(
            f"{path}: column {target} has {found} ({', '.join(classes[:5])}); a target needs two"
        )
    if (positive := (positive or classes[0]).casefold()) not in classes:
        raise InputError(f"positive: {positive} is not one of {', '.join(classes)}")

    patient = tables.normal_key(patient_column or "")
    columns = [
        name for name in header if name not in {key, patient, *map(tables.normal_key, ignore)}
    ]
    _check_marks(path, rows, columns)
    parsed, errors = {}, []
    for name in columns:
        try:
            parsed[header[name]] = _column(
                path, header[name], rows, texts(name), name in map(tables.normal_key, categorical)
            )
        except InputError as error:
            errors.append(str(error))
    parsed = {name: column for name, column in parsed.items() if np.isfinite(column[0]).any()}
    if errors or not parsed:
        raise InputError("\n".join(errors) or f"{path}: no column is left to predict from")
    labels = [row.cells.get(patient) or f"row {row.number}" for row in rows]
    return Cohort(
        features=list(parsed),
        values=np.column_stack([values for values, _ in parsed.values()]),
        levels={index: levels for index, (_, levels) in enumerate(parsed.values()) if levels},
        outcome=np.array([int(text == positive) for text in outcomes]),
        positive=rows[outcomes.index(positive)].cells[key],
        patients=np.unique(labels, return_inverse=True)[1] if patient else np.arange(len(rows)),
        labels=labels,
        unlabelled=everyone - len(rows),
    )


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
