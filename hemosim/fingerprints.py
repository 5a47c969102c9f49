"""Fingerprints of a network's physics, by which data sets and models are told apart.

Stored files depend on every key and unit of `describe`, so neither may change. A quantity that is
added later goes in under a new key, as None at its neutral value, which leaves it out.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

from hemosim import units

if TYPE_CHECKING:
    from hemosim.network import Inflow, Loop, Network, Outlet, Vessel

# Raise this whenever the same network and inputs would give other results.
SOLVER_VERSION = 1

Description = dict[str, Any]


def fingerprint(network: "Network") -> str:
    return _digest(json.dumps(_canonical(describe(network)), sort_keys=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _canonical(value: Any) -> Any:
    """Without the keys that are None, and with one spelling for 1 and 1.0, or 0.0 and -0.0."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return value if isinstance(value, str) else float(value) + 0.0


def describe(network: "Network") -> Description:
    """All that decides the flows and pressures, in cm, mL, s and mmHg."""
    return {
        "solver_version": SOLVER_VERSION,
        "density": network.density,
        "viscosity": network.viscosity,
        "period": network.period,
        "taper": "linear" if network.linear_taper else "geometric",
        "vessels": [_vessel(vessel) for vessel in network.vessels],
        "outlets": [_outlet(outlet) for outlet in network.outlets],
        "loop": _loop(network.loop) if network.loop else None,
        "inflow": _inflow(network.inflow) if network.inflow else None,
    }


def _vessel(vessel: "Vessel") -> Description:
    wall = vessel.wall
    return {
        "name": vessel.name,
        "nodes": (vessel.start, vessel.end),
        "length": vessel.length,
        "radii": (vessel.radius_start, vessel.radius_end),
        "wall": (wall.a, wall.a_rate, wall.b, wall.b_rate, wall.c),
        "max_wave_speed": wall.max_wave_speed,
        "reference_pressure": vessel.reference_pressure,
        "friction_factor": vessel.friction_factor,
        "speed_by_age": vessel.speed_by_age,
        "radius_by_age": vessel.radius_by_age,
    }


def _outlet(outlet: "Outlet") -> Description:
    return {
        "vessel": outlet.vessel,
        "node": outlet.node,
        "resistance": outlet.resistance,
        "proximal_share": outlet.proximal_share,
        "compliance": outlet.compliance,
        "inertance": outlet.inertance,
        "drain": outlet.drain,
        "pressure": outlet.pressure,
        "reflection": outlet.reflection,
    }


def _loop(loop: "Loop") -> Description:
    return {
        "compartments": [
            {
                "name": compartment.name,
                "elastance": compartment.elastance,
                "damping": compartment.damping,
                "outside_pressure": compartment.outside_pressure,
                "volume_scale": compartment.volume_scale,
                "ventricle_elastance": compartment.ventricle_elastance,
                "atrium_elastance": compartment.atrium_elastance,
                "strain_rate_factor": compartment.strain_rate_factor,
            }
            for compartment in loop.compartments
        ],
        "connections": [
            {
                "source": connection.source,
                "target": connection.target,
                "resistance": connection.resistance,
                "inertance": connection.inertance,
                "loss": connection.loss,
                "valve": connection.valve,
            }
            for connection in loop.connections
        ],
        "root": loop.root,
        "stressed_volume": loop.stressed_volume,
        "ventricle_peak": loop.ventricle_peak,
        "ventricle_relaxation": loop.ventricle_relaxation,
        "atrium_onset": loop.atrium_onset,
        "atrium_peak": loop.atrium_peak,
    }


def _inflow(inflow: "Inflow") -> Description:
    return {
        "inlets": [
            {"node": inlet.node, "phase": inlet.phase, "flow": inlet.flow}
            for inlet in inflow.inlets
        ],
        "single_pass": inflow.single_pass,
    }


# Release 0.1.0 hashed the repr of its dataclasses, and its models carry nothing else to say what
# they were trained on. These are those reprs, frozen.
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
        yield _digest(_old_text(physics, viscosity, cap=2 * density * speed * speed * units.PA))


def _in_si(value: float, unit: float) -> list[float]:
    """Every number that gives exactly `value` when multiplied by `unit`."""
    near = value / unit
    neighbours = (math.nextafter(near, -math.inf), near, math.nextafter(near, math.inf))
    return [number for number in neighbours if number * unit == value]


def _old_text(physics: Description, viscosity_pa_s: float, cap: float) -> str:
    vessels = [
        vessel
        | {"cap": cap, "friction": vessel["friction_factor"] * math.pi * viscosity_pa_s * units.PA}
        for vessel in physics["vessels"]
    ]
    parts = {
        "vessels": _old_tuple(_OLD_VESSEL, vessels),
        "outlets": _old_tuple(_OLD_OUTLET, physics["outlets"]),
        "linear": physics["taper"] == "linear",
        "loop": _old_loop(physics["loop"], physics["period"]),
    }
    return _OLD_NETWORK.format_map(physics | parts)


def _old_loop(loop: Description, period: float) -> str:
    """It held the heart's timing in seconds."""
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
