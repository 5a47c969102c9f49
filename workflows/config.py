"""The typed schema of each command's settings. Defaults are in conf/."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hemosim.files import Strict


def absolute(value: Any) -> Path:
    if value is None or value == "":
        raise ValueError("needs a path")
    return Path(os.path.expanduser(str(value))).absolute()  # noqa: PTH111, as it leaves an unknown ~name


def _exists(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _power_of_two(value: int) -> int:
    if value & (value - 1):
        raise ValueError(f"{value} is not a power of two")
    return value


def seconds(walltime: str) -> int:
    """A time limit in any of sbatch's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", walltime)
    if not match:
        raise ValueError(f"{walltime} is not a time limit like 01:30:00")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    total = 86400 * int(match[1] or 0) + sum(
        part * unit for part, unit in zip(parts, units, strict=False)
    )
    if total == 0:
        raise ValueError("the time limit must be above 0")
    return total


def _walltime(text: str) -> str:
    seconds(text)
    return text


Place = Annotated[Path, BeforeValidator(absolute)]
Existing = Annotated[Place, AfterValidator(_exists)]
Word = Annotated[str, Field(pattern=r"^[\w.,:+@/=-]+$")]  # safe in a job script as it stands
Memory = Annotated[str, Field(pattern=r"^(?i)\d+(\.\d+)? ?[KMGT]i?B?$")]
Walltime = Annotated[str, AfterValidator(_walltime)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Scheme = Literal["implicit", "lax_wendroff"]
Workers = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=100)]
Width = Annotated[int, Field(ge=1, le=8192)]
Voxel = Annotated[float, Field(ge=0.05, le=5)]
Numbering = Literal["topcow", "topcow_13", "topbrain_ct", "topbrain_mr", "topaneu"]
Batch = Annotated[int, Field(ge=2)]


