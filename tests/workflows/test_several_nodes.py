"""One submitted run on three nodes, each in a network namespace of the local cluster's own."""

import re
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.environment import HEMOSIM
from tests.support.kills import contents
from tests.support.local_slurm import local_cluster, wait_for
from workflows import progress
from workflows.folder import Folder

ROOT = Path(__file__).resolve().parents[2]
DATA = ["samples=2400", "block_size=8"]
STUDY = [
    "surrogate.epochs=1",
    "method=paper",
    "draws=256",
    "sobol.samples=32",
    f"patient={ROOT}/examples/patients/example-1.yaml",
]
# Workers load this first. It lets the test decide when things happen, however fast the machine is.
PACING = """
import asyncio, time
from pathlib import Path
from distributed import Worker
from workflows import campaign

here = Path({folder!r})
if "fill_block" not in globals():  # Dask loads it twice
    fill_block = campaign.fill_block
    close_gracefully = Worker.close_gracefully

def slowly(*arguments):
    time.sleep(2 if (here / "slow").exists() else 0)
    fill_block(*arguments)

async def when_allowed(worker, **options):
    while not (here / f"expire-{{worker.name.partition('@')[0]}}").exists():
        await asyncio.sleep(0.1)
    await close_gracefully(worker, **options)

campaign.fill_block = slowly
Worker.close_gracefully = when_allowed
"""


class Site:
    def __init__(self, process, environment, out):
        self.process = process
        self.environment = environment
        self.logs = out / ".hemosim/logs"

    def run(self, *command):
        """On the login node."""
        inside = ["nsenter", f"--target={self.process}", "--net", "--uts", "--mount"]
        return subprocess.check_output([*inside, *command], env=self.environment, text=True)

    def jobs(self, kind, state="RUNNING"):
        """The node of each, by its number."""
        listing = self.run("squeue", "--noheader", "--format=%j|%i|%N", f"--states={state}")
        return dict(re.findall(rf"^hemosim-{kind}.*\|(.*)\|(.*)$", listing, re.MULTILINE))

    def log(self, job):
        return "".join(path.read_text() for path in self.logs.glob(f"*-{job}.log"))

    def two_workers(self, but=None):
        def connected():
            jobs = self.jobs("worker")
            ready = all("Registered to" in self.log(job) for job in jobs)
            return ready and len(jobs) == 2 and but not in jobs and jobs

        return wait_for(connected)

    def lose(self, node):
        """Its cable goes first, so that no connection is closed."""
        self.run("ip", "link", "set", "dev", node, "down")
        pid_file = Path(self.environment["SLURM_CONF"]).with_name(f"{node}.pid")
        psutil.Process(int(pid_file.read_text())).kill()
        # As the controller does by itself, but only after five minutes.
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")


@pytest.fixture
def site(tmp_path):
    with local_cluster("--nodes", "3") as (process, environment):
        yield Site(process, environment, tmp_path / "out")
        everything = psutil.Process(process).parent().children(recursive=True)
    wait_for(
        lambda: not any(each.is_running() and each.status() != "zombie" for each in everything)
    )


def test_a_run_outlasts_a_lost_node_a_cancel_an_expiry_and_a_hand_over(site, hemosim_cli, tmp_path):
    out = tmp_path / "out"
    (tmp_path / "slow").touch()
    (tmp_path / "pacing.py").write_text(PACING.format(folder=str(tmp_path)))
    (tmp_path / "site.yaml").write_text(
        "driver_partition: gpu\nlifetime_s: 3\npoll_s: 0.5\nscheduler_host: '{node}'\nprologue:\n"
        f"  - export DASK_DISTRIBUTED__WORKER__PRELOAD=\"['{tmp_path}/pacing.py']\"\n"
    )
    keys = [*DATA, *STUDY, f"cluster.site={tmp_path}/site.yaml", f"out={out}"]
    site.run(*HEMOSIM, "submit", "run", *keys)
    workers = site.two_workers()
    ((driver, home),) = site.jobs("driver").items()
    assert {home, *workers.values()} == {"node1", "node2", "node3"}
    assert all(f"tls://{home}:" in site.log(job) for job in workers)
    for job, node in workers.items():  # Dask's log gives the node's address, wherever it listens
        (http_port,) = re.findall(r"dashboard at: .*:(\d+)", site.log(job))
        sockets = site.run("srun", f"--nodelist={node}", "ss", "-Hltn", f"sport = :{http_port}")
        assert re.findall(rf"(\S+):{http_port}", sockets) == ["127.0.0.1"]

    lost = min(workers)
    site.lose(workers[lost])
    cancelled = min(site.two_workers(but=lost))
    site.run("scancel", cancelled)
    expired = min(site.two_workers(but=cancelled))

    site.run("scontrol", "update", "PartitionName=debug", "State=DOWN")  # a long queue
    (tmp_path / f"expire-{expired}").touch()
    (waiting,) = wait_for(lambda: site.jobs("worker", "PENDING"))
    assert "lifetime-reached" in site.log(expired)
    # Dask by itself would still count the worker of the lost node.
    wait_for(
        lambda: progress.read(Folder(out), "generate")["note"].startswith("1 workers, 1 waiting")
    )

    # The signal that SLURM sends ahead of the time limit, which cannot be under a minute.
    site.run("scancel", "--batch", "--signal=USR1", driver)
    wait_for(lambda: "Handed over" in site.log(driver))
    assert waiting in site.jobs("worker", "PENDING")
    site.run("scontrol", "update", "PartitionName=debug", "State=UP")
    (tmp_path / "slow").unlink()
    wait_for(lambda: not site.jobs("", "RUNNING,PENDING"), 600)

    assert "Registered to" in site.log(waiting)
    assert (out / "patients/example-1/report.html").exists()
    assert [path.name for path in site.logs.iterdir() if "Traceback" in path.read_text()] == []
    hemosim_cli("generate", *DATA, f"out={tmp_path / 'here'}")
    assert contents(out / "dataset.zarr") == contents(tmp_path / "here/dataset.zarr")
