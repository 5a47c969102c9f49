"""A cohort's table and index page, and the folders of its patients."""

import hashlib
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from hemosim.io import pages
from hemosim.io.pages import Link, Note, PageTable, Section, chart
from hemosim.io.tables import write_table
from uq.formatting import change, interval, percent
from uq.patients.report import phrases

TABLE, INDEX, PATIENTS = "cohort.csv", "index.html", "patients"
PATIENT_FILES = PAGE, RESULT, DRAWS = "report.html", "result.json", "draws.npz"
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
_PLAIN = re.compile(
    r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9][\w.-]{0,63}(?<!\.)", re.ASCII
)


def folder_names(ids: list[str]) -> dict[str, str]:
    """A plain ID is its own folder. Any other, and any that differs from another only in letter
    case, gets what is plain of it, a `~` (which no plain ID has) and a digest."""
    alike = Counter(name.casefold() for name in set(ids))

    def folder(name: str) -> str:
        if _PLAIN.fullmatch(name) and alike[name.casefold()] == 1:
            return name
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "patient"
        return f"{stem}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"

    return {name: folder(name) for name in ids}


def summary(result: dict[str, Any]) -> dict[str, Any]:
    """A patient's row, but for the link to the report."""
    risk, spread, nominal = (
        result["hyperperfusion"],
        result["flow_increase_percent"],
        result["nominal"],
    )
    low, high = risk["interval"] or (None, None)
    return {
        "id": result["id"],
        "status": result["status"],
        "operated_side": result["operated_side"],
        "probability": risk["probability"],
        "probability_low": low,
        "probability_high": high,
        "unmatched_share": phrases.unmatched_share(result),
        "probability_if_no_unmatched_crosses": risk["bounds"][0],
        "probability_if_all_unmatched_cross": risk["bounds"][1],
        **{f"{name}_increase_percent": spread[name] for name in ("median", "low", "high")},
        "nominal_increase_percent": nominal
        and nominal["flow_increase_percent"][f"{result['operated_side'][0]}_mca"],
        "observed_increase_percent": result["observed_increase_percent"],
        "most_influential": next(iter(phrases.decisive(result)[1]), None),
        "assumed_inputs": sum(entry["source"] == "assumed" for entry in result["inputs"].values()),
        "answered_by": result["provenance"]["answered_by"],
        "conflicts": ", ".join(result["conflicts"]),
        "remarks": " ".join(result["remarks"]),
        "date": result["provenance"]["date"],
    }


def _against_observed(rows: list[dict[str, Any]]) -> list[Section]:
    keys = [f"{name}_increase_percent" for name in ("observed", "median", "low", "high")]
    known = [
        [row[key] for key in keys] for row in rows if all(row.get(key) is not None for key in keys)
    ]
    if not known:
        return []
    observed, median, low, high = np.array(known).T
    text = (
        f"For the {len(known)} patients with an observed increase, the predicted median is off by "
        f"{np.abs(median - observed).mean():.1f} percentage points on average (bias "
        f"{(median - observed).mean():+.1f}), and "
        f"{((low <= observed) & (observed <= high)).sum()} observations lie within the predicted "
        "95 % range. "
        "A comparison like this is no clinical validation."
    )
    with chart("Predicted median and 95 % range against the observed increase.", height=3.6) as (
        picture,
        (axis,),
    ):
        axis.axline((0, 0), slope=1, color=pages.GREY, linewidth=0.8)
        axis.errorbar(
            observed, median, [median - low, high - median], fmt="o", markersize=4, linewidth=0.8
        )
        axis.set(xlabel="Observed increase (%)", ylabel="Predicted increase (%)")
    return [Section("Predicted and observed", [text, picture])]


def _index_row(row: dict[str, Any]) -> list[Any]:
    trusted = row["status"] != "contradictory"
    return [
        Link(row["id"], row["report"]),
        row["operated_side"],
        percent(row["probability"]) if trusted else "measurements contradict the anatomy",
        interval([row["probability_low"], row["probability_high"]]) if trusted else "",
        percent(row["unmatched_share"]),
        change(row["median_increase_percent"]) if trusted else "",
        phrases.quantity(row["most_influential"]) if row["most_influential"] else "",
        ", ".join(map(phrases.quantity, filter(None, row["conflicts"].split(", ")))),
    ]


def write(out: Path, rows: list[dict[str, Any]], notes: list[str]) -> None:
    """`rows` have keys from COLUMNS; those with an `error` were not assessed."""
    cells = [[row.get(column) for column in COLUMNS] for row in rows]
    write_table(
        out / TABLE,
        COLUMNS,
        [[float(f"{c:.6g}") if isinstance(c, float) else c for c in row] for row in cells],
    )
    done, failed = (
        [row for row in rows if not row.get("error")],
        [row for row in rows if row.get("error")],
    )
    header = [
        "Patient",
        "Side",
        "Flow doubles",
        "95 % interval",
        "Unmatched",
        "Median increase",
        "Measure next",
        "In conflict",
    ]
    sections = [
        Section("", [Note(note) for note in notes]),
        Section("Patients", [PageTable(header, [_index_row(row) for row in done])]),
        *_against_observed(done),
    ]
    if failed:
        sections.append(
            Section(
                "Not assessed",
                [PageTable(["Patient", "Cause"], [[row["id"], row["error"]] for row in failed])],
            )
        )
    headline = (
        f"{len(done)} of {len(rows)} patients were assessed. Each probability is that of the flow "
        "in the operated side's "
        "middle cerebral artery more than doubling, not that of hyperperfusion syndrome."
    )
    pages.write(out / INDEX, "Cohort", headline, sections)
