"""Keeping what a calibration has computed, so that one that was interrupted goes on.

The sampler is seeded. Run again, it asks for the same batches, and reads those that were finished.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hemosim.io.atomic import replacing

Arrays = list[np.ndarray]


@dataclass(frozen=True)
class Journal:
    """`folder` must serve one problem, model and table alone. Without it, nothing is kept."""

    folder: Path | None = None

    def recall(self, label: str, inputs: Arrays, compute: Callable[[], Arrays]) -> Arrays:
        """`label` and `inputs` must hold all else that the result depends on."""
        if self.folder is None:
            return compute()
        digest = hashlib.sha256(label.encode())
        for array in inputs:
            digest.update(array.tobytes())
        path = self.folder / f"{digest.hexdigest()[:32]}.npz"
        try:
            with path.open("rb") as file, np.load(file) as kept:
                return [kept[name] for name in kept.files]
        except (OSError, ValueError, EOFError, BadZipFile):  # not there, or damaged
            arrays = compute()
        with replacing(path) as temporary:
            np.savez(temporary, *arrays)
        return arrays
