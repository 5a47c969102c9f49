"""The verdict on a run with waveforms, and where, when and why a failed one went wrong."""

import numpy as np

from hemosim import units
from hemosim.anatomy import Anatomy
from hemosim.network import Network
from hemosim.physics import tube_law
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Solution
from hemosim.status import Status

# A net outflow under this share of the peak flow is the rounding of a waveform whose mean is zero.
NET_FLOW_ROUNDING = 0.01
# The tube law gives a collapsed vessel a negative radius. Any small positive one marks it as well.
LEAST_RADIUS_RATIO = 1e-3
HIGHEST_MEAN_MMHG = 500  # chosen: twice a giraffe's


def accepted_change(network: Network, resolution: Resolution) -> float:
    """The change over a beat [mmHg] that counts as periodic: the scheme's, or the file's if larger."""
    of_file = network.inflow.tolerance if network.inflow else 0.0
    return max(resolution.tolerance_mmhg, of_file)


def verdict(network: Network, run: Solution, resolution: Resolution) -> Status:
    """The status of the one sample in `run`. An open network is judged more mildly than a loop."""
    status = Status(run.status(accepted_change(network, resolution))[0])
    if not network.inflow or status == Status.NOT_FINITE:
        return status
    if _drains(network):
        return Status.NEGATIVE_PRESSURE if (run.pressure < 0).any() else Status.REVERSED_OUTLET
    if status == Status.NOT_PERIODIC and not network.inflow.single_pass:
        return status
    # A pressure below the file's zero, or backflow at one outlet, may be what was drawn.
    return Status.OK


def explain(anatomy: Anatomy, run: Solution, status: Status) -> str:
    """The vessel, the time and the cause of a failure; empty for a good run."""
    if status == Status.OK:
        return ""
    network = anatomy.network
    step, vessel, cause = _locate(anatomy, run, status)
    time_s = run.phase[step] * anatomy.period[0, 0]
    place = f"{network.names[vessel]}, {time_s:.3f} s into beat {run.beats[0]}"
    if _drains(network):
        inflow_ml_min = _net_inflow(network) / units.ML_MIN
        cause += (
            f". The mean inflow is {inflow_ml_min:.4g} mL/min: is its sign reversed? "
            "Flow into the network is positive"
        )
    return f"{place}: {cause}"


def pressure_notes(network: Network, run: Solution) -> list[str]:
    """The equations hold at any pressure, so a wrong unit in a sound file shows only here."""
    vessel = int(run.pressure[0].argmax())
    highest = run.pressure[0, vessel]
    if not highest > HIGHEST_MEAN_MMHG:
        return []
    return [
        f"The mean pressure in {network.names[vessel]} is {highest:.0f} mmHg. "
        "Are the inflow and the resistances in the right units?"
    ]


def _net_inflow(network: Network) -> float:
    inlets = network.inflow.inlets if network.inflow else ()
    return sum(inlet.mean_flow for inlet in inlets)


def _drains(network: Network) -> bool:
    """Whether the inlets take out more blood than they bring."""
    if not network.inflow:
        return False
    peak = max(np.abs(inlet.flow).max() for inlet in network.inflow.inlets)
    return bool(_net_inflow(network) < -NET_FLOW_ROUNDING * peak)


def _locate(anatomy: Anatomy, run: Solution, status: Status) -> tuple[int, int, str]:
    """The step and the vessel at which a failure shows most, and its cause."""
    pressure = run.pressure_trace
    if status == Status.NEGATIVE_PRESSURE:
        vessel = int(run.pressure[0].argmin())
        step = int(pressure[:, vessel].argmin())
        cause = f"the mean pressure is {run.pressure[0, vessel]:.1f} mmHg, and lowest at this time"
    elif status == Status.REVERSED_OUTLET:
        outlet = anatomy.network.outlets[run.outlet_flow[0].argmin()]
        vessel = outlet.vessel
        step = int(run.flow_trace[:, vessel].argmin())
        flow_ml_min = run.outlet_flow.min() / units.ML_MIN
        cause = f"its outlet flows backwards, {flow_ml_min:.3g} mL/min on average"
    elif status == Status.NOT_PERIODIC:
        # In a periodic beat the first step follows on from the last two.
        jump = np.abs(pressure[0] - 2 * pressure[-1] + pressure[-2])
        vessel = int(jump.argmax())
        step = -1
        change = run.change[0]
        cause = f"the state still changes by {change:.2g} mmHg a beat, and no more are allowed"
    else:
        step, vessel = _first_breakdown(anatomy, run)
        cause = (
            "the flow outran the pulse wave or the vessel collapsed, and the solution is not finite"
        )
    return step, vessel, cause


def _first_breakdown(anatomy: Anatomy, run: Solution) -> tuple[int, int]:
    """The step and vessel where U/c first reaches 1, or else is highest at the last finite step."""
    rest_area, stiffness = anatomy.wall_at_middles()
    with np.errstate(all="ignore"):
        strain = tube_law.strain(run.pressure_trace - anatomy.reference_pressure, 1 / stiffness)
        radius_ratio = np.maximum(1 + strain, LEAST_RADIUS_RATIO)
        # A c = A0 c0 (r/r0)^2.5, as A grows with the square of r/r0 and c with its root.
        rest_speed = tube_law.wave_speed(stiffness, anatomy.density)
        critical_flow = rest_area * radius_ratio**2.5 * rest_speed
        speed_index = np.abs(run.flow_trace) / critical_flow
    broken = ~(speed_index < 1).all(axis=1)  # NaN counts as broken
    step = int(broken.argmax()) if broken.any() else len(speed_index) - 1
    if step and not np.isfinite(speed_index[step]).all():
        step -= 1
    return step, int(np.nan_to_num(speed_index[step]).argmax())
