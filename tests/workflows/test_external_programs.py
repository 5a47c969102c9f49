"""Simulators that start programs: a folder and a time limit for each run."""

import csv
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.environment import HEMOSIM
from tests.support.local_slurm import wait_for
from workflows.store import Store
from workflows.tasks.run_folders import MOST_KEPT

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/simulator/washout.yaml"
PREAMBLE = """
import os, subprocess
from pathlib import Path

def hang():
    program = subprocess.Popen(["sleep", "600"])
    (Path(__file__).parent / f"{program.pid}.pid").touch()
    program.wait()

def f(a, seed):
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary files, of which none may be left."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    wait_for(lambda: not list(folder.glob("hemosim-*")), 30)


@pytest.fixture
def study(tmp_path, scratch):
    def keys(body, settings, samples=16):
        (tmp_path / "f.py").write_text(PREAMBLE + "".join(f"    {line}\n" for line in body))
        (tmp_path / "f.yaml").write_text(f"function: f.py:f\ninputs:\n  a: [0, 1]\n{settings}\n")
        return [
            "study",
            f"simulator={tmp_path}/f.yaml",
            f"samples={samples}",
            f"out={tmp_path}/out",
        ]

    return keys


def failures(out):
    with (out / "rejected.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def have_ended(folder):
    def lives(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(lives(int(path.stem)) for path in folder.glob("*.pid"))


def test_the_example_gives_eulers_solution(hemosim_cli, tmp_path, scratch):
    hemosim_cli("study", f"simulator={EXAMPLE}", "samples=48", f"out={tmp_path}/out")
    data = Store(tmp_path / "out").load()
    flow, volume = data["inputs"].T
    expected = (1 - 0.05 * flow / volume)[:, None] ** np.arange(1, 41)
    np.testing.assert_allclose(data["contrast"], expected, rtol=1e-12)
    assert {path.name for path in EXAMPLE.with_suffix("").iterdir()} == {"input.txt", "solver"}


@pytest.mark.parametrize("batch", ["false", "true"])
def test_each_run_has_an_empty_folder(hemosim_cli, study, tmp_path, batch):
    body = ["found = len(os.listdir())", "Path('mine').touch()", "return a + found"]
    hemosim_cli(*study(body, f"folder: true\nbatch: {batch}"))
    data = Store(tmp_path / "out").load()
    np.testing.assert_array_equal(data["value"], data["inputs"][:, 0])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (
            "subprocess.run(['sh', '-c', f'echo {a} >&2; echo no mesh >&2; exit 3'], check=True,"
            " stderr=subprocess.PIPE)",
            "sh ended with status 3: no mesh",
        ),
        ("os._exit(4)", "exited with status 4"),
    ],
)
def test_a_failed_runs_folder_is_kept_until_it_is_mended(
    hemosim_cli, study, tmp_path, fault, reason
):
    body = ["Path('log').write_text(repr(a))", f"if a > 0.8: {fault}", "return a"]
    assert "failed-runs" in hemosim_cli(*study(body, "folder: true"), status=1).out
    kept = tmp_path / "out/.hemosim/failed-runs"
    runs = failures(tmp_path / "out")
    assert 0 < len(runs) < MOST_KEPT
    for run in runs:
        assert run["reason"].endswith(reason)
        assert float((kept / run["seed"] / "log").read_text()) == pytest.approx(float(run["a"]))
    hemosim_cli(*study(["return a"], "folder: true"))
    assert not kept.exists()


def test_only_so_many_folders_are_kept(hemosim_cli, study, tmp_path):
    keys = study(["assert a < 0.5", "return a"], "folder: true", samples=96)
    hemosim_cli(*keys, "cluster.workers=1", status=1)
    assert len(failures(tmp_path / "out")) > MOST_KEPT
    assert len(list(tmp_path.glob("out/.hemosim/failed-runs/*"))) == MOST_KEPT


def test_a_run_over_its_time_limit_fails_and_its_programs_end(hemosim_cli, study, tmp_path):
    body = ["if not list(Path(__file__).parent.glob('*.pid')) and a > 0.8: hang()", "return a"]
    hemosim_cli(*study(body, "time_limit_s: 3"), "cluster.workers=1", "seed=1", status=1)
    (run,) = failures(tmp_path / "out")
    assert run["reason"] == "failed: over the time limit of 3 s"
    assert len(list(tmp_path.glob("*.pid"))) == 1 and wait_for(lambda: have_ended(tmp_path), 30)


def test_a_killed_driver_leaves_no_program_and_no_folder(study, tmp_path):
    with subprocess.Popen([*HEMOSIM, *study(["hang()"], "folder: true")]) as driver:
        wait_for(lambda: list(tmp_path.glob("*.pid")))
        driver.kill()
    assert wait_for(lambda: have_ended(tmp_path), 30)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("folder: nowhere", "folder: expected true, or a folder to copy"),
        ("folder: .", "out: is inside"),
        ("time_limit_s: 0", "time_limit_s: "),
    ],
)
def test_a_bad_setting_is_named(hemosim_cli, study, settings, message):
    assert message in hemosim_cli(*study(["return a"], settings), status=1).err
