"""How many cells each vessel is cut into."""

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import Anatomy, as_drawn
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.physics import tube_law

# The most that log(radius) changes along a cell, for each millisecond of `cell_ms`. Our choice: at
# the usual 4 ms it gives a 70 % cone eight cells, and adds hardly any to published networks.
TAPER_PER_MS = 0.05
# Our choice, so that a mistyped `cell_ms` is refused before it fills the memory.
MAX_CELLS = 200_000


def _transit_ms(anatomy: Anatomy) -> Array:
    _, stiffness = anatomy.wall_at_middles()
    return np.asarray(1e3 * anatomy.length / tube_law.wave_speed(stiffness, anatomy.density))


def transit_margin(anatomy: Anatomy) -> tuple[float, ...]:
    """By vessel, the slowest of these samples' waves over the drawn one's, in time taken."""
    slowest = _transit_ms(anatomy).max(axis=0) / _transit_ms(as_drawn(anatomy.network))[0]
    # Rounded, so that another CPU's last digits give the same grid.
    return tuple(slowest.round(3).tolist())


def cell_counts(
    network: Network, cell_ms: float, even: bool, follow_taper: bool, margin: tuple[float, ...] = ()
) -> NDArray[np.int64]:
    """Cells of each vessel, from its size as drawn and its `margin`: every sample of a network has the same.

    Even counts put a grid point at mid-vessel, which the waveforms of tapered vessels need.
    Without `follow_taper` a short cone would keep its two cells however small `cell_ms` became,
    and refining would not show its error.
    """
    anatomy = as_drawn(network)
    transit_ms = _transit_ms(anatomy)[0] * np.array(margin or 1.0)
    counts = np.maximum(np.ceil(transit_ms / cell_ms), 1)
    if follow_taper:
        taper = np.abs(np.log(anatomy.radius_end[0] / anatomy.radius_start[0]))
        counts = np.maximum(counts, np.ceil(taper / (TAPER_PER_MS * cell_ms)))
    if even:
        counts += counts % 2
    if counts.sum() > MAX_CELLS:
        raise InputError(f"cell_ms: {cell_ms:g} gives more than {MAX_CELLS} cells")
    return counts.astype(np.int64)
