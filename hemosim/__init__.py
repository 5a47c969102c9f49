"""1D-0D blood flow through the whole body, with the circle of Willis. Research software."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that what needs no solver does not wait for Numba.
_HOMES = {
    "solve": "cerebral",
    "Result": "cerebral",
    "simulate": "waveforms",
    "load_network": "formats",
    "Resolution": "schemes.shared",
    "Status": "status",
    "INPUTS": "layout",
    "OUTPUTS": "layout",
    "InputError": "errors",
    "Rejected": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hemosim' has no attribute {name!r}")
    return getattr(import_module(f"hemosim.{_HOMES[name]}"), name)
