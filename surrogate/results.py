"""What metrics.json records of a surrogate: its test errors, its training and the search for it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from hemosim.io.atomic import write_json
from hemosim.network import Array
from surrogate import metrics
from surrogate.metrics import GroupErrors, OverallErrors
from surrogate.model import Surrogate
from surrogate.recipe import Recipe
from surrogate.search import Trial
from surrogate.splits import Splits
from surrogate.training import Ending, EpochScores, Fit

FORMAT_VERSION = 1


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
    """The fields are the keys of the file, in its order."""

    test: OverallErrors
    validation: EpochScores
    by_anatomy: dict[str, GroupErrors]
    by_stenosis: dict[str, GroupErrors]
    design: str
    fingerprint: str
    recipe: Recipe
    parameters: int
    search: list[Trial]
    sizes: list[SizeScore]
    training: TrainingRecord

    def write(self, path: Path) -> None:
        write_json(path, {"format_version": FORMAT_VERSION} | asdict(self))


def assemble(
    model: Surrogate,
    fit: Fit,
    splits: Splits,
    predicted: Array,
    design: str,
    trials: list[Trial],
    by_size: dict[int, Trial],
) -> Results:
    """Of a run that did not diverge. `predicted` are the model's outputs on the test split."""
    assert fit.best_epoch is not None
    available = len(splits.train)
    return Results(
        test=metrics.overall(predicted, splits.test.outputs),
        validation=fit.history[fit.best_epoch],
        by_anatomy=metrics.by_anatomy(predicted, splits.test),
        by_stenosis=metrics.by_stenosis(predicted, splits.test),
        design=design,
        fingerprint=model.fingerprint,
        recipe=model.recipe,
        parameters=model.network.parameter_count,
        search=trials,
        # A size may have been asked for that is more than the split holds.
        sizes=[SizeScore(min(size, available), trial.score) for size, trial in by_size.items()],
        training=TrainingRecord(
            samples=available,
            device=model.network.device.type,
            ending=fit.ending,
            best_epoch=fit.best_epoch,
            history=fit.history,
        ),
    )
