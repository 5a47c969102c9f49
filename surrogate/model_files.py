"""Where a model's files are. Importing this loads no torch."""

from pathlib import Path

from hemosim.errors import InputError

SHIPPED = Path(__file__).parent / "shipped"
FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"


def locate(folder: Path) -> Path:
    """The folder of a model, given that folder or the `out` of the run that trained it."""
    for candidate in (folder, folder / "surrogate"):
        if (candidate / DESCRIPTION).is_file():
            return candidate
    raise InputError(f"{folder}: no trained model here ({DESCRIPTION} is missing)")
