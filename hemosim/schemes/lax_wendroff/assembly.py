"""Setting up the reference scheme: its stable time step, and the coefficients of each sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hemosim.anatomy import Anatomy, as_drawn
from hemosim.errors import InputError
from hemosim.network import Array, Network, column
from hemosim.numerics import periodic
from hemosim.numerics.workspace import Workspace, packing_for
from hemosim.physics import tube_law, windkessel
from hemosim.schemes import initial_state, records
from hemosim.schemes.forcing import FORCING, channels, forcing_at
from hemosim.schemes.lax_wendroff import stepping
from hemosim.schemes.lax_wendroff.grid import Grid, grid_of
from hemosim.schemes.lax_wendroff.system import (
    COMPARTMENTS,
    ENDS,
    LINKS,
    MIDPOINTS,
    NO_END,
    ODE,
    POINTS,
    SUBJECT,
    TERMINALS,
    VESSELS,
    WINDKESSELS,
    ExplicitSystem,
)
from hemosim.schemes.resolution import MMHG_PER_ML, Resolution
from hemosim.schemes.solution import Probe, Solution, result_tables, trace_shape

# The margins of the time step are our choice.
SPEED_MARGIN = 1.4  # (c + |U|) / c0 that the CFL condition allows for
FRICTION_MARGIN = 0.6  # a two-step scheme needs dt times a rate of decay under 2, so 0.5 at least
WINDKESSEL_MARGIN = 0.5  # Runge-Kutta needs that product under 2.78, so 0.36 at least
MAX_STEPS = 10_000_000  # in a beat; our limit on what is worth waiting for
# A wave carries the pressure rho c U, which is about this many mmHg for each cm/s in an artery.
MMHG_PER_CM_S = 0.5
LEAST_RESISTANCE = 1e-4  # stands in for an R1 of zero [mmHg s/mL]
START_IMPEDANCE = 1e3  # of a terminal in the first step; any large value holds the links still


def _stable_steps(anatomy: Anatomy, grid: Grid) -> Array:
    """Steps a beat that waves, wall friction and the Windkessels need, for each sample."""
    network = anatomy.network
    area, stiffness = anatomy.wall(grid.vessel, grid.position)
    speed = tube_law.wave_speed(stiffness, anatomy.density)
    inverse_dx = (grid.counts / anatomy.length)[:, grid.vessel]
    crossing_rate = SPEED_MARGIN * speed * inverse_dx
    friction_rate = anatomy.friction[:, grid.vessel] / (anatomy.density * area)
    vessel_rate = crossing_rate + FRICTION_MARGIN * friction_rate

    proximal, distal = anatomy.windkessels()
    outlet_points = grid.end_records["point"][grid.outlet_ends]
    impedance = (anatomy.density * speed / area)[:, outlet_points]
    impedance = np.where(grid.outlet_ends == NO_END, 0.0, impedance)  # that one's node lags a step
    outlet_rate = windkessel.fastest_rate(
        proximal + impedance,
        distal,
        anatomy.outlet_compliance,
        column(network.outlets, "inertance"),
    )
    steps_per_second = np.maximum(
        vessel_rate.max(axis=1),
        WINDKESSEL_MARGIN * outlet_rate.max(axis=1, initial=0),
    )
    return steps_per_second * anatomy.period[:, 0]


def _end_elements(anatomy: Anatomy, grid: Grid, proximal: Array) -> dict[str, Array]:
    """What lies between each end and its node: R1, the aortic root's damping, or a stenosis."""
    resistance, loss, inertance, reflection = np.zeros((4, len(anatomy), len(grid.end_records)))
    on_an_end = grid.outlet_ends != NO_END
    outlet_ends = grid.outlet_ends[on_an_end]
    resistance[:, outlet_ends] = proximal[:, on_an_end]
    reflection[:, outlet_ends] = anatomy.outlet_reflection[:, on_an_end]
    density = anatomy.density * np.ones(len(grid.end_records))
    density[:, outlet_ends] = 0.0  # a Windkessel sees the static pressure
    if loop := anatomy.network.loop:
        resistance[:, grid.root_end] = loop.compartments[-1].damping
    end_points = grid.end_records["point"].tolist()
    first_points = grid.vessel_records["first"]
    stenosed = [end_points.index(first_points[vessel]) for vessel in anatomy.stenosed]
    resistance[:, stenosed] += anatomy.stenosis_resistance
    loss[:, stenosed] = anatomy.stenosis_loss
    inertance[:, stenosed] = anatomy.stenosis_inertance
    return {
        "ends.resistance": resistance,
        "ends.loss": loss,
        "ends.inertance": inertance,
        "ends.reflection": reflection,
        "ends.density": density,
        "ends.reference_pressure": anatomy.reference_pressure[:, grid.end_records["vessel"]],
    }


