"""Training one surrogate: its batches, schedule, stopping rule and choice of the best epoch."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from hemosim.cerebral.designs import Domain
from hemosim.cerebral.steady import SteadyModel
from surrogate import trainer
from surrogate.devices import default_device
from surrogate.guided import PRESSURE_WEIGHT
from surrogate.model import untrained_network
from surrogate.recipe import Recipe
from surrogate.regressor import ARTERIES, Regressor, as_float32
from surrogate.splits import Samples

logger = logging.getLogger(__name__)

# The stopping rule of Yuhn et al. (2022): average the validation R2 over blocks of epochs, and
# stop when so many blocks in a row bring no gain.
STOPPING_BLOCK = 100
STOPPING_PATIENCE = 3
# Adam's decay rates: its defaults for the paper's network, and a shorter memory chosen for ours.
ADAM_BETAS = {"paper": (0.9, 0.999), "guided": (0.9, 0.99)}
WARM_UP = 0.03  # chosen: the share of the guided schedule over which the learning rate rises
CHECKPOINT_SECONDS = 10.0  # chosen: saving after every short epoch would slow training down
VALIDATION_BATCH = 8192  # chosen; it only bounds the memory

# The guided network ends with its schedule, and the paper's by the stopping rule or the cap.
Ending = Literal["schedule", "rule", "epoch cap", "diverged"]


class EpochScores(TypedDict):
    """The training loss of an epoch, and the scores on the validation split after it."""

    loss: float
    flow_mae_ml_min: float
    pressure_mae_mmhg: float
    r2: float


@dataclass(frozen=True)
class Fit:
    """A finished run. The network has the weights of `best_epoch`, which counts from 0."""

    network: Regressor
    history: list[EpochScores]
    best_epoch: int | None
    ending: Ending

    def best_score(self, kind: str) -> float | None:
        """None if training diverged."""
        if self.best_epoch is None or self.ending == "diverged":
            return None
        return score(kind, self.history[self.best_epoch])


def score(kind: str, epoch: EpochScores) -> float:
    """What decides between epochs and between trials; lower is better."""
    if kind == "paper":
        return 1.0 - epoch["r2"]
    return epoch["flow_mae_ml_min"] + PRESSURE_WEIGHT * epoch["pressure_mae_mmhg"]


def rule_says_stop(r2: list[float]) -> bool:
    """The paper's stopping rule, given the validation R2 of every epoch so far."""
    blocks, into_next_block = divmod(len(r2), STOPPING_BLOCK)
    if blocks == 0 or into_next_block:
        return False
    averages = np.reshape(r2, (blocks, STOPPING_BLOCK)).mean(axis=1)
    blocks_since_best = blocks - 1 - averages.argmax()
    return bool(blocks_since_best >= STOPPING_PATIENCE)


def _triangular_schedule(progress: float) -> float:
    """The share of the peak learning rate: straight up over the warm-up, then straight down to 0."""
    rising = progress / WARM_UP
    falling = (1 - progress) / (1 - WARM_UP)
    return min(rising, falling)


class _Batches:
    """Whole batches, in an order that depends on the seed and the epoch alone.

    The rows stay on the device: a DataLoader would fetch them one at a time.
    """

    def __init__(self, rows: Tensor, recipe: Recipe, epoch: Callable[[], int]) -> None:
        self.rows = rows
        self.seed = recipe.seed
        self.epoch = epoch
        self.size = min(recipe.batch, len(rows))

    def __len__(self) -> int:
        return len(self.rows) // self.size

    def __iter__(self) -> Iterator[Tensor]:
        random = np.random.default_rng([self.seed, self.epoch()])
        order = torch.from_numpy(random.permutation(len(self.rows)))
        batches = order.to(self.rows.device).split(self.size)
        for batch in batches[: len(self)]:
            yield self.rows.index_select(0, batch)


