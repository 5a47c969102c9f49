"""The tables that the reference scheme's kernels work on, in cm, mL, s and mmHg."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.numerics.workspace import Fields, LaneTable
from hemosim.schemes.forcing import Forcing
from hemosim.schemes.records import Records

# The fields are defined beside their equations, in `vessels`, `junctions` and `lumped`.
VESSELS = Fields(given="inverse_spacing")
POINTS = Fields(given="rest_area stiffness", state="area velocity")
MIDPOINTS = Fields(
    given="rest_area inverse_stiffness",
    scratch="head flow drag area_rate velocity_rate",
)
ENDS = Fields(
    given="speed resistance loss inertance",
    state="last_flow flow_step",
    scratch=(
        "invariant invariant_step speed_ratio head head_slope flow flow_slope "
        "head_per_invariant node_head"
    ),
)
ODE = Fields(state="value", scratch="start rate rate_sum pressure")
WINDKESSELS = Fields(given="distal", state=ODE.state, scratch=ODE.scratch)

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
    means: LaneTable
    trace: LaneTable
    vessel_records: Records  # these three are described in `grid.Grid`
    end_records: Records
    node_records: Records
    outlet_records: Records
    compartment_records: Records
    connection_records: Records
    outlet_ends: NDArray[np.int64]
    root_end: int  # the aorta's end at the aortic root
    probes: NDArray[np.int64]
    forcing: Forcing  # at every half step
    steps: int
    steps_per_trace: int
    dt: float
    density: float
    stressed_volume: float
    reservoir: int  # the compartment that makes up for the volume that the ends lose
