"""Cutting vessels at their declared stenoses, since a scheme has a stenosis at a vessel's start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import VESSEL_FIELDS, Anatomy, tapered_radius
from hemosim.network import Array, Network, column
from hemosim.physics import stenosis
from hemosim.schemes.solution import Probe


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
        radii = tapered_radius(network, vessel.radius_start, vessel.radius_end, ends)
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


def at_stenoses(anatomy: Anatomy, probes: Sequence[Probe]) -> tuple[Anatomy, list[Probe]]:
    """The same samples and places, on a network that declares no stenosis."""
    network = anatomy.network
    if not network.stenoses:
        return anatomy, list(probes)
    cut = _cut(network)
    arrays = {name: getattr(anatomy, name)[:, cut.parent] for name in VESSEL_FIELDS}
    ends = arrays["radius_start"], arrays["radius_end"]
    arrays["radius_start"] = tapered_radius(network, *ends, cut.start)
    arrays["radius_end"] = tapered_radius(network, *ends, cut.end)
    arrays["length"] = arrays["length"] * (cut.end - cut.start)

    downstream = range(len(network.vessels), len(cut.parent))
    declared = stenosis.lesion(
        arrays["radius_start"][:, downstream],
        anatomy.lesion_ratio,
        anatomy.lesion_length,
        anatomy.lesion_kt,
        anatomy.viscosity,
        anatomy.density,
    )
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
