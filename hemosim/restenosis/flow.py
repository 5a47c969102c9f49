"""Steady flow through the lumen, and its wall shear stress, by lattice Boltzmann.

D2Q9 with the incompressible equilibrium of He and Luo (1997), the regularised collision of Latt and
Chopard (2006) and bounce-back walls. Populations are held less their value at rest, so float32 is
enough. The inlet has a parabola of fixed flux. The outlet's pressure follows its flux as a sound
wave's would, which lets the waves out: a fixed pressure would keep them ringing for long.
"""

from typing import Any, NamedTuple

import numpy as np

from hemosim.errors import Rejected
from hemosim.network import Array
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import RUN, Lanes, load, store, where
from hemosim.restenosis import lumen
from hemosim.restenosis.agents import HALF_HEIGHT, LENGTH, LUMEN

VISCOSITY_PA_S, DENSITY_KG_M3 = 4e-3, 1000.0
CX, CY = np.array([[0, 1, -1, 0, 0, 1, -1, 1, -1], [0, 0, 0, 1, -1, 1, -1, -1, 1]])
WEIGHTS = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
SOUND = 3**-0.5
THROAT_SPEED = 0.16  # the mean, in nodes a step; it sets the time step
# Steady means that no wall shear has changed by this share while blood crossed a third of the
# artery. A shear under FLOOR_PA is held to the same change as one of FLOOR_PA.
TOLERANCE, FLOOR_PA = 0.02, 1.0
MAX_CROSSINGS = 40
# A narrower throat is opened to this for the flow alone. Its shear is hundreds of times what stops
# a cell either way, and the jet behind it would need a far finer lattice.
NARROWEST_MM = 0.3
MARGIN = 2  # columns at each end: one for the boundary condition, one to read past it


class Lattice(NamedTuple):
    """Nodes are numbered column by column. Only the rows from `first` to `end` are worked on."""

    solid: Any
    first: Any
    end: Any
    inflow: Any
    outflow: Any
    rows: int
    relaxation: float


