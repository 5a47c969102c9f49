"""Pools behind a Dask scheduler. Ours take TLS alone, and serve HTTP on loopback alone."""

import logging
import queue
import time
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any, Self

import dask
from distributed import Client, KilledWorker, LocalCluster
from distributed.security import Security

from hemosim.errors import HemosimError
from workflows.clusters import threads
from workflows.clusters.pool import TICK_SECONDS, Job, graph
from workflows.folder import Folder

LOOPBACK = "127.0.0.1:0"
WINDOW = 20_000
DASK_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 10,
    # Dask's own setting makes the allocator return memory so eagerly that training halves in speed.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**30,
    "logging": {"distributed": "critical"},
}


def start_scheduler(security: Security, folder: Folder, **options: Any) -> LocalCluster:
    return LocalCluster(
        protocol="tls://",
        security=security,
        dashboard_address=LOOPBACK,
        worker_dashboard_address=LOOPBACK,
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
        local_directory=str(folder.private / "scratch"),
        **options,
    )


class Remote:
    """Subclasses connect a client, and keep workers coming."""

    def __init__(self, cluster: Any, folder: Folder) -> None:
        self.cluster, self.folder, self.closing = cluster, folder, ExitStack()
        self.client: Any = None

    def __enter__(self) -> Self:
        self.closing.enter_context(
            dask.config.set(DASK_SETTINGS | {"temporary-directory": str(self.folder.private)})
        )
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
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
        return WINDOW

    def cores_each(self, tasks: int) -> int:
        return 1

    def workers(self) -> set[str]:
        """The names of those that are connected."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return {str(worker["name"]) for worker in workers.values()}

    def run(self, job: Job) -> None:
        if not job.tasks:
            return
        self.client = self.client or self.closing.enter_context(self.connect())
        waiting, left = list(enumerate(graph(job))), len(job.tasks)
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running: dict[Any, int] = {}
        checked, window = 0.0, self.at_once(job)
        while left:
            if waiting and (room := window - len(running)) > window // 100:
                (indices, nodes), waiting = zip(*waiting[:room], strict=True), waiting[room:]
                futures = self.client.compute(
                    list(nodes), resources=self.resources(job), optimize_graph=False
                )
                running |= dict(zip(futures, indices, strict=True))
                for future in futures:
                    future.add_done_callback(ended.put)
            if time.monotonic() - checked > TICK_SECONDS:
                job.tick()
                self._check_scheduler()
                self.supervise(job, left)
                checked = time.monotonic()
            try:
                future = ended.get(timeout=TICK_SECONDS)
            except queue.Empty:
                continue
            try:
                summary = future.result(timeout=5)
            except TimeoutError:  # its worker left before handing it over, so it is run again
                future.add_done_callback(ended.put)
                continue
            except KilledWorker:
                raise HemosimError(
                    "cluster: one task keeps killing its workers; give them more memory"
                ) from None
            except CancelledError:
                self._check_scheduler()
                raise HemosimError(
                    "cluster: the scheduler dropped our tasks; run again to resume"
                ) from None
            # A result that is held would be computed again when its worker retires.
            future.release()
            job.finished(running.pop(future), summary)
            left -= 1

    def _check_scheduler(self) -> None:
        if self.client.status != "running":
            raise HemosimError(
                "cluster: the connection to the scheduler was lost; run again to resume"
            )


class Watched(Remote):
    """Workers come from elsewhere, and their absence for long is an error."""

    patience_s = 60.0
    alone_since: float | None = None

    def supervise(self, job: Job, left: int) -> None:
        workers = len(self.workers())
        job.progress.show(f"{workers} workers" if workers else "waiting for workers")
        self.alone_since = None if workers else self.alone_since or time.monotonic()
        if self.alone_since and time.monotonic() - self.alone_since > self.patience_s:
            raise HemosimError(
                f"cluster: the scheduler has had no workers for {self.patience_s:g} s"
            )


class Processes(Watched):
    def connect(self) -> Client:
        workers, security = threads.local_cores(self.cluster), Security.temporary()
        options = {
            "n_workers": workers,
            "threads_per_worker": 1,
            "memory_limit": 0,
            "host": "127.0.0.1",
        }
        local = self.closing.enter_context(start_scheduler(security, self.folder, **options))
        return Client(local, security=security, set_as_default=False)

    def at_once(self, job: Job) -> int:
        return threads.local_slots(self.cluster, gpu=True) if job.gpu else WINDOW

    def cores_each(self, tasks: int) -> int:
        return threads.local_share(self.cluster, tasks)


class Existing(Watched):
    def connect(self) -> Client:
        cluster, self.patience_s = self.cluster, self.cluster.patience_s
        files = {
            "tls_ca_file": cluster.tls_ca_file,
            "tls_client_cert": cluster.tls_cert,
            "tls_client_key": cluster.tls_key,
        }
        given = {name: str(path) for name, path in files.items() if path}
        security = Security(require_encryption=True, **given) if given else None
        try:
            return Client(
                cluster.address,
                security=security,
                timeout=min(self.patience_s, 30),
                set_as_default=False,
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise HemosimError(
                f"cluster.address: cannot reach {cluster.address}: {error}"
            ) from None
