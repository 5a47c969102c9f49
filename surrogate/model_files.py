"""The names of a surrogate's files, and finding their folder. Importing this loads no torch."""

import json
from pathlib import Path
from typing import Any

from hemosim.errors import InputError
from hemosim.io.versioned import read_json

SHIPPED = Path(__file__).parent / "shipped"
FORMAT_VERSION = 2  # of the cerebral model's surrogates
PAPER_VERSION = 1  # of those without the paths
# Of any other data set's. Release 0.1.0 reads only the version, so this one starts at 2.
EMULATOR_FORMAT = "hemosim emulator"
EMULATOR_VERSION = 2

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


def is_emulator(folder: Path) -> bool:
    """False for a description that cannot be read, of which its reader will say why."""
    try:
        return bool(json.loads((folder / DESCRIPTION).read_bytes())["format"] == EMULATOR_FORMAT)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def read_cerebral(folder: Path) -> dict[str, Any]:
    """The description of a surrogate of the cerebral model."""
    if is_emulator(folder):
        raise InputError(
            f"model: {folder} was trained on a problem or a simulator, not on the cerebral model; "
            "train one on a data set that `generate` made without problem="
        )
    return read_json(folder / DESCRIPTION, FORMAT_VERSION)
