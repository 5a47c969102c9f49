"""The keys that a user's own heading could stand for, by its terms alone."""

from dataclasses import dataclass, field, replace

from hemosim.cerebral import variables
from uq.patients import fields, terms
from uq.patients.fields import CUFF, DIASTOLIC, MEAN, OPERATED_SIDE, SYSTOLIC
from uq.patients.patient import INFLOWS, VERTEBRALS

Terms = frozenset[str]
UNPAIRED = ("acoa", "ba")
NOTHING_MEASURED = "the heading does not say what was measured"
STRANGE_WORDS = "the heading has words that we do not know"
NO_SIDE = "the heading names no side"


@dataclass(frozen=True)
class Meaning:
    """What a heading could be.

    keys     those that it could stand for; the cells or the other headings may tell which
    doubt    why it must be asked all the same
    flag     the word that a yes in its column stands for
    is_bare  it names an artery, but not what was measured there
    """

    keys: tuple[str, ...]
    doubt: str = ""
    flag: str = ""
    is_bare: bool = False
    unit: str = ""
    modality: str = ""
    legend: dict[str, str] = field(default_factory=dict)

    @property
    def is_vague(self) -> bool:
        return self.is_bare or len(self.keys) > 1


@dataclass(frozen=True)
class _Rule:
    """A heading has all the terms of one of `needs`, which bars separate, and no others but `allows`."""

    needs: str
    allows: str
    meaning: Meaning

    def fits(self, found: Terms) -> bool:
        allowed = set(self.allows.split())
        choices = (set(choice.split()) for choice in self.needs.split("|"))
        return any(needed <= found <= needed | allowed for needed in choices)


def _rule(needs: str, allows: str, *keys: str, doubt: str = "", flag: str = "") -> _Rule:
    return _Rule(needs, allows, Meaning(keys, doubt, flag))


_OBSERVED = "flow perfusion velocity mca ipsi side tcd spect surgery after"
_TESTED = "mca ipsi side spect tcd perfusion"
_OPERATED_ONLY = "it is that of the operated side only"
# Of the patient as a whole. The first rule that fits counts.
_PATIENT_RULES = [
    _rule("id|patient|number", "patient number", "id"),
    _rule("identity", "patient id number", "id", doubt="IDs become the names of folders"),
    _rule("age", "patient surgery", "age"),
    _rule("side", "surgery ipsi stenosis ica1", OPERATED_SIDE),
    _rule("side symptomatic", "", OPERATED_SIDE, doubt="surgery may be on the other side"),
    _rule("systolic diastolic", "pressure", CUFF),
    _rule("systolic", "pressure mean", SYSTOLIC),
    _rule("diastolic", "pressure mean", DIASTOLIC),
    _rule("map|mean pressure", "pressure", MEAN),
    _rule("pressure", "", CUFF, MEAN, SYSTOLIC),
    _rule("stump", "pressure mean ica1 ipsi map during", "stump_pressure_mmhg"),
    _rule("reserve|acetazolamide increase", f"acetazolamide {_TESTED}", "reserve_percent"),
    _rule("reserve left|reserve right", _TESTED, "reserve_percent", doubt=_OPERATED_ONLY),
    _rule("asymmetry|perfusion ratio", f"ratio {_TESTED}", "asymmetry"),
    _rule("pixel", "diameter resolution", "pixel_mm"),
    _rule("resolution", "", "pixel_mm", doubt="it is the size of the scan's pixels"),
    _rule("increase", _OBSERVED, "observed_increase_percent"),
    _rule("hyperperfusion", "after surgery present seen", "outcome"),
    _rule("syndrome|hyperperfusion syndrome", "hyperperfusion after", "outcome",
          doubt="the prediction is of a doubled flow, not of the syndrome"),
    _rule("flow modality", "", "flow_ml_min.modality"),
    _rule("outflow modality", "", "outflow_ml_min.modality"),
    _rule("fetal", "pca pcoa side present", "fetal_pca"),
]  # fmt: skip
# Of a carotid's stenosis, by what follows `stenoses.SIDE`.
_STENOSIS_RULES = [
    _rule("nascet", "stenosis ratio diameter", ".ratio_percent"),
    _rule("ecst", "stenosis ratio diameter", ".ecst_percent"),
    _rule("stenosis", "ratio", ".ratio_percent", ".ecst_percent"),
    _rule("occlusion", "present", "", flag="occluded"),
    _rule("near_occlusion", "present", "", flag="near occlusion"),
    _rule("throat", "stenosis diameter", ".throat_mm"),
    _rule("distal", "stenosis diameter", ".distal_mm"),
    _rule("stenosis length", "", ".length_mm"),
    _rule("psv", "stenosis", ".psv_cm_s"),
    _rule("edv", "stenosis", ".edv_cm_s"),
]
# Of an artery, whose name takes the place of the braces.
_DIAMETER = "arteries.{}.diameter_mm"
_ARTERY_RULES = [
    _rule("diameter", "mean", _DIAMETER),
    _rule("length", "", "arteries.{}.length_mm"),
    _rule("present", "", _DIAMETER, flag="present"),
    _rule("seen", "", _DIAMETER, flag="seen"),
    _rule("absent", "", _DIAMETER, flag="absent"),
    _rule("hypoplastic", "", _DIAMETER, flag="hypoplastic"),
    _rule("flow|direction", "flow mean", "flow_ml_min.{}"),
    _rule("outflow", "mean", "outflow_ml_min.{}"),
    _rule("velocity|tcd", "tcd mean", "velocity_cm_s.{}"),
    _rule("perfusion", "mean", "perfusion_ml_100g_min.{}"),
    _rule("stenosis", "nascet", "lesions.{}"),
    _rule("occlusion", "", "lesions.{}", flag="occluded"),
]
# What a unit says of an artery's column, whose heading does not name the quantity.
_TERM_OF_UNIT = {
    **dict.fromkeys(["mm", "cm"], "diameter"),
    **dict.fromkeys(["mL/min", "mL/s", "L/min"], "flow"),
    **dict.fromkeys(["cm/s", "m/s"], "velocity"),
    "mL/100g/min": "perfusion",
    "%": "stenosis",
}
# The segment that is meant by a whole artery: in the circle, and as a territory.
_SEGMENTS = {"aca": ("a1", "a2"), "pca": ("p1", "p2")}
_SIDE_PREFIXES = {"left": "l", "right": "r"}


