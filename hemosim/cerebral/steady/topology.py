"""Matrices of the steady circuit's graph: incidence, output pressures and independent flows."""

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.cerebral.steady.links import (
    ARTERIES,
    NONE,
    LinkTable,
    flow_columns,
    flow_links,
    layout_of,
)
from hemosim.network import Array

# Any of these may be all but shut. As a difference of large flows, such a flow would be noise.
MAY_BE_SHUT = [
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


def _one_hot(links: LinkTable, end: str) -> Array:
    """(link, node). The ground has no column."""
    return np.eye(layout_of(links).nodes + 1)[links[end], :-1]


def incidence(links: LinkTable) -> Array:
    """(link, node): 1 where the link starts and -1 where it ends."""
    return _one_hot(links, "start") - _one_hot(links, "end")


def pressure_weights(links: LinkTable) -> Array:
    """(pressure, node): how the 23 output pressures follow the heads."""
    share = links["share"][:, None]
    weights = share * _one_hot(links, "start") + (1 - share) * _one_hot(links, "end")
    return np.asarray(weights[[*range(ARTERIES), layout_of(links).arm]])


def free_links(links: LinkTable) -> list[int]:
    """Those outside a spanning tree, whose flows fix all others.

    Kruskal's algorithm builds the tree, and comes last to the links that may be shut.
    """
    layout = layout_of(links)
    declared_stenoses = np.flatnonzero(links["stenosed"] & ~links["carotid"]).tolist()
    is_path = (links["path"] != NONE) | (links["territory"] >= len(variables.OUTLETS))
    preferred = [
        *np.flatnonzero(is_path).tolist(),
        *declared_stenoses,
        *map(variables.flow_of, MAY_BE_SHUT),
    ]
    preferred += [*range(ARTERIES, layout.supply), *range(ARTERIES), layout.supply]
    part = np.arange(layout.nodes + 1)  # of the growing forest, by node
    free = []
    for link in reversed(dict.fromkeys(preferred)):
        one, other = part[[links["start"][link], links["end"][link]]]
        if one == other:
            free.append(link)
        part[part == one] = other
    if len(set(part)) > 1:
        raise ValueError("the links of the steady model do not join up")
    return free[::-1]


def _flow_basis(links: LinkTable) -> NDArray[np.int64]:
    """(link, free link): the sign with which each free flow passes through each link."""
    free = free_links(links)
    # Rows that pick the free flows, then the balance of each node.
    equations = np.vstack([np.eye(len(links))[free], incidence(links).T])
    return np.rint(np.linalg.inv(equations)[:, : len(free)]).astype(np.int64)


def flow_expansion(links: LinkTable) -> NDArray[np.int64]:
    """Rows of (output, free link, sign), which give each output flow as a sum of the free ones."""
    free = free_links(links)
    columns = flow_columns(links)
    signs = _flow_basis(links)[flow_links(links)]
    terms = [(columns[flow], free[i], signs[flow, i]) for flow, i in np.argwhere(signs)]
    return np.array(terms, np.int64).reshape(-1, 3)


def allows_flows_of(links: LinkTable, other: LinkTable) -> bool:
    """Whether the 22 flows of the `other` circuit always balance in this one too."""
    basis = _flow_basis(links)[:ARTERIES]
    both = np.hstack([basis, _flow_basis(other)[:ARTERIES]])
    return bool(np.linalg.matrix_rank(both) == np.linalg.matrix_rank(basis))