@inline
def _arrivals(f: Any, node: int, rows: int) -> tuple[Lanes, ...]:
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
def _moments(f: tuple[Lanes, ...]) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Density, velocity, and the xy and (xx - yy) / 2 parts of the momentum flux off equilibrium."""
    rising, falling, along, across = f[5] + f[6], f[7] + f[8], f[1] + f[2], f[3] + f[4]
    up, down = f[5] - f[6], f[7] - f[8]
    ux, uy = f[1] - f[2] + up + down, f[3] - f[4] + up - down
    shear, stretch = rising - falling - ux * uy, 0.5 * (along - across - ux * ux + uy * uy)
    return f[0] + along + across + rising + falling, ux, uy, shear, stretch


@inline
def _depart(out: Any, node: int, lattice: Lattice, f: Any, moments: Any) -> None:
    """Collide, or in the wall send each population back."""
    rho, ux, uy, shear, stretch = moments
    kept, size, wall = 1 - lattice.relaxation, out.shape[1], load(lattice.solid, node) > 0
    xy, stretch = ux * uy + kept * shear, 0.5 * (ux * ux - uy * uy) + kept * stretch
    mean = 0.5 * (ux * ux + uy * uy)
    straight, diagonal = rho * (1 / 9) + mean * (1 / 6), rho * (1 / 36) + mean * (1 / 6)
    store(out, node, where(wall, f[0], rho * (4 / 9) - mean * (4 / 3)))
    _store_pair(out, node + size, wall, f[1], f[2], straight + 0.5 * stretch, ux * (1 / 3))
    _store_pair(out, node + 3 * size, wall, f[3], f[4], straight - 0.5 * stretch, uy * (1 / 3))
    _store_pair(out, node + 5 * size, wall, f[5], f[6], diagonal + 0.25 * xy, (ux + uy) * (1 / 12))
    _store_pair(out, node + 7 * size, wall, f[7], f[8], diagonal - 0.25 * xy, (ux - uy) * (1 / 12))


@inline
def _store_pair(
    out: Any, place: int, wall: Lanes, forth: Lanes, back: Lanes, even: Lanes, odd: Lanes
) -> None:
    store(out, place, where(wall, back, even + odd))
    store(out, place + out.shape[1], where(wall, forth, even - odd))


@inline
def _step(f: Any, out: Any, lattice: Lattice) -> None:
    """The end columns copy what their condition leaves open from the column beside them."""
    rows, last, excess = lattice.rows, len(lattice.first) - MARGIN, 0.0
    for row in range(rows):
        excess += lattice.outflow[row] - lattice.inflow[row]
    pressure = excess / (SOUND * (lattice.end[last] - lattice.first[last]))
    for column in range(1, last + 1):
        for row in range(lattice.first[column], lattice.end[column], RUN):
            node = column * rows + row
            arrived = _arrivals(f, node, rows)
            inside = node + rows * ((column == 1) - (column == last))
            rho, ux, uy, shear, stretch = _moments(
                arrived if inside == node else _arrivals(f, inside, rows)
            )
            if column == 1:
                ux, uy = load(lattice.inflow, row), 0 * uy
            elif column == last:
                rho = 0 * rho + pressure
                store(lattice.outflow, row, where(load(lattice.solid, node) > 0, 0.0, ux))
            _depart(out, node, lattice, arrived, (rho, ux, uy, shear, stretch))


@Kernel
def _advance(populations: Any, lattice: Lattice, pairs: int) -> None:
    for step in range(2 * pairs):
        _step(populations[step % 2], populations[1 - step % 2], lattice)


class Flow:
    """Follows a lumen as it narrows, starting each solution from the last."""

    def __init__(self, velocity_m_s: float, nodes_per_mm: int) -> None:
        self.velocity_m_s, self.nodes_per_mm = velocity_m_s, nodes_per_mm
        self.columns = round(LENGTH * nodes_per_mm)
        self.axis = int(HALF_HEIGHT * nodes_per_mm) + 3  # rows below it
        self.rows = 2 * self.axis + RUN
        self.populations: Any = None
        self.advance: Any = None
        self.speed = 0.0  # `velocity_m_s` in nodes a step

    def _open_rows(self, outline: Array) -> tuple[Any, Any]:
        """For each column, the first row of blood and the first of the upper wall."""
        owner = (lumen.CENTRES / LENGTH * self.columns).astype(int)
        edges = [np.bincount(owner, wall) / np.bincount(owner) for wall in outline]
        opened = edges + np.maximum(NARROWEST_MM - np.sum(edges, axis=0), 0) / 2
        below, above = np.pad(np.rint(opened * self.nodes_per_mm), [(0,), (MARGIN,)], "edge")
        return (self.axis - below).astype(int), (self.axis + above).astype(int)

    def _lattice(self, low: Any, high: Any) -> Lattice:
        across = (np.arange(self.rows) + 0.5 - low[:, None]) / (high - low)[:, None]
        parabolas = np.maximum(across * (1 - across), 0)
        width, previous = LUMEN * self.nodes_per_mm, self.speed
        self.speed = THROAT_SPEED * min((high - low).min() / width, 1)
        ux = (parabolas * self.speed * width / parabolas.sum(axis=1, keepdims=True)).astype("f4")
        if self.populations is None:
            self.populations = np.array([np.outer(3 * WEIGHTS * CX, ux)] * 2, np.float32)
        else:
            self.populations *= self.speed / previous
        reynolds = self.velocity_m_s * 1e-3 * LUMEN * DENSITY_KG_M3 / VISCOSITY_PA_S
        return Lattice(
            solid=(parabolas == 0).astype(np.float32).ravel(),
            first=np.min([np.roll(low, shift) for shift in (-1, 0, 1)], axis=0) - 1,
            end=np.max([np.roll(high, shift) for shift in (-1, 0, 1)], axis=0) + 1,
            inflow=ux[0],
            outflow=ux[-1],
            rows=self.rows,
            relaxation=1 / (0.5 + 3 * self.speed * width / reynolds),
        )

    def _shear_pa(self, lattice: Lattice, low: Any, high: Any) -> Array:
        """From the viscous stress in the two nodes nearest each wall, extrapolated to it."""
        starts = np.arange(len(low)) * self.rows
        nodes = (starts + np.array([[low, high - 1], [low + 1, high - 2]]))[..., MARGIN:-MARGIN]
        sources = nodes - (CX * self.rows + CY)[:, None, None, None]
        arrived = self.populations[0][np.arange(9)[:, None, None, None], sources]
        xy, stretch = (1.5 * near - 0.5 * far for near, far in _moments(arrived)[3:])
        pascals = DENSITY_KG_M3 * (self.velocity_m_s / self.speed) ** 2
        return np.asarray(pascals * (1 - lattice.relaxation / 2) * np.hypot(xy, stretch))

    def wall_shear_pa(self, outline: Array) -> Array:
        """The size of the steady shear stress, for each wall and column of the lumen's outline."""
        low, high = self._open_rows(outline)
        lattice = self._lattice(low, high)
        shear = np.full((2, self.columns), np.inf)
        self.advance = self.advance or _advance.compiled_for(self.populations, lattice, 0)
        for _ in range(3 * MAX_CROSSINGS):
            self.advance(self.populations, lattice, int(self.columns / self.speed / 6))
            before, shear = shear, self._shear_pa(lattice, low, high)
            if not np.isfinite(shear).all():
                raise Rejected("flow_not_finite")
            if (abs(shear - before) < TOLERANCE * np.maximum(shear, FLOOR_PA)).all():
                centres = (np.arange(self.columns) + 0.5) * LENGTH / self.columns
                return np.array([np.interp(lumen.CENTRES, centres, wall) for wall in shear])
        raise Rejected("flow_not_steady")