def _sample_values(anatomy: Anatomy, grid: Grid, steps: int) -> dict[str, Array]:
    """The coefficients and the initial state, as (sample, record) by `table.field`."""
    forcing = forcing_at(anatomy, np.linspace(0, anatomy.network.period, 2 * steps + 1))
    area, stiffness = anatomy.wall(grid.vessel, grid.position)
    # The midpoint after a vessel's last point is never used.
    midpoints = np.minimum(grid.position + 0.5 / grid.counts[grid.vessel], 1.0)
    midpoint_area, midpoint_stiffness = anatomy.wall(grid.vessel, midpoints)
    end_stiffness = stiffness[:, grid.end_records["point"]]
    proximal, distal = anatomy.windkessels()
    spacing = anatomy.length / grid.counts

    pressures = initial_state.arterial_pressures(anatomy, proximal, distal)
    reference_pressure = anatomy.reference_pressure[:, grid.vessel]
    strain = tube_law.strain(pressures.arteries - reference_pressure, 1 / stiffness)
    added_area = area * tube_law.area_gain(strain)
    is_end = grid.position % 1 == 0
    trapezoid_weight = np.where(is_end, 0.5, 1.0) * spacing[:, grid.vessel]
    arterial_volume = (added_area * trapezoid_weight).sum(axis=1)
    loop = initial_state.loop_state(anatomy, pressures, arterial_volume)
    node_heads = np.tile(pressures.arteries, len(grid.node_records))
    return {
        "vessels.inverse_spacing": 1 / spacing,
        "vessels.reference_pressure": anatomy.reference_pressure,
        "vessels.friction": anatomy.friction,
        "points.rest_area": area,
        "points.stiffness": stiffness,
        "points.area": area + added_area,
        "midpoints.rest_area": midpoint_area,
        "midpoints.inverse_stiffness": 1 / midpoint_stiffness,
        "ends.speed": tube_law.wave_speed(end_stiffness, anatomy.density),
        **_end_elements(anatomy, grid, proximal),
        "windkessels.distal": distal,
        "windkessels.value": pressures.windkessels,
        "windkessels.proximal": np.maximum(proximal, LEAST_RESISTANCE),
        "windkessels.compliance": anatomy.outlet_compliance,
        "windkessels.pressure_beyond": anatomy.pressure_beyond,
        "volumes.value": loop.volume,
        "volumes.elastance": anatomy.elastance,
        "terminals.head": np.hstack([node_heads, pressures.windkessels]),
        "terminals.impedance": np.full((1, 1), START_IMPEDANCE),
        "links.resistance": anatomy.link_resistance,
        "links.inertance": anatomy.link_inertance,
        "subject.dt": anatomy.period / steps,
        "subject.density": anatomy.density,
        "subject.stressed_volume": anatomy.stressed_volume,
        "forcing.value": forcing.reshape(len(forcing), -1),
    }


def _watched(network: Network) -> dict[str, float]:
    """The fields that must repeat from beat to beat, with the factors that turn them to mmHg."""
    if network.loop:
        return {"windkessels.value": 1.0, "volumes.value": MMHG_PER_ML}
    watched = {"windkessels.value": 1.0, "points.velocity": MMHG_PER_CM_S}
    if not column(network.outlets, "compliance").any():  # only the vessels hold a pressure
        area, stiffness = as_drawn(network).wall_at_middles()
        watched["points.area"] = float((stiffness / (2 * area)).min())  # dP / dA
    return watched


def _reservoir(compartments: records.Records) -> int:
    """The most compliant linear compartment, where added blood changes the pressure least."""
    is_linear = compartments["volume_scale"] == 0
    return int(np.argmin(np.where(is_linear, compartments["elastance"], np.inf)))


