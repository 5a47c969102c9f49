"""Network files: our closed loop, and openBF's format."""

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
    return parse_network(read_text(Path(path)), Path(path))


def parse_network(text: str, path: Path) -> Network:
    try:
        content = parse_yaml(text, path)
        ours = {"format_version", "arteries"} & set(map(str.casefold, content))
        return check((closed_loop if ours else openbf).read(content, path))
    except InputError:
        for name, words in FOREIGN.items():
            if re.search(words, text, re.MULTILINE):
                raise InputError(
                    f"{path}: this format is {name}, which hemosim does not read; write the "
                    "network in openBF's YAML, or edit a copy of our closed loop"
                ) from None
        raise


@cache
def _default() -> Network:
    return load_network(CLOSED_LOOP)
