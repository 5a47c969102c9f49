"""The driver as a SLURM job, which hands over to another before its time is up."""

import shlex
import sys
from pathlib import Path

from dask.utils import parse_bytes
from dask_jobqueue.slurm import slurm_format_bytes_ceil

from workflows.clusters import slurm_commands
from workflows.folder import Folder
from workflows.settings.groups import SlurmSettings
from workflows.settings.values import walltime_seconds

WARNING_SECONDS = 120  # before the time limit: enough to submit a successor and stop the workers
MAX_HANDOVERS = 200  # ends a chain of drivers that never finishes


def driver_script(cluster: SlurmSettings, arguments: list[str], folder: Folder) -> str:
    # SLURM looks at time limits about every half minute, and may signal a minute early.
    warning = min(WARNING_SECONDS, walltime_seconds(cluster.driver_walltime) // 2)
    directives = [
        "--job-name=hemosim-driver",
        "--ntasks=1",
        f"--time={cluster.driver_walltime}",
        f"--mem={slurm_format_bytes_ceil(parse_bytes(cluster.driver_memory))}",
        f"--signal=B:USR1@{warning}",
        *([f"--account={cluster.account}"] if cluster.account else []),
        *([f"--partition={cluster.partition}"] if cluster.partition else []),
        *cluster.sbatch_options,
    ]
    again = shlex.join([slurm_commands.log_option(folder, "driver"), str(script_path(folder))])
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH {directive}" for directive in directives),
        *slurm_commands.prologue(cluster),
        f"cd {shlex.quote(str(Path.cwd()))} || exit 1",
        "handovers=${1:-0}",
        "hand_over() {",
        f'  [ "$handovers" -lt {MAX_HANDOVERS} ] || {{ echo "too many handovers" >&2; exit 1; }}',
        f'  sbatch --dependency="afterany:$SLURM_JOB_ID" {again} "$((handovers + 1))" || exit 1',
        '  kill -TERM "$driver"',
        '  wait "$driver"',
        "  exit 0",
        "}",
        "trap hand_over USR1",
        f"{shlex.join([sys.executable, '-m', 'workflows', *arguments])} &",
        "driver=$!",
        'wait "$driver"',
    ]
    return "\n".join(lines) + "\n"


def script_path(folder: Folder) -> Path:
    return folder.private / "driver.sh"