def _system(
    network: Network,
    grid: Grid,
    probes: Sequence[Probe],
    resolution: Resolution,
    multiple: int,
    keep_traces: bool,
    alone: bool,
) -> tuple[ExplicitSystem, Workspace]:
    """Empty tables, for a beat of `multiple` times the resolution's steps."""
    steps = resolution.steps * multiple
    compartments = records.compartment_records(network)
    connections = records.connection_records(network)
    layout = {
        "vessels": (VESSELS, len(network.vessels)),
        "points": (POINTS, len(grid.vessel)),
        "midpoints": (MIDPOINTS, len(grid.vessel)),
        "ends": (ENDS, len(grid.end_records)),
        "volumes": (COMPARTMENTS, len(compartments)),
        "flows": (ODE, len(connections)),
        "windkessels": (WINDKESSELS, len(network.outlets)),
        "outflows": (ODE, len(network.outlets) if network.loop else 0),
        "terminals": (TERMINALS, len(grid.node_records) + len(network.outlets)),
        "links": (LINKS, len(network.links)),
        "subject": (SUBJECT, 1),
        "forcing": (FORCING, (2 * steps + 1) * channels(network)),
        **result_tables(network, probes, resolution, keep_traces),
    }
    space = Workspace(packing_for(resolution.precision, alone), layout)
    system = ExplicitSystem(
        **{name: space[name] for name in layout},
        vessel_records=grid.vessel_records,
        end_records=grid.end_records,
        node_records=grid.node_records,
        outlet_records=records.outlet_records(network),
        compartment_records=compartments,
        connection_records=connections,
        link_records=grid.link_records,
        chamber_channels=records.chamber_channels(network),
        outlet_ends=grid.outlet_ends,
        outlet_nodes=grid.outlet_nodes,
        root_end=grid.root_end,
        probe_records=grid.probe_records(probes),
        channels=channels(network),
        steps=steps,
        steps_per_trace=multiple,
        reservoir=_reservoir(compartments) if network.loop else 0,
    )
    return system, space


def run(
    anatomy: Anatomy, probes: Sequence[Probe], resolution: Resolution, keep_traces: bool = False
) -> Solution:
    """Run every sample to its periodic state.

    Each sample takes `steps` times the least power of two that is stable for it, so that its
    result does not depend on the others.
    """
    network = anatomy.network
    grid = grid_of(network, resolution, anatomy.transit_margin)
    needed = _stable_steps(anatomy, grid)
    if needed.max() > MAX_STEPS:
        raise InputError(
            f"scheme: lax_wendroff would need {needed.max():.0f} steps a beat; use implicit"
        )
    least_multiples = np.maximum(needed / resolution.steps, 1)
    multiples = 2 ** np.ceil(np.log2(least_multiples)).astype(int)
    time = np.linspace(0, network.period, resolution.steps + 1)[1:]

    def run_group(multiple: int) -> Solution:
        group = anatomy.take(multiples == multiple)
        system, space = _system(
            network,
            grid,
            probes,
            resolution,
            multiple,
            keep_traces,
            keep_traces and len(anatomy) == 1,
        )
        stream, mixer = periodic.prepare(
            space,
            _sample_values(group, grid, system.steps),
            samples=len(group),
            trace_shape=trace_shape(probes, resolution, keep_traces),
            watched=_watched(network),
            tolerance=resolution.tolerance_mmhg,
            max_beats=resolution.max_beats,
        )
        stepping.run(system, stream, mixer)
        return Solution.of(stream, len(probes), time, np.full(len(time), 1 / len(time)))

    groups = [run_group(int(multiple)) for multiple in np.unique(multiples)]
    return _joined(groups, samples=np.argsort(multiples, kind="stable"))


def _joined(groups: list[Solution], samples: np.ndarray) -> Solution:
    """One solution in the caller's order. `samples` lists the groups' samples, end to end."""
    original_order = np.argsort(samples)
    joined = {}
    for name in (
        "flow",
        "pressure",
        "outlet_flow",
        "beats",
        "change",
        "flow_waves",
        "pressure_waves",
    ):
        parts = [getattr(group, name) for group in groups]
        joined[name] = np.concatenate(parts)[original_order]
    return replace(groups[0], **joined)
