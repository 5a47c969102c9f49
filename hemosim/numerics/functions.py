"""Elementary functions that work on lanes."""

from hemosim.numerics.jit import inline
from hemosim.numerics.lanes import Lanes


@inline
def exponential(x: Lanes) -> Lanes:
    """exp(x) within 1e-7 for |x| < 6, from arithmetic alone: CPUs have no vector exp."""
    # exp(x) = exp(x/32)^32, and Taylor's series to sixth order is enough for so small an argument.
    y = x * (1.0 / 32.0)
    excess = y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    # Squaring 1 + e as e (2 + e) keeps the digits of a small e.
    for _ in range(5):
        excess = excess * (2.0 + excess)
    return 1.0 + excess
