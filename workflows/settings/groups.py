"""Hydra's groups: `cluster`, `surrogate` and `search`. An option's name is its `kind`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from hemosim.io.schema import key
from workflows.settings.values import (
    Batch,
    Depth,
    ExistingPath,
    Host,
    Memory,
    Port,
    Ports,
    SbatchOption,
    Settings,
    Walltime,
    Width,
    Word,
    Workers,
)

TRIALS_PER_GPU = 4  # our networks are small, and one alone leaves a GPU mostly idle
WEEK_SECONDS = 7 * 24 * 3600
_DASHBOARD = "serve Dask's dashboard on this port of loopback; 0 takes any"


class LocalSettings(Settings):
    workers: Workers | None = key(None, "by default, one for each core")
    trials_per_gpu: PositiveInt = TRIALS_PER_GPU


class ThreadSettings(LocalSettings):
    kind: Literal["threads"] = "threads"


class ProcessSettings(LocalSettings):
    kind: Literal["processes"] = "processes"
    dashboard_port: Port | None = key(None, _DASHBOARD)


class SchedulerSettings(Settings):
    """A Dask scheduler that already runs. Its workers need hemosim and must see `out`."""

    kind: Literal["scheduler"] = "scheduler"
    address: str = key(None, "like tls://node:8786")
    tls_ca_file: ExistingPath | None = None
    tls_cert: ExistingPath | None = None
    tls_key: ExistingPath | None = None
    patience_s: PositiveFloat = key(60, "give up after this long with no workers")


class SlurmSettings(Settings):
    kind: Literal["slurm"] = "slurm"
    site: ExistingPath | None = key(
        None, "a YAML file with any of the keys below; the command line overrides it"
    )
    workers: Workers = key(2, "the most worker jobs at once")
    cores: PositiveInt = key(1, "tasks at once in each")
    memory: Memory | None = key("4GB", "of each; null where a site forbids --mem")
    walltime: Walltime = "01:00:00"
    lifetime_s: PositiveFloat | None = key(
        None, "a worker retires after this; by default 90 % of the walltime"
    )
    account: Word | None = None
    partition: Word | None = None
    interface: Word | None = key(
        "${oc.env:HEMOSIM_INTERFACE,null}", "the network that scheduler and workers use, like ib0"
    )
    scheduler_host: Host | None = key(
        None, "the name by which workers reach the driver; {node} stands for its node's"
    )
    scheduler_ports: Ports | None = key(None, "like 8786 or 9000:9100; by default any")
    worker_ports: Ports | None = key(None, "likewise, on which the scheduler reaches workers")
    modules: list[Word] = []
    prologue: list[str] = key([], "shell lines, run before a worker or driver starts")
    sbatch_options: list[SbatchOption] = key([], "like --qos=long")
    gpu_partition: Word | None = key(None, "training and search go here")
    gpu_gres: Word | None = "gpu:1"
    gpu_workers: Workers = 1
    gpu_memory: Memory | None = "8GB"
    gpu_walltime: Walltime | None = key(None, "this and the next three: by default as for CPUs")
    gpu_account: Word | None = None
    gpu_interface: Word | None = None
    gpu_sbatch_options: list[SbatchOption] | None = None
    trials_per_gpu: PositiveInt = TRIALS_PER_GPU
    driver_walltime: Walltime = "04:00:00"
    driver_memory: Memory | None = "4GB"
    driver_partition: Word | None = key(None, "this and the next three: by default as for CPUs")
    driver_account: Word | None = None
    driver_interface: Word | None = None
    driver_sbatch_options: list[SbatchOption] | None = None
    poll_s: PositiveFloat = key(5, "how often squeue is asked")
    patience_s: PositiveFloat = key(WEEK_SECONDS, "give up after this long with no workers")
    dashboard_port: Port | None = key(None, _DASHBOARD)


class RecipeSettings(Settings):
    depth: Depth | None = key(None, "hidden layers; the defaults suit the kind and the data set")
    width: Width | None = None
    batch: Batch | None = None
    learning_rate: PositiveFloat | None = None
    epochs: PositiveInt | None = None
    optimiser: Literal["soap", "adam"] = key(
        "soap", "or adam, with which surrogate=paper trains as in Yuhn et al. (2022)"
    )


class AutoSettings(RecipeSettings):
    """`guided` for the cerebral model, `kernel` for a problem with waves, and else `mlp`."""

    kind: Literal["auto"] = "auto"


class GuidedSettings(RecipeSettings):
    kind: Literal["guided"] = "guided"


class PaperSettings(RecipeSettings):
    kind: Literal["paper"] = "paper"


class MlpSettings(RecipeSettings):
    kind: Literal["mlp"] = "mlp"


class KernelSettings(RecipeSettings):
    kind: Literal["kernel"] = "kernel"


class NoSearchSettings(Settings):
    kind: Literal["none"] = "none"


class SearchSettings(Settings):
    """Every combination of the lists. The best is then trained on the full budget."""

    depth: Annotated[list[Depth], Field(min_length=1)] | None = key(
        None, "by default four values of each, to suit the surrogate"
    )
    width: Annotated[list[Width], Field(min_length=1)] | None = None
    batch: Annotated[list[Batch], Field(min_length=1)] | None = None
    learning_rate: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    epochs: PositiveInt | None = key(None, "of a trial; by default surrogate.epochs")
    samples: Batch | None = key(None, "training samples of a trial; by default all")


class GridSettings(SearchSettings):
    kind: Literal["grid"] = "grid"


class HalvingSettings(SearchSettings):
    kind: Literal["halving"] = "halving"


_BY_KIND = Field(discriminator="kind")
ClusterGroup = Annotated[
    ThreadSettings | ProcessSettings | SlurmSettings | SchedulerSettings, _BY_KIND
]
SurrogateGroup = Annotated[
    AutoSettings | GuidedSettings | PaperSettings | MlpSettings | KernelSettings, _BY_KIND
]
SearchGroup = Annotated[NoSearchSettings | HalvingSettings | GridSettings, _BY_KIND]
