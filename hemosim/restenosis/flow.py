"""Steady flow through the lumen, and its wall shear stress, by lattice Boltzmann.

D2Q9 with the incompressible equilibrium of He and Luo (1997), the regularised collision of Latt and
Chopard (2006) and bounce-back walls. In units of nodes and steps,

    f_i(x + c_i, t + 1) = w_i (rho + 3 c_i . u + 9/2 (c_i c_i - I/3) : P)
    P = u u + (1 - omega) N,    nu = (1 / omega - 1/2) / 3

f_i    the population that moves with velocity c_i, and has the weight w_i
rho    the sum of f_i, which is three times the pressure
u      the sum of f_i c_i
N      the traceless part of the sum of f_i c_i c_i, less u u: the flux off equilibrium
omega  the rate of relaxation, for the kinematic viscosity nu

Populations are held less their value at rest, so float32 is enough. The inlet has a parabola of
fixed flux. The outlet's pressure follows its flux as a sound wave's would, which lets the waves
out: a fixed pressure would keep them ringing for long.

He and Luo: doi:10.1023/B:JOSS.0000015179.12689.e4
Latt and Chopard: doi:10.1016/j.matcom.2006.05.017
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import Rejected
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import LOAD_WIDTH, Lanes, load, store, where
from hemosim.restenosis import lumen
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, LUMEN

# Blood as in Nikishova et al. (2018).
VISCOSITY_PA_S = 4e-3
DENSITY_KG_M3 = 1000.0

# The D2Q9 lattice. After the one at rest, the velocities come in opposite pairs.
CX = np.array([0, 1, -1, 0, 0, 1, -1, 1, -1])
CY = np.array([0, 0, 0, 1, -1, 1, -1, -1, 1])
WEIGHTS = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
SOUND_SPEED = 3**-0.5

# The rest are numerical, and chosen; docs/restenosis.md has the checks.
THROAT_SPEED = 0.16  # the mean, in nodes a step; it sets the time step
# Steady means that no wall shear has changed by this share while blood crossed a third of the
# artery. A shear under FLOOR_PA is held to the same change as one of FLOOR_PA.
TOLERANCE = 0.02
FLOOR_PA = 1.0
MAX_CROSSINGS = 40
# A narrower throat is opened to this for the flow alone. Its shear is many times what stops
# a cell either way, and the jet behind it would need a far finer lattice.
NARROWEST_MM = 0.3
MARGIN = 2  # columns at each end: one for the boundary condition, one to read past it

Field = NDArray[np.float32]
Rows = NDArray[np.int64]  # one for each column
Populations = tuple[Lanes, ...]  # the nine, for a run of nodes up a column
Moments = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]


class Lattice(NamedTuple):
    """Nodes are numbered column by column. Only the rows from `first` to `end` are worked on."""

    solid: Field  # 1 at the nodes of a wall
    first: Rows
    end: Rows
    inflow: Field  # ux in each row of the inlet
    outflow: Field  # and of the outlet, at the last step
    rows: int
    relaxation: float  # omega


@inline
def _arrivals(f: Field, node: int, rows: int) -> Populations:
    """Streaming: f_i(x - c_i), from `f` as (population, node)."""
    size = f.shape[1]
    return (
        load(f, node),
        load(f, size + node - rows),
        load(f, 2 * size + node + rows),
        load(f, 3 * size + node - 1),
        load(f, 4 * size + node + 1),
        load(f, 5 * size + node - rows - 1),
        load(f, 6 * size + node + rows + 1),
        load(f, 7 * size + node - rows + 1),
        load(f, 8 * size + node + rows - 1),
    )


@inline
def _moments(f: Populations) -> Moments:
    """rho, ux, uy, and the two parts of N: shear = Nxy and stretch = (Nxx - Nyy) / 2."""
    # The sums of opposite pairs, and the differences of the two diagonal ones.
    rising = f[5] + f[6]
    falling = f[7] + f[8]
    along = f[1] + f[2]
    across = f[3] + f[4]
    net_rising = f[5] - f[6]
    net_falling = f[7] - f[8]

    ux = f[1] - f[2] + net_rising + net_falling
    uy = f[3] - f[4] + net_rising - net_falling
    shear = rising - falling - ux * uy
    stretch = 0.5 * (along - across - ux * ux + uy * uy)
    rho = f[0] + along + across + rising + falling
    return rho, ux, uy, shear, stretch


@inline
def _collide(out: Field, node: int, lattice: Lattice, f: Populations, moments: Moments) -> None:
    """Write the populations that leave a node: the module's equation, or in a wall `f` sent back."""
    rho, ux, uy, shear, stretch = moments
    kept = 1 - lattice.relaxation
    size = out.shape[1]
    wall = load(lattice.solid, node) > 0
    # Pxy, (Pxx - Pyy) / 2 and (Pxx + Pyy) / 2.
    p_xy = ux * uy + kept * shear
    p_stretch = 0.5 * (ux * ux - uy * uy) + kept * stretch
    p_mean = 0.5 * (ux * ux + uy * uy)
    straight = rho * (1 / 9) + p_mean * (1 / 6)
    diagonal = rho * (1 / 36) + p_mean * (1 / 6)

    resting = rho * (4 / 9) - p_mean * (4 / 3)
    store(out, node, where(wall, f[0], resting))
    along = straight + 0.5 * p_stretch
    _store_pair(out, node + size, wall, f[1], f[2], along, ux * (1 / 3))
    across = straight - 0.5 * p_stretch
    _store_pair(out, node + 3 * size, wall, f[3], f[4], across, uy * (1 / 3))
    rising = diagonal + 0.25 * p_xy
    _store_pair(out, node + 5 * size, wall, f[5], f[6], rising, (ux + uy) * (1 / 12))
    falling = diagonal - 0.25 * p_xy
    _store_pair(out, node + 7 * size, wall, f[7], f[8], falling, (ux - uy) * (1 / 12))


