"""Sending several tasks to a worker as one, where the driver could not keep up with them singly."""

import math
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed.protocol.pickle import dumps

from hemosim.errors import HemosimError

# Chosen. A Dask task costs the driver 2 to 3 ms (benchmarks/driver.py), so it keeps most of its core.
BUNDLES_A_SECOND = 100
LONGEST_SECONDS = 30.0  # chosen: little is done twice when a worker is lost
BUNDLES_EACH = 2  # chosen: for each thread, of the work that is left, so that all end together


class Finished(NamedTuple):
    summaries: list[Any]
    seconds: float


def pack(tasks: Sequence[Callable[[], Any]]) -> bytes:
    """Opaque, or the scheduler would rebuild each task's network, hash it and pickle it again."""
    return bytes(dumps(list(tasks)))


def run(packed: bytes) -> Finished:
    """On a worker."""
    try:
        tasks = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise HemosimError(
            f"cluster: a worker cannot load its task ({error}); workers need the same installation"
        ) from None
    started = time.perf_counter()
    summaries = [task() for task in tasks]
    return Finished(summaries, time.perf_counter() - started)


@dataclass
class Pace:
    """How long the finished tasks of a stage took."""

    tasks: int = 0
    seconds: float = 0.0

    def note(self, bundle: Finished) -> None:
        self.tasks += len(bundle.summaries)
        self.seconds += bundle.seconds

    def bundle_size(self, threads: int, unfinished: int) -> int:
        """One, unless so many threads would finish more than BUNDLES_A_SECOND."""
        if not (self.seconds and threads):
            return 1
        seconds_each = self.seconds / self.tasks
        needed = math.ceil(threads / BUNDLES_A_SECOND / seconds_each)
        allowed = min(LONGEST_SECONDS / seconds_each, unfinished / (BUNDLES_EACH * threads))
        return max(min(needed, int(allowed)), 1)
