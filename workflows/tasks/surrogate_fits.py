"""Training a surrogate on a worker: a trial of a search, or the final model with its report.

The driver imports this file too, so torch and Lightning are imported only once a task runs.
"""

import gc
import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from hemosim.errors import HemosimError
from surrogate import devices, model_files
from surrogate.recipe import Recipe
from surrogate.search import Trial
from workflows.artefacts import Artefact, Scratch
from workflows.tasks.training_data import DataSet

if TYPE_CHECKING:
    from surrogate.cerebral_data import CerebralData
    from surrogate.emulator_data import EmulatorData
    from surrogate.training import Fit

_loading = threading.Lock()  # so that concurrent trials read the data set once, and share it
_read = lru_cache(maxsize=1)(DataSet.read)


@dataclass(frozen=True)
class TrainingJob:
    """One training run, on the first `samples` of the training split or else on all of it."""

    data: DataSet
    recipe: Recipe
    artefact: Artefact
    device: str  # as the key gives it; only the worker can tell what `auto` means
    samples: int | None = None
    turn: int = 0  # deals trials out over the GPUs of one machine

    @property
    def scratch(self) -> Scratch:
        return Scratch.of(self.artefact)


@dataclass(frozen=True)
class _Trained:
    data: "CerebralData | EmulatorData"
    fit: "Fit"
    seconds: float


def _train(job: TrainingJob, cores: int) -> _Trained:
    gc.collect()  # the last trainer is a cycle, and holds on to its rows
    with _loading:
        import torch

        from surrogate import training

        device = devices.chosen(job.device, job.turn)
        data = _read(job.data)
    torch.set_num_threads(cores)
    started = time.perf_counter()
    fit = training.fit(
        job.recipe,
        data,
        job.samples,
        device=device,
        checkpoint=job.scratch.checkpoint(),
        report=job.scratch.note_epochs,
    )
    return _Trained(data, fit, time.perf_counter() - started)


def run_trial(job: TrainingJob, cores: int) -> dict[str, Any]:
    """The summary has the fields of a `Trial`, but for its recipe. No weights are kept."""
    summary = job.artefact.committed()
    if not summary:
        trained = _train(job, cores)
        summary = {
            "score": trained.fit.best_score(job.recipe.kind),
            "parameters": trained.fit.network.parameter_count,
            "seconds": trained.seconds,
        }
        job.artefact.commit(summary)
    job.scratch.clear()
    return summary


def train_final(
    job: TrainingJob, trials: list[Trial], by_size: dict[int, Trial], cores: int
) -> dict[str, Any]:
    """Train the chosen recipe. This is the only place where the test split is looked at."""
    if summary := job.artefact.committed():
        return summary
    trained = _train(job, cores)
    from surrogate import report
    from surrogate.results import assemble

    if trained.fit.best_score(job.recipe.kind) is None:
        job.scratch.clear()
        raise HemosimError("surrogate.learning_rate: training diverged; try a lower one")
    data = trained.data
    model, evaluation = data.tested(job.recipe, trained.fit.network)
    available = len(data.splits.train)
    results = assemble(
        job.recipe, trained.fit, available, data.design, data.fingerprint, trials, by_size
    )
    with job.artefact.draft() as draft:
        model.save(draft)
        results.write(draft / model_files.METRICS, evaluation)
        report.write(draft / model_files.REPORT, results, evaluation)
    summary = job.artefact.commit({"errors": evaluation.summary(), "ending": trained.fit.ending})
    job.scratch.clear()
    return summary
