"""All that is said of a cohort: its tables, its methods, and the index page with its figures."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from platform import python_version

from hemosim.io.pages import Link, PageTable, Ranked
from uq.formatting import change, interval, percent
from uq.patients.report import agreement, characteristics, cohort_figures, phrases, prose, rounding
from uq.patients.report.agreement import Estimate, Increases, Outcomes
from uq.patients.report.cohort_rows import (
    CONTRADICTION,
    AssessedRow,
    CohortRow,
    FailedRow,
    own_headings,
    records,
)
from uq.patients.report.prose import Page

LIBRARIES = {"NumPy": "numpy", "SciPy": "scipy", "Numba": "numba", "SALib": "SALib"}

Cells = dict[str, object]  # by heading


@dataclass(frozen=True)
class Summary:
    """`statistics` has the agreement's figures, and `methods` paragraphs of plain text."""

    table: list[Cells]
    characteristics: PageTable
    increases: Increases | None
    outcomes: Outcomes | None
    statistics: dict[str, Estimate]
    methods: list[str]
    page: Page


def summarise(rows: Sequence[CohortRow], notes: Sequence[str]) -> Summary:
    assessed = [row for row in rows if isinstance(row, AssessedRow)]
    trusted = [row for row in assessed if row.trusted]
    increases = agreement.increases_of(assessed)
    outcomes = agreement.outcomes_of(assessed)
    traits, unsummarised = characteristics.table_of(assessed)
    of_increases = _of_increases(increases) if increases else {}
    of_outcomes = _of_outcomes(outcomes) if outcomes else {}
    shared = {
        "total": len(rows),
        "assessed": assessed,
        "increases": increases,
        "outcomes": outcomes,
        "cut_off": agreement.CUT_OFF,
    }
    versions = {"Python": python_version()} | {name: version(of) for name, of in LIBRARIES.items()}
    methods = prose.paragraphs_of("cohort/methods.html", versions=versions, **shared)
    with warnings.catch_warnings():
        # An ID stays text in a figure, and is drawn in the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        page = prose.page_of(
            "cohort/index.html",
            notes=notes,
            index=_index(assessed),
            ranked=sorted(trusted, key=_rank, reverse=True),
            failure_rows=[[row.id, row.error] for row in rows if isinstance(row, FailedRow)],
            characteristics=traits,
            own_headings=list(own_headings(rows).values()),
            unsummarised=unsummarised,
            increase_rows=_statistic_rows(of_increases, decimals=0),
            outcome_rows=_statistic_rows(of_outcomes, decimals=2),
            methods=methods,
            figures=cohort_figures,
            **shared,
        )
    statistics = of_increases | of_outcomes
    return Summary(records(rows), traits, increases, outcomes, statistics, methods, page)


def _rank(row: AssessedRow) -> tuple[float | None, float | None]:
    return row.probability, row.median_increase_percent


def _index(rows: list[AssessedRow]) -> PageTable:
    """Without the columns that no patient fills."""
    by_heading = [_paper_cells(row) if row.method == "paper" else _cells(row) for row in rows]
    header = list(by_heading[0]) if rows else []
    for heading in {"Observed", "To check"} & set(header):
        if not any(getattr(cells[heading], "text", cells[heading]) for cells in by_heading):
            header.remove(heading)
    return PageTable(header, [[cells[name] for name in header] for cells in by_heading])


def _cells(row: AssessedRow) -> Cells:
    def predicted(text: str, value: float | None) -> Ranked:
        return Ranked(text, value) if row.trusted else Ranked("", None)

    span = rounding.change_range(row.low_increase_percent, row.high_increase_percent)
    median = row.median_increase_percent
    entered = row.stenosis_as_entered.replace(" ", rounding.SPACE)
    doubts = ["unmixed: no reliable figure"] * (row.status == "unmixed")
    doubts += [f"conflict: {_conflicts(row)}"] * bool(row.conflicts)
    return {
        "Patient": Link(row.id, row.report),
        "Stenosis": Ranked(f"{row.operated_side}, {entered}", row.stenosis_percent),
        "Flow doubles": predicted(rounding.chance(row.probability), row.probability),
        "Increase (range)": predicted(f"{rounding.change(median)} ({span})", median),
        "Observed": _observed(row),
        "Measure next": row.next_test if row.trusted else "",
        "To check": "; ".join(doubts),
    }


def _paper_cells(row: AssessedRow) -> Cells:
    def matched(text: str, value: float | None, otherwise: str = "") -> Ranked:
        """Figures from the few draws that could be matched would mislead."""
        return Ranked(otherwise, None) if row.contradictory else Ranked(text, value)

    ends = [row.probability_low, row.probability_high]
    median = row.median_increase_percent
    return {
        "Patient": Link(row.id, row.report),
        "Side": row.operated_side,
        "Flow doubles": matched(percent(row.probability), row.probability, CONTRADICTION),
        "95 % interval": matched(interval(ends), row.probability_low),
        "Unmatched": Ranked(percent(row.unmatched_share), row.unmatched_share),
        "Median increase": matched(change(median), median),
        "Observed": _observed(row),
        "Measure next": phrases.quantity(row.most_influential) if row.most_influential else "",
        "In conflict": _conflicts(row),
    }


def _conflicts(row: AssessedRow) -> str:
    return ", ".join(phrases.quantity(key) for key in row.conflicts.split(", ") if key)


def _observed(row: AssessedRow) -> Ranked:
    """An outcome alone sorts beyond every increase on its side of doubling."""
    increase = row.observed_increase_percent
    if increase is not None:
        outcome = f", {row.outcome}" if row.outcome else ""
        return Ranked(f"{increase:+.0f}{rounding.SPACE}%{outcome}", increase)
    if row.outcome is None:
        return Ranked("", None)
    return Ranked(row.outcome, 1e9 if row.outcome == "yes" else -1e9)


def _of_increases(increases: Increases) -> dict[str, Estimate]:
    statistics = {
        "Mean absolute error, points": Estimate(increases.mean_absolute_error),
        "Bias (predicted less observed), points": increases.bias,
    }
    if increases.limits:
        statistics["Lower limit of agreement, points"] = Estimate(increases.limits[0])
        statistics["Upper limit of agreement, points"] = Estimate(increases.limits[1])
    coverage = (100 * end for end in increases.coverage or () if end is not None)
    return statistics | {"Within the predicted 95 % range, %": Estimate(*coverage)}


def _of_outcomes(outcomes: Outcomes) -> dict[str, Estimate]:
    """Without those that have no patients to rest on."""
    table = outcomes.table
    statistics = {
        "Sensitivity": table.sensitivity,
        "Specificity": table.specificity,
        "Positive predictive value": table.positive_predictive_value,
        "Negative predictive value": table.negative_predictive_value,
        "AUC": outcomes.auc,
        "Brier score": outcomes.brier,
        "Brier score of the cohort's own rate": Estimate(outcomes.brier_of_rate),
    }
    return {name: estimate for name, estimate in statistics.items() if estimate}


def _statistic_rows(statistics: dict[str, Estimate], decimals: int) -> list[list[str]]:
    style = f"z.{decimals}f"
    return [
        [name, format(value, style), "" if low is None else f"{low:{style}} to {high:{style}}"]
        for name, (value, low, high) in statistics.items()
    ]
