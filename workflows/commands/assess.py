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
from uq.reading import Entry, read_patients
from workflows import config, engine
from workflows.folder import Artefact, Folder, fingerprint

WRITES = (cohort.PATIENTS, cohort.TABLE, cohort.INDEX)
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
    return artefact.commit(
        report.write(artefact.folder, done, method.save_draws), cohort.summary(done.result)
    )


def read_cohort(settings: config.Assess) -> list[Entry]:
    """Lists all errors at once, and goes on if there is anyone to assess."""
    entries = read_patients(settings.patient or uq.EXAMPLES)
    errors = [error for entry in entries for error in entry.errors]
    if not any(entry.patient for entry in entries):
        raise InputError("\n".join(errors))
    for error in errors:
        print(f"hemosim: {error}", file=sys.stderr)
    return entries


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


def assess(
    settings: config.Assess,
    entries: list[Entry],
    method: Method,
    folder: Folder,
    pool: engine.Pool,
) -> None:
    folder.claim(*WRITES, reading=settings.patient)
    patients = [entry.patient for entry in entries if entry.patient]
    names = cohort.folder_names([patient.id for patient in patients])
    shared = method.network.fingerprint, method.label, method.options, method.save_draws
    steps = []
    for patient in patients:
        artefact = Artefact(
            folder.path / cohort.PATIENTS / names[patient.id], fingerprint(patient, *shared)
        )
        steps.append(engine.Step(artefact, partial(assess_patient, patient, method, artefact)))
    failed = len(entries) - len(patients)
    rows = {
        row["id"]: row
        for row in engine.complete(folder, pool, "assess", "patients", steps, failed=failed)
    }

    table: list[dict[str, Any]] = [
        rows[entry.id] | {"report": f"{cohort.PATIENTS}/{names[entry.id]}/report.html"}
        if entry.patient
        else {"id": entry.id, "status": "error", "error": "; ".join(entry.errors)}
        for entry in entries
    ]
    cohort.write(folder.path, table)
    for row in [row for row in table if "report" in row] if len(table) <= LISTED else []:
        verdict = (
            f"flow doubles in {wording.percent(row['probability'])}"
            if row["status"] == "ok"
            else "measurements contradict the anatomy"
        )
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
    network, entries = cerebral.closed_loop(settings.network), read_cohort(settings)
    model = None
    if settings.model != "solver":
        model = surrogate.locate(
            config.absolute(settings.model) if settings.model else surrogate.SHIPPED
        )
    method = method_for(settings, network, model)
    with engine.session(settings) as (folder, pool):
        assess(settings, entries, method, folder, pool)
