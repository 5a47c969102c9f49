"""`hemosim calibrate` on a Windkessel and a stiffness: its time, and what its intervals cover.

`python -m benchmarks.calibration [TRUTHS [NOISE_MMHG]]`. The truths are drawn from the prior, and
their waves come from the other scheme at a fine resolution, so the solver's own error is in the test.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hemosim
from benchmarks.common import command, header, show
from uq.calibration.findings import findings_of
from uq.calibration.inference import calibrate
from uq.calibration.series import Measurements, Series

EXAMPLES = Path(__file__).resolve().parents[1] / "examples/problems"
PROBLEM = EXAMPLES / "windkessel.yaml"
FINE = hemosim.Resolution(steps=4000, cell_ms=0.5, tolerance_mmhg=1e-4, max_beats=200)


def whole_process() -> None:
    keys = [f"problem={PROBLEM}", f"measured={EXAMPLES / 'windkessel_wave.csv'}"]
    with tempfile.TemporaryDirectory() as out:
        wall, _ = command("calibrate", *keys, f"out={out}")
    show("Four parameters and the noise from a wave, as a whole process", wall, "s", 20)


def coverage(count: int, noise_mmhg: float, seed: int) -> None:
    problem = hemosim.load_problem(PROBLEM)
    (output,) = problem.outputs
    truths = problem.sample(count, seed)
    waves = problem.solve(truths, "lax_wendroff", FINE)[output.name]
    waves += np.random.default_rng([seed, 1]).normal(0, noise_mmhg, waves.shape)
    covered = np.empty(truths.shape, bool)
    misfits = 0
    unmixed = 0
    started = time.process_time()
    for index, (truth, wave) in enumerate(zip(truths, waves, strict=True)):
        measurements = Measurements((Series(output, wave, phase=problem.phase),))
        calibration = calibrate(problem, measurements, seed=seed + 1 + index)
        findings = findings_of(calibration)
        pairs = zip(findings.parameters.values(), truth, strict=True)
        covered[index] = [estimate.low <= value <= estimate.high for estimate, value in pairs]
        misfits += findings.fit[output.name].misfit is not None
        unmixed += not calibration.sampled.mixed
    what = f"95 % intervals that cover {count} truths, with noise of {noise_mmhg:g} mmHg"
    show(what, 100 * covered.mean(), "%", most=99, least=90)
    for name, share in zip(problem.names, covered.mean(axis=0), strict=True):
        show(f"  {name}", 100 * share, "%")
    show("False warnings that the model cannot fit", misfits)
    show("Runs that did not mix", unmixed, most=0)
    show("Processor time of one calibration", (time.process_time() - started) / count, "s")


if __name__ == "__main__":
    seed = header()
    whole_process()
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    coverage(count, float(sys.argv[2]) if len(sys.argv) > 2 else 1.0, seed)
