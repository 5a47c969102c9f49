"""Figures 4 to 8 of Nikishova et al. (2018), for any output."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import norm

from hemosim.io.pages import BLUE, COLOURS, GREY, RED, Picture, chart
from hemosim.network import Array
from uq.simulators.analysis import Statistics, ratio

Axes = Mapping[str, Sequence[Any]]
INK = "#1c2026"
SHOWN = 5  # inputs; the tables have them all


def _leading(found: Statistics, inputs: list[str]) -> list[tuple[int, str]]:
    variance = np.nansum((found.total * found.sd[..., None] ** 2).reshape(-1, len(inputs)), axis=0)
    return [(i, inputs[i]) for i in sorted(np.argsort(-variance)[:SHOWN])]


def _band(axis: Any, x: Any, y: Array, error: Array, colour: str, label: str) -> None:
    axis.plot(x, y, color=colour, linewidth=1.3, label=label)
    axis.fill_between(x, y - error, y + error, color=colour, alpha=0.15, linewidth=0)


def distribution(name: str, values: Array, threshold: float | None) -> Picture:
    caption = "The distribution over all runs, and a normal one with the same mean and variance."
    with chart(caption, height=2.4, left=0.9) as (picture, (axis,)):
        bins = min(max(int(len(values) ** 0.5), 5), 60)
        # Counted as shares of the range, so that values which differ by rounding alone have bins.
        heights, edges = np.histogram((values - values.min()) / np.ptp(values), bins, density=True)
        edges = values.min() + np.ptp(values) * edges
        axis.stairs(heights / np.ptp(values), edges, fill=True, color=BLUE, alpha=0.7)
        x = np.linspace(edges[0], edges[-1], 200)
        axis.plot(x, norm.pdf(x, values.mean(), values.std()), "--", color=RED)
        if threshold is not None:
            axis.axvline(threshold, color=INK, linestyle=":")
        axis.set(xlabel=name, ylabel="Probability density")
    return picture


def spread(name: str, found: Statistics, axes: Axes, threshold: float | None) -> Picture:
    ((label, x),) = axes.items()
    caption = (
        "Left: the mean, and one standard deviation either side, in all and by chance alone. "
        "Right: those two as shares of the mean."
    )
    with chart(caption, columns=2) as (picture, (left, right)):
        left.plot(x, found.mean, color=INK, label="Mean")
        for sd, colour, part in [(found.sd, RED, "Total"), (found.aleatory_sd, BLUE, "Aleatory")]:
            left.plot(x, found.mean + sd, "--", color=colour, linewidth=1, label=part)
            left.plot(x, found.mean - sd, "--", color=colour, linewidth=1)
            right.plot(x, 100 * ratio(sd, found.mean), color=colour)
        if threshold is not None:
            left.axhline(threshold, color=GREY, linestyle=":", label="Threshold")
        left.set(xlabel=label, ylabel=name)
        left.legend()
        right.set(xlabel=label, ylabel="Coefficient of variation (%)")
        right.set_ylim(0, min(right.get_ylim()[1], 200))
    return picture


def indices(found: Statistics, axes: Axes, inputs: list[str]) -> Picture:
    ((label, x),) = axes.items()
    caption = (
        "Variances, first-order indices and total indices, with bands of one standard error. "
        "What the black line of the second panel lacks to 1 is due to inputs acting together."
    )
    with chart(caption, rows=3, height=7.0) as (picture, (parts, first, total)):
        parts.plot(x, found.sd**2, color=INK, label="Total")
        parts.plot(x, found.aleatory_sd**2, "--", color=INK, label="Aleatory")
        for colour, (i, name) in zip(COLOURS, _leading(found, inputs), strict=False):
            index, error = found.first[:, i], found.first_error[:, i]
            _band(parts, x, index * found.sd**2, error * found.sd**2, colour, name)
            _band(first, x, index, error, colour, name)
            _band(total, x, found.total[:, i], found.total_error[:, i], colour, name)
        first.plot(x, found.first.sum(axis=1) + found.aleatory_share, color=INK)
        total.plot(x, found.aleatory_share, "--", color=INK)
        parts.legend(ncols=2)
        parts.set(ylabel="Variance", ylim=np.array([-0.1, 1.1]) * found.sd.max() ** 2)
        first.set(
            title="Black: all first-order indices and the aleatory share", ylabel="First order"
        )
        total.set(title="Dashed: the aleatory share, which is part of each", ylabel="Total")
        for axis in (parts, first, total):
            axis.set(xlabel=label if axis is total else None, xmargin=0)
        for axis in (first, total):
            axis.set_ylim(-0.2, 1.4)
    return picture


def _map(axis: Any, values: Array, axes: Axes, title: str, **style: Any) -> None:
    (y_label, y), (x_label, x) = axes.items()
    image = axis.pcolormesh(x, y, values, shading="nearest", rasterized=True, **style)
    axis.figure.colorbar(image, ax=axis, shrink=0.8)
    axis.set(title=title, xlabel=x_label, ylabel=y_label)


def moment_maps(found: Statistics, axes: Axes) -> Picture:
    caption = "Of a map of presence, the mean is the probability of presence."
    with chart(caption, columns=2, height=3.4) as (picture, (mean, variance)):
        _map(mean, found.mean, axes, "Mean", cmap="magma_r")
        _map(variance, found.sd**2, axes, "Variance", cmap="magma_r")
    return picture


def index_maps(found: Statistics, axes: Axes, inputs: list[str]) -> Picture:
    shown = _leading(found, inputs)
    caption = (
        "Sobol indices point by point. Points with under a tenth of the largest variance are left "
        "blank, since few runs differ there."
    )
    varies = found.sd**2 >= 0.1 * found.sd.max() ** 2
    with chart(caption, len(shown), 2, height=2.9 * len(shown)) as (picture, panels):
        for row, (i, name) in enumerate(shown):
            for column, (kind, index) in enumerate(
                [("First order", found.first), ("Total", found.total)]
            ):
                values = np.where(varies, index[..., i], np.nan)
                _map(panels[2 * row + column], values, axes, f"{kind}: {name}", vmin=0, vmax=1)
    return picture
