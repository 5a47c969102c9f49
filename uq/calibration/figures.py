"""The figures of a calibration: the fit, prior against posterior, and correlated pairs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hemosim.io import pages
from hemosim.io.pages import BLUE, GREY, RED, Picture
from hemosim.network import Array
from uq.calibration.findings import QUANTILES, Findings
from uq.calibration.inference import Calibration
from uq.calibration.series import Series

MOST_PANELS = 24  # of one kind; the tables list everything
MOST_PAIRS = 6
MOST_MARKERS = 600
COLUMNS = 4
COLUMNS_OF_OUTPUTS = 3  # their names are long
PANEL_INCHES = 2.0
BINS = 30
PRIOR_TAIL = 0.002  # the share of the prior that is not drawn, on each side
NORMAL_95 = 1.96


def _plain(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as mathematics."""
    return text.replace("$", r"\$")


@contextmanager
def _panels(caption: str, count: int, across: int = COLUMNS) -> Iterator[tuple[Picture, list[Any]]]:
    columns = min(max(count, 2), across)
    rows = math.ceil(count / columns)
    with pages.chart(caption, rows, columns, PANEL_INCHES * rows + 0.4) as (picture, axes):
        for spare in axes[count:]:
            spare.set_visible(False)
        for panel in axes:
            panel.locator_params(nbins=4)
        yield picture, axes[:count]


def _wave(series: Series, fitted: Array, noise_sd: Array | float) -> Picture:
    when = series.time_s if series.phase is None else series.phase
    assert when is not None
    order = np.argsort(when)
    when = when[order]
    values = series.values[order]
    low, median, high = np.quantile(fitted[:, order], QUANTILES, axis=0)
    noise = NORMAL_95 * np.broadcast_to(noise_sd, order.shape)[order]
    caption = (
        f"The fit to {series.name}: the measured points, and the posterior's median and 95 % band. "
        "On the right, the same less the median; 95 % of the points should lie in the grey band."
    )
    dots = {"color": RED, "markersize": 2.5, "rasterized": len(when) > MOST_MARKERS}
    with pages.chart(caption, columns=2, height=3.0) as (picture, (fit, rest)):
        fit.plot(when, values, "o", label="measured", **dots)
        fit.fill_between(when, low, high, color=BLUE, alpha=0.35, linewidth=0)
        fit.plot(when, median, color=BLUE, linewidth=1, label="posterior")
        fit.set(title=_plain(series.name), ylabel=series.output.unit)
        fit.legend()
        rest.fill_between(when, -noise, noise, color=GREY, alpha=0.2, linewidth=0)
        rest.fill_between(when, low - median, high - median, color=BLUE, alpha=0.35, linewidth=0)
        rest.plot(when, values - median, "o", **dots)
        rest.set(title="Residuals", ylabel=series.output.unit)
        for panel in (fit, rest):
            panel.set_xlabel("Time [s]" if series.phase is None else "Phase")
    return picture


def _numbers(numbers: list[tuple[Series, Array]]) -> Picture:
    caption = "The fit to the numbers: each as measured, and in the posterior, with 95 % intervals."
    with _panels(caption, len(numbers), COLUMNS_OF_OUTPUTS) as (picture, axes):
        for panel, (series, fitted) in zip(axes, numbers, strict=True):
            assert series.sd is not None
            low, median, high = np.quantile(fitted[:, 0], QUANTILES)
            places = np.linspace(-0.3, 0.3, len(series.values) + 2)[1:-1]
            panel.errorbar(places, series.values, NORMAL_95 * series.sd, fmt="o", color=RED)
            panel.errorbar(1, median, [[median - low], [high - median]], fmt="o", color=BLUE)
            panel.set_xticks([0, 1], ["measured", "posterior"])
            panel.set(xlim=(-0.6, 1.6), title=_plain(series.name))
    return picture


def fits(calibration: Calibration, findings: Findings) -> list[Picture]:
    pairs = list(zip(calibration.measurements.series, calibration.fitted, strict=True))
    waves = [pair for pair in pairs if pair[0].output.is_wave]
    numbers = [pair for pair in pairs if not pair[0].output.is_wave]
    pictures = []
    for series, fitted in waves[:MOST_PANELS]:
        inferred = findings.fit[series.name].inferred_sd
        noise_sd = inferred.median if inferred else series.sd
        assert noise_sd is not None
        pictures.append(_wave(series, fitted, noise_sd))
    return pictures + ([_numbers(numbers[:MOST_PANELS])] if numbers else [])


def prior_and_posterior(calibration: Calibration) -> Picture:
    parameters = list(calibration.problem.parameters.values())[:MOST_PANELS]
    caption = "Each parameter's prior (grey) and posterior (blue), drawn to the same height."
    shares = np.linspace(PRIOR_TAIL, 1 - PRIOR_TAIL, 400)
    with _panels(caption, len(parameters)) as (picture, axes):
        for column, (panel, parameter) in enumerate(zip(axes, parameters, strict=True)):
            values = parameter.distribution.quantile(shares)
            spacing = np.maximum(np.gradient(values), np.finfo(float).tiny)
            density = spacing.min() / spacing  # in proportion to d share / d value
            panel.fill_between(values, density, color=GREY, alpha=0.3, linewidth=0)
            panel.plot(values, density, color=GREY, linewidth=1)  # seen through the posterior
            counts, edges = np.histogram(calibration.draws[:, column], BINS)
            # The outline keeps a very narrow posterior in sight.
            panel.stairs(counts / counts.max(), edges, fill=True, fc=BLUE, ec=BLUE, linewidth=0.8)
            panel.set(title=_plain(parameter.name), yticks=[])
            panel.spines["left"].set_visible(False)
    return picture


def correlated_pairs(calibration: Calibration, findings: Findings) -> Picture:
    pairs = findings.correlated[:MOST_PAIRS]
    every = math.ceil(len(calibration.draws) / MOST_MARKERS)
    draws = dict(zip(calibration.problem.names, calibration.draws[::every].T, strict=True))
    with _panels("Posterior draws of the strongly correlated pairs.", len(pairs)) as (
        picture,
        axes,
    ):
        for panel, pair in zip(axes, pairs, strict=True):
            first, second = pair.names
            panel.plot(draws[first], draws[second], ".", color=BLUE, markersize=2, alpha=0.5)
            panel.set(xlabel=_plain(first), title=_plain(f"{second} against {first}"))
    return picture
