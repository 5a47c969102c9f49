"""The tables and time steps that the default scheme's kernels work on.

Units are cm, mL, s and mmHg. Each state `y` has a partner `y_step`, its change over the last step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics import elimination
from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes, row
from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.schemes.records import Records

MID_VESSEL = -1.0
NO_BED = -1

# `head` is the total pressure H. After the solve, `source` holds its correction x.
NODES = Fields(state="head head_step", scratch="shunt source")
# The other fields are defined beside their equations, in `vessels`, `lumped` and `outlets`.
CELLS = Fields(
    constants="area rest_volume inverse_stiffness friction inertia reference_pressure",
    state="velocity velocity_step volume volume_step",
    scratch="mobility half_compliance",
)
LINKS = Fields(
    constants="resistance loss inertance",
    state="flow flow_step",
    scratch="conductance",
)
COMPARTMENTS = Fields(constants="elastance", state="volume volume_step", scratch="compliance")
OUTLETS = Fields(
    constants=(
        "proximal distal kinetic inverse_stiffness reference_pressure pressure_beyond "
        "compliance_factor"
    ),
    state="flow flow_step pressure pressure_step outflow outflow_step",
    scratch="conductance impedance transmission",
)
# One record. `pace` is the network's period over the sample's, and multiplies the clock's rates.
SUBJECT = Fields(constants="density pace")
SITES = Fields(constants="kinetic inverse_stiffness", state="uptake_step")  # one for each probe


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
    edges: LaneTable  # the cells, then the links, then R1 of each linked bed, then fill-in
    cells: LaneTable
    links: LaneTable  # the connections of the loop, the stenoses, then the declared links
    compartments: LaneTable
    outlets: LaneTable
    subject: LaneTable
    sites: LaneTable
    forcing: LaneTable  # at the end of each step
    means: LaneTable
    trace: LaneTable
    order: elimination.Order
    ends: NDArray[np.uint32]  # the left and right node of each edge; flow is positive to the right
    probes: NDArray[np.uint32]  # two cells and two nodes, whose averages lie at mid-vessel
    probe_shares: NDArray[np.floating]  # along the first of those cells, or MID_VESSEL
    inlet_nodes: NDArray[np.uint32]
    outlet_nodes: NDArray[np.uint32]
    bed_nodes: NDArray[np.int64]  # by outlet; NO_BED unless a link joins it
    compartment_nodes: NDArray[np.uint32]
    chamber_channels: NDArray[np.int64]
    outlet_records: Records
    compartment_records: Records
    connection_records: Records
    clock: Clock
    channels: int  # of the forcing


@inline
def rates(system: ImplicitSystem, step: int) -> tuple[Lanes, Lanes]:
    """The clock's `new` and `old`, at each sample's own heart rate."""
    pace = row(system.subject, 0).pace
    return pace * system.clock.new[step], pace * system.clock.old[step]
