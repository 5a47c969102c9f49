"""Plots of predicted against simulated values."""

from typing import Any

from hemosim.io import pages
from hemosim.network import Array

PLOTTED_SAMPLES = 2000  # chosen to keep a page small and legible


def draw(axis: Any, simulated: Array, predicted: Array, title: str) -> None:
    # Through one of the points, as the origin would stretch the axes.
    axis.axline((simulated[0], simulated[0]), slope=1, color=pages.GREY, linewidth=0.6)
    shown = slice(PLOTTED_SAMPLES)
    axis.plot(simulated[shown], predicted[shown], ".", markersize=1.5, rasterized=True)
    axis.set_title(title, fontsize=8)
    axis.locator_params(nbins=3)
    axis.tick_params(labelsize=6)
