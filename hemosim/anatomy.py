"""What differs between the samples of one network: sizes, stiffness, resistances and stenoses."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array, Network, Wall, column
from hemosim.physics import tube_law

REFERENCE_AGE = 25.0
MAX_PROXIMAL_SHARE = 0.95  # keeps R2 positive when the total falls below the impedance
# An open end (-1) has no resistance and a shut one (1) no conductance. Both are divided by.
REFLECTION_RANGE = (-1 + 1e-9, 1 - 1e-12)


@dataclass(frozen=True)
class Anatomy:
    """Every array has a row for each sample. A stenosis sits at the start of its vessel."""

    network: Network
    length: Array
    radius_start: Array
    radius_end: Array
    stiffening: Array
    outlet_resistance: Array
    outlet_scale: Array  # multiplies an outlet's total and leaves its R1
    stenosed: tuple[int, ...]
    stenosis_resistance: Array
    stenosis_loss: Array
    stenosis_inertance: Array

    def __len__(self) -> int:
        return len(self.length)

    def take(self, samples: Any) -> "Anatomy":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        rows = {name: v[samples] for name, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **rows)

    def wall(self, vessels: NDArray[Any], position: NDArray[Any]) -> tuple[Array, Array]:
        """Area A0 and stiffness beta at fractions `position` along `vessels`, as (sample, point)."""
        start, end = self.radius_start[:, vessels], self.radius_end[:, vessels]
        if self.network.linear_taper:
            radius = start + (end - start) * position
        else:
            radius = start * np.exp(np.log(end / start) * position)
        law = Wall(*np.array([vessel.wall for vessel in self.network.vessels])[vessels].T)
        stiffness = law.a * np.exp(law.a_rate * radius) + law.b * np.exp(law.b_rate * radius)
        stiffness = (stiffness + law.c / radius) * self.stiffening[:, vessels]
        return np.pi * radius**2, np.minimum(stiffness, self.network.max_stiffness[vessels])

    def outlet_wall(self) -> tuple[Array, Array]:
        outlets, vessels = self.network.outlets, self.network.vessels
        at_end = np.array([outlet.node == vessels[outlet.vessel].end for outlet in outlets], float)
        return self.wall(column(outlets, "vessel").astype(int), at_end)

    def windkessels(self) -> tuple[Array, Array]:
        """R1 and R2 of each outlet. A reflection coefficient gives its R1 for small waves."""
        outlets, density = self.network.outlets, self.network.density
        area, stiffness = self.outlet_wall()
        impedance = density * tube_law.wave_speed(stiffness, density) / area
        total = self.outlet_resistance * self.outlet_scale
        share = column(outlets, "proximal_share")
        proximal = np.where(np.isnan(share), impedance, share * self.outlet_resistance)
        proximal = np.minimum(proximal, np.fmax(share, MAX_PROXIMAL_SHARE) * total)
        proximal = np.where(column(outlets, "compliance") > 0, proximal, total)
        reflection = np.clip(column(outlets, "reflection"), *REFLECTION_RANGE)
        reflecting = impedance * (1 + reflection) / (1 - reflection)
        return np.where(np.isnan(reflection), proximal, reflecting), total - proximal


def as_drawn(network: Network, age: Any = (REFERENCE_AGE,)) -> Anatomy:
    """The network with the sizes in its file, at each of the ages."""
    vessels = network.vessels
    age = np.asarray(age, float)[:, None]
    speed, radius = column(vessels, "speed_by_age").T, column(vessels, "radius_by_age").T
    dilation = radius[0] + radius[1] * age
    resistance = np.tile(column(network.outlets, "resistance"), (len(age), 1))
    none = np.empty((len(age), 0))
    return Anatomy(
        network=network,
        length=np.tile(column(vessels, "length"), (len(age), 1)),
        radius_start=column(vessels, "radius_start") * dilation,
        radius_end=column(vessels, "radius_end") * dilation,
        stiffening=(speed[0] + speed[1] * age + speed[2] * age**2) ** 2,
        outlet_resistance=resistance,
        outlet_scale=np.ones_like(resistance),
        stenosed=(),
        stenosis_resistance=none,
        stenosis_loss=none,
        stenosis_inertance=none,
    )
