"""`load_network`, which tells our two kinds of file from openBF's, and names other formats."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from hemosim.errors import InputError
from hemosim.formats import closed_loop, open_network, openbf
from hemosim.io.text import read_text
from hemosim.io.yaml_files import parse_yaml
from hemosim.network import Network, check

CLOSED_LOOP = Path(__file__).resolve().parents[1] / "data" / "closed_loop.yaml"
CLOSED_LOOP_KEYS = ("ageing", "lungs", "upper", "lower")  # no open network has these
# Formats that we do not read, each with words that only its files have.
FOREIGN = {
    "svZeroDSolver's JSON": r'"(simulation_parameters|boundary_conditions)"\s*:',
    "svOneDSolver's input": r'^[ \t]*(SOLVEROPTIONS|SEGMENT|JOINT)[ \t]+\S|"solverOptions"\s*:',
    "Nektar1D's input": r"\A\s*\d+[ \t]+parameter list",
    "the CSV of openBF 0.x": r"\Aname *, *sn *, *tn\b",
    "XML": r"\A\s*<\?xml",
}


def load_network(path: str | Path | Mapping[str, object] | None = None) -> Network:
    """The network in a file, or in a mapping with a file's keys; by default, the closed loop."""
    if path is None:
        return _default()
    if isinstance(path, Mapping):
        return _read(path, Path("network"))
    return parse_network(read_text(path), path)


def _read(content: Mapping[str, object], path: Path) -> Network:
    keys = {key.casefold() for key in content}
    if keys.isdisjoint({"format_version", "arteries"}):
        return check(openbf.read(content, path))
    is_closed = "inflow" not in keys and not keys.isdisjoint(CLOSED_LOOP_KEYS)
    read = closed_loop.read if is_closed else open_network.read
    return check(read(content, path))


def parse_network(text: str, path: str | Path) -> Network:
    """`path` names the text in messages, and is where its inlet files are looked for."""
    path = Path(path)
    try:
        return _read(parse_yaml(text, path), path)
    except InputError:
        # Only now, so that a sound file is never refused for a word in a comment.
        for name, pattern in FOREIGN.items():
            if re.search(pattern, text, re.MULTILINE):
                raise InputError(
                    f"{path}: this format is {name}, which hemosim does not read; "
                    "write the network in our own format, or in openBF's YAML"
                ) from None
        raise


@cache
def _default() -> Network:
    return load_network(CLOSED_LOOP)
