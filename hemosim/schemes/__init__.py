"""The registry of schemes, with every setting that depends on which one is used.

Importing this loads no solver.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from hemosim.errors import InputError
from hemosim.schemes.resolution import Resolution

if TYPE_CHECKING:
    from hemosim.anatomy import Anatomy
    from hemosim.schemes.solution import Probe, Solution


@dataclass(frozen=True)
class Scheme:
    """`name` is that of its package, whose module `assembly` has a function `run`.

    for_means      verified for the mean flows and pressures of our closed loop
    for_pilot      where the search for a problem's resolution starts
    for_waveforms  where `simulate` starts, for a beat of one second
    block_size     samples in one task of a campaign: about a second's work, or the fewest that fill
                   the lanes twice
    pilot_size     samples that a dry run times
    """

    name: str
    for_means: Resolution
    for_pilot: Resolution
    for_waveforms: Resolution
    block_size: int
    pilot_size: int

    def run(
        self,
        anatomy: "Anatomy",
        probes: Sequence["Probe"],
        resolution: Resolution,
        keep_traces: bool = False,
    ) -> "Solution":
        """Run every sample to its periodic state. Traces are those of its last beat."""
        anatomy, probes = import_module(f"{__name__}.splitting").at_stenoses(anatomy, probes)
        assembly = import_module(f"{__name__}.{self.name}.assembly")
        solution: Solution = assembly.run(anatomy, probes, resolution, keep_traces)
        return solution


# The resolutions are our choice. docs/verification.md has the errors that they leave.
IMPLICIT = Scheme(
    "implicit",
    for_means=Resolution(
        steps=64, cell_ms=15.0, tolerance_mmhg=0.003, precision="single", follow_taper=False
    ),
    for_pilot=Resolution(
        steps=48, cell_ms=16.0, tolerance_mmhg=0.003, precision="single", warm_up=True
    ),
    for_waveforms=Resolution(steps=700, cell_ms=4.0, tolerance_mmhg=0.002, even_cells=True),
    block_size=2048,
    pilot_size=512,
)
LAX_WENDROFF = Scheme(
    "lax_wendroff",
    for_means=Resolution(steps=5000, cell_ms=1.5, tolerance_mmhg=0.001, follow_taper=False),
    for_pilot=Resolution(steps=200, cell_ms=4.0, tolerance_mmhg=0.002),
    for_waveforms=Resolution(steps=1000, cell_ms=1.0, tolerance_mmhg=0.002),
    block_size=16,
    pilot_size=8,
)
SCHEMES = {scheme.name: scheme for scheme in (IMPLICIT, LAX_WENDROFF)}
DEFAULT_SCHEME = IMPLICIT.name


def scheme_named(name: str) -> Scheme:
    if name not in SCHEMES:
        raise InputError(f"scheme: {name} is not one of {', '.join(SCHEMES)}")
    return SCHEMES[name]
