"""Simulators that keep state, change between commands, reject runs or crash."""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.environment import HEMOSIM
from tests.support.kills import contents
from workflows.store import Store

CASES = Path(__file__).resolve().parents[1] / "cases/simulators"
PREAMBLE = """import ctypes, os, signal, sys, time
import hemosim
def f(a, b, seed):
    with open("calls", "a") as calls:
        calls.write(".")
"""
# Chance that ignores the run's seed, and yet is the same in every test with one worker.
UNSEEDED = [
    "import random",
    "with open('draws', 'a') as draws: draws.write('.')",
    "noise = random.Random(os.path.getsize('draws')).random()",
]


@pytest.fixture
def study(hemosim_cli, tmp_path, monkeypatch):
    """Runs a study in a folder with a copy of the cases, and `f.py` with these lines as a body."""
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("f.yaml").write_text("function: f.py:f\ninputs: {a: [0, 1], b: [0, 1]}")

    def run(*body, file="f.yaml", samples=120, out="out", cluster="threads", workers=2, status=0):
        if body:
            Path("f.py").write_text(PREAMBLE + "".join(f"    {line}\n" for line in body))
        Path("calls").write_text("")
        keys = [f"simulator={file}", f"samples={samples}", f"out={out}", f"cluster={cluster}"]
        return hemosim_cli("study", *keys, f"cluster.workers={workers}", status=status)

    return run


def calls():
    return len(Path("calls").read_text())


def result(out="out"):
    return json.loads(Path(out, "result.json").read_text())


def listed(out="out"):
    with Path(out, "rejected.csv").open() as file:
        return list(csv.DictReader(file))


def assert_same_study(out, other):
    ours, theirs = (Store(Path(folder)).load() for folder in (out, other))
    np.testing.assert_equal(ours, theirs)
    assert result(out) == result(other) and listed(out) == listed(other)


@pytest.mark.parametrize("cluster", ["threads", "processes"])
def test_runs_at_the_same_time_share_no_globals(study, cluster):
    study(file="keeps-state/f.yaml", samples=96, cluster=cluster)
    data = Store(Path("out")).load()
    np.testing.assert_array_equal(data["y"], data["inputs"][:, 0])


def test_runs_at_the_same_time_share_no_working_directory(study, tmp_path):
    said = study(file="keeps-state/chdir.yaml", samples=48).out
    data = Store(Path("out")).load()
    assert not data["error"].any() and not result()["rejected"] and Path.cwd() == tmp_path
    assert os.getpid() not in data["pid"] and "different values of pid" in said
    study(file="keeps-state/chdir.yaml", samples=60)
    assert not any(map(psutil.pid_exists, data["pid"].astype(int).tolist()))


def test_every_run_starts_in_the_same_directory(study):
    Path("work").mkdir()
    study("os.chdir('work')", "return a")
    assert not result()["failed"]


def test_state_that_outlasts_a_run_is_reported(study):
    study("f.total = getattr(f, 'total', 0) + a", "return {'total': f.total, 'b': b}")
    assert result()["unrepeatable"] == ["total"]
    assert "different values of total" in Path("out/report.html").read_text()


def test_an_edited_import_is_refused_and_changes_nothing(study):
    study(file="imports/sim.yaml")
    before = contents(Path("out/dataset.zarr"))
    Path("imports/helper.py").write_text("GAIN = 100")
    for samples in (120, 240):
        error = study(file="imports/sim.yaml", samples=samples, status=1).err
        assert "sim.py:f has changed" in error and "sample 0 (a=" in error
    assert contents(Path("out/dataset.zarr")) == before


@pytest.mark.parametrize(
    "body",
    [
        ["return GAIN * a"],
        ["return a + 1e-5 * GAIN"],
        ["return GAIN * a if b > 0.98 else a"],
        ["return a if GAIN == 1 or a < 0.5 else float('nan')"],
        ["return a if GAIN == 1 else 1 / 0"],
        ["return a if GAIN == 1 else [a, a]"],
        [*UNSEEDED, "return 10 * GAIN + noise"],
    ],
)
def test_a_change_through_the_environment_is_refused(study, monkeypatch, body):
    monkeypatch.setenv("GAIN", "1")
    study("GAIN = float(os.environ['GAIN'])", *body, workers=1)
    monkeypatch.setenv("GAIN", "2")
    assert "has changed since" in study(samples=240, workers=1, status=1).err