@inline
def _store_pair(
    out: Field, index: int, wall: Lanes, forth: Lanes, back: Lanes, even: Lanes, odd: Lanes
) -> None:
    """Opposite populations share the terms that are even in c_i. A wall swaps those that arrived."""
    store(out, index, where(wall, back, even + odd))
    store(out, index + out.shape[1], where(wall, forth, even - odd))


@inline
def _step(f: Field, out: Field, lattice: Lattice) -> None:
    """Stream and collide. The end columns copy what their condition leaves open from the next."""
    rows = lattice.rows
    outlet = len(lattice.first) - MARGIN
    excess_flux = 0.0
    for row in range(rows):
        excess_flux += lattice.outflow[row] - lattice.inflow[row]
    # A plane sound wave that leaves has rho = u / c.
    outlet_rows = lattice.end[outlet] - lattice.first[outlet]
    outlet_rho = excess_flux / (SOUND_SPEED * outlet_rows)

    for column in range(1, outlet + 1):
        for row in range(lattice.first[column], lattice.end[column], LOAD_WIDTH):
            node = column * rows + row
            arrived = _arrivals(f, node, rows)
            inwards = (column == 1) - (column == outlet)
            inside = node + rows * inwards
            rho, ux, uy, shear, stretch = _moments(
                arrived if inside == node else _arrivals(f, inside, rows)
            )
            # Multiplying by 0 keeps the type of lanes.
            if column == 1:
                ux = load(lattice.inflow, row)
                uy = 0 * uy
            elif column == outlet:
                rho = 0 * rho + outlet_rho
                wall = load(lattice.solid, node) > 0
                store(lattice.outflow, row, where(wall, 0.0, ux))
            _collide(out, node, lattice, arrived, (rho, ux, uy, shear, stretch))


@Kernel
def _advance(populations: Field, lattice: Lattice, pairs: int) -> None:
    """Pairs of steps to and fro between two copies, so that the result is in `populations[0]`."""
    for step in range(2 * pairs):
        _step(populations[step % 2], populations[1 - step % 2], lattice)


