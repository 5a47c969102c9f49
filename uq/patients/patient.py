"""A patient as measured, in which None means not measured."""

from dataclasses import dataclass, field
from typing import Literal

from hemosim.cerebral import variables

INFLOWS = {"r_ica": "r_ica1", "l_ica": "l_ica1", "ba": "ba"}  # and the artery that carries each
# Half the width of the range of a measured flow, as a share of it: Yuhn et al. (2022),
# doi:10.1371/journal.pcbi.1009996.
MODALITIES = {"pc_mri": 0.16, "ultrasound": 0.35, "spect": 0.16}
DEFAULT_INFLOW_MODALITY = "ultrasound"  # the less precise
DEFAULT_OUTFLOW_MODALITY = "spect"

# Chosen limits on the diameter beyond a stenosis: any, and one that was not measured.
LEAST_DISTAL_MM = 1.5
LEAST_ASSUMED_DISTAL_MM = 2.0
LEAST_DISTAL_PER_THROAT = 1.1  # so that a measured throat is still a narrowing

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

    def sizes_mm(self, carotid_mm: float) -> tuple[float, float]:
        """The throat, and the diameter beyond it, which is the carotid's unless it was measured."""
        beyond_throat = LEAST_DISTAL_PER_THROAT * (self.throat_mm or 0)
        distal = self.distal_mm or max(carotid_mm, LEAST_ASSUMED_DISTAL_MM, beyond_throat)
        if self.occluded:
            return variables.ABSENT_MM, distal
        throat = self.throat_mm or distal * (1 - (self.ratio_percent or 0) / 100)
        return max(throat, variables.ABSENT_MM), distal


@dataclass(frozen=True)
class Patient:
    """`remarks` tell the reader of the report what was entered and then converted or not used."""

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
    remarks: tuple[str, ...] = field(default=(), compare=False)

    @property
    def other_side(self) -> str:
        return "left" if self.operated_side == "right" else "right"
