"""One run of any network, with waveforms at the middle of every vessel, and outputs anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hemosim import accuracy, diagnosis, units
from hemosim.anatomy import Anatomy, as_drawn
from hemosim.cerebral import circulation, variables
from hemosim.errors import InputError
from hemosim.formats import load_network
from hemosim.io.named_rows import Rows
from hemosim.narrowings import narrowing_notes
from hemosim.network import Array, Network
from hemosim.problems.outputs import Beat, Output, parse_output
from hemosim.problems.problem import Problem
from hemosim.schemes import DEFAULT_SCHEME, Scheme, scheme_named
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import MAX_TRACE_VALUES, Probe, Solution
from hemosim.status import Status

# Our choice: about the gap between 1D and 3D results in the published benchmarks.
ERROR_TARGET_PERCENT = 2.0
MAX_REFINEMENTS = 6  # our choice; each costs four times the one before


@dataclass(frozen=True)
class Waveforms:
    """The last beat. Traces are (time, vessel), at even steps from 0 to the period; means are (vessel,).

    error_percent  the estimated error of the worst pressure or flow, as `hemosim.accuracy` defines
                   it; None where the caller fixed the resolution
    failure        empty, or the vessel, the time and the cause
    notes          what a reader of these results must know about the network
    outputs        those that were asked for by name; a wave has a value at each of `time_s`
    """

    vessels: list[str]
    time_s: Array
    flow_ml_min: Array
    pressure_mmhg: Array
    mean_flow_ml_min: Array
    mean_pressure_mmhg: Array
    status: Status
    converged: bool
    cycles: int
    resolution: Resolution
    error_percent: float | None
    failure: str
    notes: tuple[str, ...] = ()
    outputs: dict[str, Array] = field(default_factory=dict)


def simulate(
    network: Network | Problem | str | Path | None = None,
    inputs: Rows | None = None,
    scheme: str = DEFAULT_SCHEME,
    steps: int | None = None,
    cell_ms: float | None = None,
    outputs: Sequence[str] = (),
) -> Waveforms:
    """Run the network as drawn, or the closed loop with one row of the 60 `inputs`.

    A problem runs with one row of its parameters, by default their medians, and gives its outputs
    beside the `outputs` that are named here.
    Unless `steps` or `cell_ms` is given, both are refined until the estimated error is under 2 %.
    An openBF file with `cycles: 1` is one pass from rest, which need not be periodic.
    """
    solver = scheme_named(scheme)
    anatomy, notes = _subject(network, inputs)
    asked = [*network.outputs] if isinstance(network, Problem) else []
    network = anatomy.network
    asked += [parse_output(name, network) for name in outputs]
    if asked and network.inflow and network.inflow.single_pass:
        raise InputError(
            f"outputs: they are of a periodic beat, and {network.source} has cycles: 1"
        )
    default = solver.for_waveforms
    resolution = replace(
        default,
        # A beat of over a second takes more steps, not longer ones.
        steps=steps or round(default.steps * max(anatomy.period[0, 0], 1.0)),
        cell_ms=cell_ms or default.cell_ms,
        max_beats=network.inflow.max_beats if network.inflow else default.max_beats,
    )
    run = _record(solver, anatomy, resolution)
    error = None
    if not (steps or cell_ms) and diagnosis.verdict(network, run, resolution) == Status.OK:
        run, resolution, error = _refine(solver, anatomy, run, resolution)
    waveforms = _waveforms(anatomy, run, resolution, error, tuple(notes))
    return replace(waveforms, outputs=_outputs(solver, anatomy, resolution, asked))


def _subject(
    source: Network | Problem | str | Path | None, inputs: Rows | None
) -> tuple[Anatomy, list[str]]:
    """The one sample to run, and the notes on its network."""
    if isinstance(source, Problem):
        rows = source.median_row if inputs is None else source.as_rows(inputs)
        anatomy = source.anatomy(rows)
        notes = source.notes
    else:
        network = source if isinstance(source, Network) else load_network(source)
        if inputs is None:
            return as_drawn(network), [*network.notes, *narrowing_notes(network)]
        rows = variables.as_inputs(inputs)
        anatomy = circulation.anatomy_of(rows, circulation.as_closed_loop(network))
        notes = [*network.notes, *circulation.notes_with_inputs(network)]
    if len(anatomy) != 1:
        raise InputError(f"inputs: waveforms are for one row at a time, not {len(anatomy)}")
    return anatomy, notes


def _outputs(
    solver: Scheme, anatomy: Anatomy, resolution: Resolution, outputs: list[Output]
) -> dict[str, Array]:
    """From one more run, which observes their places."""
    if not outputs:
        return {}
    run = solver.run(anatomy, [output.probe for output in outputs], resolution, keep_traces=True)
    values = {}
    for column, output in enumerate(outputs):
        with np.errstate(all="ignore"):  # a run that failed may hold anything
            (value,) = output.value(Beat(anatomy, run, output.probe, column), len(run.time))
        # A periodic beat ends as it starts.
        values[output.name] = np.append(value, value[0]) if output.is_wave else value
    return values


def _record(solver: Scheme, anatomy: Anatomy, resolution: Resolution) -> Solution:
    every_vessel = [Probe(vessel) for vessel in range(len(anatomy.network.vessels))]
    return solver.run(anatomy, every_vessel, resolution, keep_traces=True)


def _refine(
    solver: Scheme, anatomy: Anatomy, run: Solution, resolution: Resolution
) -> tuple[Solution, Resolution, float]:
    """Double the resolution until the error is on target. Returns the last run and its error [%]."""
    # The first estimate looks back to a coarser run, which is cheaper than a finer one.
    coarse = _record(solver, anatomy, _scaled(resolution, 0.5))
    error = accuracy.error_percent(anatomy, coarse, run, resolution)
    for _ in range(MAX_REFINEMENTS):
        failed = diagnosis.verdict(anatomy.network, run, resolution) != Status.OK
        too_large = 2 * run.flow_trace.size > MAX_TRACE_VALUES
        if error <= ERROR_TARGET_PERCENT or failed or too_large:
            break
        resolution = _scaled(resolution, 2.0)
        coarse = run
        run = _record(solver, anatomy, resolution)
        error = accuracy.error_percent(anatomy, coarse, run, resolution)
    return run, resolution, error


def _scaled(resolution: Resolution, factor: float) -> Resolution:
    """`factor` times finer, in both time and space."""
    return replace(
        resolution,
        steps=round(resolution.steps * factor),
        cell_ms=resolution.cell_ms / factor,
    )


def _waveforms(
    anatomy: Anatomy,
    run: Solution,
    resolution: Resolution,
    error: float | None,
    notes: tuple[str, ...],
) -> Waveforms:
    network = anatomy.network
    status = diagnosis.verdict(network, run, resolution)
    single_pass = bool(network.inflow and network.inflow.single_pass)
    periodic = bool(run.change[0] <= diagnosis.accepted_change(network, resolution))
    failure = diagnosis.explain(anatomy, run, status)
    if not failure and error is not None and not error <= ERROR_TARGET_PERCENT:  # or is NaN
        failure = (
            f"the error is still {error:.1f} % at {resolution.steps} steps; set steps and cell_ms"
        )
    if not failure:
        notes += tuple(diagnosis.pressure_notes(network, run))
    even_time = np.linspace(0.0, network.period, len(run.time) + 1)

    def evenly(trace: Array) -> Array:
        """A heart's steps crowd into systole, which would bias any plain mean or spectrum."""
        # A trace has no row for time 0, where a periodic beat is as it ends.
        at_zero = trace[0 if single_pass else -1]
        time = np.concatenate([[0.0], run.time])
        return accuracy.resampled(np.vstack([at_zero, trace]), time, even_time)

    return Waveforms(
        vessels=network.names,
        time_s=even_time * (anatomy.period[0, 0] / network.period),
        flow_ml_min=evenly(run.flow_trace) / units.ML_MIN,
        pressure_mmhg=evenly(run.pressure_trace),
        mean_flow_ml_min=run.flow[0] / units.ML_MIN,
        mean_pressure_mmhg=run.pressure[0],
        status=status,
        converged=periodic and not single_pass,
        cycles=int(run.beats[0]),
        resolution=resolution,
        error_percent=error,
        failure=failure,
        notes=notes,
    )
