"""The patient analysis, by stage and command: `python -m benchmarks.patients [SIZES] [KEY=VALUE]`."""

import sys
import tempfile
from pathlib import Path

import hemosim
import surrogate
import uq
from benchmarks.common import command, header, seconds, show
from tests.support.input_files import write_cohort
from uq import formatting
from uq.patients import intake, propagation, sensitivity
from uq.patients.predictors import Solver, WithSolverFallback
from uq.patients.surgery import Case, mca
from uq.patients.uncertainty import Uncertainty

SOLVER_DRAWS = 8192


def stages(seed: int) -> None:
    solver, model = Solver(hemosim.load_network()), surrogate.load(device="cpu")
    for entry in intake.read_patients(uq.EXAMPLES):
        assert entry.patient
        uncertainty = Uncertainty(entry.patient, solver.network.viscosity)
        case, exact = (
            Case(uncertainty, WithSolverFallback(each, solver)) for each in (model, solver)
        )
        for name, each, count in (
            ("surrogate", case, 100_000),
            ("surrogate", case, SOLVER_DRAWS),
            ("solver", exact, SOLVER_DRAWS),
        ):
            outcomes = propagation.propagate(each, count, "sobol", 0).outcomes
            risk = propagation.risk(outcomes.increase[:, mca(case.side)], outcomes.matched, True)
            print(
                f"{entry.id}, {name}, {count} draws: {formatting.percent(risk['probability'])}",
                f"({formatting.interval(risk['interval'])}),",
                f"{formatting.percent(1 - outcomes.matched.mean())} unmatched",
            )
        seed += 1
        show(
            "  100 000 draws with calibration",
            seconds(lambda c=case, s=seed: propagation.propagate(c, 100_000, "sobol", s)),
            "s",
            2,
        )
        show(
            "  Sobol analysis",
            seconds(lambda c=case, s=seed: sensitivity.analyse(c, 8192, 1000, s)),
            "s",
            6,
        )
    show(
        "  a million draws",
        seconds(lambda: propagation.propagate(case, 1_000_000, "sobol", seed)),
        "s",
        20,
    )


def commands(seed: int, sizes: list[int], keys: list[str], out: Path) -> None:
    show(
        "One patient, from command to report",
        command("assess", f"patient={uq.EXAMPLES / 'example-2.yaml'}", f"out={out / '1'}")[0],
        "s",
        15,
    )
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
