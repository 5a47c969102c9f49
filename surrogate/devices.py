"""Choosing between the CPU and a GPU, for surrogates and segmenters alike.

Drivers import this file too, so torch is imported only once a GPU is looked for.
"""

import logging
import os
from functools import cache

from hemosim.errors import HemosimError

logger = logging.getLogger(__name__)

# SLURM lists a job's GPUs in these: see "Output environment variables" in `man sbatch` and `man srun`.
SLURM_GPU_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


@cache
def _fault(device: str) -> str | None:
    """Why torch cannot compute on this GPU, or None if it can.

    Only a launch tells: torch also counts as available a card for which its build has no code.
    """
    import torch

    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).cpu()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the first
        cause, _, _ = str(error).strip().partition("\n")  # the rest is advice on debugging
        return f"torch {torch.__version__} cannot use {device} ({cause})"
    return None


def _gpu_in_turn(turn: int) -> str:
    import torch

    return f"cuda:{turn % max(torch.cuda.device_count(), 1)}"


@cache
def _gpu_or_cpu(gpu: str) -> str:
    """Cached, so that it warns once."""
    import torch

    if not torch.cuda.is_available():
        return "cpu"
    if fault := _fault(gpu):
        logger.warning("%s; using the CPU", fault)
        return "cpu"
    return gpu


def default_device(turn: int = 0) -> str:
    """A GPU that works, or else the CPU. `turn` deals concurrent runs out over the GPUs."""
    return _gpu_or_cpu(_gpu_in_turn(turn))


def _demand(choice: str) -> str | None:
    """Why the CPU will not do, if it will not."""
    if choice == "cuda":
        return "cuda was asked for"
    if choice == "auto" and any(map(os.environ.get, SLURM_GPU_VARIABLES)):
        return "SLURM gave this job a GPU"
    return None


def check(choice: str, turn: int = 0) -> None:
    """Refuse to work on the CPU where a GPU was asked for or allocated."""
    demand = _demand(choice)
    if demand and (fault := _fault(_gpu_in_turn(turn))):
        raise HemosimError(
            f"device: {demand}, but {fault}; install a torch that suits the card and its driver, "
            "or use device=cpu"
        )


def chosen(choice: str, turn: int = 0) -> str:
    """The device that the key `device=auto|cpu|cuda` means in this process."""
    check(choice, turn)
    return "cpu" if choice == "cpu" else default_device(turn)
