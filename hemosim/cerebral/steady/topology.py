"""The links and nodes of the steady circuit, and the checks that a network has that shape."""

import numpy as np
from numpy.typing import NDArray

from hemosim.anatomy import as_drawn
from hemosim.cerebral import circulation, variables
from hemosim.errors import InputError
from hemosim.network import Array, Network, Vessel

# Links are numbered: the arteries, the right and left external carotids, the supply.
ARTERIES = len(variables.ARTERIES)
SUPPLY = ARTERIES + 2
LINKS = SUPPLY + 1

NODES = 13  # the aorta, and the twelve places where arteries of the head meet
AORTA = 0
GROUND = NODES

FROM_AORTA = ["r_cca", "l_cca", "r_va", "l_va"]
# Any of these may be all but shut, and with the external carotids they fix every other flow.
INDEPENDENT = [
    "r_ica1",
    "l_ica1",
    "r_va",
    "r_a1",
    "l_a1",
    "r_p1",
    "l_p1",
    "acoa",
    "r_pcoa",
    "l_pcoa",
]
FREE_LINKS = [*map(variables.flow_of, INDEPENDENT), ARTERIES, ARTERIES + 1]

# How far a link's drop may be off even without flow, where it meets what the circuit leaves out.
# These are chosen [mmHg].
NECK_PUSH_SCALE = 0.05
OUTLET_PUSH_SCALE = 0.2
BODY_PUSH_SCALE = 1.0
# A chosen stand-in for R1 / (R1 + R2) where R1 is the artery's impedance. Only the pulse uses it.
MATCHED_PROXIMAL_SHARE = 0.2

# What a link has that is the same for every sample. The names are keys of a surrogate's model.json.
LINK_SPEC = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),
        ("edge", np.int64),  # its number among the links that do not touch the ground, or -1
        ("share", np.float32),  # the weight of its start in its mid-vessel pressure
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
        ("outlet", np.bool_),
        ("carotid", np.bool_),
    ],
    align=True,
)
LinkTable = NDArray[np.void]  # a LINK_SPEC for each link


def link_table(network: Network) -> LinkTable:
    """The circuit's links. A network whose head is joined in another way is refused."""
    links = np.zeros(LINKS, LINK_SPEC)
    arteries = [network.index(name) for name in variables.ARTERIES]
    vessels = [network.vessels[index] for index in arteries]
    drawn = as_drawn(network)
    links["friction"][:ARTERIES] = drawn.friction[0, arteries]
    links["wall_cap"][:ARTERIES] = drawn.max_stiffness[0, arteries]
    for link, vessel in zip(links[:ARTERIES], vessels, strict=True):
        _describe_artery(link, vessel)
    outlets = circulation.circle_outlets(network)
    for artery, index in zip(variables.OUTLET_FLOWS, outlets, strict=True):
        outlet = network.outlets[index]
        links["proximal_share"][artery] = outlet.proximal_share or MATCHED_PROXIMAL_SHARE
        links["compliance"][artery] = outlet.compliance
    links["push_scale"][ARTERIES:] = BODY_PUSH_SCALE

    nodes = _join(links, vessels)
    if nodes != NODES or np.linalg.matrix_rank(_flow_equations(links)) < LINKS:
        raise InputError(
            f"{network.source}: the 22 arteries of the head must join as in our network, "
            "for surrogates, patients and design=clinical. "
            "Use `simulate network=FILE`, `generate design=paper` or hemosim.solve"
        )
    return links


def _describe_artery(link: np.void, vessel: Vessel) -> None:
    link["reference_pressure"] = vessel.reference_pressure
    link["wall_a"] = vessel.wall.a
    link["wall_rate"] = vessel.wall.a_rate
    link["wall_b"] = vessel.wall.b
    link["speed_0"], link["speed_1"], link["speed_2"] = vessel.speed_by_age
    link["share"] = 0.5
    if vessel.name in variables.OUTLETS:
        link["outlet"] = True
        link["share"] = 1.0  # its end is beyond the Windkessel
        link["push_scale"] = OUTLET_PUSH_SCALE
    elif vessel.name in variables.CAROTIDS:
        link["carotid"] = True
        link["share"] = 0.0  # its start is before the stenosis
    elif vessel.name in FROM_AORTA:
        link["push_scale"] = NECK_PUSH_SCALE


