"""A problem on ADAN56 beside the built-in batch: `python -m benchmarks.problems`."""

import time

import numpy as np

import hemosim
from benchmarks.common import header, seconds, show
from hemosim.cerebral import designs
from hemosim.problems import pilot
from tests.support.environment import SHARED

PARAMETERS = {
    "rate": {"set": "heart.rate_per_min", "normal": [70, 8]},
    "output": {"scale": "inflow", "uniform": [0.8, 1.2]},
    "stiff": {"scale": "vessels.*.stiffness", "lognormal": [1.0, 0.2]},
    "height": {"scale": "vessels.*.length_mm", "uniform": [0.9, 1.1]},
    "aorta": {"scale": "vessels.*aort*.diameter_mm", "uniform": [0.9, 1.1]},
    "width": {"scale": "vessels.femoral_*.diameter_mm", "uniform": [0.8, 1.2]},
    "beds": {"scale": "outlets.*.resistance", "uniform": [0.8, 1.2]},
    "storage": {"scale": "outlets.*.compliance", "uniform": [0.7, 1.3]},
    "thick": {"set": "blood.viscosity_pa_s", "uniform": [0.003, 0.005]},
    "grade": {"set": "stenoses.renal.ratio_percent", "uniform": [0, 90]},
}
SITES = ["aortic_arch_I", "common_carotid_R", "radial_R@1.0", "renal_L", "femoral_R_II"]
MEANS = [f"{site}.{kind}" for site in SITES for kind in ("flow_ml_min", "pressure_mmhg")]
PRESSURE_WAVES = [f"{site}.pressure_wave_mmhg" for site in SITES]
FLOW_WAVES = [f"{site}.flow_wave_ml_min" for site in SITES]
# With the problem's error_percent, and the most that it may cost in runs of the built-in batch.
CASES = {
    "Means": (MEANS, 1.0, 3),
    "Pressure waves": (PRESSURE_WAVES, 1.0, 12),
    "Pressure and flow waves": (PRESSURE_WAVES + FLOW_WAVES, 1.0, 12),
    "The same at error_percent 1.5": (PRESSURE_WAVES + FLOW_WAVES, 1.5, 12),
}
FINE = hemosim.Resolution(steps=8000, cell_ms=1.0, tolerance_mmhg=0.001, warm_up=True)
ROWS = 2048
CHECKED_ROWS = 64


def adan56(outputs: list[str], error_percent: float = 1.0) -> hemosim.Problem:
    return hemosim.Problem(
        SHARED / "benchmarks" / "adan56" / "adan56.yaml",
        PARAMETERS,
        outputs,
        stenoses={"renal": {"vessel": "renal_L", "ratio_percent": 60}},
        error_percent=error_percent,
    )


def for_surrogate() -> hemosim.Problem:
    """For `python -m benchmarks.problem_surrogate benchmarks/problems.py:for_surrogate`."""
    return adan56(MEANS + PRESSURE_WAVES + FLOW_WAVES)


def measure(case: str, seed: int, built_in_ms: float) -> None:
    outputs, error_percent, most = CASES[case]
    problem = adan56(outputs, error_percent)
    problem.solve(problem.sample(2), resolution=FINE)  # loads a kernel
    started = time.perf_counter()
    resolution = problem.resolution()
    print(f"{case}: {resolution.steps} steps, cells of {resolution.cell_ms} ms")
    show("  the pilot", time.perf_counter() - started, "s")
    rows = problem.sample(10 * ROWS, seed)
    each_ms = 1e3 * seconds(lambda: problem.solve(rows[:ROWS]), repeats=3) / ROWS
    show("  a run, on one core", each_ms, "ms")
    show("  in built-in runs", each_ms / built_in_ms, most=most)
    show(
        "  a run, among ten times as many",
        1e3 * seconds(lambda: problem.solve(rows)) / len(rows),
        "ms",
    )
    fine = problem.solve(rows[:CHECKED_ROWS], resolution=FINE)
    errors = pilot.row_errors_percent(problem.outputs, problem.solve(rows[:CHECKED_ROWS]), fine)
    worst = max(np.sqrt(np.mean(error**2)) for error in errors.values())
    show("  RMS error against a fine run, of the worst output", worst, "%", most=1)
    show("  and in its worst row", max(error.max() for error in errors.values()), "%")


def main() -> None:
    seed = header()
    inputs = designs.draw("paper", seed, np.arange(ROWS), hemosim.load_network(), 0)
    hemosim.solve(inputs[:16])
    built_in_ms = 1e3 * seconds(lambda: hemosim.solve(inputs), repeats=3) / ROWS
    show("A run of the built-in batch, on one core", built_in_ms, "ms")
    for case in CASES:
        measure(case, seed, built_in_ms)


if __name__ == "__main__":
    main()
