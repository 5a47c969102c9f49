"""A circulation as both schemes see it, whichever file it came from. Units: cm, mL, s, mmHg.

Each quantity is stored once, and what depends on it is derived where it is used, so that
`dataclasses.replace` gives a consistent network. Each is also listed in `fingerprints.describe`.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim import fingerprints
from hemosim.errors import InputError

MAX_VESSELS = 5000

Array = NDArray[np.float64]


class Wall(NamedTuple):
    """Stiffness beta(r) = a exp(a_rate r) + b exp(b_rate r) + c / r, up to a wave speed."""

    a: float = 0.0
    a_rate: float = 0.0
    b: float = 0.0
    b_rate: float = 0.0
    c: float = 0.0
    max_wave_speed: float = np.inf


@dataclass(frozen=True)
class Vessel:
    name: str
    start: int
    end: int
    length: float
    radius_start: float
    radius_end: float
    wall: Wall
    reference_pressure: float
    friction_factor: float  # the force per volume is this times pi mu U / A; Poiseuille flow has 8
    speed_by_age: tuple[float, float, float] = (1.0, 0.0, 0.0)  # factors of 1, age and age^2
    radius_by_age: tuple[float, float] = (1.0, 0.0)


@dataclass(frozen=True)
class Outlet:
    """A Windkessel on the free end of a vessel, or a reflection coefficient in its place.

    A reflecting outlet rests at its vessel's reference pressure.
    """

    vessel: int
    node: int
    resistance: float = 0.0  # R1 + R2
    proximal_share: float | None = None  # R1 / (R1 + R2); None makes R1 the vessel's impedance
    compliance: float = 0.0
    inertance: float = 0.0
    drain: int | None = None  # a compartment; None drains to `pressure`
    pressure: float = 0.0
    reflection: float | None = None

    def __post_init__(self) -> None:
        if self.reflection is not None and (self.resistance or self.compliance or self.pressure):
            raise InputError(
                f"node {self.node}: a reflecting outlet takes no resistance, compliance or pressure"
            )


@dataclass(frozen=True)
class Compartment:
    """P = recoil(V) (1 + strain_rate_factor V') + damping V' + outside_pressure."""

    name: str
    elastance: float
    damping: float = 0.0
    outside_pressure: float = 0.0
    volume_scale: float = 0.0
    ventricle_elastance: float = 0.0
    atrium_elastance: float = 0.0
    strain_rate_factor: float = 0.0


@dataclass(frozen=True)
class Connection:
    """L Q' = P_source - P_target - R Q - loss Q |Q|, between two compartments."""

    source: int
    target: int
    resistance: float
    inertance: float
    loss: float = 0.0
    valve: bool = False


@dataclass(frozen=True)
class Loop:
    """Veins, heart and lungs. The last compartment is the aortic root, on node `root`."""

    compartments: tuple[Compartment, ...]
    connections: tuple[Connection, ...]
    root: int
    stressed_volume: float
    ventricle_peak: float  # the time to peak over the square root of the period
    ventricle_relaxation: float  # as a share of the time to peak
    atrium_onset: float  # as a share of the period
    atrium_peak: float  # likewise


@dataclass(frozen=True)
class Inlet:
    """One period of flow into the free end `node`, at shares `phase` of the period."""

    node: int
    phase: tuple[float, ...]
    flow: tuple[float, ...]

    @property
    def mean_flow(self) -> float:
        return float(np.trapezoid(self.flow, self.phase))


@dataclass(frozen=True)
class Inflow:
    """What drives a network that has no heart."""

    inlets: tuple[Inlet, ...]
    max_beats: int
    tolerance: float  # the change over a beat that the file accepts once `max_beats` have passed

    @property
    def nodes(self) -> tuple[int, ...]:
        return tuple(inlet.node for inlet in self.inlets)

    @property
    def single_pass(self) -> bool:
        """One beat from rest, in place of the periodic state."""
        return self.max_beats == 1


@dataclass(frozen=True)
class Network:
    vessels: tuple[Vessel, ...]
    outlets: tuple[Outlet, ...]
    density: float
    viscosity: float
    period: float
    linear_taper: bool
    loop: Loop | None = None
    inflow: Inflow | None = None
    source: str = field(default="", repr=False, compare=False)
    notes: tuple[str, ...] = field(default=(), repr=False, compare=False)  # on how it was read

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal physics, however the file was laid out."""
        return fingerprints.fingerprint(self)

    def has_fingerprint(self, stored: object) -> bool:
        """Whether a data set or model, of this release or an earlier one, has this physics."""
        return stored == self.fingerprint or str(stored) in fingerprints.old_fingerprints(self)

    @property
    def friction(self) -> Array:
        """For each vessel, f in the force per volume f U / A."""
        return column(self.vessels, "friction_factor") * np.pi * self.viscosity

    @property
    def max_stiffness(self) -> Array:
        """For each vessel, the beta = 2 rho c^2 at which its wall has its highest wave speed."""
        speed = np.array([vessel.wall.max_wave_speed for vessel in self.vessels])
        return 2 * self.density * speed**2

    @cached_property
    def names(self) -> list[str]:
        return [vessel.name for vessel in self.vessels]

    @cached_property
    def nodes(self) -> list[int]:
        return sorted(node_degrees(self.vessels))

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"{self.source}: the cerebral model needs a vessel named {name}")
        return self.names.index(name)


def column(items: Any, name: str) -> Array:
    """One attribute of vessels, outlets, compartments or connections as an array."""
    return np.array([getattr(item, name) for item in items], float)


def node_degrees(vessels: Any) -> Counter[int]:
    return Counter(node for vessel in vessels for node in (vessel.start, vessel.end))


def check(network: Network) -> Network:
    """Refuse a network that cannot be solved as drawn, naming every vessel at fault."""
    inlets = network.inflow.nodes if network.inflow else ()
    inlets += (network.loop.root,) if network.loop else ()
    degrees = node_degrees(network.vessels)
    closed = {outlet.node for outlet in network.outlets}.union(inlets)
    reached = _reachable(network, inlets[0])
    problems = [
        f"{n}: two vessels have this name" for n, k in Counter(network.names).items() if k > 1
    ]
    for vessel in network.vessels:
        if vessel.start == vessel.end:
            problems.append(f"{vessel.name}: starts and ends on node {vessel.start}")
        elif vessel.start not in reached:
            problems.append(f"{vessel.name}: disconnected, no path leads to it from the inlet")
        problems += [
            f"{vessel.name}: missing outlet, nothing joins its end on node {node}"
            for node in (vessel.start, vessel.end)
            if degrees[node] == 1 and node not in closed
        ]
    problems += [
        f"{network.names[outlet.vessel]}: has an outlet, but other vessels join node {outlet.node}"
        for outlet in network.outlets
        if degrees[outlet.node] > 1
    ]
    problems += [
        f"node {n}: exactly one vessel must join the inlet" for n in inlets if degrees[n] != 1
    ]
    if problems:
        raise InputError("\n".join(f"{network.source}: {problem}" for problem in problems))
    return network


def _reachable(network: Network, start: int) -> set[int]:
    joined = defaultdict(set)
    for vessel in network.vessels:
        joined[vessel.start].add(vessel.end)
        joined[vessel.end].add(vessel.start)
    reached, front = set(), {start}
    while front:
        reached |= front
        front = {other for node in front for other in joined[node]} - reached
    return reached
