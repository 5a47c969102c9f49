"""Cases with an independent answer. The tests and the verification page both use them."""

import math
from pathlib import Path

import numpy as np

import hemosim
from hemosim import units
from hemosim.network import Array, Inflow, Inlet, Network, Outlet, Vessel, Wall
from hemosim.restenosis import flow, lumen
from hemosim.waveforms import Waveforms
from tests.support.environment import SHARED

PUBLISHED = SHARED / "benchmarks"
# The network, its references, and the targets for the RMS error of pressure and flow in %.
CASES = {
    "carotid": ("cca/cca_paper.yaml", ["ref_3D.csv"], 0.4, 0.4),
    "thoracic aorta": ("uta/uta_paper.yaml", ["ref_3D.csv"], 1.35, 2.6),
    "bifurcation": ("ibif/ibif_paper.yaml", ["ref_3D.csv"], 0.5, 1.0),
    "in vitro": ("invitro_model/invitro_model_paper.yaml", ["ref_invitro.csv"], 2.0, 13.0),
    "ADAN56": ("adan56/adan56_paper.yaml", ["ref_DCG_P.csv", "ref_DCG_Q.csv"], 0.5, 1.0),
}
DENSITY = 1050 * units.KG_M3


def against(run: Waveforms, references: list[Path]) -> tuple[list[Array], list[Array]]:
    """By site: errors of pressure relative to each value, and of flow relative to the site's peak."""
    pressures, flows = [], []
    for path in references:
        table = np.loadtxt(path, delimiter=",", skiprows=1).T
        for heading, published in zip(
            path.read_text().splitlines()[0].split(",")[1:], table[1:], strict=True
        ):
            vessel = run.vessels.index(heading.split(":")[0])
            if ":P" in heading:
                pressures.append(
                    np.interp(table[0], run.time_s, run.pressure_mmhg[:, vessel])
                    / (1e3 * units.PA)
                    / published
                    - 1
                )
            else:
                ours = np.interp(table[0], run.time_s, run.flow_ml_min[:, vessel]) * units.ML_MIN
                flows.append((ours - published) / np.abs(published).max())
    return pressures, flows


def published_errors(case: str, scheme: str) -> tuple[list[Array], list[Array]]:
    path = PUBLISHED / CASES[case][0]
    return against(
        hemosim.simulate(path, scheme=scheme), [path.parent / name for name in CASES[case][1]]
    )


def median_rms_percent(errors: list[Array]) -> float:
    return float(100 * np.median([np.sqrt(np.mean(error**2)) for error in errors]))


def tube(
    time: Array,
    flow: Array,
    length: float = 100.0,
    speed: float = 500.0,
    radii: tuple[float, float] = (1.0, 1.0),
    friction: float = 0.0,
    outlet: Outlet | None = None,
    beats: int = 100,
) -> Network:
    """One vessel with a prescribed inflow, in cm, mL, s and mmHg; by default it ends without reflection."""
    vessel = Vessel("tube", 1, 2, length, *radii, Wall(b=2 * DENSITY * speed**2), 0.0, 8.0)
    viscosity = friction / (8 * math.pi)
    inlet = Inlet(1, tuple((time / time[-1]).tolist()), tuple(flow.tolist()))
    inflow = Inflow((inlet,), beats, 0.0)
    outlets = (outlet or Outlet(0, 2, reflection=0.0),)
    return Network((vessel,), outlets, DENSITY, viscosity, float(time[-1]), True, inflow=inflow)


def pulse(time: Array, centre: float = 0.1, width: float = 0.02) -> Array:
    return np.exp(-(((time - centre) / width) ** 2))


def pulse_errors(scheme: str, levels: list[tuple[int, int]]) -> Array:
    """RMS error of a tiny pulse at mid-tube against linear theory, for each (steps, cells)."""
    time, height = np.linspace(0, 0.5, 50_001), 1e-4
    network = tube(time, height * pulse(time, 0.15, 0.04), beats=1)
    errors = []
    for steps, cells in levels:
        run = hemosim.simulate(
            network, scheme=scheme, steps=steps, cell_ms=200 / cells * (1 + 1e-9)
        )
        ours = run.pressure_mmhg[:, 0] / (height * DENSITY * 500 / math.pi)
        errors.append(np.sqrt(np.mean((ours - pulse(run.time_s, 0.25, 0.04)) ** 2)))
    return np.array(errors)


def tapered_differences(scheme: str, levels: list[tuple[int, int]]) -> Array:
    """RMS change of pressure between successive (steps, cells), for a large wave in a tapered,
    viscous tube that ends in a Windkessel."""
    time = np.linspace(0, 0.5, 50_001)
    windkessel = Outlet(0, 2, resistance=2.0, proximal_share=0.2, compliance=0.2)
    network = tube(
        time, 60 * pulse(time, 0.2, 0.05), 40.0, 500.0, (1.0, 0.6), 2e-3, windkessel, beats=1
    )
    traces = []
    for steps, cells in levels:
        run = hemosim.simulate(network, scheme=scheme, steps=steps, cell_ms=80 / cells * (1 + 1e-9))
        traces.append(run.pressure_mmhg[:: steps // levels[0][0], 0])
    return np.sqrt(np.mean(np.diff(traces, axis=0) ** 2, axis=1))


def orders(errors: Array) -> Array:
    return np.log2(errors[:-1] / errors[1:])


# Each study halves the time step, the cell or both. Lax-Wendroff's step is tied to its cell.
STUDIES = {
    "implicit, time": ("implicit", pulse_errors, [(n, 2000) for n in (250, 500, 1000, 2000)]),
    "implicit, space": ("implicit", tapered_differences, [(8000, n) for n in (16, 32, 64, 128)]),
    "implicit, both": ("implicit", tapered_differences, [(25 * n, n) for n in (16, 32, 64, 128)]),
    "lax_wendroff, linear": (
        "lax_wendroff",
        pulse_errors,
        [(5 * n, n) for n in (100, 200, 400, 800)],
    ),
    "lax_wendroff, both": (
        "lax_wendroff",
        tapered_differences,
        [(25 * n, n) for n in (32, 64, 128, 256)],
    ),
}


def poiseuille_error(velocity_m_s: float, width_mm: float, nodes_per_mm: int) -> float:
    """The largest relative error of the wall shear, 6 mu Q / H^2, along a straight channel."""
    outline = np.full((2, lumen.COLUMNS), width_mm / 2)
    exact = 6 * flow.VISCOSITY_PA_S * velocity_m_s * 1e-3 / (1e-3 * width_mm) ** 2
    return float(
        abs(flow.Flow(velocity_m_s, nodes_per_mm).wall_shear_pa(outline) / exact - 1).max()
    )
