"""The three uses of the steady network: describe a sample, correct it, and invert it.

A description is a table with a row for each quantity and a column for each sample.
"""

import numpy as np
from numpy.typing import NDArray

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.steady import circuit
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.circuit import ARTERIES, CAROTID, SUPPLY, Circuit, around, given
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row
from hemosim.numerics.workspace import LaneTable

LINKS, NODES, PRESSURES, INPUTS = SUPPLY + 1, 13, ARTERIES + 1, len(variables.INPUTS)
ML_MIN = units.ML_MIN

# The first row of each part of a description.
FLOW = 0  # by link [mL/s]
CONDUCTANCE = FLOW + LINKS  # d flow / d drop
PRESSURE = CONDUCTANCE + LINKS  # the 23 outputs
PUSH_SCALE = PRESSURE + PRESSURES  # how far each link's drop may be off [mmHg]
PRESSURE_SCALE = PUSH_SCALE + LINKS
DRAIN_RESISTANCE = PRESSURE_SCALE + PRESSURES
FEATURE = DRAIN_RESISTANCE + 1
# Arteries whose length sets how much of the pulse they pass: those of the neck, and the
# collaterals.
LONG = (0, 1, 2, 3, 6, 7, 9, 10, 15, 16, 19, 20, 21)
FEATURES = 3 * ARTERIES + len(LONG) + 2 * NODES + 2 * 6 + 6 + 2
ROWS = FEATURE + FEATURES
CORRECTIONS = LINKS + PRESSURES  # a push along each link, then a shift of each pressure

LOAD_RANGE = (0.15, 0.9)


@inline
def _put(table: LaneTable, index: int, packs: int, pack: int, value: Lanes) -> int:
    row(table, index * packs + pack).value = value
    return index + 1


@inline
def _describe_links(c: Circuit, out: LaneTable, packs: int, pack: int) -> None:
    for i in range(LINKS):
        link, law = row(c.links, i), c.link_laws[i]
        _put(out, FLOW + i, packs, pack, link.flow)
        _put(out, CONDUCTANCE + i, packs, pack, link.conductance)
        push = full_like(link.flow, law.push_scale)
        if i < ARTERIES:
            size = np.sqrt(link.flow * link.flow + link.pulse * link.pulse + 1e-20)
            friction, beat = circuit.wall_resistance(link) * size, abs(link.pulse) * size
            push += friction * (0.002 + 30.0 * link.inverse_stiffness) + 0.3 * link.loss * beat
            kinetic = 0.25 * c.density * beat / (link.area * link.area)
            shift = 0.3 + kinetic + friction * friction * link.inverse_stiffness
            _put(out, PRESSURE + i, packs, pack, link.middle)
            _put(out, PRESSURE_SCALE + i, packs, pack, shift)
            _put(out, FEATURE + 2 * i, packs, pack, link.flow / size)
            _put(out, FEATURE + 2 * i + 1, packs, pack, link.pulse / size)
        _put(out, PUSH_SCALE + i, packs, pack, push)
    arm = (
        row(c.nodes, 0).head
        + circuit.drain_pressure(c)
        - around(c, body.ARM_DROP, circuit.load_of(c))
    )
    _put(out, PRESSURE + ARTERIES, packs, pack, arm)
    _put(out, PRESSURE_SCALE + ARTERIES, packs, pack, full_like(arm, 0.3))
    _put(out, DRAIN_RESISTANCE, packs, pack, row(c.drain, 0).resistance)


@inline
def _describe_rest(c: Circuit, out: LaneTable, packs: int, pack: int) -> None:
    index = FEATURE + 2 * ARTERIES
    for i in range(ARTERIES):
        index = _put(out, index, packs, pack, given(c, circuit.DIAMETER + i))
    for i in LONG:
        index = _put(out, index, packs, pack, given(c, circuit.LENGTH + i))
    aorta = row(c.nodes, 0)
    index = _put(out, index, packs, pack, aorta.head)
    index = _put(out, index, packs, pack, row(c.links, SUPPLY).flow)
    for i in range(1, NODES):
        index = _put(out, index, packs, pack, np.sqrt(abs(aorta.head - row(c.nodes, i).head)))
        index = _put(out, index, packs, pack, row(c.nodes, i).pulse / aorta.pulse)
    for i in range(len(c.outlets)):
        resistance = given(c, circuit.RESISTANCE + i)
        index = _put(out, index, packs, pack, resistance / (resistance + 15.0))
        index = _put(out, index, packs, pack, resistance * row(c.links, c.outlets[i]).flow)
    for side in range(2):
        link = row(c.links, CAROTID + side)
        index = _put(out, index, packs, pack, link.fixed * link.conductance)
        index = _put(
            out, index, packs, pack, link.loss * circuit.effective_flow(link) * link.conductance
        )
        index = _put(out, index, packs, pack, link.conductance / (link.conductance + 0.2))
    index = _put(out, index, packs, pack, circuit.load_of(c))
    _put(out, index, packs, pack, given(c, circuit.AGE))


