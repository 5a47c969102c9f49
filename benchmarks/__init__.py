"""Each module prints measured figures beside their targets: `python -m benchmarks.NAME`."""

import os

# "One core" means one core. This must come before NumPy and torch are imported.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_name, "1")
