"""Turning the kept region of a network into the table of links."""

import numpy as np

from hemosim.cerebral import circulation, paths, variables
from hemosim.cerebral.steady.links import (
    AORTA,
    NONE,
    LinkTable,
    blank_links,
    edge_numbers,
)
from hemosim.cerebral.steady.region import at_node, bed, ends_of, equivalent_area, region_of
from hemosim.errors import InputError
from hemosim.network import Link, Network, Terminal, node_degrees

# How far a link's drop may be off even without flow, where it meets what the circuit leaves out.
# These are chosen [mmHg].
NECK_PUSH_SCALE = 0.05
OUTLET_PUSH_SCALE = 0.2
BODY_PUSH_SCALE = 1.0
# A chosen stand-in for R1 / (R1 + R2) where R1 is the impedance of an artery of the inputs.
MATCHED_PROXIMAL_SHARE = 0.2
LEAST_RESISTANCE = 1e-3  # chosen; it keeps the conductance of an outlet finite [mmHg s/mL]


def link_table(network: Network, with_paths: bool = False) -> LinkTable:
    """The links of the network's steady circuit."""
    links = _Assembly(circulation.as_closed_loop(network), with_paths).table()
    if (links["start"] == links["end"]).any():
        raise InputError(
            f"{network.source}: an artery of the head must lead away from the aorta, "
            "for surrogates, patients and our own designs. "
            "Use `simulate network=FILE`, `generate design=paper` or hemosim.solve"
        )
    return links


