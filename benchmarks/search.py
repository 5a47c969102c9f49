"""Halving beside the whole grid of 256, on a reduced budget: `python -m benchmarks.search DATA`."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.common import command, header, show

BUDGET = [
    "surrogate=paper",
    "surrogate.optimiser=adam",
    "surrogate.epochs=1",
    "search.epochs=16",
    "search.samples=600",
]

if __name__ == "__main__":
    header()
    trials = {}
    for kind in ("grid", "halving"):
        with tempfile.TemporaryDirectory() as out:
            wall, _ = command(
                "train", f"data={sys.argv[1]}", f"search={kind}", *BUDGET, f"out={out}"
            )
            trials[kind] = json.loads((Path(out) / "surrogate/metrics.json").read_text())["search"]
        finished = [
            t for t in trials[kind] if t["score"] is not None and t["recipe"]["epochs"] == 16
        ]
        best = min(finished, key=lambda trial: trial["score"])
        print(
            f"{kind}: {len(trials[kind])} trials,",
            f"{sum(t['score'] is None for t in trials[kind])} diverged; best {best['recipe']}",
        )
        show("  1 - R2 on the validation split", best["score"])
        show(
            "  its place in the grid",
            1 + sum((t["score"] or 1e9) < best["score"] for t in trials["grid"]),
        )
        show("  epochs", sum(trial["recipe"]["epochs"] for trial in trials[kind]))
        show("  wall time", wall, "s")
