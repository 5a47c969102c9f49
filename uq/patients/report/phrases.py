"""The names of arteries and quantities, and why a draw is unmatched, in plain words."""

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from uq.patients.patient import BIAS

_SIDES = {"r": "right ", "l": "left ", "": ""}
_ARTERIES = {
    "cca": "common carotid",
    "ica1": "ICA (neck)",
    "ica2": "ICA (terminal)",
    "ica": "ICA",
    "va": "vertebral",
    "ba": "basilar",
    "mca": "MCA",
    "acoa": "ACoA",
    "pcoa": "PCoA",
}
_FIELDS = {
    "throat_mm": "stenosis throat",
    "distal_mm": "diameter beyond the stenosis",
    "length_mm": "stenosis length",
    "kt": "loss coefficient Kt",
}


def artery(name: str) -> str:
    side, _, vessel = name.rpartition("_")
    return _SIDES[side] + _ARTERIES.get(vessel, vessel.upper())


def quantity(name: str) -> str:
    if name == BIAS:
        return "shared segmentation bias"
    owner, field = name.split(".")
    if owner in variables.SIDES:  # such as left.throat_mm
        return f"{owner} {_FIELDS[field]}"
    if field == "diameter_mm":  # such as acoa.diameter_mm
        return f"{artery(owner)} diameter"
    # The rest are flows, such as inflow_ml_min.ba.
    which = field if field in ("total", "unmeasured") else artery(field)
    return f"{which} {owner.removesuffix('_ml_min')}"


def unmatched_reason(infeasible: NDArray[np.bool_]) -> str:
    """Of one draw, from which of its outlets are infeasible."""
    if not infeasible.any():
        return "the calibration does not converge; the arm pressure may be out of the heart's reach"
    outlets = ", ".join(np.array(variables.OUTLETS)[infeasible])
    return f"the arteries cannot carry the flow to {outlets} at any positive resistance"
