"""A record's stenoses: what was entered of each is checked and brought to one description."""

import math
from typing import Any

from hemosim.cerebral import variables
from hemosim.physics import stenosis
from uq.patients import words
from uq.patients.fields import DISTAL_MM, LESION_MM
from uq.patients.patient import DUPLEX, OCCLUDED_PERCENT, Size, Stenosis, ends, middle
from uq.patients.readers import ECST_OFFSET, ECST_SLOPE
from uq.patients.record import Record
from uq.patients.report import phrases

GRADES = ("ratio_percent", "ecst_percent", "throat_mm")

# Rv is checked with the closed loop's viscosity. The slack was chosen to cover any other blood's.
LESION_SLACK = 2.0
RV_ROUNDING = 0.05  # mmHg s/mL: Yuhn et al. (2022) give Rv to one decimal
# Chosen: two gradings of one stenosis may differ by a band of ten points.
GRADE_SLACK = 10.0
WIDEST_IMPLIED_DISTAL_MM = float(
    variables.SIZES["clinical_diameter_high"][variables.flow_of("l_ica1")]
)
NEAR_OCCLUSION_PERCENT = ends(words.GRADES["near occlusion"])[0]


def carotid_stenosis(record: Record, side: str) -> Stenosis | None:
    """None if there is none, or if it has a fault."""
    key = f"stenoses.{side}"
    entered = record.under(f"{key}.")
    details = [f"{key}.{name}" for name in entered if name not in GRADES]
    if not record.clean(key) or not (entered or key in record.values):
        return None
    _take_ecst(record, side, entered)
    _take_word(record, side, entered)
    if not entered.keys() & {*GRADES, *DUPLEX}:
        cause = "give one of ratio_percent (NASCET), ecst_percent, throat_mm and psv_cm_s"
        record.fault(f"{key}.ratio_percent", cause)

    grade = middle(entered.get("ratio_percent", math.nan))
    if grade in (0, OCCLUDED_PERCENT) and "throat_mm" in entered:
        record.fault(f"{key}.throat_mm", f"the stenosis is {grade:g} %, but has throat_mm too")
    if not record.clean(key):
        return None
    if grade == 0:
        record.unused(details, f"the {side} carotid has no stenosis")
        return None
    if grade == OCCLUDED_PERCENT:
        record.unused(details, f"the {side} carotid is occluded")
        return Stenosis(occluded=True)
    for name in DUPLEX:
        if entered.get(name) == 0:
            record.fault(f"{key}.{name}", "is 0, but the carotid is not given as occluded")
    if "ratio_percent" in entered and "throat_mm" in entered:
        _join_grade_and_throat(record, side, entered)
    lesion = Stenosis(**entered)
    _check_lesion(record, side, lesion)
    return lesion


def _gap(first: Size, second: Size) -> float:
    """Between two numbers or ranges; at most 0 where they meet."""
    first_low, first_high = ends(first)
    second_low, second_high = ends(second)
    return max(first_low - second_high, second_low - first_high)


def _take_ecst(record: Record, side: str, entered: dict[str, Any]) -> None:
    """It becomes the NASCET grade, unless that was entered too."""
    ecst = entered.pop("ecst_percent", None)
    if ecst is None:
        return
    if "ratio_percent" in entered:
        record.unused([f"stenoses.{side}.ecst_percent"], "the NASCET grade is given")
        return
    low, high = (max((end - ECST_OFFSET) / ECST_SLOPE, 0.0) for end in ends(ecst))
    nascet = (low, high) if high > low else low
    meaning = f"{phrases.size(nascet, '.0f')} % NASCET" if high else "no stenosis by NASCET"
    record.remarks.append(
        f"The {side} stenosis of {phrases.size(ecst)} % ECST is taken as {meaning}."
    )
    entered["ratio_percent"] = nascet


def _take_word(record: Record, side: str, entered: dict[str, Any]) -> None:
    """A word under the side's own key gives the grade. A grade beside it must say the same."""
    key = f"stenoses.{side}"
    if key not in record.values:
        return
    meant = record.values[key]
    grade = entered.setdefault("ratio_percent", meant)
    is_near_occlusion = meant == words.GRADES["near occlusion"]
    if is_near_occlusion and 0 < ends(grade)[1] < NEAR_OCCLUSION_PERCENT:
        entered["ratio_percent"] = meant
        reason = "the collapsed artery beyond a near occlusion makes it too low"
        record.unused([f"the {side} grade of {phrases.size(grade)} %"], reason)
    elif _gap(grade, meant) > 0:
        record.fault(key, f"is {record.texts[key]}, but has a grade of {phrases.size(grade)} % too")
    elif not isinstance(meant, tuple):
        entered["ratio_percent"] = meant
    elif grade != meant:
        record.unused([key], "the grade is given")


