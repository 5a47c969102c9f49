"""Neural networks that stand in for the solver: training, search and saved models."""

from pathlib import Path
from typing import TYPE_CHECKING

from hemosim.errors import InputError

if TYPE_CHECKING:
    from surrogate.model import Surrogate

SHIPPED = Path(__file__).parent / "shipped"
FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"


def locate(folder: Path) -> Path:
    """The folder of a model, given that folder or the `out` of the run that trained it."""
    for candidate in (folder, folder / "surrogate"):
        if (candidate / DESCRIPTION).is_file():
            return candidate
    raise InputError(f"{folder}: no trained model here ({DESCRIPTION} is missing)")


def load(path: str | Path | None = None, device: str | None = None) -> "Surrogate":
    """A saved model; without a path, the shipped one. It runs on CUDA if there is any."""
    from surrogate.model import Surrogate  # torch is slow to import

    return Surrogate.load(SHIPPED if path is None else Path(path), device)
