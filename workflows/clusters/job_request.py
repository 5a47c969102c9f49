"""What each kind of job asks of a site: its own settings, and else those of the CPU workers."""

import shlex
import sys
from dataclasses import dataclass
from typing import Any

from workflows.clusters.slurm_queue import Kind
from workflows.settings.groups import SlurmSettings
from workflows.settings.values import mebibytes

# Without -P, a folder or file in the working directory would take the place of a package.
PYTHON = shlex.join([sys.executable, "-P"])
# sbatch takes only one of these.
MEMORY_OPTIONS = ("--mem=", "--mem ", "--mem-per-cpu", "--mem-per-gpu")
MEBIBYTES_IN_GIBIBYTE = 1024


@dataclass(frozen=True)
class JobRequest:
    account: str | None
    partition: str | None
    walltime: str
    memory: str | None
    interface: str | None
    options: list[str]

    @property
    def further_directives(self) -> list[str]:
        """The memory, and then the user's own."""
        if self.memory is None or any(each.startswith(MEMORY_OPTIONS) for each in self.options):
            return self.options
        size = mebibytes(self.memory)
        gibibytes, rest = divmod(size, MEBIBYTES_IN_GIBIBYTE)
        return [f"--mem={size}M" if rest else f"--mem={gibibytes}G", *self.options]


def request_of(cluster: SlurmSettings, kind: Kind) -> JobRequest:
    def setting(key: str) -> Any:
        own = getattr(cluster, f"{kind}_{key}", None)
        return getattr(cluster, key) if own is None else own

    # A site that forbids --mem does so for every job, so `memory=null` holds for them all.
    memory = cluster.memory and getattr(cluster, f"{kind}_memory", cluster.memory)
    return JobRequest(
        account=setting("account"),
        partition=setting("partition"),
        walltime=setting("walltime"),
        memory=memory,
        interface=setting("interface"),
        options=setting("sbatch_options"),
    )


def prologue(cluster: SlurmSettings) -> list[str]:
    return [*(f"module load {module}" for module in cluster.modules), *cluster.prologue]
