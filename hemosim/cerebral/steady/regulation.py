"""Beds that regulate, inside the steady circuit's Newton iteration.

Each bed follows `physics.regulation` between its limits, and is a plain resistor at them. The
scale of the body's resistances holds the arm's pressure, as the baroreflex would.
"""

from dataclasses import dataclass

import numpy as np

from hemosim import units
from hemosim.cerebral import variables
from hemosim.cerebral.steady import rest_of_body as body
from hemosim.cerebral.steady.circuit import (
    CEREBELLAR,
    RESISTANCE,
    TERRITORIES,
    Circuit,
    body_load,
    body_value,
    input_at,
    read_pack,
    set_bed_resistance,
)
from hemosim.cerebral.steady.coefficients import set_resistances, set_up
from hemosim.cerebral.steady.inversion import clip_load, scale_for
from hemosim.cerebral.steady.kernels import arm_pressure
from hemosim.cerebral.steady.links import ARTERIES
from hemosim.cerebral.steady.newton import linearise, move_heads, update_walls
from hemosim.cerebral.steady.pulse import find_pulse
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import Lanes, full_like, row, where
from hemosim.physics import regulation

BEDS = len(variables.BEDS)
INPUTS = len(variables.ALL_INPUTS)
BED_FLOW = variables.BED_FLOWS.start
# Where the fields of `Beds`, and the arm's pressure, follow the inputs in the circuit's `values`.
DEMAND, NORMAL, LEAST, MOST, SLACK = range(INPUTS, INPUTS + 5 * BEDS, BEDS)
PRESSURE = SLACK + 1
VALUES = PRESSURE + 1

# Chosen. The count is fixed so that the result is smooth; a test bounds what is left after it.
STEPS = 9
PULSE_STEPS = (2, 5)  # once flows are roughly known, and again once resistances are
LOAD_STEP = 0.05  # of the difference quotient for d pressure / d load


@dataclass(frozen=True)
class Beds:
    """How the 8 beds regulate. Arrays are (sample, bed); resistances are R1 + R2 [mmHg s/mL].

    demand       the flow at the `normal` resistance [mL/min]
    least, most  the limits of the resistance
    slack        s of `physics.regulation`
    """

    demand: Array
    normal: Array
    least: Array
    most: Array | float = np.inf
    slack: float = 0.0

    def __getitem__(self, samples: slice) -> "Beds":
        most = self.most[samples] if isinstance(self.most, np.ndarray) else self.most
        return Beds(
            self.demand[samples], self.normal[samples], self.least[samples], most, self.slack
        )

    def held_at(self, resistance: Array) -> "Beds":
        return Beds(self.demand, self.normal, least=resistance, most=resistance)


def laws(beds: Beds, pressure_mmhg: Array | float, samples: int) -> Array:
    """For each sample, the values from DEMAND on."""
    table = np.empty((samples, VALUES - DEMAND))
    by_bed = beds.demand * units.ML_MIN, beds.normal, beds.least, beds.most
    for first, values in zip(range(0, SLACK - DEMAND, BEDS), by_bed, strict=True):
        table[:, first : first + BEDS] = values
    table[:, SLACK - DEMAND] = beds.slack
    table[:, PRESSURE - DEMAND] = pressure_mmhg
    return table


@inline
def _within_limits(circuit: Circuit, bed: int, resistance: Lanes) -> Lanes:
    at_least = np.maximum(resistance, input_at(circuit, LEAST + bed))
    return np.minimum(at_least, input_at(circuit, MOST + bed))


@inline
def _start(circuit: Circuit) -> None:
    """At rest, with normal resistances, and the scale that suits the demand."""
    pressure = input_at(circuit, PRESSURE)
    outflow = full_like(pressure, 0.0)
    for bed in range(BEDS):
        normal = input_at(circuit, NORMAL + bed)
        set_bed_resistance(circuit, bed, _within_limits(circuit, bed, normal))
        outflow += input_at(circuit, DEMAND + bed)
    row(circuit.values, variables.SCALE).value = scale_for(circuit, outflow, pressure)
    set_up(circuit)


