"""Patients, and the uncertainty and sensitivity of their predicted flow increase."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent
EXAMPLES = (
    _HERE / "examples" if (_HERE / "examples").is_dir() else _HERE.parent / "examples/patients"
)
