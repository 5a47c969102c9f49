"""The figures of a cohort's index. Their captions are in its templates."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from hemosim.io.pages import AMBER, BLUE, GREY, HALF_WIDTH, RED, Picture, chart
from hemosim.network import Array
from uq.patients.report import published
from uq.patients.report.agreement import Increases, Outcomes, event_of
from uq.patients.report.cohort_rows import AssessedRow
from uq.patients.surgery import THRESHOLD_PERCENT

# All sizes and limits here were chosen by eye.
MOST_NAMED = 40  # patients in a ranking; more go by their rank
MOST_LABELLED = 15  # points in a plot; of more, those with the largest errors
LABEL_LENGTH = 16
LETTER_INCHES = 0.075
SQUARE_HEIGHT = 3.6
LABEL_POINTS = 7
BAND_COLOUR = "#e4e7eb"


def _label(identifier: str) -> str:
    """Short, and with nothing that Matplotlib would take for mathematics or XML refuse."""
    text = "".join(letter if letter.isprintable() else " " for letter in identifier)
    if len(text) > LABEL_LENGTH:
        text = f"{text[: LABEL_LENGTH // 2 - 1]}…{text[-LABEL_LENGTH // 2 :]}"
    return text.replace("$", r"\$")


def _ranking_layout(rows: Sequence[AssessedRow]) -> dict[str, float]:
    if len(rows) > MOST_NAMED:
        return {"height": 4.0, "left": 0.6}
    longest = max(len(_label(row.id)) for row in rows)
    return {"height": 0.9 + 0.19 * len(rows), "left": 0.25 + LETTER_INCHES * longest}


def _name_rows(axis: Axes, rows: Sequence[AssessedRow]) -> None:
    if len(rows) > MOST_NAMED:
        axis.set_ylabel("Patients, by rank")
    else:
        axis.set_yticks(range(1, len(rows) + 1), [_label(row.id) for row in rows], fontsize=8)
    axis.set_ylim(len(rows) + 0.7, 0.3)


def ranked_chances(rows: Sequence[AssessedRow]) -> Picture:
    """`rows` are in order, the highest chance first."""
    layout = _ranking_layout(rows)
    chances = 100 * np.array([row.probability for row in rows])
    colours = [RED if event_of(row) else BLUE for row in rows]
    ranks = np.arange(1, len(rows) + 1)
    with chart(
        "", height=layout["height"], left=layout["left"], width=HALF_WIDTH, top=0.1
    ) as drawn:
        picture, (axis,) = drawn
        axis.axvspan(*published.RATE_PERCENT, color=BAND_COLOUR, linewidth=0)
        axis.hlines(ranks, 0, chances, colours, linewidth=_stroke(rows))
        axis.scatter(chances, ranks, (3 * _stroke(rows)) ** 2, colours, clip_on=False, zorder=3)
        axis.set(xlabel="Chance that flow doubles (%)", xlim=(0, 100))
        _name_rows(axis, rows)
    return picture


def ranked_increases(rows: Sequence[AssessedRow]) -> Picture:
    layout = _ranking_layout(rows)
    lows = np.array([row.low_increase_percent for row in rows])
    highs = np.array([row.high_increase_percent for row in rows])
    medians = np.array([row.median_increase_percent for row in rows])
    observed = np.array([row.observed_increase_percent for row in rows], float)
    ranks = np.arange(1, len(rows) + 1)
    size = 3 * _stroke(rows)
    with chart(
        "", height=layout["height"], left=layout["left"], width=HALF_WIDTH, top=0.1
    ) as drawn:
        picture, (axis,) = drawn
        axis.axvline(THRESHOLD_PERCENT, color=RED, linestyle="--", linewidth=1)
        axis.hlines(ranks, lows, highs, BLUE, alpha=0.5, linewidth=_stroke(rows))
        axis.plot(medians, ranks, "o", color=BLUE, markersize=size)
        axis.plot(observed, ranks, "^", color=AMBER, markersize=size)
        axis.set_xlabel("Increase in flow (%)")
        _name_rows(axis, rows)
    return picture


def _stroke(rows: Sequence[AssessedRow]) -> float:
    return 0.6 if len(rows) > MOST_NAMED else 1.7


def predicted_and_observed(increases: Increases) -> Picture:
    observed = increases.observed
    median = increases.median
    everything = np.concatenate([observed, median, [0, THRESHOLD_PERCENT]])
    margin = 0.12 * np.ptp(everything)
    ends = everything.min() - margin, everything.max() + margin
    with chart("", height=SQUARE_HEIGHT, width=HALF_WIDTH, top=0.1) as (picture, (axis,)):
        axis.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        for line in (axis.axhline, axis.axvline):
            line(THRESHOLD_PERCENT, color=RED, linestyle="--", linewidth=0.6)
        axis.vlines(observed, increases.low, increases.high, BLUE, alpha=0.35, linewidth=0.8)
        axis.set(xlabel="Observed increase (%)", ylabel="Predicted increase (%)")
        axis.set(xlim=ends, ylim=ends)
        _labelled_points(axis, observed, median, increases)
    return picture


def bland_altman(increases: Increases) -> Picture:
    means = (increases.median + increases.observed) / 2
    with chart("", height=SQUARE_HEIGHT, width=HALF_WIDTH, top=0.1) as (picture, (axis,)):
        axis.axhline(0, color=BAND_COLOUR, linewidth=0.8)
        axis.axhline(increases.bias.value, color=GREY, linewidth=1)
        for limit in increases.limits or ():
            axis.axhline(limit, color=GREY, linestyle="--", linewidth=0.8)
        axis.set_xlabel("Mean of predicted and observed (%)")
        axis.set_ylabel("Predicted less observed (points)")
        axis.margins(0.1)
        _labelled_points(axis, means, increases.errors, increases)
    return picture


def _labelled_points(axis: Axes, x: Array, y: Array, increases: Increases) -> None:
    """Each label takes the nearest height at which it covers no other, with a line to its point."""
    axis.plot(x, y, "o", color=BLUE, markersize=4 if len(x) <= MOST_NAMED else 2)
    axis.autoscale_view()
    per_pixel = 72 / axis.figure.dpi
    points = per_pixel * axis.transData.transform(np.column_stack([x, y]))
    left, bottom, right, top = per_pixel * np.array(axis.bbox.extents)
    shifts = sorted(LABEL_POINTS * np.arange(-MOST_LABELLED, MOST_LABELLED + 1), key=abs)
    dots = points if len(x) <= MOST_NAMED else []
    taken = [(across - 2, across + 2, up) for across, up in dots]
    for index in np.argsort(-np.abs(increases.errors))[:MOST_LABELLED]:
        text = _label(increases.ids[index])
        across, up = points[index]
        width = 0.62 * LABEL_POINTS * len(text)
        start = across + 5 if across + 5 + width < right else max(across - 5 - width, left)
        near = [level for first, last, level in taken if first < start + width and start < last]
        free = (
            shift
            for shift in shifts
            if bottom + 4 < up + shift < top
            and all(abs(up + shift - level) >= LABEL_POINTS for level in near)
        )
        shift = next(free, 0)
        taken.append((start, start + width, up + shift))
        axis.annotate(
            text,
            (x[index], y[index]),
            (start - across, shift),
            textcoords="offset points",
            va="center",
            fontsize=LABEL_POINTS,
            arrowprops={"arrowstyle": "-", "linewidth": 0.4, "relpos": (start < across, 0.5)}
            if shift
            else None,
        )


def roc(outcomes: Outcomes) -> Picture:
    cut_offs = np.append(np.inf, np.unique(outcomes.chances)[::-1])

    def share_positive(chances: Array) -> Array:
        return 1 - np.searchsorted(np.sort(chances), cut_offs) / len(chances)

    sensitivity = share_positive(outcomes.chances[outcomes.events])
    false_alarms = share_positive(outcomes.chances[~outcomes.events])
    table = outcomes.table
    assert table.sensitivity and table.specificity
    with chart("", height=SQUARE_HEIGHT, width=HALF_WIDTH, top=0.1) as (picture, (axis,)):
        axis.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        axis.plot(false_alarms, sensitivity, color=BLUE)
        axis.plot(1 - table.specificity.value, table.sensitivity.value, "o", color=AMBER)
        axis.set(xlabel="1 − specificity", ylabel="Sensitivity")
    return picture
