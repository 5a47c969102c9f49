"""Running a stage's tasks as a Dask graph, on whichever cluster was chosen.

A task commits its own result to disk and returns a small summary. So it is safe to run twice, no
task depends on another, and losing a worker or the driver loses only the tasks in flight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hemosim.errors import InputError
from workflows.artefacts import Artefact, Scratch
from workflows.clusters.pool import Job, Pool
from workflows.folder import Folder
from workflows.progress import Progress


@dataclass(frozen=True)
class Step:
    """Work that ends in an artefact.

    `task` takes the number of cores it may use and returns the summary, which has an `error` if
    nothing was committed. `size` is in the stage's unit; `scratch` reports part of it as done.
    """

    artefact: Artefact
    task: Callable[[int], dict[str, Any]]
    size: int = 1
    scratch: Scratch | None = None


def complete(
    folder: Folder,
    pool: Pool,
    stage: str,
    unit: str,
    steps: list[Step],
    gpu: bool = False,
    failed: int = 0,
    derived: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """The summary of every step, running those whose artefact is missing, damaged or out of date.

    `derived` are the files that the caller makes from the summaries. They are removed first, so that
    a run that is killed leaves no old figures behind.
    """
    summaries: list[Any] = [step.artefact.committed() for step in steps]
    left = [i for i, summary in enumerate(summaries) if summary is None]
    for index in left:
        steps[index].artefact.claim()
    folder.discard(*derived)
    for index in left:
        steps[index].artefact.discard_outdated()
    counted = {i: scratch.epochs() if (scratch := steps[i].scratch) else 0 for i in left}
    total = sum(step.size for step in steps)
    done = total - sum(steps[i].size - counted[i] for i in left)
    with Progress(folder, stage, unit, total + failed, done, failed) as progress:

        def tick() -> None:
            for i, before in counted.items():
                if (scratch := steps[i].scratch) and (now := scratch.epochs()) > before:
                    counted[i] = now
                    progress.advance(now - before)

        def finished(index: int, summary: dict[str, Any]) -> None:
            summaries[left[index]] = summary
            rest = steps[left[index]].size - counted.pop(left[index])
            progress.advance(*((0, rest) if "error" in summary else (rest, 0)))

        tasks = [partial(steps[i].task, pool.cores_each(len(left))) for i in left]
        pool.run(Job(tasks, progress, finished, tick, gpu))
    return summaries


def raise_errors(summaries: list[dict[str, Any]]) -> None:
    if errors := [summary["error"] for summary in summaries if "error" in summary]:
        raise InputError("\n".join(errors))
