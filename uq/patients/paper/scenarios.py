"""What if: other operations, other pressures, and unseen arteries that are or are not there."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array
from uq.patients import risk
from uq.patients.options import WhatIfOptions
from uq.patients.paper import calibration
from uq.patients.paper.calibration import Calibration
from uq.patients.paper.operation import Operation, increase_percent
from uq.patients.patient import least_present_mm
from uq.patients.result import Scenario, UnseenArtery, UnseenScenario
from uq.patients.surgery import mca, reopened, widened_to


class _Increase(NamedTuple):
    """At one middle cerebral artery, for each draw."""

    percent: NDArray[np.floating]
    matched: NDArray[np.bool_]


def what_if(
    operation: Operation, values: Array, scrambled: bool, options: WhatIfOptions
) -> dict[str, Scenario]:
    """Every scenario takes the same draws, so that their differences are not sampling noise."""
    chunks = operation.in_chunks(
        lambda chunk: _variants(operation, values[chunk], options), len(values)
    )
    scenarios = {}
    for name in chunks[0]:
        percent = np.concatenate([chunk[name].percent for chunk in chunks])
        matched = np.concatenate([chunk[name].matched for chunk in chunks])
        scenarios[name] = _scenario(_Increase(percent, matched), scrambled)
    return scenarios


def unseen(operation: Operation, values: Array, scrambled: bool) -> dict[str, UnseenArtery]:
    """For each unseen artery, the risk if it is absent and if it is present."""

    def with_diameter(name: str, low: float, high: float) -> UnseenScenario:
        outcomes = operation.outcomes(operation.uncertainty.narrowed(values, name, low, high))
        increase = _Increase(outcomes.increase[:, mca(operation.side)], outcomes.matched)
        return UnseenScenario(**vars(_scenario(increase, scrambled)), diameter_mm=[low, high])

    arteries = {}
    for diameter in operation.uncertainty.drawn:
        if diameter.source == "unseen":
            artery = diameter.name.removesuffix(".diameter_mm")
            least_present = least_present_mm(artery, diameter.high)
            arteries[artery] = UnseenArtery(
                absent=with_diameter(diameter.name, diameter.low, diameter.low),
                present=with_diameter(diameter.name, least_present, diameter.high),
            )
    return arteries


def _scenario(increase: _Increase, scrambled: bool) -> Scenario:
    return risk.scenario(increase.percent, increase.matched, scrambled)


def _increase(before: Calibration, targets: Array, after: Array, side: str) -> _Increase:
    percent = increase_percent(before, targets, after)[:, mca(side)]
    return _Increase(percent, before.matched & np.isfinite(after[:, 0]))


def _variants(operation: Operation, values: Array, options: WhatIfOptions) -> dict[str, _Increase]:
    """By the scenario's name, which is its key in result.json."""
    model = operation.model
    side = operation.side
    before, targets = operation.calibrated(values)
    operated = reopened(before.inputs, side)

    outputs = {}
    outputs["As planned"], _ = model.predict(operated)
    for percent in options.residual_percent:
        widened = widened_to(before.inputs, side, percent, operation.uncertainty.viscosity)
        outputs[f"A residual stenosis of {percent:g} %"], _ = model.predict(widened)
    for change in options.pressure_change_mmhg:
        pressure = targets[before.matched, calibration.BODY] + change
        after = np.full_like(before.outputs, np.nan)
        after[before.matched] = calibration.at_pressure(model, operated[before.matched], pressure)
        outputs[f"Mean pressure {change:+g} mmHg after surgery"] = after
    variants = {name: _increase(before, targets, after, side) for name, after in outputs.items()}
    return variants | _other_side_first(operation, before, targets)


def _other_side_first(
    operation: Operation, before: Calibration, targets: Array
) -> dict[str, _Increase]:
    """Two operations in turn, where the other carotid has a stenosis that can be reopened."""
    model = operation.model
    side = operation.side
    patient = operation.uncertainty.patient
    other_side = patient.other_side
    lesion = patient.stenoses.get(other_side)
    if lesion is None or lesion.occluded:
        return {}

    inputs = reopened(before.inputs, other_side)
    after_first, _ = model.predict(inputs)
    first = _increase(before, targets, after_first, other_side)

    # By the second operation, autoregulation has brought the flows back to what they were.
    between = calibration.calibrate(model, inputs, targets, operation.floor)
    between = replace(between, matched=between.matched & before.matched)
    after_second, _ = model.predict(reopened(between.inputs, side))
    second = _increase(between, targets, after_second, side)
    return {
        f"The {other_side} side first: its own MCA": first,
        f"The {other_side} side first: the {side} MCA at the second operation": second,
    }
