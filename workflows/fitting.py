"""The training tasks, as they run on a worker. Only here are torch and Lightning imported."""

import shutil
import threading
import time
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import surrogate
from hemosim import designs, steady
from hemosim.errors import HemosimError
from hemosim.files import write_json, write_text
from surrogate.recipe import Recipe, Splits, split
from surrogate.search import Trial
from workflows.folder import RECEIPT, Artefact
from workflows.store import Experiment, Store, network_of

PREVIOUS = "surrogate-previous"
METRICS_VERSION = 1
_loading = threading.Lock()


@dataclass(frozen=True)
class Work:
    """One training run, on the first `samples` of the training split. Its checkpoint is in `scratch`."""

    data: Path
    recipe: Recipe
    samples: int | None
    scratch: Path
    cores: int
    slot: int  # spreads trials over the GPUs of one machine

    def epochs_saved(self) -> int:
        try:
            return int((self.scratch / "epochs").read_text())
        except (FileNotFoundError, ValueError):
            return 0


@lru_cache(maxsize=1)
def _splits(path: Path, experiment: Experiment, samples: int) -> Splits:
    return split(*Store(path).load())


def _fit(work: Work) -> tuple[Any, Any, Splits, dict[str, Any]]:
    with _loading:
        import torch

        from surrogate import training
        from surrogate.model import Surrogate

        data = Store(work.data)
        splits, network = _splits(work.data, data.experiment, data.samples), network_of(data)
        guide, domain = steady.fitted_to(network), designs.DOMAINS[data.experiment.design]
    torch.set_num_threads(work.cores)
    device = f"cuda:{work.slot % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu"
    started, train = time.perf_counter(), splits.train.first(work.samples)
    fit = training.fit(
        work.recipe,
        guide,
        domain,
        train,
        splits.validation.first(work.samples and max(work.samples // 3, 8)),
        device,
        work.scratch / "checkpoint.ckpt",
        lambda epochs: write_text(work.scratch / "epochs", str(epochs)),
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


def trial(work: Work, artefact: Artefact) -> dict[str, Any]:
    summary = artefact.committed() or artefact.commit([], _fit(work)[-1])
    (work.scratch / "checkpoint.ckpt").unlink(missing_ok=True)
    return summary


def final(work: Work, artefact: Artefact, trials: list[Trial], by_size: dict[int, Trial]) -> None:
    """Train the chosen recipe. This is the only place where the test split is looked at."""
    if artefact.committed():
        return
    model, fit, splits, summary = _fit(work)
    from surrogate import metrics, report

    if summary["score"] is None:
        shutil.rmtree(work.scratch, ignore_errors=True)
        raise HemosimError("surrogate.learning_rate: training diverged; try a lower one")
    predicted = model.predict(splits.test.inputs)
    results = {
        "format_version": METRICS_VERSION,
        "test": metrics.overall(predicted, splits.test.outputs),
        "validation": fit.history[fit.best_epoch],
        **metrics.by_group(predicted, splits.test),
        "design": Store(work.data).experiment.design,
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
    folder = artefact.folder
    if (folder / RECEIPT).exists() and not artefact.committed():
        shutil.rmtree(folder.with_name(PREVIOUS), ignore_errors=True)
        folder.rename(folder.with_name(PREVIOUS))
    model.save(folder)
    write_json(folder / "metrics.json", results)
    report.write(folder / "report.html", results, predicted, splits.test.outputs, trials)
    files = [surrogate.DESCRIPTION, surrogate.WEIGHTS, "metrics.json", "report.html"]
    artefact.commit(files, metrics.overall(predicted, splits.test.outputs) | {"ending": fit.ending})
    shutil.rmtree(work.scratch, ignore_errors=True)
