"""The training tasks, as they run on a worker. Only here are torch and Lightning imported."""

import gc
import threading
import time
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from hemosim.cerebral import designs, steady
from hemosim.errors import HemosimError
from hemosim.io.atomic import write_json
from hemosim.network import Network
from surrogate import model_files
from surrogate.recipe import Recipe, Splits, split
from surrogate.search import Trial
from workflows.artefacts import Artefact, Scratch, fingerprint
from workflows.store import Store
from workflows.tasks.circulation_blocks import network_of

METRICS, REPORT = "metrics.json", "report.html"
MODEL_FILES = (model_files.DESCRIPTION, model_files.WEIGHTS, METRICS, REPORT)
METRICS_VERSION = 1
_loading = threading.Lock()


@dataclass(frozen=True)
class Data:
    """A finished data set, by all that tells it from another at the same path."""

    path: Path
    design: str
    fingerprint: str

    @classmethod
    def of(cls, data: Store) -> "Data":
        return cls(data.path, data.experiment["design"], fingerprint(data.experiment, data.samples))


@dataclass(frozen=True)
class Work:
    """One training run, on the first `samples` of the training split."""

    data: Data
    recipe: Recipe
    samples: int | None
    artefact: Artefact
    scratch: Scratch
    slot: int  # spreads trials over the GPUs of one machine


@lru_cache(maxsize=1)
def _loaded(data: Data) -> tuple[Splits, Network]:
    store = Store(data.path)
    arrays = store.load()
    return split(arrays["inputs"], arrays["outputs"].astype(float)), network_of(store)


def _fit(work: Work, cores: int) -> tuple[Any, Any, Splits, dict[str, Any]]:
    gc.collect()  # the last trainer is a cycle, and holds on to its rows
    with _loading:
        import torch

        from surrogate import training
        from surrogate.model import Surrogate

        splits, network = _loaded(work.data)
        guide, domain = steady.fitted_to(network), designs.DOMAINS[work.data.design]
    torch.set_num_threads(cores)
    device = f"cuda:{work.slot % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu"
    started, train = time.perf_counter(), splits.train.first(work.samples)
    fit = training.fit(
        work.recipe,
        guide,
        domain,
        train,
        splits.validation.first(work.samples and max(work.samples // 3, 8)),
        device,
        work.scratch.checkpoint(),
        work.scratch.note_epochs,
    )
    failed = fit.best_epoch is None or fit.ending == "diverged"
    summary = {
        "score": None
        if failed
        else training.score(work.recipe.kind, fit.history[fit.best_epoch or 0]),
        "parameters": sum(p.numel() for p in fit.network.parameters()),
        "seconds": time.perf_counter() - started,
    }
    return (
        Surrogate(work.recipe, fit.network, guide, domain, network.fingerprint),
        fit,
        splits,
        summary,
    )


def trial(work: Work, cores: int) -> dict[str, Any]:
    summary = work.artefact.committed() or work.artefact.commit(_fit(work, cores)[-1])
    work.scratch.clear()
    return summary


def final(work: Work, trials: list[Trial], by_size: dict[int, Trial], cores: int) -> dict[str, Any]:
    """Train the chosen recipe. This is the only place where the test split is looked at."""
    if done := work.artefact.committed():
        return done
    model, fit, splits, summary = _fit(work, cores)
    from surrogate import metrics, report

    if summary["score"] is None:
        work.scratch.clear()
        raise HemosimError("surrogate.learning_rate: training diverged; try a lower one")
    predicted = model.predict(splits.test.inputs)
    test: dict[str, Any] = metrics.overall(predicted, splits.test.outputs)
    results = {
        "format_version": METRICS_VERSION,
        "test": test,
        "validation": fit.history[fit.best_epoch],
        **metrics.by_group(predicted, splits.test),
        "design": work.data.design,
        "fingerprint": model.fingerprint,
        "recipe": asdict(work.recipe),
        "parameters": summary["parameters"],
        "search": [asdict(trial) for trial in trials],
        "sizes": [
            {"samples": min(n, len(splits.train)), "score": t.score} for n, t in by_size.items()
        ],
        "training": {
            "samples": len(splits.train),
            "device": model.network.centre.device.type,
            "ending": fit.ending,
            "best_epoch": fit.best_epoch,
            "history": fit.history,
        },
    }
    with work.artefact.draft() as draft:
        model.save(draft)
        write_json(draft / METRICS, results)
        report.write(draft / REPORT, results, predicted, splits.test.outputs, trials)
    done = work.artefact.commit(test | {"ending": fit.ending})
    work.scratch.clear()
    return done
