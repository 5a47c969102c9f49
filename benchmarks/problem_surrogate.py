"""A surrogate of a problem from 20 000 runs: `python -m benchmarks.problem_surrogate PROBLEM.yaml`.

Further arguments go to `hemosim train`. Its errors are measured on fresh runs of the solver.
"""

import sys
import tempfile

import numpy as np

import hemosim
import surrogate
from benchmarks.common import command, header, seconds, show
from workflows.store import Store

SAMPLES = 20_000
FRESH_SAMPLES = 2000
BATCH = 512  # rows, as `calibrate` gives them


def accuracy(problem: hemosim.Problem, out: str, seed: int) -> None:
    rows = problem.sample(FRESH_SAMPLES, seed)
    resolution = hemosim.Resolution(**Store(out).sources["resolution"])
    truth = problem.solve(rows, resolution=resolution, threads=2)
    solve = surrogate.solver_for(problem, out)
    predicted = solve(rows)
    good = truth.status == 0
    for name in truth:
        simulated = truth[name][good]
        errors = (predicted[name][good] - simulated).reshape(len(simulated), -1)
        by_run = np.square(errors).mean(axis=1) / simulated.var(axis=0).mean()
        show(f"RMS error, {name}", 100 * np.sqrt(by_run.mean()), "% of SD", 1)
        show("  of the median run", 100 * np.sqrt(np.median(by_run)), "% of SD")
        best = np.sort(by_run)[: round(0.99 * len(by_run))]
        show("  without the worst 1 % of runs", 100 * np.sqrt(best.mean()), "% of SD")
    show("Rows whose status differs", 100 * np.mean(predicted.status != truth.status), "%")
    show(f"A batch of {BATCH} rows", 1e3 * seconds(lambda: solve(rows[:BATCH]), 50), "ms")


if __name__ == "__main__":
    seed = header()
    path, *keys = sys.argv[1:]
    problem = hemosim.load_problem(path)
    with tempfile.TemporaryDirectory() as out:
        common = (f"seed={seed}", f"out={out}")
        wall, _ = command("generate", f"problem={path}", f"samples={SAMPLES}", *common)
        show(f"Generating {SAMPLES} runs of {len(problem.names)} parameters", wall, "s")
        wall, memory = command("train", *keys, *common)
        show("Training, with start-up and report", wall, "s", 60)
        show("  peak memory", memory, "GB")
        accuracy(problem, out, seed + 1)
