"""`hemosim train`: search if asked, train the chosen recipe, and test it once."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from hemosim.cerebral import steady
from hemosim.errors import InputError
from hemosim.network import Network
from surrogate import search
from surrogate.recipe import Recipe, check_size
from surrogate.search import Trial
from workflows import engine, store
from workflows.artefacts import Artefact, Scratch, code_stamp, fingerprint
from workflows.clusters.pool import Pool
from workflows.folder import Folder
from workflows.session import open_session
from workflows.settings.commands import TrainSettings
from workflows.settings.groups import SearchSettings
from workflows.store import Store
from workflows.tasks import circulation_blocks, surrogate_fits

MODEL = "surrogate"
WRITES = (MODEL, f"{MODEL}-previous")


def check_network(settings: TrainSettings, network: Network) -> None:
    """Either kind of surrogate carries the steady model, with which patients are calibrated."""
    steady.link_laws(network)
    if settings.surrogate.kind == "guided":
        steady.check_can_guide(network)


def _trials(
    data: Store, folder: Folder, pool: Pool, plans: list[tuple[Recipe, int | None]]
) -> list[Trial]:
    """Train each recipe on so many samples. Trials that any earlier search has run are kept."""
    steps = []
    for slot, (recipe, samples) in enumerate(plans):
        name = fingerprint(code_stamp("surrogate"), data.experiment, data.samples, recipe, samples)
        artefact = Artefact(folder, folder.private / "trials" / name, name)
        work = surrogate_fits.Work(
            surrogate_fits.Data.of(data), recipe, samples, artefact, Scratch.of(artefact), slot
        )
        steps.append(
            engine.Step(artefact, partial(surrogate_fits.trial, work), recipe.epochs, work.scratch)
        )
    summaries = engine.complete(folder, pool, "search", "epochs", steps, gpu=True)
    return [Trial(plan[0], **summary) for plan, summary in zip(plans, summaries, strict=True)]


def train(settings: TrainSettings, folder: Folder, pool: Pool) -> Path:
    data = circulation_blocks.open_data(settings.data or folder.path / store.NAME)
    check_size(data.samples)
    check_network(settings, circulation_blocks.network_of(data))
    if (done := data.tally()[0]) < data.samples:
        raise InputError(
            f"{data.path}: unfinished, with {done} of {data.samples} samples; run generate again"
        )
    folder.claim(*WRITES)
    recipe = Recipe(**settings.surrogate.model_dump(), seed=settings.seed)

    trials: list[Trial] = []
    if isinstance(space := settings.search, SearchSettings):
        axes = search.SPACES[recipe.kind]
        axes = axes | space.model_dump(include=set(axes), exclude_none=True)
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
        code_stamp("surrogate"),
        data.experiment,
        data.samples,
        recipe,
        sizes,
        [(t.recipe, t.score) for t in trials],
    )
    artefact = Artefact(folder, folder.path / MODEL, name, surrogate_fits.MODEL_FILES, costly=True)
    work = surrogate_fits.Work(
        surrogate_fits.Data.of(data), recipe, None, artefact, Scratch.of(artefact), 0
    )
    task = partial(surrogate_fits.final, work, trials, dict(zip(sizes, by_size, strict=True)))
    step = engine.Step(artefact, task, recipe.epochs, work.scratch)
    (summary,) = engine.complete(folder, pool, "train", "epochs", [step], gpu=True)
    errors = f"{summary['flow_mae_ml_min']:.3g} mL/min, {summary['pressure_mae_mmhg']:.3g} mmHg"
    print(
        f"Surrogate: {artefact.folder / 'report.html'} (test MAE {errors}; ended by "
        f"{summary['ending']})"
    )
    return artefact.folder


def main(settings: TrainSettings) -> None:
    if settings.data is None and not (settings.out / store.NAME).exists():
        raise InputError(
            f"data: there is no data set in {settings.out}; run generate, or give data=PATH"
        )
    with open_session(settings) as (folder, pool):
        train(settings, folder, pool)
