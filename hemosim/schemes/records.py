"""The parameters that all samples share, as record arrays, since kernels cannot read dataclasses."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Compartment, Connection, Network, Outlet

Records = NDArray[np.void]

NO_DRAIN = -1  # in place of a compartment's index, where an outlet drains to a fixed pressure
_OUTLET = np.dtype(
    [
        ("compliance", float),
        ("inertance", float),
        ("pressure", float),  # beyond the outlet, if it has no drain
        ("reference_pressure", float),  # of its vessel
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


def connection_records(network: Network) -> Records:
    """Valves come last, in their own order. Both schemes rely on that."""
    connections = network.loop.connections if network.loop else ()
    valves_last = sorted(connections, key=lambda connection: connection.valve)
    return _numeric_fields(valves_last, Connection)


def pressure_beyond(network: Network, outlet: Outlet) -> float:
    """The fixed pressure that an outlet drains to, or at which a reflecting one rests."""
    if outlet.reflection is None:
        return outlet.pressure
    return network.vessels[outlet.vessel].reference_pressure


def outlet_records(network: Network) -> Records:
    rows = [
        (
            outlet.compliance,
            outlet.inertance,
            pressure_beyond(network, outlet),
            network.vessels[outlet.vessel].reference_pressure,
            NO_DRAIN if outlet.drain is None else outlet.drain,
            outlet.reflection is not None,
        )
        for outlet in network.outlets
    ]
    return np.array(rows, _OUTLET)
