"""One patient as a whole process, beside release 0.1.0: `python -m benchmarks.against_release`.

The release is taken from the repository's history.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml

from benchmarks.common import header, metered, show
from tests.support import virtual_patients

RELEASE = "c1d2bf9"
ROOT = Path(__file__).resolve().parents[1]
PATIENTS = 8


def as_file(patient, path: Path, first_release: bool) -> Path:
    """Release 0.1.0 gets the same patient without the keys that it lacks."""
    known = ("ratio_percent",) if first_release else ("ratio_percent", "psv_cm_s", "edv_cm_s")
    content = {
        "age": patient.age,
        "mean_arterial_pressure_mmhg": patient.mean_arterial_pressure_mmhg,
        "pixel_mm": patient.pixel_mm,
        "operated_side": patient.operated_side,
        "stenoses": {
            side: "occluded" if lesion.occluded else {key: asdict(lesion)[key] for key in known}
            for side, lesion in patient.stenoses.items()
        },
        "arteries": {name: {"diameter_mm": size} for name, size in patient.diameters_mm.items()},
        "inflow_ml_min": {"modality": "pc_mri"}
        | {name: max(flow, 0.0) for name, flow in patient.inflow_ml_min.items()},
        "outflow_ml_min": patient.outflow_ml_min,
    }
    if not first_release:
        further = ("flow_ml_min", "velocity_cm_s", "stump_pressure_mmhg")
        content |= {key: getattr(patient, key) for key in further}
        content["reserve_percent"] = f"{patient.reserve_percent:.1f} %"
    rounded = json.loads(json.dumps(content), parse_float=lambda text: round(float(text), 1))
    path.write_text(yaml.safe_dump(rounded))
    return path


def assess(code: Path, patient: Path, out: Path, *keys: str) -> float:
    shutil.rmtree(out, ignore_errors=True)
    line = [sys.executable, "-P", "-m", "workflows", "assess", f"patient={patient}", f"out={out}"]
    return metered([*line, *keys], os.environ | {"PYTHONPATH": str(code)})[0]


if __name__ == "__main__":
    random = np.random.default_rng(header())
    subjects = list(virtual_patients.virtual_patients(1, random, PATIENTS))
    with tempfile.TemporaryDirectory() as scratch:
        release = Path(scratch) / "release"
        out = Path(scratch) / "out"
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        release.mkdir()
        subprocess.run(["tar", "x", "-C", release], input=archive, check=True)
        rows = []
        for subject in [subjects[0], *subjects]:  # the first round compiles
            old = as_file(subject.full, Path(scratch) / "old.yaml", first_release=True)
            new = as_file(subject.full, Path(scratch) / "new.yaml", first_release=False)
            times = [assess(release, old, out), assess(ROOT, old, out, "method=paper")]
            times.append(assess(ROOT, new, out))
            result = json.loads((out / "patients/new/result.json").read_text())
            rows.append([*times, result["draws"]["effective"]])
            print(*(f"{value:.1f}" for value in rows[-1]), result["status"], flush=True)
    first, paper, bayesian, effective = np.transpose(rows[1:])
    show("Release 0.1.0, median", np.median(first), "s")
    show("method=paper, as a share of that", np.median(paper / first))
    show("The default method, fully measured, as a share", np.median(bayesian / first), most=1)
    show("  for the slowest patient", np.max(bayesian / first), most=1)
    show("  least effective sample", effective.min(), least=4000)
