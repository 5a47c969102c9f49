"""What a problem can report at any place in a vessel: means, features of a beat, and waves."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from hemosim import units
from hemosim.anatomy import Anatomy
from hemosim.errors import InputError, suggestion
from hemosim.network import Array, Network
from hemosim.physics import tube_law
from hemosim.schemes.solution import Probe, Solution

# The tangent to an upstroke is fitted over this long, as in Charlton et al. (2019),
# doi:10.1152/ajpheart.00218.2019.
TANGENT_S = 0.030
TANGENT_POINTS = 7
# The minimum before an upstroke lies within this share of the beat. A foot is dated from this
# share before phase 0, so that one at the inlet does not jump to the end of the beat.
FOOT_SHARE = 0.25
# The tip of a dicrotic notch can be a corner, whose depth converges only at an order of 0.6 in the
# step. A pulsatility index is therefore of the velocity below this frequency. Our choice: a Doppler
# spectrum, taken over some 10 ms, has about this bandwidth.
PULSATILITY_BAND_HZ = 50.0
# The errors of a pulsatility index count against its own size between these two. Our choice.
USUAL_PULSATILITY = (0.1, 30.0)
TRANSIT_MS = 100.0  # a typical transit time
MM2 = units.MM**2


@dataclass(frozen=True)
class Beat:
    """The last beat of each sample at one place. Waves are (sample, step), in the solver's units.

    `column` is the place among the probes of `solution`.
    """

    anatomy: Anatomy
    solution: Solution
    probe: Probe
    column: int

    @cached_property
    def flow(self) -> Array:
        return self.solution.flow_waves[:, self.column].astype(float)

    @cached_property
    def pressure(self) -> Array:
        return self.solution.pressure_waves[:, self.column].astype(float)

    @cached_property
    def area(self) -> Array:
        """By the tube law, from the pressure."""
        vessel = [self.probe.vessel]
        rest_area, stiffness = self.anatomy.wall(np.array(vessel), np.array([self.probe.position]))
        excess = self.pressure - self.anatomy.reference_pressure[:, vessel]
        return np.asarray(rest_area * (1 + tube_law.strain(excess, 1 / stiffness)) ** 2)

    @cached_property
    def velocity(self) -> Array:
        return self.flow / self.area

    @cached_property
    def wall_shear(self) -> Array:
        """The friction per volume f U / A, spread over the wall: tau = f U / (2 pi r).

        For Poiseuille flow that is 4 mu U / r.
        """
        circumference = 2 * np.sqrt(np.pi * self.area)
        return np.asarray(
            self.anatomy.friction[:, [self.probe.vessel]] * self.velocity / circumference
        )

    def mean(self, wave: Array) -> Array:
        # No matrix product here: BLAS would start threads, and round a row by its place in the batch.
        return np.asarray((wave * self.solution.weight).sum(axis=1))

    def evenly(self, wave: Array, points: int) -> Array:
        """At the phases 0, 1 / points, 2 / points and so on."""
        steps, weights = _interpolation(tuple(self.solution.phase.tolist()), points)
        terms = [wave[:, step] * weight for step, weight in zip(steps, weights, strict=True)]
        return terms[0] + terms[1] + terms[2] + terms[3]

    def on_even_steps(self, wave: Array) -> Array:
        """A heart's steps crowd into systole, and features are found on even ones."""
        if self.anatomy.network.loop is None:
            return np.roll(wave, 1, axis=1)  # the last step ends at phase 0
        return self.evenly(wave, wave.shape[1])


@lru_cache(maxsize=8)
def _interpolation(phases: tuple[float, ...], points: int) -> tuple[NDArray[np.int64], Array]:
    """The cubic through the four nearest steps of a periodic wave: those steps, and their weights.

    Both are (4, point).
    """
    wrapped = np.concatenate([np.array(phases) + turn for turn in (-1, 0, 1)])
    targets = np.arange(points) / points
    nearest = np.searchsorted(wrapped, targets)[:, None] + np.arange(-2, 2)
    knots = wrapped[nearest]
    weights = np.empty((4, points))
    for own in range(4):
        others = np.delete(knots, own, axis=1)
        weights[own] = np.prod((targets[:, None] - others) / (knots[:, [own]] - others), axis=1)
    return nearest.T % len(phases), weights


