"""The tables and time steps that the default scheme's kernels work on.

Units are cm, mL, s and mmHg. Each state `y` has a partner `y_step`, its change over the last step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics import elimination
from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.schemes.forcing import Forcing
from hemosim.schemes.records import Records

# `head` is the total pressure H. After the solve, `source` holds its correction x.
NODES = Fields(state="head head_step", scratch="shunt source")
# The other fields are defined beside their equations, in `vessels`, `lumped` and `outlets`.
CELLS = Fields(
    given="area rest_volume inverse_stiffness friction inertia",
    state="velocity velocity_step volume volume_step",
    scratch="mobility half_compliance",
)
LINKS = Fields(
    given="resistance loss inertance",
    state="flow flow_step",
    scratch="conductance",
)
COMPARTMENTS = Fields(state="volume volume_step", scratch="compliance")
OUTLETS = Fields(
    given="proximal distal kinetic inverse_stiffness",
    state="flow flow_step pressure pressure_step outflow outflow_step",
    scratch="conductance impedance transmission",
)


class Clock(NamedTuple):
    """The coefficients of variable-step BDF2, for each step.

        y' = new (y_next - y) - old y_step
        y* = y + step_ratio y_step,  the extrapolation of y_next

    With a step dt that is w = `step_ratio` times the one before,
    new = (1 + 2 w) / ((1 + w) dt) and old = w^2 / ((1 + w) dt).
    """

    new: NDArray[np.floating]
    old: NDArray[np.floating]
    step_ratio: NDArray[np.floating]
    weight: NDArray[np.floating]  # of the step in a mean over the beat


class ImplicitSystem(NamedTuple):
    """Lane tables differ between samples. The rest is the same for all."""

    nodes: LaneTable
    edges: LaneTable  # the cells, then the links, then fill-in
    cells: LaneTable
    links: LaneTable  # the connections of the loop, then the stenoses
    compartments: LaneTable
    outlets: LaneTable
    means: LaneTable
    trace: LaneTable
    order: elimination.Order
    ends: NDArray[np.uint32]  # the left and right node of each edge; flow is positive to the right
    reference_pressure: NDArray[np.floating]  # by cell
    probes: NDArray[np.uint32]  # two cells and two nodes, whose averages lie at mid-vessel
    inlet_nodes: NDArray[np.uint32]
    outlet_nodes: NDArray[np.uint32]
    compartment_nodes: NDArray[np.uint32]
    outlet_records: Records
    compartment_records: Records
    connection_records: Records
    clock: Clock
    forcing: Forcing  # at the end of each step
    density: float
