"""`hemosim assess`: a task for each patient, then the cohort's table and index."""

import logging
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uq
from hemosim.cerebral import circulation, steady
from hemosim.errors import HemosimError, InputError
from hemosim.io.atomic import write_text
from hemosim.network import Network
from surrogate import model_files
from uq.patients import mapping
from uq.patients.intake import Intake, read_intake
from uq.patients.options import Options
from uq.patients.report import cohort_files
from uq.patients.report.cohort_files import AssessedRow, CohortRow, FailedRow
from workflows import engine
from workflows.artefacts import Artefact, code_stamp, fingerprint
from workflows.clusters.pool import Pool
from workflows.folder import OWNER_ONLY, Folder
from workflows.reports import SUMMARIES, Reports
from workflows.session import open_session
from workflows.settings.commands import AssessSettings
from workflows.settings.values import absolute
from workflows.tasks.assessments import Method, assess_patient

log = logging.getLogger(__name__)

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
        intake = read_intake(reports.source, reports.is_result, settings.columns)
        if intake.has_own_headings:
            print("Columns:", *mapping.described(intake.columns), sep="\n", flush=True)
        if not intake.patients:
            raise InputError("\n".join(_complaints(intake)))
    except InputError as error:
        if getattr(settings, "dry_run", False):
            raise
        if reports.are_of_this_source():
            with reports.out.driven():
                if intake:
                    reports.update(intake)
                else:
                    reports.set_aside()
        if not intake or not _wants_mapping(intake):
            raise
        with reports.out.driven(confidential=True):
            raise InputError(f"{error}\n{_save_mapping(settings, intake, reports.out)}") from None
    for line in _complaints(intake):
        print(f"hemosim: {line}", file=sys.stderr)
    return intake


def _wants_mapping(intake: Intake) -> bool:
    """Also where no heading was recognised, so that there is a file to fill in."""
    has_strangers = any(not column.is_used for column in intake.columns)
    return intake.has_own_headings or (has_strangers and not intake.patients)


def _complaints(intake: Intake) -> list[str]:
    """What is wrong with every row alike is said once."""
    causes = Counter(
        error.removeprefix(entry.place) for entry in intake.entries for error in entry.errors
    )
    lines = []
    for index, entry in enumerate(intake.entries):
        for error in entry.errors:
            is_general = 1 < len(intake.entries) == causes[error.removeprefix(entry.place)]
            if not is_general:
                lines.append(error)
            elif index == 0:
                lines.append(f"{error} (and so for every other patient)")
    return lines + intake.notes


def _save_mapping(settings: AssessSettings, intake: Intake, folder: Folder) -> str:
    """Returns a line that says where it is. One that the user has edited is never replaced."""
    path = folder.path / mapping.FILE
    if path.exists() and not folder.wrote(path):
        if settings.columns and settings.columns.samefile(path):
            return f"Columns were read as {path} says"
        return f"Kept {path}, which was edited and is not in use; to use it, add columns={path}"
    with folder.publishing() as draft:
        write_text(draft / mapping.FILE, mapping.as_text(intake.columns))
    purpose = "answer the questions" if intake.questions else "change how a column is read"
    return f"To {purpose}, edit {path} and run again with columns={path}"


def prepare(settings: AssessSettings, intake: Intake, folder: Folder) -> None:
    """Before any long work: bring the reports and the saved mapping in step with the intake."""
    _reports(settings).prepare(intake)
    if _wants_mapping(intake):
        print(_save_mapping(settings, intake, folder))
    elif not settings.columns:
        folder.discard(mapping.FILE)


def method_for(settings: AssessSettings, network: Network, model: Path | None) -> Method:
    steady.link_table(network, with_paths=settings.method == "bayesian")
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


def _guarded(task: Callable[[int], engine.Summary], cores: int) -> engine.Summary:
    """A patient whose task fails has no receipt, and so is tried again by the next run."""
    try:
        return task(cores)
    except Exception as error:
        # Without the message, which may hold an ID.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.info("Assessing a patient raised %s in\n%s", type(error).__name__, frames)
        cause = (
            str(error) if isinstance(error, HemosimError) else f"{type(error).__name__}: {error}"
        )
        return {"error": f"could not be assessed: {cause}"}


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
        task = partial(assess_patient, patient, method, artefact)
        steps.append(engine.Step(artefact, partial(_guarded, task)))
    return steps


def _rows(intake: Intake, summaries: list[engine.Summary]) -> list[CohortRow]:
    """`summaries` are in the order of the patients. Says which of them failed, by their place."""
    remaining = iter(summaries)
    rows: list[CohortRow] = []
    for entry in intake.entries:
        summary = next(remaining) if entry.patient else {"error": "; ".join(entry.errors)}
        if "error" not in summary:
            rows.append(AssessedRow(**summary))
        elif entry.patient:
            rows.append(FailedRow(entry.id, f"{entry.place}: {summary['error']}"))
            print(f"hemosim: {entry.place}: {summary['error']}", file=sys.stderr)
        else:
            rows.append(FailedRow(entry.id, summary["error"]))
    return rows


def assess(intake: Intake, method: Method, folder: Folder, pool: Pool) -> list[CohortRow]:
    reports = folder.path / cohort_files.PATIENTS
    reports.mkdir(OWNER_ONLY, exist_ok=True)
    steps = _steps(intake, method, folder)
    unread = len(intake.entries) - len(steps)
    summaries = engine.complete(
        folder, pool, "assess", "patients", steps, failed=unread, derived=SUMMARIES
    )
    rows = _rows(intake, summaries)
    assessed = [row for row in rows if isinstance(row, AssessedRow)]
    notes = intake.notes + circulation.notes_with_inputs(method.network)
    with folder.publishing() as draft:
        cohort_files.write(draft, rows, notes)
        for name in SUMMARIES:  # for those who may read the reports, and no one else
            for file in filter(Path.is_file, [draft / name, *draft.glob(f"{name}/*")]):
                file.chmod(reports.stat().st_mode & READ_AND_WRITE)

    if len(rows) <= LISTED:
        for row in assessed:
            print(f"Report: {folder.path / row.report} ({row.verdict})")
    print(f"Cohort: {folder.path / cohort_files.INDEX} and {cohort_files.TABLE}")
    return rows


def raise_failures(rows: list[CohortRow]) -> None:
    if failed := sum(isinstance(row, FailedRow) for row in rows):
        raise HemosimError(
            f"{failed} of {len(rows)} patients were not assessed; "
            "correct the errors above and run again"
        )


def model_of(settings: AssessSettings) -> Path | None:
    """None for the solver."""
    if settings.model == "solver":
        return None
    return model_files.locate(absolute(settings.model) if settings.model else model_files.SHIPPED)


def main(settings: AssessSettings) -> None:
    network = circulation.as_closed_loop(settings.network)
    intake = read_cohort(settings)
    method = method_for(settings, network, model_of(settings))
    for note in circulation.notes_with_inputs(network):
        print(f"Note: {note}")
    with open_session(settings) as (folder, pool):
        prepare(settings, intake, folder)
        raise_failures(assess(intake, method, folder, pool))
