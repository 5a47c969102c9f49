"""Which parts of a network the steady circuit keeps as links, and which it lumps.

The *trunk* is the aorta with its short, wide and unstenosed branches. It loses next to no pressure,
and becomes one node. Without it the network falls into parts. Those that hold an artery of the head
are kept whole, as is the arm's if it is narrowed, and the others are `rest_of_body`. The external
carotids are lumped too while they are dead ends that mirror each other.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hemosim.anatomy import Anatomy, as_drawn
from hemosim.cerebral import variables
from hemosim.cerebral.paths import circle_outlets
from hemosim.cerebral.steady.links import FROM_AORTA
from hemosim.network import Array, Network, Terminal, Vessel
from hemosim.schemes.solution import Probe
from hemosim.schemes.splitting import at_stenoses

# Limits on l / A^2, to which a vessel's resistance is proportional [1/cm^3]. They are chosen.
MAX_IN_TRUNK = 15.0  # our subclavians have 12 before the vertebrals, and lose 0.2 mmHg there
MAX_IN_LUMPED_ARM = 800.0  # about one and a half times that of our arm
TAPER_POINTS = 16  # of the midpoint rule along a vessel

Pair = tuple[Terminal, Terminal]


@dataclass(frozen=True)
class Region:
    """Places are `Terminal`s: nodes, and the beds that links end in.

    pieces     the network as drawn, cut at its stenoses; `vessels` and `middles` refer to it
    middles    of the 22 arteries, and then of the arm if it is kept
    aorta      where the trunk's pressure is read in the uncut network
    kept       the places that become nodes of their own
    externals  the places in the lumped external carotids; none if they are kept
    """

    pieces: Anatomy
    middles: list[Probe]
    aorta: Probe
    trunk: set[Terminal]
    kept: set[Terminal]
    externals: set[Terminal]

    @property
    def keeps_arm(self) -> bool:
        return len(self.middles) > len(variables.ARTERIES)

    @property
    def vessels(self) -> list[int]:
        ends = map(ends_of, self.pieces.network.vessels)
        return [i for i, pair in enumerate(ends) if self.holds(pair)]

    def holds(self, places: Iterable[Terminal]) -> bool:
        """Whether the circuit has a link for what joins these places."""
        touched = set(places)
        return bool(touched & self.kept) and not touched & self.externals

    def drains_elsewhere(self, outlet: int) -> bool:
        network = self.pieces.network
        return network.outlets[outlet].drain != ground_of(network)

    def bypasses_supply(self, outlet: int) -> bool:
        """Whether an outlet's link returns to the aorta, so that its flow is not the supply's.

        The supply's flow raises the ground's pressure, and that into other arterioles must not.
        """
        return self.drains_elsewhere(outlet) and outlet not in circle_outlets(self.pieces.network)

    def outlets_in(self, places: set[Terminal]) -> list[int]:
        outlets = self.pieces.network.outlets
        return [i for i, outlet in enumerate(outlets) if {at_node(outlet.node), bed(i)} & places]


def ground_of(network: Network) -> int | None:
    """The compartment into which the first of the brain's outlets drains."""
    return network.outlets[circle_outlets(network)[0]].drain


def at_node(number: int) -> Terminal:
    return Terminal(number, is_bed=False)


def bed(outlet: int) -> Terminal:
    return Terminal(outlet, is_bed=True)


def ends_of(vessel: Vessel) -> Pair:
    return at_node(vessel.start), at_node(vessel.end)


def equivalent_area(anatomy: Anatomy, vessel: int) -> float:
    """Of the uniform tube with the same resistance: the mean of A^-2, to the power -1/2 [cm^2]."""
    positions: Array = (np.arange(TAPER_POINTS) + 0.5) / TAPER_POINTS
    area, _ = anatomy.wall(np.full(TAPER_POINTS, vessel), positions)
    return float(np.mean(area**-2) ** -0.5)


@lru_cache(maxsize=4)
def region_of(network: Network) -> Region:
    observed = [Probe(network.index(name)) for name in [*variables.ARTERIES, "arm"]]
    pieces, middles = at_stenoses(as_drawn(network), observed)
    aorta, first_branch = _first_branch(network)
    trunk = _trunk(network, pieces, first_branch)
    pairs = _pairs(pieces.network)

    seeds = _places_of(pieces.network, variables.ARTERIES)
    arm = _places_of(pieces.network, ["arm"])
    if _arm_is_narrowed(network, pieces, trunk):
        seeds |= arm
    kept = _reached(seeds - trunk, pairs, barred=trunk)
    if not kept.intersection(ends_of(pieces.network.vessels[middles[-1].vessel])):
        middles.pop()
    externals = _lumped_externals(network, pairs, trunk)
    return Region(pieces, middles, aorta, trunk, kept - externals, externals)