def peak(wave: Array) -> Array:
    """The top of the parabola through the highest of a periodic wave's even points and its neighbours."""
    highest = wave.argmax(axis=1)[:, None] + np.arange(-1, 2)
    before, top, after = np.take_along_axis(wave, highest % wave.shape[1], axis=1).T
    curvature = np.maximum(2 * top - before - after, 1e-30)
    return np.asarray(top + (after - before) ** 2 / (8 * curvature))


def _between(wave: Array, places: Array) -> Array:
    """A periodic wave at fractional indices (sample, place), by straight lines."""
    below = np.floor(places).astype(int)
    left = np.take_along_axis(wave, below % wave.shape[1], axis=1)
    right = np.take_along_axis(wave, (below + 1) % wave.shape[1], axis=1)
    return np.asarray(left + (places - below) * (right - left))


def foot_s(wave: Array, period: Array) -> Array:
    """By intersecting tangents: where the steepest fitted line meets the minimum before it.

    `wave` is (sample, point) at even phases from 0, and `period` is (sample, 1).
    """
    points = wave.shape[1]
    step_s = period / points
    offsets_s = np.linspace(-TANGENT_S / 2, TANGENT_S / 2, TANGENT_POINTS)
    # The steepest line lies near the steepest chord, so only that neighbourhood is fitted.
    reach = max(round(TANGENT_S / 2 / float(np.median(step_s))), 1)
    chords = np.roll(wave, -reach, axis=1) - np.roll(wave, reach, axis=1)
    centres = chords.argmax(axis=1)[:, None] + np.linspace(-reach, reach, 17)
    window = np.array([_between(wave, centres + offset / step_s) for offset in offsets_s])
    slopes = (offsets_s[:, None, None] * window).sum(axis=0) / (offsets_s**2).sum()
    steepest = slopes.argmax(axis=1)[:, None]
    centre = np.take_along_axis(centres, steepest, axis=1)
    slope = np.take_along_axis(slopes, steepest, axis=1)
    level = np.take_along_axis(window.mean(axis=0), steepest, axis=1)

    earlier = np.floor(centre).astype(int) - np.arange(round(FOOT_SHARE * points))
    minimum = np.take_along_axis(wave, earlier % points, axis=1).min(axis=1, keepdims=True)
    foot = centre * step_s - (level - minimum) / np.maximum(slope, 1e-30)
    lead = FOOT_SHARE * period
    return np.asarray((foot + lead) % period - lead)[:, 0]


def _low_passed(wave: Array, period: Array, cutoff_hz: float) -> Array:
    """A periodic wave at even phases, with each harmonic multiplied by 1 / (1 + (f / cutoff)^4).

    That is a Butterworth filter of order 2, run forwards and backwards. `period` is (sample, 1).
    """
    harmonics = np.fft.rfft(wave, axis=1)
    frequency_hz = np.arange(harmonics.shape[1]) / period
    gain = 1 / (1 + (frequency_hz / cutoff_hz) ** 4)
    return np.fft.irfft(gain * harmonics, wave.shape[1], axis=1)


def _pulsatility_index(beat: Beat) -> Array:
    """Gosling's: the range of the velocity over its mean."""
    even = beat.on_even_steps(beat.velocity)
    velocity = _low_passed(even, beat.anatomy.period, PULSATILITY_BAND_HZ)
    return (peak(velocity) + peak(-velocity)) / np.abs(beat.mean(beat.velocity))


def _pulsatility_scale(index: Array) -> Array:
    """The index has no bound where the mean flow changes sign, and no resolution could hold it.

    Past the usual range the scale grows as its square, which holds the error of its reciprocal.
    """
    least, most = USUAL_PULSATILITY
    return np.maximum(index, least) * np.maximum(index / most, 1.0)


def _foot_scale(foot_ms: Array) -> Array:
    """Its zero is arbitrary, so its own size means nothing."""
    return np.full_like(foot_ms, TRANSIT_MS)


