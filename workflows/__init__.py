"""The command line, its configuration, and running stages on Dask so that they can resume."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # what editors and type checkers see
    from workflows.api import Cohort, assess

__all__ = ["Cohort", "assess"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command's help does not wait for the analysis."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
