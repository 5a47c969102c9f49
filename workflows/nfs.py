"""Seeing what another node has just written.

An NFS client remembers that a name was missing until the attributes of its folder expire, by default
for up to a minute (nfs(5), `lookupcache`). Opening the folder fetches them anew.
"""

import os
from contextlib import suppress
from pathlib import Path


def refresh(top: Path, *folders: Path) -> None:
    """Forget what is remembered of the names in `top`, and in each folder from there to these."""
    on_the_way = {parent for folder in folders for parent in folder.parents}
    below_top = {parent for parent in on_the_way if parent.is_relative_to(top)}
    for folder in sorted({top, *below_top, *folders}):  # a folder sorts before those inside it
        with suppress(OSError):
            os.scandir(folder).close()
