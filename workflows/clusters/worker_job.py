"""The job script of a worker, by dask-jobqueue."""

import shlex
import sys
from pathlib import Path

from dask_jobqueue.slurm import SLURMJob

from workflows.clusters import remote
from workflows.clusters.slurm_commands import prologue
from workflows.settings.groups import SlurmSettings
from workflows.settings.values import walltime_seconds

TLS_FILES = {"ca_file": "ca.pem", "cert": "cert.pem", "key": "key.pem"}


LIFETIME_SHARE = 0.9  # of the walltime, which leaves a last task time to finish
STAGGER_SHARE = 0.05  # of the lifetime, so that workers do not all retire at once
DEATH_TIMEOUT_SECONDS = 60  # a worker whose scheduler is gone gives up its allocation
# One thread a task, and an allocator that keeps freed memory: returning it halves training's speed.
EXPORTS = (
    "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 "
    "MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432 "
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"
)


def _worker_options(cluster: SlurmSettings, credentials: Path, gpu: bool) -> list[str]:
    """For `dask worker`, quoted for the shell."""
    lifetime = cluster.lifetime_s or LIFETIME_SHARE * walltime_seconds(cluster.walltime)
    stagger = STAGGER_SHARE * lifetime
    options = ["--lifetime", f"{lifetime - stagger:.0f}s", "--lifetime-stagger", f"{stagger:.0f}s"]
    options += ["--no-dashboard", "--dashboard-address", remote.LOOPBACK]
    # SLURM enforces the memory limit itself.
    options += ["--memory-limit", "0", "--local-directory", '"${TMPDIR:-/tmp}"']
    if gpu:
        options += ["--resources", f"GPU={cluster.trials_per_gpu}"]
    for option, file in TLS_FILES.items():
        options += [f"--tls-{option.replace('_', '-')}", shlex.quote(str(credentials / file))]
    return options


def worker_script(
    cluster: SlurmSettings, address: str, name: str, credentials: Path, gpu: bool
) -> str:
    """`address` is the scheduler's, and `credentials` the folder of the TLS files."""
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
        death_timeout=DEATH_TIMEOUT_SECONDS,
        # With exec, SLURM's signals reach the worker and not a shell.
        python=f"exec {shlex.quote(sys.executable)}",
        worker_extra_args=_worker_options(cluster, credentials, gpu),
        job_extra_directives=[
            *cluster.sbatch_options,
            *([f"--gres={cluster.gpu_gres}"] if gpu and cluster.gpu_gres else []),
        ],
        job_script_prologue=[*prologue(cluster), EXPORTS],
    )
    return str(job.job_script())
