"""Elementary functions that work on lanes."""

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes


@inline
def exponential(x: Lanes) -> Lanes:
    """exp(x) within 1e-7 for |x| < 6, from arithmetic alone: CPUs have no vector exp."""
    y = x * (1.0 / 32.0)
    y = y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(5):
        y = y * (2.0 + y)
    return 1.0 + y
