"""`hemosim simulate`: the waveforms of a network, a patient, or one run of a data set."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hemosim import waveforms
from hemosim.cerebral import circulation, variables
from hemosim.errors import HemosimError, InputError
from hemosim.formats import load_network
from hemosim.io import pages
from hemosim.io.atomic import replacing, write_json
from hemosim.io.tables import write_table
from hemosim.network import Array, Network
from hemosim.numerics import jit
from hemosim.waveforms import Waveforms
from workflows.folder import Folder
from workflows.settings.commands import SimulateSettings

SUMMARY_VERSION = 1
FILES = ("means.csv", "waveforms.csv", "summary.json", "waveforms.svg")
AFTER = "after"
SHOWN = 6  # vessels in the figure
MEAN_ONLY = (
    "Of the patient's blood pressure only the mean is matched. The systolic and diastolic values "
    "and the shapes of the waves are the model's own at this age, not the patient's."
)


def _replayed(settings: SimulateSettings) -> tuple[Network, Array]:
    from workflows.tasks import circulation_blocks

    assert settings.data and settings.sample is not None
    data = circulation_blocks.open_data(settings.data)
    block, place = divmod(settings.sample, data.block_size)
    content = data.read(block) if settings.sample < data.samples else None
    if content is None or place >= len(content):
        raise InputError(f"sample: {data.path} has no finished sample {settings.sample}")
    rejected = {
        run["attempt"]: run["inputs"]
        for run in content.rejected
        if run["sample"] == settings.sample
    }
    if settings.attempt is not None and settings.attempt > len(rejected):
        raise InputError(
            f"attempt: sample {settings.sample} was accepted at attempt {len(rejected)}"
        )
    inputs = rejected.get(settings.attempt, content.arrays["inputs"][place])
    return circulation_blocks.network_of(data), np.array(inputs)


def _calibrated(path: Path, network: Network) -> tuple[dict[str, Array], list[str]]:
    """The inputs before and after surgery, and notes on how the patient was taken."""
    from uq.patients import surgery
    from uq.patients.intake import read_intake
    from uq.patients.predictors import Solver, WithSolverFallback
    from uq.patients.report import phrases
    from uq.patients.uncertainty import Uncertainty

    intake = read_intake(path)
    entry, *others = intake.entries
    if others or not entry.patient:
        raise InputError(
            f"{path}: simulate takes one patient, not a cohort"
            if others
            else "\n".join(entry.errors)
        )
    solver = Solver(circulation.closed_loop(network))
    case = surgery.Case(
        Uncertainty(entry.patient, network.viscosity), WithSolverFallback(solver, solver)
    )
    before, _ = case.calibrated(case.uncertainty.nominal())
    if not before.matched[0]:
        raise HemosimError(
            f"{path}: the values as measured cannot be matched: "
            f"{phrases.unmatched_reason(before.short[0])}"
        )
    notes = [MEAN_ONLY, *dict.fromkeys([*intake.notes, *entry.patient.remarks])]
    return {"": before.inputs, AFTER: surgery.reopened(before.inputs, case.side)}, notes


def _figure(path: Path, runs: dict[str, Waveforms]) -> None:
    names = runs[""].vessels
    cerebral_ones = [
        name
        for name in ("ascending_aorta", "arm", "r_ica1", "l_ica1", "r_mca", "l_mca")
        if name in names
    ]
    spread = [names[i] for i in np.unique(np.linspace(0, len(names) - 1, SHOWN).astype(int))]
    shown = cerebral_ones if len(cerebral_ones) > 1 else spread
    with pages.chart("", rows=2, height=6.0, left=0.9) as (picture, (above, below)):
        for state, run in runs.items():
            for colour, name in enumerate(shown):
                index = names.index(name)
                style = {
                    "color": pages.COLOURS[colour],
                    "linestyle": "--" if state else "-",
                    "linewidth": 1.2,
                }
                above.plot(
                    run.time_s,
                    run.pressure_mmhg[:, index],
                    label=None if state else name.replace("$", r"\$"),
                    **style,
                )
                if name != "ascending_aorta":  # it would dwarf the rest
                    below.plot(run.time_s, run.flow_ml_min[:, index], **style)
        above.set(
            ylabel="Pressure (mmHg)",
            title="Solid: before surgery. Dashed: after. Only the mean pressure is the patient's."
            if AFTER in runs
            else "",
        )
        below.set(xlabel="Time (s)", ylabel="Flow (mL/min)")
        above.legend(loc="upper right")
    with replacing(path) as temporary:
        temporary.write_bytes(picture.svg)


def _write(folder: Path, run: Waveforms, summary: dict[str, Any]) -> None:
    means = zip(
        run.vessels,
        run.mean_flow_ml_min.round(6).tolist(),
        run.mean_pressure_mmhg.round(6).tolist(),
        strict=True,
    )
    write_table(folder / "means.csv", ["vessel", "flow_ml_min", "pressure_mmhg"], means)
    header = [
        "t_s",
        *(f"{name}.{what}" for name in run.vessels for what in ("flow_ml_min", "pressure_mmhg")),
    ]
    traces = np.stack([run.flow_ml_min, run.pressure_mmhg], axis=2).reshape(len(run.time_s), -1)
    write_table(folder / "waveforms.csv", header, np.column_stack([run.time_s, traces]))
    finite = run.error_percent is not None and np.isfinite(run.error_percent)
    summary = summary | {
        "converged": run.converged,
        "cycles": run.cycles,
        "status": run.status.label,
        "failure": run.failure or None,
        "notes": list(run.notes),
        "steps": run.resolution.steps,
        "cell_ms": run.resolution.cell_ms,
        "estimated_error_percent": run.error_percent if finite else None,
    }
    write_json(folder / "summary.json", {"format_version": SUMMARY_VERSION} | summary)


def main(settings: SimulateSettings) -> None:
    states: dict[str, Any] = {"": None}
    notes: list[str] = []
    if settings.data:
        network, states[""] = _replayed(settings)
    else:
        network = load_network(settings.network)
        if settings.patient:
            states, notes = _calibrated(settings.patient, network)
    with Folder(settings.out).driven(settings.confidential) as folder, folder.publishing() as draft:
        afterwards = [f"{AFTER}/{name}" for name in FILES]
        folder.claim(*FILES, *([AFTER] if AFTER in states else []), *afterwards)
        folder.discard(*FILES, AFTER)
        runs = {}
        for state, inputs in states.items():
            started = time.perf_counter() - jit.Kernel.compile_seconds
            runs[state] = waveforms.simulate(
                network, inputs, settings.scheme, settings.steps, settings.cell_ms
            )
            runs[state] = replace(runs[state], notes=(*runs[state].notes, *notes))
            summary: dict[str, Any] = {
                "solve_seconds": time.perf_counter() - jit.Kernel.compile_seconds - started,
                "scheme": settings.scheme,
                "fingerprint": network.fingerprint,
            }
            if inputs is not None:
                summary["inputs"] = dict(
                    zip(variables.INPUTS, inputs.ravel().tolist(), strict=True)
                )
            _write(draft / state, runs[state], summary)
        _figure(draft / "waveforms.svg", runs)
    print(
        f"Wrote {', '.join(FILES)} to {folder.path}"
        + (f"; after surgery: {AFTER}/" if AFTER in runs else "")
    )
    for note in runs[""].notes:
        print(f"Note: {note}")
    if failures := [f"{network.source}: {run.failure}" for run in runs.values() if run.failure]:
        raise HemosimError("\n".join(failures))
