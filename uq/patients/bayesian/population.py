"""What is known of people like the patient before anything is measured: the prior's numbers.

docs/evidence.md gives each one's source, and lists those that are fitted.
"""

import numpy as np
from scipy.special import ndtri

from hemosim.cerebral import variables
from hemosim.network import Array

# Total inflow, from the ICA's 276 mL/min at 25 years and 236 at 71, which is 36 % of it. Fitted, as
# are the shares, to Zarrinkoob et al. (2015), doi:10.1038/jcbfm.2014.241.
TOTAL_AT_AGE = {25.0: 276 / 0.36, 71.0: 236 / 0.36}  # mL/min
TOTAL_LOG_SD = 0.15  # their SD is 17 % over all ages
CEREBELLAR_SHARES = np.array([0.08, 0.04])  # vertebral less basilar, and basilar less the PCAs
BED_SHARES = np.concatenate(
    [(1 - CEREBELLAR_SHARES.sum()) * variables.OUTLET_SHARES, CEREBELLAR_SHARES]
)
# Chosen. A territory's size varies mostly with that of its twin.
TWIN_LOG_SD = 0.12
TERRITORY_LOG_SD = 0.06
CEREBELLUM_LOG_SD = 0.2  # 38 +- 9 % of the posterior inflow

# The least resistance of a bed, as a share of its normal one. The median is fitted to a normal
# reserve of 47 %. Published floors run from 0.53 to 0.68, which is well within this spread.
FLOOR = 0.585
FLOOR_LOG_SD = 0.12
# Of each link [mmHg s/mL]. Neither is measured in people, and both are chosen.
LEPTOMENINGEAL_RESISTANCE = 120.0
OPHTHALMIC_RESISTANCE = 80.0
COLLATERAL_LOG_SD = 0.7

GRADE_LOGIT_SD = 0.3  # chosen: 6 points at 70 %, and 3 at 90 %
UNGRADED_PERCENT = (20.0, 97.0)  # chosen: a stenosis of which only duplex velocities are known
# A grade is read at the narrowest width of a lumen that is seldom round. Chosen: the lumen is an
# ellipse whose long axis is this many times that width.
ASPECT_RANGE = (1.0, 2.0)
# Kt is log-normal about its usual value, with the paper's range as about three SD either way.
KT_LOG_SD = 0.16

# Medians on CTA, from the TopCoW reference diameters [mm]. The basilar's, like the vertebrals' below,
# is fitted to the normal flows. The other arteries have their typical size.
MEDIAN_MM = {"ica2": 3.94, "mca": 3.11, "ba": 3.5}
DIAMETER_LOG_SD = 0.13  # theirs are 0.14 to 0.16, with the error of measuring
# The circle's own segments are as long as in Alastruey et al. (2007), and other arteries as is typical.
LENGTH_MM = {"a1": 12.0, "acoa": 3.0, "p1": 5.0}
# For the arteries that have variants: by share of people, the diameter that they are below [mm].
# Under 1 mm is missing, and under 0.3 absent.
VARIANT_QUANTILES = {
    "acoa": {0.05: 0.3, 0.25: 1.0, 0.5: 1.3, 0.9: 1.95, 0.999: 3.2},
    "pcoa": {0.25: 0.3, 0.57: 1.0, 0.9: 1.9, 0.999: 3.0},
    "a1": {0.01: 0.3, 0.03: 1.0, 0.16: 1.75, 0.5: 2.2, 0.84: 2.7, 0.999: 3.8},
    "p1": {0.02: 0.3, 0.08: 1.0, 0.25: 1.7, 0.5: 2.1, 0.84: 2.5, 0.999: 3.4},
    "va": {0.005: 1.0, 0.05: 2.2, 0.5: 3.6, 0.95: 4.6, 0.999: 5.6},
}
USUAL_SCORES = np.arange(-3.0, 3.5, 0.5)
# Beyond the usual, diameters run on to the ends of the clinical design, and then to any that can be entered.
RARE_SCORE = 5.0
LAST_SCORE = 7.0

# Normal scores are correlated through common factors. These are their loadings, by segment.
TOTAL = "total"  # the total inflow's score follows those of the arteries
SIZE_LOADINGS = {
    **dict.fromkeys(["cca", "ica1", "ica2", "mca", "a2", "p2"], 0.7),  # they correlate at about 0.5
    **{"a1": 0.5, "ba": 0.45, "va": 0.3, "p1": 0.2, "acoa": 0.15, "pcoa": 0.1, TOTAL: 0.6},
}
# A wide PCoA goes with a thin P1, as in a fetal PCA: on both sides at once, and on each alone.
BOTH_FETAL_LOADINGS = {"pcoa": 0.62, "p1": -0.62, "ba": -0.4, "va": -0.25}
ONE_SIDE_LOADINGS = [
    {"pcoa": 0.65, "p1": -0.65, "ica1": 0.15, "ba": -0.2},
    {"a1": 0.65, "acoa": -0.4, "ica1": 0.25, "ica2": 0.25},  # a thin A1 has a wide ACoA
    {"ica1": 0.4, "ica2": 0.4, "cca": 0.3},
]
DOMINANCE_LOADINGS = {"r_va": 0.55, "l_va": -0.55}
SCORED = [*variables.ARTERIES, TOTAL]


def segment_of(artery: str) -> str:
    return artery.split("_")[-1]


def total_ml_min(age: float) -> float:
    """The median total inflow, on the line through the two ages."""
    (young, young_flow), (old, old_flow) = TOTAL_AT_AGE.items()
    return young_flow + (old_flow - young_flow) * (age - young) / (old - young)


def length_mm(artery: str) -> float:
    typical = variables.SIZES["length_mm"][variables.flow_of(artery)]
    return LENGTH_MM.get(segment_of(artery), float(typical))


def diameter_knots(artery: str) -> tuple[Array, Array]:
    """Normal scores, and the diameters at them [mm]. Between knots they go in proportion."""
    sizes = variables.SIZES[variables.flow_of(artery)]
    segment = segment_of(artery)
    if quantiles := VARIANT_QUANTILES.get(segment):
        scores = ndtri(list(quantiles))
        diameters = np.array(list(quantiles.values()))
    else:
        scores = USUAL_SCORES
        diameters = MEDIAN_MM.get(segment, sizes["diameter_mm"]) * np.exp(DIAMETER_LOG_SD * scores)
    least = variables.ABSENT_MM
    low = max(sizes["clinical_diameter_low"], 1.5 * least)
    high = sizes["clinical_diameter_high"]
    return (
        np.array([-LAST_SCORE, -RARE_SCORE, *scores, RARE_SCORE, LAST_SCORE]),
        np.array([least, low, *diameters, high, 2 * high]),
    )


def score_correlations() -> Array:
    """Between the normal scores of SCORED: C = L L' off the diagonal, for loadings L."""

    def on_side(loadings: dict[str, float], sides: str) -> list[float]:
        return [
            loadings.get(segment_of(name), 0.0) * ("_" not in name or name[0] in sides)
            for name in SCORED
        ]

    factors = [on_side(SIZE_LOADINGS, "rl"), on_side(BOTH_FETAL_LOADINGS, "rl")]
    factors += [on_side(loadings, side) for loadings in ONE_SIDE_LOADINGS for side in "rl"]
    factors.append([DOMINANCE_LOADINGS.get(name, 0.0) for name in SCORED])
    correlations = np.transpose(factors) @ np.array(factors)
    np.fill_diagonal(correlations, 1.0)
    return np.asarray(correlations)
