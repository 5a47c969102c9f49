"""Made-up input files of any size, for timing and fuzzing."""

from pathlib import Path

import nibabel
import numpy as np
import yaml

from benchmarks import phantoms
from hemosim.tables import write_table


def write_tree(path: Path, vessels: int, seed: int) -> Path:
    """An openBF network that forks by Murray's law, and its inlet file. `vessels` is odd."""
    random, entries = np.random.default_rng(seed), []
    for number in range(1, vessels + 1):
        share = 0.5 ** (number.bit_length() - 1)
        radius = 0.012 * share ** (1 / 3)
        entry = {"label": f"v{number}", "sn": number // 2, "tn": number, "R0": radius, "E": 5e5}
        entry["L"] = radius * random.uniform(10, 20)
        if 2 * number > vessels:
            entry |= {"R1": 1e7 / share, "R2": 1.2e8 / share, "Cc": 1e-8 * share}
        entries.append(entry)
    content = {"project_name": "tree", "blood": {"rho": 1060, "mu": 0.004}, "network": entries}
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    time = np.linspace(0, 1, 41)
    flow = 5e-4 * np.sin(np.pi * np.minimum(time / 0.35, 1)) ** 2
    np.savetxt(path.with_name("tree_inlet.dat"), np.column_stack([time, flow]), "%.6g")
    return path


def write_cases(path: Path, rows: int, features: int, seed: int) -> Path:
    """A table whose `outcome` depends on three of its features and a `site`."""
    random = np.random.default_rng(seed)
    x, site = random.normal(size=(rows, features)).round(4), random.integers(3, size=rows)
    outcome = x[:, 0] + x[:, 1] * x[:, 2] + 0.5 * site + random.normal(size=rows) > 1
    header = ["outcome", "site", *(f"feature {i}" for i in range(features))]
    cells = zip(outcome.tolist(), site, x.tolist(), strict=True)
    write_table(path, header, [[int(y), "abc"[place], *values] for y, place, values in cells])
    return path


def _circle(seed: int) -> nibabel.Nifti1Image:
    spacing = np.random.default_rng(seed).uniform(0.38, 0.42)
    return phantoms.label_map(phantoms.circle_of_willis(), spacing)


def write_maps(folder: Path, count: int, seed: int) -> Path:
    folder.mkdir()
    nibabel.save(_circle(seed), folder / "0.nii.gz")
    for number in range(1, count):
        (folder / f"{number}.nii.gz").hardlink_to(folder / "0.nii.gz")
    return folder


def write_scans(folder: Path, count: int, seed: int) -> Path:
    """Rendered angiograms, each with its vessels labelled."""
    labels = np.asarray(_circle(seed).dataobj)[::2, ::2, -96::2]
    for number in range(count):
        image = phantoms.render_cta(labels, np.full(3, 0.8), seed + number)
        phantoms.write_subject(folder, str(number), image, labels > 0, np.diag([0.8, 0.8, 0.8, 1]))
    return folder


def write_volume(path: Path, slices: int, seed: int) -> Path:
    """Noise of 440 x 440 voxels a slice: labelling takes as long whatever is in it."""
    data = np.random.default_rng(seed).integers(400, size=(440, 440, slices), dtype=np.int16)
    nibabel.save(nibabel.Nifti1Image(data, np.diag([0.5, 0.5, 0.5, 1])), path)
    return path
