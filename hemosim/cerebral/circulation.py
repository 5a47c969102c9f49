"""`solve`: from the 60 inputs to the mean flows and pressures of the closed loop."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hemosim import units
from hemosim.anatomy import Anatomy, as_drawn
from hemosim.cerebral import carotid_stenosis, variables
from hemosim.errors import InputError
from hemosim.formats import load_network
from hemosim.narrowings import narrowing_notes
from hemosim.network import Array, Network
from hemosim.schemes import DEFAULT_SCHEME, scheme_named
from hemosim.schemes.resolution import Resolution

# A scheme's usual steps a beat are verified for our own network only; with another heart rate they
# err tenfold. So an edited network gets at least this many.
EDITED_NETWORK_STEPS = 200
CHUNK = 512  # samples set up at once, which bounds the memory


@dataclass(frozen=True)
class Result:
    """`outputs` is (n, 45); `status` is (n,), a `Status` for each run; `beats` is what each took.

    Outputs are NaN where a run did not reach a periodic state.
    """

    outputs: Array
    status: NDArray[np.uint8]
    beats: NDArray[np.int64]


def closed_loop(network: Network | str | Path | None) -> Network:
    """The network, loaded if need be, once it is known to fit the 60 inputs."""
    network = network if isinstance(network, Network) else load_network(network)
    if network.loop is None:
        raise InputError(f"{network.source}: not a closed loop; only `simulate` takes openBF files")
    # Each raises if the network lacks a vessel or an outlet that it looks for.
    probes(network)
    circle_outlets(network)
    return network


def probes(network: Network) -> list[int]:
    """The vessels that the outputs are read in: the 22 arteries, then the arm."""
    return [network.index(name) for name in [*variables.ARTERIES, "arm"]]


def circle_outlets(network: Network) -> list[int]:
    """Where the six outlets of the circle of Willis are among the network's."""
    terminals = [network.names[outlet.vessel] for outlet in network.outlets]
    if missing := [name for name in variables.OUTLETS if name not in terminals]:
        raise InputError(f"{network.source}: the cerebral model needs an outlet on {missing[0]}")
    return [terminals.index(name) for name in variables.OUTLETS]


def anatomy_of(inputs: Array, network: Network) -> Anatomy:
    """The network at each sample's age, with the inputs laid over it."""
    anatomy = as_drawn(network, inputs[:, variables.AGE])
    arteries = probes(network)[:-1]
    circle = circle_outlets(network)
    anatomy.length[:, arteries] = inputs[:, variables.LENGTHS] * units.MM
    radius = inputs[:, variables.DIAMETERS] * (units.MM / 2)
    anatomy.radius_start[:, arteries] = anatomy.radius_end[:, arteries] = radius
    anatomy.outlet_resistance[:, circle] = inputs[:, variables.RESISTANCES]
    anatomy.outlet_scale[:] = inputs[:, [variables.SCALE]]
    anatomy.outlet_scale[:, circle] = 1.0  # their resistances are inputs of their own
    resistance, loss, inertance = carotid_stenosis.coefficients(inputs, network)
    return replace(
        anatomy,
        stenosed=tuple(network.index(name) for name in variables.CAROTIDS),
        stenosis_resistance=resistance,
        stenosis_loss=loss,
        stenosis_inertance=inertance,
    )


def notes_with_inputs(network: Network) -> list[str]:
    """What the author of an edited closed loop must know when the 60 inputs are laid over it."""
    notes = narrowing_notes(network, skipped=variables.ARTERIES)
    ours = _set_by_inputs(load_network())
    theirs = _set_by_inputs(network)
    if edited := [name for name in theirs if theirs[name] != ours[name]]:
        notes.append(f"The inputs replace what the network file says of {', '.join(edited)}.")
    return notes


def _set_by_inputs(network: Network) -> dict[str, object]:
    values: dict[str, object] = {}
    for name in variables.ARTERIES:
        vessel = network.vessels[network.index(name)]
        values[f"{name}'s length"] = vessel.length
        values[f"{name}'s diameter"] = vessel.radius_start, vessel.radius_end, vessel.radius_by_age
    for name, index in zip(variables.OUTLETS, circle_outlets(network), strict=True):
        values[f"{name}'s outlet resistance"] = network.outlets[index].resistance
    return values


def resolution_for_means(network: Network, scheme: str) -> Resolution:
    usual = scheme_named(scheme).for_means
    if network == load_network():
        return usual
    return replace(usual, steps=max(usual.steps, EDITED_NETWORK_STEPS))


def solve(
    inputs: variables.Inputs,
    network: Network | str | Path | None = None,
    scheme: str = DEFAULT_SCHEME,
    resolution: Resolution | None = None,
) -> Result:
    """Run each row of `inputs` to its periodic state, on one core and without the GIL."""
    solver = scheme_named(scheme).run
    inputs = variables.as_inputs(inputs)
    network = closed_loop(network)
    resolution = resolution or resolution_for_means(network, scheme)
    count = len(inputs)
    result = Result(
        outputs=np.empty((count, len(variables.OUTPUTS))),
        status=np.empty(count, np.uint8),
        beats=np.empty(count, np.int64),
    )
    for first in range(0, count, CHUNK):
        chunk = slice(first, first + CHUNK)
        anatomy = anatomy_of(inputs[chunk], network)
        run = solver(anatomy, probes(network), resolution)
        flow_ml_min = run.flow[:, :-1] / units.ML_MIN  # the arm's is no output
        outputs = np.hstack([flow_ml_min, run.pressure])
        periodic = run.change <= resolution.tolerance_mmhg
        result.outputs[chunk] = np.where(periodic[:, None], outputs, np.nan)
        result.status[chunk] = run.status(resolution.tolerance_mmhg)
        result.beats[chunk] = run.beats
    return result