class _SurrogateModule(LightningModule):
    def __init__(
        self,
        recipe: Recipe,
        network: Regressor,
        train_rows: Tensor,
        validation_rows: Tensor,
        output_variance: Tensor,
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.network = network
        self.validation_rows = validation_rows
        self.output_variance = output_variance
        self.history: list[EpochScores] = []
        self.batches = _Batches(train_rows, recipe, lambda: len(self.history))
        self.best_weights: dict[str, Tensor] = {}
        self.best_epoch: int | None = None
        self.ending: Ending = "schedule" if recipe.kind == "guided" else "epoch cap"
        # Kept as tensors until the epoch ends, as reading one would make a GPU wait.
        self.losses: list[Tensor] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            self.network.parameters(),
            lr=self.recipe.learning_rate,
            betas=ADAM_BETAS[self.recipe.kind],
            fused=True,
        )

    def training_step(self, rows: Tensor, index: int) -> Tensor:
        if self.recipe.kind == "guided":
            self._set_learning_rate(index)
        loss = self.network.loss(rows)
        self.losses.append(loss.detach())
        return loss

    def _set_learning_rate(self, step: int) -> None:
        # At the middle of the step, so that neither the first nor the last has a rate of 0.
        epochs_done = len(self.history) + (step + 0.5) / len(self.batches)
        share = _triangular_schedule(epochs_done / self.recipe.epochs)
        (optimizer,) = self.trainer.optimizers
        optimizer.param_groups[0]["lr"] = share * self.recipe.learning_rate

    def _validate(self) -> EpochScores:
        batches = self.validation_rows.split(VALIDATION_BATCH)
        self.network.eval()
        with torch.no_grad():
            errors = torch.cat([self.network.errors(rows) for rows in batches])
        self.network.train()
        mae = errors.abs().mean(0)
        unexplained = errors.square().mean(0) / self.output_variance
        return EpochScores(
            loss=float(torch.stack(self.losses).mean()),
            flow_mae_ml_min=float(mae[:ARTERIES].mean()),
            pressure_mae_mmhg=float(mae[ARTERIES:].mean()),
            r2=1.0 - float(unexplained.mean()),
        )

    def on_train_epoch_end(self) -> None:
        scores = self._validate()
        self.losses.clear()
        logger.debug("Epoch %d: %s", len(self.history) + 1, scores)
        if not _all_finite(scores):
            self._stop("diverged")
            return
        if self._is_best(scores):
            weights = self.network.state_dict()
            self.best_weights = {name: tensor.clone() for name, tensor in weights.items()}
            self.best_epoch = len(self.history)
        self.history.append(scores)
        if self.recipe.kind == "paper":
            r2 = [epoch["r2"] for epoch in self.history]
            if rule_says_stop(r2):
                self._stop("rule")

    def _is_best(self, scores: EpochScores) -> bool:
        if self.best_epoch is None:
            return True
        best = self.history[self.best_epoch]
        return score(self.recipe.kind, scores) < score(self.recipe.kind, best)

    def _stop(self, ending: Ending) -> None:
        self.ending = ending
        self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["hemosim"] = (self.history, self.best_weights, self.best_epoch)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best_weights, self.best_epoch = checkpoint["hemosim"]


def _all_finite(scores: EpochScores) -> bool:
    errors = scores["flow_mae_ml_min"] + scores["pressure_mae_mmhg"]
    return math.isfinite(scores["loss"] + errors + scores["r2"])


def fit(
    recipe: Recipe,
    steady: SteadyModel,
    domain: Domain,
    train: Samples,
    validation: Samples,
    device: str | None = None,
    checkpoint: str | Path | None = None,
    report: Callable[[int], None] = lambda epochs: None,
) -> Fit:
    """Train, carrying on from `checkpoint` if it holds one. `report` hears of each that is saved."""
    target = torch.device(device or default_device())
    network = untrained_network(recipe, steady)
    train_rows = network.rows(train)
    network.fit_scaling(train_rows, domain)
    module = _SurrogateModule(
        recipe,
        network,
        train_rows=train_rows.to(target),
        validation_rows=network.rows(validation).to(target),
        output_variance=as_float32(validation.outputs.var(axis=0)).to(target),
    )
    saver = None
    if checkpoint:
        # A checkpoint does not record the ending, so a finished run must not be resumed.
        saver = trainer.CheckpointSaver(
            Path(checkpoint), report, CHECKPOINT_SECONDS, include_last=False
        )
    trainer.train(module, module.batches, recipe.epochs, target, saver)
    logger.info("Trained %s for %d epochs: %s", recipe, len(module.history), module.ending)

    if module.best_weights:
        network.load_state_dict(module.best_weights)
    network.to(target)  # Lightning leaves it on the CPU
    network.eval()
    return Fit(network, module.history, module.best_epoch, module.ending)
