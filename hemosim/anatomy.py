"""What differs between the samples of one network: sizes, stiffness, resistances and stenoses."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemosim.network import Array, Network, Wall, column
from hemosim.physics import tube_law, windkessel

REFERENCE_AGE = 25.0  # years; that of the subject whom the built-in network describes


@dataclass(frozen=True)
class Anatomy:
    """Every array has a row for each sample. A stenosis sits at the start of its vessel."""

    network: Network
    length: Array
    radius_start: Array
    radius_end: Array
    stiffening: Array  # multiplies a vessel's beta
    outlet_resistance: Array  # R1 + R2
    outlet_scale: Array  # multiplies an outlet's total and leaves its R1
    stenosed: tuple[int, ...]  # vessels; each loses the pressure R Q + K Q |Q| + L Q'
    stenosis_resistance: Array  # R
    stenosis_loss: Array  # K
    stenosis_inertance: Array  # L

    def __len__(self) -> int:
        return len(self.length)

    def take(self, samples: np.ndarray | slice) -> "Anatomy":
        """The rows that an index, a mask or a slice selects."""
        selected: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                selected[field.name] = value[samples]
        return replace(self, **selected)

    def wall(self, vessels: NDArray[np.integer], position: Array) -> tuple[Array, Array]:
        """Area A0 and stiffness beta at fractions `position` along `vessels`, as (sample, point)."""
        start = self.radius_start[:, vessels]
        end = self.radius_end[:, vessels]
        if self.network.linear_taper:
            radius = start + (end - start) * position
        else:
            radius = start * np.exp(np.log(end / start) * position)
        coefficients = np.array([vessel.wall for vessel in self.network.vessels])
        wall = Wall(*coefficients[vessels].T)  # each field is an array over the points
        stiffness = (
            wall.a * np.exp(wall.a_rate * radius)
            + wall.b * np.exp(wall.b_rate * radius)
            + wall.c / radius
        )
        stiffness = stiffness * self.stiffening[:, vessels]
        stiffness = np.minimum(stiffness, self.network.max_stiffness[vessels])
        return np.pi * radius**2, stiffness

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
        outlets = self.network.outlets
        density = self.network.density
        area, stiffness = self.outlet_wall()
        impedance = density * tube_law.wave_speed(stiffness, density) / area
        total = self.outlet_resistance * self.outlet_scale
        proximal = windkessel.proximal_resistance(
            total,
            unscaled_total=self.outlet_resistance,
            share=column(outlets, "proximal_share"),
            compliance=column(outlets, "compliance"),
            impedance=impedance,
        )
        distal = total - proximal
        reflection = column(outlets, "reflection")  # NaN for a Windkessel
        reflecting = windkessel.small_wave_resistance(impedance, reflection)
        return np.where(np.isnan(reflection), proximal, reflecting), distal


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
    )