def _places_of(network: Network, names: Iterable[str]) -> set[Terminal]:
    """The ends of all vessels of these names. A piece has the name of its vessel."""
    chosen = set(names)
    return {end for vessel in network.vessels if vessel.name in chosen for end in ends_of(vessel)}


def _pairs(network: Network) -> list[Pair]:
    """The places that each vessel joins, then each link, then the R1 of each linked bed."""
    beds = [end for end in network.terminals if end.is_bed]
    return [
        *map(ends_of, network.vessels),
        *((link.source, link.target) for link in network.links),
        *((at_node(network.terminal_node(end)), end) for end in beds),
    ]


def _reached(seeds: set[Terminal], pairs: list[Pair], barred: set[Terminal]) -> set[Terminal]:
    neighbours = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    reached: set[Terminal] = set()
    front = seeds
    while front:
        reached |= front
        front = {other for place in front for other in neighbours[place]} - reached - barred
    return reached


def _first_branch(network: Network) -> tuple[Probe, Terminal]:
    """Where the aorta first divides. Whatever lies before that is part of the supply."""
    assert network.loop is not None
    pairs = _pairs(network)
    place = at_node(network.loop.root)
    (onward,) = [i for i, pair in enumerate(pairs) if place in pair]
    while True:
        start, end = pairs[onward]
        place = end if place == start else start
        others = [i for i, pair in enumerate(pairs) if place in pair and i != onward]
        if len(others) != 1 or others[0] >= len(network.vessels):
            return Probe(onward, float(place == end)), place
        (onward,) = others


def _slenderness(anatomy: Anatomy, vessel: int) -> float:
    """l / A^2."""
    return float(anatomy.length[0, vessel]) / equivalent_area(anatomy, vessel) ** 2


def _trunk(network: Network, pieces: Anatomy, first_branch: Terminal) -> set[Terminal]:
    origins = {at_node(network.vessels[network.index(name)].start) for name in FROM_AORTA}
    in_head = _places_of(pieces.network, variables.ARTERIES) - origins
    wide = [
        ends_of(vessel)
        for i, vessel in enumerate(pieces.network.vessels)
        if i not in pieces.stenosed and _slenderness(pieces, i) < MAX_IN_TRUNK
    ]
    return _reached({first_branch}, wide, barred=in_head)


def _arm_is_narrowed(network: Network, pieces: Anatomy, trunk: set[Terminal]) -> bool:
    arm = network.index("arm")
    stenosed = any(lesion.vessel == arm for lesion in network.stenoses)
    on_trunk = at_node(network.vessels[arm].start) in trunk
    return stenosed or not on_trunk or _slenderness(pieces, arm) > MAX_IN_LUMPED_ARM


def _lumped_externals(network: Network, pairs: list[Pair], trunk: set[Terminal]) -> set[Terminal]:
    """All that hangs on the two carotid forks, if one fitted conductance can stand for each side."""
    head = _places_of(network, variables.ARTERIES)
    observed = head | _places_of(network, ["arm"]) | trunk
    linked = {at_node(network.terminal_node(end)) for end in network.terminals}
    stenosed = _places_of(network, [network.names[lesion.vessel] for lesion in network.stenoses])
    outlet_nodes = {at_node(outlet.node) for outlet in network.outlets}
    sides = []
    for common, internal in zip(("r_cca", "l_cca"), variables.CAROTIDS, strict=True):
        fork = at_node(network.vessels[network.index(common)].end)
        joined = [vessel for vessel in network.vessels if fork in ends_of(vessel)]
        branches = [vessel for vessel in joined if vessel.name not in (common, internal)]
        if len(joined) != 3 or len(branches) != 1 or fork in outlet_nodes:
            return set()
        side = _reached(set(ends_of(branches[0])) - {fork}, pairs, barred={fork})
        if side & (observed | linked | stenosed):
            return set()
        sides.append(side)
    right, left = sides
    drains = {outlet.drain for outlet in network.outlets if at_node(outlet.node) in right}
    mirrored = _sizes(network, right) == _sizes(network, left)
    return right | left if mirrored and drains == {ground_of(network)} else set()


def _sizes(network: Network, places: set[Terminal]) -> list[str]:
    """The vessels and outlets at these places, without their names and numbers."""
    vessels = [vessel for vessel in network.vessels if places.intersection(ends_of(vessel))]
    outlets = [outlet for outlet in network.outlets if at_node(outlet.node) in places]
    return sorted(
        [repr(replace(vessel, name="", start=0, end=0)) for vessel in vessels]
        + [repr(replace(outlet, vessel=0, node=0)) for outlet in outlets]
    )
