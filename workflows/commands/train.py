"""`hemosim train`: search if asked, train the chosen recipe, and test it once."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hemosim.errors import InputError
from surrogate import search
from surrogate.recipe import Recipe, check_size
from surrogate.search import Trial
from workflows import config, engine, fitting, store
from workflows.folder import Artefact, Folder, fingerprint
from workflows.progress import Progress
from workflows.store import Store

MODEL = "surrogate"


def _trials(
    data: Store, folder: Folder, pool: engine.Pool, plans: list[tuple[Recipe, int | None]]
) -> list[Trial]:
    """Train each recipe on so many samples. Trials that any earlier search has run are kept."""
    names = [fingerprint(data.experiment, data.samples, *plan) for plan in plans]
    artefacts = [Artefact(folder.private / "trials" / name, name) for name in names]
    summaries: list[Any] = [artefact.committed() for artefact in artefacts]
    left = [i for i, summary in enumerate(summaries) if summary is None]
    work = [
        fitting.Work(data.path, *plans[i], artefacts[i].folder, pool.cores_each(len(left)), i)
        for i in left
    ]
    epochs = [plan[0].epochs for plan in plans]
    counted = dict.fromkeys(range(len(left)), 0)
    with Progress(
        folder, "search", "epochs", sum(epochs), sum(epochs) - sum(epochs[i] for i in left)
    ) as progress:

        def tick() -> None:
            for index, before in counted.items():
                counted[index] = max(work[index].epochs_saved(), before)
                progress.advance(counted[index] - before)

        def finished(index: int, summary: dict[str, Any]) -> None:
            summaries[left[index]] = summary
            progress.advance(epochs[left[index]] - counted.pop(index))

        tasks = [partial(fitting.trial, w, artefacts[i]) for w, i in zip(work, left, strict=True)]
        pool.run(engine.Job(tasks, progress, finished, tick, gpu=True))
    return [Trial(plan[0], **summary) for plan, summary in zip(plans, summaries, strict=True)]


def train(settings: config.Train, folder: Folder, pool: engine.Pool) -> Path:
    data = Store(settings.data or folder.path / store.NAME)
    check_size(data.samples)
    if (done := data.tally()[0]) < data.samples:
        raise InputError(
            f"{data.path}: unfinished, with {done} of {data.samples} samples; run generate again"
        )
    folder.claim(MODEL, fitting.PREVIOUS)
    recipe = Recipe(**settings.surrogate.model_dump(), seed=settings.seed)

    trials: list[Trial] = []
    if isinstance(space := settings.search, config.Search):
        axes = space.model_dump(include={"depth", "width", "batch", "learning_rate"})
        best, trials = search.search(
            search.grid(replace(recipe, epochs=space.epochs or recipe.epochs), axes),
            space.kind == "halving",
            lambda recipes: _trials(
                data, folder, pool, [(each, space.samples) for each in recipes]
            ),
        )
        recipe = replace(best.recipe, epochs=recipe.epochs)
    sizes = sorted(set(settings.sizes))
    by_size = _trials(data, folder, pool, [(recipe, size) for size in sizes]) if sizes else []

    name = fingerprint(
        data.experiment, data.samples, recipe, sizes, [(t.recipe, t.score) for t in trials]
    )
    artefact = Artefact(folder.path / MODEL, name)
    work = fitting.Work(
        data.path, recipe, None, folder.private / "trials" / name, pool.cores_each(1), 0
    )
    summary = artefact.committed()
    with Progress(
        folder, "train", "epochs", recipe.epochs, recipe.epochs if summary else work.epochs_saved()
    ) as progress:
        task = partial(
            fitting.final, work, artefact, trials, dict(zip(sizes, by_size, strict=True))
        )
        pool.run(
            engine.Job(
                [] if summary else [task],
                progress,
                finished=lambda *_: progress.advance(recipe.epochs - progress.done),
                tick=lambda: progress.advance(max(work.epochs_saved() - progress.done, 0)),
                gpu=True,
            )
        )
    summary = artefact.committed() or {}
    print(
        f"Surrogate: {artefact.folder / 'report.html'} (test MAE {summary['flow_mae_ml_min']:.3g} "
        "mL/min, "
        f"{summary['pressure_mae_mmhg']:.3g} mmHg; ended by {summary['ending']})"
    )
    return artefact.folder


def main(settings: config.Train) -> None:
    if settings.data is None and not (settings.out / store.NAME).exists():
        raise InputError(
            f"data: there is no data set in {settings.out}; run generate, or give data=PATH"
        )
    with engine.session(settings) as (folder, pool):
        train(settings, folder, pool)
