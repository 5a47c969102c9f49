"""Made-up input files of any size, for timing and fuzzing."""

from pathlib import Path

import nibabel
import numpy as np
import yaml

from hemosim.cerebral import variables
from hemosim.io.tables import write_table
from tests.support import phantoms
from uq.patients.paper.uncertainty import TOTAL_BY_AGE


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


def write_cohort(path: Path, count: int, seed: int) -> Path:
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        age, side = random.uniform(50, 88), random.choice(variables.SIDES)
        total = np.interp(age, *TOTAL_BY_AGE) * random.uniform(0.8, 1.2)
        narrowed = random.uniform(0.05, 0.3)
        row = {
            "id": f"made-up-{number}",
            "age": age,
            "mean_arterial_pressure_mmhg": random.uniform(80, 120),
            "pixel_mm": random.uniform(0.3, 0.47),
            f"stenoses.{side}.ratio_percent": random.uniform(55, 92),
            f"stenoses.{side}.distal_mm": random.uniform(3.8, 5.5),
            f"stenoses.{side}.length_mm": random.uniform(8, 25),
            "inflow_ml_min.modality": random.choice(["pc_mri", "ultrasound"]),
            "inflow_ml_min.ba": 0.25 * total,
            **{
                f"inflow_ml_min.{s[0]}_ica": total * (narrowed if s == side else 0.75 - narrowed)
                for s in variables.SIDES
            },
        }
        for outlet, share in zip(variables.OUTLETS, variables.OUTLET_SHARES, strict=True):
            row[f"outflow_ml_min.{outlet}"] = total * share * random.uniform(0.85, 1.15)
        for size in variables.SIZES:
            name = size["artery"]
            diameter = random.triangular(
                size["diameter_low"], size["diameter_mm"], size["diameter_high"]
            )
            missing = random.random() < {"acoa": 0.15, "pcoa": 0.3, "a1": 0.03, "p1": 0.03}.get(
                name.split("_")[-1], 0
            )
            row[f"arteries.{name}.diameter_mm"] = (
                random.choice(["absent", "unseen"]) if missing else diameter
            )
            row[f"arteries.{name}.length_mm"] = random.uniform(
                size["paper_length_low"], size["paper_length_high"]
            )
        rows.append(row)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    write_table(path, columns, [[row.get(key) for key in columns] for row in rows])
    return path
