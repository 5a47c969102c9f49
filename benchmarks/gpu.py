"""CPU beside GPU: results, an epoch, the grid and ten million predictions. Needs no Dask, Zarr or Hydra.

Without a GPU it times the CPU alone. `python -m benchmarks.gpu grid` adds the paper's grid.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import hemosim
import surrogate
from benchmarks.common import header, seconds, show
from hemosim.cerebral import designs, steady, variables
from surrogate import search, training
from surrogate.cerebral_data import CerebralData
from surrogate.recipe import DEFAULTS
from surrogate.splits import split
from tests.support.samples import fresh

SAMPLES = 200_000
RECIPES = {
    DEFAULTS["guided", "soap"]: "collateral",
    DEFAULTS["paper", "adam"]: "paper",
    DEFAULTS["paper", "soap"]: "paper",
}
SPACE = {
    "depth": [5, 7, 10, 13],
    "width": [50, 100, 200, 400],
    "batch": [300, 1000, 3000, 10000],
    "learning_rate": [10**-3, 10**-2.5, 10**-2, 10**-1.5],
}
TRIALS_PER_GPU = 4


def labelled(design: str, seed: int) -> CerebralData:
    """Timing needs no solver: the shipped surrogate labels the samples."""
    inputs = fresh(design, SAMPLES, seed)
    guide = steady.fitted_to(hemosim.load_network(), designs.has_paths(design))
    return CerebralData(split(inputs, surrogate.load().predict(inputs) + 0.1), guide, design, "")


def predictions(devices: list[str], seed: int) -> None:
    inputs = fresh("collateral", SAMPLES, seed)
    outputs = []
    for device in devices:
        predict = partial(surrogate.load(device=device).predict, inputs)
        outputs.append(predict())
        show(f"Ten million predictions, {device}", 1e7 / SAMPLES * seconds(predict, 5), "s")
    difference = np.abs(outputs[-1] - outputs[0])
    show("Largest difference in flow", difference[:, variables.FLOWS].max(), "mL/min", 0.01)
    show("Largest difference in pressure", difference[:, variables.PRESSURES].max(), "mmHg", 0.003)


def epochs(devices: list[str], data: dict[str, CerebralData]) -> None:
    for recipe, design in RECIPES.items():
        for device in devices:
            one, five = (
                partial(training.fit, replace(recipe, epochs=count), data[design], device=device)
                for count in (1, 5)
            )
            label = f"{recipe.kind}, {recipe.optimiser}, {device}"
            show(f"Loss after one epoch, {label}", one().history[0]["loss"])
            show(f"An epoch of 120 000 samples, {label}", (seconds(five) - seconds(one)) / 4, "s")


def grid(data: CerebralData) -> None:
    recipes = search.grid(replace(DEFAULTS["paper", "adam"], epochs=1), SPACE)
    with ThreadPoolExecutor(TRIALS_PER_GPU) as threads:
        trials = threads.map(lambda recipe: training.fit(recipe, data).ending, recipes)
        show("The grid of 256, one epoch each, four at a time", seconds(lambda: list(trials)), "s")


if __name__ == "__main__":
    seed = header()
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    print(torch.cuda.get_device_name() if "cuda" in devices else "No GPU")
    print(f"Torch has {torch.get_num_threads()} threads")
    predictions(devices, seed)
    data = {design: labelled(design, seed) for design in set(RECIPES.values())}
    epochs(devices, data)
    if "grid" in sys.argv[1:]:
        grid(data["paper"])
