"""Neural networks that stand in for a solver or a simulator: training, search and saved models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, overload

from surrogate import model_files

# All of these import torch, which is slow, so they are imported on first use.
if TYPE_CHECKING:
    from hemosim.problems.problem import Problem
    from surrogate.emulated_solver import EmulatedSolver
    from surrogate.emulator import Emulator, ExtrapolationWarning
    from surrogate.model import Surrogate

__all__ = ["Emulator", "ExtrapolationWarning", "Surrogate", "load", "solver_for"]
_MODULES = {"Emulator": "emulator", "ExtrapolationWarning": "emulator", "Surrogate": "model"}


@overload
def load(path: None = None, device: str | None = None) -> "Surrogate": ...
@overload
def load(path: str | Path, device: str | None = None) -> "Surrogate | Emulator": ...
def load(path: str | Path | None = None, device: str | None = None) -> "Surrogate | Emulator":
    """A saved model; without a path, the shipped one. It runs on CUDA if there is any.

    That of the cerebral model is a `Surrogate`, and that of a problem or a simulator an `Emulator`.
    """
    folder = model_files.locate(model_files.SHIPPED if path is None else path)
    if model_files.is_emulator(folder):
        from surrogate.emulator import Emulator

        return Emulator.load(folder, device)
    from surrogate.model import Surrogate

    return Surrogate.load(folder, device)


def solver_for(problem: "Problem", path: str | Path, warns: bool = True) -> "EmulatedSolver":
    """A saved model in the place of `problem.solve`. Refuses one that was not trained for it.

    If it `warns`, it logs the first batch that has rows outside its domain.
    """
    from surrogate.emulated_solver import EmulatedSolver

    return EmulatedSolver(problem, path, warns)


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name in _MODULES:
            return getattr(import_module(f"surrogate.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
