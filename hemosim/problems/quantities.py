"""The quantities of a network that a parameter can set or scale, by their dotted names."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hemosim import units
from hemosim.anatomy import REFERENCE_AGE, Anatomy, as_drawn
from hemosim.errors import InputError, suggestion
from hemosim.network import Array, Network
from hemosim.physics import tube_law

TINY = 1e-12  # the least value of a quantity that must be above zero

# By the end of a quantity's name; the first that fits counts. Any other is a pure number.
UNIT_LABELS = {
    "_mmhg_mm": "mmHg mm",
    "_per_mm": "1/mm",
    "_mm": "mm",
    "_m_s": "m/s",
    "_mmhg": "mmHg",
    "_pa_s": "Pa s",
    "_kg_m3": "kg/m3",
    "_ml": "mL",
    "_per_min": "1/min",
    "_percent": "%",
    "resistance": "mmHg s/mL",
    ".r1": "mmHg s/mL",
    ".r2": "mmHg s/mL",
    "compliance": "mL/mmHg",
    "elastance": "mmHg/mL",
    "inertance": "mmHg s2/mL",
    "inflow.{}": "mL/min",
    "age": "years",
}


@dataclass(frozen=True)
class Quantity:
    """One kind of value, which the network has once or for each of some items.

    name     with {} for the item
    items    the names of those that have it, by their index among their kind
    fields   what it is in an `Anatomy`, after multiplying by `unit`; or else
    read     its value in the user's units, as (sample, item), and
    write    the anatomy with other such values
    limits   what is physical, in the user's units. They also catch most mistaken units
    stage    quantities are applied in rising order of this, since some depend on others
    scaled   the stage of a factor, if it must wait for another quantity that sets the same thing
    most     a further limit for each item, that the network gives
    """

    name: str
    items: Callable[[Network], dict[int, str]]
    limits: tuple[float, float]
    fields: tuple[str, ...] = ()
    unit: float = 1.0
    read: Callable[[Anatomy], Array] | None = None
    write: Callable[[Anatomy, Array], Anatomy] | None = None
    stage: int = 1
    scaled: int | None = None
    most: Callable[[Network], list[float]] | None = None
    settable: bool = True

    @property
    def unit_label(self) -> str:
        return next((label for end, label in UNIT_LABELS.items() if self.name.endswith(end)), "1")


class Target(NamedTuple):
    """What a pattern matches."""

    quantity: Quantity
    indices: tuple[int, ...]


class Change(NamedTuple):
    """`values` are (sample, 1), or have a column for each of the target's items."""

    target: Target
    scales: bool
    values: Array

    @property
    def turn(self) -> tuple[int, bool]:
        """Changes are made in rising order of this."""
        quantity = self.target.quantity
        stage = quantity.scaled if self.scales and quantity.scaled else quantity.stage
        return stage, self.scales


def _named(names: Iterable[str]) -> dict[int, str]:
    return dict(enumerate(names))


def _once(network: Network) -> dict[int, str]:
    return {0: ""}


def _once_in_a_loop(network: Network) -> dict[int, str]:
    return {0: ""} if network.loop else {}


def _once_if_open(network: Network) -> dict[int, str]:
    return {} if network.loop else {0: ""}


def _vessels(network: Network) -> dict[int, str]:
    return _named(network.names)


def _outlets_where(has_it: Callable[..., bool]) -> Callable[[Network], dict[int, str]]:
    """Outlets are named after their vessels."""
    return lambda network: {
        index: network.names[outlet.vessel]
        for index, outlet in enumerate(network.outlets)
        if has_it(outlet)
    }


_windkessels = _outlets_where(lambda outlet: outlet.reflection is None)
_compliant = _outlets_where(lambda outlet: outlet.compliance > 0)
_draining_freely = _outlets_where(lambda outlet: outlet.reflection is None and outlet.drain is None)
_reflecting = _outlets_where(lambda outlet: outlet.reflection is not None)


def _compartments_where(is_chamber: bool) -> Callable[[Network], dict[int, str]]:
    return lambda network: {
        index: compartment.name
        for index, compartment in enumerate(network.loop.compartments if network.loop else ())
        if compartment.is_chamber == is_chamber
    }


def _inlets(network: Network) -> dict[int, str]:
    """Inlets are named after their vessels."""
    nodes = network.inflow.nodes if network.inflow else ()
    ends = {node: v.name for v in network.vessels for node in (v.start, v.end)}
    return _named(ends[node] for node in nodes)


def _stenoses(network: Network) -> dict[int, str]:
    return _named(stenosis.name for stenosis in network.stenoses)


def _stenosed_lengths_mm(network: Network) -> list[float]:
    return [network.vessels[each.vessel].length / units.MM for each in network.stenoses]


def _links(network: Network) -> dict[int, str]:
    return _named(link.name for link in network.links)


