"""The threads of the driver itself as a cluster."""

import os
import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask
import dask.threaded
from dask.callbacks import Callback

from workflows.clusters.pool import TICK_SECONDS, Job
from workflows.settings.groups import LocalSettings

# Tasks in one graph, whose memory grows with them. Chosen: threads idle only at the end of each.
GRAPH_TASKS = 4096


def local_cores(cluster: LocalSettings) -> int:
    # Inside a SLURM job or a container, fewer cores are ours than the machine has.
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cluster.workers or usable or 1


def local_share(cluster: LocalSettings, tasks: int) -> int:
    """The cores of each of so many tasks."""
    return max(local_cores(cluster) // max(tasks, 1), 1)


def local_slots(cluster: LocalSettings, gpu: bool) -> int:
    """How many tasks run at once."""
    if gpu and cluster.workers is None:
        import torch

        return torch.cuda.device_count() * cluster.trials_per_gpu or local_cores(cluster)
    return local_cores(cluster)


def _node(task: Callable[[], Any]) -> Any:
    """Dask need not search a task's arguments for other nodes."""
    return dask.delayed(task, pure=False, traverse=False)()


class Threads:
    def __init__(self, cluster: LocalSettings) -> None:
        self.cluster = cluster
        # A thread back from compiled code would wait 5 ms for one that runs Python.
        sys.setswitchinterval(2e-4)

    def cores_each(self, tasks: int) -> int:
        return local_share(self.cluster, tasks)

    def run(self, job: Job) -> None:
        if not job.tasks:
            return
        over = threading.Event()
        reporting = threading.Lock()  # the job hears from one thread at a time
        index: dict[Hashable, int] = {}  # of each node's task

        def finished(key: Hashable, summary: object, *_: object) -> None:
            with reporting:
                job.finished(index.pop(key), summary)

        def tick() -> None:
            while not over.wait(TICK_SECONDS):
                with reporting:
                    job.tick()

        threading.Thread(target=tick, daemon=True).start()
        threads = ThreadPoolExecutor(local_slots(self.cluster, job.gpu))
        try:
            for first in range(0, len(job.tasks), GRAPH_TASKS):
                numbers = range(len(job.tasks))[first : first + GRAPH_TASKS]
                nodes = [_node(job.tasks[number]) for number in numbers]
                index.update(zip((node.key for node in nodes), numbers, strict=True))
                with Callback(posttask=finished):
                    # Given a name in its place, Dask would import `distributed`, which is slow.
                    dask.compute(
                        *nodes, scheduler=dask.threaded.get, pool=threads, optimize_graph=False
                    )
        finally:
            with reporting:
                over.set()
            threads.shutdown(wait=False, cancel_futures=True)
