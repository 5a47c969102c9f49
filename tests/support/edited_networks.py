"""Our closed loop with a branch, a narrowing or a link more."""

from hemosim.formats import CLOSED_LOOP

BASILAR_TIP = 55
FREE_NODE = 90


def write_network(folder, appended, old="", new=""):
    text = CLOSED_LOOP.read_text()
    assert old in text
    (folder / "network.yaml").write_text(text.replace(old, new) + appended)
    return folder / "network.yaml"


def added_vessel(start, end=FREE_NODE, drain="upper"):
    keys = f"name: added, nodes: [{start}, {end}], length_mm: 40, diameter_mm: [1.8, 1.8]"
    keys += ", stiffness: 1"
    if end == FREE_NODE:
        windkessel = "resistance: 100, compliance: 0.01, inertance: 0.05, r1: 0.2"
        keys += f", outlet: {{{windkessel}, drains_to: {drain}}}"
    return f"  - {{{keys}}}\n"


def stenoses(*lesions):
    """Each is a vessel, a position and a ratio in per cent."""
    lines = [
        f"  s{i}: {{vessel: {vessel}, position: {position}, ratio_percent: {ratio}}}\n"
        for i, (vessel, position, ratio) in enumerate(lesions)
    ]
    return "stenoses:\n" + "".join(lines)


def link(source, target, resistance):
    return f"links:\n  collateral: {{between: [{source}, {target}], resistance: {resistance}}}\n"


_LEFT_SUBCLAVIAN = "[10, 15], length_mm: 35, diameter_mm: "
# The arguments of `write_network`.
EDITS = {
    "cerebellar branch": [added_vessel(BASILAR_TIP)],
    "branch into the lower veins": [added_vessel(6, drain="lower")],
    "branch at an outlet": [added_vessel(59)],
    "branch at a carotid fork": [added_vessel(5)],
    "second acoa": [added_vessel(60, 62)],
    "split basilar": [added_vessel(91, BASILAR_TIP), "nodes: [6, 55]", "nodes: [6, 91]"],
    "thin subclavian": ["", _LEFT_SUBCLAVIAN + "[8.5, 8.14]", _LEFT_SUBCLAVIAN + "[2.5, 2.5]"],
    "subclavian steal": [stenoses(("l_subclavian_1", 0.5, 85))],
    "brachiocephalic stenosis": [stenoses(("brachiocephalic", 0.5, 75))],
    "stenosed arm": [stenoses(("arm", 0.2, 80))],
    "tandem stenoses": [stenoses(("r_mca", 0.2, 60), ("r_mca", 0.8, 50), ("l_ica1", 0.9, 60))],
    "ophthalmic link": [link(38, 46, 30)],
    "bypass": [link(4, 46, 0.5)],
    "linked beds": [link("outlets.r_mca", "outlets.r_a2", 40)],
    "bed linked to the scalp": [link("outlets.r_mca", "outlets.r_maxillary", 100)],
}