def _join(links: LinkTable, vessels: list[Vessel]) -> int:
    """Set each link's ends, numbering the nodes as they are met. Returns how many there are."""
    numbers: dict[int | str, int] = {"aorta": AORTA}
    for link, vessel in zip(links[:ARTERIES], vessels, strict=True):
        start = "aorta" if vessel.name in FROM_AORTA else vessel.start
        link["start"] = numbers.setdefault(start, len(numbers))
        link["end"] = GROUND if link["outlet"] else numbers.setdefault(vessel.end, len(numbers))
    # The external carotids leave the common carotids, which are the first two links.
    links["start"][ARTERIES:] = [*links["end"][:2], GROUND]
    links["end"][ARTERIES:] = [GROUND, GROUND, AORTA]
    links["edge"] = _edge_numbers(links)
    return len(numbers)


def check_joined(links: LinkTable) -> None:
    """For links from a file: the kernels check no bounds, so all that they index by is checked."""
    ends = np.column_stack([links["start"], links["end"]])
    in_range = ends.min() >= 0 and ends.max() <= GROUND
    if not in_range or (links["edge"] != _edge_numbers(links)).any():
        raise ValueError("the links of the steady model do not join up")


def check_can_guide(network: Network) -> None:
    """Refuse a network in which the guided surrogate would force the wrong flows to balance.

    Other uses of the steady model only start from it, and take their flows from the solver.
    """
    link_table(network)
    elements = [each.name for each in network.stenoses] + [each.name for each in network.links]
    if branches := _unmodelled_branches(network) + elements:
        raise InputError(
            f"{network.source}: the guided surrogate balances flows among the 22 arteries "
            f"of the head alone, so it cannot represent {', '.join(branches)}. "
            "Use `assess model=solver`, or surrogate=paper with `run` and `train`"
        )


def _unmodelled_branches(network: Network) -> list[str]:
    """Vessels that meet a node at which the circuit balances its flows without them."""
    head = {name: network.vessels[network.index(name)] for name in variables.ARTERIES}
    common_carotids = ("r_cca", "l_cca")
    balanced = {vessel.start for name, vessel in head.items() if name not in FROM_AORTA}
    # What leaves at the end of a common carotid is a link of the circuit, the external carotid.
    balanced -= {head[name].end for name in common_carotids}
    balanced |= {vessel.end for name, vessel in head.items() if name not in common_carotids}

    branches = []
    for vessel in network.vessels:
        for node in (vessel.start, vessel.end):
            taken_for_aorta = vessel.name in FROM_AORTA and node == vessel.start
            if node in balanced and (vessel.name not in head or taken_for_aorta):
                branches.append(f"{vessel.name} (node {node})")
    return branches


def _one_hot(nodes: NDArray[np.int64]) -> Array:
    """(link, node). The ground has no column."""
    return np.eye(NODES + 1)[nodes, :-1]


def incidence(links: LinkTable) -> Array:
    """(link, node): 1 where the link starts and -1 where it ends."""
    return _one_hot(links["start"]) - _one_hot(links["end"])


def pressure_weights(links: LinkTable) -> Array:
    """(pressure, node): how the 23 output pressures follow the heads. The arm's is the aorta's."""
    share = links["share"][:, None]
    weights = share * _one_hot(links["start"]) + (1 - share) * _one_hot(links["end"])
    return np.asarray(weights[[*range(ARTERIES), SUPPLY]])


def flow_expansion(links: LinkTable) -> NDArray[np.int64]:
    """Rows of (artery, free link, sign), which give each artery's flow as a sum of the free ones."""
    inverse = np.linalg.inv(_flow_equations(links))
    signs = np.rint(inverse[:ARTERIES, : len(FREE_LINKS)]).astype(np.int64)
    terms = [(artery, FREE_LINKS[free], signs[artery, free]) for artery, free in np.argwhere(signs)]
    return np.array(terms)


def _flow_equations(links: LinkTable) -> Array:
    """Rows that pick the free flows, then the balance of each node."""
    return np.vstack([np.eye(LINKS)[FREE_LINKS], incidence(links).T])


def _edge_numbers(links: LinkTable) -> NDArray[np.int64]:
    inner = (links["start"] != GROUND) & (links["end"] != GROUND)
    return np.where(inner, np.cumsum(inner) - 1, -1)
