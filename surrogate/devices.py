"""Choosing between the CPU and a GPU, for surrogates and segmenters alike."""

import torch


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def device_in_turn(turn: int) -> str:
    """Deals concurrent runs out over the GPUs of this machine, if it has any."""
    if not torch.cuda.is_available():
        return "cpu"
    return f"cuda:{turn % torch.cuda.device_count()}"
