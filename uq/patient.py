"""A patient as measured. None means not measured."""

from dataclasses import dataclass
from typing import Literal

INFLOWS = {"r_ica": "r_ica1", "l_ica": "l_ica1", "ba": "ba"}  # and the artery that carries each
# Half the width of the range of a measured flow (Yuhn et al. 2022).
MODALITIES = {"pc_mri": 0.16, "ultrasound": 0.35, "spect": 0.16}

BIAS = "segmentation_bias_mm"  # the name of the error that all measured sizes may share

Diameter = float | tuple[float, float] | Literal["absent", "unseen"]


@dataclass(frozen=True)
class Stenosis:
    """It has a NASCET ratio or a throat, unless it is occluded."""

    occluded: bool = False
    ratio_percent: float | None = None
    throat_mm: float | None = None
    distal_mm: float | None = None
    viscous_resistance: float | None = None
    length_mm: float | None = None


@dataclass(frozen=True)
class Patient:
    id: str
    age: float
    mean_arterial_pressure_mmhg: float
    pixel_mm: float | None
    operated_side: str
    diameters_mm: dict[str, Diameter]
    lengths_mm: dict[str, float]
    stenoses: dict[str, Stenosis]
    inflow_modality: str | None
    inflow_ml_min: dict[str, float]
    outflow_modality: str | None
    outflow_ml_min: dict[str, float]
    observed_increase_percent: float | None
    notes: str

    @property
    def other_side(self) -> str:
        return "left" if self.operated_side == "right" else "right"
