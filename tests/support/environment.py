"""Where the published data are, and how to start the command line."""

import sys
from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared"
HEMOSIM = [sys.executable, "-m", "workflows"]
