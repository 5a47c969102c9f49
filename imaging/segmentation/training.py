"""Training a segmentation model with Lightning, and scoring it beside a plain threshold."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning.pytorch as lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from hemosim.errors import HemosimError, InputError
from hemosim.io.atomic import replacing
from imaging import labels, numberings, volumes
from imaging.numberings import Numbering
from imaging.segmentation import segmenter
from imaging.segmentation.segmenter import Segmenter
from imaging.segmentation.subjects import Pairs
from imaging.segmentation.unet import CONTEXT, USUAL_LABELS, Architecture, UNet

STEPS_PER_EPOCH = 25
ON_VESSEL = 0.7  # the share of patches that are placed on a vessel
PER_ARTERY_TURN = math.radians(15)  # further would hide which side is which

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="lightning")


@dataclass(frozen=True)
class TrainingRecipe:
    multitask: bool
    width: int
    patch: int
    batch: int
    learning_rate: float
    epochs: int
    window: tuple[float, float]
    voxel_mm: float | None
    seed: int
    numbering: str | None = None


def _read(
    pair: tuple[Path, Path], voxel_mm: float | None
) -> tuple[volumes.Volume, NDArray[np.uint8]]:
    image, mask = (volumes.read(path, voxel_mm) for path in pair)
    if not mask.on_grid_of(image):
        raise InputError(f"{pair[1]}: not on the same grid as {pair[0].name}")
    if mask.data.max() == 255 and np.isin(mask.data, (0, 255)).all():
        return image, (mask.data > 0).astype(np.uint8)
    return image, labels.checked(mask, pair[1])


def _common_numbering(paths: list[Path], plan: TrainingRecipe) -> Numbering:
    """The one numbering of these maps by artery, each of which is checked as `measure` would."""
    found = {}
    # Up to 34 the numberings that we identify agree, so only higher labels bind a map to its own.
    bound = {}
    for path in paths:
        labelled = labels.LabelMap(path, plan.voxel_mm, plan.numbering)
        found[path] = labelled.numbering
        if max(labelled.stored_labels) > numberings.LAST_SHARED:
            bound[path] = labelled.numbering
    candidates = bound or found
    widest = max(candidates, key=lambda path: len(candidates[path].labels))
    for path, numbering in bound.items():
        if numbering != found[widest]:
            raise InputError(
                f"{path}: labels above {numberings.LAST_SHARED}: they are {numbering.name}'s, but "
                f"{found[widest].name}'s in {widest.name}; train on one numbering, and name it "
                "as numbering="
            )
    return found[widest]


class _Patches:
    """Batches of turned and flipped patches, which depend on the seed and the epoch alone."""

    def __init__(
        self,
        stacks: list[Tensor],
        masks: list[Tensor],
        plan: TrainingRecipe,
        numbering: Numbering | None,
    ) -> None:
        self.stacks = stacks
        self.masks = masks
        self.plan = plan
        self.per_artery = numbering is not None
        # A flipped patch shows each artery on the other side, where it has the other label.
        self.mirrored = torch.tensor((numbering or numberings.TOPCOW).mirrored())
        self.vessels = [mask.nonzero().numpy() for mask in masks]
        self.epoch: Callable[[], int] = lambda: 0

    def __len__(self) -> int:
        return STEPS_PER_EPOCH

    def __iter__(self) -> Iterator[list[Tensor]]:
        random = np.random.default_rng([self.plan.seed, self.epoch()])
        for _ in range(len(self)):
            patches = [self._patch(random) for _ in range(self.plan.batch)]
            images, truth = (torch.stack(part) for part in zip(*patches, strict=True))
            yield [images.contiguous(memory_format=torch.channels_last), truth]

    def _patch(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        subject, size = random.integers(len(self.stacks)), self.plan.patch
        stack, vessels = self.stacks[subject], self.vessels[subject]
        on_vessel = len(vessels) and random.random() < ON_VESSEL
        level, *centre = (
            vessels[random.integers(len(vessels))] if on_vessel else random.integers(stack.shape)
        )
        angle = random.uniform(-1, 1) * (PER_ARTERY_TURN if self.per_artery else math.pi)
        flip = int(random.choice([-1, 1]))
        v, u = (
            torch.arange(size) - size / 2 + random.uniform(-size / 3, size / 3) for _ in range(2)
        )
        forward = centre[0] + math.cos(angle) * v[:, None] + math.sin(angle) * flip * u
        right = centre[1] - math.sin(angle) * v[:, None] + math.cos(angle) * flip * u
        grid = torch.stack(
            [(2 * right + 1) / stack.shape[2] - 1, (2 * forward + 1) / stack.shape[1] - 1], 2
        )[None].float()
        context = stack[np.clip(level + np.arange(CONTEXT) - CONTEXT // 2, 0, len(stack) - 1)]
        image = functional.grid_sample(context[None], grid, align_corners=False)[
            0
        ] * random.uniform(0.9, 1.1)
        mask = functional.grid_sample(
            self.masks[subject][level][None, None].float(), grid, "nearest", align_corners=False
        )
        truth = mask[0, 0].long()
        if not self.per_artery:
            return image, truth
        where = segmenter.places(stack.shape, torch.tensor(level), forward, right).float()
        where[2] *= flip
        return torch.cat([image, where]), self.mirrored[truth] if flip < 0 else truth


class _Module(lightning.LightningModule):
    def __init__(self, network: UNet, plan: TrainingRecipe) -> None:
        super().__init__()
        self.network, self.plan = network, plan

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.plan.learning_rate, fused=True)
        steps = self.plan.epochs * STEPS_PER_EPOCH
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.plan.learning_rate, steps, pct_start=0.1
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def training_step(self, batch: list[Tensor], _: int) -> Tensor:
        loss = self.network.loss(*batch)
        if not loss.isfinite():
            raise HemosimError("learning_rate: training diverged; try a lower one")
        return loss


class _Saver(lightning.callbacks.Checkpoint):
    def __init__(self, path: Path, report: Callable[[int], None]) -> None:
        self.path, self.report = path, report

    def on_train_epoch_end(self, trainer: lightning.Trainer, _: Any) -> None:
        with replacing(self.path) as temporary:
            trainer.save_checkpoint(temporary, weights_only=False)
        self.report(trainer.current_epoch + 1)


def fit(
    pairs: Pairs,
    plan: TrainingRecipe,
    checkpoint: Path,
    report: Callable[[int], None],
    held_out: Pairs | None = None,
) -> Segmenter:
    """Train, carrying on from `checkpoint` if there is one. Labels above 1 make it per artery.

    The `held_out` labels are only checked, so that a fault in them does not wait for the scoring.
    """
    stacks, masks = [], []
    by_artery = False
    for pair in pairs.values():
        image, mask = _read(pair, plan.voxel_mm)
        if mask.max() > 1:
            image.require_sides()
            by_artery = True
        stacks.append(segmenter.windowed(image, plan.window).sub_(plan.window[0]))
        masks.append(
            segmenter.resized(segmenter.slices(mask), stacks[-1].shape, "nearest-exact").byte()
        )
    # Vessels come out near 1, whatever the scanner's units.
    scale = float(
        torch.cat([stack[mask > 0] for stack, mask in zip(stacks, masks, strict=True)]).mean()
    )
    if not scale > 0:
        raise InputError(f"window: the labelled vessels all lie below {plan.window[0]:g}")
    label_maps = [label for _, label in (pairs | (held_out or {})).values()]
    numbering = _common_numbering(label_maps, plan) if by_artery else None
    highest = max([USUAL_LABELS, *(numbering.labels if numbering else [])])
    torch.manual_seed(plan.seed)
    network = UNet(Architecture(plan.multitask, by_artery, plan.width, highest))
    patches = _Patches([stack.div_(scale) for stack in stacks], masks, plan, numbering)
    trainer = lightning.Trainer(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        devices=1,
        max_epochs=plan.epochs,
        callbacks=[_Saver(checkpoint, report)],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        plugins=[LightningEnvironment()],
    )
    patches.epoch = lambda: trainer.current_epoch
    module = _Module(network.to(memory_format=torch.channels_last), plan)  # type: ignore[call-overload]
    trainer.fit(
        module, patches, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
    )
    return Segmenter(network.to(trainer.strategy.root_device), plan.window, scale, numbering)


def dice(found: NDArray[Any], truth: NDArray[Any]) -> float:
    """Of vessel against background if given masks; of the right label if given label maps."""
    sizes = int(np.count_nonzero(found) + np.count_nonzero(truth))
    return 2 * int(np.count_nonzero((found == truth) & (truth > 0))) / max(sizes, 1)


def best_threshold(pairs: Pairs, plan: TrainingRecipe) -> float:
    """The intensity from which on voxels count as vessel, for the highest Dice over these subjects."""
    edges = np.linspace(*plan.window, 2001)
    everything, vessel = np.zeros((2, len(edges) - 1))
    for pair in pairs.values():
        image, mask = _read(pair, plan.voxel_mm)
        values = np.clip(image.data, edges[0], edges[-1])
        everything += np.histogram(values, len(everything), plan.window)[0]
        vessel += np.histogram(values[mask > 0], len(vessel), plan.window)[0]
    scores = np.cumsum(vessel[::-1]) / (np.cumsum(everything[::-1]) + vessel.sum())
    return float(edges[:-1][::-1][scores.argmax()])


def scores(model: Segmenter, train: Pairs, test: Pairs, plan: TrainingRecipe) -> dict[str, Any]:
    threshold, subjects = best_threshold(train, plan), {}
    for name, pair in test.items():
        image, mask = _read(pair, plan.voxel_mm)
        found = model.segment(image)
        subjects[name] = {
            "dice": dice(found > 0, mask > 0),
            "threshold_dice": dice(image.data >= threshold, mask > 0),
        }
        if model.network.architecture.per_artery:
            subjects[name]["label_dice"] = dice(found, mask)
    means = {
        key: float(np.mean([s[key] for s in subjects.values()]))
        for key in next(iter(subjects.values()))
    }
    return {"test": means, "subjects": subjects, "threshold": threshold, "trained_on": list(train)}
