"""The discs that tissue and stent are made of. Lengths are in mm, and the axis of the artery is y = 0."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

LENGTH = 1.5
LUMEN = 1.0  # across, before stenting
HALF_HEIGHT = 0.78  # of a box that holds the stented walls
CELL_RADIUS = 0.015


class Kind(IntEnum):
    """All from CONTRACTILE on are smooth muscle cells."""

    STRUT = 0
    LAMINA = 1
    CONTRACTILE = 2
    CYCLING = 3
    CONTACT_INHIBITED = 4
    NITRIC_OXIDE_INHIBITED = 5


AGENT = np.dtype(
    [
        ("x", float),
        ("y", float),
        ("radius", float),
        ("rest_x", float),
        ("rest_y", float),
        ("hoop", float),  # stiffness of the pull towards rest_y; 0 but in the original wall
        ("unrest", float),  # about the largest that the net force on it can be
        ("pressure", float),  # compressive contact forces over its diameter
        ("age_h", float),
        ("g1_h", float),
        ("angle", float),  # along which it will divide
        ("covered_at", float),  # the wall's endothelial coverage from which it is covered
        ("kind", np.int8),
        ("wall", np.int8),  # 0 is the lower, 1 the upper
        ("pinned", np.bool_),  # cannot move along the artery
    ],
    align=True,
)
Agents = NDArray[Any]


def discs(kind: Kind, x: Any, y: Any, radius: float) -> Agents:
    """Agents of the upper wall."""
    x, y = (np.ravel(values) for values in np.broadcast_arrays(x, y))
    agents = np.zeros(len(x), AGENT)
    agents["kind"], agents["wall"], agents["radius"] = kind, 1, radius
    agents["x"], agents["y"] = agents["rest_x"], agents["rest_y"] = x, y
    return agents
