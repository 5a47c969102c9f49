"""A function with uncertain inputs, as a user describes it in a YAML file."""

import keyword
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, PlainValidator, TypeAdapter

from hemosim.distribution_spec import DistributionSpec
from hemosim.distributions import Distribution
from hemosim.errors import InputError
from hemosim.io.schema import Strict, validated
from hemosim.io.text import read_bytes
from hemosim.io.yaml_files import read_yaml
from uq.simulators.function import AXES, Function, Outputs

# Chosen, so that a slip ends in a message rather than a full disk.
MAX_INPUTS = 100
MAX_OUTPUTS = 50
MAX_VALUES = 1_000_000  # in all the outputs of one run
MAX_SECONDS = 1e7  # of one run; chosen, beyond any job's walltime

TAKEN = ("blocks", "input", "inputs", "sample", "seed")  # by the data set's own arrays
_PLAIN_NAME = re.compile(r"[A-Za-z]\w{0,59}", re.ASCII)  # that any file system takes


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    low, high = ends
    if not 0 < high - low < np.inf:
        raise ValueError(f"expected [lowest, highest], not {list(ends)}")
    return ends


def _distribution(given: object) -> DistributionSpec:
    """`[low, high]` is short for `uniform: [low, high]`."""
    if isinstance(given, list):
        ends = TypeAdapter(tuple[float, float]).validate_python(given)
        return DistributionSpec(uniform=_rising(ends))
    spec = DistributionSpec.model_validate(given) if isinstance(given, dict) else None
    if spec is None or spec.ends is None:
        raise ValueError(
            "expected [lowest, highest], or one of uniform, normal, lognormal and fixed, "
            f"not {str(given)[:40]!r}"
        )
    if distribution := spec.distribution():
        with np.errstate(all="ignore"):
            extremes = distribution.quantile(np.array([0.0, 1.0]))
        if not np.isfinite(extremes).all():
            raise ValueError("is so wide that its values overflow")
    return spec


def _some_vary(inputs: dict[str, DistributionSpec]) -> dict[str, DistributionSpec]:
    if all(spec.fixed is not None for spec in inputs.values()):
        raise ValueError("all are fixed, and a study needs at least one with a distribution")
    return inputs


def _argument(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name) or name == "seed":
        raise ValueError("must be the name of an argument of the function, other than seed")
    return name


def _reference(text: str) -> str:
    place, _, name = text.rpartition(":")
    if not (place and name.strip().isidentifier()):
        raise ValueError(f"expected FILE.py:FUNCTION or MODULE:FUNCTION, not {text!r}")
    return text


_Argument = Annotated[str, AfterValidator(_argument)]
_Input = Annotated[DistributionSpec, PlainValidator(_distribution)]


class _File(Strict):
    function: Annotated[str, AfterValidator(_reference)]
    inputs: Annotated[
        dict[_Argument, _Input],
        Field(min_length=1, max_length=MAX_INPUTS),
        AfterValidator(_some_vary),
    ]
    thresholds: dict[str, float] = {}
    batch: bool = False
    folder: Annotated[bool | str, Field(union_mode="left_to_right")] = False
    time_limit_s: Annotated[float, Field(gt=0, le=MAX_SECONDS)] | None = None


@dataclass(frozen=True)
class UncertainFunction:
    """`inputs` are those that vary. `thresholds` are limits on outputs, for a probability."""

    function: Function
    inputs: dict[str, Distribution]
    thresholds: dict[str, float] = field(default_factory=dict)

    def check_outputs(self, outputs: Outputs) -> None:
        """They become arrays of the data set, and so folders."""
        numbers = sum(np.size(values) for values in outputs.values())
        if not 0 < len(outputs) <= MAX_OUTPUTS or numbers > MAX_VALUES:
            raise InputError(
                f"function: {self.function} must return 1 to {MAX_OUTPUTS} outputs, "
                f"with at most {MAX_VALUES} numbers in all"
            )
        taken = list(TAKEN)
        for name, values in outputs.items():
            axes = [f"{name}_{axis}" for axis in AXES[np.ndim(values)]]
            # Some file systems do not tell letter case apart.
            folders = [array.lower() for array in (name, *axes)]
            if not _PLAIN_NAME.fullmatch(name) or set(folders) & set(taken):
                raise InputError(
                    f"function: {self.function} returns an output called {name!r}; "
                    f"use ASCII letters, digits and _, and none of {', '.join(taken)}"
                )
            taken += folders
        for name in self.thresholds:
            if name not in outputs or np.ndim(outputs[name]) == 2:
                raise InputError(
                    f"thresholds.{name}: {self.function} returns no such number or series"
                )


def _template(path: Path, folder: bool | str) -> Path | bool:
    if isinstance(folder, bool):
        return folder
    template = (path.parent / folder).resolve()
    if not (folder and template.is_dir()):
        raise InputError(f"{path}: folder: expected true, or a folder to copy; {folder!r} is none")
    return template


def read(path: Path | str) -> UncertainFunction:
    """Imports nothing. A file name counts from the folder that `path` is in."""
    path = Path(path)
    content = validated(_File, read_yaml(path), path)
    where, _, name = content.function.rpartition(":")
    place = path.parent / where if where.endswith(".py") else where
    if isinstance(place, Path):
        try:
            read_bytes(place)
        except InputError as error:
            raise InputError(f"{path}: function: {error}") from None
    specs = content.inputs
    varied = {key: drawn for key, spec in specs.items() if (drawn := spec.distribution())}
    fixed = {key: spec.fixed for key, spec in specs.items() if spec.fixed is not None}
    function = Function(
        place,
        name.strip(),
        tuple(varied),
        fixed,
        batch=content.batch,
        folder=_template(path, content.folder),
        time_limit_s=content.time_limit_s,
    )
    return UncertainFunction(function, varied, content.thresholds)
