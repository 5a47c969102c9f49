import errno
import resource
import shutil
import subprocess

import numpy as np
import pytest
import xarray

import hemosim
from tests.support.environment import HEMOSIM
from tests.support.kills import contents, soak
from workflows import campaign
from workflows.folder import Folder
from workflows.store import Store

KEYS = ["generate", "samples=300", "block_size=64"]


@pytest.fixture(scope="module")
def whole(hemosim_cli, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    hemosim_cli(*KEYS, f"out={out}")
    return out / "dataset.zarr"


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.parent, tmp_path / "copy") / "dataset.zarr"


@pytest.fixture
def simulated(monkeypatch):
    """The sample numbers that get simulated."""
    seen, real = [], campaign.simulate_samples
    monkeypatch.setattr(
        campaign, "simulate_samples", lambda *args: seen.extend(args[-1]) or real(*args)
    )
    return seen


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_xarray_opens_it_and_it_holds_the_solvers_results(whole):
    data = xarray.open_zarr(whole)
    assert dict(data.sizes) == {"sample": 300, "input": 90, "output": 53}
    assert (
        data.output.values.tolist() == hemosim.OUTPUTS + hemosim.BED_OUTPUTS
        and data.input.values.tolist() == hemosim.INPUTS + hemosim.PATH_INPUTS
    )
    assert np.bincount(data.scenario).tolist() == [75] * 4
    again = hemosim.solve(data.inputs.values)
    assert not again.status.any()
    np.testing.assert_array_equal(data.outputs, again.outputs.astype("float32"))


def test_rejected_runs_are_kept_with_their_reason(whole):
    store = Store(whole)
    runs = [run for block in range(store.blocks) for run in store.read(block).rejected]
    statuses = hemosim.solve([run["inputs"] for run in runs]).status
    assert runs and [hemosim.Status(status).label for status in statuses] == [
        run["reason"] for run in runs
    ]


@pytest.mark.parametrize(
    "cluster", [["cluster.workers=1"], ["cluster=processes", "cluster.workers=2"]]
)
def test_any_cluster_gives_the_same_bytes(hemosim_cli, whole, tmp_path, cluster):
    hemosim_cli(*KEYS, *cluster, f"out={tmp_path}")
    assert contents(tmp_path / "dataset.zarr") == contents(whole)


def test_raising_samples_extends_without_redoing(hemosim_cli, whole, tmp_path, simulated):
    hemosim_cli(*KEYS, "samples=100", f"out={tmp_path}")
    hemosim_cli(*KEYS, f"out={tmp_path}")
    assert sorted(simulated) == list(range(300))
    assert contents(tmp_path / "dataset.zarr") == contents(whole)


@pytest.mark.parametrize(
    "change",
    ["seed=1", "design=paper", "scheme=lax_wendroff", "block_size=32", "samples=10", "network"],
)
def test_another_experiment_is_refused_by_its_key(hemosim_cli, whole, copy, change, edited_network):
    change = f"network={edited_network('0.0047', '0.004')}" if change == "network" else change
    error = hemosim_cli(*KEYS, change, f"out={copy.parent}", status=1).err
    assert error.startswith(f"hemosim: {change.split('=')[0]}:") and contents(copy) == contents(
        whole
    )


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:10]),
    "emptied": lambda path: path.write_bytes(b""),
    "flipped": lambda path: path.write_bytes(
        bytes([*(old := path.read_bytes())[:9], old[9] ^ 1, *old[10:]])
    ),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "chunk", ["outputs/c.1.0", "inputs/c.4.0", "scenario/c.4", "blocks/record/c.2"]
)
def test_a_damaged_block_is_refused_then_recomputed(
    hemosim_cli, whole, copy, simulated, damage, chunk
):
    DAMAGE[damage](copy / chunk)
    with pytest.raises(hemosim.InputError, match="unfinished or damaged"):
        Store(copy).load()
    hemosim_cli(*KEYS, f"out={copy.parent}")
    assert len(simulated) <= 64 and contents(copy) == contents(whole)


def test_a_full_disk_loses_nothing_and_leaves_no_false_data(
    hemosim_cli, whole, tmp_path, monkeypatch
):
    real = Store.write

    def write(store, block, content):
        if block == 2:
            store.arrays["inputs"][128:192] = content.arrays["inputs"]
            raise OSError(errno.ENOSPC, "No space left on device")
        real(store, block, content)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", write)
        assert (
            "make room" in hemosim_cli(*KEYS, "cluster.workers=1", f"out={tmp_path}", status=1).err
        )
    assert np.isnan(xarray.open_zarr(tmp_path / "dataset.zarr").outputs[128:192]).all()
    assert "unfinished" in hemosim_cli("train", f"out={tmp_path}", status=1).err
    hemosim_cli(*KEYS, f"out={tmp_path}")
    assert contents(tmp_path / "dataset.zarr") == contents(whole)


def test_a_write_that_the_system_refuses(hemosim_cli, whole, tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, 25_000))

    done = subprocess.run(
        [*HEMOSIM, *KEYS, f"out={tmp_path}"], preexec_fn=small_files, capture_output=True, text=True
    )
    assert done.returncode == 1 and "make room" in done.stderr and "Traceback" not in done.stderr
    hemosim_cli(*KEYS, f"out={tmp_path}")
    assert contents(tmp_path / "dataset.zarr") == contents(whole)


def test_random_kills_leave_an_identical_store(whole, tmp_path):
    assert soak(tmp_path, kills=5, seed=0)


def test_a_second_driver_is_refused_and_status_still_answers(hemosim_cli, copy):
    with Folder(copy.parent).driven():
        assert "another hemosim" in hemosim_cli(*KEYS, f"out={copy.parent}", status=1).err
        assert "a driver is at work" in hemosim_cli("status", f"out={copy.parent}").out


@pytest.mark.parametrize(
    ("name", "command"), [("dataset.zarr", KEYS), ("patients", ["assess"]), ("surrogate", ["run"])]
)
def test_a_folder_that_is_not_ours_is_left_alone(hemosim_cli, tmp_path, name, command):
    (tmp_path / name).mkdir()
    (tmp_path / name / "thesis.txt").write_text("mine")
    assert name in hemosim_cli(*command, f"out={tmp_path}", status=1).err
    assert [path.name for path in (tmp_path / name).iterdir()] == ["thesis.txt"]


def test_a_design_that_is_nearly_always_rejected_is_given_up(hemosim_cli, edited_network, tmp_path):
    # With the lower veins shut off, blood leaves by some outlets and comes back by others.
    path = edited_network("resistance: 0.2886017", "resistance: 1e5")
    error = hemosim_cli(*KEYS, "design=paper", f"network={path}", f"out={tmp_path}", status=1).err
    assert "nearly all draws are rejected" in error


def test_a_dry_run_estimates_and_writes_nothing(hemosim_cli, tmp_path):
    out = hemosim_cli("generate", "samples=1e6", "dry_run=true", f"out={tmp_path / 'o'}").out
    assert "core-hours" in out and "933 MB" in out and not (tmp_path / "o").exists()
