"""The parameters that all samples share, as record arrays, since kernels cannot read dataclasses."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Compartment, Connection, Network, column

Records = NDArray[np.void]

NO_CHANNEL = -1
NO_DRAIN = -1  # in place of a compartment's index, where an outlet drains to a fixed pressure
_OUTLET = np.dtype(
    [
        ("compliance", float),
        ("inertance", float),
        ("drain", int),
        ("reflects", bool),
    ],
    align=True,
)


def from_columns(**columns: np.ndarray) -> Records:
    fields = [(name, values.dtype) for name, values in columns.items()]
    dtype = np.dtype(fields, align=True)
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype))


def _numeric_fields(items: Iterable[object], dataclass: type) -> Records:
    annotations = dataclass.__annotations__
    fields = {name: kind for name, kind in annotations.items() if kind is not str}
    rows = [tuple(getattr(item, name) for name in fields) for item in items]
    return np.array(rows, np.dtype(list(fields.items()), align=True))


def compartment_records(network: Network) -> Records:
    compartments = network.loop.compartments if network.loop else ()
    return _numeric_fields(compartments, Compartment)


def chamber_channels(network: Network) -> NDArray[np.int64]:
    """For each compartment its channel in the forcing, or NO_CHANNEL if its elastance is constant."""
    is_chamber = column(network.loop.compartments if network.loop else (), "is_chamber") > 0
    return np.where(is_chamber, np.cumsum(is_chamber) - 1, NO_CHANNEL)


def connection_records(network: Network) -> Records:
    """Valves come last, in their own order. Both schemes rely on that."""
    connections = network.loop.connections if network.loop else ()
    valves_last = sorted(connections, key=lambda connection: connection.valve)
    return _numeric_fields(valves_last, Connection)


def outlet_records(network: Network) -> Records:
    rows = [
        (
            outlet.compliance,
            outlet.inertance,
            NO_DRAIN if outlet.drain is None else outlet.drain,
            outlet.reflection is not None,
        )
        for outlet in network.outlets
    ]
    return np.array(rows, _OUTLET)
