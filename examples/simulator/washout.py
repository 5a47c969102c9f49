"""Wraps an executable. Each run starts in its own copy of the folder washout/."""

import subprocess
from pathlib import Path


def washout(flow_ml_s, volume_ml):
    with Path("input.txt").open("a") as file:
        file.write(f"flow_ml_s {flow_ml_s!r}\nvolume_ml {volume_ml!r}\n")
    subprocess.run(["./solver"], check=True, stderr=subprocess.PIPE)
    return {"contrast": [float(line) for line in Path("output.txt").read_text().split()]}
