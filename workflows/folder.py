"""The `out` folder: one driver at a time, and nothing overwritten that we did not write."""

import hashlib
import json
import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from filelock import FileLock, Timeout

from hemosim import __version__
from hemosim.errors import HemosimError, InputError
from hemosim.files import write_json, write_text

PRIVATE = ".hemosim"
RECEIPT = ".done.json"
RECEIPT_VERSION = 1


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def private(self) -> Path:
        return self.path / PRIVATE

    def claim(self, *names: str, reading: Path | None = None) -> None:
        """Make these files or folders ours to replace, unless someone else's is already there."""
        for name in names:
            if reading and reading.is_file() and reading.resolve() == (self.path / name).resolve():
                raise InputError(f"out: the results would replace {reading}; choose another out")
            if (self.path / name).exists() and not (self.private / "owned" / name).exists():
                raise InputError(
                    f"out: {self.path / name} exists and hemosim did not write it; move it or "
                    "choose another out"
                )
        (self.private / "owned").mkdir(parents=True, exist_ok=True)
        for name in names:
            (self.private / "owned" / name).touch()

    def scratch(self, artefact: "Artefact") -> "Scratch":
        return Scratch(self.private / "checkpoints" / artefact.fingerprint)

    def discard(self, name: str) -> None:
        """Remove a folder that is out of date, if it is ours."""
        if (marker := self.private / "owned" / name).exists():
            shutil.rmtree(self.path / name, ignore_errors=True)
            marker.unlink()

    def _lock(self, timeout: float) -> FileLock:
        # The kernel drops this lock with its holder, so a dead driver leaves none behind.
        return FileLock(self.private / "lock", timeout=timeout)

    @contextmanager
    def driven(self) -> Iterator["Folder"]:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"out: {self.path} is a file, not a folder")
        self.private.mkdir(parents=True, exist_ok=True)
        holder = self.private / "driver"
        try:
            held = self._lock(2.0).acquire()
        except Timeout:
            host = holder.read_text() if holder.exists() else "another host"
            raise HemosimError(
                f"out: another hemosim, on {host}, is working in {self.path}"
            ) from None
        with held:
            holder.write_text(socket.gethostname())
            yield self

    def has_driver(self) -> bool:
        try:
            with self._lock(0):
                return False
        except Timeout:
            return True


def fingerprint(*parts: Any) -> str:
    """Of all that a result depends on. The parts must have exact, repeatable reprs."""
    return hashlib.sha256(repr((__version__, parts)).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Artefact:
    """Files in a folder that count as done once a receipt, written last, vouches for them."""

    folder: Path
    fingerprint: str

    @property
    def previous(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}-previous")

    def set_aside_other(self) -> None:
        """Work done here with other settings may have been costly, so the latest is kept."""
        receipt = self.folder / RECEIPT
        if receipt.exists() and self.fingerprint.encode() not in receipt.read_bytes():
            shutil.rmtree(self.previous, ignore_errors=True)
            self.folder.rename(self.previous)

    def commit(self, files: Sequence[str | Path], summary: dict[str, Any]) -> dict[str, Any]:
        """`files` are names in the folder, or whole paths."""
        self.folder.mkdir(parents=True, exist_ok=True)
        names = [os.path.relpath(self.folder / file, self.folder) for file in files]
        receipt = {
            "format_version": RECEIPT_VERSION,
            "fingerprint": self.fingerprint,
            "files": {name: checksum(self.folder / name) for name in names},
            "summary": summary,
        }
        write_json(self.folder / RECEIPT, receipt)
        return summary

    def committed(self) -> dict[str, Any] | None:
        """The summary, or None if the work is missing, damaged or was done for other inputs."""
        try:
            receipt = json.loads((self.folder / RECEIPT).read_bytes())
            whole = receipt["fingerprint"] == self.fingerprint and all(
                checksum(self.folder / name) == digest for name, digest in receipt["files"].items()
            )
            return dict(receipt["summary"]) if whole else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None


@dataclass(frozen=True)
class Scratch:
    """Where a training run keeps its checkpoint, and tells the driver how far that has got."""

    folder: Path

    def checkpoint(self) -> Path:
        """Where it is, or is to be. A damaged one is removed, so that training starts over."""
        import torch

        path = self.folder / "checkpoint.ckpt"
        try:
            torch.load(path, "cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, UnpicklingError):
            path.unlink(missing_ok=True)
        return path

    def note_epochs(self, epochs: int) -> None:
        write_text(self.folder / "epochs", str(epochs))

    def epochs(self) -> int:
        try:
            return int((self.folder / "epochs").read_text())
        except (FileNotFoundError, ValueError):
            return 0

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
