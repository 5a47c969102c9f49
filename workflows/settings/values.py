"""The kinds of value that settings take, with their limits."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from hemosim.io.schema import Strict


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


AbsolutePath = Annotated[Path, BeforeValidator(absolute)]
ExistingPath = Annotated[AbsolutePath, AfterValidator(_exists)]
ProblemPath = Annotated[AbsolutePath, AfterValidator(_names_a_problem)]  # or FILE.py:NAME
Word = Annotated[str, Field(pattern=r"^[\w.,:+@/=-]+$")]  # safe in a job script as it stands
Memory = Annotated[str, Field(pattern=r"^(?i)\d+(\.\d+)? ?[KMGT]i?B?$")]
Walltime = Annotated[str, AfterValidator(_walltime)]

# The upper limits are far above real use. They refuse a slip before it fills memory or a queue.
Workers = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=100)]
Width = Annotated[int, Field(ge=1, le=8192)]
Batch = Annotated[int, Field(ge=2)]  # batch normalisation needs two rows
VoxelMm = Annotated[float, Field(ge=0.05, le=5)]
