"""Reading a user's file, within a limit on its size."""

from pathlib import Path

import chardet

from hemosim.errors import InputError

MAX_BYTES = 20_000_000  # chosen: far above any table or network, and quick to parse


def read_bytes(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:  # a name that no file can have
        raise InputError(f"{str(path)!r}: {error}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
    return content


def read_text(path: str | Path) -> str:
    """In whatever encoding the file was saved."""
    content = read_bytes(path)
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeError:
        raise InputError(f"{path}: not text; save it as CSV, YAML or xlsx") from None
