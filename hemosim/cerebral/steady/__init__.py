"""`SteadyModel`, the head without time: a guide for the surrogate, and a start for calibration."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.cerebral.steady import kernels, rest_of_body, topology
from hemosim.cerebral.steady.circuit import DRAIN_FIELDS, LINK_FIELDS, NODE_FIELDS, Circuit
from hemosim.cerebral.steady.topology import LinkTable, check_can_guide, link_table
from hemosim.network import Array, Network
from hemosim.numerics import elimination
from hemosim.numerics.jit import Kernel
from hemosim.numerics.workspace import SINGLE, VALUES, LaneTable, Workspace

__all__ = ["Columns", "SteadyModel", "check_can_guide", "fitted_to", "link_table"]

Columns = NDArray[np.float32]  # (quantity, sample)
TARGETS = len(variables.OUTLETS) + 1  # of a calibration: the outflows and the arm's pressure
_PACK = np.dtype([("value", np.float32, (SINGLE.width,))])


class SteadyModel:
    """Made by `fitted_to`. It holds all that it needs, so a surrogate can store it."""

    def __init__(self, links: LinkTable, body_coefficients: Array, density: float) -> None:
        self.links = links
        self.body_coefficients = body_coefficients
        self.density = density
        self.incidence = topology.incidence(links)
        self.middles = topology.pressure_weights(links)
        self._local = threading.local()

    def to_plain(self) -> dict[str, Any]:
        """The `steady` part of a surrogate's model.json."""
        names = topology.LINK_SPEC.names or ()
        return {
            "links": {name: self.links[name].tolist() for name in names},
            "surroundings": self.body_coefficients.tolist(),
            "density": self.density,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "SteadyModel":
        links = np.zeros(topology.LINKS, topology.LINK_SPEC)
        for name in topology.LINK_SPEC.names or ():
            links[name] = plain["links"][name]
        topology.check_joined(links)
        coefficients = np.array(plain["surroundings"], float).reshape(rest_of_body.SHAPE)
        return cls(links, coefficients, float(plain["density"]))

    def describe(self, inputs: Array) -> Columns:
        """The steady solution and features, with rows as in `kernels` and a column for each sample.

        Columns are padded to whole packs of lanes.
        """
        packs = math.ceil(len(inputs) / SINGLE.width)
        description = np.empty((kernels.ROWS, packs * SINGLE.width), np.float32)
        self._call(kernels.describe, _as_kernel_array(inputs), _as_lanes(description))
        return description

    def outputs(
        self, inputs: Array, corrector: Callable[[Columns], Columns] | None = None
    ) -> Array:
        """The 45 outputs. `corrector` maps features to pushes along links and shifts of pressures."""
        description = self.describe(inputs)
        if corrector:
            features = description[kernels.FEATURE :]
            corrections = np.ascontiguousarray(corrector(features), np.float32)
        else:
            corrections = np.zeros((kernels.CORRECTIONS, description.shape[1]), np.float32)
        outputs = np.empty((len(inputs), len(variables.OUTPUTS)))
        self._call(kernels.correct, _as_lanes(description), _as_lanes(corrections), outputs)
        return outputs

    def resistances(self, inputs: Array, targets: Array) -> Array:
        """The six outlet resistances and the scale that give `targets`.

        Those are six outflows [mL/min] and the arm's pressure [mmHg]. A resistance is negative
        where the flow cannot be reached.
        """
        resistances = np.empty((len(inputs), TARGETS))
        self._call(kernels.invert, _as_kernel_array(inputs), _as_kernel_array(targets), resistances)
        return resistances

    def _call(self, kernel: Kernel, *arrays: Array | LaneTable) -> None:
        """Each thread has its own scratch, and finds its machine code only once."""
        cache = self._local.__dict__
        if "circuit" not in cache:
            cache["circuit"] = self._new_circuit()
        circuit = cache["circuit"]
        name = kernel.function.__name__
        if name not in cache:
            cache[name] = kernel.compiled_for(circuit, *arrays)
        cache[name](circuit, *arrays)

    def _new_circuit(self) -> Circuit:
        inner = self.links[self.links["edge"] >= 0]
        ends = np.column_stack([inner["start"], inner["end"]])
        order = elimination.plan(topology.NODES, ends)
        tables = {
            # First, so that a value's index is also its row in `per_lane`.
            "values": (VALUES, kernels.INPUTS + TARGETS),
            "nodes": (NODE_FIELDS, topology.NODES + 1),
            "edges": (elimination.EDGES, order.edges),
            "links": (LINK_FIELDS, topology.LINKS),
            "drain": (DRAIN_FIELDS, 1),
        }
        workspace = Workspace(SINGLE, tables)
        return Circuit(
            **{name: workspace[name] for name in tables},
            per_lane=workspace.flat,
            order=order,
            link_table=self.links,
            outlets=np.array(variables.OUTLET_FLOWS, np.uint32),
            expansion=topology.flow_expansion(self.links),
            body_coefficients=self.body_coefficients.astype(np.float32),
            density=self.density,
        )


@lru_cache(maxsize=4)  # a fit takes 96 runs of the full model
def fitted_to(network: Network) -> SteadyModel:
    return SteadyModel(link_table(network), rest_of_body.fit(network), network.density)


def _as_lanes(columns: Columns) -> LaneTable:
    return columns.reshape(-1).view(_PACK)


def _as_kernel_array(array: Array) -> Array:
    """The one type of array that the machine code is for, since calling it checks no types."""
    return np.require(array, np.float64, ["C", "W"])
