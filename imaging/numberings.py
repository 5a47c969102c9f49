"""The numberings of label maps that we know.

TopCoW: Yang, Musio et al., arXiv:2312.17670. TopBrain: topbrain25_eval/constants.py in
github.com/CoWBenchmark/TopBrain_Eval_Metrics. All agree on 1 to 12. The constants here are
TopBrain's, whose labels up to 34 are the same on CT and MR.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Pair = tuple[int, int]  # right, then left

BA = 1  # basilar
PCA = (2, 3)  # posterior cerebral
ICA = (4, 6)  # internal carotid
MCA = (5, 7)  # middle cerebral
PCOA = (8, 9)  # posterior communicating
ACOA = 10  # anterior communicating
ACA = (11, 12)  # anterior cerebral
# A letter and a number name a segment of a cerebral artery, counted from its origin.
A3 = (13, 14)
THIRD_A2 = 15
M2 = (17, 19)
P3 = (21, 22)
VA = (23, 24)  # vertebral
LOWER_ICA = (35, 36)  # in TopAneu only

CIRCLE = range(1, 13)
LAST_SHARED = 34  # above it, a label means different vessels on CT and MR
HIGHEST = 42  # in any numbering

CIRCLE_PAIRS = {"PCA": PCA, "ICA": ICA, "MCA": MCA, "PCoA": PCOA, "ACA": ACA}
SHARED_PAIRS = CIRCLE_PAIRS | {
    "A3": A3,
    "M2": M2,
    "M3": (18, 20),
    "P3": P3,
    "vertebral artery": VA,
    "SCA": (25, 26),
    "AICA": (27, 28),
    "PICA": (29, 30),
    "anterior choroidal artery": (31, 32),
    "ophthalmic artery": (33, 34),
}
EXTRACRANIAL_PAIRS = {
    "external carotid": (35, 36),
    "superficial temporal artery": (37, 38),
    "maxillary artery": (39, 40),
    "middle meningeal artery": (41, 42),
}


@dataclass(frozen=True)
class Numbering:
    """`renumbered` takes a label to the constant above that stands for the same artery."""

    name: str
    labels: frozenset[int]
    pairs: Mapping[str, Pair]
    renumbered: Mapping[int, int] = field(default_factory=dict)

    def has(self, labels: Iterable[int]) -> bool:
        return self.labels.issuperset(labels)

    def to_shared(self) -> list[int]:
        """For each label, the one that it is measured as."""
        table = list(range(HIGHEST + 1))
        for label, shared in self.renumbered.items():
            table[label] = shared
        return table

    def mirrored(self) -> list[int]:
        """For each label, that of the same vessel on the other side."""
        table = list(range(HIGHEST + 1))
        for right, left in self.pairs.values():
            table[right] = left
            table[left] = right
        return table


def _up_to(highest: int) -> frozenset[int]:
    return frozenset(range(1, highest + 1))


TOPCOW = Numbering("topcow", frozenset([*CIRCLE, THIRD_A2]), CIRCLE_PAIRS)
# nnU-Net wants labels without a gap. See github.com/claim-berlin/TopCoW_2024_MRA_winning_solution.
TOPCOW_13 = Numbering("topcow_13", _up_to(13), CIRCLE_PAIRS, {13: THIRD_A2})
# 35 to 40 are veins, of which only the basal veins are a pair.
TOPBRAIN_CT = Numbering("topbrain_ct", _up_to(40), SHARED_PAIRS | {"basal vein": (38, 39)})
TOPBRAIN_MR = Numbering("topbrain_mr", _up_to(42), SHARED_PAIRS | EXTRACRANIAL_PAIRS)
# TopAneu's 36 classes keep 4 and 6 for the ICA's segments C6 and C7, and give C1 to C5 their own.
TOPANEU = Numbering(
    "topaneu",
    _up_to(36),
    SHARED_PAIRS | {"lower ICA": LOWER_ICA},
    dict(zip(LOWER_ICA, ICA, strict=True)),
)
NUMBERINGS = {each.name: each for each in (TOPCOW, TOPCOW_13, TOPBRAIN_CT, TOPBRAIN_MR, TOPANEU)}
