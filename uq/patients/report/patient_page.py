"""A patient's page under the default method."""

from pathlib import Path

from uq.patients.bayesian.assessment import Assessment
from uq.patients.report import prose


def write(path: Path | str, assessment: Assessment) -> None:
    prose.write_page(Path(path), "patient/patient.html", result=assessment.result)