class _Assembly:
    """Collects links with the places that they join. An end of None is the ground."""

    def __init__(self, network: Network, with_paths: bool) -> None:
        self.with_paths = with_paths
        self.uncut = paths.add_paths(network) if with_paths else network
        self.region = region_of(self.uncut)
        self.pieces = self.region.pieces
        self.network = self.pieces.network
        find_beds = paths.bed_outlets if with_paths else paths.circle_outlets
        self.territories = find_beds(self.uncut)
        self.aorta = min(self.region.trunk)  # any place in it will do
        self.links: list[np.void] = []
        self.ends: list[tuple[Terminal | None, Terminal | None]] = []

    def table(self) -> LinkTable:
        middles = {probe.vessel: probe.position for probe in self.region.middles}
        in_order = dict.fromkeys([*middles, *self.region.vessels])
        rows = {piece: self._add_piece(piece, middles.get(piece, 0.5)) for piece in in_order}
        for index in self.region.outlets_in(self.region.kept):
            self._add_outlet(index, rows)
        for link in self.network.links:
            if self.region.holds((link.source, link.target)):
                self._add_lumped_link(link)
        if self.with_paths:
            self._take_path_inputs(rows)
        self._add_body()
        arm = rows[self.region.middles[-1].vessel] if self.region.keeps_arm else -1
        self.links[arm]["arm"] = True
        return self._numbered()

    def _take_path_inputs(self, rows: dict[int, int]) -> None:
        """The paths are the links that were added last. An artery's first piece has its index."""
        for path, link in enumerate(self.links[-paths.LINKS :]):
            link["path"] = path
        for name in variables.ARTERIES:
            link = self.links[rows[self.uncut.index(name)]]
            link["lesioned"] = True
            link["viscosity"] = self.network.viscosity

    def _add(self, start: Terminal | None, end: Terminal | None) -> np.void:
        link: np.void = blank_links(1)[0]
        self.links.append(link)
        self.ends.append((start, end))
        return link

    def _add_tube(self, start: Terminal, end: Terminal | None, piece: int) -> np.void:
        """With the wall and the width of a piece, and no length yet."""
        vessel = self.network.vessels[piece]
        link = self._add(start, end)
        link["tube"] = True
        link["friction"] = self.pieces.friction[0, piece]
        link["reference_pressure"] = vessel.reference_pressure
        link["wall_a"] = vessel.wall.a
        link["wall_rate"] = vessel.wall.a_rate
        link["wall_b"] = vessel.wall.b
        link["wall_cap"] = self.pieces.max_stiffness[0, piece]
        link["speed_0"], link["speed_1"], link["speed_2"] = vessel.speed_by_age
        link["share"] = 0.5
        if vessel.name in variables.ARTERIES:
            link["artery"] = variables.ARTERIES.index(vessel.name)
        else:
            radius = np.sqrt(equivalent_area(self.pieces, piece) / np.pi)
            link["radius_0"], link["radius_1"] = radius * np.array(vessel.radius_by_age)
        if {start, end} & self.region.trunk:
            link["push_scale"] = NECK_PUSH_SCALE
        return link

    def _add_piece(self, piece: int, middle: float) -> int:
        """Returns its row."""
        vessel = self.network.vessels[piece]
        link = self._add_tube(*ends_of(vessel), piece)
        link["middle"] = middle
        link["length"] = vessel.length
        if link["artery"] != NONE:
            link["length"] = (
                vessel.length / self.uncut.vessels[self.uncut.index(vessel.name)].length
            )
        if piece in self.pieces.stenosed:
            self._start_with_stenosis(link, piece)
        elif vessel.name in variables.CAROTIDS:
            link["carotid"] = link["stenosed"] = True
        if link["stenosed"]:
            link["share"] = 0.0  # its start is before the stenosis
        return len(self.links) - 1

    def _start_with_stenosis(self, link: np.void, piece: int) -> None:
        """Its R and K go with 1 / A0^2, as the vessel's size changes with the inputs or with age."""
        lesion = self.pieces.stenosed.index(piece)
        area = equivalent_area(self.pieces, piece)
        if link["artery"] != NONE:  # which is uniform, however it is drawn
            area = np.pi * self.pieces.radius_start[0, piece] ** 2
        link["stenosed"] = True
        link["by_area"] = self.pieces.stenosis_resistance[0, lesion] * area**2
        link["loss"] = self.pieces.stenosis_loss[0, lesion] * area**2
        link["push_scale"] = NECK_PUSH_SCALE

    def _add_outlet(self, index: int, rows: dict[int, int]) -> None:
        """As the end of its vessel's link if it can be; else as a link. A linked bed's R2 is another."""
        outlet = self.network.outlets[index]
        is_linked = bed(index) in self.network.terminals
        end = bed(index) if is_linked else self._drain_of(index)
        row = rows.get(outlet.vessel)
        if row is not None and self._can_end_its_vessel(index, row):
            link = self.links[row]
            self.ends[row] = (self.ends[row][0], end)
        else:
            link = self._add_tube(at_node(outlet.node), end, outlet.vessel)
            link["resistance"] = LEAST_RESISTANCE
        self._lose_dynamic_pressure(link, index)
        if is_linked:
            self._add_linked_bed(index, link)
            return
        self._drain(link, index)
        self._take_resistance(link, index, 1.0)
        link["proximal_share"] = self._proximal_share(index)

    def _drain_of(self, index: int) -> Terminal | None:
        return self.aorta if self.region.bypasses_supply(index) else None

    def _can_end_its_vessel(self, index: int, row: int) -> bool:
        outlet = self.network.outlets[index]
        is_free = node_degrees(self.network.vessels)[outlet.node] == 1
        is_free = is_free and at_node(outlet.node) not in self.network.terminals
        at_end = outlet.node == self.network.vessels[outlet.vessel].end
        would_loop = self.ends[row][0] in self.region.trunk and self.region.bypasses_supply(index)
        return is_free and at_end and not would_loop and not self.links[row]["stenosed"]

    def _add_linked_bed(self, index: int, proximal: np.void) -> None:
        outlet = self.network.outlets[index]
        share = self._proximal_share(index)
        proximal["proximal_share"] = 1.0
        distal = self._add_tube(bed(index), self._drain_of(index), outlet.vessel)
        self._drain(distal, index)
        if index in self.territories:
            self._take_resistance(proximal, index, share)
            self._take_resistance(distal, index, 1 - share)
        else:  # the scale multiplies the total, and leaves R1
            proximal["resistance"] += share * outlet.resistance
            distal["resistance"] = -share * outlet.resistance
            self._take_resistance(distal, index, 1.0)
        distal["resistance"] += LEAST_RESISTANCE

    def _proximal_share(self, index: int) -> float:
        outlet = self.network.outlets[index]
        if index in self.territories:
            return outlet.proximal_share or MATCHED_PROXIMAL_SHARE
        proximal, _ = self.pieces.windkessels()
        return float(proximal[0, index] / outlet.resistance)

    def _lose_dynamic_pressure(self, link: np.void, index: int) -> None:
        """A Windkessel on a free end sees the static pressure: K = rho / (2 A_end^2)."""
        link["outlet"] = True
        link["share"] = 1.0  # its end is beyond the Windkessel
        link["push_scale"] = OUTLET_PUSH_SCALE
        if self.network.at_junction[index]:
            return
        narrowing = 1.0
        if link["artery"] == NONE:
            end_area, _ = self.pieces.outlet_wall()
            piece = self.network.outlets[index].vessel
            narrowing = equivalent_area(self.pieces, piece) / end_area[0, index]
        link["loss"] = self.network.density / 2 * narrowing**2

    def _drain(self, link: np.void, index: int) -> None:
        link["outlet"] = True
        link["compliance"] = self.network.outlets[index].compliance
        link["other_drain"] = self.region.drains_elsewhere(index)
        link["push_scale"] = BODY_PUSH_SCALE if link["other_drain"] else OUTLET_PUSH_SCALE

    def _take_resistance(self, link: np.void, index: int, share: float) -> None:
        """That share of the outlet's R1 + R2, which is an input or follows the scale."""
        if index in self.territories:
            link["territory"] = self.territories.index(index)
            link["by_territory"] = share
        else:
            link["by_scale"] = share * self.network.outlets[index].resistance

    def _add_lumped_link(self, declared: Link) -> None:
        # A tube without length resists nothing, so any wall will do.
        link = self._add_tube(declared.source, declared.target, self.region.aorta.vessel)
        link["resistance"] = declared.resistance
        link["inertance"] = declared.inertance
        link["push_scale"] = NECK_PUSH_SCALE

    def _add_body(self) -> None:
        """The lumped external carotids, and the supply."""
        first = len(self.links)
        if self.region.externals:
            for name in ("r_cca", "l_cca"):
                self._add(at_node(self.uncut.vessels[self.uncut.index(name)].end), None)
        self._add(None, self.aorta)
        for link in self.links[first:]:
            link["push_scale"] = BODY_PUSH_SCALE

    def _numbered(self) -> LinkTable:
        """Nodes are numbered as they are met, after the aorta and before the ground."""
        met = dict.fromkeys(place for pair in self.ends for place in pair)
        inner = [place for place in met if place in self.region.kept]
        numbers: dict[Terminal | None, int] = dict.fromkeys(self.region.trunk, AORTA)
        numbers |= {place: number for number, place in enumerate([*inner, None], AORTA + 1)}
        links: LinkTable = np.array(self.links)
        links["start"] = [numbers[start] for start, _ in self.ends]
        links["end"] = [numbers[end] for _, end in self.ends]
        links["edge"] = edge_numbers(links)
        return links
