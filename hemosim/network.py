"""A circulation as both schemes see it, whichever file it came from. Units: cm, mL, s, mmHg.

Each quantity is stored once, and what depends on it is derived where it is used, so that
`dataclasses.replace` gives a consistent network. Each is also listed in `fingerprints.describe`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim import fingerprints, legacy_fingerprints
from hemosim.errors import InputError

MAX_VESSELS = 5000  # our limit on a network file; the built-in loop has 83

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
    """An artery between the nodes `start` and `end`. Flow is positive towards `end`."""

    name: str
    start: int
    end: int
    length: float
    radius_start: float
    radius_end: float
    wall: Wall
    reference_pressure: float  # P0, at which it has these radii
    friction_factor: float  # the force per volume is this times pi mu U / A; Poiseuille flow has 8
    speed_by_age: tuple[float, float, float] = (1.0, 0.0, 0.0)  # factors of 1, age and age^2
    radius_by_age: tuple[float, float] = (1.0, 0.0)  # factors of 1 and age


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
    elastance: float  # at rest [mmHg/mL]
    damping: float = 0.0
    outside_pressure: float = 0.0
    volume_scale: float = 0.0  # of an exponential recoil [mL]; 0 makes it linear
    ventricle_elastance: float = 0.0  # added at the ventricles' full activation
    atrium_elastance: float = 0.0  # likewise for the atria
    strain_rate_factor: float = 0.0

    @property
    def is_chamber(self) -> bool:
        return self.strain_rate_factor + self.ventricle_elastance + self.atrium_elastance > 0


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
    stressed_volume: float  # in the whole circulation, with arteries counted from P0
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
class Stenosis:
    """A lesion with the law of `physics.stenosis`. `position` is a share of its vessel's length."""

    name: str
    vessel: int
    position: float
    length: float
    ratio: float  # the share of the diameter that is lost
    kt: float


class Terminal(NamedTuple):
    """Where a link ends: a node, or the bed of the outlet with that index, between R1 and R2."""

    number: int
    is_bed: bool


@dataclass(frozen=True)
class Link:
    """L Q' + R Q = H_source - H_target, for a path too fine to draw, like a net of collaterals."""

    name: str
    source: Terminal
    target: Terminal
    resistance: float
    inertance: float = 0.0


@dataclass(frozen=True)
class Network:
    """Vessels and their outlets, driven by either a `loop` or an `inflow`."""

    vessels: tuple[Vessel, ...]
    outlets: tuple[Outlet, ...]
    density: float  # [mmHg s^2/cm^2]
    viscosity: float  # [mmHg s]
    period: float
    linear_taper: bool  # otherwise radii change geometrically along a vessel
    loop: Loop | None = None
    inflow: Inflow | None = None
    stenoses: tuple[Stenosis, ...] = ()
    links: tuple[Link, ...] = ()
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
        if stored == self.fingerprint:
            return True
        if self.stenoses or self.links:  # release 0.1.0 had neither
            return False
        return str(stored) in legacy_fingerprints.old_fingerprints(self)

    @cached_property
    def at_junction(self) -> NDArray[np.bool_]:
        """Which outlets sit where vessels meet. They see the total pressure, not the static."""
        degrees = node_degrees(self.vessels)
        return np.array([degrees[outlet.node] > 1 for outlet in self.outlets], bool)

    def terminal_node(self, terminal: Terminal) -> int:
        """The node that a link's end lies on, or behind."""
        return self.outlets[terminal.number].node if terminal.is_bed else terminal.number

    @property
    def terminals(self) -> list[Terminal]:
        return [end for link in self.links for end in (link.source, link.target)]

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


def column(items: Iterable[object], name: str) -> Array:
    """One attribute of vessels, outlets, compartments or connections as an array."""
    return np.array([getattr(item, name) for item in items], float)


def node_degrees(vessels: Iterable[Vessel]) -> Counter[int]:
    """How many ends of vessels meet at each node."""
    return Counter(node for vessel in vessels for node in (vessel.start, vessel.end))


def check(network: Network) -> Network:
    """Refuse a network that cannot be solved as drawn, naming every vessel at fault."""
    inlets = network.inflow.nodes if network.inflow else ()
    if network.loop:
        inlets += (network.loop.root,)
    problems = _vessel_problems(network, inlets) + _boundary_problems(network, inlets)
    if problems:
        raise InputError("\n".join(f"{network.source}: {problem}" for problem in problems))
    return network


def _vessel_problems(network: Network, inlets: tuple[int, ...]) -> list[str]:
    degrees = node_degrees(network.vessels)
    closed = {outlet.node for outlet in network.outlets}.union(inlets)
    closed.update(map(network.terminal_node, network.terminals))
    reached = _reachable(network, inlets[0])
    problems = [
        f"{name}: two vessels have this name"
        for name, count in Counter(network.names).items()
        if count > 1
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
    return problems


def _boundary_problems(network: Network, inlets: tuple[int, ...]) -> list[str]:
    degrees = node_degrees(network.vessels)
    taken = Counter([*inlets, *(outlet.node for outlet in network.outlets)])
    problems = []
    for outlet in network.outlets:
        name = network.names[outlet.vessel]
        if degrees[outlet.node] > 1 and outlet.reflection is not None:
            problems.append(f"{name}: has an outlet, but other vessels join node {outlet.node}")
        if taken[outlet.node] > 1:
            problems.append(f"{name}: has an outlet on node {outlet.node}, which is taken already")
    for node in inlets:
        if degrees[node] != 1:
            problems.append(f"node {node}: exactly one vessel must join the inlet")
    return problems


def _reachable(network: Network, start: int) -> set[int]:
    joined = defaultdict(set)
    pairs = [(vessel.start, vessel.end) for vessel in network.vessels]
    pairs += [
        (network.terminal_node(link.source), network.terminal_node(link.target))
        for link in network.links
    ]
    for one, other in pairs:
        joined[one].add(other)
        joined[other].add(one)
    reached = set()
    front = {start}
    while front:
        reached |= front
        front = {other for node in front for other in joined[node]} - reached
    return reached
