"""`hemosim submit`: the driver as a SLURM job, which hands over to another before its time is up."""

import shlex
import sys
from pathlib import Path

from dask.utils import parse_bytes
from dask_jobqueue.slurm import slurm_format_bytes_ceil

from hemosim.errors import InputError
from hemosim.files import write_text
from workflows import config, slurm
from workflows.folder import Folder

WARNING_SECONDS = 120
MAX_HANDOVERS = 200


def driver_script(cluster: config.Slurm, arguments: list[str], folder: Folder) -> str:
    # SLURM looks at time limits about every half minute, and may signal a minute early.
    warning = min(WARNING_SECONDS, config.seconds(cluster.driver_walltime) // 2)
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
    again = shlex.join([slurm.log_option(folder, "driver"), str(_script_path(folder))])
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH {directive}" for directive in directives),
        *slurm.prologue(cluster),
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


def _script_path(folder: Folder) -> Path:
    return folder.private / "driver.sh"


def main(settings: config.Clustered, arguments: list[str], dry_run: bool) -> None:
    cluster, folder = settings.cluster, Folder(settings.out)
    if not isinstance(cluster, config.Slurm):
        raise InputError(f"cluster: submit needs cluster=slurm, not {cluster.kind}")
    script = driver_script(cluster, arguments, folder)
    if dry_run:
        print(f"# The driver\n{script}")
        for gpu in {False, cluster.gpu_partition is not None}:
            worker = slurm.worker_script(
                cluster, "tls://DRIVER:PORT", "hemosim-1", folder.private / "tls-RANDOM", gpu
            )
            print(f"# Each {'GPU' if gpu else 'CPU'} worker\n{worker}")
        return
    with folder.driven(settings.confidential):
        (folder.private / "logs").mkdir(exist_ok=True)
        write_text(_script_path(folder), script)
    number = slurm.call(
        "sbatch", "--parsable", slurm.log_option(folder, "driver"), str(_script_path(folder))
    )
    print(f"Submitted job {number.strip()}. Logs: {folder.private / 'logs'}")
    print(f"Follow it with: hemosim status {shlex.quote(f'out={folder.path}')}")
