"""The rows and columns of a cohort's table. docs/results.md explains each column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hemosim.io.cells import normal_key
from uq.formatting import percent

if TYPE_CHECKING:  # it imports SALib, which the process that gathers the rows can do without
    from uq.patients.result import Status

FORMAT_VERSION = 2
# Those of version 1, which keep their places.
FIRST_COLUMNS = [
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
ENTERED_COLUMNS = [
    "age",
    "mean_arterial_pressure_mmhg",
    "stenosis_percent",
    "other_stenosis_percent",
    "acoa",
    "operated_pcoa",
    "measured_asymmetry",
    "measured_reserve_percent",
    "measured_stump_pressure_mmhg",
]
PREDICTED_COLUMNS = [
    "predicted_reserve_percent",
    "predicted_stump_pressure_mmhg",
    "clamp_mca_flow_percent",
    "recovered_increase_percent",
    "safe_pressure_mmhg",
    "paper_probability",
]
COLUMNS = [
    *FIRST_COLUMNS,
    "outcome",
    *ENTERED_COLUMNS,
    *PREDICTED_COLUMNS,
    "stenosis_as_entered",
    "which_side_first",
    "next_test",
    "effective_draws",
    "notes",
    "method",
    "format_version",
]
# What was known before surgery, and says something of the patient.
FEATURES = [
    "operated_side",
    "probability",
    "median_increase_percent",
    "low_increase_percent",
    "high_increase_percent",
    *ENTERED_COLUMNS,
    *PREDICTED_COLUMNS,
]
OBSERVED_COLUMNS = ["observed_increase_percent", "outcome"]
TRUSTED = ("ok", "conflict")  # the statuses whose figures count in a cohort's
OWN_MARK = " (yours)"  # after a heading of the user's that one of ours has too
CONTRADICTION = "measurements contradict the anatomy"  # shown in place of a probability


@dataclass(frozen=True, kw_only=True)
class AssessedRow:
    """A patient's row, of values that JSON can hold. Those with a default are the default method's.

    report         the path of their page, from the table's folder; empty if none was written
    provenance     as in result.json
    other_columns  the user's own, by heading
    """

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
    outcome: str | None
    age: float
    mean_arterial_pressure_mmhg: float
    stenosis_percent: float
    stenosis_as_entered: str
    other_stenosis_percent: float
    acoa: str | None
    operated_pcoa: str | None
    measured_asymmetry: float | None
    measured_reserve_percent: float | None
    measured_stump_pressure_mmhg: float | None
    predicted_reserve_percent: float | None = None
    predicted_stump_pressure_mmhg: float | None = None
    clamp_mca_flow_percent: float | None = None
    recovered_increase_percent: float | None = None
    safe_pressure_mmhg: float | None = None
    paper_probability: float | None = None
    which_side_first: str | None = None
    next_test: str | None = None
    effective_draws: int | None = None
    notes: str
    method: str
    provenance: dict[str, Any]
    other_columns: dict[str, str]

    @property
    def contradictory(self) -> bool:
        return self.status == "contradictory"

    @property
    def trusted(self) -> bool:
        return self.status in TRUSTED and self.probability is not None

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
        if self.unmatched_share or self.method == "paper":
            clauses.append(f"{percent(self.unmatched_share)} unmatched")
        return "; ".join(clauses)


@dataclass(frozen=True)
class FailedRow:
    """The row of a patient who could not be read or assessed. Its other columns stay empty."""

    id: str
    error: str
    status: str = "error"


CohortRow = AssessedRow | FailedRow


def _own(row: CohortRow) -> dict[str, str]:
    return row.other_columns if isinstance(row, AssessedRow) else {}


def own_headings(rows: Iterable[CohortRow]) -> dict[str, str]:
    """By each heading of the user's, that which it has in our tables, where no two may be alike."""
    taken = set(COLUMNS)
    headings = {}
    for typed in dict.fromkeys(heading for row in rows for heading in _own(row)):
        heading = typed
        while normal_key(heading) in taken:
            heading += OWN_MARK
        taken.add(normal_key(heading))
        headings[typed] = heading
    return headings


def records(rows: Sequence[CohortRow]) -> list[dict[str, object]]:
    """Each row by heading: our columns, then the user's."""
    own = own_headings(rows)
    return [
        {column: _cell(getattr(row, column, None)) for column in COLUMNS}
        | {"format_version": FORMAT_VERSION}
        | {heading: _own(row).get(typed) for typed, heading in own.items()}
        for row in rows
    ]


def _cell(value: object) -> object:
    """Six digits are more than the sampling error leaves, and still fit a spreadsheet's column."""
    return float(f"{value:.6g}") if isinstance(value, float) else value
