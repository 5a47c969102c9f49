"""Results in plain words."""

from typing import Any

from hemosim.cerebral import variables
from uq.formatting import interval, percent
from uq.patients.patient import BIAS

CONTRADICTION = 0.5  # the unmatched share above which no probability leads the report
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
    side, _, rest = name.rpartition("_")
    return {"r": "right ", "l": "left ", "": ""}[side] + _ARTERIES.get(rest, rest.upper())


def quantity(name: str) -> str:
    if name == BIAS:
        return "shared segmentation bias"
    head, field = name.split(".")
    if head in variables.SIDES:
        return f"{head} {_FIELDS[field]}"
    if field == "diameter_mm":
        return f"{artery(head)} diameter"
    return f"{field if field in ('total', 'unmeasured') else artery(field)} {head.removesuffix('_ml_min')}"


def unmatched_share(result: dict[str, Any]) -> float:
    return float(result["draws"]["unmatched"] / result["draws"]["total"])


def contradictory(result: dict[str, Any]) -> bool:
    return unmatched_share(result) > CONTRADICTION


def status(result: dict[str, Any]) -> str:
    if contradictory(result):
        return "contradictory"
    return "conflict" if result["conflicts"] else "ok"


def short_territories(result: dict[str, Any]) -> str:
    short, total = result["draws"]["short"], result["draws"]["total"]
    worst = sorted(
        (name for name in short if short[name] > 0.5 * max(short.values())),
        key=lambda name: -short[name],
    )
    return ", ".join(f"{artery(name)} ({percent(short[name] / total)} of draws)" for name in worst)


def headline(result: dict[str, Any]) -> str:
    if not (conflicts := result["conflicts"]):
        return _finding(result)
    both_carotids = {"inflow_ml_min.r_ica", "inflow_ml_min.l_ica"} <= set(conflicts)
    caution = (
        f"Check the measured {' and '.join(map(quantity, conflicts))}: "
        f"{'it conflicts' if len(conflicts) == 1 else 'they conflict'} with the stenosis and the "
        f"arteries as entered.{' Are the sides swapped?' if both_carotids else ''}"
    )
    sentences = [caution, _finding(result)]
    return " ".join(reversed(sentences) if contradictory(result) else sentences)


def _finding(result: dict[str, Any]) -> str:
    risk, unmatched, draws = (
        result["hyperperfusion"],
        percent(unmatched_share(result)),
        result["draws"],
    )
    if contradictory(result):
        cause = f"The arteries as given cannot carry the flow to: {short_territories(result)}."
        if draws["not_converged"] > draws["unmatched"] / 2:
            cause = "The model cannot reach this arm pressure together with these flows."
        return (
            f"The measurements contradict the anatomy: {unmatched} of draws could not be matched. "
            f"{cause} "
            "Check those measurements before reading any risk from this page."
        )
    return (
        f"In {percent(risk['probability'])} of simulations consistent with these measurements (95 "
        "% sampling interval "
        f"{interval(risk['interval'])}), flow in the {result['operated_side']} middle cerebral "
        "artery more than doubled "
        f"after surgery. {unmatched} of draws could not be matched to the measurements."
    )


def decisive(result: dict[str, Any]) -> tuple[str, list[str]]:
    """The output that was ranked, and the measurement with the largest total index followed by its ties.

    The list is empty where no ranking can be trusted.
    """
    analysed = result["sensitivity"]
    output = "matchability" if contradictory(result) else "increase"
    if not analysed[output]:
        return output, []
    indices = {
        name: entry
        for name, entry in analysed[output]["parameters"].items()
        if not name.endswith(".kt")
    }
    order = sorted(indices, key=lambda name: -indices[name]["total"])
    return output, [
        name
        for name in order
        if indices[name]["total_interval"][1] >= indices[order[0]]["total_interval"][0]
    ]


def advice(result: dict[str, Any]) -> str:
    output, names = decisive(result)
    if not names:
        return "No measurement can be singled out."
    what = "whether a draw can be matched" if output == "matchability" else "the flow increase"
    verb = "repeating" if result["inputs"][names[0]]["source"] != "assumed" else "making"
    sentence = f"The measurement most worth {verb} is the {quantity(names[0])}: "
    sentence += f"it has the largest total effect on {what}."
    if len(names) > 1:
        sentence += (
            f" The intervals do not separate it from: {', '.join(map(quantity, names[1:5]))}."
        )
    return sentence


def unmatched_reason(short: Any) -> str:
    if not short.any():
        return "the calibration does not converge; the arm pressure may be out of the heart's reach"
    names = ", ".join(name for name, flag in zip(variables.OUTLETS, short, strict=True) if flag)
    return f"the arteries cannot carry the flow to {names} at any positive resistance"
