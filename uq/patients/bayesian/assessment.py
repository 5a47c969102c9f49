"""The default analysis of one patient: the draws, every question and the checks, as one result."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from hemosim.cerebral import steady, variables
from uq.patients import risk
from uq.patients.bayesian import inference, next_test, questions, sensitivity, summaries
from uq.patients.bayesian.inference import Inferred
from uq.patients.bayesian.prior import Prior
from uq.patients.bayesian.states import Circulation, Simulation
from uq.patients.options import Options
from uq.patients.paper import assessment as paper
from uq.patients.patient import Patient
from uq.patients.predictors import Predictor, Solver, WithSolverFallback
from uq.patients.result import BayesianResult, Provenance, Scenario, SolverCheck, WeighedDraws
from uq.patients.solver_check import checked_rows, compare
from uq.patients.surgery import CHUNK, ChunkMap

log = logging.getLogger(__name__)

# These sizes were chosen so that a patient takes seconds.
SCENARIO_DRAWS = 2 * CHUNK
TEST_DRAWS = 4 * CHUNK
PAPER_DRAWS = 4 * CHUNK
SOLVER_DRAWS = 4 * CHUNK  # at most, where the solver takes over from a surrogate
SOLVER_SHARE = 0.25  # of each of the first three sizes, where the solver answers
# A mean pressure that the draws miss by more than this is beyond the model's heart [mmHg].
PRESSURE_SLACK_MMHG = 2.0
PAPER_OPTIONS = ("sampler", "distribution", "shared_bias")


@dataclass(frozen=True)
class Assessment:
    """`result` is what result.json holds; the figures need the draws."""

    inferred: Inferred
    result: BayesianResult

    @property
    def patient(self) -> Patient:
        return self.inferred.simulation.prior.patient


def assess(
    patient: Patient,
    solver: Solver,
    surrogate: Predictor | None = None,
    options: Options | None = None,
    map_chunks: ChunkMap = map,
) -> Assessment:
    """Without a `surrogate` the solver does it all. `map_chunks` may use several cores."""
    options = options or Options()
    circuit = steady.fitted_to(solver.network, with_paths=True)
    exact = Circulation(circuit, WithSolverFallback(solver, solver), map_chunks)
    prior = Prior(patient, solver.network.viscosity)
    count = options.draw_count
    check = None
    if surrogate:
        solver.check_stand_in(surrogate)
        fast = replace(exact, model=WithSolverFallback(surrogate, solver))
        learnt = Prior(patient, solver.network.viscosity, surrogate.has_paths)
        inferred = inference.infer(learnt, fast, count, options.seed)
        check = _against_solver(inferred, exact)
        if check.passed:
            return Assessment(inferred, _result(inferred, exact, options, check))
        log.info("The surrogate failed its check; falling back to the solver for every draw")
        count = min(count, SOLVER_DRAWS)
    inferred = inference.infer(prior, exact, count, options.seed)
    return Assessment(inferred, _result(inferred, exact, options, check))


def _against_solver(inferred: Inferred, exact: Circulation) -> SolverCheck:
    increase = inferred.increase_percent
    rows = checked_rows(increase, np.isfinite(increase))
    whole = inferred.simulation
    solved = Simulation(whole.prior, exact, whole.points[inferred.rows[rows]]).increase_percent
    return compare(increase[rows], np.isfinite(increase[rows]), solved, np.isfinite(solved))


def _result(
    inferred: Inferred, exact: Circulation, options: Options, check: SolverCheck | None
) -> BayesianResult:
    prior = inferred.simulation.prior
    patient = prior.patient
    circulation = inferred.simulation.circulation
    assert circulation.model is not None
    by_solver = circulation is exact
    share = SOLVER_SHARE if by_solver else 1.0
    seed = options.seed

    increase = inferred.increase_percent
    sample = inferred.first(int(share * SCENARIO_DRAWS))
    # A part of the draws is worth less than the whole, but more than its share.
    sample_count = len(sample.points)
    sample_worth = 1 / (sample_count / inferred.effective + 1 - sample_count / len(increase))
    what_if, first_side = questions.what_if(sample, options.what_if, sample_worth)
    conflicts = inference.conflicts(inferred, seed)
    fits = summaries.fits(inferred, conflicts)
    before = summaries.before(inferred)
    nominal = summaries.nominal(inferred, exact)
    return BayesianResult(
        id=patient.id,
        operated_side=patient.operated_side,
        hyperperfusion=inferred.chance,
        flow_increase_percent=risk.summarise(increase),
        observed_increase_percent=patient.observed_increase_percent,
        outcome=patient.outcome,
        draws=_counts(inferred, options.draw_count),
        nominal=nominal,
        nominal_reason=None if nominal else "the solver finds no periodic state",
        sensitivity=sensitivity.analyse(prior, circulation, options.sobol, seed),
        what_if=what_if,
        unseen=questions.unseen(inferred),
        inflow_ml_min=summaries.inflows(fits),
        conflicts=conflicts,
        remarks=[*patient.remarks, *_remarks(prior, options, before.pressure_mmhg["arm"].median)],
        solver_check=check,
        inputs=summaries.input_ranges(prior, seed),
        provenance=Provenance.today(by_solver, circulation.model.solver.fingerprint, options),
        before=before,
        clamp=summaries.clamp(sample),
        after=summaries.after(sample),
        recovered=summaries.recovered(sample),
        safe_pressure=questions.safe_pressure(sample),
        which_side_first=first_side,
        next_test=next_test.ranked(inferred, TEST_DRAWS, seed),
        measurements=fits,
        without={key: _without(key, prior, circulation, sample_count, seed) for key in conflicts},
        paper=paper.figure(
            patient,
            circulation.model,
            options,
            min(int(share * PAPER_DRAWS), options.draw_count),
            circulation.map_chunks,
        ),
    )


def _without(key: str, prior: Prior, circulation: Circulation, count: int, seed: int) -> Scenario:
    """It has no probability if its sampler has not mixed."""
    fewer = Prior(inference.without(prior.patient, key), prior.viscosity, prior.has_paths)
    inferred = inference.infer(fewer, circulation, count, seed)
    increase = inferred.increase_percent
    trusted = np.full(len(increase), inferred.mixed)
    return risk.scenario(increase, trusted, scrambled=False, worth=inferred.worth)


def _counts(inferred: Inferred, asked: int) -> WeighedDraws:
    simulation = inferred.simulation
    outside = simulation.before.outside | simulation.after.outside
    return WeighedDraws(
        total=len(inferred.rows) + inferred.failed,
        unmatched=inferred.failed,
        not_converged=inferred.failed,
        short=dict.fromkeys(variables.OUTLETS, 0),
        outside_domain=int(outside[inferred.rows].sum()),
        asked=asked,
        settled=inferred.mixed,
        effective=inferred.effective,
    )


def _remarks(prior: Prior, options: Options, arm_mmhg: float) -> list[str]:
    remarks = []
    if not prior.has_paths:
        remarks.append(
            "This model was trained without the leptomeningeal, ophthalmic and cerebellar paths, so "
            "they are shut here, which overstates the risk. The solver took any other lesions. "
            "The shipped model has them all, as has one trained on design=collateral."
        )
    if abs(arm_mmhg - prior.patient.mean_arterial_pressure_mmhg) > PRESSURE_SLACK_MMHG:
        remarks.append(
            f"The model's heart cannot hold the mean pressure that was entered; it has {arm_mmhg:.0f} mmHg."
        )
    defaults = Options()
    if chosen := [key for key in PAPER_OPTIONS if getattr(options, key) != getattr(defaults, key)]:
        remarks.append(f"These settings apply only to the paper's figure: {', '.join(chosen)}.")
    return remarks
