"""The errors of an emulator's outputs, and the noise of a stochastic simulator, which bounds them.

The RMS error and the SD of a wave or a map are pooled over its points, each about its own mean. The
wave's mean shape therefore earns the emulator nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from hemosim.network import Array
from surrogate.signature import OutputSpec


@dataclass(frozen=True)
class OutputErrors:
    """On the test split, in the output's units.

    percent_of_sd  the RMS error; None if the output does not vary there
    noise          the SD between runs with the same inputs; None if no run was repeated
    misclassified  of a yes or no, the share of answers on the wrong side of one half
    """

    unit: str
    rms_error: float
    largest_error: float
    sd: float
    percent_of_sd: float | None
    noise: float | None
    misclassified: float | None

    @property
    def error_of_mean(self) -> float:
        """Against the simulator's mean. Noise is independent of that error, so their squares add."""
        return math.sqrt(max(self.rms_error**2 - (self.noise or 0.0) ** 2, 0.0))


def rms(values: Array) -> float:
    return float(np.sqrt(np.square(values).mean()))


def noise_of(first: Array, again: Array) -> float:
    """From pairs of runs with the same inputs: their difference has twice the noise's variance."""
    return rms(first - again) / math.sqrt(2)


def errors_of(
    output: OutputSpec, predicted: Array, simulated: Array, noise: float | None
) -> OutputErrors:
    errors = predicted - simulated
    varies = (simulated != simulated[0]).any()
    sd = rms(simulated - simulated.mean(axis=0)) if varies else 0.0
    return OutputErrors(
        unit=output.unit,
        rms_error=rms(errors),
        largest_error=float(np.abs(errors).max()),
        sd=sd,
        percent_of_sd=100 * rms(errors) / sd if sd else None,
        noise=noise,
        misclassified=float(np.mean(np.abs(errors) > 0.5)) if output.yes_or_no else None,
    )
