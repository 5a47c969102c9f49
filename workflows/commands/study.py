"""`hemosim study`: uncertainty and sensitivity of a user's own simulator."""

from functools import partial
from typing import Any

import numpy as np

from hemosim.errors import InputError
from uq.stochastic import model as models
from uq.stochastic import results
from uq.stochastic.design import Design
from uq.stochastic.model import Model, Outputs
from workflows import analysing, campaign, config, engine, store, study
from workflows.folder import Folder
from workflows.progress import Progress
from workflows.store import Store, Variable

# A block is as large as these allow: a few seconds of work, of a size that is quick to write.
BLOCK_SECONDS, BLOCK_BYTES, BLOCK_SAMPLES, FEWEST_BLOCKS = 5.0, 16e6, 8192, 8


def _variables(model: Model, outputs: Outputs) -> dict[str, Variable]:
    model.check_outputs(outputs)
    return {
        name: Variable(
            "int8" if x.dtype == bool else "float64",
            {f"{name}_{a}": range(n) for a, n in zip(models.AXES[x.ndim], x.shape, strict=True)},
        )
        for name, x in outputs.items()
    }


def _planned(
    model: Model,
    design: Design,
    identity: dict[str, Any],
    samples: int,
    first: tuple[Outputs, float],
) -> study.Study:
    outputs, seconds = _variables(model, first[0]), max(first[1], 1e-6)
    size = sum(variable.bytes_per_sample for variable in outputs.values())
    most = min(BLOCK_SECONDS / seconds, BLOCK_BYTES / size, BLOCK_SAMPLES, samples / FEWEST_BLOCKS)
    block_size = max(int(most) // design.group, 1) * design.group
    return study.Study(model, design, outputs, identity, block_size)


def _resumed(model: Model, design: Design, identity: dict[str, Any], data: Store) -> study.Study:
    data.check_holds({"simulator": identity["simulator"]})
    if data.experiment["function_checksum"] != identity["function_checksum"]:
        raise InputError(
            f"function: {model.place} has changed since {data.path} was begun; choose another out"
        )
    outputs = {
        name: np.zeros(array.shape[1:], bool if array.dtype == "int8" else float)
        for name, array in data.arrays.items()
        if name not in models.TAKEN
    }
    return study.Study(model, design, _variables(model, outputs), identity, data.block_size)


def _pilot_on(pool: engine.Pool, folder: Folder, model: Model, design: Design) -> Any:
    """On a worker, since a run may be too much for a login node."""
    done: list[Any] = []
    with Progress(folder, "pilot", "runs", 1) as progress:
        tasks = [partial(study.pilot, model, design)]
        pool.run(engine.Job(tasks, progress, lambda _, first: done.append(first)))
        progress.advance(1)
    return done[0]


def _headline(found: results.Results) -> str:
    for name, output in found.outputs.items():
        if (summary := output.summary) and summary["sobol"]:
            return (
                f"{name} has a mean of {summary['mean']:.3g} and a standard deviation of "
                f"{summary['sd']:.3g}. The input with the largest total index is "
                f"{results.ranking(summary)[0]}."
            )
    return f"{found.samples} runs."


def main(settings: config.Study) -> None:
    model = models.read(settings.simulator).pinned()
    design = Design(model.ranges, settings.seed)
    model.runner()  # a function that cannot be called is refused before any cluster starts
    identity = {"simulator": f"function {model.name}", "function_checksum": model.checksum}
    samples = analysing.whole(design, settings.samples)
    if settings.dry_run:
        simulator = _planned(model, design, identity, samples, study.pilot(model, design))
        return campaign.estimate(simulator, samples, design.group)
    with engine.session(settings) as (folder, pool):
        if (folder.path / store.NAME).exists():
            simulator = _resumed(model, design, identity, Store(folder.path / store.NAME))
        else:
            local = isinstance(settings.cluster, config.Local)
            first = study.pilot(model, design) if local else _pilot_on(pool, folder, model, design)
            simulator = _planned(model, design, identity, samples, first)
        found = analysing.conduct(simulator, samples, folder, pool)
        numbers = {name: each.summary for name, each in found.outputs.items() if each.summary}
        title = f"Uncertainty and sensitivity of {model.name}"
        found.write(folder.path, {"outputs": numbers}, title, _headline(found))
    print(f"{_headline(found)}\nReport: {folder.path / results.REPORT}")
