"""`load_network`, which tells our closed-loop file from openBF's and names other formats."""

import re
from functools import cache
from pathlib import Path

from hemosim.errors import InputError
from hemosim.formats import closed_loop, openbf
from hemosim.io.text import read_text
from hemosim.io.yaml_files import parse_yaml
from hemosim.network import Network, check

CLOSED_LOOP = Path(__file__).resolve().parents[1] / "data" / "closed_loop.yaml"
# Formats that we do not read, each with words that only its files have.
FOREIGN = {
    "svZeroDSolver's JSON": r'"(simulation_parameters|boundary_conditions)"\s*:',
    "svOneDSolver's input": r'^[ \t]*(SOLVEROPTIONS|SEGMENT|JOINT)[ \t]+\S|"solverOptions"\s*:',
    "Nektar1D's input": r"\A\s*\d+[ \t]+parameter list",
    "the CSV of openBF 0.x": r"\Aname *, *sn *, *tn\b",
    "XML": r"\A\s*<\?xml",
}


def load_network(path: str | Path | None = None) -> Network:
    """The network in a file of either format; without a path, the 83-artery closed loop."""
    if path is None:
        return _default()
    return parse_network(read_text(path), path)


def parse_network(text: str, path: str | Path) -> Network:
    """`path` names the text in messages, and is where its inlet files are looked for."""
    path = Path(path)
    try:
        content = parse_yaml(text, path)
        keys = {key.casefold() for key in content}
        is_closed_loop = "format_version" in keys or "arteries" in keys
        read = closed_loop.read if is_closed_loop else openbf.read
        return check(read(content, path))
    except InputError:
        # Only now, so that a sound file is never refused for a word in a comment.
        for name, pattern in FOREIGN.items():
            if re.search(pattern, text, re.MULTILINE):
                raise InputError(
                    f"{path}: this format is {name}, which hemosim does not read; "
                    "write the network in openBF's YAML, or edit a copy of our closed loop"
                ) from None
        raise


@cache
def _default() -> Network:
    return load_network(CLOSED_LOOP)
