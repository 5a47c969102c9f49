"""`hemosim study`: uncertainty and sensitivity of a problem, or of a user's own simulator."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hemosim.errors import InputError
from uq.simulators import description
from uq.simulators.description import UncertainFunction
from uq.simulators.design import Design
from uq.simulators.results import REPORT
from workflows import nfs, store, study_driver
from workflows.clusters import threads
from workflows.folder import Folder
from workflows.replay import Replay, Verdict
from workflows.session import open_session
from workflows.settings.commands import StudySettings
from workflows.settings.groups import LocalSettings
from workflows.store import Store
from workflows.tasks import isolation
from workflows.tasks.isolation import Isolated
from workflows.tasks.run_folders import FAILED_RUNS
from workflows.tasks.study_blocks import pilot


@contextmanager
def _keeping_failed_runs(folder: Folder) -> Iterator[None]:
    """Those of an earlier command go, since this one tries its failed runs again."""
    kept = folder.private / FAILED_RUNS
    shutil.rmtree(kept, ignore_errors=True)
    try:
        yield
    finally:
        nfs.refresh(folder.private)
        if kept.exists():
            print(f"The folders of the first failed runs, by seed: {kept}")


def _run(settings: StudySettings, model: UncertainFunction, simulate: Isolated) -> None:
    design = Design(model.inputs, settings.seed)
    samples = study_driver.whole_groups(design, settings.samples)
    if settings.dry_run:
        study = study_driver.planned(model, design, simulate, samples, pilot(simulate, design))
        return study_driver.estimate(study, samples, model.function.batch)

    with open_session(settings) as (folder, pool), _keeping_failed_runs(folder):
        # Children of the driver serve for a few runs, without waiting for local workers to start.
        cluster = settings.cluster
        check_pool = threads.Threads(cluster) if isinstance(cluster, LocalSettings) else pool
        before = Verdict()
        was_finished = False
        if (folder.path / store.NAME).exists():
            data = Store(folder.path / store.NAME)
            study = study_driver.resumed(model, design, simulate, data)
            edited = study.identity["function_checksum"] != model.function.checksum
            before = Replay(model.function, study, data, folder, check_pool).before_resuming(edited)
            was_finished = data.tally().done == samples
        else:
            first_run = study_driver.pilot_on(check_pool, folder, simulate, design)
            study = study_driver.planned(model, design, simulate, samples, first_run)

        data = study_driver.fill(study, samples, folder, pool, before.rejects_less)
        after = (
            before
            if was_finished
            else Replay(model.function, study, data, folder, check_pool).after_campaign()
        )
        unrepeatable = after.unrepeatable or before.unrepeatable
        results = study_driver.analyse(model, study, data, unrepeatable)
        results = replace(results, fixed=model.function.fixed)
        with folder.publishing() as draft:
            results.write(draft, model.function.name)

    if results.unrepeatable:
        print(results.unrepeatable_warning)
    print(f"{results.headline}\nReport: {folder.path / REPORT}")
    study_driver.raise_failures(study, results, folder)


def main(settings: StudySettings) -> None:
    if settings.problem:
        from workflows import problem_study  # with the solver, which a function does not wait for

        return problem_study.run(settings, settings.problem)
    if settings.model:
        raise InputError(
            "model: a surrogate stands in for the solver of a problem=, not for a simulator=; "
            "leave it out, or call the surrogate in the simulator's function"
        )
    assert settings.simulator  # the settings have one or the other
    model = description.read(settings.simulator)
    template = model.function.folder
    if isinstance(template, Path) and settings.out.resolve().is_relative_to(template):
        raise InputError(f"out: is inside {template}, which is copied for each run; choose another")
    with isolation.children():
        # A function that cannot be called is refused before any cluster starts.
        kept = None if settings.dry_run else Folder(settings.out).private / FAILED_RUNS
        simulate = Isolated(model.function, kept)
        # From here on, every process loads this version of it or none.
        function = replace(model.function, checksum=simulate.load())
        _run(settings, replace(model, function=function), replace(simulate, function=function))
