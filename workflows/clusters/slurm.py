"""Workers as SLURM jobs, through dask-jobqueue.

The driver sizes the pool to the work that is left, and replaces jobs that end. It does so itself,
from what squeue says, because Dask's `adapt` waits for ever on a job that dies before it connects
and only logs a job that sbatch refuses.
"""

import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMJob
from distributed import Client
from distributed.security import Security

from hemosim.errors import HemosimError
from workflows.clusters import remote
from workflows.clusters.pool import Job
from workflows.folder import Folder
from workflows.settings.groups import SlurmSettings
from workflows.settings.values import walltime_seconds

FALSE_STARTS = 3  # jobs in a row, beyond one full pool, that may end without connecting
IDLE_GENERATIONS = 8  # pools of workers that may come and go with nothing to show
PATIENCE_S = 600  # with a controller that does not answer
TLS_FILES = {"ca_file": "ca.pem", "cert": "cert.pem", "key": "key.pem"}


class Refused(HemosimError):
    """A SLURM command failed. The message is its own."""


def call(*command: str, script: str | None = None) -> str:
    """Run a SLURM command, as from a login shell: a driver job's settings must not leak into others."""
    if not shutil.which(command[0]):
        raise HemosimError(
            f"cluster: {command[0]} is not installed here; is this a SLURM login node?"
        )
    keep = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SLURM_") or k in keep}
    done = subprocess.run(command, input=script, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise Refused(done.stderr.strip() or f"{command[0]} failed with status {done.returncode}")
    return done.stdout


def log_option(folder: Folder, name: str) -> str:
    """On the command line, where a path needs no quoting but for sbatch's own % patterns."""
    return f"--output={str(folder.private / 'logs').replace('%', '%%')}/{name}-%j.log"


def prologue(cluster: SlurmSettings) -> list[str]:
    return [*(f"module load {module}" for module in cluster.modules), *cluster.prologue]


def worker_script(
    cluster: SlurmSettings, address: str, name: str, credentials: Path, gpu: bool
) -> str:
    lifetime = cluster.lifetime_s or 0.9 * walltime_seconds(cluster.walltime)
    stagger = 0.05 * lifetime
    options = [
        *("--lifetime", f"{lifetime - stagger:.0f}s", "--lifetime-stagger", f"{stagger:.0f}s"),
        *("--no-dashboard", "--dashboard-address", remote.LOOPBACK),
        *("--memory-limit", "0", "--local-directory", '"${TMPDIR:-/tmp}"'),
        *(["--resources", f"GPU={cluster.trials_per_gpu}"] if gpu else []),
    ]
    for option, file in TLS_FILES.items():
        options += [f"--tls-{option.replace('_', '-')}", shlex.quote(str(credentials / file))]
    exports = (
        "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 "
        "MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432 "
        "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"
    )
    job = SLURMJob(
        address,
        name=name,
        job_name="hemosim-gpu" if gpu else "hemosim-worker",
        queue=cluster.gpu_partition if gpu else cluster.partition,
        account=cluster.account,
        walltime=cluster.walltime,
        cores=cluster.trials_per_gpu if gpu else cluster.cores,
        processes=1,
        memory=cluster.gpu_memory if gpu else cluster.memory,
        nanny=False,
        protocol="tls://",
        interface=cluster.interface,
        death_timeout=60,
        python=f"exec {shlex.quote(sys.executable)}",
        worker_extra_args=options,
        job_extra_directives=[
            *cluster.sbatch_options,
            *([f"--gres={cluster.gpu_gres}"] if gpu and cluster.gpu_gres else []),
        ],
        job_script_prologue=[*prologue(cluster), exports],
    )
    return str(job.job_script())


@dataclass
class _Worker:
    name: str
    gpu: bool
    state: str = "PENDING"
    reason: str = ""
    connected: bool = False


class Jobs(remote.Remote):
    cluster: SlurmSettings

    def __init__(self, cluster: SlurmSettings, folder: Folder) -> None:
        super().__init__(cluster, folder)
        self.jobs: dict[str, _Worker] = {}
        self.submitted = self.false_starts = self.ended_idle = 0
        self.polled, self.answered, self.last_done = 0.0, time.monotonic(), (0, 0)

    def cores_each(self, tasks: int) -> int:
        return self.cluster.cores if tasks == 1 else 1

    def connect(self) -> Client:
        (self.folder.private / "logs").mkdir(exist_ok=True)
        for stale in self.folder.private.glob("tls-*"):
            shutil.rmtree(stale)
        # mkdtemp makes a folder that only its owner can enter.
        self.credentials = Path(tempfile.mkdtemp(prefix="tls-", dir=self.folder.private))
        self.closing.callback(shutil.rmtree, self.credentials, ignore_errors=True)
        security = Security.temporary()
        for option, file in TLS_FILES.items():
            (self.credentials / file).touch(mode=0o600)
            (self.credentials / file).write_text(security.get_tls_config_for_role("worker")[option])
        place: dict[str, Any] = (
            {"interface": self.cluster.interface} if self.cluster.interface else {"host": "0.0.0.0"}
        )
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
        for worker in self.jobs.values():
            if worker.name in connected and not worker.connected:
                worker.connected, self.false_starts = True, 0
        if (id(job), job.progress.done) != self.last_done:
            self.last_done, self.ended_idle = (id(job), job.progress.done), 0
        gpu = self._on_gpus(job)
        self._cancel([number for number, worker in self.jobs.items() if worker.gpu != gpu])
        if self.jobs and time.monotonic() - self.polled < self.cluster.poll_s:
            return
        self.polled = time.monotonic()
        most, slots = self.cluster.workers, self.cluster.cores
        if gpu:
            most, slots = self.cluster.gpu_workers, self.cluster.trials_per_gpu
        notes = [f"{len(connected)} workers"]
        try:
            self._poll(most)
            self._resize(min(most, math.ceil(left / slots)), gpu)
        except Refused as refusal:
            # A limit on jobs, or a busy controller, need not stop the jobs that we have.
            if not (connected or (self.jobs and time.monotonic() - self.answered < PATIENCE_S)):
                raise
            notes.append(str(refusal).splitlines()[-1])
        if pending := [worker for worker in self.jobs.values() if worker.state == "PENDING"]:
            reasons = ", ".join(sorted({worker.reason for worker in pending} - {"", "None"}))
            notes.append(
                f"{len(pending)} jobs waiting in the queue" + (f" ({reasons})" if reasons else "")
            )
        job.progress.show(", ".join(notes))

    def _poll(self, most: int) -> None:
        if not self.jobs:
            return
        listing = call(
            "squeue", "--all", "--noheader", f"--user={os.getuid()}", "--format=%i|%T|%r"
        )
        self.answered = time.monotonic()
        states = {
            number: rest for number, *rest in (line.split("|", 2) for line in listing.splitlines())
        }
        for number, worker in list(self.jobs.items()):
            if number in states and states[number][0] != "COMPLETING":
                worker.state, worker.reason = states[number]
                if worker.reason.startswith(
                    ("PartitionTimeLimit", "PartitionConfig", "InvalidAccount", "InvalidQOS")
                ):
                    raise HemosimError(f"cluster: job {number} can never start: {worker.reason}")
                continue
            del self.jobs[number]
            self.false_starts += not worker.connected
            self.ended_idle += 1
            if self.false_starts >= most + FALSE_STARTS:
                raise HemosimError(
                    f"cluster: worker jobs end without connecting. {self._log_tail(number)}"
                )
            if self.ended_idle > IDLE_GENERATIONS * most:
                raise HemosimError(
                    "cluster: workers keep ending before any task finishes; raise cluster.walltime "
                    "or cluster.memory"
                )

    def _log_tail(self, number: str) -> str:
        log = self.folder.private / "logs" / f"worker-{number}.log"
        lines = (
            log.read_text(errors="replace").splitlines()[-5:]
            if log.exists()
            else ["(it is missing)"]
        )
        return "\n".join([f"The end of {log}:", *lines])

    def _resize(self, wanted: int, gpu: bool) -> None:
        if len(self.jobs) > wanted:
            busy = {address for address, tasks in self.client.processing().items() if tasks}
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            names = {str(worker["name"]) for address, worker in workers.items() if address in busy}
            spare = [number for number, worker in self.jobs.items() if worker.name not in names]
            spare.sort(key=lambda number: self.jobs[number].connected)
            self._cancel(spare[: len(self.jobs) - wanted])
        while len(self.jobs) < wanted:
            self.submitted += 1
            worker = _Worker(f"hemosim-{self.submitted}", gpu)
            script = worker_script(
                self.cluster, self.client.scheduler.address, worker.name, self.credentials, gpu
            )
            answer = call("sbatch", "--parsable", log_option(self.folder, "worker"), script=script)
            self.answered = time.monotonic()
            self.jobs[answer.strip().split(";")[0]] = worker

    def _cancel(self, numbers: list[str]) -> None:
        if numbers:
            call("scancel", "--quiet", *numbers)
        for number in numbers:
            del self.jobs[number]
