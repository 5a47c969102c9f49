"""The page that shows how a surrogate was trained and how good it is."""

from pathlib import Path

import numpy as np

from hemosim.io import pages
from hemosim.io.pages import PageTable, Picture, Section, chart
from surrogate.results import Evaluation, Results
from surrogate.search import Trial
from surrogate.training import EpochScores, score

LISTED_TRIALS = 10  # chosen to keep the page legible

SHARE_OF_SD = "Mean RMS error (% of SD)"
SCORE_NAMES = {
    "paper": "1 − R²",
    "guided": "Flow MAE + 2 × pressure MAE",
    "mlp": SHARE_OF_SD,
    "kernel": SHARE_OF_SD,
}
# The learning curves, by their key in an epoch's scores. A network has some of them.
CURVES = {
    "loss": "Training loss",
    "flow_mae_ml_min": "Flow MAE (mL/min)",
    "pressure_mae_mmhg": "Pressure MAE (mmHg)",
    "error_percent_of_sd": SHARE_OF_SD,
    "worst_percent_of_sd": "Worst output (% of SD)",
}
OPTIMISERS = {"soap": "SOAP", "adam": "Adam"}
ENDINGS = {
    "schedule": "It ran its whole schedule.",
    "rule": "It was ended by the paper's stopping rule.",
    "epoch cap": (
        "It reached the cap on epochs before the stopping rule was met, so it has not converged."
    ),
    "diverged": "It then diverged.",
}
KERNEL_DRAFTS = (
    "The network gives the features of a Gaussian process. Until the last epoch that is only "
    "drafted, from a part of the samples, so the validation errors may drop at the end."
)


def write(path: str | Path, results: Results, evaluation: Evaluation) -> None:
    sections = [_training(results), *evaluation.sections()]
    score_name = SCORE_NAMES[results.recipe.kind]
    if results.search:
        sections.append(_search(results.search, score_name))
    if results.sizes:
        sections.append(_sizes(results, score_name))
    pages.write(Path(path), "Surrogate model", evaluation.headline(), sections)


def _training(results: Results) -> Section:
    recipe = results.recipe
    training = results.training
    text = (
        f"The {recipe.kind} network has {recipe.depth} hidden layers of {recipe.width} "
        f"and {results.parameters} parameters. "
        f"With {OPTIMISERS[recipe.optimiser]}, it was trained on {training.samples} samples "
        f"of the {results.design} design for {len(training.history)} epochs. "
        f"{ENDINGS[training.ending]} The weights are those of epoch {training.best_epoch + 1}."
    )
    if recipe.kind == "kernel":
        text += f" {KERNEL_DRAFTS}"
    return Section("Training", [text, _learning_curves(training.history)])


def _learning_curves(history: list[EpochScores]) -> Picture:
    curves = {
        title: [epoch[key] for epoch in history]
        for key, title in CURVES.items()
        if key in history[0]
    }
    epochs = np.arange(len(history)) + 1
    caption = "Training loss, and errors on the validation split."
    with chart(caption, columns=3) as (picture, axes):
        for axis, (title, curve) in zip(axes, curves.items(), strict=True):
            axis.semilogy(epochs, curve)
            axis.set(xlabel="Epoch", title=title)
    return picture


def _search(trials: list[Trial], score_name: str) -> Section:
    finished = [trial for trial in trials if trial.score is not None]
    text = f"{len(trials)} trials, of which {len(trials) - len(finished)} diverged."
    with chart("Validation score of each trial; lower is better.") as (picture, (axis,)):
        for epochs in sorted({trial.recipe.epochs for trial in finished}):
            rung = [trial for trial in finished if trial.recipe.epochs == epochs]
            sizes = [trial.parameters for trial in rung]
            scores = [trial.score for trial in rung]
            axis.loglog(sizes, scores, "o", markersize=3, label=f"{epochs} epochs")
        axis.set(xlabel="Trainable parameters", ylabel=score_name)
        axis.legend()
    return Section("Search", [text, picture, _best_trials(finished, score_name)])


def _best_trials(finished: list[Trial], score_name: str) -> PageTable:
    # Scores compare only within a rung, so the longest trials come first.
    ranking = sorted(finished, key=lambda trial: (-trial.recipe.epochs, trial.score))
    header = ["Depth", "Width", "Batch", "Learning rate", "Epochs", score_name]
    rows = [
        [
            trial.recipe.depth,
            trial.recipe.width,
            trial.recipe.batch,
            f"{trial.recipe.learning_rate:.2g}",
            trial.recipe.epochs,
            f"{trial.score:.4g}",
        ]
        for trial in ranking[:LISTED_TRIALS]
    ]
    return PageTable(header, rows)


def _sizes(results: Results, score_name: str) -> Section:
    # A run that diverged leaves a gap.
    scores = {size.samples: size.score or np.nan for size in results.sizes}
    scores[results.training.samples] = score(results.recipe.kind, results.validation)
    caption = "Validation score of the same recipe on parts of the training split, and on all."
    with chart(caption) as (picture, (axis,)):
        axis.loglog(list(scores), list(scores.values()), "o-")
        axis.set(xlabel="Training samples", ylabel=score_name)
    return Section("Size of the training set", [picture])
