"""The patient analysis, by stage and command: `python -m benchmarks.patients [SIZES] [KEY=VALUE]`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import hemosim
import surrogate
import uq
from benchmarks.common import command, header, seconds, show
from tests.support.input_files import write_cohort
from uq import formatting
from uq.patients import intake, risk
from uq.patients.paper import propagation, sensitivity
from uq.patients.paper.operation import Operation
from uq.patients.paper.uncertainty import Uncertainty
from uq.patients.predictors import Solver, WithSolverFallback
from uq.patients.surgery import mca

SOLVER_DRAWS = 8192


def print_risk(label: str, operation: Operation, count: int) -> None:
    outcomes = propagation.propagate(operation, count, "sobol", 0).outcomes
    increase = outcomes.increase[:, mca(operation.side)]
    chance = risk.risk(increase, outcomes.matched, scrambled=True)
    print(
        f"{label}, {count} draws: {formatting.percent(chance.probability)}",
        f"({formatting.interval(chance.interval)}),",
        f"{formatting.percent(1 - outcomes.matched.mean())} unmatched",
    )


def stages(seed: int) -> None:
    solver = Solver(hemosim.load_network())
    model = surrogate.load(device="cpu")
    for patient in intake.read_intake(uq.EXAMPLES).patients:
        uncertainty = Uncertainty(patient, solver.network.viscosity)
        operation = Operation(uncertainty, WithSolverFallback(model, solver))
        exact = Operation(uncertainty, WithSolverFallback(solver, solver))
        print_risk(f"{patient.id}, surrogate", operation, 100_000)
        print_risk(f"{patient.id}, surrogate", operation, SOLVER_DRAWS)
        print_risk(f"{patient.id}, solver", exact, SOLVER_DRAWS)

        seed += 1  # so that no patient is timed on the last one's cached base matrices
        propagate = partial(propagation.propagate, operation, 100_000, "sobol", seed)
        analyse = partial(sensitivity.analyse, operation, 8192, 1000, seed)
        show("  100 000 draws with calibration", seconds(propagate), "s", 2)
        show("  Sobol analysis", seconds(analyse), "s", 6)
    propagate = partial(propagation.propagate, operation, 1_000_000, "sobol", seed)
    show("  a million draws", seconds(propagate), "s", 20)


def commands(seed: int, sizes: list[int], keys: list[str], out: Path) -> None:
    wall, _ = command("assess", f"patient={uq.EXAMPLES / 'example-2.yaml'}", f"out={out / '1'}")
    show("One patient, from command to report", wall, "s", 15)
    for count in sizes:
        cohort = write_cohort(out / f"{count}.csv", count, seed)
        wall, memory = command("assess", f"patient={cohort}", *keys, f"out={out / str(count)}")
        show(f"{count} patients", wall, "s", 7.5 * count)
        show("  peak memory", memory, "GB", 2)


if __name__ == "__main__":
    seed = header()
    sizes = [int(word) for word in sys.argv[1:] if word.isdigit()]
    keys = [word for word in sys.argv[1:] if "=" in word]
    if not keys:
        stages(seed)
    with tempfile.TemporaryDirectory() as scratch:
        commands(seed, sizes or [40, 400], keys, Path(scratch))
