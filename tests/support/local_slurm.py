"""A real SLURM from slurm/local-cluster, and waiting for what happens on it."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "slurm/local-cluster"
NO_NAMESPACES = 77  # the script's exit status
HOLDER = """
import json, os, sys
print(json.dumps([os.getpid(), dict(os.environ)]), flush=True)
sys.stdin.read()
os.system("scancel --me")
"""


@contextmanager
def local_cluster(*options):
    """The ID of a process inside it, and that one's environment."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(shutil.which(name, path=path) for name in ("slurmctld", "munged")):
        assert not os.environ.get("CI"), "CI must run these tests"
        pytest.skip("SLURM is not installed: apt-get install slurm-wlm munge")
    command = [SCRIPT, *options, sys.executable, "-c", HOLDER]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as cluster:
        answer = cluster.stdout.readline()
        if not answer and cluster.wait() == NO_NAMESPACES:
            pytest.skip(cluster.stderr.read().strip())
        assert answer, cluster.stderr.read()
        try:
            yield json.loads(answer)
        finally:
            cluster.communicate()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value
