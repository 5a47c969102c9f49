"""Dice of both networks and of a threshold, on real MRA and on rendered CTA; and the time to segment."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.common import command, header, show
from imaging import volumes
from imaging.labels import LabelMap
from tests.support import phantoms
from tests.support.environment import SHARED

MRA = [
    f"train={SHARED / 'data/angiography/icbm_mra'}",
    "test=[mni0656,mni0663]",
    "window=[0,255]",
    "voxel_mm=0.6",
]
BOX_MM = np.array([72, 72, 56])


def render_subjects(folder: Path) -> None:
    """A box round each real circle, labelled as vessel or not (`binary`) and by artery (`named`)."""
    for number, path in enumerate(volumes.files_in(SHARED / "data/cow_masks/topbrain_ct")):
        labelled = LabelMap(path)
        basilar = np.argwhere(labelled.data == 1)
        tip = basilar[basilar[:, 2].argmax()] + [0, 12, 0] / labelled.spacing
        reach = BOX_MM / 2 / labelled.spacing
        labels = labelled.data[
            tuple(map(slice, np.maximum(tip - reach, 0).astype(int), (tip + reach).astype(int)))
        ]
        image = phantoms.render_cta(labels, labelled.spacing, number)
        affine = np.diag([*labelled.spacing, 1.0])
        for kind, truth in (
            ("binary", (labels > 0) & (labels < 35)),
            ("named", labels * (labels < 35)),
        ):
            phantoms.write_subject(folder / kind, volumes.stem(path), image, truth, affine)


def train(out: Path, name: str, keys: list[str]) -> None:
    wall, _ = command("segment", *keys, "cluster.workers=1", f"out={out / name}")
    print(
        f"{name} ({wall:.0f} s):",
        json.loads((out / name / "segmenter/metrics.json").read_text())["test"],
        flush=True,
    )


def large_volume(out: Path) -> None:
    tile = np.asarray(nibabel.load(next((out / "binary").glob("*_image.nii.gz"))).dataobj)  # type: ignore[attr-defined]
    data = np.pad(
        tile,
        [(0, whole - part) for whole, part in zip((440, 440, 600), tile.shape, strict=True)],
        "symmetric",
    )
    nibabel.save(nibabel.Nifti1Image(data, np.diag([0.5, 0.5, 0.5, 1])), out / "large.nii")
    wall, memory = command(
        "segment",
        f"image={out / 'large.nii'}",
        f"model={out / 'CTA multitask'}",
        f"out={out / 'large'}",
    )
    show("440 x 440 x 600 voxels, whole process (the paper: 120 s)", wall, "s", 60)
    show("  peak memory", memory, "GB")


if __name__ == "__main__":
    header()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        render_subjects(out)
        sets = {"MRA": MRA, "CTA": [f"train={out / 'binary'}"]}
        runs = {
            f"{name} {kind}": [*keys, f"architecture={kind}"]
            for name, keys in sets.items()
            for kind in ("multitask", "unet")
        }
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(lambda name: train(out, name, runs[name]), runs))
        large_volume(out)
        train(out, "CTA by artery", [f"train={out / 'named'}"])
