"""A steady model of the head's arteries: a guide for the surrogate, and a start for calibration."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import circulation, variables
from hemosim.cerebral.steady import circuit, kernels, rest_of_body
from hemosim.cerebral.steady.circuit import Circuit
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics import elimination
from hemosim.numerics.jit import Kernel
from hemosim.numerics.workspace import SINGLE, VALUES, LaneTable, Workspace

Columns = NDArray[np.float32]

# Any of these may be all but shut, and together they fix every other flow.
INDEPENDENT = [
    "r_ica1",
    "l_ica1",
    "r_va",
    "r_a1",
    "l_a1",
    "r_p1",
    "l_p1",
    "acoa",
    "r_pcoa",
    "l_pcoa",
]
# With the two external carotids.
FREE_LINKS = [*map(variables.flow_of, INDEPENDENT), circuit.ARTERIES, circuit.ARTERIES + 1]
FROM_AORTA = ["r_cca", "l_cca", "r_va", "l_va"]

LAWS = np.dtype(
    [(name, np.int64) for name in ("start", "end", "edge")]
    + [(name, np.float32) for name in ("share", "push_scale", "friction", "reference_pressure")]
    + [(name, np.float32) for name in ("wall_a", "wall_rate", "wall_b", "wall_cap")]
    + [
        (name, np.float32)
        for name in ("speed_0", "speed_1", "speed_2", "proximal_share", "compliance")
    ]
    + [(name, np.bool_) for name in ("outlet", "carotid")],
    align=True,
)


def link_laws(network: Network) -> NDArray[Any]:
    """`share` weighs a link's start in its mid-vessel pressure; `edge` is -1 for links to ground."""
    laws, ground = np.zeros(kernels.LINKS, LAWS), kernels.NODES
    nodes: dict[Any, int] = {"aorta": 0}
    windkessels = dict(zip(variables.OUTLETS, circulation.circle_outlets(network), strict=True))
    arteries = [network.index(name) for name in variables.ARTERIES]
    laws["friction"][: len(arteries)] = network.friction[arteries]
    laws["wall_cap"][: len(arteries)] = network.max_stiffness[arteries]
    for law, name in zip(laws, variables.ARTERIES, strict=False):
        vessel = network.vessels[network.index(name)]
        law["outlet"], law["carotid"] = name in variables.OUTLETS, name in variables.CAROTIDS
        law["start"] = nodes.setdefault("aorta" if name in FROM_AORTA else vessel.start, len(nodes))
        law["end"] = ground if law["outlet"] else nodes.setdefault(vessel.end, len(nodes))
        law["share"] = 1.0 if law["outlet"] else 0.0 if law["carotid"] else 0.5
        law["push_scale"] = 0.05 if name in FROM_AORTA else 0.2 if law["outlet"] else 0.0
        law["reference_pressure"] = vessel.reference_pressure
        law["wall_a"] = vessel.wall.a
        law["wall_rate"] = vessel.wall.a_rate
        law["wall_b"] = vessel.wall.b
        law["speed_0"], law["speed_1"], law["speed_2"] = vessel.speed_by_age
        if law["outlet"]:
            outlet = network.outlets[windkessels[name]]
            law["proximal_share"], law["compliance"] = (
                outlet.proximal_share or 0.2,
                outlet.compliance,
            )
    if len(nodes) != ground:
        raise _joined_otherwise(network)
    rest = laws[circuit.ARTERIES :]
    rest["start"], rest["end"] = [*laws["end"][:2], ground], [ground, ground, 0]
    rest["push_scale"] = 1.0
    laws["edge"] = _edges(laws)
    if np.linalg.matrix_rank(_flow_equations(laws)) < kernels.LINKS:
        raise _joined_otherwise(network)
    return laws


def _joined_otherwise(network: Network) -> InputError:
    return InputError(
        f"{network.source}: the 22 arteries of the head must join as in our network, for "
        "surrogates, patients and design=clinical. Use `simulate network=FILE`, `generate "
        "design=paper` or hemosim.solve"
    )


def check_can_guide(network: Network) -> None:
    """Refuse a network in which the guided surrogate would force the wrong flows to balance.

    Other uses of the steady model only start from it, and take their flows from the solver.
    """
    link_laws(network)
    head = {name: network.vessels[network.index(name)] for name in variables.ARTERIES}
    # What leaves at the end of a common carotid is a link of the model, the external carotid.
    balanced = {vessel.start for name, vessel in head.items() if name not in FROM_AORTA}
    balanced -= {head["r_cca"].end, head["l_cca"].end}
    balanced |= {vessel.end for name, vessel in head.items() if name not in ("r_cca", "l_cca")}
    branches = [
        f"{vessel.name} (node {node})"
        for vessel in network.vessels
        for node in (vessel.start, vessel.end)
        if node in balanced
        and (vessel.name not in head or (vessel.name in FROM_AORTA and node == vessel.start))
    ]
    if branches:
        raise InputError(
            f"{network.source}: the guided surrogate balances flows among the 22 arteries of the "
            f"head alone, so it cannot represent {', '.join(branches)}. Use `assess model=solver`, "
            "or surrogate=paper with `run` and `train`"
        )


def _incidence(laws: NDArray[Any]) -> Array:
    """(link, node): 1 where the link starts and -1 where it ends. The ground has no column."""
    nodes = np.eye(kernels.NODES + 1)[:, :-1]
    return np.asarray(nodes[laws["start"]] - nodes[laws["end"]])


