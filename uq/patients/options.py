"""The choices in an assessment, with their defaults and limits. docs/patients.md explains each."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from hemosim.io.schema import Seed, Strict, key

FLOOR = 0.1  # mmHg s/mL: next to none, beside a bed's 20 to 70
DRAWS = {"bayesian": 20_000, "paper": 100_000}  # chosen, so that a patient takes seconds


def _power_of_two(value: int) -> int:
    if value & (value - 1):
        raise ValueError(f"{value} is not a power of two")
    return value


class SobolOptions(Strict):
    samples: Annotated[int, Field(ge=16, le=2**17), AfterValidator(_power_of_two)] | None = key(
        None, "the base sample, a power of two: 1024, or with method=paper up to 8192"
    )
    resamples: Annotated[int, Field(ge=10, le=100_000)] = 1000
    floor: PositiveFloat = key(
        FLOOR, "mmHg s/mL, the resistance of an outlet that cannot be matched"
    )


class WhatIfOptions(Strict):
    residual_percent: tuple[Annotated[float, Field(gt=0, lt=100)], ...] = (50.0,)
    staged_percent: tuple[Annotated[float, Field(gt=0, lt=100)], ...] = (70.0,)
    pressure_change_mmhg: tuple[Annotated[float, Field(ge=-60, le=80)], ...] = (-20.0, 20.0)


class Options(Strict):
    method: Literal["bayesian", "paper"] = key("bayesian", "or paper: that of Yuhn et al. (2022)")
    draws: Annotated[int, Field(ge=32, le=2_000_000)] | None = key(
        None, f"{DRAWS['bayesian']}, or with method=paper {DRAWS['paper']}"
    )
    seed: Seed = 0
    sampler: Literal["sobol", "random", "paper"] = key(
        "sobol", "or random; or paper: add 10 000 until mean and variance settle"
    )
    distribution: Literal["uniform", "normal", "lognormal"] = key("uniform", "or normal, lognormal")
    shared_bias: Annotated[float, Field(ge=0, le=1)] = key(
        0.0, "the share of the two pixels that all diameters have in common"
    )
    sobol: SobolOptions = Field(default_factory=SobolOptions)
    what_if: WhatIfOptions = Field(default_factory=WhatIfOptions)

    @property
    def draw_count(self) -> int:
        return self.draws or DRAWS[self.method]

    def as_stored(self) -> dict[str, Any]:
        """With the flat keys of `provenance.options` in result.json."""
        return self.model_dump(exclude={"sobol", "what_if"}) | {
            "draws": self.draw_count,
            "sobol_samples": self.sobol.samples,
            "resamples": self.sobol.resamples,
            "floor": self.sobol.floor,
            **self.what_if.model_dump(),
        }
