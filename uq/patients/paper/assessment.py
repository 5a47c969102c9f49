"""The paper's analysis of one patient: draws, Sobol indices, scenarios and checks, as one result."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from hemosim.cerebral import variables
from uq import sampling
from uq.patients import risk
from uq.patients.options import Options
from uq.patients.paper import calibration, checks, propagation, scenarios, sensitivity
from uq.patients.paper.operation import Operation, Outcomes
from uq.patients.paper.propagation import Draws
from uq.patients.paper.remarks import remarks_on
from uq.patients.paper.uncertainty import Uncertainty
from uq.patients.patient import Patient
from uq.patients.predictors import Predictor, Solver, WithSolverFallback
from uq.patients.report import phrases
from uq.patients.result import (
    CONTRADICTION,
    DrawCounts,
    InputRange,
    Nominal,
    PaperFigure,
    PatientResult,
    Provenance,
    SolverCheck,
)
from uq.patients.surgery import ChunkMap, mca

log = logging.getLogger(__name__)

# These sizes were chosen so that a patient takes seconds.
MOST_SOBOL_SAMPLES = 8192
FEWEST_SOBOL_SAMPLES = 64
SCENARIO_DRAWS = 8160  # four whole chunks
SCENARIOS_PER_BUDGET = 8  # about as many as there are, so that together they cost one budget
PILOT_DRAWS = 1024
# Draws that the solver may take over from a surrogate, in each of propagation and Sobol analysis.
SOLVER_BUDGET = 8192


@dataclass(frozen=True)
class Assessment:
    """`result` is what result.json holds; the figures need the other two."""

    uncertainty: Uncertainty
    draws: Draws
    result: PatientResult


@dataclass(frozen=True)
class _Propagated:
    """The draws, the model that gave them, and how many draws each later stage can afford."""

    operation: Operation
    draws: Draws
    budget: float
    check: SolverCheck | None = None


def assess(
    patient: Patient,
    solver: Solver,
    surrogate: Predictor | None = None,
    options: Options | None = None,
    map_chunks: ChunkMap = map,
) -> Assessment:
    """Without a `surrogate` the solver does it all. `map_chunks` may use several cores."""
    options = options or Options(method="paper")
    exact = _operation(patient, WithSolverFallback(solver, solver), options, map_chunks)
    if surrogate:
        solver.check_stand_in(surrogate)
        propagated = _with_surrogate(exact, surrogate, options)
    else:
        draws = propagation.propagate(exact, options.draw_count, options.sampler, options.seed)
        propagated = _Propagated(exact, draws, budget=options.draw_count)
    return Assessment(exact.uncertainty, propagated.draws, _result(exact, propagated, options))


def _operation(
    patient: Patient, model: WithSolverFallback, options: Options, map_chunks: ChunkMap
) -> Operation:
    viscosity = model.solver.network.viscosity
    patient = patient.with_neck_flows_as_inflows()
    uncertainty = Uncertainty(patient, viscosity, options.distribution, options.shared_bias)
    return Operation(uncertainty, model, options.sobol.floor, map_chunks)


def figure(
    patient: Patient, model: WithSolverFallback, options: Options, count: int, map_chunks: ChunkMap
) -> PaperFigure:
    """The probability alone, from at most `count` draws, for the default method's report."""
    operation = _operation(patient, model, options, map_chunks)
    outside = _share_outside_domain(operation, options.seed)
    count = int(min(count, PILOT_DRAWS / max(outside, 1e-9)))
    sampler = "sobol" if options.sampler == "sobol" else "random"
    draws = propagation.propagate(operation, count, sampler, options.seed)
    outcomes = draws.outcomes
    chance = risk.scenario(
        outcomes.increase[:, mca(operation.side)], outcomes.matched, draws.scrambled
    )
    return PaperFigure(**vars(chance), contradictory=chance.unmatched_share > CONTRADICTION)


def _with_surrogate(exact: Operation, surrogate: Predictor, options: Options) -> _Propagated:
    """The surrogate's draws if the solver confirms them; otherwise fewer, by the solver."""
    operation = replace(exact, model=WithSolverFallback(surrogate, exact.model.solver))
    outside = _share_outside_domain(operation, options.seed)
    if outside:
        log.info("About %.1f %% of draws fall back to the solver", 100 * outside)
    budget = SOLVER_BUDGET / max(outside, 1e-9)  # as good as no limit if none is outside
    draws = _draws_within(budget, operation, options)
    check = checks.against_solver(draws, exact)
    if check.passed:
        return _Propagated(operation, draws, budget, check)

    log.info("The surrogate failed its check; falling back to the solver for every draw")
    draws = _draws_within(SOLVER_BUDGET, exact, options)
    return _Propagated(exact, draws, SOLVER_BUDGET, check)


