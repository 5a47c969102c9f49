"""The tables, summary and figure of one run's waveforms."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from hemosim.io import pages
from hemosim.io.atomic import write_json
from hemosim.io.tables import write_table
from hemosim.waveforms import Waveforms

FORMAT_VERSION = 1
MEANS = "means.csv"
TRACES = "waveforms.csv"
SUMMARY = "summary.json"
FIGURE = "waveforms.svg"
FILES = (MEANS, TRACES, SUMMARY, FIGURE)

AORTA = "ascending_aorta"
# What the figure shows of our closed loop. Of other networks it shows as many, evenly chosen.
LANDMARKS = (AORTA, "arm", "r_ica1", "l_ica1", "r_mca", "l_mca")
# Chosen. An axis spans at least this share of its largest value, or a steady run would show its rounding.
LEAST_SPAN = 0.01


def write_run(folder: Path, run: Waveforms, provenance: Mapping[str, object]) -> None:
    """`provenance` opens the summary."""
    flows = run.mean_flow_ml_min.round(6).tolist()
    pressures = run.mean_pressure_mmhg.round(6).tolist()
    means = zip(run.vessels, flows, pressures, strict=True)
    write_table(folder / MEANS, ["vessel", "flow_ml_min", "pressure_mmhg"], means)

    # Each vessel's flow stands beside its pressure.
    headings = [
        f"{name}.{what}" for name in run.vessels for what in ("flow_ml_min", "pressure_mmhg")
    ]
    traces = np.stack([run.flow_ml_min, run.pressure_mmhg], axis=2)
    waves = {name: value for name, value in run.outputs.items() if value.ndim}
    columns = np.column_stack([run.time_s, traces.reshape(len(run.time_s), -1), *waves.values()])
    write_table(folder / TRACES, ["t_s", *headings, *waves], columns)

    # JSON has no infinity, which is the error of a run that broke down when it was refined.
    error_is_known = run.error_percent is not None and math.isfinite(run.error_percent)
    summary = {
        "format_version": FORMAT_VERSION,
        **provenance,
        "converged": run.converged,
        "cycles": run.cycles,
        "status": run.status.label,
        "failure": run.failure or None,
        "notes": list(run.notes),
        "steps": run.resolution.steps,
        "cell_ms": run.resolution.cell_ms,
        "estimated_error_percent": run.error_percent if error_is_known else None,
    }
    if numbers := {name: value for name, value in run.outputs.items() if name not in waves}:
        summary["outputs"] = {
            name: float(value) if np.isfinite(value) else None for name, value in numbers.items()
        }
    write_json(folder / SUMMARY, summary)


def _shown_vessels(names: list[str]) -> list[str]:
    landmarks = [name for name in LANDMARKS if name in names]
    if len(landmarks) > 1:
        return landmarks
    places = np.linspace(0, len(names) - 1, len(LANDMARKS)).astype(int)
    return [names[place] for place in np.unique(places)]


def _widen(axes: Axes) -> None:
    low, high = axes.get_ylim()
    least = LEAST_SPAN * max(abs(low), abs(high))
    if high - low < least:
        middle = (low + high) / 2
        axes.set_ylim(middle - least / 2, middle + least / 2)


def write_figure(folder: Path, run: Waveforms, after_surgery: Waveforms | None = None) -> None:
    styled_runs = [(run, "-"), (after_surgery, "--")] if after_surgery else [(run, "-")]
    shown = _shown_vessels(run.vessels)
    with pages.chart("", rows=2, height=6.0, left=0.9, gap=0.15) as (
        picture,
        (pressure_axes, flow_axes),
    ):
        for each, linestyle in styled_runs:
            for colour, name in zip(pages.COLOURS, shown, strict=False):
                vessel = run.vessels.index(name)
                style = {"color": colour, "linestyle": linestyle, "linewidth": 1.2}
                # Matplotlib would read what stands between two $ as a formula.
                label = name.replace("$", r"\$") if each is run else None
                pressure_axes.plot(each.time_s, each.pressure_mmhg[:, vessel], label=label, **style)
                if name != AORTA or len(shown) == 1:  # it would dwarf the rest
                    flow_axes.plot(each.time_s, each.flow_ml_min[:, vessel], **style)
        title = "Solid: before surgery. Dashed: after. Only the mean pressure is the patient's."
        pressure_axes.set(ylabel="Pressure (mmHg)", title=title if after_surgery else "")
        flow_axes.set(xlabel="Time (s)", ylabel="Flow (mL/min)")
        pressure_axes.legend(loc="upper right")
        _widen(pressure_axes)
        _widen(flow_axes)
    (folder / FIGURE).write_bytes(picture.svg)
