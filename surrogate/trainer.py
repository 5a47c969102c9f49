"""The Lightning set-up of surrogates and segmenters: quiet, on one device, and resumable."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.environments import LightningEnvironment

from hemosim.io.atomic import replacing

logger = logging.getLogger(__name__)

# Lightning's banners and tips would break into the progress line, once for every trial.
logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="lightning")


class CheckpointSaver(Checkpoint):
    """Replaces one checkpoint as epochs end, and tells `report` how many epochs it holds.

    As a `Checkpoint`, it is called after the module has ended its epoch.

    interval_s    the least time between two checkpoints
    include_last  whether the finished run is saved too
    """

    def __init__(
        self,
        path: Path,
        report: Callable[[int], None],
        interval_s: float = 0.0,
        include_last: bool = True,
    ) -> None:
        self.path = path
        self.report = report
        self.interval_s = interval_s
        self.include_last = include_last
        self.saved_at = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        epochs = trainer.current_epoch + 1
        is_last = trainer.should_stop or epochs == trainer.max_epochs
        if is_last and not self.include_last:
            return
        if time.monotonic() - self.saved_at < self.interval_s:
            return
        with replacing(self.path) as temporary:
            # The optimiser's state is needed too, for a resumed run to equal an unbroken one.
            trainer.save_checkpoint(temporary, weights_only=False)
        self.saved_at = time.monotonic()
        logger.debug("Saved a checkpoint after epoch %d", epochs)
        self.report(epochs)


def train(
    module: LightningModule,
    batches: Iterable[object],
    epochs: int,
    device: torch.device,
    saver: CheckpointSaver | None,
) -> None:
    """Train `module` in place, carrying on from the saver's checkpoint if there is one."""
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        max_epochs=epochs,
        callbacks=[saver] if saver else [],
        enable_checkpointing=saver is not None,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        plugins=[LightningEnvironment()],  # else a SLURM job is taken for distributed training
        # In a SLURM job, Lightning resumes any hpc_ckpt_* in this folder. So it gets no folder.
        default_root_dir=os.devnull,
    )
    resume_from = saver.path if saver and saver.path.exists() else None
    start = "a checkpoint" if resume_from else "the start"
    logger.info("Training for up to %d epochs on %s, from %s", epochs, device, start)
    trainer.fit(module, batches, ckpt_path=resume_from, weights_only=True)
