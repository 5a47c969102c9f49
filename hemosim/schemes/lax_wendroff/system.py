"""The tables that the reference scheme's kernels work on, in cm, mL, s and mmHg."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.schemes.records import Records

# The fields are defined beside their equations, in `vessels`, `junctions` and `lumped`.
VESSELS = Fields(constants="inverse_spacing reference_pressure friction")
POINTS = Fields(constants="rest_area stiffness", state="area velocity")
MIDPOINTS = Fields(
    constants="rest_area inverse_stiffness",
    scratch="head flow drag area_rate velocity_rate",
)
ENDS = Fields(
    constants="speed resistance loss inertance reference_pressure density reflection",
    state="last_flow flow_step",
    scratch=(
        "invariant invariant_step speed_ratio head head_slope flow flow_slope "
        "head_per_invariant node_head"
    ),
)
ODE = Fields(state="value", scratch="start rate rate_sum pressure")
COMPARTMENTS = Fields(constants="elastance", state=ODE.state, scratch=ODE.scratch)
WINDKESSELS = Fields(
    constants="proximal distal compliance pressure_beyond", state=ODE.state, scratch=ODE.scratch
)
SUBJECT = Fields(constants="dt density stressed_volume")  # one record
# What links and the outlets at junctions join; see `links`.
TERMINALS = Fields(state="head impedance", scratch="inflow conductance")
LINKS = Fields(constants="resistance inertance", state="flow")

NO_END = -1  # in place of an outlet's end, where it draws on a node's balance instead

# Kinds of node. From OUTLET on, a node has one end, and no balance of flows sets its head.
JUNCTION = 0
INLET = 1
OUTLET = 2
REFLECTOR = 3
AORTIC_ROOT = 4


class ExplicitSystem(NamedTuple):
    """Lane tables differ between samples. The rest is the same for all."""

    vessels: LaneTable
    points: LaneTable
    midpoints: LaneTable  # each follows the point of the same index
    ends: LaneTable  # of vessels, sorted by node
    volumes: LaneTable  # of the compartments
    flows: LaneTable  # of the connections
    windkessels: LaneTable  # their pressures
    outflows: LaneTable  # of the Windkessels, in a closed loop
    terminals: LaneTable  # the nodes, then the outlets' beds
    links: LaneTable
    subject: LaneTable
    forcing: LaneTable  # at every half step
    means: LaneTable
    trace: LaneTable
    vessel_records: Records  # these, the links' and the probes' are described in `grid.Grid`
    end_records: Records
    node_records: Records
    outlet_records: Records
    compartment_records: Records
    connection_records: Records
    link_records: Records
    chamber_channels: NDArray[np.int64]
    outlet_ends: NDArray[np.int64]
    outlet_nodes: NDArray[np.int64]
    root_end: int  # the aorta's end at the aortic root
    probe_records: Records
    channels: int  # of the forcing
    steps: int
    steps_per_trace: int
    reservoir: int  # the compartment that makes up for the volume that the ends lose
