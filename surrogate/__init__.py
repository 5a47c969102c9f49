"""Neural networks that stand in for the solver: training, search and saved models."""

from pathlib import Path
from typing import TYPE_CHECKING

from surrogate.model_files import SHIPPED

if TYPE_CHECKING:
    from surrogate.model import Surrogate


def load(path: str | Path | None = None, device: str | None = None) -> "Surrogate":
    """A saved model; without a path, the shipped one. It runs on CUDA if there is any."""
    from surrogate.model import Surrogate  # torch is slow to import

    return Surrogate.load(SHIPPED if path is None else Path(path), device)