def _flow_equations(laws: NDArray[Any]) -> Array:
    """Rows that pick the free flows, then the balance of each node."""
    return np.vstack([np.eye(kernels.LINKS)[FREE_LINKS], _incidence(laws).T])


def _edges(laws: NDArray[Any]) -> NDArray[np.int64]:
    inner = (laws["start"] != kernels.NODES) & (laws["end"] != kernels.NODES)
    return np.where(inner, np.cumsum(inner) - 1, -1)


class SteadyModel:
    """Made by `fitted_to`. It holds all that it needs, so a surrogate can store it."""

    def __init__(self, laws: NDArray[Any], fitted: Array, density: float) -> None:
        self.laws, self.surroundings, self.density = laws, fitted, density
        nodes = np.eye(kernels.NODES + 1)[:, :-1]
        start, end = nodes[self.laws["start"]], nodes[self.laws["end"]]
        self.incidence = _incidence(laws)
        middles = self.laws["share"][:, None] * start + (1 - self.laws["share"][:, None]) * end
        self.middles = middles[[*range(circuit.ARTERIES), circuit.SUPPLY]]  # (pressure, node)
        self._local = threading.local()

    def to_plain(self) -> dict[str, Any]:
        links = {name: self.laws[name].tolist() for name in LAWS.names or ()}
        return {"links": links, "surroundings": self.surroundings.tolist(), "density": self.density}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "SteadyModel":
        """The kernels check no bounds, so all that they index by is checked here."""
        laws = np.zeros(kernels.LINKS, LAWS)
        for name in LAWS.names or ():
            laws[name] = plain["links"][name]
        ends = np.column_stack([laws["start"], laws["end"]])
        if ends.min() < 0 or ends.max() > kernels.NODES or (laws["edge"] != _edges(laws)).any():
            raise ValueError("the links of the steady model do not join up")
        fitted = np.array(plain["surroundings"], float).reshape(rest_of_body.SHAPE)
        return cls(laws, fitted, float(plain["density"]))

    def _expansion(self) -> NDArray[np.int64]:
        inverse = np.linalg.inv(_flow_equations(self.laws))
        signs = np.rint(inverse[: circuit.ARTERIES, : len(FREE_LINKS)]).astype(np.int64)
        return np.array([(a, FREE_LINKS[k], signs[a, k]) for a, k in np.argwhere(signs)])

    def _circuit(self) -> Circuit:
        inner = self.laws[self.laws["edge"] >= 0]
        order = elimination.plan(kernels.NODES, np.column_stack([inner["start"], inner["end"]]))
        tables = {
            "values": (VALUES, kernels.INPUTS + len(variables.OUTLETS) + 1),
            "nodes": (circuit.NODES, kernels.NODES + 1),
            "edges": (elimination.EDGES, order.edges),
            "links": (circuit.LINKS, kernels.LINKS),
            "drain": (circuit.DRAIN, 1),
        }
        space = Workspace(SINGLE, tables)
        return Circuit(
            **{name: space[name] for name in tables},
            per_lane=space.flat,
            order=order,
            link_laws=self.laws,
            outlets=np.array(variables.OUTLET_FLOWS, np.uint32),
            expansion=self._expansion(),
            surroundings=self.surroundings.astype(np.float32),
            density=self.density,
        )

    def _call(self, kernel: Kernel, *args: Any) -> None:
        """Each thread has its own scratch, and finds its machine code only once."""
        known = self._local.__dict__
        if "circuit" not in known:
            known["circuit"] = self._circuit()
        name = kernel.function.__name__
        if name not in known:
            known[name] = kernel.compiled_for(known["circuit"], *args)
        known[name](known["circuit"], *args)

    def describe(self, inputs: Array) -> Columns:
        """The steady solution and features, with rows as in `kernels` and a column for each sample.

        Columns are padded to whole packs of lanes.
        """
        described = np.empty(
            (kernels.ROWS, -(-len(inputs) // SINGLE.width) * SINGLE.width), np.float32
        )
        self._call(kernels.describe, _plain(inputs), _as_lanes(described))
        return described

    def outputs(
        self, inputs: Array, corrector: Callable[[Columns], Columns] | None = None
    ) -> Array:
        """The 45 outputs. `corrector` maps features to pushes along links and shifts of pressures."""
        described = self.describe(inputs)
        if corrector:
            corrections = np.ascontiguousarray(corrector(described[kernels.FEATURE :]), np.float32)
        else:
            corrections = np.zeros((kernels.CORRECTIONS, described.shape[1]), np.float32)
        outputs = np.empty((len(inputs), len(variables.OUTPUTS)))
        self._call(kernels.correct, _as_lanes(described), _as_lanes(corrections), outputs)
        return outputs

    def resistances(self, inputs: Array, targets: Array) -> Array:
        """The six outlet resistances and the scale that give `targets`: six outflows [mL/min] and
        the arm pressure. A resistance is negative where the flow cannot be reached."""
        found = np.empty((len(inputs), len(variables.OUTLETS) + 1))
        self._call(kernels.invert, _plain(inputs), _plain(targets), found)
        return found


@lru_cache(maxsize=4)
def fitted_to(network: Network) -> SteadyModel:
    return SteadyModel(link_laws(network), rest_of_body.fit(network), network.density)


_LANES = np.dtype([("value", np.float32, (SINGLE.width,))])


def _as_lanes(block: Columns) -> LaneTable:
    return block.reshape(-1).view(_LANES)


def _plain(array: Array) -> Array:
    return np.require(array, np.float64, ["C", "W"])
