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
from hemosim import cerebral, steady
from hemosim.errors import HemosimError, InputError
from hemosim.files import read_json
from hemosim.network import Network
from uq import cohort, wording
from uq.options import Options
from uq.patient import Patient
from uq.reading import Intake, read_intake
from workflows import config, engine
from workflows.artefacts import Artefact, code_stamp, fingerprint
from workflows.folder import OWNER_ONLY, Folder
from workflows.reports import SUMMARIES, WRITES, Reports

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
        from uq import assessment, models, report

        model = _surrogate(method.model, method.label) if method.model else None
    with ThreadPoolExecutor(cores) as threads:
        spread = threads.map if cores > 1 else map
        done = assessment.assess(
            patient, models.Solver(method.network), model, method.options, spread
        )
    done.result["provenance"]["model"] = method.label
    with artefact.draft() as draft:
        report.write(draft, done, method.save_draws)
    return artefact.commit(cohort.summary(done.result))


def _reports(settings: config.Assess) -> Reports:
    return Reports(Folder(settings.out), settings.patient or uq.EXAMPLES)


def read_cohort(settings: config.Assess) -> Intake:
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


def prepare(settings: config.Assess, intake: Intake, folder: Folder) -> None:
    """Before any long work: claim our files, and remove those that the patients' data outdate."""
    folder.claim(*WRITES, reading=settings.patient)
    _reports(settings).update(intake)


def method_for(settings: config.Assess, network: Network, model: Path | None) -> Method:
    steady.link_laws(network)
    label = "solver"
    if model:
        description = read_json(model / surrogate.DESCRIPTION, surrogate.FORMAT_VERSION)
        if description.get("recipe", {}).get("kind") == "guided":
            steady.check_can_guide(network)
        if not network.has_fingerprint(description.get("fingerprint")):
            raise InputError(
                f"model: {model} was trained on other physics ({description.get('fingerprint')}) "
                "than the network's "
                f"({network.fingerprint}); pass the network= it was trained on, or use model=solver"
            )
        label = f"surrogate {str(description.get('weights_sha256'))[:16]}"
    options = Options(
        **settings.model_dump(include={"draws", "seed", "sampler", "distribution", "shared_bias"}),
        sobol_samples=settings.sobol.samples,
        resamples=settings.sobol.resamples,
        floor=settings.sobol.floor,
        residual_percent=tuple(settings.what_if.residual_percent),
        pressure_change_mmhg=tuple(settings.what_if.pressure_change_mmhg),
    )
    return Method(network, model, label, options, settings.save_draws)


def assess(intake: Intake, method: Method, folder: Folder, pool: engine.Pool) -> None:
    entries = intake.entries
    patients = [entry.patient for entry in entries if entry.patient]
    names = cohort.folder_names([patient.id for patient in patients])
    place = folder.path / cohort.PATIENTS
    place.mkdir(OWNER_ONLY, exist_ok=True)
    code = code_stamp("uq", "surrogate")
    shared = code, method.network.fingerprint, method.label, method.options, method.save_draws
    steps = []
    for patient in patients:
        name = fingerprint(patient, *shared)
        artefact = Artefact(folder, place / names[patient.id], name, cohort.PATIENT_FILES)
        steps.append(engine.Step(artefact, partial(assess_patient, patient, method, artefact)))
    failed = len(entries) - len(patients)
    summaries = engine.complete(
        folder, pool, "assess", "patients", steps, failed=failed, derived=SUMMARIES
    )
    rows = {row["id"]: row for row in summaries}

    table: list[dict[str, Any]] = [
        rows[entry.id] | {"report": f"{cohort.PATIENTS}/{names[entry.id]}/report.html"}
        if entry.patient
        else {"id": entry.id, "status": "error", "error": "; ".join(entry.errors)}
        for entry in entries
    ]
    with folder.publishing() as draft:
        cohort.write(draft, table, intake.notes + cerebral.notes_with_inputs(method.network))
        for name in SUMMARIES:  # for those who may read the reports, and no one else
            (draft / name).chmod(place.stat().st_mode & 0o666)
    for row in [row for row in table if "report" in row] if len(table) <= LISTED else []:
        verdict = (
            f"flow doubles in {wording.percent(row['probability'])}"
            if row["status"] != "contradictory"
            else "measurements contradict the anatomy"
        )
        if row["conflicts"]:
            verdict += f"; check {row['conflicts']}"
        print(
            f"Report: {folder.path / row['report']} ({verdict}; "
            f"{wording.percent(row['unmatched_share'])} unmatched)"
        )
    print(f"Cohort: {folder.path / cohort.INDEX} and {cohort.TABLE}")
    if failed:
        raise HemosimError(
            f"{failed} of {len(entries)} patients were not assessed; correct the errors above and "
            "run again"
        )


def main(settings: config.Assess) -> None:
    network = cerebral.closed_loop(settings.network)
    intake = read_cohort(settings)
    model = None
    if settings.model != "solver":
        model = surrogate.locate(
            config.absolute(settings.model) if settings.model else surrogate.SHIPPED
        )
    method = method_for(settings, network, model)
    for note in cerebral.notes_with_inputs(network):
        print(f"Note: {note}")
    with engine.session(settings) as (folder, pool):
        prepare(settings, intake, folder)
        assess(intake, method, folder, pool)
