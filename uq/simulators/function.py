"""Loading a simulator's Python function, and the outcome of one call to it.

A process that has crashed is replaced by one that imports this file, so it imports little.
"""

import hashlib
import importlib.util
import inspect
import math
import os
import subprocess
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from hemosim.errors import HemosimError, InputError, Rejected

if TYPE_CHECKING:
    import numpy as np

UNNAMED = "value"  # the output of a function that returns no dict
# By an output's number of dimensions. In the data set they are called NAME_step, and so on.
AXES = {0: [], 1: ["step"], 2: ["row", "column"]}
REASON_LENGTH = 400  # room for a path and a message, in a cell that can still be read

Value: TypeAlias = "float | bool | np.ndarray"
Outputs = dict[str, Value]


@dataclass(frozen=True)
class Unusable:
    """A run without a result. The function rejected it on purpose, unless it `failed`."""

    reason: str
    failed: bool = False


Outcome = Outputs | Unusable
NOT_FINITE = Unusable("not_finite")


@dataclass(frozen=True)
class Function:
    """`place` is a file or a module. `fixed` are further arguments, the same for every run.

    With a `checksum`, no other version of that file or module is loaded. With `batch`, it takes an
    array for each input, and answers for all those runs at once. With `folder`, each call starts in a
    new folder, which is empty or a copy of this one. `time_limit_s` is that of each call.
    """

    place: Path | str
    name: str
    inputs: tuple[str, ...]
    fixed: dict[str, float] = field(default_factory=dict)
    checksum: str | None = None
    batch: bool = False
    folder: Path | bool = False
    time_limit_s: float | None = None

    def __str__(self) -> str:
        return f"{self.place}:{self.name}"


class LoadedFunction:
    """A function in this process, with arguments that fit its inputs."""

    def __init__(self, function: Function) -> None:
        self.function = function
        try:
            module = _import(function.place)
            self.target = getattr(module, function.name)
        except (Exception, SystemExit) as error:
            cause = _cause(error, str(function.place))
            raise HemosimError(f"function: {function} could not be loaded: {cause}") from None
        self.file = getattr(module, "__file__", None)
        self.checksum = _checksum(self.file)
        if function.checksum not in (None, self.checksum):
            raise InputError(
                f"function: {function.place} has changed while the study ran; run it again"
            )
        try:
            signature = inspect.signature(self.target)
            self.seeded = "seed" in signature.parameters
            signature.bind(**self._arguments([0.0] * len(function.inputs), 0))
        except (TypeError, ValueError) as error:
            raise InputError(f"inputs: do not fit the arguments of {function}: {error}") from None

    def _arguments(self, inputs: Sequence[object], seed: object) -> dict[str, object]:
        arguments: dict[str, object] = dict(zip(self.function.inputs, inputs, strict=True))
        arguments |= self.function.fixed
        return arguments | {"seed": seed} if self.seeded else arguments

    def call(self, inputs: Sequence[object], seed: object) -> dict[str, object] | Unusable:
        """What the function returns, by name and unchecked."""
        try:
            returned = self.target(**self._arguments(inputs, seed))
        except Rejected as rejection:
            return Unusable(_one_line(str(rejection)) or "rejected")
        except (Exception, SystemExit) as error:
            return Unusable(_cause(error, self.file), failed=True)
        named = returned if isinstance(returned, Mapping) else {UNNAMED: returned}
        return {str(name): value for name, value in named.items()}

    def run(self, inputs: Sequence[float], seed: int) -> Outcome:
        returned = self.call(inputs, seed)
        if isinstance(returned, Unusable):
            return returned
        outputs = {name: self._numeric(name, value) for name, value in returned.items()}
        return outputs if all(map(_is_finite, outputs.values())) else NOT_FINITE

    def _numeric(self, name: str, value: object) -> Value:
        if isinstance(value, float):
            return float(value)
        values = as_numbers(value)
        if values is None or values.ndim not in AXES:
            raise InputError(
                f"function: {self.function} must return a number, or a dict of numbers, series "
                f"and maps; {name} is {str(value)[:40]!r}"
            )
        if values.ndim:
            return values
        return bool(values) if values.dtype == bool else float(values)


def as_numbers(value: object) -> "np.ndarray | None":
    """None unless it makes an array of at least one number."""
    import numpy as np  # only now, so that a function of plain floats never waits for it

    try:
        values = np.array(value)
    except (ValueError, TypeError, RuntimeError):  # such as rows of unequal length
        return None
    is_numeric = values.dtype.kind in "biuf"  # boolean, integer, unsigned or float
    return values if is_numeric and values.size else None


def _is_finite(value: Value) -> bool:
    if isinstance(value, float | bool):
        return math.isfinite(value)
    import numpy as np

    return bool(np.isfinite(value).all())


def _checksum(file: Path | str | None) -> str:
    content = Path(file).read_bytes() if file else b""  # a built-in module has no file
    return hashlib.sha256(content).hexdigest()[:16]


def _import(place: Path | str) -> ModuleType:
    if isinstance(place, str):
        return importlib.import_module(place)
    sys.dont_write_bytecode = True  # a run leaves nothing in the user's folder
    sys.path.append(str(place.parent))  # so that it can import the files beside it
    # Under a name of its own, so that a file called random.py takes no module's place.
    name = f"hemosim_simulator_{_checksum(place)}"
    spec = importlib.util.spec_from_file_location(name, place)
    assert spec and spec.loader  # which a .py file always has
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def _cause(error: BaseException, file: str | None) -> str:
    """The exception, after the last line of the user's file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own_frames = [frame for frame in frames if frame.filename == file]
    line = ""
    if own_frames:
        last = own_frames[-1]
        line = f"{Path(last.filename).name}:{last.lineno}: "
    return _one_line(f"{line}{type(error).__name__}: {_message(error)}")


def _message(error: BaseException) -> str:
    """A program's arguments differ in every run, and what it said last tells more."""
    if not isinstance(error, subprocess.CalledProcessError):
        return str(error)
    is_list = isinstance(error.cmd, list | tuple)
    program = Path(os.fsdecode(error.cmd[0])).name if is_list else "the command"
    said = error.stderr or ""
    text = said.decode(errors="replace") if isinstance(said, bytes) else said
    last_line = text.strip().splitlines()[-1:]
    return ": ".join([f"{program} ended with status {error.returncode}", *last_line])


def _one_line(text: str) -> str:
    """Text that can be printed and stored as UTF-8, whatever a program wrote into it."""
    line = " ".join(text.split())
    printable = line.encode(errors="backslashreplace").decode()
    return printable[:REASON_LENGTH]
