"""One run of any network, with waveforms at the middle of every vessel."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hemosim import accuracy, units
from hemosim.anatomy import Anatomy, as_drawn
from hemosim.cerebral import circulation, variables
from hemosim.errors import InputError
from hemosim.formats import load_network
from hemosim.narrowings import narrowing_notes
from hemosim.network import Array, Network
from hemosim.physics import tube_law
from hemosim.schemes import DEFAULT_SCHEME, scheme_named
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import MAX_TRACE_VALUES, Solution
from hemosim.status import Status

ERROR_TARGET_PERCENT = 2.0
MAX_REFINEMENTS = 6
# A net outflow under this share of the peak flow is the rounding of a waveform whose mean is zero.
NET_FLOW_ROUNDING = 0.01


@dataclass(frozen=True)
class Waveforms:
    """The last beat. Traces are (time, vessel), at even steps from 0 to the period; means are (vessel,).

    error_percent  the estimated error of the worst pressure or flow, as `hemosim.accuracy` defines
                   it; None where the caller fixed the resolution
    failure        empty, or the vessel, the time and the cause
    notes          what a reader of these results must know about the network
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


def simulate(
    network: Network | str | Path | None = None,
    inputs: variables.Inputs | None = None,
    scheme: str = DEFAULT_SCHEME,
    steps: int | None = None,
    cell_ms: float | None = None,
) -> Waveforms:
    """Run the network as drawn, or the closed loop with one row of the 60 `inputs`.

    Unless `steps` or `cell_ms` is given, both are refined until the estimated error is under 2 %.
    An openBF file with `cycles: 1` is one pass from rest, which need not be periodic.
    """
    solver = scheme_named(scheme).run
    network = network if isinstance(network, Network) else load_network(network)
    anatomy = as_drawn(network)
    if inputs is not None:
        anatomy = circulation.anatomy_of(
            variables.as_inputs(inputs), circulation.closed_loop(network)
        )
    if len(anatomy) != 1:
        raise InputError(f"inputs: waveforms are for one row at a time, not {len(anatomy)}")
    usual = scheme_named(scheme).for_waveforms
    resolution = replace(
        usual,
        steps=steps or round(usual.steps * max(network.period, 1.0)),
        cell_ms=cell_ms or usual.cell_ms,
        max_beats=network.inflow.max_beats if network.inflow else usual.max_beats,
    )
    everywhere = list(range(len(network.vessels)))

    def run_at(resolution: Resolution) -> Solution:
        return solver(anatomy, everywhere, resolution, True)

    run = run_at(resolution)
    error = None
    if not (steps or cell_ms) and _verdict(network, run, resolution) == Status.OK:
        error = accuracy.error_percent(anatomy, run_at(_scaled(resolution, 0.5)), run, resolution)
        for _ in range(MAX_REFINEMENTS):
            if error <= ERROR_TARGET_PERCENT or _verdict(network, run, resolution) != Status.OK:
                break
            if 2 * run.flow_trace.size > MAX_TRACE_VALUES:
                break
            resolution = _scaled(resolution, 2.0)
            coarse = run
            run = run_at(resolution)
            error = accuracy.error_percent(anatomy, coarse, run, resolution)
    notes = network.notes + tuple(
        narrowing_notes(network) if inputs is None else circulation.notes_with_inputs(network)
    )
    return _waveforms(anatomy, run, resolution, error, notes)


def _tolerance(network: Network, resolution: Resolution) -> float:
    return max(resolution.tolerance_mmhg, network.inflow.tolerance if network.inflow else 0.0)


def _verdict(network: Network, run: Solution, resolution: Resolution) -> Status:
    """A run that fails is not refined: each refinement costs four times the last."""
    status = Status(run.status(_tolerance(network, resolution))[0])
    if not network.inflow or status == Status.NOT_FINITE:
        return status
    if _drains(network):
        return Status.NEGATIVE_PRESSURE if (run.pressure < 0).any() else Status.REVERSED_OUTLET
    # Otherwise a pressure below the file's zero, or backflow at one outlet, may be what was drawn.
    return status if status == Status.NOT_PERIODIC and not network.inflow.single_pass else Status.OK


def _net_inflow(network: Network) -> float:
    return sum(inlet.mean_flow for inlet in network.inflow.inlets) if network.inflow else 0.0