def test_a_change_to_a_narrow_band_of_inputs_is_found(study):
    Path("gain.txt").write_text("1")
    study("return a * float(open('gain.txt').read()) if 0.40 < b < 0.43 else a", samples=3000)
    Path("gain.txt").write_text("2")
    assert "has changed since" in study(samples=3000, status=1).err


def test_a_data_file_that_changes_during_a_study_is_refused(study):
    error = study("return a * (1 + (os.path.getsize('calls') > 60))", status=1).err
    assert "has changed since" in error and not Path("out/result.json").exists()


def test_an_edit_that_changes_no_run_keeps_the_study(study):
    study("return a + b", samples=600)
    study("# tidied", "return b + a", samples=600)
    assert calls() <= 600 / 10 + 4


@pytest.mark.parametrize("term", ["noise", "(noise < 0.2)", "(noise < 0.05)"])
def test_chance_without_a_seed_is_no_change(study, term):
    study(*UNSEEDED, f"return a + {term}", workers=1)
    for samples in (180, 240, 300):
        study(samples=samples, workers=1)
    assert result()["samples"] == 300


def test_an_edit_is_refused_where_no_replay_can_tell(study):
    study(*UNSEEDED, "return a + noise", workers=1)
    assert "no replay can show" in study(*UNSEEDED, "return noise + a", workers=1, status=1).err


def test_a_plausibility_filter_gives_the_statistics_of_plausible_runs(study):
    study(file="filtered/f.yaml", samples=6000)
    # At each flow, the usable resistances are an interval, whose length is that flow's density.
    flow = np.linspace(3500, 7500, 40_001)
    density = np.minimum(110 * 60 / flow, 1.4) - np.maximum(70 * 60 / flow, 0.7)
    sd = np.cov(flow, aweights=density) ** 0.5
    probability = np.average(flow > 7000, weights=density)
    assert [sd, probability] == pytest.approx([1026, 0.073], rel=0.01)
    found = result()["outputs"]["cardiac_output"]
    assert found["sd"] == pytest.approx(sd, abs=27)  # two standard errors
    assert found["probability"] == pytest.approx(probability, abs=0.012)
    # Knowing the resistance leaves the flow uniform between the filter's limits.
    resistance = np.linspace(0.7, 1.4, 40_001)
    width = np.minimum(110 * 60 / resistance, 7500) - np.maximum(70 * 60 / resistance, 3500)
    left = np.average(width**2 / 12, weights=width) / sd**2
    indices = [found["sobol"]["flow"]["total"], found["sobol"]["resistance"]["first"]]
    assert indices == pytest.approx([left, 1 - left], abs=0.04)


def test_a_rare_failure_costs_one_run(study):
    study(file="rare-failures/f.yaml", samples=2100)
    failures = result()["rejected"]["not_finite"]
    assert failures == pytest.approx(2100 / 0.95 - 2100, abs=32)  # three standard deviations
    assert len(Path("calls.txt").read_text()) == 2100 + failures + 1 + 4  # the pilot, the replays


@pytest.mark.parametrize(
    ("crash", "cause"),
    [
        ("1 / 0", "f.py:6: ZeroDivisionError: division by zero"),
        ("sys.exit(0)", "f.py:6: SystemExit: 0"),
        ("os._exit(0)", "the process exited with status 0"),
        ("ctypes.string_at(0)", "the process was ended by signal 11"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "the process was ended by signal 9"),
        (
            "time.sleep(2) if os.fork() == 0 else None; os._exit(7)",
            "the process exited with status 7",
        ),
    ],
)
def test_a_crash_is_a_failed_run(study, hemosim_cli, crash, cause):
    outcome = study(f"if a > 0.9: {crash}", "return a + b", status=1)
    runs = listed()
    assert runs and all(float(run["a"]) > 0.9 for run in runs)
    assert all(run["reason"].startswith(f"failed: {cause}") for run in runs)
    assert f"{len(runs)} runs of" in outcome.err and cause in outcome.err
    assert f"{len(runs)} of {120 + len(runs)} runs failed" in outcome.out
    assert list(result()["failed"].values()) == [len(runs)] and not result()["rejected"]
    status = hemosim_cli("status", "out=out").out
    assert f"120 of 120 samples done, 0 left, {len(runs)} failed" in status
    assert f"failed and drawn again: {len(runs)} {cause}" in status
    data = Store(Path("out")).load()
    np.testing.assert_array_equal(data["value"], data["inputs"].sum(axis=1))


