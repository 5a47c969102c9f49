"""The kinds of value that settings take, with their limits."""

import math
import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from hemosim.io.schema import Strict

LAST_PORT = 65535  # of TCP


class Settings(Strict):
    """Hydra reads `account=123` as a number."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def absolute(value: Any) -> Path:
    if value is None or value == "":
        raise ValueError("needs a path")
    # Unlike Path.expanduser, this leaves an unknown ~name as it is.
    return Path(os.path.expanduser(str(value))).absolute()  # noqa: PTH111


def _exists(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _names_a_problem(path: Path) -> Path:
    file, _, _ = str(path).rpartition(":")
    _exists(Path(file) if file.endswith(".py") else path)
    return path


def walltime_seconds(walltime: str) -> int:
    """A time limit in any of sbatch's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    match = re.fullmatch(r"(?:(?P<days>\d+)-)?(?P<clock>\d+(?::\d+){0,2})", walltime)
    if not match:
        raise ValueError(f"{walltime} is not a time limit like 01:30:00")
    parts = [int(part) for part in match["clock"].split(":")]
    units = (3600, 60, 1) if match["days"] or len(parts) == 3 else (60, 1)
    total = 86400 * int(match["days"] or 0)
    total += sum(part * unit for part, unit in zip(parts, units, strict=False))
    if total == 0:
        raise ValueError("the time limit must be above 0")
    return total


def _walltime(text: str) -> str:
    walltime_seconds(text)
    return text


def mebibytes(memory: str) -> int:
    """A size as sbatch reads it: K, M, G and T are powers of 1024, with or without a B."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])I?B?", memory.upper())
    if not match:
        raise ValueError(f"{memory} is not a size like 4G or 500M; null asks for none")
    return math.ceil(float(match[1]) * 1024.0 ** ("KMGT".index(match[2]) - 1))


def _memory(text: str) -> str:
    mebibytes(text)
    return text


def port_range(ports: str) -> range:
    """One port, or FIRST:LAST as Dask writes a range."""
    match = re.fullmatch(r"([0-9]+)(?::([0-9]+))?", ports)
    found = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not (found and found[0] > 0 and found[-1] <= LAST_PORT):
        raise ValueError(f"{ports} is not a port like 8786, or a range like 9000:9100")
    return found


def _ports(text: str) -> str:
    found = port_range(text)
    return text if len(found) > 1 else str(found[0])  # Dask refuses a range of one


def _splits_into_words(option: str) -> str:
    shlex.split(option, comments=True)  # an open quote raises ValueError
    return option


AbsolutePath = Annotated[Path, BeforeValidator(absolute)]
ExistingPath = Annotated[AbsolutePath, AfterValidator(_exists)]
ProblemPath = Annotated[AbsolutePath, AfterValidator(_names_a_problem)]  # or FILE.py:NAME
Word = Annotated[str, Field(pattern=r"^[\w.,:+@/=-]+$")]  # safe in a job script as it stands
Host = Annotated[str, Field(pattern=r"^([A-Za-z0-9._-]|\{node\})+$")]
Port = Annotated[int, Field(ge=0, le=LAST_PORT)]
Ports = Annotated[str, AfterValidator(_ports)]
SbatchOption = Annotated[str, Field(pattern=r"^-[^\n\r]*$"), AfterValidator(_splits_into_words)]
Memory = Annotated[str, AfterValidator(_memory)]
Walltime = Annotated[str, AfterValidator(_walltime)]

# The upper limits are far above real use. They refuse a slip before it fills memory or a queue.
Workers = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=100)]
Width = Annotated[int, Field(ge=1, le=8192)]
Batch = Annotated[int, Field(ge=2)]  # batch normalisation needs two rows
VoxelMm = Annotated[float, Field(ge=0.05, le=5)]
