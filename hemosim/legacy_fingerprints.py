"""The fingerprints that release 0.1.0 stored, so that its data sets and models are still recognised.

That release hashed the repr of its dataclasses, and its models carry nothing else to say what they
were trained on. The templates here are those reprs, frozen: no character may change.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

from hemosim import units
from hemosim.fingerprints import Description, describe, digest

if TYPE_CHECKING:
    from hemosim.network import Network

_OLD_NETWORK = (
    "({solver_version}, Network(vessels={vessels}, outlets={outlets}, density={density}, "
    "viscosity={viscosity}, period={period}, linear_taper={linear}, loop={loop}, inflow=None))"
)
_OLD_VESSEL = (
    "Vessel(name={name!r}, start={nodes[0]}, end={nodes[1]}, length={length}, "
    "radius_start={radii[0]}, radius_end={radii[1]}, wall=Wall(a={wall[0]}, a_rate={wall[1]}, "
    "b={wall[2]}, b_rate={wall[3]}, c={wall[4]}, cap={cap}), "
    "reference_pressure={reference_pressure}, friction={friction}, "
    "speed_by_age={speed_by_age}, radius_by_age={radius_by_age})"
)
_OLD_OUTLET = (
    "Outlet(vessel={vessel}, node={node}, resistance={resistance}, "
    "proximal_share={proximal_share}, compliance={compliance}, inertance={inertance}, "
    "drain={drain}, pressure={pressure}, reflection={reflection})"
)
_OLD_LOOP = (
    "Loop(compartments={compartments}, connections={connections}, root={root}, "
    "stressed_volume={stressed_volume}, ventricle_peak={ventricle_peak}, "
    "ventricle_relaxation={ventricle_relaxation}, atrium_onset={atrium_onset}, "
    "atrium_peak={atrium_peak})"
)
_OLD_COMPARTMENT = (
    "Compartment(name={name!r}, elastance={elastance}, damping={damping}, "
    "outside_pressure={outside_pressure}, volume_scale={volume_scale}, "
    "ventricle_elastance={ventricle_elastance}, atrium_elastance={atrium_elastance}, "
    "strain_rate_factor={strain_rate_factor})"
)
_OLD_CONNECTION = (
    "Connection(source={source}, target={target}, resistance={resistance}, "
    "inertance={inertance}, loss={loss}, valve={valve})"
)


def old_fingerprints(network: "Network") -> Iterator[str]:
    """What release 0.1.0 may have stored for this physics. It stored closed loops only.

    It derived each vessel's friction and cap on stiffness from the file's numbers in SI, so the
    last digit of those depends on which number the file had.
    """
    physics = describe(network)
    speeds = {vessel["max_wave_speed"] for vessel in physics["vessels"]}
    if not physics["loop"] or physics["inflow"] or len(speeds) != 1:
        return
    for viscosity, density, speed in product(
        _in_si(physics["viscosity"], units.PA),
        _in_si(physics["density"], units.KG_M3),
        _in_si(speeds.pop(), units.METRE),
    ):
        max_stiffness = 2 * density * speed * speed * units.PA
        yield digest(_old_text(physics, viscosity, max_stiffness))


def _in_si(value: float, unit: float) -> list[float]:
    """Every number that gives exactly `value` when multiplied by `unit`."""
    near = value / unit
    neighbours = (math.nextafter(near, -math.inf), near, math.nextafter(near, math.inf))
    return [number for number in neighbours if number * unit == value]


def _old_text(physics: Description, viscosity_pa_s: float, max_stiffness: float) -> str:
    vessels = []
    for vessel in physics["vessels"]:
        friction = vessel["friction_factor"] * math.pi * viscosity_pa_s * units.PA
        vessels.append(vessel | {"cap": max_stiffness, "friction": friction})
    parts = {
        "vessels": _old_tuple(_OLD_VESSEL, vessels),
        "outlets": _old_tuple(_OLD_OUTLET, physics["outlets"]),
        "linear": physics["taper"] == "linear",
        "loop": _old_loop(physics["loop"], physics["period"]),
    }
    return _OLD_NETWORK.format_map(physics | parts)


def _old_loop(loop: Description, period: float) -> str:
    """Release 0.1.0 held the heart's timing in seconds."""
    peak = loop["ventricle_peak"] * math.sqrt(period)
    parts = {
        "compartments": _old_tuple(_OLD_COMPARTMENT, loop["compartments"]),
        "connections": _old_tuple(_OLD_CONNECTION, loop["connections"]),
        "ventricle_peak": peak,
        "ventricle_relaxation": loop["ventricle_relaxation"] * peak,
        "atrium_onset": loop["atrium_onset"] * period,
        "atrium_peak": loop["atrium_peak"] * period,
    }
    return _OLD_LOOP.format_map(loop | parts)


def _old_tuple(template: str, items: list[Description]) -> str:
    return f"({', '.join(template.format_map(item) for item in items)})"
