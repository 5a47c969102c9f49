"""The threads of the driver itself as a cluster."""

import os
import sys
import threading
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor

import dask
from dask.callbacks import Callback

from workflows.clusters.pool import TICK_SECONDS, Job, graph
from workflows.settings.groups import LocalSettings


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
        nodes = graph(job)
        over = threading.Event()
        reporting = threading.Lock()  # the job hears from one thread at a time
        index = {node.key: i for i, node in enumerate(nodes)}

        def finished(key: Hashable, summary: object, *_: object) -> None:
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
