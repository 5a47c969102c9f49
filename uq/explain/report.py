"""The tables and the page of `hemosim explain`."""

from pathlib import Path
from typing import Any

import numpy as np

from hemosim.io import pages
from hemosim.io.pages import Note, PageBlock, PageTable, Section, chart
from hemosim.io.tables import write_table
from uq.explain.evaluation import METHODS, Findings
from uq.explain.scores import METRICS

FILES = ("metrics.csv", "importance.csv", "comparisons.csv", "rows.csv", "report.html")
TOP = 12
TITLES = {
    "permutation": "Permutation (AUC lost)",
    "shap": "SHAP (mean size)",
    "lime": "LIME (mean size)",
}
HEADINGS = [
    "AUC",
    "Accuracy",
    "Balanced accuracy",
    "Precision",
    "Recall",
    "F1",
    "Sensitivity*",
    "Specificity*",
]
COMPARISON = ["first", "second", "auc_first", "auc_second", "p"]


def _label(feature: str) -> str:
    """Short enough for a figure, and never read as a formula."""
    return (feature if len(feature) <= 30 else f"{feature[:14]}…{feature[-15:]}").replace(
        "$", r"\$"
    )


def _estimate(mean: float | None, low: float | None, high: float | None) -> str:
    return (
        "n/a"
        if mean is None
        else f"{mean:.2f}" + ("" if low is None else f" ({low:.2f}–{high:.2f})")
    )


def _performance(findings: Findings, metrics: dict[str, Any]) -> Section:
    rows = [
        [model, *(_estimate(*found[metric]).replace("–", "–\u2060") for metric in METRICS)]
        for model, found in metrics.items()
    ]
    blocks: list[PageBlock] = [
        f"Means over {len(findings.splits)} test sets, from rounds of stratified "
        f"{findings.plan.folds}-fold cross-validation. "
        "The 95 % intervals allow for the overlap between training sets. AUC is from scores, not "
        "from predicted labels. "
        "* At Youden's point of the pooled test scores, which flatters them a little.",
        PageTable(["Model", *HEADINGS], rows),
    ]
    if pairs := findings.comparisons():
        blocks.append(
            "DeLong's test on each row's mean held-out score, with a patient's rows as one "
            "observation and the variance doubled for cross-validation. An AUC under 0.5 counts "
            "as 0.5. It is not corrected for the number of pairs."
        )
        blocks.append(
            PageTable(
                ["First", "Second", "AUC of first", "AUC of second", "p"],
                [[a, b, f"{x:.3f}", f"{y:.3f}", f"{p:.2g}"] for a, b, x, y, p in pairs],
            )
        )
    return Section("How well", blocks)


def _importance(findings: Findings, top: list[int]) -> pages.Picture:
    caption = (
        "The features that cost most AUC when shuffled. Dots are models, and bars their means."
    )
    with chart(caption, columns=3, height=1.1 + 0.24 * len(top), left=2.0) as (picture, axes):
        for axis, method in zip(axes, METHODS, strict=True):
            values = np.array(
                [findings.importance(method, model)[top] for model in findings.plan.models]
            )
            axis.barh(range(len(top)), values.mean(axis=0), color="#d5d9df")
            for model, row in zip(findings.plan.models, values, strict=True):
                axis.plot(row, range(len(top)), "o", markersize=3, label=model)
            axis.set_yticks(
                range(len(top)),
                [_label(findings.cohort.features[i]) if axis is axes[0] else "" for i in top],
                fontsize=8,
            )
            axis.set(title=TITLES[method], ylim=(len(top) - 0.5, -0.5))
            axis.locator_params(axis="x", nbins=3)
        axes[1].legend(
            ncols=6, loc="upper center", bbox_to_anchor=(0.5, -0.07), fontsize=7, handletextpad=0
        )
    return picture


def _dependence(findings: Findings, model: str, top: list[int]) -> pages.Picture:
    values, parts = findings.dependence(model)
    caption = f"SHAP values of {model} against each feature: above zero, it raises the chance for that row."
    with chart(caption, rows=2, columns=3, height=4.2) as (picture, axes):
        for axis, feature in zip(axes, top, strict=False):
            axis.axhline(0, color=pages.GREY, linewidth=0.6)
            axis.plot(values[:, feature], parts[:, feature], ".", markersize=3)
            axis.set_title(_label(findings.cohort.features[feature]), fontsize=8)
            if levels := findings.cohort.levels.get(feature):
                axis.set_xticks(range(len(levels)), map(_label, levels))
        for axis in axes[len(top) :]:
            axis.set_axis_off()
    return picture


def _arrow(rising: float | None) -> str:
    if rising is None or abs(rising - 0.5) < 0.15:
        return "·"
    return ("▲" if rising >= 0.9 else "△") if rising > 0.5 else ("▼" if rising <= 0.1 else "▽")


def _directions(findings: Findings, top: list[int]) -> list[PageBlock]:
    rows = []
    for feature in top:
        cells = [
            [_arrow(findings.rising(method, model, feature)) for method in METHODS[1:]]
            for model in findings.plan.models
        ]
        up, down = (
            sum(arrow in arrows for cell in cells for arrow in cell) for arrows in ("▲△", "▼▽")
        )
        verdict = (
            f"{max(up, down)} of {2 * len(cells)}: {'raises' if up > down else 'lowers'}"
            if up != down
            else "no direction"
        )
        rows.append(
            [findings.cohort.features[feature], *(" ".join(cell) for cell in cells), verdict]
        )
    text = (
        "Does a higher value raise (▲) or lower (▼) the chance? Each cell has SHAP, then LIME. A "
        "filled arrow holds in 90 % "
        "of the explained splits, an open one in 65 %. Categories have no direction."
    )
    return [text, PageTable(["Feature", *findings.plan.models, "Agreement"], rows)]


