"""1D-0D blood flow through the whole body, with the circle of Willis. Research software."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # what editors and type checkers see
    from hemosim.cerebral.circulation import solve
    from hemosim.cerebral.variables import BED_OUTPUTS, INPUTS, OUTPUTS, PATH_INPUTS, typical_inputs
    from hemosim.errors import InputError, Rejected
    from hemosim.formats import load_network
    from hemosim.network import Network
    from hemosim.problems.files import load_problem
    from hemosim.problems.problem import Problem
    from hemosim.problems.result import Result
    from hemosim.schemes.resolution import Resolution
    from hemosim.status import Status
    from hemosim.waveforms import Waveforms, simulate

__version__ = "0.1.0"
__all__ = [
    "BED_OUTPUTS",
    "INPUTS",
    "OUTPUTS",
    "PATH_INPUTS",
    "InputError",
    "Network",
    "Problem",
    "Rejected",
    "Resolution",
    "Result",
    "Status",
    "Waveforms",
    "load_network",
    "load_problem",
    "simulate",
    "solve",
    "typical_inputs",
]

# Searched in this order on first use, so that what needs no solver does not wait for Numba.
_HOMES = (
    "errors",
    "status",
    "schemes.resolution",
    "cerebral.variables",
    "network",
    "formats",
    "cerebral.circulation",
    "problems.files",
    "waveforms",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        module = import_module(f"{__name__}.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
