"""A heading as the terms that it is made of, such as `left`, `pcoa` and `diameter`, and its unit."""

import re
from functools import lru_cache
from typing import NamedTuple

from hemosim.io import cells, tables
from uq.patients import words

LONGEST_HEADING = 200  # chosen, in characters: a longer one is prose
LONGEST_PHRASE = 4  # words, in the spellings below
SHORTEST_JOINED_FILLER = 3  # letters: shorter ones would be found inside any word

SIDES = {
    "left": "l, lt",
    "right": "r, rt",
    "ipsi": "ipsilateral, ipsilat, ips, operated, operative, treated, index, target, surgical",
    "contra": "contralateral, contralat, opposite, non operated, unoperated, other side",
}
ARTERIES = {
    "cca": "common carotid",
    "ica1": "ica, internal carotid, carotid",
    "ica2": "terminal ica, intracranial ica, siphon, carotid siphon, supraclinoid ica",
    "va": "vertebral, vert",
    "ba": "basilar",
    "a1": "aca a1, a1 aca",
    "a2": "aca a2, a2 aca",
    "aca": "anterior cerebral",
    "mca": "m1, mca m1, m1 mca, middle cerebral",
    "p1": "pca p1, p1 pca",
    "p2": "pca p2, p2 pca",
    "pca": "posterior cerebral",
    "acoa": "acom, acoma, acomm, anterior communicating",
    "pcoa": "pcom, pcoma, pcomm, posterior communicating",
}
MODALITIES = {
    "pc_mri": "pc mra, pc mr, phase contrast, phase contrast mri, 4d flow, qmra",
    "ultrasound": "us, dus, duplex, doppler",
    "spect": "",
}
_QUANTITIES = {
    "id": "identifier, pid, code",
    "number": "no, nr, num, #",
    "patient": "pt, pat, subject, subj, study, record, case, participant",
    "identity": "mrn, name, hospital number, hospital no, initials",
    "age": "",
    "side": "laterality",
    "symptomatic": "affected",
    "surgery": "operation, op, procedure, intervention, cea, cas, endarterectomy, stenting, treatment",
    "pressure": "bp, blood pressure, arterial pressure, arterial blood pressure, nibp, abp",
    "systolic": "sbp, sys, syst",
    "diastolic": "dbp, dia, diast",
    "mean": "average",
    "map": "mbp, mabp",
    "stenosis": "sten, stenoses, narrowing, degree, grade, severity, lesion, plaque",
    "nascet": "",
    "ecst": "",
    "occlusion": "occluded, occl, total occlusion",
    "near_occlusion": "string sign, subtotal occlusion",
    "throat": "mld, residual lumen, minimal lumen, minimum lumen, min lumen, narrowest lumen, "
    "minimal luminal, minimum luminal, narrowest",
    "distal": "distal lumen, beyond",
    "diameter": "diam, calibre, caliber, width, size",
    "length": "len",
    "psv": "peak systolic, peak systolic velocity",
    "edv": "end diastolic, end diastolic velocity",
    "flow": "blood flow, flow rate, volume flow, flow volume, inflow",
    "outflow": "",
    "direction": "",
    "velocity": "vel, mfv, mcav, vmean, flow velocity, blood flow velocity, cbfv",
    "tcd": "transcranial doppler",
    "perfusion": "cbf, rcbf, cerebral blood flow",
    "asymmetry": "",
    "ratio": "",
    "reserve": "cvr, cvrc, cerebrovascular reserve, cerebrovascular reactivity, vasoreactivity, "
    "vascular reserve, reserve capacity",
    "acetazolamide": "acz, diamox",
    "stump": "back pressure",
    "pixel": "voxel, pixel spacing",
    "resolution": "",
    "increase": "rise, change, gain",
    "hyperperfusion": "",
    "syndrome": "chs, hps",
    "after": "post, postop, post op, postoperative, post operative, follow up, fu, discharge, pod",
    "during": "intraop, intra op, intraoperative, intra operative, clamp, clamped",
    "modality": "method, technique",
    "fetal": "foetal, fpca, ftp",
    "present": "patent, patency",
    "seen": "visible, visualised, visualized",
    "absent": "aplasia, aplastic, missing",
    "hypoplastic": "hypoplasia",
}
# These say nothing that changes what a column is.
_FILLER = (
    "of, the, at, on, in, by, to, is, was, a, artery, vessel, segment, status, type, variant, origin, "
    "anatomy, territory, value, measured, observed, criteria, baseline, pre, preop, pre op, before, "
    "preoperative, pre operative, admission, resting, rest, clinic, office, brachial, arm, cuff, "
    "cerebral, cta, mra, dsa, ct, mri, tof, asl, angiography, imaging, y n, yes no, l r, r l, "
    "left right, right left, choice, category, band, configuration, time, which, what, years, yrs, "
    "pre cea, pre cas, pre procedure, pre procedural, pre surgery, before surgery"
)
_FILLER_TERM = "filler"
_SPELLINGS = SIDES | ARTERIES | MODALITIES | _QUANTITIES | {_FILLER_TERM: _FILLER}
# Without their spaces, so that A-Com, a_com and ACom are one.
_TERMS = {phrase.replace(" ", ""): term for phrase, term in words.by_spelling(_SPELLINGS).items()}

