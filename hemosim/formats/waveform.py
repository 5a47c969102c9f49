"""The reader of an inlet file: a flow over one beat, in two columns."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hemosim import units
from hemosim.errors import InputError
from hemosim.io.text import read_text
from hemosim.network import Array

MAX_INFLOW_M3_S = 0.01  # twenty times a heart's peak
# Chosen, to tell seconds from other units.
MIN_PERIOD_S = 0.05
MAX_PERIOD_S = 30
LATEST_START = 0.05  # as a share of the period
MAX_LINE = 1000  # characters; it bounds the time that the patterns can take
# An inlet file digitised from a plot can step back in time by this share of the period.
TIME_JITTER = 0.005
# It starts with a number, or ends with one that has a fraction or an exponent.
_LIKE_DATA = re.compile(r"""^["']?[-+.]?\d|[\s;,]["']?[-+]?\d*([.,]|[.,]?\d*[eE][-+]?)\d+["']?$""")
# Like #N/A or #DIV/0!, which would pass for a comment.
_SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|[A-Z/0]+[!?])")


class Waveform(NamedTuple):
    times: tuple[float, ...]  # s
    flows: tuple[float, ...]  # mL/s

    @property
    def is_steady(self) -> bool:
        return len(set(self.flows)) == 1


def read_waveform(path: str | Path) -> Waveform:
    """Two columns, time in s and flow in m3/s, after any lines of heading."""
    rows = _rows(read_text(path), path)
    if len(rows) < 2:
        raise InputError(f"{path}: needs at least two lines of time and flow")
    times, flows, line_numbers = np.array(rows).T
    _check_times(times, line_numbers, path)
    peak = np.abs(flows).max()
    if peak > MAX_INFLOW_M3_S:
        raise InputError(f"{path}: the flow reaches {peak:g} m3/s; is it in another unit?")
    order = np.argsort(times, kind="stable")
    flows_ml_s = flows[order] * units.M3
    return Waveform(tuple(times[order].tolist()), tuple(flows_ml_s.tolist()))


def _rows(text: str, path: str | Path) -> list[tuple[float, float, int]]:
    """The time, the flow and the number of each line of data."""
    if text.startswith("version https://git-lfs"):  # as jaxFlowSim's are after a plain clone
        raise InputError(f"{path}: a Git LFS pointer, not the data; run `git lfs pull`")
    rows: list[tuple[float, float, int]] = []
    for number, line in enumerate(text.splitlines(), 1):
        place = f"{path}: line {number}"
        if _SPREADSHEET_ERROR.match(line):
            raise InputError(f"{place}: a spreadsheet's error, {line[:40]!r}")
        line = line.partition("#")[0].strip(" \t;,").replace("\N{MINUS SIGN}", "-")
        if len(line) > MAX_LINE:
            raise InputError(f"{place}: longer than the limit of {MAX_LINE} characters")
        is_heading = not rows and not _LIKE_DATA.search(line)
        if line and not is_heading:
            time, flow = _time_and_flow(line, place)
            rows.append((time, flow, number))
    return rows


def _time_and_flow(line: str, place: str) -> tuple[float, float]:
    cells = re.split(r"[\s;]+", line)
    # A comma is a decimal mark, unless a space is beside it or nothing else parts the columns.
    if len(cells) == 1 or re.search(r"\s,|,\s", line):
        cells = line.split(",")
    try:
        time, flow = (float(cell.strip(" \t\"'").replace(",", ".")) for cell in cells)
    except ValueError:
        time = flow = math.nan
    if not math.isfinite(time + flow):
        raise InputError(f"{place}: expected a time and a flow, not {line[:40]!r}")
    return time, flow


def _check_times(times: Array, line_numbers: Array, path: str | Path) -> None:
    start = times[0]
    period = times[-1]
    if not MIN_PERIOD_S <= period <= MAX_PERIOD_S or not 0 <= start <= LATEST_START * period:
        raise InputError(
            f"{path}: the first column runs from {start:g} to {period:g}; "
            "expected the time of one beat from 0, in s"
        )
    backwards = np.maximum.accumulate(times) - times > TIME_JITTER * period
    if backwards.any():
        raise InputError(f"{path}: line {line_numbers[backwards][0]:.0f}: time runs backwards")
