"""CPU beside GPU: results, an epoch, the grid and ten million predictions. Needs no Dask, Zarr or Hydra.

Without a GPU it times the CPU alone, and leaves out the grid.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch

import hemosim
import surrogate
from benchmarks.common import header, seconds, show
from hemosim.cerebral import variables
from surrogate import search, training
from surrogate.cerebral_data import CerebralData
from surrogate.recipe import Recipe
from surrogate.splits import split
from tests.support.samples import fresh

RECIPES = [Recipe("guided", 2, 64, 512, 0.004, 1), Recipe("paper", 7, 200, 3000, 10**-2.5, 1)]
SPACE = {
    "depth": [5, 7, 10, 13],
    "width": [50, 100, 200, 400],
    "batch": [300, 1000, 3000, 10000],
    "learning_rate": [10**-3, 10**-2.5, 10**-2, 10**-1.5],
}
TRIALS_PER_GPU = 4

if __name__ == "__main__":
    seed = header()
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    print(torch.cuda.get_device_name() if "cuda" in devices else "No GPU")
    inputs = fresh("paper", 200_000, seed)
    models = {device: surrogate.load(device=device) for device in devices}
    outputs = {device: model.predict(inputs) for device, model in models.items()}
    # Timing needs no solver: the shipped surrogate labels the samples.
    splits = split(inputs, outputs["cpu"] + 0.1)
    steady = models["cpu"].steady
    assert models["cpu"].fingerprint == hemosim.load_network().fingerprint

    def train(recipe: Recipe, device: str) -> training.Fit:
        return training.fit(recipe, CerebralData(splits, steady, "paper", ""), device=device)

    for device, model in models.items():
        show(
            f"Ten million predictions, {device}",
            seconds(lambda m=model: [len(m.predict(inputs)) for _ in range(50)]),
            "s",
        )
        for recipe in RECIPES:
            show(
                f"Loss after one epoch, {recipe.kind}, {device}",
                train(recipe, device).history[0]["loss"],
            )
            one, three = (
                seconds(lambda n=n, r=recipe, d=device: train(replace(r, epochs=n), d))
                for n in (1, 3)
            )
            show(f"An epoch of 120 000 samples, {recipe.kind}, {device}", (three - one) / 2, "s")
    if "cuda" in devices:
        difference = np.abs(outputs["cuda"] - outputs["cpu"])
        show(
            "Largest difference in flow, GPU against CPU",
            difference[:, variables.FLOWS].max(),
            "mL/min",
            0.01,
        )
        show(
            "Largest difference in pressure",
            difference[:, variables.PRESSURES].max(),
            "mmHg",
            0.003,
        )
        with ThreadPoolExecutor(TRIALS_PER_GPU) as threads:
            trials = threads.map(
                lambda recipe: train(recipe, "cuda").ending, search.grid(RECIPES[1], SPACE)
            )
            show(
                "The grid of 256, one epoch each, four at a time",
                seconds(lambda: list(trials)),
                "s",
            )
