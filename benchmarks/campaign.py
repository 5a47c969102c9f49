"""Time, memory and overhead of data sets of 200 000 and 2 000 000 samples. About 15 minutes."""

import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import hemosim
from benchmarks.common import command, header, seconds, show
from hemosim.schemes import SCHEMES
from workflows import campaign, cli
from workflows.store import Store
from workflows.tasks.circulation_blocks import Circulation

SAMPLES = 200_000
BLOCK = SCHEMES["implicit"].block_size
COMMITS = 50  # that are timed


def costs_per_block(simulator: Circulation, out: Path) -> None:
    block = campaign.simulate_samples(simulator, range(BLOCK))
    solving = seconds(lambda: campaign.simulate_samples(simulator, range(BLOCK)))
    store = Store.prepare(out / "dataset.zarr", simulator.plan, COMMITS * BLOCK)

    def commit_all() -> None:
        for index in range(COMMITS):
            own = Store(store.path, "r+")
            own.read(index)
            own.write(index, block)

    writing = seconds(commit_all) / COMMITS
    show("Solving one block", 1e3 * solving, "ms")
    show("Opening the store and committing one block, on the worker", 1e3 * writing, "ms")


def overhead(seed: int, out: Path) -> None:
    """Within one run, since this kind of machine drifts by more than the overhead between runs."""
    solving = []
    simulate = campaign.simulate_samples

    def timed(*arguments: Any) -> Any:
        started = time.thread_time()
        block = simulate(*arguments)
        solving.append(time.thread_time() - started)
        return block

    keys = ["generate", "design=paper", "cluster.workers=2", f"seed={seed}", f"samples={SAMPLES}"]
    with mock.patch.object(campaign, "simulate_samples", timed):
        wall = seconds(lambda: cli.execute([*keys, f"out={out}"]))
    show(
        "All else adds to the solver's CPU time on two threads",
        100 * (2 * wall / sum(solving) - 1),
        "%",
        5,
    )


def campaigns(simulator: Circulation, out: Path) -> None:
    keys = ["generate", "design=paper", "cluster.workers=2", f"seed={simulator.seed}"]
    usual, memory = command(*keys, f"samples={SAMPLES}", f"out={out / 'usual'}")
    show("hemosim generate, 200 000 samples", usual, "s", 180)
    show("  peak memory", memory, "GB", 1)
    large, memory = command(*keys, f"samples={10 * SAMPLES}", f"out={out / 'large'}")
    show("2 000 000 samples", large, "s")
    show("  against 200 000", large / usual, "times", 10.5)
    show("  peak memory", memory, "GB", 1)


if __name__ == "__main__":
    simulator = Circulation(hemosim.load_network(), "", header(), "paper", "implicit", BLOCK)
    with tempfile.TemporaryDirectory() as scratch:
        costs_per_block(simulator, Path(scratch) / "costs")
        overhead(simulator.seed, Path(scratch) / "overhead")
        campaigns(simulator, Path(scratch))
