"""An exact solution of the drug's diffusion, for the tests and the benchmark."""

import numpy as np

from hemosim.restenosis import drug


def diffusion_error(rows: int) -> float:
    """The worst error in a slab 1 thick and 5 long, whose ends are closed.

    It is held at 0 below and at 1 + cos(k x) / 2 above, with k = pi / 5. Then, with s = k sqrt(10),
    c = y + cos(k x) sinh(s y) / (2 sinh(s)) solves 10 c_xx + c_yy = 0.
    """
    x = (np.arange(5 * rows) + 0.5) / rows
    y = (np.arange(rows)[:, None] + 0.5) / rows
    wave = np.cos(np.pi / 5 * x) / 2
    s = np.pi / 5 * np.sqrt(10)
    exact = y + wave * np.sinh(s * y) / np.sinh(s)
    held = np.vstack([np.zeros_like(x), np.full_like(exact, np.nan), 1 + wave])
    return float(abs(drug.steady_concentration(held)[1:-1] - exact).max())
