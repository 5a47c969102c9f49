"""Time, memory and overhead of data sets of 200 000 and 2 000 000 samples. About 15 minutes."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import hemosim
from benchmarks.common import command, header, seconds, show
from workflows import campaign, cli
from workflows.clusters.pool import Job
from workflows.commands import generate
from workflows.progress import Progress
from workflows.session import open_session
from workflows.settings.commands import ClusterCommandSettings
from workflows.settings.groups import ProcessSettings
from workflows.store import Store
from workflows.tasks.circulation_blocks import Circulation

SAMPLES, BLOCK = 200_000, generate.BLOCK_SIZES["implicit"]


def costs_per_block(simulator: Circulation, out: Path) -> None:
    block = campaign.simulate_samples(simulator, range(BLOCK))
    solving = seconds(lambda: campaign.simulate_samples(simulator, range(BLOCK)))
    cluster = ProcessSettings(workers=2, trials_per_gpu=1)
    with open_session(ClusterCommandSettings(out=out, cluster=cluster)) as (folder, pool):
        store = Store.prepare(out / "dataset.zarr", simulator.plan, 50 * BLOCK)

        def commit_all() -> None:
            for index in range(50):
                own = Store(store.path, "r+")
                own.read(index)
                own.write(index, block)

        writing = seconds(commit_all) / 50

        def empty_tasks(count: int) -> None:
            with Progress(folder, "empty", "tasks", count) as progress:
                pool.run(
                    Job(
                        [partial(abs, i) for i in range(count)],
                        progress,
                        lambda *_: progress.advance(1),
                    )
                )

        empty_tasks(10)
        scheduling = seconds(lambda: empty_tasks(1000)) / 1000
    show("Solving one block", 1e3 * solving, "ms")
    show("Opening the store and committing one block, on the worker", 1e3 * writing, "ms")
    show("Scheduling one block over TLS, in the driver", 1e3 * scheduling, "ms")
    # The driver serves one block at a time, so beyond this many threads they wait for it.
    show("Projected worker threads at 90 % efficiency", solving / scheduling / 0.9)


def overhead(seed: int, out: Path) -> None:
    """Within one run, since this kind of machine drifts by more than the overhead between runs."""
    solving, simulate = [], campaign.simulate_samples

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