def _wave_speed(anatomy: Anatomy) -> Array:
    """At mid-vessel and the reference pressure [m/s]."""
    _, stiffness = anatomy.wall(np.arange(len(anatomy.network.vessels)), np.array(0.5))
    return np.asarray(tube_law.wave_speed(stiffness, anatomy.density) / units.METRE)


def _with_wave_speed(anatomy: Anatomy, speed: Array) -> Anatomy:
    return replace(anatomy, stiffening=anatomy.stiffening * (speed / _wave_speed(anatomy)) ** 2)


def _rate(anatomy: Anatomy) -> Array:
    return 60 / anatomy.period


def _with_rate(anatomy: Anatomy, rate: Array) -> Anatomy:
    return replace(anatomy, period=60 / rate)


def _with_resistances(anatomy: Anatomy, proximal: Array, distal: Array) -> Anatomy:
    total = proximal + distal
    share = np.where(np.isnan(anatomy.outlet_reflection), proximal / total, np.nan)
    return replace(anatomy, outlet_resistance=total, outlet_proximal_share=share)


def _mean_inflow(anatomy: Anatomy) -> Array:
    return anatomy.mean_inflow / units.ML_MIN


def _with_mean_inflow(anatomy: Anatomy, mean: Array) -> Anatomy:
    return replace(anatomy, inflow_scale=anatomy.inflow_scale * mean / _mean_inflow(anatomy))


AGE = Quantity("age", _once_in_a_loop, (1, 110), stage=0)
INFLOW = Quantity(
    "inflow.{}", _inlets, (TINY, 1e6), read=_mean_inflow, write=_with_mean_inflow, stage=2
)
_DIAMETER_MM = (0.005, 100.0)
_RESISTANCE = (TINY, 1e9)
_ANY = (-np.inf, np.inf)
QUANTITIES = [
    AGE,
    Quantity("vessels.{}.length_mm", _vessels, (0.05, 1e4), ("length",), units.MM),
    Quantity(
        "vessels.{}.diameter_mm",
        _vessels,
        _DIAMETER_MM,
        ("radius_start", "radius_end"),
        units.MM / 2,
    ),
    Quantity(
        "vessels.{}.start_diameter_mm", _vessels, _DIAMETER_MM, ("radius_start",), units.MM / 2
    ),
    Quantity("vessels.{}.end_diameter_mm", _vessels, _DIAMETER_MM, ("radius_end",), units.MM / 2),
    # Files state a stiffness in many ways, so there is no one value to set.
    Quantity(
        "vessels.{}.stiffness", _vessels, (1e-3, 1e3), ("stiffening",), scaled=2, settable=False
    ),
    Quantity(
        "vessels.{}.wave_speed_m_s",
        _vessels,
        (0.3, 1000),
        read=_wave_speed,
        write=_with_wave_speed,
        stage=2,
    ),
    Quantity("vessels.{}.reference_pressure_mmhg", _vessels, (-50, 300), ("reference_pressure",)),
    Quantity("vessels.{}.friction_factor", _vessels, (0, 100), ("friction_factor",)),
    # The wall law: beta = a exp(a_rate r) + b exp(b_rate r) + c / r.
    Quantity("vessels.{}.wall_a_mmhg", _vessels, (0, 1e8), ("wall_a",)),
    Quantity("vessels.{}.wall_a_rate_per_mm", _vessels, _ANY, ("wall_a_rate",), 1 / units.MM),
    Quantity("vessels.{}.wall_b_mmhg", _vessels, (0, 1e8), ("wall_b",)),
    Quantity("vessels.{}.wall_b_rate_per_mm", _vessels, _ANY, ("wall_b_rate",), 1 / units.MM),
    Quantity("vessels.{}.wall_c_mmhg_mm", _vessels, (0, 1e8), ("wall_c",), units.MM),
    Quantity("outlets.{}.resistance", _windkessels, _RESISTANCE, ("outlet_resistance",), scaled=4),
    Quantity(
        "outlets.{}.r1",
        _compliant,
        _RESISTANCE,
        read=lambda anatomy: anatomy.windkessels()[0],
        write=lambda anatomy, r1: _with_resistances(anatomy, r1, anatomy.windkessels()[1]),
        stage=3,
        scaled=5,
    ),
    Quantity(
        "outlets.{}.r2",
        _compliant,
        _RESISTANCE,
        read=lambda anatomy: anatomy.windkessels()[1],
        write=lambda anatomy, r2: _with_resistances(anatomy, anatomy.windkessels()[0], r2),
        stage=3,
        scaled=5,
    ),
    Quantity("outlets.{}.compliance", _compliant, (TINY, 1e3), ("outlet_compliance",)),
    Quantity("outlets.{}.pressure_mmhg", _draining_freely, (-50, 300), ("outlet_pressure",)),
    Quantity("outlets.{}.reflection", _reflecting, (-1, 1), ("outlet_reflection",)),
    Quantity("blood.viscosity_pa_s", _once, (0, 0.1), ("viscosity",), units.PA),
    Quantity("blood.density_kg_m3", _once, (500, 2000), ("density",), units.KG_M3),
    Quantity("blood.stressed_volume_ml", _once_in_a_loop, (10, 1e4), ("stressed_volume",)),
    Quantity("heart.rate_per_min", _once_if_open, (5, 1000), read=_rate, write=_with_rate),
    # As in the closed loop's file: much faster, and the ventricles would never relax.
    Quantity("heart.rate_per_min", _once_in_a_loop, (30, 200), read=_rate, write=_with_rate),
    Quantity(
        "heart.{}.active_elastance", _compartments_where(True), (0, 100), ("active_elastance",)
    ),
    Quantity("heart.{}.passive_elastance", _compartments_where(True), (TINY, 100), ("elastance",)),
    Quantity("compartments.{}.elastance", _compartments_where(False), (TINY, 1e4), ("elastance",)),
    INFLOW,
    Quantity("stenoses.{}.ratio_percent", _stenoses, (0, 100), ("lesion_ratio",), 0.01),
    Quantity(
        "stenoses.{}.length_mm",
        _stenoses,
        (0.1, 1000),
        ("lesion_length",),
        units.MM,
        most=_stenosed_lengths_mm,
    ),
    Quantity("stenoses.{}.kt", _stenoses, (0, 10), ("lesion_kt",)),
    Quantity("links.{}.resistance", _links, (1e-4, 1e12), ("link_resistance",)),
    Quantity("links.{}.inertance", _links, (0, 1e3), ("link_inertance",)),
]


