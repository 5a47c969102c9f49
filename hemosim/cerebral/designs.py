"""Sampling designs for the 60 inputs.

A draw depends on the seed, its sample number and its attempt alone, so any part of a data set can
be made, extended or replayed by itself.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import steady, variables
from hemosim.cerebral.variables import SIZES
from hemosim.network import Array, Network
from hemosim.physics import stenosis

SCENARIOS = ["intact", "left", "right", "bilateral"]
_STENOSED = np.array([[False, False], [False, True], [True, False], [True, True]])
UNIFORMS = 256  # set aside for each draw


@dataclass(frozen=True)
class Domain:
    """A box of inputs. An intact carotid is inside whatever the bounds on a stenosis are."""

    low: Array
    high: Array

    def contains(self, inputs: Array) -> NDArray[np.bool_]:
        inside = (inputs >= self.low) & (inputs <= self.high)
        intact = variables.intact(inputs)
        inside[:, variables.DISTAL] |= intact
        inside[:, variables.KT] |= intact
        return np.asarray(inside.all(axis=1))


def _domain(name: str, rest: list[tuple[float, float]]) -> Domain:
    low, high = (
        np.concatenate([SIZES[f"{name}_diameter_{end}"], SIZES[f"{name}_length_{end}"], bounds])
        for end, bounds in zip(("low", "high"), zip(*rest, strict=True), strict=True)
    )
    return Domain(low, high)


DOMAINS = {
    "clinical": _domain(
        "clinical",
        [(0, 1500)] * 6
        + [(0, 1e6), (1.5, 9), (0, 100), stenosis.KT_RANGE] * 2
        + [(0.3, 5), (18, 100)],
    ),
    "paper": _domain(
        "paper",
        [(0, 200), (0, 200), (0, 100), (0, 100), (0, 250), (0, 250)]
        + [(0, 500), (2.9, 7), (0, 100), stenosis.KT_RANGE] * 2
        + [(0.5, 2), (25, 90)],
    ),
}
# Poiseuille's resistance of 40 mm at 2.9 mm across, from the footnote of the paper's Table 2.
PAPER_RESISTANCE = 0.812

# The clinical design: the shares of Table 2 as it stands and of the whole wider box. Patients are
# the rest.
PAPER_SHARE, WIDE_SHARE = 0.25, 0.08
# Chances that an artery is absent, and that it is thin.
VARIANTS = {
    "pcoa": (0.2, 0.2),
    "acoa": (0.12, 0.15),
    "a1": (0.05, 0.06),
    "p1": (0.05, 0.08),
    "va": (0.02, 0.03),
}
SEGMENTATION_MM = 0.95  # two pixels of the coarsest scan in the paper


class _Uniforms:
    """Hands out the columns of a table of uniform numbers."""

    def __init__(self, table: Array) -> None:
        self.table, self.used = table, 0

    def between(self, low: Any = 0.0, high: Any = 1.0, count: int = 1) -> Array:
        self.used += count
        # In (low, high], so that a resistance is never 0.
        return np.asarray(high - (high - low) * self.table[:, self.used - count : self.used])

    def log_between(self, low: Any, high: Any, count: int = 1) -> Array:
        return np.exp(self.between(np.log(low), np.log(high), count))


def _uniforms(seed: int, samples: NDArray[Any], attempt: int) -> Array:
    runs = np.split(samples, np.flatnonzero(np.diff(samples) != 1) + 1)
    # Philox makes four numbers for each count.
    streams = (
        np.random.Philox(key=[seed, attempt], counter=int(run[0]) * UNIFORMS // 4) for run in runs
    )
    tables = [
        np.random.Generator(s).random((len(run), UNIFORMS))
        for s, run in zip(streams, runs, strict=True)
    ]
    return np.concatenate(tables)


def scenarios(samples: NDArray[Any]) -> NDArray[np.int8]:
    return (samples % len(SCENARIOS)).astype(np.int8)


def draw(
    design: str, seed: int, samples: NDArray[Any], network: Network, attempt: int = 0
) -> Array:
    """Inputs for the given sample numbers. A rejected sample is drawn again with the next attempt."""
    table, stenosed = _uniforms(seed, samples, attempt), _STENOSED[scenarios(samples)]
    inputs = _table_2(_Uniforms(table))
    if design == "clinical":
        kind = table[:, -1] - PAPER_SHARE
        wide, patient = (kind >= 0) & (kind < WIDE_SHARE), kind >= WIDE_SHARE
        inputs[wide] = _wide(_Uniforms(table[wide]), network)
        inputs[patient] = _patients(_Uniforms(table[patient]), stenosed[patient], network)
    variables.make_intact(inputs, ~stenosed)
    return inputs


def _box(uniforms: _Uniforms, domain: Domain) -> Array:
    inputs = uniforms.between(domain.low, domain.high, len(variables.INPUTS))
    inputs[:, variables.RATIO] = 100 - inputs[:, variables.RATIO]
    return inputs


def _table_2(uniforms: _Uniforms) -> Array:
    inputs = _box(uniforms, DOMAINS["paper"])
    cap = DOMAINS["paper"].high[variables.VISCOUS]
    inputs[:, variables.VISCOUS] *= np.minimum(
        PAPER_RESISTANCE / (1 - inputs[:, variables.RATIO] / 100) ** 4 / cap, 1
    )
    return inputs


def _add_variants(inputs: Array, uniforms: _Uniforms) -> None:
    for index, artery in enumerate(variables.ARTERIES):
        if chances := VARIANTS.get(artery.split("_")[-1]):
            chance, thin = (
                uniforms.between()[:, 0],
                uniforms.between(variables.ABSENT_MM, 1.0)[:, 0],
            )
            options = [chance < chances[0], chance < sum(chances)]
            inputs[:, index] = np.select(options, [variables.ABSENT_MM, thin], inputs[:, index])


def _add_stenoses(inputs: Array, uniforms: _Uniforms, network: Network) -> None:
    distal, kind = inputs[:, variables.DISTAL], uniforms.between(count=2)
    tight = uniforms.between(variables.ABSENT_MM, 0.4 * distal, 2)
    throat = np.select(
        [kind < 0.1, kind < 0.7], [variables.ABSENT_MM, tight], uniforms.between(0.1, distal, 2)
    )
    length = uniforms.log_between(1.0, np.where(kind < 0.1, 600.0, 60.0), 2)
    inputs[:, variables.RATIO] = 100 * (1 - throat / distal)
    inputs[:, variables.VISCOUS] = length * stenosis.resistance_per_mm(
        throat, distal, network.viscosity
    )


def _wide(uniforms: _Uniforms, network: Network) -> Array:
    domain = DOMAINS["clinical"]
    inputs = _box(uniforms, domain)
    _add_variants(inputs, uniforms)
    _add_stenoses(inputs, uniforms, network)
    inputs[:, variables.RESISTANCES] = uniforms.log_between(
        2.0, domain.high[variables.RESISTANCES], 6
    )
    inputs[:, [variables.SCALE]] = uniforms.log_between(
        domain.low[variables.SCALE], domain.high[variables.SCALE]
    )
    return inputs


def _patients(uniforms: _Uniforms, stenosed: NDArray[np.bool_], network: Network) -> Array:
    """Realistic sizes as a scan would give them, with resistances calibrated to realistic flows."""
    domain, count = DOMAINS["clinical"], len(variables.ARTERIES)
    inputs = _box(uniforms, domain)
    usual = uniforms.between(
        DOMAINS["paper"].low[variables.LENGTHS], DOMAINS["paper"].high[variables.LENGTHS], count
    )
    inputs[:, variables.LENGTHS] = np.where(
        uniforms.between() < 0.8, usual, inputs[:, variables.LENGTHS]
    )
    spread = (
        uniforms.between(SIZES["diameter_low"], SIZES["diameter_high"], count)
        - SIZES["diameter_mm"]
    )
    blur = uniforms.between(0.3, 1.0) * uniforms.between(-SEGMENTATION_MM, SEGMENTATION_MM, count)
    seen = SIZES["diameter_mm"] + uniforms.between(0.3, 1.0) * spread + blur
    inputs[:, variables.DIAMETERS] = np.clip(
        seen, domain.low[variables.DIAMETERS], domain.high[variables.DIAMETERS]
    )
    _add_variants(inputs, uniforms)
    _add_stenoses(inputs, uniforms, network)
    # Half of the intact carotids have just been operated on, and keep the resistances from before.
    before = inputs.copy()
    variables.make_intact(before, ~stenosed & (uniforms.between(count=2) < 0.5))
    flows = uniforms.between(300, 900) * variables.OUTLET_SHARES * uniforms.log_between(0.6, 1.5, 6)
    found = steady.fitted_to(network).resistances(
        before, np.hstack([flows, uniforms.between(65, 145)])
    )
    unmatched = uniforms.log_between(0.05, 30.0, 6)
    highest = domain.high[variables.RESISTANCES]
    inputs[:, variables.RESISTANCES] = np.where(
        found[:, :6] > 0, np.minimum(found[:, :6], highest), unmatched
    )
    inputs[:, variables.SCALE] = np.clip(
        found[:, 6], domain.low[variables.SCALE], domain.high[variables.SCALE]
    )
    return inputs
