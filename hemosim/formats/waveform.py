"""The file of an inlet's flow over one beat."""

import math
import re
from pathlib import Path

import numpy as np

from hemosim import units
from hemosim.errors import InputError
from hemosim.io.text import read_text

MAX_INFLOW_M3_S = 0.01  # twenty times a heart's peak
MAX_LINE = 1000
# An inlet file digitised from a plot can step back in time by this share of the period.
TIME_JITTER = 0.005
# It starts with a number, or ends with one that has a fraction or an exponent.
_LIKE_DATA = re.compile(r"""^["']?[-+.]?\d|[\s;,]["']?[-+]?\d*([.,]|[.,]?\d*[eE][-+]?)\d+["']?$""")
# Like #N/A or #DIV/0!, which would pass for a comment.
_SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|[A-Z/0]+[!?])")


def read_waveform(path: Path) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Two columns, time in s and flow in m3/s, after any lines of heading. Gives mL/s."""
    text = read_text(path)
    if text.startswith("version https://git-lfs"):  # as jaxFlowSim's are after a plain clone
        raise InputError(f"{path}: a Git LFS pointer, not the data; run `git lfs pull`")
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if _SPREADSHEET_ERROR.match(line):
            raise InputError(f"{path}: line {number}: a spreadsheet's error, {line[:40]!r}")
        line = line.partition("#")[0].strip(" \t;,")
        if len(line) > MAX_LINE:
            raise InputError(
                f"{path}: line {number}: longer than the limit of {MAX_LINE} characters"
            )
        if not line or not (rows or _LIKE_DATA.search(line)):
            continue
        cells = re.split(r"[\s;]+", line)
        cells = line.split(",") if len(cells) == 1 or ", " in line else cells
        try:
            time, flow = (float(cell.strip(" \"'").replace(",", ".")) for cell in cells)
        except ValueError:
            time = flow = math.nan
        if not math.isfinite(time + flow):
            raise InputError(
                f"{path}: line {number}: expected a time and a flow, not {line[:40]!r}"
            )
        rows.append([time, flow, number])
    if len(rows) < 2:
        raise InputError(f"{path}: needs at least two lines of time and flow")
    times, flows, lines = np.array(rows).T
    if not 0.05 <= times[-1] <= 30 or not 0 <= times[0] <= 0.05 * times[-1]:
        raise InputError(
            f"{path}: the first column runs from {times[0]:g} to {times[-1]:g}; expected the time "
            "of one beat from 0, in s"
        )
    backwards = np.maximum.accumulate(times) - times > TIME_JITTER * times[-1]
    if backwards.any():
        raise InputError(f"{path}: line {lines[backwards][0]:.0f}: time runs backwards")
    if (peak := np.abs(flows).max()) > MAX_INFLOW_M3_S:
        raise InputError(f"{path}: the flow reaches {peak:g} m3/s; is it in another unit?")
    order = np.argsort(times, kind="stable")
    return tuple(times[order].tolist()), tuple((flows[order] * units.M3).tolist())
