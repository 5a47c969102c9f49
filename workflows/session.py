"""Holding `out` and a cluster for the length of a command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workflows.clusters.pool import Pool
from workflows.clusters.threads import Threads
from workflows.folder import Folder
from workflows.settings.commands import ClusterCommandSettings
from workflows.settings.groups import LocalSettings


@contextmanager
def open_session(settings: ClusterCommandSettings) -> Iterator[tuple[Folder, Pool]]:
    """Hold `out`, and a cluster that starts when it is first given work."""
    with Folder(settings.out).driven(settings.confidential) as folder:
        # Torch makes this folder whenever it trains, and would leave it among the temporary files.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder.private / "torch"))
        if isinstance(settings.cluster, LocalSettings) and settings.cluster.kind == "threads":
            yield folder, Threads(settings.cluster)
        else:
            from workflows.clusters import remote, slurm

            kinds: Any = {
                "processes": remote.Processes,
                "scheduler": remote.Existing,
                "slurm": slurm.Jobs,
            }
            with kinds[settings.cluster.kind](settings.cluster, folder) as pool:
                yield folder, pool
