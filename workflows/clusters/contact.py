"""Where a worker's job finds the scheduler's address and the TLS key, once it starts.

They are no part of its script, so a job that still waits at a hand-over serves the next driver.
"""

import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hemosim.io.atomic import write_text
from workflows.folder import OWNER_ONLY, Folder

TLS_FILES = {"ca_file": "ca.pem", "cert": "cert.pem", "key": "key.pem"}
ADDRESS = "address"
OWNER_READS = 0o600


def place(folder: Folder) -> Path:
    return folder.private / "contact"


def withdraw(folder: Folder) -> None:
    """Also what a killed driver left, which release 0.1.0 kept under another name."""
    for path in [place(folder), *folder.private.glob("tls-*")]:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def published(folder: Folder, address: str, credentials: Mapping[str, str]) -> Iterator[None]:
    place(folder).mkdir(OWNER_ONLY)
    try:
        for option, name in TLS_FILES.items():
            file = place(folder) / name
            file.touch(OWNER_READS)
            file.write_text(credentials[option])
        write_text(place(folder) / ADDRESS, address)  # last, as workers wait for it
        yield
    finally:
        withdraw(folder)


def shell_lines(folder: Folder, patience_s: int) -> list[str]:
    """They set $contact and $address, or end the job if no driver comes."""
    return [
        f"contact={shlex.quote(str(place(folder)))}",
        f"deadline=$((SECONDS + {patience_s}))",
        "# Listing a folder makes NFS forget that a name in it was missing.",
        'until ls "${contact%/*}" "$contact" >/dev/null 2>&1 &&',
        f'  address=$(cat "$contact/{ADDRESS}" 2>/dev/null); do',
        '  [ "$SECONDS" -lt "$deadline" ] || { echo "No driver is running." >&2; exit 1; }',
        "  sleep 1",
        "done",
    ]


def worker_options() -> list[str]:
    """For `dask worker`, after `shell_lines`."""
    return [
        f'--tls-{option.replace("_", "-")} "$contact/{name}"' for option, name in TLS_FILES.items()
    ]
