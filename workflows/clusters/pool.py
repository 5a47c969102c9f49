"""What every cluster offers: running a stage's tasks as a Dask graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import dask

from workflows.progress import Progress

TICK_SECONDS = 0.25  # how often the driver looks at its tasks and workers


@dataclass(frozen=True)
class Job:
    """The tasks of a stage that are left to do.

    finished  hears of each task's index and summary, in the driver
    tick      is called now and then, for progress made inside long tasks
    gpu       whether the tasks should go to GPUs, where there are any
    """

    tasks: Sequence[Callable[[], Any]]
    progress: Progress
    finished: Callable[[int, Any], None]
    tick: Callable[[], None] = lambda: None
    gpu: bool = False


class Pool(Protocol):
    def run(self, job: Job) -> None: ...

    def cores_each(self, tasks: int) -> int:
        """The cores that each task may use when there are this many."""


def graph(job: Job) -> list[Any]:
    """A node for each task. Dask need not search a task's arguments for other nodes."""
    return [dask.delayed(task, pure=False, traverse=False)() for task in job.tasks]
