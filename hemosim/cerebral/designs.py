"""Sampling designs for the cerebral model's inputs.

A draw depends on the seed, its sample number and its attempt alone, so any part of a data set can
be made, extended or replayed by itself. So the order in which random numbers are used is part of
a design.

The design `paper` is Table 2 of Yuhn et al. (2022), doi:10.1371/journal.pcbi.1009996. The design
`clinical` is ours, and `collateral` adds the inputs of `paths` to it. Their shares and ranges are
chosen to cover patients, not fitted to a population.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import steady, variables
from hemosim.cerebral.variables import SIZES
from hemosim.network import Array, Network
from hemosim.physics import stenosis

SCENARIOS = ["intact", "left", "right", "bilateral"]
# By scenario, for the right carotid and the left.
_STENOSED = np.array([[False, False], [False, True], [True, False], [True, True]])
UNIFORMS = 256  # set aside for each draw

Bound = float | Array
SampleNumbers = NDArray[np.integer]


@dataclass(frozen=True)
class Domain:
    """A box of inputs. An intact carotid is inside whatever the bounds on a stenosis are.

    Inputs that a row or the box lacks are shut paths.
    """

    low: Array
    high: Array

    def contains(self, inputs: Array) -> NDArray[np.bool_]:
        shared = min(inputs.shape[1], len(self.low))
        inputs, beyond = np.split(inputs, [shared], axis=1)
        inside = (inputs >= self.low[:shared]) & (inputs <= self.high[:shared])
        intact = variables.intact(inputs)
        inside[:, variables.DISTAL] |= intact
        inside[:, variables.KT] |= intact
        return np.asarray(inside.all(axis=1) & ~beyond.any(axis=1))


def _domain(name: str, others: list[tuple[float, float]]) -> Domain:
    """The sizes' bounds are in arteries.csv. `others` are those of the inputs that follow them."""
    other_low, other_high = np.transpose(others)
    low = [SIZES[f"{name}_diameter_low"], SIZES[f"{name}_length_low"], other_low]
    high = [SIZES[f"{name}_diameter_high"], SIZES[f"{name}_length_high"], other_high]
    return Domain(np.concatenate(low), np.concatenate(high))


DOMAINS = {
    "clinical": _domain(
        "clinical",
        [(0, 1500)] * 6  # outlet resistances
        + [(0, 1e6), (1.5, 9), (0, 100), stenosis.KT_RANGE] * 2  # variables.STENOSIS_FIELDS
        + [(0.3, 5), (18, 100)],  # resistance scale and age
    ),
    "paper": _domain(
        "paper",
        [(0, 200), (0, 200), (0, 100), (0, 100), (0, 250), (0, 250)]
        + [(0, 500), (2.9, 7), (0, 100), stenosis.KT_RANGE] * 2
        + [(0.5, 2), (25, 90)],
    ),
}
# Conductances from a twentieth of the usual 1 / 60 up to that of the one simulated case of wide
# leptomeningeal links that we know, 1 / 2.3 [mL/(s mmHg)].
CONDUCTANCE_RANGE = (0.0008, 0.45)
CEREBELLAR_RANGE = (0.002, 0.12)  # a tenth of the usual, to a bed that is dilated at low pressure
_MOST_OF_PATHS = np.repeat([CONDUCTANCE_RANGE[1], CEREBELLAR_RANGE[1], 100], [6, 2, 22])
DOMAINS["collateral"] = Domain(
    np.concatenate([DOMAINS["clinical"].low, np.zeros(len(variables.PATH_INPUTS))]),
    np.concatenate([DOMAINS["clinical"].high, _MOST_OF_PATHS]),
)
# Poiseuille's resistance of 40 mm at 2.9 mm across, from the footnote of the paper's Table 2.
PAPER_RESISTANCE = 0.812

