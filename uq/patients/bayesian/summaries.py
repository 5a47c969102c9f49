"""From a patient's draws to the parts of their result."""

import numpy as np

from hemosim.cerebral import variables
from hemosim.network import Array
from uq.patients.bayesian.inference import Inferred, normal_points
from uq.patients.bayesian.prior import Prior
from uq.patients.bayesian.states import Circulation, Simulation, State, increase_percent
from uq.patients.patient import INFLOWS, middle
from uq.patients.result import (
    Before,
    Clamp,
    Fit,
    Flows,
    InflowComparison,
    InputRange,
    Nominal,
    Recovered,
    Source,
    Summary,
)
from uq.patients.risk import PERCENTILES

RANGE_DRAWS = 4096  # of the prior, for the ranges of its quantities


def summaries(table: Array) -> list[Summary]:
    """Of each column, over the draws that the solver settled."""
    columns = np.ascontiguousarray(table[np.isfinite(table).all(axis=1)].T)
    low, median, high = np.percentile(columns, PERCENTILES, axis=1).tolist()
    return list(map(Summary, columns.mean(axis=1).tolist(), median, low, high))


def summary(values: Array) -> Summary:
    return summaries(values[:, None])[0]


def _by_artery(table: Array) -> dict[str, Summary]:
    return dict(zip([*variables.ARTERIES, "arm"], summaries(table), strict=False))


def before(inferred: Inferred) -> Before:
    outputs = inferred.simulation.before.outputs[inferred.rows]
    return Before(
        flow_ml_min=_by_artery(outputs[:, variables.FLOWS]),
        pressure_mmhg=_by_artery(outputs[:, variables.PRESSURES]),
        reserve_percent=summary(inferred.simulation.reserve_percent[inferred.rows]),
    )


def _flows(state: State) -> dict[str, Summary]:
    return _by_artery(state.outputs[:, variables.FLOWS])


def clamp(simulation: Simulation) -> Clamp:
    change = increase_percent(simulation.before, simulation.clamped, simulation.side)
    return Clamp(
        flow_ml_min=_flows(simulation.clamped),
        stump_pressure_mmhg=summary(simulation.stump_pressure_mmhg),
        mca_flow_percent=summary(100 + change),
    )


def after(simulation: Simulation) -> Flows:
    return Flows(_flows(simulation.after))


def recovered(simulation: Simulation) -> Recovered:
    change = increase_percent(simulation.before, simulation.recovered, simulation.side)
    return Recovered(_flows(simulation.recovered), summary(change))


def fits(inferred: Inferred, conflicts: list[str]) -> dict[str, Fit]:
    return {
        each.key: Fit(
            measured=each.value,
            simulated=summary(each.quantity(inferred.simulation)[inferred.rows]),
            agrees=each.key not in conflicts,
        )
        for each in inferred.likelihood.measurements
    }


def inflows(measurements: dict[str, Fit]) -> dict[str, InflowComparison]:
    """The same as `fits`, under the keys that method=paper has."""
    return {
        name: InflowComparison(
            float(fit.measured),
            fit.simulated.median,
            fit.simulated.low,
            fit.simulated.high,
            fit.agrees,
        )
        for name in INFLOWS
        if (fit := measurements.get(f"inflow_ml_min.{name}"))
    }


def nominal(inferred: Inferred, exact: Circulation) -> Nominal | None:
    """The solver's answer where every factor is at its median."""
    whole = inferred.simulation
    centre = np.median(whole.points[inferred.rows], axis=0, keepdims=True)
    simulation = Simulation(whole.prior, exact, centre)
    if not np.isfinite(simulation.increase_percent[0]):
        return None
    start = simulation.before
    end = simulation.after
    resistances = start.inputs[0, variables.RESISTANCES].tolist()
    return Nominal(
        flow_increase_percent={
            outlet: float(100 * (end.territory(outlet) / start.territory(outlet) - 1)[0])
            for outlet in variables.OUTLETS
        },
        preoperative_flow_ml_min={name: float(start.flow(name)[0]) for name in variables.ARTERIES},
        postoperative_flow_ml_min={name: float(end.flow(name)[0]) for name in variables.ARTERIES},
        resistances=dict(zip(variables.OUTLETS, resistances, strict=True))
        | {"resistance_scale": float(start.inputs[0, variables.SCALE])},
    )


def input_ranges(prior: Prior, seed: int) -> dict[str, InputRange]:
    """Before weighing: what was entered or else the median, and a range or else the central 95 %."""
    subjects = prior.subjects(normal_points(RANGE_DRAWS, len(prior.factors), seed))
    entered = prior.entered()
    ranges = {}
    for name, values in subjects.quantities.items():
        low, median, high = np.percentile(values, PERCENTILES).tolist()
        source: Source = prior.factors[name].source if name in prior.factors else "model"
        if name in entered:
            source, size = entered[name]
            median = middle(size)
            if isinstance(size, tuple):
                low, high = size
        ranges[name] = InputRange(source, median, low, high, cut=0.0)
    return ranges
