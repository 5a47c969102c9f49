"""A pool of workers that are SLURM jobs.

The driver sizes the pool to the work that is left, and replaces jobs that end. It does so itself,
from what squeue says, because Dask's `adapt` waits for ever on a job that dies before it connects
and only logs a job that sbatch refuses.
"""

import logging
import math
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from distributed import Client
from distributed.security import Security

from hemosim.errors import HemosimError
from workflows.clusters import remote
from workflows.clusters.pool import Job
from workflows.clusters.slurm_commands import SlurmRefusal, call, log_option
from workflows.clusters.worker_job import TLS_FILES, worker_script
from workflows.folder import Folder
from workflows.settings.groups import SlurmSettings

FALSE_STARTS = 3  # jobs in a row, beyond one full pool, that may end without connecting
IDLE_GENERATIONS = 8  # pools of workers that may come and go with nothing to show
PATIENCE_S = 600  # with a controller that does not answer


# Reasons in squeue's listing that waiting does not cure.
HOPELESS_REASONS = ("PartitionTimeLimit", "PartitionConfig", "InvalidAccount", "InvalidQOS")
LOG_LINES = 5  # quoted in an error

log = logging.getLogger(__name__)


@dataclass
class _Worker:
    """One job, as squeue last listed it. `reason` is why it waits."""

    name: str
    gpu: bool
    state: str = "PENDING"
    reason: str = ""
    connected: bool = False