@dataclass(frozen=True)
class Measure:
    """A kind of output.

    of           its value in the solver's units, which `per_unit` converts
    error_scale  from its values to what their errors are shares of; None for their own size, as
                 `pilot` defines that
    """

    unit: str
    per_unit: float
    of: Callable[[Beat], Array]
    error_scale: Callable[[Array], Array] | None = None
    needs_trace: bool = True
    is_wave: bool = False


def _mean_flow(beat: Beat) -> Array:
    return beat.solution.flow[:, beat.column]


def _mean_pressure(beat: Beat) -> Array:
    return beat.solution.pressure[:, beat.column]


MEASURES = {
    "flow_ml_min": Measure("mL/min", units.ML_MIN, _mean_flow, needs_trace=False),
    "pressure_mmhg": Measure("mmHg", 1.0, _mean_pressure, needs_trace=False),
    "velocity_cm_s": Measure("cm/s", 1.0, lambda beat: beat.mean(beat.velocity)),
    "area_mm2": Measure("mm2", MM2, lambda beat: beat.mean(beat.area)),
    "wall_shear_pa": Measure("Pa", units.PA, lambda beat: beat.mean(beat.wall_shear)),
    "systolic_mmhg": Measure("mmHg", 1.0, lambda beat: peak(beat.on_even_steps(beat.pressure))),
    "diastolic_mmhg": Measure("mmHg", 1.0, lambda beat: -peak(-beat.on_even_steps(beat.pressure))),
    "pulsatility_index": Measure("1", 1.0, _pulsatility_index, _pulsatility_scale),
    "foot_ms": Measure(
        "ms",
        1e-3,
        lambda beat: foot_s(beat.on_even_steps(beat.pressure), beat.anatomy.period),
        _foot_scale,
    ),
    "pressure_wave_mmhg": Measure("mmHg", 1.0, lambda beat: beat.pressure, is_wave=True),
    "flow_wave_ml_min": Measure("mL/min", units.ML_MIN, lambda beat: beat.flow, is_wave=True),
    "velocity_wave_cm_s": Measure("cm/s", 1.0, lambda beat: beat.velocity, is_wave=True),
    "area_wave_mm2": Measure("mm2", MM2, lambda beat: beat.area, is_wave=True),
    "wall_shear_wave_pa": Measure("Pa", units.PA, lambda beat: beat.wall_shear, is_wave=True),
}


@dataclass(frozen=True)
class Output:
    """`name` is as it was asked for, like `radial_R@1.0.pressure_wave_mmhg`."""

    name: str
    probe: Probe
    kind: str

    @property
    def measure(self) -> Measure:
        return MEASURES[self.kind]

    @property
    def unit(self) -> str:
        return self.measure.unit

    @property
    def is_wave(self) -> bool:
        return self.measure.is_wave

    def value(self, beat: Beat, points: int) -> Array:
        """(sample,), or (sample, points) for a wave."""
        value = self.measure.of(beat) / self.measure.per_unit
        return beat.evenly(value, points) if self.is_wave else value


def parse_output(name: str, network: Network, key: str = "outputs") -> Output:
    """VESSEL.KIND at mid-vessel, or VESSEL@SHARE.KIND at a share of its length. Messages begin with `key`."""
    place, _, kind = name.rpartition(".")
    if kind not in MEASURES:
        hint = suggestion(kind, MEASURES) or f"; it must end in one of {', '.join(MEASURES)}"
        raise InputError(f"{key}: {name}: no such kind of output{hint}")
    match = re.fullmatch(r"(?P<vessel>.*)@(?P<share>[-+]?\d*\.?\d+)", place)
    vessel = match["vessel"] if match else place
    position = float(match["share"]) if match else 0.5
    if vessel not in network.names:
        hint = suggestion(vessel, network.names)
        raise InputError(f"{key}: {name}: the network has no vessel {vessel}{hint}")
    if not 0 <= position <= 1:
        raise InputError(f"{key}: {name}: the share after @ must lie between 0 and 1")
    return Output(name, Probe(network.names.index(vessel), position), kind)
