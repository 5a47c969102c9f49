"""A cohort's table and index page, and the folders of its patients."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hemosim.io.pages import GREY, Link, Picture, chart
from hemosim.io.tables import write_table
from uq.formatting import change, interval, percent
from uq.patients.report import phrases, prose

if TYPE_CHECKING:  # it imports SALib, which the process that gathers the rows can do without
    from uq.patients.result import PatientResult, Status

TABLE = "cohort.csv"
INDEX = "index.html"
PATIENTS = "patients"  # has a folder for each, with these files
PAGE = "report.html"
RESULT = "result.json"
DRAWS = "draws.npz"
PATIENT_FILES = (PAGE, RESULT, DRAWS)

COLUMNS = [
    "id",
    "status",
    "operated_side",
    "probability",
    "probability_low",
    "probability_high",
    "unmatched_share",
    "probability_if_no_unmatched_crosses",
    "probability_if_all_unmatched_cross",
    "median_increase_percent",
    "low_increase_percent",
    "high_increase_percent",
    "nominal_increase_percent",
    "observed_increase_percent",
    "most_influential",
    "assumed_inputs",
    "answered_by",
    "report",
    "error",
    "conflicts",
    "remarks",
    "date",
]
CONTRADICTION = "measurements contradict the anatomy"  # shown in place of a probability

# A name that any file system takes: none of Windows' devices, and no dot at the end.
_PLAIN = re.compile(
    r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9][\w.-]{0,63}(?<!\.)", re.ASCII
)
# Chosen so that a folder's name stays within the 64 characters of a plain one.
STEM_LENGTH = 40
DIGEST_LENGTH = 12


def folder_names(ids: list[str]) -> dict[str, str]:
    """The folder of each ID, which is the ID itself if that is plain.

    Any other, and any that differs from another only in letter case, gets what is plain of it, a `~`
    (which no plain ID has) and a digest.
    """
    spellings = Counter(name.casefold() for name in set(ids))

    def folder(name: str) -> str:
        if _PLAIN.fullmatch(name) and spellings[name.casefold()] == 1:
            return name
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or "patient"
        digest = hashlib.sha256(name.encode()).hexdigest()
        return f"{stem[:STEM_LENGTH]}~{digest[:DIGEST_LENGTH]}"

    return {name: folder(name) for name in ids}


@dataclass(frozen=True)
class AssessedRow:
    """A patient's row of the table. `report` is the path of their page, from the table's folder."""

    id: str
    status: "Status"
    operated_side: str
    probability: float | None
    probability_low: float | None
    probability_high: float | None
    unmatched_share: float
    probability_if_no_unmatched_crosses: float
    probability_if_all_unmatched_cross: float
    median_increase_percent: float | None
    low_increase_percent: float | None
    high_increase_percent: float | None
    nominal_increase_percent: float | None
    observed_increase_percent: float | None
    most_influential: str | None
    assumed_inputs: int
    answered_by: str
    report: str
    conflicts: str
    remarks: str
    date: str | None

    @classmethod
    def of(cls, result: "PatientResult", folder_name: str) -> "AssessedRow":
        risk = result.hyperperfusion
        increase = result.flow_increase_percent
        return cls(
            id=result.id,
            status=result.status,
            operated_side=result.operated_side,
            probability=risk.probability,
            probability_low=risk.interval[0] if risk.interval else None,
            probability_high=risk.interval[1] if risk.interval else None,
            unmatched_share=result.draws.unmatched_share,
            probability_if_no_unmatched_crosses=risk.bounds[0],
            probability_if_all_unmatched_cross=risk.bounds[1],
            median_increase_percent=increase.median,
            low_increase_percent=increase.low,
            high_increase_percent=increase.high,
            nominal_increase_percent=result.nominal_increase_percent,
            observed_increase_percent=result.observed_increase_percent,
            most_influential=next(iter(result.decisive_measurements), None),
            assumed_inputs=result.assumed_inputs,
            answered_by=result.provenance.answered_by,
            report=f"{PATIENTS}/{folder_name}/{PAGE}",
            conflicts=", ".join(result.conflicts),
            remarks=" ".join(result.remarks),
            date=result.provenance.date,
        )

    @property
    def contradictory(self) -> bool:
        return self.status == "contradictory"

    @property
    def verdict(self) -> str:
        """The result in one line, for the terminal."""
        clauses = [
            CONTRADICTION if self.contradictory else f"flow doubles in {percent(self.probability)}"
        ]
        if self.conflicts:
            clauses.append(f"check {self.conflicts}")
        if self.status == "unmixed":
            clauses.append("not to be relied on: the sampler has not mixed")
        if self.unmatched_share:
            clauses.append(f"{percent(self.unmatched_share)} unmatched")
        return "; ".join(clauses)


@dataclass(frozen=True)
class FailedRow:
    """The row of a patient whose record could not be read. Its other columns stay empty."""

    id: str
    error: str
    status: str = "error"


CohortRow = AssessedRow | FailedRow


@dataclass(frozen=True)
class Agreement:
    """Predicted medians against observed increases, in percentage points."""

    patients: int
    mean_absolute_error: float
    bias: float
    covered: int  # observations within the predicted 95 % range
    picture: Picture


def write(out: Path | str, rows: Sequence[CohortRow], notes: list[str]) -> None:
    out = Path(out)
    write_table(out / TABLE, COLUMNS, [_table_cells(row) for row in rows])
    assessed = [row for row in rows if isinstance(row, AssessedRow)]
    prose.write_page(
        out / INDEX,
        "cohort.html",
        total=len(rows),
        notes=notes,
        index_rows=[_index_cells(row) for row in assessed],
        agreement=_agreement(assessed),
        failure_rows=[[row.id, row.error] for row in rows if isinstance(row, FailedRow)],
    )


def _table_cells(row: CohortRow) -> list[object]:
    cells = [getattr(row, column, None) for column in COLUMNS]
    # Six digits are more than the sampling error leaves, and still fit a spreadsheet's column.
    return [float(f"{cell:.6g}") if isinstance(cell, float) else cell for cell in cells]


def _index_cells(row: AssessedRow) -> list[str | Link]:
    # Figures from the few draws that could be matched would mislead.
    trusted = not row.contradictory
    conflicts = row.conflicts.split(", ") if row.conflicts else []
    return [
        Link(row.id, row.report),
        row.operated_side,
        percent(row.probability) if trusted else CONTRADICTION,
        interval([row.probability_low, row.probability_high]) if trusted else "",
        percent(row.unmatched_share),
        change(row.median_increase_percent) if trusted else "",
        phrases.quantity(row.most_influential) if row.most_influential else "",
        ", ".join(map(phrases.quantity, conflicts)),
    ]


def _agreement(rows: list[AssessedRow]) -> Agreement | None:
    """None if no patient has both an observed and a predicted increase."""
    increases = [
        (
            row.observed_increase_percent,
            row.median_increase_percent,
            row.low_increase_percent,
            row.high_increase_percent,
        )
        for row in rows
    ]
    complete = [values for values in increases if None not in values]
    if not complete:
        return None
    observed, median, low, high = np.array(complete).T
    caption = "Predicted median and 95 % range against the observed increase."
    with chart(caption, height=3.6) as (picture, (axis,)):
        axis.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        bars = [median - low, high - median]
        axis.errorbar(observed, median, bars, fmt="o", markersize=4, linewidth=0.8)
        axis.set(xlabel="Observed increase (%)", ylabel="Predicted increase (%)")
    errors = median - observed
    covered = (low <= observed) & (observed <= high)
    return Agreement(
        patients=len(complete),
        mean_absolute_error=np.abs(errors).mean(),
        bias=errors.mean(),
        covered=covered.sum(),
        picture=picture,
    )