@inline
def _response(circuit: Circuit, bed: int) -> tuple[Lanes, Lanes]:
    """The resistance at the present head, and d log flow / d log drop there."""
    spec = circuit.link_table[circuit.layout.outlets[bed]]
    push = row(circuit.links, circuit.layout.outlets[bed]).push
    # The link holds a share of the resistance, so the whole would have this drop.
    drop = (row(circuit.nodes, spec.start).head + push) / spec.by_territory
    free, yielding = regulation.response(
        np.maximum(drop, 0.0),
        input_at(circuit, DEMAND + bed),
        input_at(circuit, NORMAL + bed),
        input_at(circuit, SLACK),
    )
    resistance = _within_limits(circuit, bed, free)
    return resistance, where(abs(resistance - free) > 0.0, 1.0, yielding)


@inline
def _hold_pressure(circuit: Circuit) -> None:
    """load <- load + (target - P_arm) / (dP / d load)."""
    load = body_load(circuit)
    rise = body_value(circuit, body.PRESSURE, load + LOAD_STEP)
    rise -= body_value(circuit, body.PRESSURE, load - LOAD_STEP)
    shortfall = input_at(circuit, PRESSURE) - arm_pressure(circuit)
    load = clip_load(load + shortfall * (2 * LOAD_STEP) / rise)
    row(circuit.values, variables.SCALE).value = load / (1.0 - load)


@inline
def _step(circuit: Circuit, step: int) -> None:
    """Newton's, in which a regulating bed yields less to pressure than its resistance would."""
    if step:
        for bed in range(BEDS):
            set_bed_resistance(circuit, bed, _response(circuit, bed)[0])
        if step > 1:
            _hold_pressure(circuit)
        set_resistances(circuit)
    if step in PULSE_STEPS:
        find_pulse(circuit)
    linearise(circuit, step == 0, False)
    if step:
        for bed in range(BEDS):
            row(circuit.links, circuit.layout.outlets[bed]).conductance *= _response(circuit, bed)[
                1
            ]
    move_heads(circuit)
    if step:
        update_walls(circuit)


@inline
def _write_inputs(circuit: Circuit, inputs: Array, first: int) -> None:
    """Those that regulation has set."""
    for lane in range(min(circuit.per_lane.shape[1], len(inputs) - first)):
        for i in range(RESISTANCE, RESISTANCE + TERRITORIES):
            inputs[first + lane, i] = circuit.per_lane[i, lane]
        for i in range(CEREBELLAR, CEREBELLAR + BEDS - TERRITORIES):
            inputs[first + lane, i] = circuit.per_lane[i, lane]
        inputs[first + lane, variables.SCALE] = circuit.per_lane[variables.SCALE, lane]


@inline
def _write_outputs(circuit: Circuit, outputs: Array, first: int) -> None:
    """They pass through `values`, in the place of the inputs."""
    row(circuit.values, variables.ARM).value = arm_pressure(circuit)
    for i in range(ARTERIES):
        artery = row(circuit.links, i)
        row(circuit.values, i).value = artery.flow * (1.0 / units.ML_MIN)
        row(circuit.values, ARTERIES + i).value = artery.mid_pressure
    for bed in range(BEDS):
        flow = row(circuit.links, circuit.layout.outlets[bed]).flow
        row(circuit.values, BED_FLOW + bed).value = flow * (1.0 / units.ML_MIN)
    for lane in range(min(circuit.per_lane.shape[1], len(outputs) - first)):
        for i in range(outputs.shape[1]):
            outputs[first + lane, i] = circuit.per_lane[i, lane]


@Kernel
def regulate(circuit: Circuit, inputs: Array, laws: Array, outputs: Array) -> None:
    """Set the beds' resistances and the scale in `inputs`, and fill `outputs`."""
    for first in range(0, len(inputs), circuit.per_lane.shape[1]):
        read_pack(circuit, inputs, first, 0)
        read_pack(circuit, laws, first, INPUTS)
        _start(circuit)
        for step in range(STEPS):
            _step(circuit, step)
        for bed in range(BEDS):
            set_bed_resistance(circuit, bed, _response(circuit, bed)[0])
        _write_inputs(circuit, inputs, first)
        _write_outputs(circuit, outputs, first)
