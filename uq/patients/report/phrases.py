"""The names of arteries and quantities, and why a draw is unmatched, in plain words."""

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from uq.patients.patient import BIAS, Size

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
    "viscous_resistance": "viscous resistance",
    "kt": "loss coefficient Kt",
    "aspect": "throat's flatness",
    "ratio_percent": "stenosis grade",
    "psv_cm_s": "peak systolic velocity",
    "edv_cm_s": "end-diastolic velocity",
}
_WHOLE_NAMES = {
    BIAS: "shared segmentation bias",
    "asymmetry": "perfusion asymmetry",
    "reserve_percent": "acetazolamide reserve",
    "stump_pressure_mmhg": "stump pressure",
    "demand.total": "brain's demand for blood",
    "demand.cerebellum": "cerebellum's demand for blood",
    "beds.floor": "beds' capacity to dilate",
    "collaterals.leptomeningeal": "leptomeningeal collaterals",
    "collaterals.ophthalmic": "ophthalmic collaterals",
}
# What follows an artery's name, by the first part of a key.
_KINDS = {
    "inflow_ml_min": "inflow",
    "outflow_ml_min": "outflow",
    "flow_ml_min": "flow",
    "velocity_cm_s": "velocity",
    "perfusion_ml_100g_min": "perfusion",
    "lesions": "lesion",
    "demand": "territory's demand for blood",
}
# By what stands in a name. The first that fits counts.
_UNITS = {
    "ml_100g_min": "mL/100 g/min",
    "ml_min": "mL/min",
    "demand.": "mL/min",
    "cm_s": "cm/s",
    "mmhg": "mmHg",
    "_mm": "mm",
    "percent": "%",
    "lesions.": "%",
    "collaterals.": "mmHg s/mL",
    "viscous_resistance": "mmHg s/mL",
}
MODALITIES = {"pc_mri": "phase-contrast MRI", "ultrasound": "ultrasound", "spect": "SPECT"}


def artery(name: str) -> str:
    side, _, vessel = name.rpartition("_")
    return _SIDES[side] + _ARTERIES.get(vessel, vessel.upper())


def quantity(name: str) -> str:
    """Of a drawn quantity, or of a key of a patient file."""
    if name in _WHOLE_NAMES:
        return _WHOLE_NAMES[name]
    owner, field = name.removeprefix("stenoses.").split(".")
    if owner in variables.SIDES:  # such as left.throat_mm
        return f"{owner} {_FIELDS[field]}"
    if field == "diameter_mm":  # such as acoa.diameter_mm
        return f"{artery(owner)} diameter"
    which = field if field in ("total", "unmeasured") else artery(field)
    return f"{which} {_KINDS[owner]}"  # such as inflow_ml_min.ba


def plain_quantity(name: str) -> str:
    """For a reader who has not met the word throat."""
    return quantity(name).replace(_FIELDS["throat_mm"], "residual lumen")


def unit(name: str) -> str:
    """Of a drawn quantity, or of a key of a patient file; empty for a ratio."""
    return next((shown for mark, shown in _UNITS.items() if mark in name), "")


def size(value: Size, style: str = "g") -> str:
    ends = value if isinstance(value, tuple) else (value,)
    return " to ".join(format(end, style) for end in ends)


def unmatched_reason(infeasible: NDArray[np.bool_]) -> str:
    """Of one draw, from which of its outlets are infeasible."""
    if not infeasible.any():
        return "the calibration does not converge; the arm pressure may be out of the heart's reach"
    outlets = ", ".join(np.array(variables.OUTLETS)[infeasible])
    return f"the arteries cannot carry the flow to {outlets} at any positive resistance"