def _join_grade_and_throat(record: Record, side: str, entered: dict[str, Any]) -> None:
    """Keeps one of them. Two numbers also give the diameter beyond: throat / (1 - grade)."""
    grade = entered["ratio_percent"]
    throat = entered["throat_mm"]
    both = f"{phrases.size(grade)} % with a throat of {phrases.size(throat)} mm"
    distal = entered.get("distal_mm")
    if distal is None and not isinstance(grade, tuple):
        implied = middle(throat) / (1 - grade / 100)
        if DISTAL_MM[0] <= implied <= WIDEST_IMPLIED_DISTAL_MM:
            entered["distal_mm"] = implied
            del entered["throat_mm"]
            record.remarks.append(
                f"The {side} stenosis of {both} is taken to be {implied:.1f} mm wide beyond it."
            )
            return

    del entered["ratio_percent"]
    narrowest, widest = ends(distal or (DISTAL_MM[0], WIDEST_IMPLIED_DISTAL_MM))
    least_throat, most_throat = ends(throat)
    possible = (100 * (1 - most_throat / narrowest), 100 * (1 - least_throat / widest))
    # A grade of a near occlusion is only a label, since the artery beyond it collapses.
    if distal and ends(grade)[0] >= NEAR_OCCLUSION_PERCENT:
        possible = (possible[0], 100 * (1 - least_throat / WIDEST_IMPLIED_DISTAL_MM))
    if _gap(grade, possible) > GRADE_SLACK:
        beyond = f"{distal:g} mm" if distal else "any diameter"
        cause = f"{both} does not fit {beyond} beyond the stenosis; check them, or give only one"
        record.fault(f"stenoses.{side}.throat_mm", cause)
    record.remarks.append(f"The {side} stenosis of {both} is taken by its throat, not its grade.")


def _carotid_mm(record: Record, side: str) -> float:
    name = f"{side[0]}_ica1"
    entered = record.values.get(f"arteries.{name}.diameter_mm")
    if isinstance(entered, str):  # absent or unseen
        return variables.ABSENT_MM
    typical = variables.SIZES["diameter_mm"][variables.flow_of(name)]
    return float(middle(entered or typical))


def _check_lesion(record: Record, side: str, lesion: Stenosis) -> None:
    key = f"stenoses.{side}"
    throat, distal = lesion.sizes_mm(_carotid_mm(record, side))
    if lesion.psv_cm_s and lesion.edv_cm_s and lesion.edv_cm_s >= lesion.psv_cm_s:
        record.fault(f"{key}.edv_cm_s", "must be below psv_cm_s")
    if throat >= distal:
        return record.fault(f"{key}.throat_mm", "must be below distal_mm")
    if lesion.ratio_percent and throat == variables.ABSENT_MM:
        record.remarks.append(
            f"The {side} stenosis of {phrases.size(lesion.ratio_percent)} % is taken as "
            f"{100 * (1 - throat / distal):.1f} %: no throat is narrower than {throat:g} mm."
        )
    if (resistance := lesion.viscous_resistance) is None:
        return None
    if lesion.length_mm is not None:
        return record.fault(f"{key}.length_mm", "give viscous_resistance or length_mm, not both")
    # Rv goes with the inverse fourth power of the throat, so a slip in either gives an absurd length.
    per_mm = stenosis.resistance_per_mm(throat, distal, variables.VISCOSITY)
    least = per_mm * LESION_MM[0] / LESION_SLACK - RV_ROUNDING
    most = per_mm * LESION_MM[1] * LESION_SLACK + RV_ROUNDING
    if not least <= resistance <= most:
        record.fault(
            f"{key}.viscous_resistance",
            f"{resistance:g} with a throat of {throat:.2g} mm means a lesion "
            f"{resistance / per_mm:.3g} mm long; check it against the grade, or give length_mm",
        )
    return None


def other_lesions(record: Record) -> dict[str, Size]:
    """The grade of each artery that has one above 0."""
    lesions = {}
    for artery in variables.ARTERIES:
        key = f"lesions.{artery}"
        grades = {record.values.get(key), record.values.get(f"{key}.ratio_percent")}
        entered = [grade for grade in grades if grade is not None]
        if len(entered) > 1:
            record.fault(key, "differs from its ratio_percent; give one of them")
        elif entered and middle(entered[0]) > 0:
            lesions[artery] = entered[0]
    return lesions
