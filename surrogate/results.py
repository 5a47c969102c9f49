"""What metrics.json records of a surrogate: its test errors, its training and the search for it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from hemosim.io.atomic import write_json
from hemosim.io.pages import Section
from surrogate.recipe import Recipe
from surrogate.search import Trial
from surrogate.training import Ending, EpochScores, Fit

FORMAT_VERSION = 1


class Evaluation(Protocol):
    """A model's errors on the test split."""

    def metrics(self) -> dict[str, Any]:
        """Its part of metrics.json."""

    def summary(self) -> str:
        """A few words for the terminal."""

    def headline(self) -> str: ...

    def sections(self) -> list[Section]: ...


@dataclass(frozen=True)
class SizeScore:
    """The validation score after training on so many samples; None if that diverged."""

    samples: int
    score: float | None


@dataclass(frozen=True)
class TrainingRecord:
    samples: int
    device: str
    ending: Ending
    best_epoch: int
    history: list[EpochScores]


@dataclass(frozen=True)
class Results:
    """The fields are the keys of the file, after those of the evaluation."""

    validation: EpochScores
    design: str
    fingerprint: str
    recipe: Recipe
    parameters: int
    search: list[Trial]
    sizes: list[SizeScore]
    training: TrainingRecord

    def write(self, path: Path, evaluation: Evaluation) -> None:
        write_json(path, {"format_version": FORMAT_VERSION} | evaluation.metrics() | asdict(self))


def assemble(
    recipe: Recipe,
    fit: Fit,
    available: int,
    design: str,
    fingerprint: str,
    trials: list[Trial],
    by_size: dict[int, Trial],
) -> Results:
    """Of a run that did not diverge, on a training split of `available` samples."""
    assert fit.best_epoch is not None
    return Results(
        validation=fit.history[fit.best_epoch],
        design=design,
        fingerprint=fingerprint,
        recipe=recipe,
        parameters=fit.network.parameter_count,
        search=trials,
        # A size may have been asked for that is more than the split holds.
        sizes=[SizeScore(min(size, available), trial.score) for size, trial in by_size.items()],
        training=TrainingRecord(
            samples=available,
            device=fit.network.device.type,
            ending=fit.ending,
            best_epoch=fit.best_epoch,
            history=fit.history,
        ),
    )
