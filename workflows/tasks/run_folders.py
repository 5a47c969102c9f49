"""A new working folder for each run of a simulator, among the node's temporary files."""

import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hemosim.errors import HemosimError

FAILED_RUNS = "failed-runs"  # among our own files in `out`
MOST_KEPT = 20  # chosen: enough to find a fault, which may befall a million runs


def _copy_writable(template: Path, folder: Path) -> None:
    """A template may well be read-only, and a run must be able to change its copy."""
    shutil.copytree(template, folder)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)


@dataclass(frozen=True)
class RunFolders:
    """Those of one process, whose `scratch` holds the folder of the run in progress and no other.

    So if that process crashes, the one that started it can still keep or remove the folder.
    """

    scratch: Path
    template: Path | None
    kept: Path | None

    @classmethod
    def new(cls, template: Path | bool, kept: Path | None) -> "RunFolders":
        scratch = Path(tempfile.mkdtemp(prefix="hemosim-runs-"))
        return cls(scratch, template if isinstance(template, Path) else None, kept)

    def begin(self, seed: Any) -> Path:
        """The folder is named after the seed; for a batch, after its first."""
        folder = self.scratch / str(seed if isinstance(seed, int) else seed[0])
        try:
            if self.template:
                _copy_writable(self.template, folder)
            else:
                folder.mkdir()
        except OSError as error:
            raise HemosimError(f"folder: cannot make one for a run: {error}") from None
        return folder

    def end(self, keep: bool) -> None:
        for folder in self.scratch.glob("*"):
            if keep:
                self._keep(folder)
            shutil.rmtree(folder, ignore_errors=True)

    def close(self, keep: bool) -> None:
        self.end(keep)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _keep(self, folder: Path) -> None:
        if self.kept and len(list(self.kept.glob("*"))) < MOST_KEPT:
            with suppress(OSError):  # the run's failure is reported all the same
                shutil.copytree(folder, self.kept / folder.name, symlinks=True)