# The clinical design's shares. Patients are the rest.
PAPER_SHARE = 0.25  # Table 2 as it stands
WIDE_SHARE = 0.08  # the whole wider box
# Chances that an artery is absent, and that it is thin.
VARIANTS = {
    "pcoa": (0.2, 0.2),
    "acoa": (0.12, 0.15),
    "a1": (0.05, 0.06),
    "p1": (0.05, 0.08),
    "va": (0.02, 0.03),
}
THIN_MM = 1.0  # a thin artery is narrower than this
SEGMENTATION_MM = 0.95  # two pixels of the coarsest scan in the paper

# Of the stenoses, a tenth are occlusions, up to this share are tight, and the rest of any degree.
OCCLUDED_SHARE = 0.1
OCCLUDED_OR_TIGHT_SHARE = 0.7
TIGHT_THROAT = 0.4  # at most, as a share of the distal diameter
LONGEST_STENOSIS_MM = 60.0
LONGEST_OCCLUSION_MM = 600.0  # longer than the artery, to shut a throat of ABSENT_MM further

# The collateral design's shares.
SHUT_SHARE = 0.3  # every path is shut, as in the paper's model
USUAL_CONDUCTANCES = (0.003, 0.08)  # of the others, most lie here
USUAL_SHARE = 0.8
SHUT_LINK_CHANCE = 0.08
LESIONED_SHARE = 0.4  # of the samples with paths; in those, each artery has a lesion by this chance
LESION_CHANCE = 0.07
OCCLUDED_LESION_SHARE = 0.25
PATH_STREAM = 2**32  # added to the attempt, for random numbers that `clinical` does not use


class _Uniforms:
    """Hands out the columns of a table of uniform numbers, each once."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self.used = 0

    def between(self, low: Bound = 0.0, high: Bound = 1.0, count: int = 1) -> Array:
        """(sample, count) in (low, high], so that a resistance is never 0."""
        columns = self.table[:, self.used : self.used + count]
        self.used += count
        return np.asarray(high - (high - low) * columns)

    def log_between(self, low: Bound, high: Bound, count: int = 1) -> Array:
        return np.exp(self.between(np.log(low), np.log(high), count))


def _uniform_table(seed: int, samples: SampleNumbers, attempt: int) -> Array:
    """UNIFORMS numbers for each sample, from its own place in the stream of (seed, attempt)."""
    gaps = np.flatnonzero(np.diff(samples) != 1) + 1
    tables = []
    for consecutive in np.split(samples, gaps):
        counter = int(consecutive[0]) * UNIFORMS // 4  # Philox makes four numbers for each count
        stream = np.random.Philox(key=[seed, attempt], counter=counter)
        tables.append(np.random.Generator(stream).random((len(consecutive), UNIFORMS)))
    return np.concatenate(tables)


def has_paths(design: str) -> bool:
    return len(DOMAINS[design].low) == len(variables.ALL_INPUTS)


def scenarios(samples: SampleNumbers) -> NDArray[np.int8]:
    """Each sample's place in SCENARIOS. They take turns, so any part of a data set has all four."""
    return (samples % len(SCENARIOS)).astype(np.int8)


def draw(
    design: str, seed: int, samples: SampleNumbers, network: Network, attempt: int = 0
) -> Array:
    """Inputs for the given sample numbers. A rejected sample is drawn again with the next attempt."""
    table = _uniform_table(seed, samples, attempt)
    stenosed = _STENOSED[scenarios(samples)]
    inputs = _table_2(_Uniforms(table))
    if design != "paper":
        # The last column is never handed out, so it can pick the part of the mixture.
        past_paper = table[:, -1] - PAPER_SHARE
        wide = (past_paper >= 0) & (past_paper < WIDE_SHARE)
        patient = past_paper >= WIDE_SHARE
        inputs[wide] = _wide(_Uniforms(table[wide]), network)
        inputs[patient] = _patients(_Uniforms(table[patient]), stenosed[patient], network)
    variables.make_intact(inputs, ~stenosed)
    if has_paths(design):
        table = _uniform_table(seed, samples, attempt + PATH_STREAM)
        return np.hstack([inputs, _paths(_Uniforms(table))])
    return inputs


