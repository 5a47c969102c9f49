"""Calling SLURM's own commands, and what every job script shares."""

import logging
import os
import shutil
import subprocess

from hemosim.errors import HemosimError
from workflows.folder import Folder
from workflows.settings.groups import SlurmSettings

log = logging.getLogger(__name__)


class SlurmRefusal(HemosimError):
    """A SLURM command failed. The message is its own."""


def call(*command: str, script: str | None = None) -> str:
    """Run a SLURM command, as from a login shell: a driver job's settings must not leak into others."""
    if not shutil.which(command[0]):
        raise HemosimError(
            f"cluster: {command[0]} is not installed here; is this a SLURM login node?"
        )
    # These say which cluster to talk to; the other SLURM_ variables describe the job that we are in.
    kept = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in kept or not name.startswith("SLURM_")
    }
    log.debug("Calling %s", " ".join(command))
    done = subprocess.run(command, input=script, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SlurmRefusal(
            done.stderr.strip() or f"{command[0]} failed with status {done.returncode}"
        )
    return done.stdout


def log_option(folder: Folder, name: str) -> str:
    """On the command line, where a path needs no quoting but for sbatch's own % patterns."""
    return f"--output={str(folder.logs).replace('%', '%%')}/{name}-%j.log"


def prologue(cluster: SlurmSettings) -> list[str]:
    return [*(f"module load {module}" for module in cluster.modules), *cluster.prologue]
