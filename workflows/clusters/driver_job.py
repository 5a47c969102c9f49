"""The job script of a driver, which hands over to another before its time is up."""

import shlex
from pathlib import Path

from workflows.clusters.job_request import PYTHON, prologue, request_of
from workflows.clusters.slurm_queue import DIRECTIVE
from workflows.folder import Folder
from workflows.settings.groups import SlurmSettings
from workflows.settings.values import walltime_seconds

# All are chosen.
WARNING_SECONDS = 120  # before the time limit: enough to stop the workers and submit a successor
STOPPING_SHARE = 1 / 3  # of that, after which a driver that has not stopped is killed
MAX_HANDOVERS = 200  # ends a chain of drivers that never finishes


def driver_script(cluster: SlurmSettings, arguments: list[str], folder: Folder) -> str:
    request = request_of(cluster, "driver")
    # SLURM looks at time limits about every half minute, and may signal a minute early.
    warning = min(WARNING_SECONDS, walltime_seconds(request.walltime) // 2)
    directives = [
        "--job-name=hemosim-driver",
        "--ntasks=1",
        f"--time={request.walltime}",
        f"--signal=B:USR1@{warning}",
        *([f"--account={request.account}"] if request.account else []),
        *([f"--partition={request.partition}"] if request.partition else []),
        *request.further_directives,
    ]
    successor = f"{PYTHON} -m workflows.clusters.succession {shlex.quote(str(folder.path))}"
    lines = [
        "#!/usr/bin/env bash",
        *(DIRECTIVE + directive for directive in directives),
        *prologue(cluster),
        f"cd {shlex.quote(str(Path.cwd()))} || exit 1",
        "handovers=${1:-0}",
        "hand_over() {",
        f'  if [ "$handovers" -ge {MAX_HANDOVERS} ]; then',
        '    echo "Too many hand-overs." >&2; kill -TERM "$driver"; wait "$driver"; exit 1',
        "  fi",
        '  kill -USR1 "$driver"',
        f'  (sleep {STOPPING_SHARE * warning:.0f}; kill -KILL "$driver") 2>/dev/null &',
        "  timer=$!",
        '  wait "$driver"',
        "  status=$?",
        '  kill "$timer" 2>/dev/null',
        '  [ "$status" -gt 128 ] || exit "$status"  # it had come to an end by itself',
        f'  exec {successor} "$((handovers + 1))"',
        "}",
        "trap hand_over USR1",
        f"{PYTHON} -m workflows {shlex.join(arguments)} &",
        "driver=$!",
        'wait "$driver"',
    ]
    return "\n".join(lines) + "\n"


def script_path(folder: Folder) -> Path:
    return folder.private / "driver.sh"