def _drains(network: Network) -> bool:
    """Whether the inlets take out more blood than they bring."""
    if not network.inflow:
        return False
    peak = max(np.abs(inlet.flow).max() for inlet in network.inflow.inlets)
    return bool(_net_inflow(network) < -NET_FLOW_ROUNDING * peak)


def _scaled(resolution: Resolution, factor: float) -> Resolution:
    return replace(
        resolution, steps=round(resolution.steps * factor), cell_ms=resolution.cell_ms / factor
    )


def _waveforms(
    anatomy: Anatomy,
    run: Solution,
    resolution: Resolution,
    error: float | None,
    notes: tuple[str, ...],
) -> Waveforms:
    network = anatomy.network
    status = _verdict(network, run, resolution)
    single_pass = bool(network.inflow and network.inflow.single_pass)
    converged = bool(run.change[0] <= _tolerance(network, resolution)) and not single_pass
    failure = "" if status == Status.OK else _diagnosis(anatomy, run, status)
    if _drains(network):
        failure += (
            f". The mean inflow is {_net_inflow(network) / units.ML_MIN:.4g} mL/min: is its sign "
            "reversed? Flow into the network is positive"
        )
    if not failure and error is not None and not error <= ERROR_TARGET_PERCENT:
        failure = (
            f"the error is still {error:.1f} % at {resolution.steps} steps; set steps and cell_ms"
        )
    time = np.linspace(0.0, network.period, len(run.time) + 1)

    def evenly(trace: Array) -> Array:
        """A heart's steps crowd into systole, which would bias any plain mean or spectrum."""
        whole = np.vstack([trace[0 if single_pass else -1], trace])
        return accuracy.resampled(whole, np.concatenate([[0.0], run.time]), time)

    return Waveforms(
        vessels=network.names,
        time_s=time,
        flow_ml_min=evenly(run.flow_trace) / units.ML_MIN,
        pressure_mmhg=evenly(run.pressure_trace),
        mean_flow_ml_min=run.flow[0] / units.ML_MIN,
        mean_pressure_mmhg=run.pressure[0],
        status=status,
        converged=converged,
        cycles=int(run.beats[0]),
        resolution=resolution,
        error_percent=error,
        failure=failure,
        notes=notes,
    )


def _diagnosis(anatomy: Anatomy, run: Solution, status: Status) -> str:
    network, pressure, flow = anatomy.network, run.pressure_trace, run.flow_trace
    if status == Status.NEGATIVE_PRESSURE:
        vessel = int(run.pressure[0].argmin())
        step = int(pressure[:, vessel].argmin())
        cause = f"the mean pressure is {run.pressure[0, vessel]:.1f} mmHg, and lowest at this time"
    elif status == Status.REVERSED_OUTLET:
        vessel = network.outlets[run.outlet_flow[0].argmin()].vessel
        step = int(flow[:, vessel].argmin())
        cause = f"its outlet flows backwards, {run.outlet_flow.min() / units.ML_MIN:.3g} mL/min on average"
    elif status == Status.NOT_PERIODIC:
        # In a periodic beat the first step follows on from the last two.
        vessel, step = int(np.abs(pressure[0] - 2 * pressure[-1] + pressure[-2]).argmax()), -1
        cause = (
            f"the state still changes by {run.change[0]:.2g} mmHg a beat, and no more are allowed"
        )
    else:
        step, vessel = _first_breakdown(anatomy, run)
        cause = (
            "the flow outran the pulse wave or the vessel collapsed, and the solution is not finite"
        )
    return f"{network.names[vessel]}, {run.time[step]:.3f} s into beat {run.beats[0]}: {cause}"


def _first_breakdown(anatomy: Anatomy, run: Solution) -> tuple[int, int]:
    """Where U/c first reaches 1, or else is highest at the last finite step."""
    network = anatomy.network
    area, stiffness = anatomy.wall(np.arange(len(network.vessels)), np.array(0.5))
    reference = [vessel.reference_pressure for vessel in network.vessels]
    with np.errstate(all="ignore"):
        ratio = np.maximum(1 + tube_law.strain(run.pressure_trace - reference, 1 / stiffness), 1e-3)
        mach = np.abs(run.flow_trace) / (
            area * ratio**2.5 * tube_law.wave_speed(stiffness, network.density)
        )
    broken = ~(mach < 1).all(axis=1)
    step = int(broken.argmax()) if broken.any() else len(mach) - 1
    if step and not np.isfinite(mach[step]).all():
        step -= 1
    return step, int(np.nan_to_num(mach[step]).argmax())
