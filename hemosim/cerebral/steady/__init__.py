"""`SteadyModel`, the head without time: it guides the surrogate, calibrates and regulates.

`region` picks what a network's circuit keeps, `assembly` makes `links` of that, and `body_fit` lumps
the rest. `newton` solves the `circuit` for `kernels`, `inversion` and `regulation`.
"""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.cerebral.steady import body_fit, inversion, kernels, regulation, rest_of_body, topology
from hemosim.cerebral.steady.assembly import link_table
from hemosim.cerebral.steady.circuit import DRAIN_FIELDS, LINK_FIELDS, NODE_FIELDS, Circuit
from hemosim.cerebral.steady.inversion import TARGETS
from hemosim.cerebral.steady.links import (
    LinkTable,
    flow_columns,
    flow_links,
    from_stored,
    is_plain,
    layout_of,
    to_stored,
)
from hemosim.cerebral.steady.regulation import Beds
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.numerics import elimination
from hemosim.numerics.jit import Kernel
from hemosim.numerics.workspace import SINGLE, VALUES, LaneTable, Workspace

__all__ = ["Beds", "Columns", "SteadyModel", "check_can_guide", "fitted_to", "link_table"]

Columns = NDArray[np.float32]  # (quantity, sample)
# Our limit. Training keeps a matrix of nodes by nodes for each sample: 2 GB for 120 000 at this size.
MAX_GUIDED_NODES = 64
_PACK = np.dtype([("value", np.float32, (SINGLE.width,))])