def meaning_of(heading: str) -> Meaning | None:
    """None if it is nothing that we use."""
    parsed = terms.parsed(heading)
    found = parsed.terms
    meaning = _first_fitting(_PATIENT_RULES, found) or _of_vessel(found, parsed.unit)
    if not meaning:
        return None
    if parsed.has_strangers:
        meaning = replace(meaning, doubt=STRANGE_WORDS)
    modality = min(found & terms.MODALITIES.keys(), default="")
    is_flow = "flow_ml_min." in meaning.keys[0]
    return replace(
        meaning, unit=parsed.unit, modality=modality if is_flow else "", legend=parsed.legend
    )


def _first_fitting(rules: list[_Rule], found: Terms) -> Meaning | None:
    return next((rule.meaning for rule in rules if rule.fits(found)), None)


def _of_vessel(found: Terms, unit: str) -> Meaning | None:
    sides = found & terms.SIDES.keys()
    arteries = found & terms.ARTERIES.keys()
    if len(sides) > 1 or len(arteries) > 1:
        return None
    side = min(sides, default="")
    artery = min(arteries, default="")
    rest = found.difference(sides, arteries, terms.MODALITIES, ["side"])
    if side and _first_fitting([_rule("fetal", "present")], rest):
        return Meaning((f"fetal_pca.{side}",))
    if artery in ("", "ica1") and (meaning := _of_stenosis(rest, side, artery, unit)):
        return meaning
    if not artery:
        return None
    return _of_artery(rest, side, artery, unit, "spect" in found)


def _of_stenosis(rest: Terms, side: str, artery: str, unit: str) -> Meaning | None:
    """With no side, it is the one that is operated on."""
    key = f"stenoses.{side or 'ipsi'}"
    if not rest and (side or artery) and unit in ("", "%"):
        grades = (f"{key}.ratio_percent", f"{key}.ecst_percent")
        # Alone, words like Index, Operated and Left head all sorts of things.
        is_vague = not (artery or unit or side == "contra")
        return Meaning(grades, NOTHING_MEASURED if is_vague else "", is_bare=not unit)
    meaning = _first_fitting(_STENOSIS_RULES, rest)
    if not meaning:
        return None
    doubt = NO_SIDE if meaning.flag == "occluded" and not side else ""
    return replace(meaning, keys=tuple(key + ending for ending in meaning.keys), doubt=doubt)


def _of_artery(rest: Terms, side: str, artery: str, unit: str, by_spect: bool) -> Meaning | None:
    if unit in _TERM_OF_UNIT and rest <= {"mean"}:
        rest |= {_TERM_OF_UNIT[unit]}
    if rest == {"flow"} and unit == "mL/100g/min":  # as cerebral blood flow is always given
        rest = frozenset({"perfusion"})
    elif rest == {"flow"} and by_spect:
        rest = frozenset({"outflow"})
    meaning = _first_fitting(_ARTERY_RULES, rest) if rest else Meaning((_DIAMETER,), is_bare=True)
    if not meaning:
        return None

    in_circle, territory = _SEGMENTS.get(artery, (artery, artery))
    if rest & {"perfusion", "outflow"}:
        segments = [territory]
    elif rest - {"present", "seen", "absent", "hypoplastic"}:
        segments = list(dict.fromkeys([in_circle, territory]))
    else:  # variants are those of the circle
        segments = [in_circle]
    sides = [side] if side else list(terms.SIDES)
    prefixes = [""] if artery in UNPAIRED else [f"{_SIDE_PREFIXES.get(s, s)}_" for s in sides]
    names = [prefix + segment for prefix in prefixes for segment in segments]
    keys = [meaning.keys[0].format(name) for name in names]
    if "direction" not in rest:
        keys = [_as_inflow(key) for key in keys]
    known = tuple(key for key in keys if fields.reader_of(key))
    is_sided = side or artery in UNPAIRED
    return replace(meaning, keys=known, doubt="" if is_sided else NO_SIDE) if known else None


def _as_inflow(key: str) -> str:
    """The flows of the neck are those that both methods use."""
    inflow = "in" + key.removesuffix("1")
    name = fields.absolute(inflow, variables.SIDES[0]).removeprefix("inflow_ml_min.")
    return inflow if name in (*INFLOWS, *VERTEBRALS) else key