class Flow:
    """Follows a lumen as it narrows, starting each solution from the last."""

    def __init__(self, velocity_m_s: float, nodes_per_mm: int) -> None:
        self.velocity_m_s = velocity_m_s
        self.nodes_per_mm = nodes_per_mm
        self.columns = round(LENGTH * nodes_per_mm)
        self.axis = int(HALF_HEIGHT * nodes_per_mm) + 3  # rows below it, with room for the wall
        self.rows = 2 * self.axis + LOAD_WIDTH  # the last run of lanes may reach past the wall
        self.populations: Field = np.empty(0, np.float32)  # (copy, population, node)
        self.advance: Callable[[Field, Lattice, int], None] | None = None
        self.speed = 0.0  # `velocity_m_s` in nodes a step

    def wall_shear_pa(self, outline: Array) -> Array:
        """The size of the steady shear stress, for each wall and column of the lumen's outline."""
        low, high = self._open_rows(outline)
        lattice = self._lattice(low, high)
        advance = self.advance or _advance.compiled_for(self.populations, lattice, 0)
        self.advance = advance
        pairs = int(self.columns / self.speed / 6)  # of steps, for a third of a crossing
        previous = np.full((2, self.columns), np.inf)
        for _ in range(3 * MAX_CROSSINGS):
            advance(self.populations, lattice, pairs)
            shear = self._shear_pa(lattice, low, high)
            if not np.isfinite(shear).all():
                raise Rejected("flow_not_finite")
            allowed = TOLERANCE * np.maximum(shear, FLOOR_PA)
            if (abs(shear - previous) < allowed).all():
                centres = (np.arange(self.columns) + 0.5) * LENGTH / self.columns
                return np.array([np.interp(lumen.CENTRES, centres, wall) for wall in shear])
            previous = shear
        raise Rejected("flow_not_steady")

    def _open_rows(self, outline: Array) -> tuple[Rows, Rows]:
        """For each column, the first row of blood and the first of the upper wall."""
        # The outline's columns are finer, so each of ours takes the mean of several.
        column = (lumen.CENTRES / LENGTH * self.columns).astype(int)
        edges = [np.bincount(column, wall) / np.bincount(column) for wall in outline]
        widening = np.maximum(NARROWEST_MM - np.sum(edges, axis=0), 0)
        from_axis = np.rint((edges + widening / 2) * self.nodes_per_mm)
        below, above = np.pad(from_axis, [(0,), (MARGIN,)], "edge")
        low = (self.axis - below).astype(int)
        high = (self.axis + above).astype(int)
        return low, high

    def _lattice(self, low: Rows, high: Rows) -> Lattice:
        """Also sets the time step for this throat, and starts or rescales the populations to it."""
        widths = high - low
        healthy_width = LUMEN * self.nodes_per_mm
        previous_speed = self.speed
        self.speed = THROAT_SPEED * min(widths.min() / healthy_width, 1)

        # Poiseuille's profile, with the same flux in every column.
        across = (np.arange(self.rows) + 0.5 - low[:, None]) / widths[:, None]
        parabolas = np.maximum(across * (1 - across), 0)
        sums = parabolas.sum(axis=1, keepdims=True)
        ux = (parabolas * self.speed * healthy_width / sums).astype(np.float32)
        if self.populations.size:
            self.populations *= self.speed / previous_speed
        else:
            start = np.outer(3 * WEIGHTS * CX, ux)  # the equilibrium, to first order in u
            self.populations = np.array([start, start], np.float32)

        reynolds = self.velocity_m_s * 1e-3 * LUMEN * DENSITY_KG_M3 / VISCOSITY_PA_S
        # Every wall node that touches blood, diagonally too, has populations to send back.
        shifts = (-1, 0, 1)
        return Lattice(
            solid=(parabolas == 0).astype(np.float32).ravel(),
            first=np.min([np.roll(low, shift) for shift in shifts], axis=0) - 1,
            end=np.max([np.roll(high, shift) for shift in shifts], axis=0) + 1,
            inflow=ux[0],
            outflow=ux[-1],
            rows=self.rows,
            relaxation=1 / (0.5 + 3 * self.speed * healthy_width / reynolds),
        )

    def _shear_pa(self, lattice: Lattice, low: Rows, high: Rows) -> Array:
        """The greatest viscous shear, (1 - omega / 2) sqrt(shear^2 + stretch^2), at each wall.

        It is extrapolated from the two nearest nodes, which are 1/2 and 3/2 from the wall.
        """
        rows = np.array([[low, high - 1], [low + 1, high - 2]])  # (near or far, wall, column)
        nodes = np.arange(len(low)) * self.rows + rows
        nodes = nodes[..., MARGIN:-MARGIN]
        direction = np.arange(9)[:, None, None, None]
        upstream = nodes - (CX * self.rows + CY)[direction]
        arrived = self.populations[0][direction, upstream]
        shear, stretch = (1.5 * near - 0.5 * far for near, far in _moments(arrived)[3:])
        pascals = DENSITY_KG_M3 * (self.velocity_m_s / self.speed) ** 2  # in a unit of stress
        return np.asarray(pascals * (1 - lattice.relaxation / 2) * np.hypot(shear, stretch))
