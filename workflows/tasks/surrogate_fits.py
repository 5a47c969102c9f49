"""Training a surrogate on a worker: a trial of a search, or the final model with its report.

The driver imports this file too, so torch and Lightning are imported only once a task runs.
"""

import gc
import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hemosim.cerebral import designs, steady
from hemosim.errors import HemosimError
from hemosim.network import Network
from surrogate import model_files
from surrogate.recipe import Recipe
from surrogate.search import Trial
from surrogate.splits import Splits, split
from workflows.artefacts import Artefact, Scratch, fingerprint
from workflows.store import Store
from workflows.tasks.circulation_blocks import network_of

if TYPE_CHECKING:
    from surrogate.model import Surrogate
    from surrogate.training import Fit

MIN_VALIDATION = 8  # samples: as many as the smallest data set has
_loading = threading.Lock()  # so that concurrent trials read the data set once, and share it


@dataclass(frozen=True)
class DataSet:
    """A finished data set, by all that tells it from another at the same path."""

    path: Path
    design: str
    fingerprint: str

    @classmethod
    def of(cls, store: Store) -> "DataSet":
        identity = fingerprint(store.experiment, store.samples)
        return cls(store.path, store.experiment["design"], identity)


@dataclass(frozen=True)
class TrainingJob:
    """One training run, on the first `samples` of the training split or else on all of it."""

    data: DataSet
    recipe: Recipe
    artefact: Artefact
    samples: int | None = None
    turn: int = 0  # deals trials out over the GPUs of one machine

    @property
    def scratch(self) -> Scratch:
        return Scratch.of(self.artefact)


@dataclass(frozen=True)
class _Trained:
    model: "Surrogate"
    fit: "Fit"
    splits: Splits
    seconds: float


@lru_cache(maxsize=1)
def _read(data: DataSet) -> tuple[Splits, Network]:
    store = Store(data.path)
    arrays = store.load()
    splits = split(arrays["inputs"], arrays["outputs"].astype(float))
    return splits, network_of(store)


def _train(job: TrainingJob, cores: int) -> _Trained:
    gc.collect()  # the last trainer is a cycle, and holds on to its rows
    with _loading:
        import torch

        from surrogate import devices, training
        from surrogate.model import Surrogate

        splits, network = _read(job.data)
        steady_model = steady.fitted_to(network)
    domain = designs.DOMAINS[job.data.design]
    torch.set_num_threads(cores)
    device = devices.device_in_turn(job.turn)
    # Validation shrinks with the training split, in their ratio of 2 to 6.
    validation_samples = job.samples and max(job.samples // 3, MIN_VALIDATION)

    started = time.perf_counter()
    fit = training.fit(
        job.recipe,
        steady_model,
        domain,
        train=splits.train.first(job.samples),
        validation=splits.validation.first(validation_samples),
        device=device,
        checkpoint=job.scratch.checkpoint(),
        report=job.scratch.note_epochs,
    )
    seconds = time.perf_counter() - started
    model = Surrogate(job.recipe, fit.network, steady_model, domain, network.fingerprint)
    return _Trained(model, fit, splits, seconds)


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
    test = trained.splits.test
    predicted = trained.model.predict(test.inputs)
    results = assemble(
        trained.model, trained.fit, trained.splits, predicted, job.data.design, trials, by_size
    )
    with job.artefact.draft() as draft:
        trained.model.save(draft)
        results.write(draft / model_files.METRICS)
        report.write(draft / model_files.REPORT, results, predicted, test.outputs)
    summary = job.artefact.commit({**results.test, "ending": trained.fit.ending})
    job.scratch.clear()
    return summary