# In the order in which they are looked for. A slash may be an underscore, as in psv_cm_s.
_PER = r"[/_ ]"
_UNITS = {
    "mL/100g/min": rf"ml{_PER}?(100 ?(g|ml){_PER}?min|min{_PER}?100 ?(g|ml))",
    "mL/min": rf"(ml|cc){_PER}?min",
    "mL/s": rf"ml{_PER}s(ec)?",
    "L/min": r"l/min",
    "cm/s": rf"cm{_PER}?s(ec)?",
    "m/s": rf"m{_PER}s(ec)?",
    "mmHg": r"mm[ _]?hg",
    "kPa": "kpa",
    "mm": "mm",
    "cm": "cm",
    "%": r"%|per ?cent(age)?|pct|perc",
    "fraction": "fraction",
    "years": r"years?|yrs?|y(?![/_]n)",
}
_UNIT_PATTERNS = {
    unit: re.compile(rf"(?<![a-z])({pattern})(?![a-z])") for unit, pattern in _UNITS.items()
}
# A legend of codes, as in Side (1=left, 2=right).
_LEGEND = re.compile(r"(?<![\w.])(\d+) ?= ?([^,;()\[\]=]+?) ?(?=[,;)\]]|$| \d+ ?=)")


class Parsed(NamedTuple):
    """`has_strangers` if some of its words are none of our terms. `legend` has words by code."""

    terms: frozenset[str]
    unit: str
    has_strangers: bool
    legend: dict[str, str]


@lru_cache(maxsize=4096)
def parsed(heading: str) -> Parsed:
    if len(heading) > LONGEST_HEADING:
        return Parsed(frozenset(), "", True, {})
    text = tables.unnumbered(cells.normal_text(heading))
    text = text.replace("%", " % ")
    legend = dict(_LEGEND.findall(text))
    unit, text = _unit_and_rest(_LEGEND.sub(" ", text))
    found = _terms_of(re.findall(r"[^\W_]+|#", text))
    terms = frozenset(term for term in found if term and term != _FILLER_TERM)
    return Parsed(terms, unit, None in found, legend)


def _unit_and_rest(text: str) -> tuple[str, str]:
    for unit, pattern in _UNIT_PATTERNS.items():
        if pattern.search(text):
            return unit, pattern.sub(" ", text)
    return "", text


def _terms_of(tokens: list[str]) -> list[str | None]:
    """The longest phrase comes first. A word that is not ours gives None."""
    found: list[str | None] = []
    while tokens:
        lengths = range(min(LONGEST_PHRASE, len(tokens)), 0, -1)
        length = next((count for count in lengths if "".join(tokens[:count]) in _TERMS), 0)
        if length:
            found.append(_TERMS["".join(tokens[:length])])
        else:
            found += _joined_terms(tokens[0]) or [None]
        tokens = tokens[length or 1 :]
    return found


@lru_cache(maxsize=4096)
def _joined_terms(token: str) -> tuple[str, ...]:
    """Of a word like StudyID or LICA; none unless it is all terms."""
    for length in range(len(token), 0, -1):
        term = _TERMS.get(token[:length])
        if not term or (term == _FILLER_TERM and length < SHORTEST_JOINED_FILLER):
            continue
        if length == len(token):
            return (term,)
        if rest := _joined_terms(token[length:]):
            return (term, *rest)
    return ()
