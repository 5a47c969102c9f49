"""`hemosim measure` on phantoms and on real label maps."""

import csv
import tempfile
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
import yaml

from benchmarks import phantoms
from benchmarks.common import SHARED, command, header, show
from hemosim.network import Array
from imaging import circle, volumes
from imaging.labels import MCA, LabelMap
from workflows import cli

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


def through_assess(out: Path) -> None:
    for path in (out / "patients").glob("*.yaml"):
        patient = yaml.safe_load(path.read_text())
        side = "left" if patient["stenoses"]["left"] != "occluded" else "right"
        patient["stenoses"][side] = {"ratio_percent": 75, "distal_mm": 4.5}
        path.write_text(
            yaml.safe_dump(
                patient | {"age": 70, "mean_arterial_pressure_mmhg": 100, "operated_side": side}
            )
        )
    cli.execute(
        [
            "assess",
            f"patient={out / 'patients'}",
            "draws=8192",
            "sobol.samples=64",
            f"out={out / 'assessed'}",
        ]
    )
    with (out / "assessed/cohort.csv").open() as file:
        for row in csv.DictReader(file):
            print(
                *(
                    row[key]
                    for key in ("id", "status", "probability", "unmatched_share", "answered_by")
                )
            )


if __name__ == "__main__":
    seed = header()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        diameters, lengths = phantom_errors(out, seed)
        show("Phantoms: largest error in diameter", diameters.max(), "mm", 0.12)
        show("Phantoms: largest error in length", lengths.max(), "%", 5)
        largest = max(volumes.files_in(MASKS / "topbrain_ct"), key=lambda path: path.stat().st_size)
        wall, memory = command("measure", f"labels={largest}", f"out={out / 'one'}")
        show("The largest map, whole process", wall, "s", 5)
        show("  peak memory", memory, "GB", 1)
        wall, _ = command("measure", f"labels={largest.parent}", "cluster.workers=1", f"out={out}")
        show("Per map, in a folder of 19 on one core", wall / 19, "s", 5)
        for artery, errors in table_errors(out / "patients").items():
            show(
                f"{artery}: MAE over {len(errors)} sides (bias {errors.mean():+.2f})",
                np.abs(errors).mean(),
                "mm",
                0.35,
            )
        through_assess(out)
