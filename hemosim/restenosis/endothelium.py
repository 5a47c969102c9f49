"""The endothelium: the share of the wounded surface that it covers, and which cells those are.

As in Nikishova et al. (2018), it is an attribute of the muscle cells.
"""

import numpy as np

from hemosim.network import Array
from hemosim.numerics.jit import inline
from hemosim.restenosis.agents import Agents

# The fast first recovery in the paper's scenario 1.
EARLY_DAY = 3.0
EARLY_COVERAGE = 0.59


def coverage(days: Array, scenario: int, regeneration_days: float) -> Array:
    """The share of the surface that should have endothelium again: the paper's Fig 2."""
    early = [(EARLY_DAY, EARLY_COVERAGE)] if scenario == 1 else []
    corners = np.array([(0, 0), *early, (regeneration_days, 1)])
    return np.asarray(np.interp(days, corners[:, 0], corners[:, 1]))


@inline
def spread(agents: Agents, total: int, target: float) -> None:
    """Cover each bare cell of the surface with the probability that brings it to `target`:

        p = (target N - N_covered) / (N - N_covered)

    for N exposed cells. They are counted anew each hour, since bare cells outgrow covered ones
    and bury them. A cell is covered if its uniform number u is below p. Otherwise (u - p) / (1 - p)
    is uniform again, and serves for the next hour.
    """
    exposed = 0
    covered = 0
    for i in range(total):
        exposed += agents[i].exposed
        covered += agents[i].exposed and agents[i].covered
    lacking = target * exposed - covered
    if lacking <= 0:
        return
    probability = lacking / (exposed - covered)
    for i in range(total):
        cell = agents[i]
        if cell.exposed and not cell.covered:
            if cell.cover_draw < probability:
                cell.covered = True
            else:
                cell.cover_draw = (cell.cover_draw - probability) / (1 - probability)


def covered_share(agents: Agents) -> float:
    """Of the exposed cells. Where there is none, there is no wound, and it is 1."""
    covered = agents["covered"][agents["exposed"]]
    return float(covered.mean()) if covered.size else 1.0
