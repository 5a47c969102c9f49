"""Pools behind a Dask scheduler. Ours take TLS alone, and serve HTTP on loopback alone."""

import logging
import queue
import time
from collections import deque
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import dask
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.security import Security

from hemosim.errors import HemosimError
from workflows import logs
from workflows.clusters import threads
from workflows.clusters.pool import TICK_SECONDS, Job, graph
from workflows.folder import Folder
from workflows.settings.groups import ProcessSettings, SchedulerSettings

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1:0"  # and any free port
MOST_IN_FLIGHT = 20_000  # tasks that the scheduler holds; its memory and latency grow with them
HANDOVER_SECONDS = 5.0  # for a finished task's small result to arrive
CONNECT_SECONDS = 30.0
DASK_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A task counts as failed each time that its worker is cancelled or runs out of walltime.
    "distributed.scheduler.allowed-failures": 10,
    # Dask's own setting makes the allocator return memory so eagerly that training halves in speed.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**30,
}

ClusterT = TypeVar("ClusterT")


def start_scheduler(security: Security, folder: Folder, **options: Any) -> LocalCluster:
    return LocalCluster(
        protocol="tls://",
        security=security,
        dashboard_address=LOOPBACK,
        worker_dashboard_address=LOOPBACK,
        scheduler_kwargs={"dashboard": False},
        silence_logs=logs.dask_level(),
        local_directory=str(folder.private / "scratch"),
        **options,
    )


class SchedulerPool(Generic[ClusterT]):
    """Subclasses connect a client, and keep workers coming."""

    def __init__(self, cluster: ClusterT, folder: Folder) -> None:
        self.cluster = cluster
        self.folder = folder
        self.closing = ExitStack()

    @cached_property
    def client(self) -> Client:
        """Made on first use: a run with nothing left to do starts no cluster."""
        client = self.closing.enter_context(self.connect())
        log.info("Connected to the scheduler at %s", client.scheduler.address)
        return client

    def __enter__(self) -> Self:
        level = logging.getLevelName(logs.dask_level())
        # Worker processes take their logging from Dask's settings.
        ours = {"temporary-directory": str(self.folder.private), "logging": {"distributed": level}}
        self.closing.enter_context(dask.config.set(DASK_SETTINGS | ours))
        logging.getLogger("distributed").setLevel(level)
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.close()

    def connect(self) -> Client:
        raise NotImplementedError

    def supervise(self, job: Job, left: int) -> None:
        """Called all through a stage, with the number of tasks left. Raises if they cannot finish."""
        raise NotImplementedError

    def resources(self, job: Job) -> dict[str, int] | None:
        return None

    def at_once(self, job: Job) -> int:
        """The most tasks that the scheduler is given at a time."""
        return MOST_IN_FLIGHT

    def cores_each(self, tasks: int) -> int:
        return 1

    def workers(self) -> set[str]:
        """The names of those that are connected."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return {str(worker["name"]) for worker in workers.values()}

    def run(self, job: Job) -> None:
        if not job.tasks:
            return
        waiting = deque(enumerate(graph(job)))
        running: dict[Future, int] = {}  # and the index of each one's task
        ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        capacity = self.at_once(job)
        next_check = 0.0
        while waiting or running:
            room = capacity - len(running)
            if waiting and room > capacity // 100:  # in batches, since each call has a cost
                batch = [waiting.popleft() for _ in range(min(room, len(waiting)))]
                running |= self._submit(job, dict(batch), ended)
            if time.monotonic() >= next_check:
                job.tick()
                self._check_scheduler()
                self.supervise(job, len(waiting) + len(running))
                next_check = time.monotonic() + TICK_SECONDS
            try:
                future = ended.get(timeout=TICK_SECONDS)
                summary = self._result(future)
            except queue.Empty:
                continue
            except TimeoutError:  # its worker left before handing it over, so it is run again
                future.add_done_callback(ended.put)
                continue
            # A result that is held would be computed again when its worker retires.
            future.release()
            job.finished(running.pop(future), summary)

    def _submit(
        self, job: Job, nodes: dict[int, Any], ended: queue.SimpleQueue[Future]
    ) -> dict[Future, int]:
        """`nodes` go by their task's index. Each future is put in `ended` when it ends."""
        futures = self.client.compute(
            list(nodes.values()), resources=self.resources(job), optimize_graph=False
        )
        for future in futures:
            future.add_done_callback(ended.put)
        return dict(zip(futures, nodes, strict=True))

    def _result(self, future: Future) -> object:
        try:
            return future.result(timeout=HANDOVER_SECONDS)
        except KilledWorker:
            cause = "one task keeps killing its workers; give them more memory"
        except CancelledError:
            self._check_scheduler()
            cause = "the scheduler dropped our tasks; run again to resume"
        raise HemosimError(f"cluster: {cause}")

    def _check_scheduler(self) -> None:
        if self.client.status != "running":
            raise HemosimError(
                "cluster: the connection to the scheduler was lost; run again to resume"
            )


class ExternalWorkers(SchedulerPool[ClusterT]):
    """Workers come from elsewhere, and their absence for long is an error."""

    patience_s = 60.0
    alone_since: float | None = None

    def supervise(self, job: Job, left: int) -> None:
        workers = len(self.workers())
        job.progress.show(f"{workers} workers" if workers else "waiting for workers")
        if workers:
            self.alone_since = None
        elif self.alone_since is None:
            self.alone_since = time.monotonic()
        if self.alone_since and time.monotonic() - self.alone_since > self.patience_s:
            raise HemosimError(
                f"cluster: the scheduler has had no workers for {self.patience_s:g} s"
            )


class Processes(ExternalWorkers[ProcessSettings]):
    """A worker process for each local core."""

    def connect(self) -> Client:
        security = Security.temporary()
        options = {
            "n_workers": threads.local_cores(self.cluster),
            "threads_per_worker": 1,
            "memory_limit": 0,  # Dask would pause or kill a worker for the memory of its one task
            "host": "127.0.0.1",
        }
        local = self.closing.enter_context(start_scheduler(security, self.folder, **options))
        return Client(local, security=security, set_as_default=False)

    def at_once(self, job: Job) -> int:
        return threads.local_slots(self.cluster, gpu=True) if job.gpu else MOST_IN_FLIGHT

    def cores_each(self, tasks: int) -> int:
        return threads.local_share(self.cluster, tasks)


class ExistingScheduler(ExternalWorkers[SchedulerSettings]):
    """The user's own scheduler."""

    def connect(self) -> Client:
        cluster = self.cluster
        self.patience_s = cluster.patience_s
        files = {
            "tls_ca_file": cluster.tls_ca_file,
            "tls_client_cert": cluster.tls_cert,
            "tls_client_key": cluster.tls_key,
        }
        credentials = {name: str(path) for name, path in files.items() if path}
        security = Security(require_encryption=True, **credentials) if credentials else None
        try:
            return Client(
                cluster.address,
                security=security,
                timeout=min(self.patience_s, CONNECT_SECONDS),
                set_as_default=False,
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise HemosimError(
                f"cluster.address: cannot reach {cluster.address}: {error}"
            ) from None
