"""The choices in an assessment. docs/patients.md explains each."""

from dataclasses import dataclass

FLOOR = 0.1  # mmHg s/mL


@dataclass(frozen=True)
class Options:
    draws: int = 100_000
    seed: int = 0
    sampler: str = "sobol"
    distribution: str = "uniform"
    shared_bias: float = 0.0
    sobol_samples: int | None = None
    resamples: int = 1000
    floor: float = FLOOR
    residual_percent: tuple[float, ...] = (50.0,)
    pressure_change_mmhg: tuple[float, ...] = (-20.0, 20.0)