class SlurmWorkers(remote.SchedulerPool[SlurmSettings]):
    def __init__(self, cluster: SlurmSettings, folder: Folder) -> None:
        super().__init__(cluster, folder)
        self.jobs: dict[str, _Worker] = {}  # by SLURM's job number
        self.submitted = 0
        self.false_starts = 0  # jobs in a row that ended without connecting
        self.ended_idle = 0  # jobs that ended since any task last finished
        self.last_progress = (0, 0)  # of which stage, and how far
        self.polled_at = 0.0
        self.answered_at = time.monotonic()

    def cores_each(self, tasks: int) -> int:
        return self.cluster.cores if tasks == 1 else 1

    def connect(self) -> Client:
        self.folder.logs.mkdir(exist_ok=True)
        for stale in self.folder.private.glob("tls-*"):
            shutil.rmtree(stale)
        # mkdtemp makes a folder that only its owner can enter.
        self.credentials = Path(tempfile.mkdtemp(prefix="tls-", dir=self.folder.private))
        self.closing.callback(shutil.rmtree, self.credentials, ignore_errors=True)
        security = Security.temporary()
        for option, file in TLS_FILES.items():
            (self.credentials / file).touch(mode=0o600)
            (self.credentials / file).write_text(security.get_tls_config_for_role("worker")[option])
        # Workers on other nodes must reach it. Only those with the credentials are let in.
        interface = self.cluster.interface
        place = {"interface": interface} if interface else {"host": "0.0.0.0"}
        try:
            scheduler = remote.start_scheduler(security, self.folder, n_workers=0, **place)
        except (ValueError, RuntimeError) as error:
            raise HemosimError(f"cluster.interface: {error}") from None
        self.closing.enter_context(scheduler)
        self.closing.callback(lambda: self._cancel(list(self.jobs)))
        return Client(scheduler, security=security, set_as_default=False)

    def _on_gpus(self, job: Job) -> bool:
        return job.gpu and self.cluster.gpu_partition is not None

    def resources(self, job: Job) -> dict[str, int] | None:
        return {"GPU": 1} if self._on_gpus(job) else None

    def supervise(self, job: Job, left: int) -> None:
        connected = self.workers()
        self._note_signs_of_life(job, connected)
        gpu = self._on_gpus(job)
        self._cancel([number for number, worker in self.jobs.items() if worker.gpu != gpu])
        if self.jobs and time.monotonic() - self.polled_at < self.cluster.poll_s:
            return
        self.polled_at = time.monotonic()
        most_jobs = self.cluster.gpu_workers if gpu else self.cluster.workers
        tasks_each = self.cluster.trials_per_gpu if gpu else self.cluster.cores
        notes = [f"{len(connected)} workers"]
        try:
            self._poll(most_jobs)
            self._resize(min(most_jobs, math.ceil(left / tasks_each)), gpu)
        except SlurmRefusal as refusal:
            # A limit on jobs, or a busy controller, need not stop the jobs that we have.
            may_recover = self.jobs and time.monotonic() - self.answered_at < PATIENCE_S
            if not (connected or may_recover):
                raise
            notes.append(str(refusal).splitlines()[-1])
        job.progress.show(", ".join(notes + self._queue_notes()))

    def _note_signs_of_life(self, job: Job, connected: set[str]) -> None:
        for worker in self.jobs.values():
            if worker.name in connected and not worker.connected:
                worker.connected = True
                self.false_starts = 0
        progress = (id(job), job.progress.done)
        if progress != self.last_progress:
            self.last_progress = progress
            self.ended_idle = 0

    def _queue_notes(self) -> list[str]:
        pending = [worker for worker in self.jobs.values() if worker.state == "PENDING"]
        if not pending:
            return []
        reasons = sorted({worker.reason for worker in pending} - {"", "None"})
        why = f" ({', '.join(reasons)})" if reasons else ""
        return [f"{len(pending)} jobs waiting in the queue{why}"]

    def _poll(self, most_jobs: int) -> None:
        """Bring `jobs` up to date with the queue."""
        if not self.jobs:
            return
        user = f"--user={os.getuid()}"
        listing = call("squeue", "--all", "--noheader", user, "--format=%i|%T|%r")
        self.answered_at = time.monotonic()
        rows = [line.split("|", 2) for line in listing.splitlines()]
        states = {number: state_and_reason for number, *state_and_reason in rows}
        for number, worker in list(self.jobs.items()):
            if number not in states or states[number][0] == "COMPLETING":
                self._note_ended(number, most_jobs)
                continue
            worker.state, worker.reason = states[number]
            if worker.reason.startswith(HOPELESS_REASONS):
                raise HemosimError(f"cluster: job {number} can never start: {worker.reason}")

    def _note_ended(self, number: str, most_jobs: int) -> None:
        worker = self.jobs.pop(number)
        log.info("Job %s has ended", number)
        self.false_starts += not worker.connected
        self.ended_idle += 1
        if self.false_starts >= most_jobs + FALSE_STARTS:
            raise HemosimError(
                f"cluster: worker jobs end without connecting. {self._log_tail(number)}"
            )
        if self.ended_idle > IDLE_GENERATIONS * most_jobs:
            raise HemosimError(
                "cluster: workers keep ending before any task finishes; raise cluster.walltime "
                "or cluster.memory"
            )

    def _log_tail(self, number: str) -> str:
        path = self.folder.logs / f"worker-{number}.log"
        text = path.read_text(errors="replace") if path.exists() else "(it is missing)"
        return "\n".join([f"The end of {path}:", *text.splitlines()[-LOG_LINES:]])

    def _resize(self, wanted: int, gpu: bool) -> None:
        if len(self.jobs) > wanted:
            busy = {address for address, tasks in self.client.processing().items() if tasks}
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            names = {str(worker["name"]) for address, worker in workers.items() if address in busy}
            spare = [number for number, worker in self.jobs.items() if worker.name not in names]
            # Jobs that still wait in the queue go first.
            spare.sort(key=lambda number: self.jobs[number].connected)
            self._cancel(spare[: len(self.jobs) - wanted])
        while len(self.jobs) < wanted:
            self.submitted += 1
            worker = _Worker(f"hemosim-{self.submitted}", gpu)
            script = worker_script(
                self.cluster, self.client.scheduler.address, worker.name, self.credentials, gpu
            )
            answer = call("sbatch", "--parsable", log_option(self.folder, "worker"), script=script)
            self.answered_at = time.monotonic()
            number = answer.strip().split(";")[0]  # a cluster's name may follow it
            self.jobs[number] = worker
            log.info("Submitted job %s as %s", number, worker.name)

    def _cancel(self, numbers: list[str]) -> None:
        if numbers:
            call("scancel", "--quiet", *numbers)
        for number in numbers:
            del self.jobs[number]
