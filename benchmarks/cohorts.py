"""Made-up but ordinary patients: sizes spread about the typical ones, common variants, severe stenoses."""

from pathlib import Path

import numpy as np

from hemosim import layout
from hemosim.tables import write_table
from uq.uncertainty import TOTAL_BY_AGE


def write_cohort(path: Path, count: int, seed: int) -> Path:
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        age, side = random.uniform(50, 88), random.choice(layout.SIDES)
        total = np.interp(age, *TOTAL_BY_AGE) * random.uniform(0.8, 1.2)
        narrowed = random.uniform(0.05, 0.3)
        row = {
            "id": f"made-up-{number}",
            "age": age,
            "mean_arterial_pressure_mmhg": random.uniform(80, 120),
            "pixel_mm": random.uniform(0.3, 0.47),
            f"stenoses.{side}.ratio_percent": random.uniform(55, 92),
            f"stenoses.{side}.distal_mm": random.uniform(3.8, 5.5),
            f"stenoses.{side}.length_mm": random.uniform(8, 25),
            "inflow_ml_min.modality": random.choice(["pc_mri", "ultrasound"]),
            "inflow_ml_min.ba": 0.25 * total,
            **{
                f"inflow_ml_min.{s[0]}_ica": total * (narrowed if s == side else 0.75 - narrowed)
                for s in layout.SIDES
            },
        }
        for outlet, share in zip(layout.OUTLETS, layout.OUTLET_SHARES, strict=True):
            row[f"outflow_ml_min.{outlet}"] = total * share * random.uniform(0.85, 1.15)
        for size in layout.SIZES:
            name = size["artery"]
            diameter = random.triangular(
                size["diameter_low"], size["diameter_mm"], size["diameter_high"]
            )
            missing = random.random() < {"acoa": 0.15, "pcoa": 0.3, "a1": 0.03, "p1": 0.03}.get(
                name.split("_")[-1], 0
            )
            row[f"arteries.{name}.diameter_mm"] = (
                random.choice(["absent", "unseen"]) if missing else diameter
            )
            row[f"arteries.{name}.length_mm"] = random.uniform(
                size["paper_length_low"], size["paper_length_high"]
            )
        rows.append(row)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    write_table(path, columns, [[row.get(key) for key in columns] for row in rows])
    return path
