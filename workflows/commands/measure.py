"""`hemosim measure`: patient files and variants from label maps, or features of perfusion maps."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

from hemosim.errors import InputError
from hemosim.io import tables
from hemosim.io.atomic import write_text
from imaging import numberings, perfusion, volumes
from imaging.geometry import circle, patient_file, variants
from imaging.labels import LabelMap
from uq.patients.fields import FIELDS
from workflows import engine
from workflows.artefacts import Artefact, code_stamp, fingerprint, withdraw_missing
from workflows.folder import OWNER_ONLY, Folder, checksum
from workflows.session import open_session
from workflows.settings.commands import MeasureSettings

PATIENTS, VARIANTS, PREVALENCE = "patients", "variants.csv", "prevalence.csv"
PERFUSION = "perfusion.csv"
MEASURED = "measured"  # under the private folder


def measure_map(
    path: Path, voxel_mm: float | None, numbering: str | None, artefact: Artefact, _: int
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
    with artefact.draft() as draft:
        (draft / f"{name}.svg").write_bytes(patient_file.picture(found, voxels))
    summary = {"id": name, "file": patient_file.text(name, found)}
    return artefact.commit(summary | variants.classify(found))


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


def _places(folder: Folder, name: str) -> tuple[Path, Path]:
    """Of a patient file, which users fill in, and of our copy of it as it was measured."""
    return folder.path / PATIENTS / f"{name}.yaml", folder.private / MEASURED / f"{name}.yaml"


def _retract(folder: Folder, name: str) -> bool:
    """Remove a patient file that is out of date, unless it was edited. Says whether one is left."""
    target, original = _places(folder, name)
    folder.discard(target.with_suffix(".yaml.new"))
    if target.exists() and original.exists() and target.read_bytes() == original.read_bytes():
        target.unlink()
    return target.exists()


def _deliver(folder: Folder, name: str, text: str) -> None:
    target, original = _places(folder, name)
    changed = not original.exists() or original.read_bytes() != text.encode()
    if not target.exists():
        write_text(target, text)
    elif changed and target.read_bytes() != text.encode():
        with folder.publishing(PATIENTS) as draft:
            write_text(draft / f"{name}.yaml.new", text)
        print(f"Kept {target}, which was edited; the new measurements are beside it, in .yaml.new")
    write_text(original, text)


def perfusion_of(
    subject: Path, side: str | None, voxel_mm: float | None, artefact: Artefact, _: int
) -> dict[str, Any]:
    try:
        return artefact.commit(perfusion.features(subject, side, voxel_mm))
    except InputError as error:
        return {"error": str(error)}


def _perfusion(settings: MeasureSettings, source: Path) -> None:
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
    with open_session(settings) as (folder, pool):
        folder.claim(PERFUSION, reading=settings.groups)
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
                folder,
                folder.private / "perfusion" / subject.name,
                fingerprint(code_stamp("imaging", "uq"), files, side, settings.voxel_mm),
            )
            steps.append(
                engine.Step(
                    artefact, partial(perfusion_of, subject, side, settings.voxel_mm, artefact)
                )
            )
        withdraw_missing([step.artefact for step in steps], source)
        results = engine.complete(folder, pool, "measure", "subjects", steps, derived=[PERFUSION])
        rows = [
            {"id": subject.name}
            | {column: values.get(subject.name) for column, values in groups.items()}
            | found
            for subject, found in zip(subjects, results, strict=True)
            if "error" not in found
        ]
        if columns := list(dict.fromkeys(key for row in rows for key in row)):
            cells = [[row.get(key) for key in columns] for row in rows]
            with folder.publishing() as draft:
                tables.write_table(draft / PERFUSION, columns, cells)
            print(f"Features of {len(rows)} subjects: {folder.path / PERFUSION}")
    engine.raise_errors(results)


def main(settings: MeasureSettings) -> None:
    if settings.perfusion:
        return _perfusion(settings, settings.perfusion)
    assert settings.labels
    paths = volumes.files_in(settings.labels)
    ids = [volumes.stem(path) for path in paths]
    groups = _groups(settings.groups, ids) if settings.groups else None
    with open_session(settings) as (folder, pool):
        folder.claim(PATIENTS, VARIANTS, *([PREVALENCE] if groups else []), reading=settings.groups)
        out = folder.path / PATIENTS
        out.mkdir(OWNER_ONLY, exist_ok=True)
        reading = settings.voxel_mm, settings.numbering
        steps = []
        for path, name in zip(paths, ids, strict=True):
            artefact = Artefact(
                folder,
                folder.private / MEASURED / f"{name}.done",
                fingerprint(code_stamp("imaging", "uq"), checksum(path), reading),
                [out / f"{name}.svg"],
            )
            steps.append(engine.Step(artefact, partial(measure_map, path, *reading, artefact)))
        artefacts = [step.artefact for step in steps]
        outdated = [each.folder.stem for each in artefacts if each.committed() is None]
        withdrawn = [place.stem for place in withdraw_missing(artefacts, settings.labels)]
        edited = [name for name in outdated + withdrawn if _retract(folder, name)]
        for name in withdrawn:
            _places(folder, name)[1].unlink(missing_ok=True)
        derived = [VARIANTS, PREVALENCE]
        rows = engine.complete(folder, pool, "measure", "maps", steps, derived=derived)
        measured = [row for row in rows if "error" not in row]
        for row in measured:
            _deliver(folder, row["id"], row["file"])
        for name in sorted(set(edited) - {row["id"] for row in measured}):
            print(f"Kept {out / name}.yaml, which was edited, though its map is gone or refused")
        with folder.publishing() as draft:
            if measured:
                cells = [[row[column] for column in variants.COLUMNS] for row in measured]
                tables.write_table(draft / VARIANTS, variants.COLUMNS, cells)
                print(f"{len(measured)} patient files, with pictures to check them by: {out}")
            if groups:
                comparisons = variants.compare(measured, groups)
                tables.write_table(draft / PREVALENCE, variants.COMPARISON_COLUMNS, comparisons)
    engine.raise_errors(rows)
