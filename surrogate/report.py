"""The page that shows how a surrogate was trained and how good it is."""

from pathlib import Path

import numpy as np

from hemosim.cerebral import variables
from hemosim.io import pages
from hemosim.io.pages import PageTable, Picture, Section, chart
from hemosim.network import Array
from surrogate.metrics import GroupErrors
from surrogate.results import Results, SizeScore
from surrogate.search import Trial
from surrogate.training import EpochScores

# Chosen to keep the page small and legible.
PLOTTED_SAMPLES = 2000
LISTED_TRIALS = 10

SCORE_NAMES = {"paper": "1 − R²", "guided": "Flow MAE + 2 × pressure MAE"}
ENDINGS = {
    "schedule": "It ran its whole schedule.",
    "rule": "It was ended by the paper's stopping rule.",
    "epoch cap": (
        "It reached the cap on epochs before the stopping rule was met, so it has not converged."
    ),
    "diverged": "It then diverged.",
}


def write(path: str | Path, results: Results, predicted: Array, simulated: Array) -> None:
    """`predicted` and `simulated` are the outputs on the test split."""
    training = _training(results)
    by_anatomy = _group_table("Anatomy (thin: under 1 mm)", results.by_anatomy)
    by_stenosis = _group_table("Worse stenosis", results.by_stenosis)
    flows = _parity(predicted, simulated, variables.FLOWS, "mL/min")
    pressures = _parity(predicted, simulated, variables.PRESSURES, "mmHg")
    sections = [
        training,
        Section("Errors by kind of patient", [by_anatomy, by_stenosis]),
        Section("Flows", [flows]),
        Section("Pressures", [pressures]),
    ]
    score_name = SCORE_NAMES[results.recipe.kind]
    if results.search:
        sections.append(_search(results.search, score_name))
    if results.sizes:
        sections.append(_sizes(results.sizes, score_name))
    pages.write(Path(path), "Surrogate model", _headline(results), sections)


def _headline(results: Results) -> str:
    test = results.test
    return (
        f"On {test['samples']} samples that played no part in training or selection, "
        f"flows are off by {test['flow_mae_ml_min']:.3g} mL/min "
        f"and pressures by {test['pressure_mae_mmhg']:.3g} mmHg on average "
        f"(R² {test['flow_r2']:.6f} and {test['pressure_r2']:.6f})."
    )


def _training(results: Results) -> Section:
    recipe = results.recipe
    training = results.training
    text = (
        f"The {recipe.kind} network has {recipe.depth} hidden layers of {recipe.width} "
        f"and {results.parameters} parameters. "
        f"It was trained on {training.samples} samples of the {results.design} design "
        f"for {len(training.history)} epochs. {ENDINGS[training.ending]} "
        f"The weights are those of epoch {training.best_epoch + 1}."
    )
    return Section("Training", [text, _learning_curves(training.history)])


def _learning_curves(history: list[EpochScores]) -> Picture:
    curves = {
        "Training loss": [epoch["loss"] for epoch in history],
        "Flow MAE (mL/min)": [epoch["flow_mae_ml_min"] for epoch in history],
        "Pressure MAE (mmHg)": [epoch["pressure_mae_mmhg"] for epoch in history],
    }
    epochs = np.arange(len(history)) + 1
    caption = "Training loss, and errors on the validation split."
    with chart(caption, columns=3) as (picture, axes):
        for axis, (title, curve) in zip(axes, curves.items(), strict=True):
            axis.semilogy(epochs, curve)
            axis.set(xlabel="Epoch", title=title)
    return picture


def _parity(predicted: Array, simulated: Array, columns: slice, unit: str) -> Picture:
    caption = (
        f"Predicted (up) against simulated (across), in {unit}, "
        "with the MAE over the whole test split."
    )
    names = variables.OUTPUTS[columns]
    with chart(caption, rows=4, columns=6, height=6.4) as (picture, axes):
        for index, name in enumerate(names):
            x = simulated[:, columns][:, index]
            y = predicted[:, columns][:, index]
            site = name.split(".")[0]
            mae = np.abs(y - x).mean()
            axis = axes[index]
            # Through one of the points, as the origin would stretch the axes.
            axis.axline((x[0], x[0]), slope=1, color=pages.GREY, linewidth=0.6)
            shown = slice(PLOTTED_SAMPLES)
            axis.plot(x[shown], y[shown], ".", markersize=1.5, rasterized=True)
            axis.set_title(f"{site}: {mae:.2g}", fontsize=8)
            axis.locator_params(nbins=3)
            axis.tick_params(labelsize=6)
        for axis in axes[len(names) :]:
            axis.set_axis_off()
    return picture


def _group_table(title: str, groups: dict[str, GroupErrors]) -> PageTable:
    header = [title, "Samples", "Flow MAE (mL/min)", "Pressure MAE (mmHg)"]
    rows = [
        [
            name,
            errors["samples"],
            f"{errors['flow_mae_ml_min']:.3f}",
            f"{errors['pressure_mae_mmhg']:.3f}",
        ]
        for name, errors in groups.items()
    ]
    return PageTable(header, rows)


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


def _sizes(sizes: list[SizeScore], score_name: str) -> Section:
    samples = [size.samples for size in sizes]
    scores = [size.score or np.nan for size in sizes]  # a run that diverged leaves a gap
    caption = "Validation score of the same recipe on parts of the training split."
    with chart(caption) as (picture, (axis,)):
        axis.loglog(samples, scores, "o-")
        axis.set(xlabel="Training samples", ylabel=score_name)
    return Section("Size of the training set", [picture])