def _forest(findings: Findings, forest: dict[str, Any]) -> Section:
    cohort, importance = findings.cohort, np.array(forest["importance"])
    top, sizes = np.argsort(-importance)[:TOP], list(findings.splits[0]["best_k"])
    caption = (
        "Left: out-of-bag importance over all rows. Right: features are ranked within each "
        "training set and tested outside it; "
        "picking the best k from this curve would flatter it."
    )
    with chart(caption, columns=2, height=3.2, left=2.0) as (picture, (left, right)):
        left.barh(range(len(top)), importance[top][::-1])
        left.set_yticks(
            range(len(top)), [_label(cohort.features[i]) for i in top[::-1]], fontsize=8
        )
        left.set_xlabel("Out-of-bag importance")
        mean, low, high = np.array([findings.metrics(k, "best_k")["auc"] for k in sizes], float).T
        right.errorbar(
            list(map(int, sizes)),
            mean,
            [mean - low, high - mean],
            fmt="o-",
            markersize=3,
            linewidth=1,
        )
        right.set(xlabel="The best k features", ylabel="AUC")
    wrong = np.nan_to_num(findings.by_row("forest")[1])
    hardest = [
        [cohort.labels[i], "yes" if cohort.outcome[i] else "no", f"{wrong[i]:.0%}"]
        for i in np.argsort(-wrong, kind="stable")[:10]
        if wrong[i]
    ]
    return Section(
        "The forest",
        [
            picture,
            "Recursive elimination keeps, most important first: "
            f"{', '.join(cohort.features[i] for i in forest['kept'])}.",
            f"{(wrong > 0.5).sum()} rows are misclassified more often than not. rows.csv has every "
            "row.",
            PageTable(["Most often misclassified", "Outcome", "Share of times"], hardest),
        ],
    )


def _tables(out: Path, findings: Findings, metrics: dict[str, Any]) -> None:
    cohort, models = findings.cohort, findings.plan.models
    ends = [f"{metric}_{end}" for metric in METRICS for end in ("low", "high")]
    rows = [
        [model, *(found[m][0] for m in METRICS), *(end for m in METRICS for end in found[m][1:])]
        for model, found in metrics.items()
    ]
    write_table(out / FILES[0], ["model", *METRICS, *ends], rows)
    columns = {
        f"{method}.{model}": findings.importance(method, model)
        for method in METHODS
        for model in models
    }
    columns |= {"out_of_bag.forest": findings.forest["importance"]} if findings.forest else {}
    write_table(
        out / FILES[1],
        ["feature", *columns],
        [
            [cohort.features[i], *(float(c[i]) for c in columns.values())]
            for i in findings.ranking()
        ],
    )
    write_table(out / FILES[2], COMPARISON, findings.comparisons())
    by_row = np.array([column for model in models for column in findings.by_row(model)]).T
    header = [
        "row",
        "outcome",
        *(f"{what}.{model}" for model in models for what in ("score", "misclassified")),
    ]
    cells = [[None if np.isnan(value) else value for value in row] for row in by_row.tolist()]
    write_table(
        out / FILES[3],
        header,
        [
            [label, int(y), *row]
            for label, y, row in zip(cohort.labels, cohort.outcome, cells, strict=True)
        ],
    )


def write(out: Path, findings: Findings, target: str) -> str:
    """Returns the page's headline."""
    cohort, top = findings.cohort, findings.ranking()[:TOP]
    metrics = {model: findings.metrics(model) for model in findings.plan.models}
    best = max(metrics, key=lambda model: metrics[model]["auc"][0] or 0)
    _tables(out, findings, metrics)
    area = _estimate(*metrics[best]["auc"])
    headline = f"{target} = {cohort.positive} is predicted best by {best}, with an AUC of {area}. "
    if (metrics[best]["auc"][1] or 0) > 0.5:
        headline += f"The models lean most on {', '.join(cohort.features[i] for i in top[:3])}."
    else:
        headline += (
            "That is not clearly better than chance, so the explanations below may be noise."
        )
    about: list[PageBlock] = [
        f"{len(cohort.outcome)} rows, {cohort.outcome.sum()} with the outcome; "
        f"{len(cohort.features)} features, "
        f"{len(cohort.levels)} of them categories; {np.isnan(cohort.values).sum()} values missing. "
        "The best of several models looks "
        "better than it is. Explanations show what a model uses, not what causes the outcome, and "
        "related features share their importance."
    ]
    if cohort.notes:
        about.append(Note(" ".join(cohort.notes)))
    sections = [
        Section("", about),
        _performance(findings, metrics),
        Section(
            "Why",
            [
                _importance(findings, top),
                _dependence(findings, best, top[:6]),
                *_directions(findings, top),
            ],
        ),
        *([_forest(findings, findings.forest)] if findings.forest else []),
    ]
    pages.write(out / FILES[4], f"What predicts {target}", headline, sections)
    return headline
