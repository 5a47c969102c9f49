"""Running a stage's tasks as a Dask graph, on whichever cluster was chosen.

A task commits its own result to disk and returns a small summary. So it is safe to run twice, no
task depends on another, and losing a worker or the driver loses only the tasks in flight.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import dask
from dask.callbacks import Callback

from hemosim.errors import InputError
from workflows import config
from workflows.artefacts import Artefact, Scratch
from workflows.folder import Folder
from workflows.progress import Progress

TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Job:
    """The tasks of a stage that are left to do.

    finished  hears of each task's index and summary, in the driver
    tick      is called now and then, for progress made inside long tasks
    gpu       whether the tasks should go to GPUs, where there are any
    """

    tasks: Sequence[Callable[[], Any]]
    progress: Progress
    finished: Callable[[int, Any], None]
    tick: Callable[[], None] = lambda: None
    gpu: bool = False


class Pool(Protocol):
    def run(self, job: Job) -> None: ...

    def cores_each(self, tasks: int) -> int:
        """The cores that each task may use when there are this many."""


def graph(job: Job) -> list[Any]:
    return [dask.delayed(task, pure=False, traverse=False)() for task in job.tasks]


def local_cores(cluster: config.Local) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cluster.workers or usable or 1


def local_share(cluster: config.Local, tasks: int) -> int:
    return max(local_cores(cluster) // max(tasks, 1), 1)


def local_slots(cluster: config.Local, gpu: bool) -> int:
    if gpu and cluster.workers is None:
        import torch

        return torch.cuda.device_count() * cluster.trials_per_gpu or local_cores(cluster)
    return local_cores(cluster)


class Threads:
    def __init__(self, cluster: config.Local) -> None:
        self.cluster = cluster
        # A thread back from compiled code would wait 5 ms for one that runs Python.
        sys.setswitchinterval(2e-4)

    def cores_each(self, tasks: int) -> int:
        return local_share(self.cluster, tasks)

    def run(self, job: Job) -> None:
        if not job.tasks:
            return
        nodes, over, reporting = graph(job), threading.Event(), threading.Lock()
        index = {node.key: i for i, node in enumerate(nodes)}

        def finished(key: Any, summary: Any, *_: Any) -> None:
            with reporting:
                job.finished(index[key], summary)

        def tick() -> None:
            while not over.wait(TICK_SECONDS):
                with reporting:
                    job.tick()

        threading.Thread(target=tick, daemon=True).start()
        threads = ThreadPoolExecutor(local_slots(self.cluster, job.gpu))
        try:
            with Callback(posttask=finished):
                dask.compute(*nodes, scheduler="threads", pool=threads, optimize_graph=False)
        finally:
            with reporting:
                over.set()
            threads.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Step:
    """Work that ends in an artefact.

    `task` takes the number of cores it may use and returns the summary, which has an `error` if
    nothing was committed. `size` is in the stage's unit; `scratch` reports part of it as done.
    """

    artefact: Artefact
    task: Callable[[int], dict[str, Any]]
    size: int = 1
    scratch: Scratch | None = None


def complete(
    folder: Folder,
    pool: Pool,
    stage: str,
    unit: str,
    steps: list[Step],
    gpu: bool = False,
    failed: int = 0,
    derived: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """The summary of every step, running those whose artefact is missing, damaged or out of date.

    `derived` are the files that the caller makes from the summaries. They are removed first, so that
    a run that is killed leaves no old figures behind.
    """
    summaries: list[Any] = [step.artefact.committed() for step in steps]
    left = [i for i, summary in enumerate(summaries) if summary is None]
    for index in left:
        steps[index].artefact.claim()
    folder.discard(*derived)
    for index in left:
        steps[index].artefact.discard_outdated()
    counted = {i: scratch.epochs() if (scratch := steps[i].scratch) else 0 for i in left}
    total = sum(step.size for step in steps)
    done = total - sum(steps[i].size - counted[i] for i in left)
    with Progress(folder, stage, unit, total + failed, done, failed) as progress:

        def tick() -> None:
            for i, before in counted.items():
                if (scratch := steps[i].scratch) and (now := scratch.epochs()) > before:
                    counted[i] = now
                    progress.advance(now - before)

        def finished(index: int, summary: dict[str, Any]) -> None:
            summaries[left[index]] = summary
            rest = steps[left[index]].size - counted.pop(left[index])
            progress.advance(*((0, rest) if "error" in summary else (rest, 0)))

        tasks = [partial(steps[i].task, pool.cores_each(len(left))) for i in left]
        pool.run(Job(tasks, progress, finished, tick, gpu))
    return summaries


def raise_errors(summaries: list[dict[str, Any]]) -> None:
    if errors := [summary["error"] for summary in summaries if "error" in summary]:
        raise InputError("\n".join(errors))


@contextmanager
def session(settings: config.Clustered) -> Iterator[tuple[Folder, Pool]]:
    """Hold `out`, and a cluster that starts when it is first given work."""
    with Folder(settings.out).driven(settings.confidential) as folder:
        # Torch makes this folder whenever it trains, and would leave it among the temporary files.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder.private / "torch"))
        if isinstance(settings.cluster, config.Local) and settings.cluster.kind == "threads":
            yield folder, Threads(settings.cluster)
        else:
            from workflows import remote, slurm

            kinds: Any = {
                "processes": remote.Processes,
                "scheduler": remote.Existing,
                "slurm": slurm.Jobs,
            }
            with kinds[settings.cluster.kind](settings.cluster, folder) as pool:
                yield folder, pool
