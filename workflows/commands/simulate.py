"""`hemosim simulate`: the waveforms of a network, a problem, a patient, or one run of a data set."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from hemosim import waveform_files, waveforms
from hemosim.cerebral import variables
from hemosim.errors import HemosimError
from hemosim.formats import load_network
from hemosim.network import Array, Network
from hemosim.numerics.jit import Kernel
from hemosim.problems.files import load_problem
from hemosim.problems.problem import Problem
from hemosim.waveform_files import FILES
from hemosim.waveforms import Waveforms
from workflows.folder import Folder
from workflows.settings.commands import SimulateSettings

AFTER = "after"  # the folder of the state after surgery


@dataclass(frozen=True)
class Subject:
    """What is simulated. Without `inputs` it is the network as drawn."""

    network: Network
    inputs: Array | None = None
    inputs_after_surgery: Array | None = None
    notes: list[str] = field(default_factory=list)
    problem: Problem | None = None


def _problem_subject(settings: SimulateSettings, problem: Problem) -> Subject:
    row = problem.median_row
    if settings.data and settings.sample is not None:
        from workflows.store import PROBLEM, Store

        data = Store(settings.data)
        data.check_holds({"simulator": PROBLEM, "problem": problem.fingerprint})
        row = data.inputs_of(settings.sample, settings.attempt)
    return Subject(problem.network, row, problem=problem)


def _subject(settings: SimulateSettings) -> Subject:
    if settings.problem:
        return _problem_subject(settings, load_problem(settings.problem))
    # Zarr and the patient analysis are slow to import, and a plain network needs neither.
    if settings.data and settings.sample is not None:
        from workflows.tasks.circulation_blocks import stored_run

        return Subject(*stored_run(settings.data, settings.sample, settings.attempt))
    network = load_network(settings.network)
    if settings.patient:
        from uq.patients.paper.nominal import nominal_inputs

        patient = nominal_inputs(settings.patient, network)
        return Subject(network, patient.before, patient.after, patient.notes)
    return Subject(network)


def _simulate_into(
    folder: Path, settings: SimulateSettings, subject: Subject, inputs: Array | None
) -> Waveforms:
    network = subject.network
    started = time.perf_counter() - Kernel.compile_seconds
    run = waveforms.simulate(
        subject.problem or network,
        inputs,
        settings.scheme,
        settings.steps,
        settings.cell_ms,
        settings.outputs,
    )
    provenance: dict[str, object] = {
        "solve_seconds": time.perf_counter() - Kernel.compile_seconds - started,
        "scheme": settings.scheme,
        "fingerprint": network.fingerprint,
    }
    if inputs is not None:
        names = subject.problem.names if subject.problem else variables.ALL_INPUTS[: inputs.size]
        provenance["inputs"] = dict(zip(names, inputs.ravel().tolist(), strict=True))
    run = replace(run, notes=(*run.notes, *subject.notes))
    waveform_files.write_run(folder, run, provenance)
    return run


def main(settings: SimulateSettings) -> None:
    subject = _subject(settings)
    with Folder(settings.out).driven(settings.confidential) as folder, folder.publishing() as draft:
        folder.claim(*FILES, *(f"{AFTER}/{name}" for name in FILES))
        if settings.patient:
            folder.claim(AFTER)
        folder.discard(*FILES, AFTER)
        runs = [_simulate_into(draft, settings, subject, subject.inputs)]
        if settings.patient:
            after = subject.inputs_after_surgery
            runs.append(_simulate_into(draft / AFTER, settings, subject, after))
        waveform_files.write_figure(draft, *runs)
    afterwards = f"; after surgery: {AFTER}/" if settings.patient else ""
    print(f"Wrote {', '.join(FILES)} to {folder.path}{afterwards}")
    for name, value in runs[0].outputs.items():
        if not value.ndim:
            print(f"{name}: {value:.5g}")
    for note in runs[0].notes:
        print(f"Note: {note}")
    if failures := [f"{subject.network.source}: {run.failure}" for run in runs if run.failure]:
        raise HemosimError("\n".join(failures))
