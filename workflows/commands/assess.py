"""`hemosim assess`: a task for each patient, then the cohort's table and index."""

import sys
from functools import partial
from pathlib import Path

import uq
from hemosim.cerebral import circulation, steady
from hemosim.errors import HemosimError, InputError
from hemosim.network import Network
from surrogate import model_files
from uq.patients.intake import Intake, read_intake
from uq.patients.options import Options
from uq.patients.report import cohort_files
from uq.patients.report.cohort_files import AssessedRow, CohortRow, FailedRow
from workflows import engine
from workflows.artefacts import Artefact, code_stamp, fingerprint
from workflows.clusters.pool import Pool
from workflows.folder import OWNER_ONLY, Folder
from workflows.reports import SUMMARIES, WRITES, Reports
from workflows.session import open_session
from workflows.settings.commands import AssessSettings
from workflows.settings.values import absolute
from workflows.tasks.assessments import Method, assess_patient

LISTED = 10  # chosen: the results of a larger cohort are not printed
DIGEST_LENGTH = 16  # of the weights' checksum, in a model's label
READ_AND_WRITE = 0o666  # the bits of a folder's mode that a file in it takes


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
        if not intake.patients:
            raise InputError("\n".join(errors + intake.notes))
    except InputError:
        if reports.are_of_this_source() and not getattr(settings, "dry_run", False):
            with reports.out.driven():
                if intake:
                    reports.update(intake)
                else:
                    reports.set_aside()
        raise
    for line in errors + intake.notes:
        print(f"hemosim: {line}", file=sys.stderr)
    return intake


def prepare(settings: AssessSettings, intake: Intake, folder: Folder) -> None:
    """Before any long work: claim our files, and remove those that the patients' data outdate."""
    folder.claim(*WRITES, reading=settings.patient)
    _reports(settings).update(intake)


def method_for(settings: AssessSettings, network: Network, model: Path | None) -> Method:
    steady.link_table(network)
    label = _checked_label(model, network) if model else "solver"
    options = Options(**settings.model_dump(include=set(Options.model_fields)))
    return Method(network, model, label, options, settings.save_draws)


def _checked_label(model: Path, network: Network) -> str:
    """Refuses a surrogate of other physics by its description, before any worker loads it."""
    description = model_files.read_cerebral(model)
    if description.get("recipe", {}).get("kind") == "guided":
        steady.check_can_guide(network)
    physics = description.get("fingerprint")
    if not network.has_fingerprint(physics):
        raise InputError(
            f"model: {model} was trained on other physics ({physics}) than the network's "
            f"({network.fingerprint}); pass the network= it was trained on, or use model=solver"
        )
    checksum = str(description.get("weights_sha256"))
    return f"surrogate {checksum[:DIGEST_LENGTH]}"


def _steps(intake: Intake, method: Method, folder: Folder) -> list[engine.Step]:
    names = cohort_files.folder_names([patient.id for patient in intake.patients])
    # With the patient, this is all that a report depends on.
    dependencies = (
        code_stamp("uq", "surrogate"),
        method.network.fingerprint,
        method.label,
        method.options,
        method.save_draws,
    )
    steps = []
    for patient in intake.patients:
        artefact = Artefact(
            folder,
            folder.path / cohort_files.PATIENTS / names[patient.id],
            fingerprint(patient, *dependencies),
            cohort_files.PATIENT_FILES,
        )
        steps.append(engine.Step(artefact, partial(assess_patient, patient, method, artefact)))
    return steps


def assess(intake: Intake, method: Method, folder: Folder, pool: Pool) -> None:
    reports = folder.path / cohort_files.PATIENTS
    reports.mkdir(OWNER_ONLY, exist_ok=True)
    steps = _steps(intake, method, folder)
    failed = len(intake.entries) - len(steps)
    summaries = engine.complete(
        folder, pool, "assess", "patients", steps, failed=failed, derived=SUMMARIES
    )
    assessed = {summary["id"]: AssessedRow(**summary) for summary in summaries}
    rows: list[CohortRow] = [
        assessed[entry.id] if entry.patient else FailedRow(entry.id, "; ".join(entry.errors))
        for entry in intake.entries
    ]
    notes = intake.notes + circulation.notes_with_inputs(method.network)
    with folder.publishing() as draft:
        cohort_files.write(draft, rows, notes)
        for name in SUMMARIES:  # for those who may read the reports, and no one else
            (draft / name).chmod(reports.stat().st_mode & READ_AND_WRITE)

    if len(rows) <= LISTED:
        for row in assessed.values():
            print(f"Report: {folder.path / row.report} ({row.verdict})")
    print(f"Cohort: {folder.path / cohort_files.INDEX} and {cohort_files.TABLE}")
    if failed:
        raise HemosimError(
            f"{failed} of {len(rows)} patients were not assessed; "
            "correct the errors above and run again"
        )


def main(settings: AssessSettings) -> None:
    network = circulation.as_closed_loop(settings.network)
    intake = read_cohort(settings)
    model = None
    if settings.model != "solver":
        place = absolute(settings.model) if settings.model else model_files.SHIPPED
        model = model_files.locate(place)
    method = method_for(settings, network, model)
    for note in circulation.notes_with_inputs(network):
        print(f"Note: {note}")
    with open_session(settings) as (folder, pool):
        prepare(settings, intake, folder)
        assess(intake, method, folder, pool)
