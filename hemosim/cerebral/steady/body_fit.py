"""Fitting the polynomials of `rest_of_body` to runs of the full model."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from hemosim import units
from hemosim.cerebral import circulation, variables
from hemosim.cerebral.steady.region import bed, ground_of, region_of
from hemosim.cerebral.steady.rest_of_body import DEGREES, POWERS, centred
from hemosim.errors import InputError
from hemosim.network import Array, Network
from hemosim.physics import bernoulli
from hemosim.problems.outputs import Beat
from hemosim.schemes import DEFAULT_SCHEME, scheme_named
from hemosim.schemes.solution import Probe

# The runs to fit to. They span the clinical design's scales and ages.
LOADS = np.linspace(0.2, 0.85, 8)
AGES = np.linspace(18, 100, 4)
OUTLET_SCALES = (0.5, 1.0, 3.0)  # of the brain's resistances, to vary Q
# An artery this wide and short has next to no drop, so its middle reads the pressure at its ends.
GAUGE_MM = 10.0


class _Readings(NamedTuple):
    """By run, in mmHg and mL/s. EXTERNAL_CAROTID and ARM_DROP are `flow_independent`."""

    supply: Array
    arm: Array
    drain: Array
    flow_independent: list[Array]
    other_drain: Array | None = None


def fit(network: Network, plain: bool) -> Array:
    """Least-squares coefficients as (quantity, power of load, power of age)."""
    load, age, outlet_scale = np.array(list(product(LOADS, AGES, OUTLET_SCALES))).T
    inputs = np.tile(variables.typical_inputs(), (len(load), 1))
    inputs[:, variables.SCALE] = load / (1 - load)
    inputs[:, variables.AGE] = age
    inputs[:, variables.RESISTANCES] *= outlet_scale[:, None]
    readings = _read_by_gauges(inputs, network) if plain else _Runs(inputs, network).readings()

    x, y = centred(load, age)
    terms = polyvander2d(x, y, DEGREES)
    terms_with_flow = np.hstack([terms, terms * readings.supply[:, None]])
    arm_fit = np.linalg.lstsq(terms_with_flow, readings.arm)[0].reshape(2, -1)
    arm_fit[1] *= -1  # RESISTANCE is the fall with flow
    drain_fit = np.linalg.lstsq(terms_with_flow, readings.drain)[0].reshape(2, -1)
    other_fits = np.linalg.lstsq(terms, np.column_stack(readings.flow_independent))[0]
    fits = [arm_fit, drain_fit, other_fits.T]
    if readings.other_drain is not None:
        fits.append(np.linalg.lstsq(terms_with_flow, readings.other_drain)[0].reshape(2, -1))
    return np.vstack(fits).reshape(-1, *POWERS)


def _unsettled(network: Network) -> InputError:
    return InputError(f"{network.source}: typical patients reach no periodic state in this network")


def _read_by_gauges(typical: Array, network: Network) -> _Readings:
    """From the 45 outputs, with one artery made to read the aorta's pressure and one an outlet's."""
    inputs = typical.copy()
    for gauge in ("r_cca", "r_p2"):
        inputs[:, variables.INPUTS.index(f"{gauge}.diameter_mm")] = GAUGE_MM
        inputs[:, variables.INPUTS.index(f"{gauge}.length_mm")] = GAUGE_MM
    outputs = circulation.solve(inputs, network).outputs
    if not np.isfinite(outputs).all():
        raise _unsettled(network)

    head_flow = _total_flow(outputs, "r_cca", "l_cca", "r_va", "l_va")
    common_flow = _total_flow(outputs, "r_cca", "l_cca")
    internal_flow = _total_flow(outputs, "r_ica1", "l_ica1")
    external_flow = (common_flow - internal_flow) / 2
    outlet_resistance = inputs[:, variables.INPUTS.index("r_p2.resistance")]
    outlet_drop = outlet_resistance * _total_flow(outputs, "r_p2")
    drain = outputs[:, variables.pressure_of("r_p2")] - outlet_drop
    aorta = outputs[:, variables.pressure_of("r_cca")]
    arm = outputs[:, variables.ARM]
    return _Readings(head_flow, arm, drain, [external_flow / (aorta - drain), aorta - arm])


def _total_flow(outputs: Array, *arteries: str) -> Array:
    """In mL/s."""
    flows = [outputs[:, variables.flow_of(artery)] for artery in arteries]
    return np.sum(flows, axis=0) * units.ML_MIN


class _Runs:
    """Runs with a probe wherever the kept region meets the rest, however the network is joined."""

    def __init__(self, inputs: Array, network: Network) -> None:
        self.network = network
        self.region = region_of(network)
        self.arm = Probe(network.index("arm"))
        self.forks = [Probe(network.index(name), 1.0) for name in ("r_cca", "l_cca")]
        self.outlets = [
            Probe(outlet.vessel, float(outlet.node == network.vessels[outlet.vessel].end))
            for outlet in network.outlets
        ]
        self.probes = list(dict.fromkeys([self.region.aorta, self.arm, *self.forks, *self.outlets]))
        self.anatomy = circulation.anatomy_of(inputs, network)
        resolution = circulation.resolution_for_means(network, DEFAULT_SCHEME)
        scheme = scheme_named(DEFAULT_SCHEME)
        self.solution = scheme.run(self.anatomy, self.probes, resolution, keep_traces=True)
        if not (self.solution.change <= resolution.tolerance_mmhg).all():
            raise _unsettled(network)
        self.proximal, self.distal = self.anatomy.windkessels()

    def readings(self) -> _Readings:
        region = self.region
        aorta = self._head(region.aorta)
        arm = aorta if region.keeps_arm else self._pressure(self.arm)
        drains = [outlet.drain for outlet in self.network.outlets]
        ground = ground_of(self.network)
        other = next((drain for drain in drains if drain != ground), ground)
        drain = self._drain_pressure(ground)

        outlets = region.outlets_in(region.kept | region.externals)
        supply = self._outflow([i for i in outlets if not region.bypasses_supply(i)])
        external_flow = self._outflow(region.outlets_in(region.externals))
        external_drop = sum(self._head(fork) - drain for fork in self.forks)
        flow_independent = [external_flow / external_drop, aorta - arm]
        return _Readings(supply, arm, drain, flow_independent, self._drain_pressure(other))

    def _pressure(self, probe: Probe) -> Array:
        return self.solution.pressure[:, self.probes.index(probe)]

    def _head(self, probe: Probe) -> Array:
        beat = Beat(self.anatomy, self.solution, probe, self.probes.index(probe))
        dynamic = bernoulli.dynamic_pressure(beat.velocity, self.network.density)
        return self._pressure(probe) + beat.mean(dynamic)

    def _bed_pressure(self, outlet: int) -> Array:
        """P_c = P - R1 Q, where an outlet at a junction has the total pressure for P."""
        read = self._head if self.network.at_junction[outlet] else self._pressure
        drop = self.proximal[:, outlet] * self.solution.outlet_flow[:, outlet]
        return read(self.outlets[outlet]) - drop

    def _drain_pressure(self, drain: int | None) -> Array:
        """P_c - R2 Q, by the median of the outlets that drain there and whose beds have no link."""
        pressures = [
            self._bed_pressure(i) - self.distal[:, i] * self.solution.outlet_flow[:, i]
            for i, outlet in enumerate(self.network.outlets)
            if outlet.drain == drain and bed(i) not in self.network.terminals
        ]
        if not pressures:
            raise InputError(
                f"{self.network.source}: the steady model needs an outlet without a link, "
                "among those that drain to the same veins"
            )
        return np.asarray(np.median(pressures, axis=0))

    def _outflow(self, outlets: list[int]) -> Array:
        return np.asarray(self.solution.outlet_flow[:, outlets].sum(axis=1))