@lru_cache(maxsize=8)
def _catalogue(network: Network) -> dict[str, tuple[Quantity, int]]:
    """Every quantity that this network has, by its whole name."""
    return {
        quantity.name.format(item): (quantity, index)
        for quantity in QUANTITIES
        for index, item in quantity.items(network).items()
    }


@lru_cache(maxsize=256)
def target_of(pattern: str, network: Network) -> Target:
    """`*` and `?` are wildcards, and `inflow` is short for `inflow.*`."""
    catalogue = _catalogue(network)
    whole = "inflow.*" if pattern == "inflow" else pattern
    names = [whole] if whole in catalogue else [n for n in catalogue if fnmatchcase(n, whole)]
    if not names:
        kinds = [quantity.name.format("*") for quantity in QUANTITIES if quantity.items(network)]
        hint = suggestion(pattern, kinds if "*" in pattern else catalogue)
        raise InputError(f"{pattern} matches nothing in {network.source or 'the network'}{hint}")
    quantity = catalogue[names[0]][0]
    if others := [name for name in names if catalogue[name][0] is not quantity]:
        raise InputError(f"{pattern} matches two kinds of quantity, {names[0]} and {others[0]}")
    return Target(quantity, tuple(catalogue[name][1] for name in names))


def drawn_values(target: Target, network: Network) -> Array:
    """Of the matched items in the network's file, in the user's units."""
    if target.quantity is AGE:
        return np.array([REFERENCE_AGE])
    return np.concatenate([part[0] for part in _current(as_drawn(network), target)])


def _current(anatomy: Anatomy, target: Target) -> list[Array]:
    quantity = target.quantity
    if quantity.read:
        return [quantity.read(anatomy)[:, target.indices]]
    return [getattr(anatomy, name)[:, target.indices] / quantity.unit for name in quantity.fields]


def _changed(current: Array, change: Change, unit: float, samples: int) -> Array:
    values = np.array(np.broadcast_to(current, (samples, current.shape[1])))
    columns = list(change.target.indices)
    values[:, columns] = (
        values[:, columns] * change.values if change.scales else change.values * unit
    )
    return values


def anatomy_with(
    network: Network, changes: Sequence[Change], samples: int, inflow_wave: Array | None = None
) -> Anatomy:
    """Within a stage values are set and then scaled, each in the order given.

    `inflow_wave` is (sample, inlet, point) in mL/s, and replaces the file's before any change.
    """
    age = np.full((samples, 1), REFERENCE_AGE)
    ordered = sorted(changes, key=lambda change: change.turn)
    for change in ordered:
        if change.target.quantity is AGE:
            age = _changed(age, change, 1.0, samples)
    anatomy = replace(as_drawn(network, age[:, 0]), inflow_wave=inflow_wave)
    for change in ordered:
        quantity = change.target.quantity
        if quantity.read and quantity.write:
            anatomy = quantity.write(
                anatomy, _changed(quantity.read(anatomy), change, 1.0, samples)
            )
        for name in quantity.fields:
            values = _changed(getattr(anatomy, name), change, quantity.unit, samples)
            anatomy = replace(anatomy, **{name: values})  # type: ignore[arg-type]
    return anatomy