class SteadyModel:
    """Made by `fitted_to`. It holds all that it needs, so a surrogate can store it."""

    def __init__(self, links: LinkTable, body_coefficients: Array, density: float) -> None:
        self.links = links
        self.body_coefficients = body_coefficients
        self.density = density
        self.plain = is_plain(links, density)
        self.layout = layout_of(links)
        self.has_paths = self.layout.has_paths
        self.input_names = variables.ALL_INPUTS if self.has_paths else variables.INPUTS
        self.output_names = variables.ALL_OUTPUTS if self.has_paths else variables.OUTPUTS
        self.flow_links = flow_links(links)
        self.flow_columns = flow_columns(links)
        self.rows = kernels.rows_of(links)
        self.features = self.rows.end - self.rows.feature
        self.corrections = len(links) + kernels.PRESSURES  # a push along each, then the shifts
        self.expansion = topology.flow_expansion(links)
        self.incidence = topology.incidence(links)
        self.middles = topology.pressure_weights(links)
        self._local = threading.local()

    def to_plain(self) -> dict[str, Any]:
        """The `steady` part of a surrogate's model.json."""
        return {
            **to_stored(self.links, self.density),
            "surroundings": self.body_coefficients.tolist(),
            "density": self.density,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "SteadyModel":
        density = float(plain["density"])
        links = from_stored(plain, density)
        coefficients = np.array(plain["surroundings"], float)
        last_needed = rest_of_body.ARM_DROP
        if links["other_drain"].any():
            last_needed = rest_of_body.OTHER_DRAIN_RESISTANCE
        if coefficients.shape[1:] != rest_of_body.POWERS or len(coefficients) <= last_needed:
            raise ValueError("the steady model lacks coefficients of the rest of the body")
        return cls(links, coefficients, density)

    def describe(self, inputs: Array) -> Columns:
        """The steady solution and features, with rows as in `rows` and a column for each sample.

        Columns are padded to whole packs of lanes.
        """
        packs = math.ceil(len(inputs) / SINGLE.width)
        description = np.empty((self.rows.end, packs * SINGLE.width), np.float32)
        self._call(kernels.describe, self.rows, self._checked(inputs), _as_lanes(description))
        return description

    def outputs(
        self, inputs: Array, corrector: Callable[[Columns], Columns] | None = None
    ) -> Array:
        """The outputs. `corrector` maps features to pushes along links and shifts of pressures."""
        description = self.describe(inputs)
        if corrector:
            features = description[self.rows.feature :]
            corrections = np.ascontiguousarray(corrector(features), np.float32)
        else:
            corrections = np.zeros((self.corrections, description.shape[1]), np.float32)
        outputs = np.empty((len(inputs), len(self.output_names)))
        self._call(
            kernels.correct, self.rows, _as_lanes(description), _as_lanes(corrections), outputs
        )
        return outputs

    def resistances(self, inputs: Array, targets: Array) -> Array:
        """The six outlet resistances and the scale that give `targets`.

        Those are six outflows [mL/min] and the arm's pressure [mmHg]. A resistance is negative
        where the flow cannot be reached.
        """
        if self.has_paths:
            raise ValueError("outflows are imposed only on a circuit without paths")
        resistances = np.empty((len(inputs), TARGETS))
        kernel = inversion.invert_plain if self.plain else inversion.invert
        self._call(kernel, self._checked(inputs), _as_kernel_array(targets), resistances)
        return resistances

    def regulate(
        self, inputs: Array, beds: Beds, pressure_mmhg: Array | float
    ) -> tuple[Array, Array]:
        """The inputs with the resistances that `beds` take at this arm pressure, and the outputs."""
        if not self.has_paths:
            raise ValueError("beds regulate only in a circuit with paths")
        regulated = self._checked(inputs).copy()
        outputs = np.empty((len(inputs), len(self.output_names)))
        laws = regulation.laws(beds, pressure_mmhg, len(inputs))
        self._call(regulation.regulate, regulated, laws, outputs)
        return regulated, outputs

    def _checked(self, inputs: Array) -> Array:
        """The kernels check no bounds."""
        if inputs.shape[1] != len(self.input_names):
            raise ValueError(f"expected {len(self.input_names)} inputs, not {inputs.shape[1]}")
        return _as_kernel_array(inputs)

    def _call(self, kernel: Kernel, *arguments: Array | LaneTable | kernels.Rows) -> None:
        """Each thread has its own scratch, and finds its machine code only once."""
        cache = self._local.__dict__
        if "circuit" not in cache:
            cache["circuit"] = self._new_circuit()
        circuit = cache["circuit"]
        name = kernel.function.__name__
        if name not in cache:
            cache[name] = kernel.compiled_for(circuit, *arguments)
        cache[name](circuit, *arguments)

    def _new_circuit(self) -> Circuit:
        inner = self.links[self.links["edge"] >= 0]
        ends = np.column_stack([inner["start"], inner["end"]])
        order = elimination.plan(self.layout.nodes, ends)
        tables = {
            # First, so that a value's index is also its row in `per_lane`.
            "values": (VALUES, max(regulation.VALUES, self.corrections)),
            "nodes": (NODE_FIELDS, self.layout.nodes + 1),
            "edges": (elimination.EDGES, order.edges),
            "links": (LINK_FIELDS, len(self.links)),
            "drain": (DRAIN_FIELDS, 1),
        }
        workspace = Workspace(SINGLE, tables)
        return Circuit(
            **{name: workspace[name] for name in tables},
            per_lane=workspace.flat,
            order=order,
            link_table=self.links,
            layout=self.layout,
            plain=self.plain,
            expansion=self.expansion,
            body_coefficients=self.body_coefficients.astype(np.float32),
            density=self.density,
        )


@lru_cache(maxsize=4)  # a fit takes 96 runs of the full model
def _body_of(network: Network) -> Array:
    return body_fit.fit(network, is_plain(link_table(network), network.density))


@lru_cache(maxsize=8)
def fitted_to(network: Network, with_paths: bool = False) -> SteadyModel:
    """The paths lie within the head, so the body is the same with them and without."""
    return SteadyModel(link_table(network, with_paths), _body_of(network), network.density)


def check_can_guide(
    network: Network, stored: SteadyModel | None = None, with_paths: bool = False
) -> None:
    """Refuse a circuit too large to train on, or a `stored` guide that balances the wrong flows.

    Release 0.1.0 stored the plain circuit whatever was added to the network.
    """
    links = link_table(network, with_paths)
    if stored is not None and not topology.allows_flows_of(stored.links, links):
        raise InputError(
            f"{network.source}: this guided surrogate cannot represent a vessel that is added to "
            "the circle, as it was trained without it in its guide. Train it again"
        )
    nodes = layout_of(links).nodes
    if nodes > MAX_GUIDED_NODES:
        raise InputError(
            f"{network.source}: the guided surrogate cannot represent the {nodes} junctions that "
            f"bear on the head here; its limit is {MAX_GUIDED_NODES}. "
            "Use `assess model=solver`, or surrogate=paper with `run` and `train`"
        )


def _as_lanes(columns: Columns) -> LaneTable:
    return columns.reshape(-1).view(_PACK)


def _as_kernel_array(array: Array) -> Array:
    """The one type of array that the machine code is for, since calling it checks no types."""
    return np.require(array, np.float64, ["C", "W"])
