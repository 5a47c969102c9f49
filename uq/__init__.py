"""Uncertainty and sensitivity: of a patient's predicted flow increase, and of any simulator."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent
# A wheel has the example patients inside the package; a checkout has them beside it.
_INSTALLED = _HERE / "examples"
EXAMPLES = _INSTALLED if _INSTALLED.is_dir() else _HERE.parent / "examples/patients"
