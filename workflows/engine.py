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

Summary = dict[str, Any]  # a small JSON object, kept in the receipt


@dataclass(frozen=True)
class Step:
    """Work that ends in an artefact.

    `task` takes the number of cores it may use and returns the summary, which has an `error` if
    nothing was committed. `size` is in the stage's unit; `scratch` reports part of it as done.
    """

    artefact: Artefact
    task: Callable[[int], Summary]
    size: int = 1
    scratch: Scratch | None = None

    def checkpointed(self) -> int:
        """How much of `size` would survive a kill."""
        return self.scratch.epochs() if self.scratch else 0


def complete(
    folder: Folder,
    pool: Pool,
    stage: str,
    unit: str,
    steps: list[Step],
    gpu: bool = False,
    failed: int = 0,
    derived: Sequence[str] = (),
) -> list[Summary]:
    """The summary of every step, running those whose artefact is missing, damaged or out of date.

    `derived` are the files that the caller makes from the summaries. They are removed first, so that
    a run that is killed leaves no old figures behind.
    """
    summaries = {index: step.artefact.committed() for index, step in enumerate(steps)}
    pending = [index for index, summary in summaries.items() if summary is None]
    # Every claim comes first, so that a refusal leaves all as it was.
    for index in pending:
        steps[index].artefact.claim()
    folder.discard(*derived)
    for index in pending:
        steps[index].artefact.discard_outdated()

    counted = {index: steps[index].checkpointed() for index in pending}
    total = sum(step.size for step in steps)
    remaining = sum(steps[index].size - counted[index] for index in pending)
    with Progress(folder, stage, unit, total + failed, total - remaining, failed) as progress:

        def tick() -> None:
            for index, before in counted.items():
                if (now := steps[index].checkpointed()) > before:
                    counted[index] = now
                    progress.advance(now - before)

        def finished(task: int, summary: Summary) -> None:
            index = pending[task]
            steps[index].artefact.refresh()
            summaries[index] = summary
            rest = steps[index].size - counted.pop(index)
            if "error" in summary:
                progress.advance(0, failed=rest)
            else:
                progress.advance(rest)

        cores = pool.cores_each(len(pending))
        tasks = [partial(steps[index].task, cores) for index in pending]
        pool.run(Job(tasks, progress, finished, tick, gpu))
    return [summary for summary in summaries.values() if summary is not None]


def raise_errors(summaries: list[Summary]) -> None:
    if errors := [summary["error"] for summary in summaries if "error" in summary]:
        raise InputError("\n".join(errors))
