"""`hemosim explain` on the aneurysm table, the perfusion table and a virtual cohort: `... OUT`."""

import csv
import subprocess
import sys
from pathlib import Path

from benchmarks.common import command, header, show
from tests.support.environment import SHARED


def explain(out: Path, *keys: str) -> float:
    wall, _ = command("explain", *keys, f"out={out}")
    with (out / "metrics.csv").open() as metrics, (out / "importance.csv").open() as importance:
        for row in csv.DictReader(metrics):
            shown = (
                "auc",
                "auc_low",
                "auc_high",
                "accuracy",
                "balanced_accuracy",
                "precision",
                "recall",
                "f1",
            )
            print(f"  {row['model']:9}", *(f"{key} {float(row[key]):.2f}" for key in shown))
        print(
            "  top features:",
            ", ".join(row["feature"] for row in list(csv.DictReader(importance))[:12]),
        )
    return wall


if __name__ == "__main__":
    header()
    out = Path(sys.argv[1])
    aneurysms = [f"table={SHARED / 'data/aneurysm/Sorted_cases_112.csv'}", "target=ruptureStatus"]
    wall = explain(
        out / "aneurysm", *aneurysms, "patient_column=Case", "categorical=['Aneurysm Location']"
    )
    show("The aneurysm table: six models, 100 splits, all explanations", wall, "s", 300)
    perfusion = [f"table={SHARED / 'data/perfusion/ge75_territory_cbf.csv'}", "target=HTN or not"]
    explain(
        out / "perfusion",
        *perfusion,
        "patient_column=patient ID",
        "models=[logistic,forest]",
        "folds=5",
        "repeats=20",
    )
    script = Path(__file__).resolve().parents[1] / "examples/virtual_cohort.py"
    subprocess.run([sys.executable, script, out / "virtual.csv"], check=True)
    explain(out / "virtual", f"table={out / 'virtual.csv'}", "target=hyperperfusion", "repeats=10")
