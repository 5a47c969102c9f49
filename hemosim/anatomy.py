"""What can differ between the samples of one network: sizes, walls, outlets, blood and heart."""

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemosim.network import Array, Network, column
from hemosim.physics import tube_law, windkessel

REFERENCE_AGE = 25.0  # years; that of the subject whom the built-in network describes
# The fields of an anatomy that have a column for each vessel.
VESSEL_FIELDS = (
    "length",
    "radius_start",
    "radius_end",
    "stiffening",
    "reference_pressure",
    "friction_factor",
    "wall_a",
    "wall_a_rate",
    "wall_b",
    "wall_b_rate",
    "wall_c",
    "max_wave_speed",
)


def tapered_radius(
    network: Network, start: Array | float, end: Array | float, position: Array
) -> Array:
    """At a share `position` of the way along vessels with these radii at their ends."""
    if network.linear_taper:
        return start + (end - start) * position
    return np.asarray(start * np.exp(np.log(end / start) * position))


@dataclass(frozen=True)
class Anatomy:
    """Arrays have a row for each sample. Those from `reference_pressure` on may have one row for all.

    Their meanings and units are those of the like-named fields in `hemosim.network`.
    """

    network: Network
    length: Array
    radius_start: Array
    radius_end: Array
    stiffening: Array  # multiplies a vessel's beta
    outlet_resistance: Array  # R1 + R2
    outlet_scale: Array  # multiplies an outlet's total and leaves its R1
    stenosed: tuple[int, ...]  # vessels that lose the pressure R Q + K Q |Q| + L Q' at their start
    stenosis_resistance: Array  # R
    stenosis_loss: Array  # K
    stenosis_inertance: Array  # L
    reference_pressure: Array
    friction_factor: Array
    wall_a: Array
    wall_a_rate: Array
    wall_b: Array
    wall_b_rate: Array
    wall_c: Array
    max_wave_speed: Array
    outlet_proximal_share: Array  # NaN where R1 is the vessel's impedance
    outlet_compliance: Array
    outlet_pressure: Array
    outlet_reflection: Array  # NaN for a Windkessel
    density: Array  # these four have one column
    viscosity: Array
    period: Array
    stressed_volume: Array
    elastance: Array  # by compartment; the passive part
    active_elastance: Array
    lesion_ratio: Array  # by the network's declared stenoses
    lesion_length: Array
    lesion_kt: Array
    link_resistance: Array
    link_inertance: Array
    inflow_scale: Array  # by inlet
    inflow_wave: Array | None = None  # (sample, inlet, even phase), in place of the network's
    # By vessel, how much longer than as drawn a wave may take along it. Cells are counted for that.
    transit_margin: tuple[float, ...] = ()

    def __len__(self) -> int:
        return len(self.length)

    def take(self, samples: np.ndarray | slice) -> "Anatomy":
        """The rows that an index, a mask or a slice selects."""
        selected: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray) and len(value) == len(self):
                selected[field.name] = value[samples]
        return replace(self, **selected)

    def wall(self, vessels: NDArray[np.integer], position: Array) -> tuple[Array, Array]:
        """Area A0 and stiffness beta at fractions `position` along `vessels`, as (sample, point)."""
        start = self.radius_start[:, vessels]
        end = self.radius_end[:, vessels]
        radius = tapered_radius(self.network, start, end, position)
        stiffness = (
            self.wall_a[:, vessels] * np.exp(self.wall_a_rate[:, vessels] * radius)
            + self.wall_b[:, vessels] * np.exp(self.wall_b_rate[:, vessels] * radius)
            + self.wall_c[:, vessels] / radius
        )
        stiffness = stiffness * self.stiffening[:, vessels]
        stiffness = np.minimum(stiffness, self.max_stiffness[:, vessels])
        return np.pi * radius**2, stiffness

    @property
    def max_stiffness(self) -> Array:
        """For each vessel, the beta = 2 rho c^2 at which its wall has its highest wave speed."""
        return 2 * self.density * self.max_wave_speed**2

    @property
    def friction(self) -> Array:
        """For each vessel, f in the force per volume f U / A."""
        return self.friction_factor * np.pi * self.viscosity

    @property
    def mean_inflow(self) -> Array:
        """Of each inlet."""
        if self.inflow_wave is not None:
            return np.asarray(self.inflow_wave.mean(axis=2) * self.inflow_scale)
        return _drawn_mean_inflow(self.network) * self.inflow_scale

    @property
    def outlet_reference_pressure(self) -> Array:
        """That of each outlet's vessel."""
        return self.reference_pressure[:, column(self.network.outlets, "vessel").astype(int)]

    @property
    def pressure_beyond(self) -> Array:
        """The fixed pressure that each outlet drains to, or at which a reflecting one rests."""
        is_windkessel = np.isnan(self.outlet_reflection)
        return np.where(is_windkessel, self.outlet_pressure, self.outlet_reference_pressure)

    def wall_at_middles(self) -> tuple[Array, Array]:
        """A0 and beta at the middle of every vessel."""
        every_vessel = np.arange(len(self.network.vessels))
        return self.wall(every_vessel, np.array(0.5))

    def outlet_wall(self) -> tuple[Array, Array]:
        """A0 and beta where each outlet joins its vessel, which may be at the vessel's start."""
        outlets = self.network.outlets
        vessels = self.network.vessels
        at_end = [outlet.node == vessels[outlet.vessel].end for outlet in outlets]
        return self.wall(column(outlets, "vessel").astype(int), np.array(at_end, float))

    def windkessels(self) -> tuple[Array, Array]:
        """R1 and R2 of each outlet. A reflection coefficient gives its R1 for small waves."""
        density = self.density
        area, stiffness = self.outlet_wall()
        impedance = density * tube_law.wave_speed(stiffness, density) / area
        total = self.outlet_resistance * self.outlet_scale
        proximal = windkessel.proximal_resistance(
            total,
            unscaled_total=self.outlet_resistance,
            share=self.outlet_proximal_share,
            compliance=self.outlet_compliance,
            impedance=impedance,
        )
        distal = total - proximal
        reflection = self.outlet_reflection
        reflecting = windkessel.small_wave_resistance(impedance, reflection)
        return np.where(np.isnan(reflection), proximal, reflecting), distal


