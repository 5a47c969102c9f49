"""`hemosim segment`: train a segmentation model, or label images with one."""

from functools import partial
from pathlib import Path
from typing import Any

import torch

from hemosim.errors import InputError
from hemosim.io.atomic import write_json
from imaging import volumes
from imaging.segmentation import subjects
from imaging.segmentation.segmenter import DESCRIPTION, WEIGHTS, Segmenter
from workflows import engine
from workflows.artefacts import Artefact, Scratch, code_stamp, fingerprint, withdraw_missing
from workflows.clusters.pool import Pool
from workflows.folder import OWNER_ONLY, Folder, checksum
from workflows.session import open_session
from workflows.settings.commands import SegmentSettings

MODEL, LABELS = "segmenter", "labels"
METRICS = "metrics.json"
MODEL_FILES = (DESCRIPTION, WEIGHTS, METRICS)
METRICS_VERSION = 1
EPOCHS, EPOCHS_BY_ARTERY = 40, 200


def train_model(
    settings: SegmentSettings, sets: Any, scratch: Scratch, artefact: Artefact, cores: int
) -> dict[str, Any]:
    from imaging.segmentation import training

    torch.set_num_threads(cores)
    keys = {
        "width",
        "patch",
        "batch",
        "learning_rate",
        "epochs",
        "window",
        "voxel_mm",
        "seed",
        "numbering",
    }
    plan = training.TrainingRecipe(
        multitask=settings.architecture == "multitask", **settings.model_dump(include=keys)
    )
    model = training.fit(sets[0], plan, scratch.checkpoint(), scratch.note_epochs, sets[1])
    metrics = training.scores(model, sets[0], sets[1], plan)
    with artefact.draft() as draft:
        model.save(draft)
        write_json(draft / METRICS, {"format_version": METRICS_VERSION} | metrics)
    summary = artefact.commit(metrics["test"])
    scratch.clear()
    return summary


def _default_epochs(pairs: subjects.Pairs, voxel_mm: float | None) -> int:
    """Telling arteries apart takes far longer to learn. A mask may be of 0 and 1, or of 0 and 255."""
    highest = (volumes.read(label, voxel_mm).data.max() for _, label in pairs.values())
    return EPOCHS_BY_ARTERY if any(1 < value < 255 for value in highest) else EPOCHS


def _train(settings: SegmentSettings, source: Path, folder: Folder, pool: Pool) -> Path:
    sets = subjects.split(subjects.pairs_in(source), settings.test)
    epochs = settings.epochs or _default_epochs(sets[0], settings.voxel_mm)
    settings = settings.model_copy(update={"epochs": epochs})
    files = [{name: list(map(checksum, pair)) for name, pair in pairs.items()} for pairs in sets]
    name = fingerprint(
        code_stamp("imaging"),
        files,
        settings.model_dump(exclude={"out", "cluster", "train", "image", "model"}),
    )
    artefact = Artefact(folder, folder.path / MODEL, name, MODEL_FILES, costly=True)
    scratch = Scratch.of(artefact)
    folder.claim(MODEL, artefact.previous.name)
    task = partial(train_model, settings, sets, scratch, artefact)
    (test,) = engine.complete(
        folder,
        pool,
        "segment-train",
        "epochs",
        [engine.Step(artefact, task, epochs, scratch)],
        gpu=True,
    )
    print(
        f"Model: {artefact.folder} (Dice on {len(sets[1])} held-out subjects {test['dice']:.3f}; "
        f"a plain threshold {test['threshold_dice']:.3f})"
    )
    return artefact.folder


def label_image(
    path: Path, model: Path, voxel_mm: float | None, artefact: Artefact, cores: int
) -> dict[str, Any]:
    torch.set_num_threads(cores)
    try:
        volume = volumes.read(path, voxel_mm)
        segmenter = Segmenter.load(model)
        labels = segmenter.segment(volume)
        with artefact.draft() as draft:
            volumes.write_labels(draft / artefact.paths[0].name, labels, volume, segmenter.note)
    except InputError as error:
        return {"error": str(error)}
    return artefact.commit({})


def _label(
    settings: SegmentSettings, images: Path, model: Path, folder: Folder, pool: Pool
) -> None:
    paths, work = volumes.files_in(images), []
    folder.claim(LABELS)
    (folder.path / LABELS).mkdir(OWNER_ONLY, exist_ok=True)
    shared = (
        code_stamp("imaging"),
        checksum(model / WEIGHTS),
        checksum(model / DESCRIPTION),
        settings.voxel_mm,
    )
    for path in paths:
        name = volumes.stem(path)
        target = folder.path / LABELS / f"{name}.nii.gz"
        receipts = folder.private / "labelled" / f"{name}.done"
        artefact = Artefact(folder, receipts, fingerprint(checksum(path), shared), [target])
        if target.resolve() == path.resolve():
            raise InputError(
                f"image: {path} would be replaced by its own labels; choose another out"
            )
        work.append(
            engine.Step(artefact, partial(label_image, path, model, settings.voxel_mm, artefact))
        )
    withdraw_missing([step.artefact for step in work], images)
    rows = engine.complete(folder, pool, "segment", "images", work, gpu=True)
    engine.raise_errors(rows)
    print(f"Label maps: {folder.path / LABELS}")


def main(settings: SegmentSettings) -> None:
    model = settings.model
    if model:
        model = model / MODEL if (model / MODEL).is_dir() else model
        Segmenter.load(model)
    with open_session(settings) as (folder, pool):
        if settings.train:
            model = _train(settings, settings.train, folder, pool)
        if settings.image and model:
            _label(settings, settings.image, model, folder, pool)
