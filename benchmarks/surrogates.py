"""Accuracy and speed of a surrogate on fresh samples: `python -m benchmarks.surrogates [MODEL]`."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hemosim
import surrogate
from benchmarks.common import header, seconds, show
from surrogate import metrics
from tests.support.input_files import write_cohort
from tests.support.samples import fresh
from uq.patients import intake, surgery
from uq.patients.paper import operation, propagation
from uq.patients.paper.uncertainty import Uncertainty
from uq.patients.predictors import Solver, WithSolverFallback


def accuracy(model: Any, seed: int) -> None:
    for design in ("collateral", "clinical", "paper"):
        inputs = fresh(design, 10_000, seed)
        truth = hemosim.solve(inputs)
        good = truth.status == 0
        errors = metrics.overall(model.predict(inputs[good]), truth.outputs[good])
        show(
            f"Flow MAE, design={design} (the paper: 2.617)",
            errors["flow_mae_ml_min"],
            "mL/min",
            0.05,
        )
        show(
            f"Pressure MAE, design={design} (the paper: 0.7226)",
            errors["pressure_mae_mmhg"],
            "mmHg",
            0.025,
        )


def speed(model: Any, seed: int) -> None:
    inputs = fresh("collateral", 1_000_000, seed)
    show("One prediction", 1e3 * seconds(lambda: model.predict(inputs[:1]), 200), "ms", 0.5)
    for count in (10_000, 100_000, 1_000_000):
        each = seconds(lambda count=count: model.predict(inputs[:count]), 3) / count
        show(f"Per prediction, in a batch of {count}", 1e6 * each, "us", 3)


def flow_increase(model: Any, seed: int) -> None:
    """Each draw is calibrated and operated on twice: by the surrogate, and by the solver."""
    solver = Solver(hemosim.load_network())
    pairs = []
    outside = []
    with tempfile.TemporaryDirectory() as folder:
        entries = intake.read_patients(write_cohort(Path(folder) / "cohort.csv", 100, seed))
    for entry in entries:
        assert entry.patient, entry.errors
        uncertainty = Uncertainty(entry.patient, solver.network.viscosity)
        draws = propagation.propagate(
            operation.Operation(uncertainty, WithSolverFallback(model, solver)), 2048, "sobol", seed
        )
        exact = operation.Operation(uncertainty, WithSolverFallback(solver, solver)).outcomes(
            draws.values[:128]
        )
        outlet = surgery.mca(entry.patient.operated_side)
        both = draws.outcomes.matched[:128] & exact.matched
        pairs.append([draws.outcomes.increase[:128][both, outlet], exact.increase[both, outlet]])
        outside.append(draws.outcomes.outside.mean())
    ours, truth = np.hstack(pairs)
    error = np.abs(ours - truth)
    middle = (truth > 50) & (truth < 150)
    show(
        f"MCA flow increase, MAE over {len(error)} matched draws of 100 patients",
        error.mean(),
        "points",
        0.5,
    )
    show(
        f"  99th percentile among the {middle.sum()} between 50 and 150 %",
        np.percentile(error[middle], 99),
        "points",
        3,
    )
    show("Draws outside the domain", 100 * np.mean(outside), "%", 0.1)
    show("  for the worst patient", 100 * np.max(outside), "%")


if __name__ == "__main__":
    seed = header()
    model = surrogate.load(sys.argv[1] if sys.argv[1:] else None, "cpu")
    speed(model, seed)
    accuracy(model, seed)
    flow_increase(model, seed)