@lru_cache(maxsize=16)
def _drawn_mean_inflow(network: Network) -> Array:
    inlets = network.inflow.inlets if network.inflow else ()
    return column(inlets, "mean_flow")[None]


@lru_cache(maxsize=16)
def _drawn_for_all(network: Network) -> dict[str, Any]:
    """The fields that have one row. They are shared between anatomies, and so read-only."""
    walls = [vessel.wall for vessel in network.vessels]
    compartments = network.loop.compartments if network.loop else ()
    active = column(compartments, "ventricle_elastance") + column(compartments, "atrium_elastance")
    values = {
        "reference_pressure": column(network.vessels, "reference_pressure"),
        "friction_factor": column(network.vessels, "friction_factor"),
        **{f"wall_{name}": column(walls, name) for name in ("a", "a_rate", "b", "b_rate", "c")},
        "max_wave_speed": column(walls, "max_wave_speed"),
        **{
            f"outlet_{name}": column(network.outlets, name)
            for name in ("proximal_share", "compliance", "pressure", "reflection")
        },
        "density": network.density,
        "viscosity": network.viscosity,
        "period": network.period,
        "stressed_volume": network.loop.stressed_volume if network.loop else 0.0,
        "elastance": column(compartments, "elastance"),
        "active_elastance": active,
        **{f"lesion_{name}": column(network.stenoses, name) for name in ("ratio", "length", "kt")},
        **{f"link_{name}": column(network.links, name) for name in ("resistance", "inertance")},
        "inflow_scale": np.ones(len(network.inflow.inlets) if network.inflow else 0),
    }
    rows = {name: np.array(value, float, ndmin=2) for name, value in values.items()}
    for row in rows.values():
        row.flags.writeable = False
    return rows


def as_drawn(network: Network, age: ArrayLike = (REFERENCE_AGE,)) -> Anatomy:
    """The network with the sizes in its file, at each of the ages."""
    vessels = network.vessels
    years = np.asarray(age, float)[:, None]
    samples = len(years)
    radius_terms = column(vessels, "radius_by_age").T
    dilation = radius_terms[0] + radius_terms[1] * years
    speed_terms = column(vessels, "speed_by_age").T
    speed_ratio = speed_terms[0] + speed_terms[1] * years + speed_terms[2] * years**2
    resistance = np.tile(column(network.outlets, "resistance"), (samples, 1))
    no_stenoses = np.empty((samples, 0))
    return Anatomy(
        network=network,
        length=np.tile(column(vessels, "length"), (samples, 1)),
        radius_start=column(vessels, "radius_start") * dilation,
        radius_end=column(vessels, "radius_end") * dilation,
        stiffening=speed_ratio**2,  # beta = 2 rho c^2
        outlet_resistance=resistance,
        outlet_scale=np.ones_like(resistance),
        stenosed=(),
        stenosis_resistance=no_stenoses,
        stenosis_loss=no_stenoses,
        stenosis_inertance=no_stenoses,
        **_drawn_for_all(network),
    )
