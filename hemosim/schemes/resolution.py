"""How finely a scheme works: its steps, cells, precision and test of periodicity."""

from dataclasses import dataclass
from typing import Literal

from hemosim.errors import InputError

# Puts volumes on the scale of `tolerance_mmhg`: roughly how far a millilitre that has yet to settle
# moves the arterial pressure.
MMHG_PER_ML = 0.1


@dataclass(frozen=True)
class Resolution:
    """For example `Resolution(steps=500, cell_ms=5)`.

    steps           time steps in a beat; Lax-Wendroff takes more where stability demands it
    cell_ms         the longest that a pulse wave may take to cross one cell
    tolerance_mmhg  the change over one beat below which the state counts as periodic
    precision       single runs twice as many samples at once, and cannot settle much below 0.001 mmHg
    max_beats       a run that is not periodic by then has failed
    follow_taper    a steep taper gets shorter cells, in proportion to `cell_ms`
    even_cells      every vessel has a grid point at its middle
    warm_up         the implicit scheme first settles in a few long steps, and so needs only about two
                    beats of `steps`
    """

    steps: int
    cell_ms: float
    tolerance_mmhg: float = 0.001
    precision: Literal["single", "double"] = "double"
    max_beats: int = 80
    follow_taper: bool = True
    even_cells: bool = False
    warm_up: bool = False

    def __post_init__(self) -> None:
        if self.precision not in ("single", "double"):
            raise InputError(f"precision: {self.precision!r} is not one of single, double")
        for name in ("steps", "cell_ms", "max_beats"):
            value = getattr(self, name)
            if not value > 0:  # refuses NaN too
                raise InputError(f"{name}: must be above 0, not {value}")
        if not self.tolerance_mmhg >= 0:
            raise InputError(f"tolerance_mmhg: must be at least 0, not {self.tolerance_mmhg}")
