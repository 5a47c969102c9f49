"""A function with uncertain inputs, as a user describes it in a YAML file."""

import keyword
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from hemosim.errors import InputError
from hemosim.io.schema import Strict, validated
from hemosim.io.text import read_bytes
from hemosim.io.yaml_files import read_yaml
from uq.simulators.function import AXES, Function, Outputs

MAX_INPUTS, MAX_OUTPUTS, MAX_VALUES = 100, 50, 1_000_000
TAKEN = ("blocks", "input", "inputs", "sample", "seed")  # by the data set's own arrays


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


@dataclass(frozen=True)
class UncertainFunction:
    function: Function
    ranges: dict[str, tuple[float, float]]
    thresholds: dict[str, float] = field(default_factory=dict)

    def check_outputs(self, outputs: Outputs) -> None:
        """They become arrays of the data set, and so folders."""
        if (
            not 0 < len(outputs) <= MAX_OUTPUTS
            or sum(np.size(x) for x in outputs.values()) > MAX_VALUES
        ):
            raise InputError(
                f"function: {self.function} must return 1 to {MAX_OUTPUTS} outputs, with at most "
                f"{MAX_VALUES} numbers in all"
            )
        names = list(TAKEN)
        for name, values in outputs.items():
            endings = ["", *(f"_{axis}" for axis in AXES[np.ndim(values)])]
            own = [f"{name}{ending}".lower() for ending in endings]
            plain = re.fullmatch(r"[A-Za-z]\w{0,59}", name, re.ASCII)
            if not plain or set(own) & set(names):
                raise InputError(
                    f"function: {self.function} returns an output called {name!r}; use ASCII letters, "
                    f"digits and _, and none of {', '.join(names)}"
                )
            names += own
        for name in self.thresholds:
            if name not in outputs or np.ndim(outputs[name]) == 2:
                raise InputError(
                    f"thresholds.{name}: {self.function} returns no such number or series"
                )


def read(path: Path) -> UncertainFunction:
    """Imports nothing. A file name counts from the folder that `path` is in."""
    content = validated(_File, read_yaml(path), path)
    where, _, name = content.function.rpartition(":")
    place = path.parent / where if where.endswith(".py") else where
    if isinstance(place, Path):
        try:
            read_bytes(place)
        except InputError as error:
            raise InputError(f"{path}: function: {error}") from None
    function = Function(place, name.strip(), tuple(content.inputs))
    return UncertainFunction(function, content.inputs, content.thresholds)
