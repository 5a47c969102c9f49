"""Training one network with Lightning. All data stay on the device, and a run can be resumed."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning.pytorch as lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor

from hemosim.cerebral.designs import Domain
from hemosim.cerebral.steady import SteadyModel
from hemosim.io.atomic import replacing
from surrogate import networks
from surrogate.recipe import Recipe, Samples

# The paper's rule: average R2 over blocks of epochs, and stop when several in a row bring no gain.
STOPPING_BLOCK, STOPPING_PATIENCE = 100, 3
WARM_UP = 0.03  # share of the guided schedule
CHECKPOINT_SECONDS = 10.0
VALIDATION_BATCH = 8192

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="lightning")


@dataclass(frozen=True)
class Fit:
    """`history` has the training loss and the validation scores of each epoch.

    `ending` is `schedule` (the guided network ran its course), `rule` (the paper's stopping rule),
    `epoch cap` or `diverged`. The network has the weights of its best epoch.
    """

    network: networks.Regressor
    history: list[dict[str, float]]
    best_epoch: int | None
    ending: str


def score(kind: str, epoch: dict[str, float]) -> float:
    """What decides between epochs and between trials; lower is better."""
    if kind == "paper":
        return 1.0 - epoch["r2"]
    return (
        epoch["flow_mae_ml_min"] + networks.GuidedMlp.PRESSURE_WEIGHT * epoch["pressure_mae_mmhg"]
    )


def rule_says_stop(r2: list[float]) -> bool:
    blocks = len(r2) // STOPPING_BLOCK
    if blocks == 0 or len(r2) % STOPPING_BLOCK:
        return False
    averages = np.reshape(r2, (blocks, STOPPING_BLOCK)).mean(axis=1)
    return bool(blocks - 1 - averages.argmax() >= STOPPING_PATIENCE)


class _Batches:
    """Whole batches in an order that depends on the seed and the epoch alone."""

    def __init__(self, rows: Tensor, recipe: Recipe, epoch: Callable[[], int]) -> None:
        self.rows, self.seed, self.epoch = rows, recipe.seed, epoch
        self.size = min(recipe.batch, len(rows))

    def __len__(self) -> int:
        return len(self.rows) // self.size

    def __iter__(self) -> Iterator[Tensor]:
        order = np.random.default_rng([self.seed, self.epoch()]).permutation(len(self.rows))
        for batch in torch.from_numpy(order).to(self.rows.device).split(self.size)[: len(self)]:
            yield self.rows.index_select(0, batch)


class _Module(lightning.LightningModule):
    def __init__(
        self,
        recipe: Recipe,
        network: networks.Regressor,
        train: Tensor,
        validation: Tensor,
        variance: Tensor,
    ) -> None:
        super().__init__()
        self.recipe, self.network, self.validation, self.variance = (
            recipe,
            network,
            validation,
            variance,
        )
        self.history: list[dict[str, float]] = []
        self.batches = _Batches(train, recipe, lambda: len(self.history))
        self.best: dict[str, Tensor] = {}
        self.best_epoch: int | None = None
        self.ending = "schedule" if recipe.kind == "guided" else "epoch cap"
        self.losses: list[Tensor] = []

    def configure_optimizers(self) -> Any:
        guided = self.recipe.kind == "guided"
        betas = (0.9, 0.99 if guided else 0.999)
        return torch.optim.Adam(
            self.network.parameters(), self.recipe.learning_rate, betas, fused=True
        )

    def training_step(self, rows: Tensor, index: int) -> Tensor:
        if self.recipe.kind == "guided":
            done = (len(self.history) + (index + 0.5) / len(self.batches)) / self.recipe.epochs
            share = min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            self.trainer.optimizers[0].param_groups[0]["lr"] = share * self.recipe.learning_rate
        loss = self.network.loss(rows)
        self.losses.append(loss.detach())
        return loss

    def _validate(self) -> dict[str, float]:
        self.network.eval()
        with torch.no_grad():
            errors = torch.cat(
                [self.network.errors(rows) for rows in self.validation.split(VALIDATION_BATCH)]
            )
        self.network.train()
        absolute = errors.abs().mean(0)
        return {
            "loss": float(torch.stack(self.losses).mean()),
            "flow_mae_ml_min": float(absolute[: networks.ARTERIES].mean()),
            "pressure_mae_mmhg": float(absolute[networks.ARTERIES :].mean()),
            "r2": 1.0 - float((errors.square().mean(0) / self.variance).mean()),
        }

    def on_train_epoch_end(self) -> None:
        scores, kind = self._validate(), self.recipe.kind
        self.losses.clear()
        if not math.isfinite(sum(scores.values())):
            self.ending, self.trainer.should_stop = "diverged", True
            return
        if self.best_epoch is None or score(kind, scores) < score(
            kind, self.history[self.best_epoch]
        ):
            self.best = {name: t.clone() for name, t in self.network.state_dict().items()}
            self.best_epoch = len(self.history)
        self.history.append(scores)
        if kind == "paper" and rule_says_stop([epoch["r2"] for epoch in self.history]):
            self.ending, self.trainer.should_stop = "rule", True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["hemosim"] = (self.history, self.best, self.best_epoch)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best, self.best_epoch = checkpoint["hemosim"]


class _Saver(lightning.callbacks.Checkpoint):
    """As a `Checkpoint` it runs after the module has ended its epoch."""

    def __init__(self, path: Path, report: Callable[[int], None]) -> None:
        self.path, self.report, self.saved = path, report, time.monotonic()

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        due = time.monotonic() - self.saved >= CHECKPOINT_SECONDS
        if due and not trainer.should_stop and len(module.history) < module.recipe.epochs:
            with replacing(self.path) as temporary:
                trainer.save_checkpoint(temporary, weights_only=False)
            self.saved = time.monotonic()
            self.report(len(module.history))


def fit(
    recipe: Recipe,
    steady: SteadyModel,
    domain: Domain,
    train: Samples,
    validation: Samples,
    device: str | None = None,
    checkpoint: Path | None = None,
    report: Callable[[int], None] = lambda epochs: None,
) -> Fit:
    """Train, carrying on from `checkpoint` if it holds one. `report` hears of each that is saved."""
    where = torch.device(device or networks.default_device())
    network = networks.build(recipe, steady)
    rows = network.rows(train)
    network.adapt(rows, domain)
    variance = torch.as_tensor(validation.outputs.var(axis=0), dtype=torch.float32, device=where)
    module = _Module(recipe, network, rows.to(where), network.rows(validation).to(where), variance)
    trainer = lightning.Trainer(
        accelerator=where.type,
        devices=[where.index or 0] if where.type == "cuda" else 1,
        max_epochs=recipe.epochs,
        callbacks=[_Saver(checkpoint, report)] if checkpoint else [],
        enable_checkpointing=checkpoint is not None,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        plugins=[LightningEnvironment()],  # else a SLURM job is taken for distributed training
    )
    resume = checkpoint if checkpoint and checkpoint.exists() else None
    trainer.fit(module, module.batches, ckpt_path=resume, weights_only=True)
    if module.best:
        network.load_state_dict(module.best)
    return Fit(network.to(where).eval(), module.history, module.best_epoch, module.ending)
