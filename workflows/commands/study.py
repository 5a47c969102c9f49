"""`hemosim study`: uncertainty and sensitivity of a user's own simulator."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hemosim.errors import HemosimError
from uq.simulators import description as models
from uq.simulators import results
from uq.simulators.description import UncertainFunction
from uq.simulators.design import Design
from uq.simulators.function import AXES, Outputs
from workflows import store, study_driver
from workflows.clusters import threads
from workflows.clusters.pool import Job, Pool
from workflows.folder import Folder
from workflows.progress import Progress
from workflows.replay import Replay, Verdict
from workflows.session import open_session
from workflows.settings.commands import StudySettings
from workflows.settings.groups import LocalSettings
from workflows.store import Store, Variable
from workflows.tasks import isolation
from workflows.tasks.isolation import Isolated
from workflows.tasks.study_blocks import Study, pilot

# A block is as large as these allow: a few seconds of work, of a size that is quick to write.
BLOCK_SECONDS, BLOCK_BYTES, BLOCK_SAMPLES, FEWEST_BLOCKS = 5.0, 16e6, 8192, 8


def _variables(model: UncertainFunction, outputs: Outputs) -> dict[str, Variable]:
    model.check_outputs(outputs)
    arrays = {name: np.asarray(value) for name, value in outputs.items()}
    return {
        name: Variable(
            "int8" if x.dtype == bool else "float64",
            {f"{name}_{a}": range(n) for a, n in zip(AXES[x.ndim], x.shape, strict=True)},
        )
        for name, x in arrays.items()
    }


def _identity(model: UncertainFunction, checksum: str | None) -> dict[str, Any]:
    return {"simulator": f"function {model.function.name}", "function_checksum": checksum}


def _planned(
    model: UncertainFunction,
    design: Design,
    simulate: Isolated,
    samples: int,
    first: tuple[Outputs, float],
) -> Study:
    outputs = _variables(model, first[0])
    seconds = max(first[1], 1e-6)
    size = sum(variable.bytes_per_sample for variable in outputs.values())
    most = min(BLOCK_SECONDS / seconds, BLOCK_BYTES / size, BLOCK_SAMPLES, samples / FEWEST_BLOCKS)
    block_size = max(int(most) // design.group, 1) * design.group
    identity = _identity(model, model.function.checksum)
    return Study(model, design, outputs, identity, block_size, simulate)


def _resumed(model: UncertainFunction, design: Design, simulate: Isolated, data: Store) -> Study:
    # The data set keeps the checksum that it began with: a replay decides whether an edit matters.
    identity = _identity(model, data.experiment.get("function_checksum"))
    data.check_holds(identity)
    outputs = {
        name: np.zeros(array.shape[1:], bool if array.dtype == "int8" else float)
        for name, array in data.arrays.items()
        if name not in models.TAKEN
    }
    study = Study(model, design, _variables(model, outputs), identity, data.block_size, simulate)
    data.check_holds(study.plan.experiment)
    return study


def _pilot_on(pool: Pool, folder: Folder, simulate: Isolated, design: Design) -> Any:
    """On a worker, since a run may be too much for a login node."""
    done: list[Any] = []
    with Progress(folder, "pilot", "runs", 1) as progress:
        tasks = [partial(pilot, simulate, design)]
        try:
            pool.run(Job(tasks, progress, lambda _, first: done.append(first)))
        except HemosimError:
            progress.advance(0, failed=1)
            raise
        progress.advance(1)
    return done[0]


def _headline(found: results.StudyResults) -> str:
    caveat = found.redraws.caveat(found.samples)
    for name, output in found.outputs.items():
        if (summary := output.summary) and summary["sobol"]:
            return (
                f"{name} has a mean of {summary['mean']:.3g} and a standard deviation of "
                f"{summary['sd']:.3g}. The input with the largest total index is "
                f"{results.ranking(summary)[0]}.{caveat}"
            )
    return f"{found.samples} runs.{caveat}"


def _run(
    settings: StudySettings, model: UncertainFunction, design: Design, simulate: Isolated
) -> None:
    samples = study_driver.whole_groups(design, settings.samples)
    if settings.dry_run:
        study = _planned(model, design, simulate, samples, pilot(simulate, design))
        return study_driver.estimate(study, samples)
    with open_session(settings) as (folder, pool):
        # Children of the driver serve for a few runs, without waiting for local workers to start.
        cluster = settings.cluster
        check_pool = threads.Threads(cluster) if isinstance(cluster, LocalSettings) else pool
        before = Verdict()
        was_finished = False
        if (folder.path / store.NAME).exists():
            data = Store(folder.path / store.NAME)
            study = _resumed(model, design, simulate, data)
            edited = study.identity["function_checksum"] != model.function.checksum
            before = Replay(study, data, folder, check_pool).before_resuming(edited)
            was_finished = data.tally().done == samples
        else:
            first = _pilot_on(check_pool, folder, simulate, design)
            study = _planned(model, design, simulate, samples, first)
        data = study_driver.fill(study, samples, folder, pool, before.rejects_less)
        after = before if was_finished else Replay(study, data, folder, check_pool).after_campaign()
        found = study_driver.analyse(study, data, after.unrepeatable or before.unrepeatable)
        numbers = {name: each.summary for name, each in found.outputs.items() if each.summary}
        title = f"Uncertainty and sensitivity of {model.function.name}"
        with folder.publishing() as draft:
            found.write(draft, {"outputs": numbers}, title, _headline(found))
    if found.unrepeatable:
        print(found.unrepeatable_warning)
    print(f"{_headline(found)}\nReport: {folder.path / results.REPORT}")
    study_driver.raise_failures(study, found, folder)


def main(settings: StudySettings) -> None:
    model = models.read(settings.simulator)
    with isolation.children():
        # A function that cannot be called is refused before any cluster starts.
        simulate = Isolated(model.function)
        function = replace(model.function, checksum=simulate.load())
        model = replace(model, function=function)
        simulate = replace(simulate, function=function)
        _run(settings, model, Design(model.ranges, settings.seed), simulate)
