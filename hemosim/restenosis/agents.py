"""The discs that tissue and stent are made of, and the sizes of the artery.

Lengths are in mm. x runs along the artery, whose axis is y = 0.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The pig's coronary artery of Nikishova et al. (2018).
LENGTH = 1.5
LUMEN = 1.0  # across, before stenting

HALF_HEIGHT = 0.78  # of a box chosen to hold the stented walls
CELL_RADIUS = 0.015  # as in ISR3D, the successor of the paper's model


class Kind(IntEnum):
    """All from CONTRACTILE on are smooth muscle cells."""

    STRUT = 0
    LAMINA = 1
    CONTRACTILE = 2
    CYCLING = 3
    CONTACT_INHIBITED = 4
    NITRIC_OXIDE_INHIBITED = 5
    DRUG_INHIBITED = 6


AGENT = np.dtype(
    [
        ("x", float),
        ("y", float),
        ("radius", float),
        ("rest_x", float),  # where it lay in the healthy wall
        ("rest_y", float),
        ("hoop", float),  # stiffness of the pull towards rest_y; 0 but in the original wall
        ("unrest", float),  # about the largest that the net force on it can be
        ("pressure", float),  # compressive contact forces over its diameter
        ("age_h", float),  # since its cycle began
        ("g1_h", float),  # the length of its phase of growth
        ("angle", float),  # along which it will divide
        ("cover_draw", float),  # a uniform number that decides when endothelium covers it
        ("drug", float),  # the concentration at its centre, over that which stops a cell
        ("kind", np.int8),
        ("wall", np.int8),  # 0 is the lower, 1 the upper
        ("pinned", np.bool_),  # cannot move along the artery
        ("exposed", np.bool_),  # a muscle cell of the wound or the neointima that faces the blood
        ("covered", np.bool_),  # by endothelium
    ],
    align=True,
)
Agents = NDArray[np.void]
Agent = np.record  # one of them in a kernel, where its fields are attributes


def discs(kind: Kind, x: ArrayLike, y: ArrayLike, radius: float) -> Agents:
    """Agents of the upper wall."""
    x, y = np.broadcast_arrays(x, y)
    agents = np.zeros(x.size, AGENT)
    agents["kind"] = kind
    agents["wall"] = 1
    agents["radius"] = radius
    agents["x"] = agents["rest_x"] = x.ravel()
    agents["y"] = agents["rest_y"] = y.ravel()
    return agents
