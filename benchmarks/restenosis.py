"""The restenosis model: its flow against Poiseuille's, its cost, and its resolution. About 15 minutes.

`python -m benchmarks.restenosis STRAIN ...` instead prints scenario 1's mean area for those limits
of the lamina's hoop strain, which is how the default was calibrated.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.stats import qmc

from benchmarks.common import header, show
from hemosim import restenosis
from hemosim.network import Array
from hemosim.restenosis import DEFAULTS, RANGES, Settings
from tests.support.flow_oracles import poiseuille_error

RUNS = 128
FINER = Settings(nodes_per_mm=80, hours_between_flows=4)


def runs(settings: Settings, seed: int, scenarios: list[int]) -> tuple[Array, Array]:
    """Final areas and CPU seconds over the study's ranges, taking the scenarios in turn."""
    inputs = qmc.scale(qmc.Sobol(3, rng=seed).random(RUNS), *zip(*RANGES.values(), strict=True))

    def run(i: int) -> tuple[float, float]:
        started, scenario = time.thread_time(), scenarios[i * len(scenarios) // RUNS]
        area = restenosis.simulate(*inputs[i], seed + i, scenario, settings).area_mm2[-1]
        return area, time.thread_time() - started

    with ThreadPoolExecutor(2) as threads:
        areas, seconds = np.array(list(threads.map(run, range(RUNS)))).T
    return areas, seconds


def resolution(seed: int) -> None:
    (areas, seconds), (finer, _) = (runs(settings, seed, [1, 2]) for settings in (DEFAULTS, FINER))
    show("A run, both scenarios (the paper: 8100 s)", seconds.mean(), "s", 4)
    show("  the slowest", seconds.max(), "s", 4)
    differences = 100 * (areas - finer) / finer.mean()
    show("Mean area against twice the lattice, thrice the flows", abs(differences.mean()), "%", 5)
    show("  standard error of that", differences.std(ddof=1) / RUNS**0.5, "%")


if __name__ == "__main__":
    seed = header()
    restenosis.simulate(0.48, 0.11, 19, seed)  # compiles
    for strain in map(float, sys.argv[1:]):
        areas, _ = runs(Settings(max_hoop_strain=strain), seed, [1])
        show(f"Mean area with a hoop strain of {strain:g}", areas.mean(), "mm2")
        show("  its standard error", areas.std(ddof=1) / RUNS**0.5, "mm2")
    if len(sys.argv) == 1:
        error = max(poiseuille_error(u, 1.0, DEFAULTS.nodes_per_mm) for u in RANGES["velocity_m_s"])
        show("Wall shear against Poiseuille's", 100 * error, "%", 3)
        resolution(seed)
