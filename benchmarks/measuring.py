"""`hemosim measure` on phantoms and on real label maps."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks.common import command, header, show
from imaging import volumes
from tests.support.geometry_oracles import MASKS, phantom_errors, table_errors
from workflows import cli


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
