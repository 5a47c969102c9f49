"""Narrowings that are drawn as thin vessels, where the 1D equations miss most of the loss.

They keep total pressure where a lumen widens again. In a stenosis the jet separates from the wall
there, and its kinetic energy is lost.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from hemosim.network import Network

# Reductions of the diameter. The first loses about 0.2 mmHg by separation in a carotid. A whole
# vessel between two forks needs the second, as normal communicating arteries reach 0.4.
LOCAL_REDUCTION = 0.3
WHOLE_REDUCTION = 0.5


class _End(NamedTuple):
    """A vessel as seen from one of its nodes."""

    vessel: int
    radius: float
    far_node: int
    far_radius: float


Ends = dict[int, list[_End]]  # by node


def drawn_narrowings(network: Network, skipped: Collection[str] = ()) -> dict[str, float]:
    """The reduction in diameter at each throat, by the name of a vessel that has the throat."""
    ends: Ends = defaultdict(list)
    for i, vessel in enumerate(network.vessels):
        ends[vessel.start].append(_End(i, vessel.radius_start, vessel.end, vessel.radius_end))
        ends[vessel.end].append(_End(i, vessel.radius_end, vessel.start, vessel.radius_start))
    found = {}
    for first_node, chain in _chains(ends):
        index, reduction = _throat(network, ends, first_node, chain)
        name = network.names[index]
        if reduction and name not in skipped:
            found[name] = reduction
    return found


def _throat(network: Network, ends: Ends, first_node: int, chain: list[_End]) -> tuple[int, float]:
    """The vessel with the chain's tightest narrowing, and its reduction, or 0 if that is too mild."""
    radii = np.array([(end.radius, end.far_radius) for end in chain]).ravel()
    before = _widest_beside(network, ends, first_node, chain[0].vessel)
    after = _widest_beside(network, ends, chain[-1].far_node, chain[-1].vessel)
    widest_before = np.maximum(np.maximum.accumulate(radii), before)
    widest_after = np.maximum(np.maximum.accumulate(radii[::-1])[::-1], after)
    # A throat is narrower than the lumen on both sides, so a plain taper has none.
    reductions = 1 - radii / np.minimum(widest_before, widest_after)
    throat = int(reductions.argmax())
    reduction = float(reductions[throat])
    is_local = 1 - radii[throat] / radii.max() >= LOCAL_REDUCTION
    least = LOCAL_REDUCTION if is_local else WHOLE_REDUCTION
    vessel = chain[throat // 2].vessel  # each has two radii
    return vessel, reduction if reduction >= least else 0.0


def _chains(ends: Ends) -> list[tuple[int, list[_End]]]:
    """Vessels in series between forks and free ends, each run with the node at which it starts."""
    chains = []
    walked = set()
    for node, here in ends.items():
        for end in here:
            if len(here) == 2 or end.vessel in walked:
                continue
            chain = [end]
            while len(onward := ends[chain[-1].far_node]) == 2:
                chain.append(next(other for other in onward if other.vessel != chain[-1].vessel))
            walked.add(chain[-1].vessel)  # so that it is not walked again from its other end
            chains.append((node, chain))
    return chains


def _widest_beside(network: Network, ends: Ends, node: int, vessel: int) -> float:
    """An inlet counts as wide: a throat right behind it makes a jet too."""
    if network.inflow and node in network.inflow.nodes:
        return np.inf
    return max((end.radius for end in ends[node] if end.vessel != vessel), default=0.0)


def narrowing_notes(network: Network, skipped: Collection[str] = ()) -> list[str]:
    found = drawn_narrowings(network, skipped)
    if not found:
        return []
    places = ", ".join(f"{name} ({100 * reduction:.0f} %)" for name, reduction in found.items())
    return [
        "A drawn narrowing has no separation loss, so the pressure drop is far too low if it is a "
        f"stenosis: {places}. Draw the healthy vessel, and declare the lesion under `stenoses:` in "
        "a network file of ours or in a problem file."
    ]
