"""Variants of the circle, and their prevalence in groups of subjects.

The definitions and tests are those of the CTA study in docs/imaging.md.
"""

from itertools import combinations
from typing import Any

from imaging.geometry.circle import Circle

SEGMENTS = ["l_a1", "r_a1", "acoa", "l_pcoa", "r_pcoa", "l_p1", "r_p1"]
PARTS = {"front": SEGMENTS[:3], "back": SEGMENTS[3:], "whole": SEGMENTS}
COLUMNS = ["id", *SEGMENTS, *PARTS]
HYPOPLASTIC_SHARE = 0.3  # of the other side's diameter
# A subject counts under a heading if any of its segments is not normal.
FINDINGS = {
    "acoa": ["acoa"],
    "a1": ["l_a1", "r_a1"],
    "pcoa": ["l_pcoa", "r_pcoa"],
    "p1": ["l_p1", "r_p1"],
    **{f"{part} incomplete": segments for part, segments in PARTS.items()},
}
COMPARISON_COLUMNS = [
    "grouping",
    "finding",
    "group_a",
    "with_a",
    "size_a",
    "group_b",
    "with_b",
    "size_b",
    "test",
    "p",
]


def classify(circle: Circle) -> dict[str, str]:
    def state(segment: str) -> str:
        if segment not in circle.diameters:
            return "absent"
        other = circle.diameters.get({"l": "r", "r": "l"}.get(segment[0], "") + segment[1:], 0.0)
        return "hypoplastic" if circle.diameters[segment] < HYPOPLASTIC_SHARE * other else "present"

    states = {segment: state(segment) for segment in SEGMENTS}
    whole = {
        part: all(states[s] == "present" for s in segments) for part, segments in PARTS.items()
    }
    return states | {
        part: "complete" if complete else "incomplete" for part, complete in whole.items()
    }


def significance(with_a: int, size_a: int, with_b: int, size_b: int) -> tuple[str, float]:
    """Pearson's chi-square, or Fisher's exact test where a count is expected to be under 5."""
    from scipy import stats  # slow to import, and only groups need it

    table = [[with_a, size_a - with_a], [with_b, size_b - with_b]]
    if stats.contingency.expected_freq(table).min() < 5:
        return "Fisher", float(stats.fisher_exact(table).pvalue)
    return "chi-square", float(stats.chi2_contingency(table, correction=False).pvalue)


def compare(subjects: list[dict[str, str]], groups: dict[str, dict[str, str]]) -> list[list[Any]]:
    """Every pair of groups within each grouping. `groups` maps a grouping to each ID's group."""
    rows = []
    for grouping, membership in groups.items():
        members: dict[str, list[dict[str, str]]] = {}
        for subject in subjects:
            if subject["id"] in membership:
                members.setdefault(membership[subject["id"]], []).append(subject)
        for a, b in combinations(sorted(members), 2):
            for finding, segments in FINDINGS.items():
                first, second = (
                    (
                        sum(any(s[name] != "present" for name in segments) for s in members[group]),
                        len(members[group]),
                    )
                    for group in (a, b)
                )
                rows.append(
                    [grouping, finding, a, *first, b, *second, *significance(*first, *second)]
                )
    return rows
