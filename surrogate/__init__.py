"""Neural networks that stand in for the solver: training, search and saved models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from surrogate.model_files import SHIPPED

if TYPE_CHECKING:
    from surrogate.model import Surrogate

__all__ = ["Surrogate", "load"]


def load(path: str | Path | None = None, device: str | None = None) -> "Surrogate":
    """A saved model; without a path, the shipped one. It runs on CUDA if there is any."""
    from surrogate.model import Surrogate  # torch is slow to import

    return Surrogate.load(SHIPPED if path is None else path, device)


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name == "Surrogate":
            return import_module("surrogate.model").Surrogate
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
