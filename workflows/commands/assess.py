"""`hemosim assess`: a task for each patient, then the cohort's table and index."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import surrogate
import uq
from hemosim.cerebral import circulation, steady
from hemosim.errors import HemosimError, InputError
from hemosim.io.versioned import read_json
from hemosim.network import Network
from surrogate import model_files
from uq import formatting
from uq.patients.intake import Intake, read_intake
from uq.patients.options import Options
from uq.patients.patient import Patient
from uq.patients.report import cohort_files
from workflows import engine
from workflows.artefacts import Artefact, code_stamp, fingerprint
from workflows.clusters.pool import Pool
from workflows.folder import OWNER_ONLY, Folder
from workflows.reports import SUMMARIES, WRITES, Reports
from workflows.session import open_session
from workflows.settings.commands import AssessSettings
from workflows.settings.values import absolute

LISTED = 10  # patients whose result is printed
_loading = threading.Lock()


@dataclass(frozen=True)
class Method:
    """How patients are assessed. `model` is None for the solver; `label` identifies its weights."""

    network: Network
    model: Path | None
    label: str
    options: Options
    save_draws: bool


@lru_cache(maxsize=1)
def _surrogate(folder: Path, label: str) -> Any:
    return surrogate.load(folder)


def assess_patient(
    patient: Patient, method: Method, artefact: Artefact, cores: int
) -> dict[str, Any]:
    gc.collect()  # the last patient's figures are cycles, and hold on to the draws
    with _loading:
        from uq.patients import assessment, predictors
        from uq.patients.report import patient_page

        model = _surrogate(method.model, method.label) if method.model else None
    with ThreadPoolExecutor(cores) as threads:
        spread = threads.map if cores > 1 else map
        done = assessment.assess(
            patient, predictors.Solver(method.network), model, method.options, spread
        )
    done.result["provenance"]["model"] = method.label
    with artefact.draft() as draft:
        patient_page.write(draft, done, method.save_draws)
    return artefact.commit(cohort_files.summary(done.result))


def _reports(settings: AssessSettings) -> Reports:
    return Reports(Folder(settings.out), settings.patient or uq.EXAMPLES)


def read_cohort(settings: AssessSettings) -> Intake:
    """Lists all errors at once, and goes on if there is anyone to assess.

    If there is no one, the reports that an earlier version of the file gave stop being current.
    """
    reports = _reports(settings)
    intake = None
    try:
        intake = read_intake(reports.source, reports.is_result)
        errors = [error for entry in intake.entries for error in entry.errors]
        if not any(entry.patient for entry in intake.entries):
            raise InputError("\n".join(errors + intake.notes))
    except InputError:
        if reports.are_of_this_source() and not getattr(settings, "dry_run", False):
            with reports.out.driven():
                reports.update(intake) if intake else reports.set_aside()
        raise
    for line in errors + intake.notes:
        print(f"hemosim: {line}", file=sys.stderr)
    return intake


def prepare(settings: AssessSettings, intake: Intake, folder: Folder) -> None:
    """Before any long work: claim our files, and remove those that the patients' data outdate."""
    folder.claim(*WRITES, reading=settings.patient)
    _reports(settings).update(intake)


def method_for(settings: AssessSettings, network: Network, model: Path | None) -> Method:
    steady.link_laws(network)
    label = "solver"
    if model:
        description = read_json(model / model_files.DESCRIPTION, model_files.FORMAT_VERSION)
        if description.get("recipe", {}).get("kind") == "guided":
            steady.check_can_guide(network)
        if not network.has_fingerprint(description.get("fingerprint")):
            raise InputError(
                f"model: {model} was trained on other physics ({description.get('fingerprint')}) "
                "than the network's "
                f"({network.fingerprint}); pass the network= it was trained on, or use model=solver"
            )
        label = f"surrogate {str(description.get('weights_sha256'))[:16]}"
    options = Options(**settings.model_dump(include=set(Options.model_fields)))
    return Method(network, model, label, options, settings.save_draws)


def assess(intake: Intake, method: Method, folder: Folder, pool: Pool) -> None:
    entries = intake.entries
    patients = [entry.patient for entry in entries if entry.patient]
    names = cohort_files.folder_names([patient.id for patient in patients])
    place = folder.path / cohort_files.PATIENTS
    place.mkdir(OWNER_ONLY, exist_ok=True)
    code = code_stamp("uq", "surrogate")
    shared = code, method.network.fingerprint, method.label, method.options, method.save_draws
    steps = []
    for patient in patients:
        name = fingerprint(patient, *shared)
        artefact = Artefact(folder, place / names[patient.id], name, cohort_files.PATIENT_FILES)
        steps.append(engine.Step(artefact, partial(assess_patient, patient, method, artefact)))
    failed = len(entries) - len(patients)
    summaries = engine.complete(
        folder, pool, "assess", "patients", steps, failed=failed, derived=SUMMARIES
    )
    rows = {row["id"]: row for row in summaries}

    table: list[dict[str, Any]] = [
        rows[entry.id] | {"report": f"{cohort_files.PATIENTS}/{names[entry.id]}/report.html"}
        if entry.patient
        else {"id": entry.id, "status": "error", "error": "; ".join(entry.errors)}
        for entry in entries
    ]
    with folder.publishing() as draft:
        cohort_files.write(
            draft, table, intake.notes + circulation.notes_with_inputs(method.network)
        )
        for name in SUMMARIES:  # for those who may read the reports, and no one else
            (draft / name).chmod(place.stat().st_mode & 0o666)
    for row in [row for row in table if "report" in row] if len(table) <= LISTED else []:
        verdict = (
            f"flow doubles in {formatting.percent(row['probability'])}"
            if row["status"] != "contradictory"
            else "measurements contradict the anatomy"
        )
        if row["conflicts"]:
            verdict += f"; check {row['conflicts']}"
        print(
            f"Report: {folder.path / row['report']} ({verdict}; "
            f"{formatting.percent(row['unmatched_share'])} unmatched)"
        )
    print(f"Cohort: {folder.path / cohort_files.INDEX} and {cohort_files.TABLE}")
    if failed:
        raise HemosimError(
            f"{failed} of {len(entries)} patients were not assessed; correct the errors above and "
            "run again"
        )


def main(settings: AssessSettings) -> None:
    network = circulation.closed_loop(settings.network)
    intake = read_cohort(settings)
    model = None
    if settings.model != "solver":
        model = model_files.locate(
            absolute(settings.model) if settings.model else model_files.SHIPPED
        )
    method = method_for(settings, network, model)
    for note in circulation.notes_with_inputs(network):
        print(f"Note: {note}")
    with open_session(settings) as (folder, pool):
        prepare(settings, intake, folder)
        assess(intake, method, folder, pool)
