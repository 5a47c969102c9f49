"""Lanes, the sparse solve and the compile cache, against NumPy and edited sources."""

import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemosim.numerics import elimination, functions, jit
from hemosim.numerics.lanes import row, where
from hemosim.numerics.workspace import DOUBLE, SINGLE, Fields, Workspace


@numba.njit
def _solve(order, nodes, edges):
    elimination.solve(order, nodes, edges)


@numba.njit
def _formula(table):
    item = row(table, 0)
    item.z = where(item.x > item.y, np.sqrt(abs(item.x)) / item.y, -np.maximum(item.x, 0.5) * 2 + 1)


@numba.njit
def _multiply_add(table):
    item = row(table, 0)
    item.z = item.x * item.y + item.z


def test_lanes_compute_what_numpy_does():
    table = Workspace(DOUBLE, {"t": (Fields(constants="x y z"), 1)})["t"]
    x, y = np.random.default_rng(0).normal(size=(2, DOUBLE.width))
    table["x"] = x
    table["y"] = y
    _formula(table)
    expected = np.where(x > y, np.sqrt(abs(x)) / y, -np.maximum(x, 0.5) * 2 + 1)
    np.testing.assert_allclose(table["z"][0], expected, rtol=1e-14)


def test_lanes_compile_to_vector_arithmetic():
    _multiply_add(Workspace(SINGLE, {"t": (Fields(constants="x y z"), 1)})["t"])
    assert f"fmul contract <{SINGLE.width} x float>" in _multiply_add.inspect_llvm(
        _multiply_add.signatures[0]
    )


@given(st.integers(2, 25), st.integers(0, 12), st.integers(0, 10**6))
def test_elimination_matches_a_dense_solve(count, loops, seed):
    random = np.random.default_rng(seed)
    ends = [(random.integers(node), node) for node in range(1, count)]
    ends = np.array(ends + [random.choice(count, 2, replace=False) for _ in range(loops)])
    order = elimination.plan(count, ends)
    space = Workspace(
        DOUBLE,
        {"n": (Fields(constants="shunt source"), count), "e": (elimination.EDGES, order.edges)},
    )
    conductance = 10 ** random.uniform(-3, 3, len(ends))
    shunt, source = random.uniform(0.1, 1, (2, count))
    space["n"]["shunt"] = shunt[:, None]
    space["n"]["source"] = source[:, None]
    space["e"]["conductance"][: len(ends)] = conductance[:, None]
    _solve(order, space["n"], space["e"])
    incidence = np.eye(count)[ends[:, 0]] - np.eye(count)[ends[:, 1]]
    expected = np.linalg.solve(incidence.T * conductance @ incidence + np.diag(shunt), source)
    np.testing.assert_allclose(space["n"]["source"][:, 0], expected, rtol=1e-8)


def test_exponential_is_as_good_as_it_says():
    x = np.linspace(-6, 6, 101)
    np.testing.assert_allclose(functions.exponential(x), np.exp(x), rtol=1e-7)


@pytest.fixture
def package_copy(tmp_path):
    """A copy of the package with a kernel whose callee lies in another file."""
    shutil.copytree(jit.PACKAGE, tmp_path / "hemosim")
    (tmp_path / "hemosim/callee.py").write_text(
        "from hemosim.numerics.jit import inline\n@inline\ndef law(x): return x + 1\n"
    )
    (tmp_path / "hemosim/caller.py").write_text(
        "from hemosim.numerics.jit import Kernel\n"
        "from hemosim.callee import law\n"
        "@Kernel\ndef run(x): return law(x)\n"
    )

    def run(**environment):
        script = "from hemosim.caller import run; print(run(1), run(1.5))"
        environment |= {"HEMOSIM_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
        ).split()

    return run


def test_cache_never_serves_other_sources_or_another_cpu(package_copy, tmp_path):
    assert package_copy() == ["2", "2.5"]
    callee = tmp_path / "hemosim/callee.py"
    callee.write_text(callee.read_text().replace("+ 1", "+ 2"))
    assert package_copy() == ["3", "3.5"]
    assert package_copy(NUMBA_CPU_NAME="generic") == ["3", "3.5"]
    # Three builds of two signatures, each in a file of its own, so that no race can swap them.
    assert len(list((tmp_path / "cache").iterdir())) == 3
    assert len(list((tmp_path / "cache").rglob("*.kernel"))) == 6
