"""The task that assesses one patient on a worker, and writes their files."""

import gc
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hemosim.network import Network
from uq.patients.options import Options
from uq.patients.patient import Patient
from uq.patients.report.cohort_files import PAGE, PATIENTS
from workflows.artefacts import Artefact

if TYPE_CHECKING:
    from uq.patients.predictors import Predictor
    from uq.patients.report.patient_files import Assessment

log = logging.getLogger(__name__)  # never with an ID: a log may be read more widely than a report
_loading = threading.Lock()  # so that the threads of a worker import and load only once


@dataclass(frozen=True)
class Method:
    """How patients are assessed. `model` is None for the solver; `label` identifies its weights."""

    network: Network
    model: Path | None
    label: str
    options: Options
    save_draws: bool


@lru_cache(maxsize=1)
def _surrogate(folder: Path, label: str) -> "Predictor":
    """`label` is part of the cache's key, since a folder can be trained into again."""
    from surrogate import frozen

    return frozen.load_quickly(folder)


def assessment_of(patient: Patient, method: Method, cores: int) -> "Assessment":
    gc.collect()  # the last patient's figures are cycles, and hold on to the draws
    with _loading:
        # These are slow to import, and a driver whose reports are all current needs none of them.
        from uq.patients.bayesian import assessment as bayesian
        from uq.patients.paper import assessment as paper
        from uq.patients.predictors import Solver

        model = _surrogate(method.model, method.label) if method.model else None

    log.info("Assessing a patient with the %s, on %d cores", method.label, cores)
    assess = paper.assess if method.options.method == "paper" else bayesian.assess
    with ThreadPoolExecutor(cores) as threads:
        map_chunks = threads.map if cores > 1 else map
        assessment = assess(patient, Solver(method.network), model, method.options, map_chunks)
    provenance = replace(assessment.result.provenance, model=method.label)
    result = replace(assessment.result, provenance=provenance)
    log.info("Assessed a patient: %d draws by the %s", result.draws.total, provenance.answered_by)
    return replace(assessment, result=result)  # type: ignore[arg-type]


def assess_patient(
    patient: Patient, method: Method, artefact: Artefact, cores: int
) -> dict[str, object]:
    """Returns the fields of the patient's `AssessedRow`, which their receipt keeps."""
    with _loading:
        from uq.patients.report import patient_files, patient_row

    assessment = assessment_of(patient, method, cores)
    with artefact.draft() as draft:
        patient_files.write(draft, assessment, method.save_draws)
    report = f"{PATIENTS}/{artefact.folder.name}/{PAGE}"
    return artefact.commit(asdict(patient_row.row_of(patient, assessment.result, report)))
