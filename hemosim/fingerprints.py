"""Fingerprints of a network's physics, by which data sets and models are told apart.

Stored files depend on every key and unit of `describe`, so neither may change. A quantity that is
added later goes in under a new key, as None at its neutral value, which leaves it out.
"""

import hashlib
import json
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from hemosim.network import Inflow, Loop, Network, Outlet, Vessel

# Raise this whenever the same network and inputs would give other results.
SOLVER_VERSION = 1

Description = dict[str, Any]


def fingerprint(network: "Network") -> str:
    physics = _canonical(describe(network))
    return digest(json.dumps(physics, sort_keys=True))


def digest(text: str) -> str:
    """The first 64 bits of its SHA-256, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _canonical(value: object) -> object:
    """Without the keys that are None, and with one spelling for 1 and 1.0, or 0.0 and -0.0."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, str):
        return value
    return float(cast(float, value)) + 0.0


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
        "stenoses": [
            (each.name, each.vessel, each.position, each.length, each.ratio, each.kt)
            for each in network.stenoses
        ]
        or None,
        "links": [
            (each.name, *each.source, *each.target, each.resistance, each.inertance)
            for each in network.links
        ]
        or None,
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
