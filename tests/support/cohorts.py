"""Made-up rows of a cohort's table, for what is done with results without assessing anyone."""

import numpy as np

from uq.patients.options import Options
from uq.patients.report.cohort_rows import AssessedRow


def row(identifier, probability=0.2, median=40.0, **changes):
    made = {"hemosim": "0.0", "physics": "f00", "model": "surrogate 1a"}
    values = dict.fromkeys(AssessedRow.__dataclass_fields__) | {
        "id": identifier,
        "status": "ok",
        "operated_side": "left",
        "probability": probability,
        "unmatched_share": 0.0,
        "median_increase_percent": median,
        "low_increase_percent": median / 2,
        "high_increase_percent": 2 * median,
        "answered_by": "surrogate",
        "report": "patients/x/report.html",
        "conflicts": "",
        "age": 70.0,
        "mean_arterial_pressure_mmhg": 95.0,
        "stenosis_percent": 80.0,
        "stenosis_as_entered": "80 %",
        "other_stenosis_percent": 0.0,
        "next_test": "acetazolamide test",
        "method": "bayesian",
        "provenance": made | {"options": Options().as_stored()},
        "other_columns": {},
    }
    return AssessedRow(**values | changes)


def observed_cohort(count, seed=0):
    """With observations that scatter about the predictions, and columns of the user's own."""
    random = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        median = float(random.uniform(10, 150))
        observed = round(median * random.lognormal(0, 0.5))
        own = {
            "Sex": str(random.choice(["F", "M"])),
            "BMI": f"{random.uniform(20, 35):.1f}",
            "Name": f"Made-up {chr(65 + number % 26) * 2}{number}",
            "MRN": f"{random.integers(10**6):07}",
        }
        rows.append(
            row(
                f"P{number + 1}",
                round(median / 200, 2),  # with ties
                median,
                observed_increase_percent=float(observed),
                outcome="yes" if observed > 100 else "no",
                age=float(random.integers(50, 90)),
                notes="a bleed" if observed > 100 else "",
                other_columns=own,
            )
        )
    return rows
