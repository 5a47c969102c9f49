"""The names of a surrogate's files, and finding their folder. Importing this loads no torch."""

from pathlib import Path

from hemosim.errors import InputError

SHIPPED = Path(__file__).parent / "shipped"
FORMAT_VERSION = 1

# These two are the model. The other two say how good it is, and are not needed to load it.
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
METRICS = "metrics.json"
REPORT = "report.html"
FILES = (DESCRIPTION, WEIGHTS, METRICS, REPORT)


def locate(folder: str | Path) -> Path:
    """The folder of a model, given that folder or the `out` of the run that trained it."""
    folder = Path(folder)
    for candidate in (folder, folder / "surrogate"):
        if (candidate / DESCRIPTION).is_file():
            return candidate
    raise InputError(f"{folder}: no trained model here ({DESCRIPTION} is missing)")
