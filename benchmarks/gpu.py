"""CPU beside GPU: predictions, epochs, the paper's grid and segmentation.

Without a GPU it times the CPU alone. Name the parts to run; by default all but `grid`.
"""

import argparse
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import hemosim
import surrogate
from benchmarks.common import command, header, seconds, show
from hemosim.cerebral import designs, steady, variables
from surrogate import search, training
from surrogate.cerebral_data import CerebralData
from surrogate.devices import default_device
from surrogate.recipe import DEFAULTS, Recipe
from surrogate.splits import split
from tests.support import input_files
from tests.support.samples import fresh
from workflows.settings.commands import DEFAULT_SAMPLES
from workflows.settings.groups import TRIALS_PER_GPU

PARTS = ("predictions", "epochs", "segmentation", "grid")
DESIGNS = {"guided": "collateral", "paper": "paper"}
TIMED_EPOCHS = 3  # chosen: the fewest whose median passes over an outlier
SLICES = 250  # as the usual size of `segment image=` in `python -m benchmarks`


def labelled(design: str, samples: int, seed: int) -> CerebralData:
    """Timing needs no solver: the shipped surrogate labels the samples."""
    inputs = fresh(design, samples, seed)
    guide = steady.fitted_to(hemosim.load_network(), designs.has_paths(design))
    return CerebralData(split(inputs, surrogate.load().predict(inputs) + 0.1), guide, design, "")


def predictions(devices: list[str], samples: int, seed: int) -> None:
    inputs = fresh("collateral", samples, seed)
    outputs = []
    for device in devices:
        predict = partial(surrogate.load(device=device).predict, inputs)
        outputs.append(predict())
        show(f"A million predictions, {device}", 1e6 / samples * seconds(predict, 3), "s")
    difference = np.abs(outputs[-1] - outputs[0])
    show("Largest difference in flow", difference[:, variables.FLOWS].max(), "mL/min", 0.01)
    show("Largest difference in pressure", difference[:, variables.PRESSURES].max(), "mmHg", 0.003)


class EpochEnds(logging.Handler):
    """When training logged the scores of each epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg.startswith("Epoch"):
            self.times.append(record.created)


def epoch(recipe: Recipe, data: CerebralData, device: str) -> None:
    """From the end of the first on, which has the start-up in it."""
    ends = EpochEnds()
    training.logger.setLevel(logging.DEBUG)
    training.logger.addHandler(ends)
    fit = training.fit(replace(recipe, epochs=1 + TIMED_EPOCHS), data, device=device)
    training.logger.removeHandler(ends)
    label = (
        f"{recipe.kind}, {recipe.optimiser}, {device}, to a loss of {fit.history[-1]['loss']:.4g}"
    )
    show(f"An epoch: {label}", float(np.median(np.diff(ends.times))), "s")


def epochs(devices: list[str], samples: int, seed: int) -> None:
    for kind, design in DESIGNS.items():
        data = labelled(design, samples, seed)
        for optimiser in ("soap", "adam"):
            for device in devices:
                epoch(DEFAULTS[kind, optimiser], data, device)


def segmentation(devices: list[str], seed: int) -> None:
    """Whole processes, with the default settings."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        scans = input_files.write_scans(folder / "scans", 3, seed)
        image = input_files.write_volume(folder / "image.nii", SLICES, seed)
        for device in devices:
            keys = [f"device={device}", f"cluster.workers={torch.get_num_threads()}"]
            out = f"out={folder / device}"
            wall, _ = command("segment", f"train={scans}", *keys, out)
            show(f"segment train=, {device}", wall, "s")
            wall, _ = command("segment", f"image={image}", f"model={folder / device}", *keys, out)
            show(f"segment image=, {SLICES} slices, {device}", wall, "s")


def grid(samples: int, epochs_each: int, seed: int) -> None:
    data = labelled("paper", samples, seed)
    base = replace(DEFAULTS["paper", "adam"], epochs=epochs_each)
    recipes = search.grid(base, search.SPACES["paper"])
    endings: list[str] = []

    def run_all() -> None:
        with ThreadPoolExecutor(TRIALS_PER_GPU) as threads:
            endings.extend(threads.map(lambda recipe: training.fit(recipe, data).ending, recipes))

    label = f"{len(recipes)} trials of {epochs_each} epochs, {TRIALS_PER_GPU} at a time"
    show(f"{label}, {default_device()}", seconds(run_all), "s")
    show("Trials that diverged", endings.count("diverged"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--samples", type=int, default=DEFAULT_SAMPLES)
    parser.add_argument("--grid-epochs", type=int, default=1)
    parser.add_argument("--only", choices=["cpu", "cuda"], help="time this device alone")
    options = parser.parse_args()
    parts = options.parts or PARTS[:-1]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    seed = header()
    has_gpu = default_device() != "cpu"
    print(torch.cuda.get_device_name() if has_gpu else "No GPU")
    print(f"Torch {torch.__version__} has {torch.get_num_threads()} threads")
    available = ["cpu", "cuda"] if has_gpu else ["cpu"]
    devices = [options.only] if options.only else available
    if "predictions" in parts:
        predictions(devices, options.samples, seed)
    if "epochs" in parts:
        epochs(devices, options.samples, seed)
    if "segmentation" in parts:
        segmentation(devices, seed)
    if "grid" in parts:
        grid(options.samples, options.grid_epochs, seed)


if __name__ == "__main__":
    main()