def _draws_within(budget: float, operation: Operation, options: Options) -> Draws:
    count = int(min(options.draw_count, budget))
    limit = int(min(budget, propagation.RULE_LIMIT))
    return propagation.propagate(operation, count, options.sampler, options.seed, limit)


def _share_outside_domain(operation: Operation, seed: int) -> float:
    """Of draws that the solver would have to take, judged from the steady model alone."""
    uncertainty = operation.uncertainty
    points = sampling.random_points(PILOT_DRAWS, len(uncertainty.drawn), seed)
    inputs, targets = uncertainty.realise(uncertainty.values(points))
    resistances = operation.model.steady.resistances(inputs, targets)
    inputs[:, calibration.UNKNOWNS] = calibration.clip_to_admissible(resistances, operation.floor)
    inside = operation.model.model.contains(inputs)
    return float(1 - inside.mean())


def _result(exact: Operation, propagated: _Propagated, options: Options) -> PatientResult:
    operation = propagated.operation
    draws = propagated.draws
    uncertainty = operation.uncertainty
    patient = uncertainty.patient

    increase = draws.outcomes.increase[:, mca(operation.side)]
    matched = draws.outcomes.matched
    samples = options.sobol.samples or _sobol_samples(uncertainty, propagated.budget)
    scenario_draws = int(min(SCENARIO_DRAWS, propagated.budget / SCENARIOS_PER_BUDGET))
    scenario_values = draws.values[:scenario_draws]
    inflows = checks.compare_inflows(uncertainty, draws)
    # The values as measured are one run, so the solver always takes them.
    nominal = exact.outcomes(uncertainty.nominal())
    return PatientResult(
        id=patient.id,
        operated_side=patient.operated_side,
        hyperperfusion=risk.risk(increase, matched, draws.scrambled),
        flow_increase_percent=risk.summarise(increase[matched]),
        observed_increase_percent=patient.observed_increase_percent,
        outcome=patient.outcome,
        draws=_counts(draws, options.draw_count),
        nominal=_nominal(nominal),
        nominal_reason=_why_unmatched(nominal),
        sensitivity=sensitivity.analyse(operation, samples, options.sobol.resamples, options.seed),
        what_if=scenarios.what_if(operation, scenario_values, draws.scrambled, options.what_if),
        unseen=scenarios.unseen(operation, scenario_values, draws.scrambled),
        inflow_ml_min=inflows,
        conflicts=checks.conflicts(uncertainty, inflows),
        remarks=[*patient.remarks, *remarks_on(patient)],
        solver_check=propagated.check,
        inputs=_input_ranges(uncertainty),
        provenance=Provenance.today(operation is exact, exact.model.solver.fingerprint, options),
    )


def _sobol_samples(uncertainty: Uncertainty, budget: float) -> int:
    """The largest power of two whose design has no more rows than the budget."""
    affordable = budget / sensitivity.rows_per_base_sample(uncertainty)
    samples = np.clip(affordable, FEWEST_SOBOL_SAMPLES, MOST_SOBOL_SAMPLES)
    return 2 ** int(np.log2(samples))


def _by_name(names: list[str], values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def _nominal(outcomes: Outcomes) -> Nominal | None:
    if not outcomes.matched[0]:
        return None
    return Nominal(
        flow_increase_percent=_by_name(variables.OUTLETS, outcomes.increase[0]),
        preoperative_flow_ml_min=_by_name(variables.ARTERIES, outcomes.before[0]),
        postoperative_flow_ml_min=_by_name(variables.ARTERIES, outcomes.after[0]),
        resistances=_by_name([*variables.OUTLETS, "resistance_scale"], outcomes.resistances[0]),
    )


def _why_unmatched(outcomes: Outcomes) -> str | None:
    return None if outcomes.matched[0] else phrases.unmatched_reason(outcomes.infeasible[0])


def _counts(draws: Draws, asked: int) -> DrawCounts:
    outcomes = draws.outcomes
    unmatched = ~outcomes.matched
    feasible = ~outcomes.infeasible.any(axis=1)
    by_outlet = outcomes.infeasible.sum(axis=0).tolist()
    return DrawCounts(
        total=len(unmatched),
        unmatched=int(unmatched.sum()),
        not_converged=int((unmatched & feasible).sum()),
        short=dict(zip(variables.OUTLETS, by_outlet, strict=True)),
        outside_domain=int(outcomes.outside.sum()),
        asked=asked,
        settled=draws.settled,
    )


def _input_ranges(uncertainty: Uncertainty) -> dict[str, InputRange]:
    return {
        name: InputRange(
            source=quantity.source,
            nominal=quantity.nominal,
            low=quantity.lowest,
            high=quantity.high,
            cut=quantity.cut,
        )
        for name, quantity in uncertainty.quantities.items()
    }
