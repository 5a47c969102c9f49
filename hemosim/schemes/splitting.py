"""Cutting vessels at their declared stenoses, since a scheme has a stenosis at a vessel's start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hemosim import units
from hemosim.anatomy import VESSEL_FIELDS, Anatomy
from hemosim.network import Array, Network, column
from hemosim.physics import stenosis
from hemosim.schemes.solution import Probe

# An occlusion keeps this share of the diameter, which passes nothing and keeps the numbers finite.
LEAST_THROAT_SHARE = 1e-3


@dataclass(frozen=True)
class Cut:
    """`network` has the pieces: each vessel's first in its own place, then one after each stenosis.

    A piece runs between the shares `start` and `end` of the vessel `parent`.
    """

    network: Network
    parent: NDArray[np.int64]
    start: Array
    end: Array

    def probe(self, probe: Probe) -> Probe:
        """A probe that is just at a stenosis lies downstream of it."""
        pieces = np.flatnonzero((self.parent == probe.vessel) & (self.start <= probe.position))
        piece = int(pieces[self.start[pieces].argmax()])
        span = self.end[piece] - self.start[piece]
        return Probe(piece, float((probe.position - self.start[piece]) / span))


def _radius(network: Network, start: Array, end: Array, position: Array) -> Array:
    if network.linear_taper:
        return start + (end - start) * position
    return np.asarray(start * (end / start) ** position)


@lru_cache(maxsize=8)
def _cut(network: Network) -> Cut:
    lesions = network.stenoses
    whole = len(network.vessels)
    parent = np.array([*range(whole), *(lesion.vessel for lesion in lesions)])
    start = np.concatenate([np.zeros(whole), column(lesions, "position")])
    first_new_node = max(network.nodes) + 1
    start_node = [vessel.start for vessel in network.vessels]
    start_node += range(first_new_node, first_new_node + len(lesions))
    end = np.ones(len(parent))
    pieces = []
    for piece, index in enumerate(parent):
        vessel = network.vessels[index]
        end_node = vessel.end
        later = np.flatnonzero((parent == index) & (start > start[piece]))
        if len(later):
            following = later[start[later].argmin()]
            end[piece] = start[following]
            end_node = start_node[following]
        ends = np.array([start[piece], end[piece]])
        radii = _radius(network, np.array(vessel.radius_start), np.array(vessel.radius_end), ends)
        pieces.append(
            replace(
                vessel,
                start=start_node[piece],
                end=end_node,
                length=vessel.length * float(np.ptp(ends)),
                radius_start=float(radii[0]),
                radius_end=float(radii[1]),
            )
        )
    last_piece = {int(parent[piece]): int(piece) for piece in np.flatnonzero(end == 1)}
    outlets = [
        replace(outlet, vessel=last_piece[outlet.vessel])
        if outlet.node == network.vessels[outlet.vessel].end
        else outlet
        for outlet in network.outlets
    ]
    cut = replace(network, vessels=tuple(pieces), outlets=tuple(outlets), stenoses=())
    return Cut(cut, parent, start, end)


def _coefficients(anatomy: Anatomy, radius: Array) -> tuple[Array, Array, Array]:
    """R, K and L of `physics.stenosis`, less what the healthy stretch already has in its vessel."""
    distal_mm = 2 * radius / units.MM
    ratio = np.minimum(anatomy.lesion_ratio, 1 - LEAST_THROAT_SHARE)
    narrowed = stenosis.resistance_per_mm(distal_mm * (1 - ratio), distal_mm, anatomy.viscosity)
    healthy = stenosis.resistance_per_mm(distal_mm, distal_mm, anatomy.viscosity)
    area = np.pi * radius**2
    return (
        (narrowed - healthy) * anatomy.lesion_length / units.MM,
        stenosis.separation_loss(area, ratio, anatomy.lesion_kt, anatomy.density),
        (stenosis.KU - 1) * anatomy.density * anatomy.lesion_length / area,
    )


def at_stenoses(anatomy: Anatomy, probes: Sequence[Probe]) -> tuple[Anatomy, list[Probe]]:
    """The same samples and places, on a network that declares no stenosis."""
    network = anatomy.network
    if not network.stenoses:
        return anatomy, list(probes)
    cut = _cut(network)
    arrays = {name: getattr(anatomy, name)[:, cut.parent] for name in VESSEL_FIELDS}
    ends = arrays["radius_start"], arrays["radius_end"]
    arrays["radius_start"] = _radius(network, *ends, cut.start)
    arrays["radius_end"] = _radius(network, *ends, cut.end)
    arrays["length"] = arrays["length"] * (cut.end - cut.start)

    downstream = range(len(network.vessels), len(cut.parent))
    declared = _coefficients(anatomy, arrays["radius_start"][:, downstream])
    for name, values in zip(("resistance", "loss", "inertance"), declared, strict=True):
        arrays[f"stenosis_{name}"] = np.hstack([getattr(anatomy, f"stenosis_{name}"), values])
    margin = anatomy.transit_margin and tuple(anatomy.transit_margin[i] for i in cut.parent)
    pieces = replace(
        anatomy,
        network=cut.network,
        stenosed=(*anatomy.stenosed, *downstream),
        transit_margin=margin,
        **arrays,
    )
    return pieces, [cut.probe(probe) for probe in probes]