@pytest.mark.parametrize(("case", "limit"), [("one-crash", 0.998), ("segfault", 0.9)])
def test_workers_survive_a_crash(study, case, limit):
    samples = 3072 if case == "one-crash" else 96
    study(file=f"{case}/f.yaml", samples=samples, cluster="processes", status=1)
    assert min(float(run["a"]) for run in listed()) > limit and result()["samples"] == samples


def test_a_process_that_is_stopped_from_outside_fails_no_run(study):
    body = [
        "if a > 0.9 and not os.path.exists('stopped'):",
        "    open('stopped', 'w').close()",
        "    os.kill(os.getpid(), signal.SIGTERM)",
        "return a",
    ]
    study(*body)
    assert Path("stopped").exists() and not listed()


@pytest.mark.parametrize(
    ("fault", "status"),
    [("1 / 0", 1), ("return float('nan')", 0), ("raise hemosim.Rejected('no')", 0)],
)
def test_once_mended_a_study_is_as_if_new_and_keeps_its_runs(study, fault, status):
    study(f"if a > 0.95: {fault}", "return a + b", samples=600, status=status)
    assert listed()
    study("return a + b", samples=600)
    assert calls() < 150  # 60 replays, and the 5 % of runs and of groups that began with a fault
    study(samples=600, out="new")
    assert_same_study("out", "new")


def test_a_fault_that_is_not_mended_costs_only_its_runs_again(study):
    study("if a > 0.9: 1 / 0", "return a + b", samples=114, status=1)
    before = contents(Path("out/dataset.zarr"))
    study(samples=114, status=1)
    assert calls() <= len(listed()) + 15 and contents(Path("out/dataset.zarr")) == before
    study(samples=240, status=1)
    study(samples=240, out="new", status=1)
    assert_same_study("out", "new")


def test_a_block_that_is_cut_off_while_mended_is_no_mix(study, monkeypatch):
    study("if a > 0.9: 1 / 0", "return a + b", status=1)

    def write_half(store, block, content):
        store.arrays["inputs"][store.span(block).start] = -content.arrays["inputs"][0]
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", write_half)
        study("return a + b", status=1)
    study()
    study(out="new")
    assert_same_study("out", "new")


def test_a_crash_on_import_is_named(study):
    Path("f.py").write_text("import ctypes\nctypes.string_at(0)")
    assert "could not be loaded: the process was ended by signal 11" in study(status=1).err


def test_status_counts_a_pilot_that_never_works(study, hemosim_cli):
    assert "The last had a=0." in study("1 / 0", status=1).err
    assert "0 of 1 runs done, 0 left, 1 failed" in hemosim_cli("status", "out=out").out


def test_groups_that_release_0_1_0_drew_again_are_run_anew(study):
    old = Path("filtered/release-0.1.0")
    shutil.copytree(old, "out")
    assert "biases the results" in study(file="filtered/f.yaml", samples=48).out
    study(file="filtered/f.yaml", samples=48, out="new")
    assert_same_study("out", "new")
    assert contents(Path("out/dataset-0.1.0.zarr")) == contents(old / "dataset.zarr")
    assert "biases" not in study(file="filtered/f.yaml", samples=48).out


def test_a_run_does_not_outlive_a_killed_driver(study):
    body = "    open('pid', 'w').write(str(os.getpid()))\n    time.sleep(60)\n"
    Path("f.py").write_text(PREAMBLE + body)
    with subprocess.Popen([*HEMOSIM, "study", "simulator=f.yaml", "out=out"]) as driver:
        while driver.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.05)
        child = psutil.Process(int(Path("pid").read_text()))
        driver.kill()
    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
