"""Timing, and printing figures beside targets."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from hemosim.numerics.workspace import VECTOR_BYTES
from tests.support.environment import HEMOSIM


def header() -> int:
    """Print the hardware, and return a seed that nothing was tuned to."""
    seed = secrets.randbits(31)
    cpu = llvm.get_host_cpu_name()
    print(f"{cpu}, {8 * VECTOR_BYTES}-bit lanes, {os.cpu_count()} cores; seed {seed}")
    return seed


def show(
    what: str, value: float, unit: str = "", most: float | None = None, least: float | None = None
) -> None:
    line = f"{what:62}{value:10.4g} {unit:8}"
    if most is not None:
        line += f" target <= {most:g}" + ("" if value <= most else "  MISSED")
    if least is not None:
        line += f" target >= {least:g}" + ("" if value >= least else "  MISSED")
    print(line, flush=True)


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


# A child starts with its parent's peak memory, so a small process in between does the measuring.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def metered(line: list[Any], environment: Any = None) -> tuple[float, float, list[str]]:
    """Wall seconds, peak gigabytes of its largest process, and the output of a command line."""
    meter = [sys.executable, "-c", _METER, *map(str, line)]
    *said, figures = subprocess.check_output(meter, text=True, env=environment).splitlines()
    wall, memory = map(float, figures.split())
    return wall, memory, said


def command(*arguments: Any) -> tuple[float, float]:
    """Wall seconds and peak gigabytes of a whole `hemosim` process."""
    wall, memory, said = metered([*HEMOSIM, *arguments])
    print(*said, sep="\n")
    return wall, memory
