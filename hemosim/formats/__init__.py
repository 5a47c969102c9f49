"""Network files: our closed loop, and openBF's format."""

from functools import cache
from pathlib import Path

from hemosim.files import parse_yaml, read_text
from hemosim.formats import closed_loop, openbf
from hemosim.network import Network, check

CLOSED_LOOP = Path(__file__).resolve().parents[1] / "data" / "closed_loop.yaml"


def load_network(path: str | Path | None = None) -> Network:
    """The network in a file of either format; without a path, the 83-artery closed loop."""
    if path is None:
        return _default()
    return parse_network(read_text(Path(path)), Path(path))


def parse_network(text: str, path: Path) -> Network:
    content = parse_yaml(text, path)
    reader = (
        closed_loop if {"format_version", "arteries"} & set(map(str.casefold, content)) else openbf
    )
    return check(reader.read(content, path))


@cache
def _default() -> Network:
    return load_network(CLOSED_LOOP)
