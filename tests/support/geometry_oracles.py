"""Errors of measured sizes, against phantoms and against a published table."""

import csv
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
import yaml

from hemosim.network import Array
from imaging.geometry import circle
from imaging.labels import LabelMap
from imaging.numberings import MCA
from tests.support import phantoms
from tests.support.environment import SHARED

MASKS = SHARED / "data/cow_masks"


def phantom_errors(folder: Path, seed: int) -> tuple[Array, Array]:
    """Of diameter in mm and of length in %, for tubes from 1.5 to 6 mm, bent and oblique."""
    errors = []
    for number, (diameter, bend) in enumerate(product((1.5, 2, 3, 4.5, 6), (12, 25, 1e4))):
        nibabel.save(
            phantoms.label_map([(MCA[0], phantoms.arc(30, bend, seed + number), diameter)]),
            folder / "tube.nii",
        )
        found = circle.measure(LabelMap(folder / "tube.nii"))
        errors.append(
            [found.diameters["r_mca"] - diameter, 100 * (found.lines["r_mca"].length / 30 - 1)]
        )
    diameters, lengths = np.abs(errors).T
    return diameters, lengths


def table_errors(patients: Path) -> dict[str, Array]:
    """Our diameters less the independent table's, for the patient files of the whole-brain maps."""
    errors: dict[str, list[float]] = {"ica2": [], "a1": [], "mca": []}
    with (MASKS / "reference/ica_a1_m1_diameters.csv").open() as file:
        for row in csv.DictReader(file):
            if (path := patients / f"topcow_{row['Model_ID'][:-2]}.yaml").exists():
                arteries = yaml.safe_load(path.read_text())["arteries"]
                for artery, column in zip(errors, ("ICA", "ACA", "MCA"), strict=True):
                    ours = arteries[f"{row['Model_ID'][-1].lower()}_{artery}"]["diameter_mm"]
                    errors[artery].append(ours - float(row[f"{column}_Mean_CE_Diameter"]))
    return {artery: np.array(values) for artery, values in errors.items()}
