"""`hemosim measure`: patient files and variants from label maps, or features of perfusion maps."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

from hemosim import tables
from hemosim.errors import InputError
from hemosim.files import replacing, write_text
from imaging import circle, numberings, patient_file, perfusion, variants, volumes
from imaging.labels import LabelMap
from uq.fields import FIELDS
from workflows import config, engine
from workflows.folder import Artefact, Folder, checksum, fingerprint

PATIENTS, VARIANTS, PREVALENCE = "patients", "variants.csv", "prevalence.csv"
PERFUSION = "perfusion.csv"


def measure_map(
    path: Path, voxel_mm: float | None, numbering: str | None, artefact: Artefact, out: Path, _: int
) -> dict[str, Any]:
    name = volumes.stem(path)
    try:
        labelled = LabelMap(path, voxel_mm, numbering)
        found = circle.measure(labelled)
    except InputError as error:
        return {"error": str(error)}
    regions = filter(None, map(labelled.region, numberings.CIRCLE))
    voxels = np.vstack(
        [apply_affine(region.affine, np.argwhere(region.mask)) for region in regions]
    )
    drawing = out / f"{name}.svg"
    with replacing(drawing) as temporary:
        temporary.write_bytes(patient_file.picture(found, voxels))
    return artefact.commit(
        [drawing], {"id": name, "file": patient_file.text(name, found)} | variants.classify(found)
    )


def _groups(path: Path, ids: list[str]) -> dict[str, dict[str, str]]:
    """For each column, the group of each subject that has one."""
    table = tables.read_table(
        path, lambda keys: "id" in keys and len(keys) > 1, "id and a column of groups"
    )
    named = [row.identifier("id") for row in table.rows]
    for row, name in zip(table.rows, named, strict=True):
        if name not in ids or named.count(name) > 1:
            cause = "listed twice" if name in ids else "no subject has this ID"
            raise InputError(f"{row.place}: column id: {cause}")
    groups = {}
    notes = list(table.notes)
    for key, heading in table.headings.items():
        if tables.is_set_aside(key):
            notes.append(f"Column {heading} was left out.")
        elif key != "id":
            words, remarks = tables.words(table, key)
            groups[key] = {name: word for name, word in zip(named, words, strict=True) if word}
            notes += remarks
    for note in notes:
        print(f"{path}: {note}")
    return groups


def _deliver(folder: Folder, name: str, text: str) -> None:
    """Users fill these files in, so one that is not as we last wrote it is never replaced."""
    target, original = (
        folder.path / PATIENTS / f"{name}.yaml",
        folder.private / "measured" / f"{name}.yaml",
    )
    before = original.read_bytes() if original.exists() else None
    if not target.exists() or target.read_bytes() in (before, text.encode()):
        write_text(target, text)
    elif before != text.encode():
        write_text(target.with_suffix(".yaml.new"), text)
        print(f"Kept {target}, which was edited; the new measurements are beside it, in .yaml.new")
    write_text(original, text)


def perfusion_of(
    subject: Path, side: str | None, voxel_mm: float | None, artefact: Artefact, _: int
) -> dict[str, Any]:
    try:
        return artefact.commit([], perfusion.features(subject, side, voxel_mm))
    except InputError as error:
        return {"error": str(error)}


def _perfusion(settings: config.Measure, source: Path) -> None:
    """The columns of `groups` are carried over, so that the table can go straight to `explain`."""
    if not source.is_dir():
        raise InputError(f"perfusion: {source} is not a folder")
    subjects = sorted(
        path for path in source.iterdir() if path.is_dir() and path.name[0] != "."
    ) or [source]
    groups = (
        _groups(settings.groups, [subject.name for subject in subjects]) if settings.groups else {}
    )
    sides = groups.pop("side", None)
    with engine.session(settings) as (folder, pool):
        folder.claim(PERFUSION)
        steps = []
        for subject in subjects:
            try:
                side = (
                    None
                    if sides is None
                    else FIELDS["operated_side"](sides.get(subject.name, "right"))
                )
            except ValueError as error:
                raise InputError(f"{settings.groups}: column side: {error}") from None
            files = {name: checksum(path) for name, path in perfusion.maps_in(subject).items()}
            artefact = Artefact(
                folder.private / "perfusion" / subject.name,
                fingerprint(files, side, settings.voxel_mm),
            )
            steps.append(
                engine.Step(
                    artefact, partial(perfusion_of, subject, side, settings.voxel_mm, artefact)
                )
            )
        results = engine.complete(folder, pool, "measure", "subjects", steps)
        rows = [
            {"id": subject.name}
            | {column: values.get(subject.name) for column, values in groups.items()}
            | found
            for subject, found in zip(subjects, results, strict=True)
            if "error" not in found
        ]
        if columns := list(dict.fromkeys(key for row in rows for key in row)):
            tables.write_table(
                folder.path / PERFUSION,
                columns,
                [[row.get(key) for key in columns] for row in rows],
            )
            print(f"Features of {len(rows)} subjects: {folder.path / PERFUSION}")
    engine.raise_errors(results)


def main(settings: config.Measure) -> None:
    if settings.perfusion:
        return _perfusion(settings, settings.perfusion)
    assert settings.labels
    paths = volumes.files_in(settings.labels)
    ids = [volumes.stem(path) for path in paths]
    if len({name.casefold() for name in ids}) < len(ids):
        raise InputError(
            f"{settings.labels}: two files have the same name but for their endings or letter case"
        )
    groups = _groups(settings.groups, ids) if settings.groups else None
    with engine.session(settings) as (folder, pool):
        folder.claim(PATIENTS, VARIANTS, *([PREVALENCE] if groups else []))
        out, work = folder.path / PATIENTS, []
        for path, name in zip(paths, ids, strict=True):
            artefact = Artefact(
                folder.private / "measured" / f"{name}.done",
                fingerprint(checksum(path), settings.voxel_mm, settings.numbering),
            )
            task = partial(measure_map, path, settings.voxel_mm, settings.numbering, artefact, out)
            work.append(engine.Step(artefact, task))
        rows = engine.complete(folder, pool, "measure", "maps", work)
        measured = [row for row in rows if "error" not in row]
        for row in measured:
            _deliver(folder, row["id"], row["file"])
        if measured:
            tables.write_table(
                folder.path / VARIANTS,
                variants.COLUMNS,
                [[row[c] for c in variants.COLUMNS] for row in measured],
            )
            print(f"{len(measured)} patient files, with pictures to check them by: {out}")
        if groups:
            tables.write_table(
                folder.path / PREVALENCE,
                variants.COMPARISON_COLUMNS,
                variants.compare(measured, groups),
            )
    engine.raise_errors(rows)
