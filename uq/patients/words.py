"""The words of a radiology report, and the range or choice that each stands for.

Words are spelt as `plain` leaves them. docs/patient-files.md lists the ranges.
"""

import re

from hemosim.cerebral import variables
from hemosim.io import cells
from uq.patients.patient import OCCLUDED_PERCENT, Diameter, Size

Range = tuple[float, float]


def plain(text: str) -> str:
    """In lower case, with single spaces for its punctuation."""
    return " ".join(re.sub(r"[-–_.,:()]", " ", cells.normal_text(text)).split())


def by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    """Each word by itself, and by each of its other spellings, which commas separate."""
    return {
        plain(spelling): word
        for word, others in spellings.items()
        for spelling in [word, *others.split(",")]
        if spelling
    }


# Beside the blanks of any table.
_NOT_KNOWN = {"unknown", "unk", "not known", "not done", "nd", "n/d", "not assessed", "?"}
_NOT_KNOWN |= {"not recorded", "not reported", "not available", "not performed"}

_YES = {*cells.YES, "1", "checked"}  # REDCap labels a box Checked or Unchecked
_NO = {*cells.NO, "0", "unchecked"}
ANSWERS = dict.fromkeys(_YES, "yes") | dict.fromkeys(_NO, "no")

SIDES = by_spelling({"left": "l, lt, lft, sin, sinister", "right": "r, rt, rgt, dex, dexter"})
# What may follow a side, as in Left CEA or RICA.
_AFTER_SIDE = re.compile(r" ?(ica|cea|cas|carotid|sided?)$")
FETAL_SIDES = SIDES | by_spelling(
    {
        "both": "bilateral, bilat",
        "ipsi": "ipsilateral",
        "contra": "contralateral",
        "none": "no, n, neither, absent, false, 0",
    }
)
MODALITIES = by_spelling(
    {
        "pc_mri": "pcmri, mri, mr, pc, pc mr, pc mra, pcmra, pcmr, phase contrast, "
        "phase contrast mri, phase contrast mra, 2d pc mri, 4d flow, 4d flow mri, qmra, nova",
        "ultrasound": "us, uss, dus, doppler, duplex, duplex ultrasound, doppler ultrasound, "
        "duplex us, doppler us, carotid duplex, sonography, ultrasonography",
        "spect": "imp spect, 123i imp spect, i 123 imp spect, ecd spect, hmpao spect",
    }
)
DIRECTIONS = by_spelling(
    {"forward": "antegrade, anterograde, orthograde, normal", "reversed": "reverse, retrograde"}
)

MOST_OPEN_PERCENT = 99.0  # where the last band of a grade ends, by custom
# NASCET grades. Mild, moderate and severe are the trial's own bands; the other ranges are chosen.
GRADES: dict[str, Size] = {
    "none": 0.0,
    "mild": (0.0, 50.0),
    "moderate": (50.0, 69.0),
    "severe": (70.0, MOST_OPEN_PERCENT),
    "critical": (80.0, MOST_OPEN_PERCENT),
    "near occlusion": (90.0, MOST_OPEN_PERCENT),
    "occluded": OCCLUDED_PERCENT,
}
GRADE_WORDS = by_spelling(
    {
        "none": "intact, normal, nil, no, no stenosis, patent",
        "mild": "low grade, no significant stenosis, not significant",
        "moderate": "mod",
        "severe": "high grade",
        "critical": "",
        "near occlusion": "near occluded, near total occlusion, subtotal, subtotal occlusion, "
        "preocclusive, pre occlusive, pseudo occlusion, string sign, trickle flow",
        "occluded": "occlusion, occl, total occlusion, complete occlusion, chronic occlusion",
    }
)

DIAMETER_WORDS = by_spelling(
    {
        "present": "patent, normal, seen, visible, visualised, visualized",
        "hypoplastic": "hypoplasia, hypo, small, thin, diminutive",
        "absent": "aplastic, aplasia, none, occluded",
        "unseen": "not seen, not visible, not visualised, not visualized, non visualised, "
        "non visualized, not identified",
        "fetal": "foetal, fetal type, foetal type, fetal pca, foetal pca, fetal origin, fpca, ftp",
        "dominant": "",
    }
) | dict.fromkeys(cells.YES, "present")
DIAMETER_WORDS |= dict.fromkeys(cells.NO, "absent")
# By segment [mm]. In the circle, under 1 mm is the limit of the Tromsø study
# (doi:10.1371/journal.pone.0241373). The others are chosen, as is the 0.3 below which one is absent.
HYPOPLASTIC_MM = {
    **dict.fromkeys(["acoa", "pcoa", "a1", "p1"], (0.3, 1.0)),
    **dict.fromkeys(["va", "ba"], (1.0, 2.0)),
}
# Chosen so that the PCoA is the wider of the two, which is what fetal means.
FETAL_MM = {"pcoa": (1.6, 2.7), "p1": (variables.ABSENT_MM, 1.5)}
DOMINANT_MM = {"va": (3.2, 4.9)}  # chosen: from the typical size to the paper's widest


def is_unknown(text: str) -> bool:
    return cells.is_blank(text) or plain(text) in _NOT_KNOWN


def answer(text: str) -> str | None:
    """`yes`, `no`, or None for any other text."""
    return ANSWERS.get(cells.normal_text(text))


def side(text: str) -> str | None:
    return SIDES.get(_AFTER_SIDE.sub("", plain(text)))


def grade_word(text: str) -> str | None:
    word = plain(text)
    return GRADE_WORDS.get(word) or GRADE_WORDS.get(word.removesuffix(" stenosis"))


def diameter_word(text: str) -> str | None:
    return DIAMETER_WORDS.get(plain(text))


def diameters_of(artery: str) -> dict[str, Diameter]:
    """By the words that can be said of this artery."""
    segment = artery.rpartition("_")[2]
    usual = variables.SIZES[variables.flow_of(artery)]
    least = HYPOPLASTIC_MM[segment][1] if segment in HYPOPLASTIC_MM else usual["diameter_low"]
    diameters: dict[str, Diameter] = {"present": (float(least), float(usual["diameter_high"]))}
    ranges = {"hypoplastic": HYPOPLASTIC_MM, "fetal": FETAL_MM, "dominant": DOMINANT_MM}
    diameters |= {word: sizes[segment] for word, sizes in ranges.items() if segment in sizes}
    if artery not in variables.OUTLETS:
        diameters["absent"] = "absent"
        diameters["unseen"] = "unseen"
    return diameters
