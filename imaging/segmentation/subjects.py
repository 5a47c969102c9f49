"""Finding the pairs of image and label map in a training folder."""

from pathlib import Path

from hemosim.errors import InputError, suggestion
from imaging import volumes

Pairs = dict[str, tuple[Path, Path]]


def pairs_in(folder: Path) -> Pairs:
    """ID_image.nii.gz beside ID_label.nii.gz, or the same names under images/ and labels/."""
    kinds = ("image", "label")
    if all((folder / f"{kind}s").is_dir() for kind in kinds):
        images, labels = (
            {volumes.stem(f): f for f in volumes.files_in(folder / f"{kind}s")} for kind in kinds
        )
    else:
        named = {volumes.stem(file): file for file in volumes.files_in(folder)}
        images, labels = (
            {n[:-6]: f for n, f in named.items() if n.lower().endswith(f"_{kind}")}
            for kind in kinds
        )
    if alone := images.keys() ^ labels.keys():
        raise InputError(f"{folder}: {min(alone)} has an image or a label map, but not both")
    if len(images) < 2:
        raise InputError(
            f"{folder}: needs two or more pairs like ID_image.nii.gz and ID_label.nii.gz"
        )
    return {name: (images[name], labels[name]) for name in sorted(images)}


def split(pairs: Pairs, test: list[str]) -> tuple[Pairs, Pairs]:
    """By subject. Unless `test` names them, every fifth from the last is held out."""
    if unknown := set(test) - pairs.keys():
        raise InputError(f"test: no subject {min(unknown)}{suggestion(min(unknown), pairs)}")
    held = set(test or list(pairs)[::-5])
    if held == pairs.keys():
        raise InputError("test: leaves no subject to train on")
    return {n: p for n, p in pairs.items() if n not in held}, {
        n: p for n, p in pairs.items() if n in held
    }