@Kernel
def describe(c: Circuit, inputs: Array, out: LaneTable) -> None:
    packs, width = len(out) // ROWS, c.per_lane.shape[1]
    for pack in range(packs):
        circuit.take(c, inputs, pack * width, 0)
        circuit.set_up(c)
        circuit.solve(c, False)
        _describe_links(c, out, packs, pack)
        _describe_rest(c, out, packs, pack)


@Kernel
def correct(c: Circuit, described: LaneTable, corrections: LaneTable, outputs: Array) -> None:
    packs, width = len(described) // ROWS, c.per_lane.shape[1]
    for pack in range(packs):
        for i in range(LINKS):
            link = row(c.links, i)
            push = (
                row(corrections, i * packs + pack).value
                * row(described, (PUSH_SCALE + i) * packs + pack).value
            )
            link.conductance = row(described, (CONDUCTANCE + i) * packs + pack).value
            link.flow = link.conductance * push
        circuit.balance(c)
        drain = row(described, DRAIN_RESISTANCE * packs + pack).value * row(c.links, SUPPLY).flow
        for i in range(LINKS):
            row(c.values, i).value = (
                row(described, (FLOW + i) * packs + pack).value + row(c.links, i).flow
            )
        for i in range(PRESSURES):
            law = c.link_laws[i if i < ARTERIES else SUPPLY]
            head = (
                law.share * row(c.nodes, law.start).source
                + (1.0 - law.share) * row(c.nodes, law.end).source
            )
            shift = row(corrections, (LINKS + i) * packs + pack).value
            shift *= row(described, (PRESSURE_SCALE + i) * packs + pack).value
            row(c.values, LINKS + i).value = (
                row(described, (PRESSURE + i) * packs + pack).value + drain + head + shift
            )
        for lane in range(min(width, len(outputs) - pack * width)):
            _write_outputs(c, lane, outputs, pack * width + lane)


@inline
def _write_outputs(c: Circuit, lane: int, outputs: Array, sample: int) -> None:
    """Flows are sums of twelve independent ones, in double precision, so every junction balances."""
    for i in range(ARTERIES):
        outputs[sample, i] = 0.0
    for i in range(len(c.expansion)):
        flow = np.float64(c.per_lane[np.uint64(c.expansion[i, 1]), lane])
        outputs[sample, np.uint64(c.expansion[i, 0])] += c.expansion[i, 2] * flow * (1.0 / ML_MIN)
    for i in range(PRESSURES):
        outputs[sample, ARTERIES + i] = c.per_lane[LINKS + i, lane]


@inline
def _arm_pressure(c: Circuit, load: Lanes, outflow: Lanes, target: Lanes) -> Lanes:
    drain = around(c, body.DRAIN, load) + around(c, body.DRAIN_RESISTANCE, load) * outflow
    supply = outflow + 2.0 * around(c, body.EXTERNAL_CAROTID, load) * (target - drain)
    return around(c, body.PRESSURE, load) - around(c, body.RESISTANCE, load) * supply


@inline
def _scale_for(c: Circuit, outflow: Lanes, target: Lanes) -> Lanes:
    """Steps along one secant: the pressure is close to linear in the load."""
    load = full_like(target, 0.5)
    pressure = _arm_pressure(c, load, outflow, target)
    slope = 5.0 * (_arm_pressure(c, load + 0.2, outflow, target) - pressure)
    for _ in range(3):
        load = np.minimum(
            np.maximum(load + (target - pressure) / slope, LOAD_RANGE[0]), LOAD_RANGE[1]
        )
        pressure = _arm_pressure(c, load, outflow, target)
    load = np.minimum(np.maximum(load + (target - pressure) / slope, LOAD_RANGE[0]), LOAD_RANGE[1])
    return load / (1.0 - load)


@Kernel
def invert(c: Circuit, inputs: Array, targets: Array, out: NDArray[np.float64]) -> None:
    width, outlets = c.per_lane.shape[1], len(c.outlets)
    for first in range(0, len(inputs), width):
        circuit.take(c, inputs, first, 0)
        circuit.take(c, targets, first, INPUTS)
        outflow = full_like(given(c, 0), 0.0)
        for i in range(outlets):
            outflow += given(c, INPUTS + i) * ML_MIN
        scale = _scale_for(c, outflow, given(c, INPUTS + outlets))
        row(c.values, circuit.SCALE).value = scale
        circuit.set_up(c)
        for i in range(outlets):
            row(c.links, c.outlets[i]).flow = given(c, INPUTS + i) * ML_MIN
        circuit.solve(c, True)
        for i in range(outlets):
            row(c.values, i).value = circuit.outlet_resistance(c, i)
        row(c.values, outlets).value = scale
        for lane in range(min(width, len(inputs) - first)):
            for i in range(outlets + 1):
                out[first + lane, i] = c.per_lane[i, lane]
