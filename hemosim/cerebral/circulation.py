"""`solve`: from the inputs to the mean flows and pressures of the closed loop."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from hemosim import units
from hemosim.anatomy import Anatomy, as_drawn
from hemosim.cerebral import carotid_stenosis, paths, variables
from hemosim.cerebral.paths import circle_outlets
from hemosim.errors import InputError
from hemosim.formats import load_network
from hemosim.io.named_rows import Rows
from hemosim.narrowings import narrowing_notes
from hemosim.network import Array, Network
from hemosim.problems.batch import BatchProblem
from hemosim.problems.outputs import Beat, Output, parse_output
from hemosim.problems.result import Result
from hemosim.schemes import DEFAULT_SCHEME, scheme_named
from hemosim.schemes.resolution import Resolution
from hemosim.schemes.solution import Probe

# A scheme's usual steps a beat are verified for our own network only; with another heart rate they
# err tenfold. So an edited network gets at least this many.
EDITED_NETWORK_STEPS = 200


def as_closed_loop(network: Network | str | Path | None) -> Network:
    """The network, loaded if need be, once it is known to fit the 60 inputs."""
    network = network if isinstance(network, Network) else load_network(network)
    if network.loop is None:
        raise InputError(f"{network.source}: not a closed loop; use `simulate`, or a problem file")
    # Each raises if the network lacks a vessel or an outlet that it looks for.
    _observed(network)
    circle_outlets(network)
    return network


def _observed(network: Network) -> list[int]:
    """The vessels that the outputs are read in: the 22 arteries, then the arm."""
    return [network.index(name) for name in [*variables.ARTERIES, "arm"]]


def anatomy_of(inputs: Array, network: Network) -> Anatomy:
    """The network at each sample's age, with the inputs laid over it, and any paths added."""
    if variables.has_paths(inputs):
        return paths.open_paths(_paper_anatomy(inputs, paths.add_paths(network)), inputs)
    return _paper_anatomy(inputs, network)


def _paper_anatomy(inputs: Array, network: Network) -> Anatomy:
    anatomy = as_drawn(network, inputs[:, variables.AGE])
    arteries = _observed(network)[:-1]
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


@dataclass(frozen=True)
class _BedFlow(Output):
    """The mean flow through an outlet, from its artery and from any links."""

    outlet: int

    def value(self, beat: Beat, points: int) -> Array:
        return beat.solution.outlet_flow[:, self.outlet] / units.ML_MIN


class CerebralProblem(BatchProblem):
    """The paper's model, with or without `paths`. Its rules for drawing inputs are in `designs`."""

    def __init__(self, network: Network, with_paths: bool = False) -> None:
        outputs = [parse_output(name, network) for name in variables.OUTPUTS]
        if with_paths:
            beds = paths.bed_outlets(paths.add_paths(network))
            anywhere = Probe(network.index("ba"))
            outputs += [
                _BedFlow(name, anywhere, "flow_ml_min", outlet)
                for name, outlet in zip(variables.BED_OUTPUTS, beds, strict=True)
            ]
        super().__init__(network, outputs, accept={})

    def as_rows(self, rows: Rows) -> Array:
        return variables.as_inputs(rows)

    def anatomy(self, rows: Array) -> Anatomy:
        return anatomy_of(rows, self.network)

    def resolution(self, scheme: str = DEFAULT_SCHEME) -> Resolution:
        return resolution_for_means(self.network, scheme)


@lru_cache(maxsize=4)
def problem_on(network: Network, with_paths: bool = False) -> CerebralProblem:
    return CerebralProblem(network, with_paths)


def solve(
    inputs: variables.Inputs,
    network: Network | str | Path | None = None,
    scheme: str = DEFAULT_SCHEME,
    resolution: Resolution | None = None,
) -> Result:
    """Run each row of `inputs` to its periodic state, on one core and without the GIL.

    Rows of 60 inputs give 45 outputs. With the 30 of `PATH_INPUTS` they give `BED_OUTPUTS` too.
    """
    network = as_closed_loop(network)
    rows = variables.as_inputs(inputs)
    return problem_on(network, variables.has_paths(rows)).solve(rows, scheme, resolution)
