"""Kill `hemosim generate` at random moments, and compare the store with an uninterrupted one."""

import sys
import tempfile
from pathlib import Path

from tests.support.kills import soak

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        identical = soak(Path(scratch), kills=100, seed=1)
    print(
        f"After 100 kills the store is {'identical, byte for byte' if identical else 'DIFFERENT'}"
    )
    sys.exit(not identical)
