"""The page that shows how a surrogate was trained and how good it is."""

from pathlib import Path
from typing import Any

import numpy as np

from hemosim.cerebral import variables
from hemosim.io import pages
from hemosim.io.pages import PageTable, Section, chart
from hemosim.network import Array
from surrogate.search import Trial

POINTS = 2000  # of the test split, in each panel
ENDINGS = {
    "schedule": "It ran its whole schedule.",
    "rule": "It was ended by the paper's stopping rule.",
    "epoch cap": "It reached the cap on epochs before the stopping rule was met, so it has not converged.",
    "diverged": "It then diverged.",
}


def _learning_curves(history: list[dict[str, float]]) -> pages.Picture:
    titles = {
        "loss": "Training loss",
        "flow_mae_ml_min": "Flow MAE (mL/min)",
        "pressure_mae_mmhg": "Pressure MAE (mmHg)",
    }
    with chart("Training loss, and errors on the validation split.", columns=3) as (picture, axes):
        for axis, (key, title) in zip(axes, titles.items(), strict=True):
            axis.semilogy(np.arange(len(history)) + 1, [epoch[key] for epoch in history])
            axis.set(xlabel="Epoch", title=title)
    return picture


def _parity(predicted: Array, simulated: Array, columns: slice, unit: str) -> pages.Picture:
    caption = f"Predicted (up) against simulated (across), in {unit}, with the MAE over the whole test split."
    names = variables.OUTPUTS[columns]
    with chart(caption, rows=4, columns=6, height=6.4) as (picture, axes):
        for axis, name, ours, truth in zip(
            axes, names, predicted[:, columns].T, simulated[:, columns].T, strict=False
        ):
            axis.axline((truth[0], truth[0]), slope=1, color=pages.GREY, linewidth=0.6)
            axis.plot(truth[:POINTS], ours[:POINTS], ".", markersize=1.5, rasterized=True)
            axis.set_title(f"{name.split('.')[0]}: {np.abs(ours - truth).mean():.2g}", fontsize=8)
            axis.locator_params(nbins=3)
            axis.tick_params(labelsize=6)
        for axis in axes[len(names) :]:
            axis.set_axis_off()
    return picture


def _groups(title: str, groups: dict[str, Any]) -> PageTable:
    rows = [
        [name, g["samples"], f"{g['flow_mae_ml_min']:.3f}", f"{g['pressure_mae_mmhg']:.3f}"]
        for name, g in groups.items()
    ]
    return PageTable([title, "Samples", "Flow MAE (mL/min)", "Pressure MAE (mmHg)"], rows)


def _search(trials: list[Trial], score_name: str) -> Section:
    finished = [trial for trial in trials if trial.score is not None]
    with chart("Validation score of each trial; lower is better.") as (picture, (axis,)):
        for epochs in sorted({trial.recipe.epochs for trial in finished}):
            rung = [(t.parameters, t.score) for t in finished if t.recipe.epochs == epochs]
            axis.loglog(*zip(*rung, strict=True), "o", markersize=3, label=f"{epochs} epochs")
        axis.set(xlabel="Trainable parameters", ylabel=score_name)
        axis.legend()
    best = sorted(finished, key=lambda trial: (-trial.recipe.epochs, trial.score))[:10]
    rows = [
        [r.depth, r.width, r.batch, f"{r.learning_rate:.2g}", r.epochs, f"{t.score:.4g}"]
        for t in best
        for r in [t.recipe]
    ]
    table = PageTable(["Depth", "Width", "Batch", "Learning rate", "Epochs", score_name], rows)
    return Section(
        "Search",
        [f"{len(trials)} trials, of which {len(trials) - len(finished)} diverged.", picture, table],
    )


def _sizes(sizes: list[dict[str, Any]], score_name: str) -> Section:
    with chart("Validation score of the same recipe on parts of the training split.") as (
        picture,
        (axis,),
    ):
        axis.loglog(
            [size["samples"] for size in sizes], [size["score"] or np.nan for size in sizes], "o-"
        )
        axis.set(xlabel="Training samples", ylabel=score_name)
    return Section("Size of the training set", [picture])


def write(
    path: Path, metrics: dict[str, Any], predicted: Array, simulated: Array, trials: list[Trial]
) -> None:
    test, recipe, training = metrics["test"], metrics["recipe"], metrics["training"]
    score_name = "1 − R²" if recipe["kind"] == "paper" else "Flow MAE + 2 × pressure MAE"
    headline = (
        f"On {test['samples']} samples that played no part in training or selection, flows are off "
        "by "
        f"{test['flow_mae_ml_min']:.3g} mL/min and pressures by {test['pressure_mae_mmhg']:.3g} "
        "mmHg on average "
        f"(R² {test['flow_r2']:.6f} and {test['pressure_r2']:.6f})."
    )
    story = (
        f"The {recipe['kind']} network has {recipe['depth']} hidden layers of {recipe['width']} "
        "and "
        f"{metrics['parameters']} parameters. It was trained on {training['samples']} samples of "
        "the "
        f"{metrics['design']} design for {len(training['history'])} epochs. "
        f"{ENDINGS[training['ending']]} "
        f"The weights are those of epoch {training['best_epoch'] + 1}."
    )
    groups = [
        _groups("Anatomy (thin: under 1 mm)", metrics["by_anatomy"]),
        _groups("Worse stenosis", metrics["by_stenosis"]),
    ]
    sections = [
        Section("Training", [story, _learning_curves(training["history"])]),
        Section("Errors by kind of patient", list(groups)),
        Section("Flows", [_parity(predicted, simulated, variables.FLOWS, "mL/min")]),
        Section("Pressures", [_parity(predicted, simulated, variables.PRESSURES, "mmHg")]),
    ]
    if trials:
        sections.append(_search(trials, score_name))
    if metrics["sizes"]:
        sections.append(_sizes(metrics["sizes"], score_name))
    pages.write(path, "Surrogate model", headline, sections)