def _paths(uniforms: _Uniforms) -> Array:
    """The path inputs."""
    links = len(variables.LINKED_PATHS)
    usual = uniforms.log_between(*USUAL_CONDUCTANCES, links)
    wide = uniforms.log_between(*CONDUCTANCE_RANGE, links)
    conductances = np.where(uniforms.between() < USUAL_SHARE, usual, wide)
    conductances *= uniforms.between(count=links) > SHUT_LINK_CHANCE
    cerebellar = uniforms.log_between(*CEREBELLAR_RANGE, len(variables.CEREBELLAR_BEDS))

    arteries = len(variables.ARTERIES)
    occluded = uniforms.between(count=arteries) < OCCLUDED_LESION_SHARE
    lesions = np.where(occluded, 100.0, uniforms.between(20, 100, arteries))
    lesions *= uniforms.between(count=arteries) < LESION_CHANCE
    lesions *= uniforms.between() < LESIONED_SHARE
    return np.hstack([conductances, cerebellar, lesions]) * (uniforms.between() > SHUT_SHARE)


def _box(uniforms: _Uniforms, domain: Domain) -> Array:
    inputs = uniforms.between(domain.low, domain.high, len(variables.INPUTS))
    # From (0, 100] to [0, 100): a ratio may be 0, but not 100.
    inputs[:, variables.RATIO] = 100 - inputs[:, variables.RATIO]
    return inputs


def _table_2(uniforms: _Uniforms) -> Array:
    """Uniform, with Rv below both the table's bound and PAPER_RESISTANCE / (1 - SR)^4."""
    inputs = _box(uniforms, DOMAINS["paper"])
    table_bound = DOMAINS["paper"].high[variables.VISCOUS]
    open_share = 1 - inputs[:, variables.RATIO] / 100
    throat_bound = PAPER_RESISTANCE / open_share**4
    inputs[:, variables.VISCOUS] *= np.minimum(throat_bound / table_bound, 1)
    return inputs


def _add_variants(inputs: Array, uniforms: _Uniforms) -> None:
    """Make some arteries absent or thin."""
    for index, artery in enumerate(variables.ARTERIES):
        segment = artery.split("_")[-1]
        if segment not in VARIANTS:
            continue
        absent_chance, thin_chance = VARIANTS[segment]
        pick = uniforms.between()[:, 0]
        thin_mm = uniforms.between(variables.ABSENT_MM, THIN_MM)[:, 0]
        inputs[:, index] = np.select(
            [pick < absent_chance, pick < absent_chance + thin_chance],
            [variables.ABSENT_MM, thin_mm],
            inputs[:, index],
        )


def _add_stenoses(inputs: Array, uniforms: _Uniforms, network: Network) -> None:
    """Draw each lesion's throat and length, so that its ratio and its resistance agree."""
    distal_mm = inputs[:, variables.DISTAL]
    pick = uniforms.between(count=2)
    occluded = pick < OCCLUDED_SHARE
    tight_mm = uniforms.between(variables.ABSENT_MM, TIGHT_THROAT * distal_mm, 2)
    any_mm = uniforms.between(variables.ABSENT_MM, distal_mm, 2)
    throat_mm = np.select(
        [occluded, pick < OCCLUDED_OR_TIGHT_SHARE],
        [variables.ABSENT_MM, tight_mm],
        any_mm,
    )
    longest_mm = np.where(occluded, LONGEST_OCCLUSION_MM, LONGEST_STENOSIS_MM)
    length_mm = uniforms.log_between(1.0, longest_mm, 2)
    per_mm = stenosis.resistance_per_mm(throat_mm, distal_mm, network.viscosity)
    inputs[:, variables.RATIO] = 100 * (1 - throat_mm / distal_mm)
    inputs[:, variables.VISCOUS] = length_mm * per_mm


