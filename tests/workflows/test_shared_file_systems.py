"""File systems without `flock`, and NFS's memory of missing names, by stand-ins for both."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from zarr.storage import LocalStore

from hemosim.errors import HemosimError
from workflows import engine, lock
from workflows.artefacts import Artefact
from workflows.clusters.threads import Threads
from workflows.folder import Folder
from workflows.settings.groups import ThreadSettings
from workflows.store import Block, Store, StoreLayout, Variable

DRIVER = """
import errno, fcntl, sys
from pathlib import Path
from workflows import lock
from workflows.folder import Folder

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock = flock
lock.RENEWAL_SECONDS = 0.02
lock.socket.gethostname = lambda: "node7"
with Folder(Path(sys.argv[1])).driven():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def other_driver(request, monkeypatch, tmp_path):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.02)
    command = [sys.executable, "-c", DRIVER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        assert driver.stdout.readline()
        yield driver
        driver.kill()


def test_without_flock_a_living_driver_keeps_others_out(other_driver, tmp_path):
    folder = Folder(tmp_path)
    assert folder.has_driver()
    with pytest.raises(HemosimError, match="on node7"), folder.driven():
        pass
    other_driver.communicate()
    assert not folder.has_driver()
    with folder.driven():
        assert folder.has_driver()


def test_without_flock_a_killed_driver_keeps_nobody_out(other_driver, tmp_path, monkeypatch):
    other_driver.kill()
    other_driver.wait()
    monkeypatch.setattr(lock, "LAPSE_SECONDS", 0.1)
    with Folder(tmp_path).driven():
        assert (tmp_path / ".hemosim/driver").read_text() != "node7"


def test_a_driver_that_slept_through_its_lease_stops(other_driver, tmp_path, monkeypatch):
    other_driver.send_signal(signal.SIGSTOP)
    os.waitpid(other_driver.pid, os.WUNTRACED)
    monkeypatch.setattr(lock, "LAPSE_SECONDS", 0.1)
    with Folder(tmp_path).driven():
        other_driver.send_signal(signal.SIGCONT)
        assert other_driver.wait() == -signal.SIGTERM


@pytest.fixture
def missing(monkeypatch):
    """Paths that read as missing, having once been so, until their folder is opened."""
    remembered = set()
    scandir = os.scandir
    get = LocalStore.get

    def opening(folder):
        remembered.difference_update([path for path in remembered if path.parent == folder])
        return scandir(folder)

    async def chunk(store, key, *arguments, **options):
        path = store.root / key
        if not path.exists() and "/c." in key:
            remembered.add(path)
        return None if path in remembered else await get(store, key, *arguments, **options)

    monkeypatch.setattr(os, "scandir", opening)
    monkeypatch.setattr(LocalStore, "get", chunk)
    return remembered


def test_a_block_that_was_missing_is_seen_once_written(missing, tmp_path):
    inputs = Variable("float64", {"input": ["a"]})
    layout = StoreLayout({"simulator": "stand-in", "block_size": 2}, {"inputs": inputs})
    driver = Store.prepare(tmp_path / "dataset.zarr", layout, 4)
    for block in (0, 1):
        worker = Store(tmp_path, "r+")
        assert driver.read(block) is None
        worker.write(block, Block({"inputs": np.ones((2, 1))}, []))
        assert driver.read(block) is None  # as remembered
        if block:
            driver.refresh()  # as after its tasks
        else:
            driver = Store(tmp_path)  # as in the next task or stage
        assert len(driver.read(block)) == 2


def test_a_result_that_was_missing_is_seen_once_committed(missing, tmp_path):
    with Folder(tmp_path).driven() as folder:
        artefact = Artefact(folder, tmp_path / "model", "a", ["weights.txt"])

        def task(_):
            with artefact.draft() as draft:
                (draft / "weights.txt").write_text("1")
            missing.update([artefact.folder, *artefact.paths])
            return artefact.commit({})

        steps = [engine.Step(artefact, task)]
        assert engine.complete(folder, Threads(ThreadSettings()), "test", "tasks", steps) == [{}]
    assert not missing


def test_a_system_with_no_flock_at_all_takes_a_lease(hemosim_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("workflows.lock.HAS_FLOCK", False)
    hemosim_cli("generate", "samples=8", f"out={tmp_path}")
    assert (tmp_path / ".hemosim/leases/1").exists()
    assert "8 of 8 samples done" in hemosim_cli("status", f"out={tmp_path}").out
