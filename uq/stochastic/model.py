"""A Python function with uncertain inputs, as a user names it in a file, and one run of it."""

import hashlib
import importlib.util
import inspect
import keyword
import re
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from hemosim.errors import HemosimError, InputError, Rejected
from hemosim.files import Strict, read_bytes, read_yaml, validated

MAX_INPUTS, MAX_OUTPUTS, MAX_VALUES = 100, 50, 1_000_000
UNNAMED = "value"
AXES = {0: [], 1: ["step"], 2: ["row", "column"]}  # an output's are called NAME_step, and so on
TAKEN = ("blocks", "input", "inputs", "sample", "seed")  # by the data set's own arrays
_loading = threading.Lock()

Outputs = dict[str, NDArray[Any]]


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] < np.inf:
        raise ValueError(f"expected [lowest, highest], not {list(ends)}")
    return ends


def _argument(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name) or name == "seed":
        raise ValueError("must be the name of an argument of the function, other than seed")
    return name


def _reference(text: str) -> str:
    place, _, name = text.rpartition(":")
    if not (place and name.strip().isidentifier()):
        raise ValueError(f"expected FILE.py:FUNCTION or MODULE:FUNCTION, not {text!r}")
    return text


class _File(Strict):
    function: Annotated[str, AfterValidator(_reference)]
    inputs: Annotated[
        dict[
            Annotated[str, AfterValidator(_argument)],
            Annotated[tuple[float, float], AfterValidator(_rising)],
        ],
        Field(min_length=1, max_length=MAX_INPUTS),
    ]
    thresholds: dict[str, float] = {}


def _checksum(file: Path | str | None) -> str:
    return hashlib.sha256(read_bytes(Path(file)) if file else b"").hexdigest()[:16]


def _module_at(file: Path) -> ModuleType:
    sys.dont_write_bytecode = True  # a run leaves nothing in the user's folder
    sys.path.append(str(file.parent))
    # Under a name of its own, so that a file called random.py takes no module's place.
    name = f"hemosim_simulator_{_checksum(file)}"
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _imported(place: Path | str, expected: str | None) -> tuple[ModuleType, str]:
    """The module and its checksum. A worker that outlives an edit loads the file again."""
    module = _module_at(place) if isinstance(place, Path) else importlib.import_module(place)
    return module, _checksum(module.__file__)


@dataclass(frozen=True)
class Model:
    """`place` is a file or a module. `fixed` are further arguments, the same for every run."""

    place: Path | str
    name: str
    ranges: dict[str, tuple[float, float]]
    thresholds: dict[str, float] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
    checksum: str | None = None

    def __str__(self) -> str:
        return f"{self.place}:{self.name}"

    def _failure(self, doing: str, error: BaseException) -> HemosimError:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == str(self.place)] or frames[-1:]
        line = "" if own[-1].filename == __file__ else f" at {own[-1].filename}:{own[-1].lineno}"
        return HemosimError(f"function: {self} {doing}{line}: {type(error).__name__}: {error}")

    def _loaded(self) -> tuple[Callable[..., Any], str]:
        try:
            with _loading:
                module, checksum = _imported(self.place, self.checksum)
            return getattr(module, self.name), checksum
        except (Exception, SystemExit) as error:
            raise self._failure("could not be loaded", error) from None

    def pinned(self) -> "Model":
        """Tied to the file or module as it is now. What that imports is not looked at."""
        checksum = _checksum(self.place) if isinstance(self.place, Path) else self._loaded()[1]
        return replace(self, checksum=checksum)

    def runner(self) -> Callable[[NDArray[Any], int], Outputs]:
        """A run from its inputs and seed. It raises Rejected if it is to be drawn again."""
        function, checksum = self._loaded()
        if self.checksum not in (None, checksum):
            raise InputError(f"function: {self.place} has changed since this study was begun")
        try:
            signature = inspect.signature(function)
            seeded = "seed" in signature.parameters
            signature.bind(**self.ranges, **self.fixed, **({"seed": 0} if seeded else {}))
        except (TypeError, ValueError) as error:
            raise InputError(f"inputs: do not fit the arguments of {self}: {error}") from None

        def run(inputs: NDArray[Any], seed: int) -> Outputs:
            arguments = dict(zip(self.ranges, inputs.tolist(), strict=True))
            arguments |= {"seed": int(seed)} if seeded else {}
            try:
                returned = function(**arguments, **self.fixed)
            except Rejected:
                raise
            except (Exception, SystemExit) as error:
                raise self._failure(f"failed with {arguments}", error) from None
            return self._outputs(returned)

        return run

    def _outputs(self, returned: Any) -> Outputs:
        outputs = {}
        for name, value in (
            returned if isinstance(returned, Mapping) else {UNNAMED: returned}
        ).items():
            try:
                outputs[name] = values = np.array(value)
            except ValueError:  # rows of unequal length
                values = np.array(None)
            if values.dtype.kind not in "biuf" or values.ndim not in AXES or values.size == 0:
                raise InputError(
                    f"function: {self} must return a number, or a dict of numbers, series and "
                    f"maps; {name} is {str(value)[:40]!r}"
                )
        if not all(np.isfinite(values).all() for values in outputs.values()):
            raise Rejected("not_finite")
        return outputs

    def check_outputs(self, outputs: Outputs) -> None:
        """They become arrays of the data set, and so folders."""
        if (
            not 0 < len(outputs) <= MAX_OUTPUTS
            or sum(x.size for x in outputs.values()) > MAX_VALUES
        ):
            raise InputError(
                f"function: {self} must return 1 to {MAX_OUTPUTS} outputs, with at most "
                f"{MAX_VALUES} numbers in all"
            )
        names = list(TAKEN)
        for name, values in outputs.items():
            own = [f"{name}{end}".lower() for end in ["", *(f"_{a}" for a in AXES[values.ndim])]]
            plain = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,59}", name, re.ASCII)
            if not plain or set(own) & set(names):
                raise InputError(
                    f"function: {self} returns an output called {name!r}; use ASCII letters, "
                    f"digits and _, and none of {', '.join(names)}"
                )
            names += own
        for name in self.thresholds:
            if name not in outputs or outputs[name].ndim == 2:
                raise InputError(f"thresholds.{name}: {self} returns no such number or series")


def read(path: Path) -> Model:
    """Imports nothing. A file name counts from the folder that `path` is in."""
    content = validated(_File, read_yaml(path), path)
    where, _, name = content.function.rpartition(":")
    place = path.parent / where if where.endswith(".py") else where
    if isinstance(place, Path):
        try:
            read_bytes(place)
        except InputError as error:
            raise InputError(f"{path}: function: {error}") from None
    return Model(place, name.strip(), content.inputs, content.thresholds)
