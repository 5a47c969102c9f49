"""The Pulse Wave Database as a problem: `python examples/pulse_wave_database.py FOLDER`.

Charlton et al. (2019), doi:10.1152/ajpheart.00218.2019, made 4374 virtual adults with 116 arteries.
FOLDER has their tables network.csv, beds.csv, inflow_template.csv and subjects.csv. Our walls are
elastic, where theirs are viscoelastic. Arteries are named by their number in the database.
"""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hemosim

PA_PER_MMHG = 133.33
DENSITY = 1060.0  # kg/m3
K1_PA = 3e5  # E h / r = k1 exp(k2 r) + k3
K2_PER_M = -1350.0
OUTFLOW_MMHG = 33.2
REVERSE_ML = 0.73  # what flows back as the valve closes
PARAMETERS = [
    *("hr_bpm", "sv_ml", "lvet_ms", "pvr_pa_s_m3", "k3_g_s2_cm", "reference_mmhg"),
    *("diameter_scale", "length_scale", "compliance_scale"),
]
Columns = dict[str, np.ndarray]  # each is (subject, 1)


def network(segments: pd.DataFrame) -> hemosim.Network:
    """At 25 years. Each subject replaces the inflow, the outlets' values and k3."""
    outlet = {"resistance": 50, "compliance": 0.01, "pressure_mmhg": OUTFLOW_MMHG}
    arteries = [
        {
            "name": row.segment,
            "nodes": [row.node_in, row.node_out],
            "length_mm": 1e3 * row.length_m,
            "diameter_mm": [2e3 * row.radius_in_m, 2e3 * row.radius_out_m],
            "outlet": None if pd.isna(row.bed) else outlet,
        }
        for row in segments.itertuples()
    ]
    return hemosim.load_network(
        {
            "blood": {"density_kg_m3": DENSITY, "viscosity_pa_s": 0.0025},
            "wall": {"k1_pa": K1_PA, "k2_per_m": K2_PER_M, "k3_pa": 54e3},
            "inflow": {"1": {"flow_ml_min": 5000}},
            "arteries": arteries,
        }
    )


def scaled(segments: pd.DataFrame, size: str, scale: np.ndarray) -> np.ndarray:
    """The `length`, `radius_in` or `radius_out` [m], as (subject, segment)."""
    return segments[f"{size}_m"].to_numpy() * scale ** segments[f"scale_{size}"].to_numpy()


def windkessels(ends: pd.DataFrame, beds: pd.DataFrame, subject: Columns) -> Columns:
    """A bed's resistance and compliance are shared among its outlets by their areas."""
    radius = scaled(ends, "radius_out", subject["diameter_scale"])
    area = np.pi * radius**2
    share = area / (area @ (ends.bed.to_numpy()[:, None] == ends.bed.to_numpy()))
    eh_over_r = K1_PA * np.exp(K2_PER_M * radius) + subject["k3_g_s2_cm"] / 10
    wave_speed = np.sqrt(2 * eh_over_r / (3 * DENSITY))
    impedance = DENSITY * wave_speed / area / (1e6 * PA_PER_MMHG)
    bed = beds.loc[ends.bed]
    total = impedance + bed.resistance_mmhg_s_ml.to_numpy() / share
    total *= (1 / total).sum(axis=1, keepdims=True) * subject["pvr_pa_s_m3"] / (1e6 * PA_PER_MMHG)
    r1 = np.minimum(impedance, 0.99 * total)
    compliance = subject["compliance_scale"] * bed.compliance_ml_mmhg.to_numpy() * share
    return {"outlets.*.r1": r1, "outlets.*.r2": total - r1, "outlets.*.compliance": compliance}


def inflow(template: pd.DataFrame, subject: Columns, points: int = 1000) -> Columns:
    """The template's rise takes 79 ms, and its fall and reverse are stretched to the ejection time."""
    period_ms = np.floor(60e3 / subject["hr_bpm"]) + 1
    rise, fall, reverse = template.part.value_counts()[["rise", "fall", "reverse"]]
    samples = np.cumsum([0, rise - 1, 1, fall - 1, 1, reverse - 1, 1])
    flow = np.empty((len(period_ms), points))
    for row, lvet in enumerate(subject["lvet_ms"][:, 0]):
        times = [0, 79, 80, lvet, lvet + 1, lvet * 309 / 282, lvet * 309 / 282 + 1]
        place = np.interp(np.arange(points) / points * period_ms[row], times, samples)
        flow[row] = np.interp(place, template["sample"], template.flow_ml_s, right=0)
    forward = flow.clip(min=0)
    backward = flow.clip(max=0)
    volumes = (subject["sv_ml"] + REVERSE_ML) * forward / forward.sum(axis=1, keepdims=True)
    volumes -= REVERSE_ML * backward / backward.sum(axis=1, keepdims=True)
    return {
        "inflow_wave_ml_min": volumes * points * subject["hr_bpm"],
        "heart.rate_per_min": 60e3 / period_ms,
    }


def derive(tables: dict[str, pd.DataFrame], parameters: dict[str, np.ndarray]) -> Columns:
    subject = {name: values[:, None] for name, values in parameters.items()}
    segments = tables["network"]
    width = subject["diameter_scale"]
    return {
        "vessels.*.length_mm": 1e3 * scaled(segments, "length", subject["length_scale"]),
        "vessels.*.start_diameter_mm": 2e3 * scaled(segments, "radius_in", width),
        "vessels.*.end_diameter_mm": 2e3 * scaled(segments, "radius_out", width),
        "vessels.*.reference_pressure_mmhg": subject["reference_mmhg"],
        "vessels.*.wall_b_mmhg": 4 / 3 * subject["k3_g_s2_cm"] / 10 / PA_PER_MMHG,
        **windkessels(segments.dropna(subset="bed"), tables["beds"].set_index("bed"), subject),
        **inflow(tables["inflow_template"], subject),
    }


def problem(folder: Path, outputs: Sequence[str]) -> hemosim.Problem:
    names = ("network", "beds", "inflow_template", "subjects")
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in names}
    return hemosim.Problem(
        network(tables["network"]),
        parameters={name: {} for name in PARAMETERS},
        outputs=outputs,
        subjects=tables["subjects"],
        derive=partial(derive, tables),
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    database = problem(folder, ["1@0.systolic_mmhg", "1@0.diastolic_mmhg", "21@0.75.systolic_mmhg"])
    result = database.solve(database.subjects, threads=os.cpu_count() or 1)
    print(pd.DataFrame(dict(result)).groupby(pd.read_csv(folder / "subjects.csv").age).mean())
