"""The names of a cohort's files and of its patients' folders, and the writing of the former."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hemosim.io.tables import write_table
from uq.patients.report import cohort_page
from uq.patients.report.cohort_rows import AssessedRow as AssessedRow
from uq.patients.report.cohort_rows import CohortRow as CohortRow
from uq.patients.report.cohort_rows import FailedRow as FailedRow

TABLE = "cohort.csv"
WORKBOOK = "cohort.xlsx"
INDEX = "index.html"
COHORT_FIGURES = "cohort-figures"
PATIENTS = "patients"  # has a folder for each, with these files
PAGE = "report.html"
RESULT = "result.json"
DRAWS = "draws.npz"
FIGURES = "figures"
# Every figure that a patient's page can have, under either method.
FIGURE_NAMES = (
    *("chance", "increase", "circle", "circle-before", "circle-clamped", "circle-after"),
    *("collaterals", "sobol-increase", "sobol-crossing", "sobol-matchability"),
)
PATIENT_FILES = (PAGE, RESULT, DRAWS, *(f"{FIGURES}/{name}.svg" for name in FIGURE_NAMES))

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


def write(out: Path | str, rows: Sequence[CohortRow], notes: list[str]) -> None:
    from uq.patients.report import cohort_workbook  # openpyxl is slow to import

    out = Path(out)
    summary = cohort_page.summarise(rows, notes)
    header = list(summary.table[0])
    write_table(out / TABLE, header, [list(record.values()) for record in summary.table])
    cohort_workbook.write(out / WORKBOOK, summary)
    summary.page.write(out / INDEX)
    summary.page.write_pictures(out / COHORT_FIGURES)
