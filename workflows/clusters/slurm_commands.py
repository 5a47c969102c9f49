"""Calling SLURM's own commands, whatever the shell has set for them."""

import logging
import os
import re
import shutil
import subprocess

from hemosim.errors import HemosimError

log = logging.getLogger(__name__)

ANSWER_SECONDS = 60.0  # chosen: six times SLURM's default MessageTimeout
# These say which cluster to talk to; the other SLURM_ variables describe the job that we are in.
KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS")
# From the commands' manuals. SQUEUE_ and SCANCEL_ variables would hide our jobs from them. The three
# of sbatch would make it wait for the job, multiply it, or split its log; the rest stay as defaults.
DROPPED = ("SLURM_", "SQUEUE_", "SCANCEL_", "SBATCH_WAIT=", "SBATCH_ARRAY_INX=", "SBATCH_ERROR=")
# In SLURM 22.05's own words.
SUBMIT_LIMIT = re.compile(r"(Max|Grp)SubmitJob")
BUSY_CONTROLLER = re.compile(
    "timed out|Unable to contact slurm controller|Communication connection failure|Zero Bytes"
    "|temporarily|try again|standby mode"
)


class SlurmRefusal(HemosimError):
    """A SLURM command failed. The message is its own."""

    @property
    def is_timeout(self) -> bool:
        """If so, the controller may have done what it was asked all the same."""
        return bool(BUSY_CONTROLLER.search(str(self)))

    @property
    def may_pass(self) -> bool:
        return self.is_timeout or bool(SUBMIT_LIMIT.search(str(self)))


def _environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in KEPT or not f"{name}=".startswith(DROPPED)
    }


def call(program: str, *arguments: str, script: str = "") -> str:
    """What it prints."""
    if not shutil.which(program):
        raise HemosimError(f"cluster: {program} is not installed here; is this a SLURM login node?")
    log.debug("Calling %s %s", program, " ".join(arguments))
    try:
        done = subprocess.run(
            [program, *arguments],
            input=script,
            capture_output=True,
            errors="surrogateescape",  # a path, or the name of another job, may be any bytes
            env=_environment(),
            timeout=ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SlurmRefusal(f"{program} timed out after {ANSWER_SECONDS:g} s") from None
    if done.returncode:
        raise SlurmRefusal(done.stderr.strip() or f"{program} failed with status {done.returncode}")
    return done.stdout
