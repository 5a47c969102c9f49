"""A patient as measured, in which None means not measured."""

from dataclasses import dataclass, field, replace
from typing import Literal

from hemosim.cerebral import variables

INFLOWS = {"r_ica": "r_ica1", "l_ica": "l_ica1", "ba": "ba"}  # and the artery that carries each
VERTEBRALS = ("r_va", "l_va")
# Half the width of the range of a measured flow, as a share of it: Yuhn et al. (2022),
# doi:10.1371/journal.pcbi.1009996.
MODALITIES = {"pc_mri": 0.16, "ultrasound": 0.35, "spect": 0.16}
DEFAULT_INFLOW_MODALITY = "ultrasound"  # the less precise
DEFAULT_OUTFLOW_MODALITY = "spect"

# Also theirs.
PIXELS = 2  # the error of a segmented diameter, either way
DEFAULT_PIXEL_MM = 0.47  # their coarsest scan
UNSEEN_ACOA_MM = 2.6  # the widest that an ACoA may be without showing on a scan

PRESENT_ACOA_MM = 1.0  # chosen: the usual limit of hypoplasia
ASSUMED_LESION_MM = (5.0, 20.0)  # chosen: the length of a stenosis that was not measured
# Chosen limits on the diameter beyond a stenosis: any, and one that was not measured.
LEAST_DISTAL_MM = 1.5
LEAST_ASSUMED_DISTAL_MM = 2.0
LEAST_DISTAL_PER_THROAT = 1.1  # so that a measured throat is still a narrowing

BIAS = "segmentation_bias_mm"  # the name of the error that all measured sizes may share

DUPLEX = ("psv_cm_s", "edv_cm_s")  # the velocities of a stenosis
OPERABLE_PERCENT = 50  # NASCET's lower threshold for surgery
OCCLUDED_PERCENT = 100.0
# Duplex bands of NASCET grades: the velocity [cm/s] above which each grade is the middle of its band.
GRADE_BY_PSV = {0.0: 30.0, 130.0: 60.0, 210.0: 80.0}
GRADE_BY_EDV = {0.0: 30.0, 40.0: 65.0, 110.0: 75.0, 140.0: 87.0}

Size = float | tuple[float, float]  # a number, or a range
Diameter = Size | Literal["absent", "unseen"]
Flow = float | Literal["forward", "reversed"]


def middle(size: Size) -> float:
    return sum(size) / 2 if isinstance(size, tuple) else size


def ends(size: Size) -> tuple[float, float]:
    return size if isinstance(size, tuple) else (size, size)


def group_of(artery: str) -> str:
    """Under which its diameter counts in the Sobol indices of groups."""
    if artery.endswith(("acoa", "_a1")):
        return "front collaterals"
    return "rear collaterals" if artery.endswith(("pcoa", "p1")) else "other diameters"


def least_present_mm(artery: str, widest_mm: float) -> float:
    """From where an unseen artery counts as present: the middle of its range, but for the ACoA."""
    return PRESENT_ACOA_MM if artery == "acoa" else (variables.ABSENT_MM + widest_mm) / 2


@dataclass(frozen=True)
class Stenosis:
    """It has a NASCET ratio, a throat or duplex velocities, unless it is occluded."""

    occluded: bool = False
    ratio_percent: Size | None = None
    throat_mm: Size | None = None
    distal_mm: float | None = None
    viscous_resistance: float | None = None
    length_mm: float | None = None
    psv_cm_s: float | None = None
    edv_cm_s: float | None = None

    @property
    def duplex_percent(self) -> float:
        """The grade by the end-diastolic velocity, or else by the peak systolic one."""
        bands = GRADE_BY_EDV if self.edv_cm_s else GRADE_BY_PSV
        velocity = self.edv_cm_s or self.psv_cm_s or 0.0
        grade = bands[max(least for least in bands if least <= velocity)]
        # A low end-diastolic velocity does not rule out the mildest band of the systolic ones.
        return max(grade, 55.0) if (self.psv_cm_s or 0) > 130 else grade

    def sizes_mm(self, carotid_mm: float) -> tuple[float, float]:
        """The throat, and the diameter beyond it, which is the carotid's unless it was measured.

        A range counts as its middle.
        """
        entered_throat = middle(self.throat_mm or 0.0)
        beyond_throat = LEAST_DISTAL_PER_THROAT * entered_throat
        distal = self.distal_mm or max(carotid_mm, LEAST_ASSUMED_DISTAL_MM, beyond_throat)
        if self.occluded:
            return variables.ABSENT_MM, distal
        percent = middle(self.ratio_percent or self.duplex_percent)
        throat = entered_throat or distal * (1 - percent / 100)
        return max(throat, variables.ABSENT_MM), distal


@dataclass(frozen=True)
class Patient:
    """`remarks` tell the reader of the report what was entered and then converted or not used."""

    id: str
    age: float
    mean_arterial_pressure_mmhg: float
    operated_side: str
    stenoses: dict[str, Stenosis]
    pixel_mm: float | None = None
    diameters_mm: dict[str, Diameter] = field(default_factory=dict)
    lengths_mm: dict[str, float] = field(default_factory=dict)
    inflow_modality: str | None = None
    inflow_ml_min: dict[str, float] = field(default_factory=dict)
    outflow_modality: str | None = None
    outflow_ml_min: dict[str, float] = field(default_factory=dict)
    lesions_percent: dict[str, Size] = field(default_factory=dict)  # by artery
    flow_modality: str | None = None
    flow_ml_min: dict[str, Flow] = field(default_factory=dict)
    velocity_cm_s: dict[str, float] = field(default_factory=dict)
    perfusion_ml_100g_min: dict[str, float] = field(default_factory=dict)
    asymmetry: float | None = None
    reserve_percent: float | None = None
    stump_pressure_mmhg: float | None = None
    observed_increase_percent: float | None = None
    outcome: bool | None = None
    notes: str = ""
    # By heading, as typed.
    other_columns: dict[str, str] = field(default_factory=dict, compare=False)
    remarks: tuple[str, ...] = field(default=(), compare=False)

    @property
    def other_side(self) -> str:
        return "left" if self.operated_side == "right" else "right"

    def with_neck_flows_as_inflows(self) -> "Patient":
        """For `method=paper`, which knows only the inflows. Those that were entered stay.

        Its network has no branch between the vertebrals and the basilar, so that carries their sum.
        """
        numbers = {
            name: flow for name, flow in self.flow_ml_min.items() if not isinstance(flow, str)
        }
        carriers = [(name, (artery,)) for name, artery in INFLOWS.items()] + [("ba", VERTEBRALS)]
        inflows = dict(self.inflow_ml_min)
        others = dict(self.flow_ml_min)
        remarks = list(self.remarks)
        for name, arteries in carriers:
            if name in inflows or not numbers.keys() >= set(arteries):
                continue
            total = sum(numbers[artery] for artery in arteries)
            if total < 0:  # reversed, which an inflow cannot be
                continue
            inflows[name] = total
            others = {artery: flow for artery, flow in others.items() if artery not in arteries}
            if arteries == VERTEBRALS:
                remarks.append(f"The basilar inflow is the vertebrals' sum, {total:g} mL/min.")
        if inflows == self.inflow_ml_min:
            return self
        return replace(
            self,
            inflow_modality=self.inflow_modality or self.flow_modality,
            inflow_ml_min={name: inflows[name] for name in INFLOWS if name in inflows},
            flow_ml_min=others,
            remarks=tuple(remarks),
        )
