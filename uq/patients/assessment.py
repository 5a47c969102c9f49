"""The whole analysis of one patient."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from hemosim import __version__
from hemosim.cerebral import variables
from uq.patients import calibration, propagation, scenarios, sensitivity
from uq.patients.options import Options
from uq.patients.patient import INFLOWS, Patient
from uq.patients.predictors import Predictor, Solver, WithSolverFallback
from uq.patients.propagation import Draws
from uq.patients.report import phrases
from uq.patients.surgery import THRESHOLD_PERCENT, Case, mca
from uq.patients.uncertainty import Uncertainty

FORMAT_VERSION = 1
SOBOL_SAMPLES, LEAST_SOBOL_SAMPLES = 8192, 64
SCENARIO_DRAWS = 8160
PILOT_DRAWS = 1024
# Draws that the solver may take over from a surrogate, in each of propagation and Sobol analysis.
SOLVER_BUDGET = 8192
CHECKED_DRAWS = 128  # at random, and as many again nearest the threshold
# The surrogate is set aside if it is further from the solver than this.
CHECK_LIMITS = {
    "random_mae_points": 1.0,
    "near_threshold_mae_points": 3.0,
    "matching_disagreement": 0.05,
}
# NASCET's grades. Beyond a severe stenosis the flow is about half that of the other carotid
# (134 against 261 mL/min, PMC6485302), so half as much again is far outside what is measured.
MODERATE_PERCENT, SEVERE_PERCENT = 50, 70
SWAPPED_RATIO = 1.5


@dataclass(frozen=True)
class Assessment:
    """`result` is what result.json holds."""

    uncertainty: Uncertainty
    draws: Draws
    result: dict[str, Any]


def _by_name(names: list[str], values: Any) -> dict[str, float]:
    return dict(zip(names, np.asarray(values, float).tolist(), strict=True))


def _nominal(case: Case) -> dict[str, Any]:
    outcomes = case.outcomes(case.uncertainty.nominal())
    if not outcomes.matched[0]:
        return {"nominal": None, "nominal_reason": phrases.unmatched_reason(outcomes.short[0])}
    nominal = {
        "flow_increase_percent": _by_name(variables.OUTLETS, outcomes.increase[0]),
        "preoperative_flow_ml_min": _by_name(variables.ARTERIES, outcomes.before[0]),
        "postoperative_flow_ml_min": _by_name(variables.ARTERIES, outcomes.after[0]),
        "resistances": _by_name([*variables.OUTLETS, "resistance_scale"], outcomes.resistances[0]),
    }
    return {"nominal": nominal, "nominal_reason": None}


def _share_outside(case: Case, seed: int) -> float:
    """Of draws that the solver would have to take, judged from the steady model alone."""
    uncertainty = case.uncertainty
    points = propagation.unit_points(PILOT_DRAWS, len(uncertainty.drawn), seed, scrambled=False)
    inputs, targets = uncertainty.realise(uncertainty.values(points))
    inputs[:, calibration.UNKNOWNS] = calibration.admissible(
        case.model.steady.resistances(inputs, targets), case.floor
    )
    return float(1 - case.model.model.contains(inputs).mean())


def _check(draws: Draws, exact: Case) -> dict[str, Any]:
    """Redo some draws with the solver. The first draws are a fair sample, however they were drawn."""
    outcomes, outlet = draws.outcomes, mca(exact.side)
    distance = np.where(
        outcomes.matched, np.abs(outcomes.increase[:, outlet] - THRESHOLD_PERCENT), np.inf
    )
    fair, near = (
        np.arange(len(distance))[:CHECKED_DRAWS],
        np.argsort(distance, kind="stable")[:CHECKED_DRAWS],
    )
    rows = np.concatenate([fair, near])
    redone = exact.outcomes(draws.values[rows], outcomes.offset[rows])
    ours, theirs = (
        np.minimum(x, sensitivity.CAP_PERCENT)
        for x in (outcomes.increase[rows, outlet], redone.increase[:, outlet])
    )
    both, is_fair = outcomes.matched[rows] & redone.matched, np.arange(len(rows)) < len(fair)

    def mae(chosen: Any) -> float:
        return float(np.abs(ours - theirs)[chosen].mean()) if chosen.any() else 0.0

    check = {
        "random_mae_points": mae(both & is_fair),
        "near_threshold_mae_points": mae(both & ~is_fair),
        "matching_disagreement": float((outcomes.matched[rows] != redone.matched)[is_fair].mean()),
    }
    passed = all(check[name] <= limit for name, limit in CHECK_LIMITS.items())
    return check | {
        "largest_points": float(np.abs(ours - theirs)[both].max(initial=0)),
        "draws": len(rows),
        "passed": passed,
    }


def _sobol_samples(uncertainty: Uncertainty, rows: float) -> int:
    """The largest power of two whose design has at most so many rows."""
    most = min(rows / sensitivity.rows_per_base_sample(uncertainty), SOBOL_SAMPLES)
    return 2 ** int(np.log2(max(most, LEAST_SOBOL_SAMPLES)))


def _inflows(uncertainty: Uncertainty, draws: Draws) -> dict[str, Any]:
    """Calibration uses only the sum of the inflows, so each one is a test of the model."""
    compared = {}
    for name, measured in uncertainty.patient.inflow_ml_min.items():
        flows = draws.outcomes.before[draws.outcomes.matched, variables.flow_of(INFLOWS[name])]
        if len(flows):
            quantity, (low, median, high) = (
                uncertainty.quantities[f"inflow_ml_min.{name}"],
                np.percentile(flows, [2.5, 50, 97.5]).tolist(),
            )
            agrees = low <= quantity.high + 1 and quantity.low - 1 <= high
            compared[name] = {
                "measured": measured,
                "predicted": median,
                "low": low,
                "high": high,
                "agrees": agrees,
            }
    return compared


def _conflicts(uncertainty: Uncertainty, inflows: dict[str, Any]) -> list[str]:
    """The keys of the measured inflows that do not fit the rest of what was entered."""
    unfit = {name for name, compared in inflows.items() if not compared["agrees"]}
    if _sides_look_swapped(uncertainty):
        unfit |= {"r_ica", "l_ica"}
    return [f"inflow_ml_min.{name}" for name in INFLOWS if name in unfit]


def _sides_look_swapped(uncertainty: Uncertainty) -> bool:
    """Whether a severely narrowed carotid carries far more than one that is nearly open.

    A throat is so uncertain that the predicted flows can overlap even such measurements.
    """
    patient = uncertainty.patient
    if not {"r_ica", "l_ica"} <= patient.inflow_ml_min.keys():
        return False
    grades = dict.fromkeys(variables.SIDES, 0.0)
    for side in patient.stenoses:
        throat = uncertainty.quantities[f"{side}.throat_mm"].nominal
        distal = uncertainty.quantities[f"{side}.distal_mm"].nominal
        grades[side] = round(100 * (1 - throat / distal))
    wide, narrow = sorted(grades, key=grades.__getitem__)
    if grades[narrow] < SEVERE_PERCENT or grades[wide] >= MODERATE_PERCENT:
        return False
    flows = patient.inflow_ml_min
    return flows[f"{narrow[0]}_ica"] > SWAPPED_RATIO * flows[f"{wide[0]}_ica"]


def _counts(draws: Draws, asked: int) -> dict[str, Any]:
    outcomes = draws.outcomes
    return {
        "total": len(outcomes.matched),
        "unmatched": int((~outcomes.matched).sum()),
        "not_converged": int((~outcomes.matched & ~outcomes.short.any(axis=1)).sum()),
        "short": dict(zip(variables.OUTLETS, outcomes.short.sum(axis=0).tolist(), strict=True)),
        "outside_domain": int(outcomes.outside.sum()),
        "asked": asked,
        "settled": draws.settled,
    }


def assess(
    patient: Patient,
    solver: Solver,
    surrogate: Predictor | None = None,
    options: Options | None = None,
    spread: Callable[..., Iterable[Any]] = map,
) -> Assessment:
    """Without a `surrogate` the solver does it all. `spread` is a `map` that may use several cores."""
    options = options or Options()
    if surrogate:
        solver.check_stand_in(surrogate)
    uncertainty = Uncertainty(
        patient, solver.network.viscosity, options.distribution, options.shared_bias
    )
    exact = Case(uncertainty, WithSolverFallback(solver, solver), options.sobol.floor, spread)
    case, check = exact, None
    affordable = sobol_rows = float(options.draws)
    if surrogate:
        case = replace(exact, model=WithSolverFallback(surrogate, solver))
        affordable = sobol_rows = SOLVER_BUDGET / max(_share_outside(case, options.seed), 1e-9)

    def propagated(case: Case) -> Draws:
        limit = (
            int(min(affordable, propagation.RULE_LIMIT)) if surrogate else propagation.RULE_LIMIT
        )
        return propagation.propagate(
            case, int(min(options.draws, affordable)), options.sampler, options.seed, limit
        )

    draws = propagated(case)
    if surrogate and not (check := _check(draws, exact))["passed"]:
        case, affordable, sobol_rows = exact, SOLVER_BUDGET, SOLVER_BUDGET
        draws = propagated(case)

    samples = options.sobol.samples or _sobol_samples(uncertainty, sobol_rows)
    indices = sensitivity.analyse(case, samples, options.sobol.resamples, options.seed)
    some = draws.values[: int(min(SCENARIO_DRAWS, affordable / 8))]
    increase, matched = draws.outcomes.increase[:, mca(case.side)], draws.outcomes.matched
    inflows = _inflows(uncertainty, draws)
    result: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "id": patient.id,
        "operated_side": patient.operated_side,
        "hyperperfusion": propagation.risk(increase, matched, draws.scrambled),
        "flow_increase_percent": propagation.distribution(increase[matched]),
        "observed_increase_percent": patient.observed_increase_percent,
        "draws": _counts(draws, options.draws),
        **_nominal(exact),
        "sobol": indices["increase"]["parameters"] if indices["increase"] else {},
        "sensitivity": indices,
        "what_if": scenarios.what_if(
            case,
            some,
            draws.scrambled,
            options.what_if.residual_percent,
            options.what_if.pressure_change_mmhg,
        ),
        "unseen": scenarios.unseen(case, some, draws.scrambled),
        "inflow_ml_min": inflows,
        "conflicts": _conflicts(uncertainty, inflows),
        "remarks": list(patient.remarks),
        "solver_check": check,
        "inputs": {
            name: {
                "source": q.source,
                "nominal": q.nominal,
                "low": max(q.low, q.least),
                "high": q.high,
                "cut": q.cut,
            }
            for name, q in uncertainty.quantities.items()
        },
        "provenance": {
            "hemosim": __version__,
            "date": date.today().isoformat(),
            "answered_by": "solver" if case is exact else "surrogate",
            "physics": solver.fingerprint,
            "options": options.as_stored(),
        },
    }
    result["status"] = phrases.status(result)
    return Assessment(uncertainty, draws, result)
