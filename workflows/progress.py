"""A stage's progress: on the terminal, and in a file that `hemosim status` reads."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hemosim.io.atomic import write_json
from workflows.folder import Folder

BAR = "{desc}: {percentage:3.0f}% {n_fmt}/{total_fmt} {unit}, {rate_noinv_fmt}, {remaining} left{postfix}"


def _file(folder: Folder, stage: str) -> Path:
    return folder.private / "progress" / f"{stage}.json"


def read(folder: Folder, stage: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(_file(folder, stage).read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


class Progress:
    def __init__(
        self, folder: Folder, stage: str, unit: str, total: int, done: int = 0, failed: int = 0
    ) -> None:
        self.path, self.unit, self.total, self.failed = _file(folder, stage), unit, total, failed
        self.done = self.done_before = done
        self.started, self.saved, self.note = time.monotonic(), 0.0, ""
        self.bar = tqdm(
            desc=stage,
            total=total,
            initial=done,
            unit=unit,
            bar_format=BAR,
            mininterval=0.2 if sys.stderr.isatty() else 10.0,
            smoothing=0,
            disable=done + failed >= total,
        )
        self._save()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()
        self.note = ""
        with suppress(OSError):  # a full disk must not hide what ended the stage
            self._save()

    def advance(self, amount: int, failed: int = 0) -> None:
        self.done, self.failed = self.done + amount, self.failed + failed
        self.bar.update(amount)
        if time.monotonic() - self.saved > 1.0:
            self._save()

    def show(self, note: str) -> None:
        """What the cluster is doing, such as waiting in the queue."""
        if note != self.note:
            self.note = note
            self.bar.set_postfix_str(note)
            self._save()

    def _save(self) -> None:
        self.saved = time.monotonic()
        rate = (self.done - self.done_before) / max(self.saved - self.started, 1e-9)
        left = self.total - self.done - self.failed
        state = {name: getattr(self, name) for name in ("unit", "total", "done", "failed", "note")}
        write_json(self.path, state | {"rate": rate, "seconds_left": left / rate if rate else None})