def _wide(uniforms: _Uniforms, network: Network) -> Array:
    """The whole clinical box. Resistances span decades, so they are uniform in their logarithms."""
    domain = DOMAINS["clinical"]
    inputs = _box(uniforms, domain)
    _add_variants(inputs, uniforms)
    _add_stenoses(inputs, uniforms, network)
    highest = domain.high[variables.RESISTANCES]
    inputs[:, variables.RESISTANCES] = uniforms.log_between(2.0, highest, 6)
    scale = uniforms.log_between(domain.low[variables.SCALE], domain.high[variables.SCALE])
    inputs[:, [variables.SCALE]] = scale
    return inputs


def _patients(uniforms: _Uniforms, stenosed: NDArray[np.bool_], network: Network) -> Array:
    """Realistic sizes as a scan would give them, with resistances calibrated to realistic flows."""
    inputs = _box(uniforms, DOMAINS["clinical"])
    _add_scanned_sizes(inputs, uniforms)
    _add_variants(inputs, uniforms)
    _add_stenoses(inputs, uniforms, network)
    _add_calibrated_resistances(inputs, uniforms, stenosed, network)
    return inputs


def _add_scanned_sizes(inputs: Array, uniforms: _Uniforms) -> None:
    count = len(variables.ARTERIES)
    paper = DOMAINS["paper"]
    lengths = variables.LENGTHS
    usual_lengths = uniforms.between(paper.low[lengths], paper.high[lengths], count)
    is_usual = uniforms.between() < 0.8  # the others keep their lengths from the wider box
    inputs[:, lengths] = np.where(is_usual, usual_lengths, inputs[:, lengths])

    # Each patient has one factor on all errors of the scan, and one on all departures from typical.
    typical = SIZES["diameter_mm"]
    departure = uniforms.between(SIZES["diameter_low"], SIZES["diameter_high"], count) - typical
    error_factor = uniforms.between(0.3, 1.0)
    error = error_factor * uniforms.between(-SEGMENTATION_MM, SEGMENTATION_MM, count)
    departure_factor = uniforms.between(0.3, 1.0)
    scanned = typical + departure_factor * departure + error
    inputs[:, variables.DIAMETERS] = _clip_to_clinical(scanned, variables.DIAMETERS)


def _add_calibrated_resistances(
    inputs: Array, uniforms: _Uniforms, stenosed: NDArray[np.bool_], network: Network
) -> None:
    # Half of the intact carotids have just been operated on, and keep the resistances from before.
    never_stenosed = ~stenosed & (uniforms.between(count=2) < 0.5)
    before_surgery = inputs.copy()
    variables.make_intact(before_surgery, never_stenosed)

    total_ml_min = uniforms.between(300, 900)
    outflows = total_ml_min * variables.OUTLET_SHARES * uniforms.log_between(0.6, 1.5, 6)
    arm_mmhg = uniforms.between(65, 145)
    targets = np.hstack([outflows, arm_mmhg])
    calibrated = steady.fitted_to(network).resistances(before_surgery, targets)
    resistances = calibrated[:, :6]
    scale = calibrated[:, 6]

    # An outlet whose flow the arteries cannot carry gets a low resistance, as if fully dilated.
    dilated = uniforms.log_between(0.05, 30.0, 6)
    capped = np.minimum(resistances, DOMAINS["clinical"].high[variables.RESISTANCES])
    inputs[:, variables.RESISTANCES] = np.where(resistances > 0, capped, dilated)
    inputs[:, variables.SCALE] = _clip_to_clinical(scale, variables.SCALE)


def _clip_to_clinical(values: Array, columns: slice | int) -> Array:
    domain = DOMAINS["clinical"]
    return np.clip(values, domain.low[columns], domain.high[columns])
