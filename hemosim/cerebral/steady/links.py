"""The table of the steady circuit's links: its fields, its layout, and its form in a model.json.

Every link is a tube, which may have no length, in series with a stenosis, an outlet or a resistor.
The first 22 hold the middles of the head's arteries. Other tubes follow, then the two external
carotids if they are lumped, and last the supply, from the ground to the aorta.

The *plain* circuit has no other tubes. It is that of our own network, and all that version 1 stores.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.io.versioned import check_version

VERSION = 2
ARTERIES = len(variables.ARTERIES)
AORTA = 0  # its node. The ground's is the highest.
NONE = -1  # in place of an index

FROM_AORTA = ["r_cca", "l_cca", "r_va", "l_va"]
PLAIN_LINKS = ARTERIES + len(variables.SIDES) + 1

# What a link has that is the same for every sample. The names are keys of a surrogate's model.json.
_VERSION_1_FIELDS: list[tuple[str, type]] = [
    ("start", np.int64),
    ("end", np.int64),
    ("edge", np.int64),  # its number among the links that do not touch the ground, or NONE
    ("share", np.float32),  # the weight of its start in its pressure
    ("push_scale", np.float32),
    ("friction", np.float32),  # as `Anatomy.friction`
    ("reference_pressure", np.float32),
    ("wall_a", np.float32),  # a, a_rate and b of its `Wall`
    ("wall_rate", np.float32),
    ("wall_b", np.float32),
    ("wall_cap", np.float32),  # the greatest stiffness
    ("speed_0", np.float32),  # the three of `Vessel.speed_by_age`
    ("speed_1", np.float32),
    ("speed_2", np.float32),
    ("proximal_share", np.float32),  # these two are of its Windkessel
    ("compliance", np.float32),
    ("outlet", np.bool_),  # it ends in a Windkessel, or is a part of one
    ("carotid", np.bool_),  # it starts with a stenosis of the inputs
]
_VERSION_2_FIELDS: list[tuple[str, type]] = [
    ("artery", np.int64),  # the one of the 22 whose size it takes from the inputs, or NONE
    ("territory", np.int64),  # the one of `variables.BEDS` whose resistance it shares, or NONE
    ("length", np.float32),  # [cm], or as a share of its artery's
    ("radius_0", np.float32),  # without an artery: factors of 1 and age [cm]
    ("radius_1", np.float32),
    ("middle", np.float32),  # where its pressure is read, as a share of its length
    # With A0 its area, R = resistance + by_scale scale + by_territory R_territory + by_area / A0^2.
    ("resistance", np.float32),
    ("by_scale", np.float32),
    ("by_territory", np.float32),
    ("by_area", np.float32),
    ("loss", np.float32),  # K A0^2
    ("inertance", np.float32),  # beside that of its length
    ("tube", np.bool_),
    ("stenosed", np.bool_),  # it starts with a stenosis, of the inputs or of the network
    ("other_drain", np.bool_),  # an outlet into other arterioles than those of the ground
    ("path", np.int64),  # the one of `variables.LINKED_PATHS` whose conductance it has, or NONE
    ("lesioned", np.bool_),  # it starts with its artery's lesion of the inputs
    ("viscosity", np.float32),  # in that lesion
    ("arm", np.bool_),  # the arm's pressure follows it
]
LINK_SPEC = np.dtype(_VERSION_1_FIELDS + _VERSION_2_FIELDS, align=True)
LinkTable = NDArray[np.void]  # a LINK_SPEC for each link


class Layout(NamedTuple):
    """Counts, and the links that have a role. The kernels index by all of these."""

    nodes: int  # without the ground, whose number this is
    tubes: int
    supply: int
    arm: int  # a tube, or the supply if the arm is lumped with the body
    carotids: NDArray[np.uint32]  # right and left
    outlets: NDArray[np.uint32]  # by which the six territories drain, then any cerebellar beds
    other_drains: NDArray[np.uint32]
    has_paths: bool


def layout_of(links: LinkTable) -> Layout:
    """A table that the kernels cannot run raises ValueError."""
    ground = int(links["start"][-1])
    drains = links["end"] == ground
    carotids = [links["carotid"] & (links["artery"] == i) for i in variables.CAROTID_DIAMETERS]
    has_paths = bool((links["path"] != NONE).any())
    beds = variables.BEDS if has_paths else variables.OUTLETS
    outlets = [drains & (links["territory"] == i) for i in range(len(beds))]
    return Layout(
        nodes=ground,
        tubes=int(links["tube"].sum()),
        supply=len(links) - 1,
        arm=_only(links["arm"]),
        carotids=np.array([_only(each) for each in carotids], np.uint32),
        outlets=np.array([_only(each) for each in outlets], np.uint32),
        other_drains=np.flatnonzero(links["other_drain"]).astype(np.uint32),
        has_paths=has_paths,
    )


def flow_links(links: LinkTable) -> list[int]:
    """Those whose flows are outputs: the 22 arteries, and with paths the 8 beds."""
    layout = layout_of(links)
    return [*range(ARTERIES), *(layout.outlets.tolist() if layout.has_paths else ())]


def flow_columns(links: LinkTable) -> list[int]:
    """Where the flows of `flow_links` are among the outputs."""
    beds = range(variables.BED_FLOWS.start, variables.BED_FLOWS.stop)
    return [*range(ARTERIES), *(beds if layout_of(links).has_paths else ())]


def _only(chosen: NDArray[np.bool_]) -> int:
    if chosen.sum() != 1:
        raise ValueError("a role in the steady model has no link, or several")
    return int(chosen.argmax())


def blank_links(count: int) -> LinkTable:
    links = np.zeros(count, LINK_SPEC)
    links["artery"] = NONE
    links["territory"] = NONE
    links["path"] = NONE
    return links


def edge_numbers(links: LinkTable) -> NDArray[np.int64]:
    ground = links["start"][-1]
    inner = (links["start"] != ground) & (links["end"] != ground)
    return np.where(inner, np.cumsum(inner) - 1, NONE)


def is_plain(links: LinkTable, density: float) -> bool:
    """Whether version 1 holds all of it, and the four arteries of the neck alone leave the aorta."""
    if len(links) != PLAIN_LINKS:
        return False
    at_aorta = (links["start"] == AORTA) | (links["end"] == AORTA)
    in_neck = np.isin(variables.ARTERIES, FROM_AORTA)
    if (at_aorta[:ARTERIES] != in_neck).any():
        return False
    return bool((_from_version_1(links, density) == links).all())


def to_stored(links: LinkTable, density: float) -> dict[str, Any]:
    """The plain circuit keeps version 1, which has no number and which every release reads."""
    if is_plain(links, density):
        return {"links": {name: links[name].tolist() for name, _ in _VERSION_1_FIELDS}}
    columns = {name: links[name].tolist() for name in LINK_SPEC.names or ()}
    return {"format_version": VERSION, "links": columns}


def from_stored(stored: dict[str, Any], density: float) -> LinkTable:
    """The kernels check no bounds, so all that they index by is checked here."""
    columns = stored["links"]
    if "format_version" in stored:
        check_version(stored, VERSION, "the steady model")
        links = blank_links(len(columns["start"]))
        for name in LINK_SPEC.names or ():
            links[name] = columns[name]
    else:
        links = _from_version_1(columns, density)
    _check_order(links)
    _check_joined(links)
    return links


def _from_version_1(columns: LinkTable | dict[str, Any], density: float) -> LinkTable:
    links = blank_links(PLAIN_LINKS)
    for name, _ in _VERSION_1_FIELDS:
        links[name] = columns[name]
    arteries = links[:ARTERIES]
    arteries["artery"] = range(ARTERIES)
    arteries["length"] = 1.0
    arteries["middle"] = 0.5
    arteries["tube"] = True
    links["territory"][variables.OUTLET_FLOWS] = range(len(variables.OUTLETS))
    links["by_territory"][variables.OUTLET_FLOWS] = 1.0
    links["loss"][variables.OUTLET_FLOWS] = density / 2
    links["stenosed"] = links["carotid"]
    links["arm"][-1] = True
    return links


def _check_order(links: LinkTable) -> None:
    tubes = links["tube"].sum()
    in_order = ARTERIES <= tubes < len(links) and links["tube"][:tubes].all()
    layout = layout_of(links)
    known_inputs = (links["artery"] < ARTERIES) & (links["territory"] < len(layout.outlets))
    known_inputs &= links["path"] < len(variables.LINKED_PATHS)
    known_inputs &= ~links["lesioned"] | (layout.has_paths & (links["artery"] != NONE))
    known_inputs &= links["lesioned"].sum() == ARTERIES * layout.has_paths
    arm_in_place = links["arm"][ARTERIES:tubes].any() or links["arm"][-1]
    if not (in_order and known_inputs.all() and arm_in_place):
        raise ValueError("the links of the steady model are out of order")


def _check_joined(links: LinkTable) -> None:
    nodes = np.unique([links["start"], links["end"]])
    numbered = (nodes == np.arange(len(nodes))).all() and links["start"][-1] == nodes[-1]
    two_ends = (links["start"] != links["end"]).all()
    if not (numbered and two_ends and (links["edge"] == edge_numbers(links)).all()):
        raise ValueError("the links of the steady model do not join up")