class Settings(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Local(Settings):
    kind: Literal["threads", "processes"]
    workers: Workers | None
    trials_per_gpu: PositiveInt


class Scheduler(Settings):
    kind: Literal["scheduler"]
    address: str
    tls_ca_file: Existing | None
    tls_cert: Existing | None
    tls_key: Existing | None
    patience_s: PositiveFloat


class Slurm(Settings):
    kind: Literal["slurm"]
    site: Existing | None
    workers: Workers
    cores: PositiveInt
    memory: Memory
    walltime: Walltime
    lifetime_s: PositiveFloat | None
    account: Word | None
    partition: Word | None
    interface: Word | None
    modules: list[Word]
    prologue: list[str]
    sbatch_options: list[Annotated[str, Field(pattern=r"^-[^\n\r]*$")]]
    gpu_partition: Word | None
    gpu_gres: Word | None
    gpu_workers: Workers
    gpu_memory: Memory
    trials_per_gpu: PositiveInt
    driver_walltime: Walltime
    driver_memory: Memory
    poll_s: PositiveFloat


class Command(Settings):
    out: Place

    @property
    def confidential(self) -> bool:
        """Whether the results are about patients, so that a new `out` is closed to other users."""
        return isinstance(self, Assess | Measure | Explain | Segment) or bool(
            isinstance(self, Simulate) and self.patient
        )


class Clustered(Command):
    cluster: Annotated[Local | Scheduler | Slurm, Field(discriminator="kind")]


class Stage(Clustered):
    seed: Seed


class Campaign(Stage):
    samples: Annotated[int, Field(ge=1, le=10**10)]
    dry_run: bool


class Restenosis(Campaign):
    samples: Annotated[int, Field(ge=1, le=10**6)]
    scenario: Literal[1, 2]


class Study(Campaign):
    samples: Annotated[int, Field(ge=1, le=10**7)]
    simulator: Existing


class Generate(Campaign):
    design: Literal["clinical", "paper"]
    scheme: Scheme
    network: Existing | None
    block_size: Annotated[int, Field(ge=1, le=2**20)] | None


class Surrogate(Settings):
    kind: Literal["guided", "paper"]
    depth: Depth
    width: Width
    batch: Batch
    learning_rate: PositiveFloat
    epochs: PositiveInt


class NoSearch(Settings):
    kind: Literal["none"]


class Search(Settings):
    kind: Literal["grid", "halving"]
    depth: Annotated[list[Depth], Field(min_length=1)] | None
    width: Annotated[list[Width], Field(min_length=1)] | None
    batch: Annotated[list[Batch], Field(min_length=1)] | None
    learning_rate: Annotated[list[PositiveFloat], Field(min_length=1)] | None
    epochs: PositiveInt | None
    samples: Batch | None


class Train(Stage):
    data: Existing | None
    surrogate: Surrogate
    search: Annotated[NoSearch | Search, Field(discriminator="kind")]
    sizes: list[Batch]


class Sobol(Settings):
    samples: Annotated[int, Field(ge=16, le=2**17), AfterValidator(_power_of_two)] | None
    resamples: Annotated[int, Field(ge=10, le=100_000)]
    floor: PositiveFloat


class WhatIf(Settings):
    residual_percent: list[Annotated[float, Field(gt=0, lt=100)]]
    pressure_change_mmhg: list[Annotated[float, Field(ge=-60, le=80)]]


class Assess(Stage):
    patient: Existing | None
    model: str | None
    network: Existing | None
    draws: Annotated[int, Field(ge=32, le=2_000_000)]
    sampler: Literal["sobol", "random", "paper"]
    distribution: Literal["uniform", "normal", "lognormal"]
    shared_bias: Annotated[float, Field(ge=0, le=1)]
    save_draws: bool
    sobol: Sobol
    what_if: WhatIf


class Run(Generate, Train, Assess):
    @model_validator(mode="after")
    def _uses_its_own(self) -> Any:
        if self.data or self.model:
            raise ValueError(
                "run makes its own data and model; use `train data=` or `assess model=`"
            )
        return self


class Simulate(Command):
    network: Existing | None
    patient: Existing | None
    data: Existing | None
    sample: NonNegativeInt | None
    attempt: NonNegativeInt | None
    scheme: Scheme
    steps: Annotated[int, Field(ge=16, le=10**7)] | None
    cell_ms: PositiveFloat | None

    @model_validator(mode="after")
    def _one_subject(self) -> Any:
        if (self.data is None) != (self.sample is None) or (
            self.attempt is not None and not self.data
        ):
            raise ValueError("a replay needs both data= and sample=")
        if self.data and (self.patient or self.network):
            raise ValueError(
                "a replay takes its inputs and network from data=; drop patient= and network="
            )
        return self


class Measure(Clustered):
    labels: Existing | None
    perfusion: Existing | None
    groups: Existing | None
    voxel_mm: Voxel | None
    numbering: Numbering | None

    @model_validator(mode="after")
    def _one_kind(self) -> Any:
        if bool(self.labels) == bool(self.perfusion):
            raise ValueError("give labels= or perfusion=")
        if self.numbering and self.perfusion:
            raise ValueError("numbering: applies to labels=, not to perfusion=")
        return self


class Explain(Stage):
    table: Existing
    target: str
    positive: Annotated[
        str | None, BeforeValidator(lambda value: None if value is None else str(value))
    ]
    ignore: list[str]
    categorical: list[str]
    patient_column: str | None
    models: Annotated[
        list[Literal["logistic", "svm", "forest", "xgboost", "mlp", "bart"]], Field(min_length=1)
    ]
    repeats: Annotated[int, Field(ge=1, le=10_000)]
    folds: Annotated[int, Field(ge=2, le=100)]
    feature_sets: dict[str, Annotated[list[str], Field(min_length=1)]]


class Segment(Stage):
    image: Existing | None
    model: Existing | None
    train: Existing | None
    test: list[str]
    architecture: Literal["multitask", "unet"]
    window: tuple[float, float]
    voxel_mm: Voxel | None
    numbering: Numbering | None
    width: Annotated[int, Field(ge=2, le=256)]
    patch: Annotated[int, Field(ge=32, le=1024, multiple_of=16)]
    batch: Batch
    learning_rate: PositiveFloat
    epochs: PositiveInt | None

    @model_validator(mode="after")
    def _has_work(self) -> Any:
        if bool(self.train) == bool(self.model) or (self.model and not self.image):
            raise ValueError("give train=DIR, or image=FILE with model=DIR; no weights are shipped")
        if self.numbering and not self.train:
            raise ValueError("numbering: applies to train=; a model keeps that of its training")
        if self.window[0] >= self.window[1]:
            raise ValueError("window: must start with its lower end")
        return self


SCHEMAS: dict[str, type[Command]] = {
    "run": Run,
    "simulate": Simulate,
    "generate": Generate,
    "train": Train,
    "assess": Assess,
    "measure": Measure,
    "segment": Segment,
    "explain": Explain,
    "restenosis": Restenosis,
    "study": Study,
    "template": Command,
    "status": Command,
}
