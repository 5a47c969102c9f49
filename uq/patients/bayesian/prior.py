"""Whole patients like this one, from independent standard normals, before any flow is weighed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

from hemosim.cerebral import variables
from hemosim.cerebral.carotid_stenosis import Values, set_stenosis
from hemosim.distributions import Uniform
from hemosim.network import Array
from hemosim.physics import stenosis
from uq.patients import surgery
from uq.patients.bayesian import population
from uq.patients.bayesian.diameters import Diameters, symmetric_root
from uq.patients.patient import (
    ASSUMED_LESION_MM,
    LEAST_DISTAL_MM,
    LEAST_DISTAL_PER_THROAT,
    OCCLUDED_PERCENT,
    Patient,
    Size,
    Stenosis,
    group_of,
    middle,
)
from uq.patients.result import Source

TOTAL = "demand.total"
CEREBELLUM = "demand.cerebellum"
TERRITORIES = [f"demand.{outlet}" for outlet in variables.OUTLETS]
FLOOR = "beds.floor"
LEPTOMENINGEAL = "collaterals.leptomeningeal"
OPHTHALMIC = "collaterals.ophthalmic"
MOST_FLOOR = 0.95  # chosen, so that every bed can dilate

_TWINS = np.kron(np.eye(len(variables.OUTLETS) // 2), np.ones((2, 2)))
_TERRITORY_ROOT = symmetric_root(
    population.TWIN_LOG_SD**2 * _TWINS + population.TERRITORY_LOG_SD**2 * np.eye(len(_TWINS))
)

Scores = dict[str, Array]  # a standard normal for each draw, by the name of its factor


class Factor(NamedTuple):
    group: str
    source: Source


@dataclass(frozen=True)
class Subjects:
    """Arrays have a row for each draw.

    inputs      the model's 90, in which regulation has yet to set the beds and the scale
    demand      of each bed [mL/min]
    floor       the least resistance of a bed, as a share of its normal one
    quantities  all that was drawn or fixed, by name and in the user's units
    """

    inputs: Array
    demand: Array
    floor: Array
    quantities: dict[str, Values]


def _source_of(size: Size | None) -> Source:
    if size is None:
        return "assumed"
    return "range" if isinstance(size, tuple) else "measured"


def _within(ends: tuple[float, float], score: Array) -> Array:
    return Uniform(*ends).quantile(ndtr(score))


def _near(ratio: Values, score: Array) -> Array:
    """A grade, as a share, with the error of reading it."""
    return np.asarray(expit(logit(ratio) + population.GRADE_LOGIT_SD * score))


def _grade(percent: Size, score: Array) -> Array:
    """As a share."""
    if isinstance(percent, tuple):
        return _within(percent, score) / 100
    return _near(percent / 100, score)


def _round_throat(width: Values, distal: Values, aspect: Values) -> Values:
    """The diameter of a circle with the area of the elliptical throat, which fits in the artery."""
    return np.sqrt(width * np.minimum(aspect * width, distal))


class Prior:
    """`factors` has the independent normals, in the order of their columns.

    Without `has_paths` the leptomeningeal, ophthalmic and cerebellar paths are shut.
    """

    def __init__(self, patient: Patient, viscosity: float, has_paths: bool = True) -> None:
        self.patient = patient
        self.viscosity = viscosity
        self.has_paths = has_paths
        self.diameters = Diameters(patient)
        self.lengths = np.array(
            [
                patient.lengths_mm.get(name, population.length_mm(name))
                for name in variables.ARTERIES
            ]
        )

        self.factors: dict[str, Factor] = {}
        for artery in self.diameters.drawn:
            self.factors[f"{artery}.diameter_mm"] = Factor(group_of(artery), self.source_of(artery))
        self.factors |= dict.fromkeys([TOTAL, *TERRITORIES], Factor("demand", "model"))
        self.factors[FLOOR] = Factor("dilation", "model")
        if has_paths:
            self.factors[CEREBELLUM] = Factor("demand", "model")
            secondary = Factor("secondary collaterals", "model")
            self.factors |= dict.fromkeys([LEPTOMENINGEAL, OPHTHALMIC], secondary)
        for side, lesion in patient.stenoses.items():
            self.factors |= self._stenosis_factors(side, lesion)
        for artery, percent in patient.lesions_percent.items():
            if percent != OCCLUDED_PERCENT:
                self.factors[f"lesions.{artery}"] = Factor("other lesions", _source_of(percent))

    def source_of(self, artery: str) -> Source:
        entry = self.diameters.entries.get(artery)
        return entry.source if entry else "assumed"

    def entered(self) -> dict[str, tuple[Source, Size]]:
        """Those of `Subjects.quantities` that the patient's record gives, as it gives them."""
        found: dict[str, tuple[Source, Size]] = {}
        for artery, entry in self.diameters.entries.items():
            is_window = entry.source in ("range", "unseen") and entry.sd > 0
            size = (entry.low, entry.high) if is_window else entry.value
            found[f"{artery}.diameter_mm"] = entry.source, size
        for side, lesion in self.patient.stenoses.items():
            for field in ("ratio_percent", "throat_mm", "distal_mm", "length_mm"):
                if size := getattr(lesion, field):
                    found[f"{side}.{field}"] = _source_of(size), size
            if lesion.occluded:
                found[f"{side}.ratio_percent"] = "occluded", OCCLUDED_PERCENT
        for artery, size in self.patient.lesions_percent.items():
            found[f"lesions.{artery}"] = (
                "occluded" if size == OCCLUDED_PERCENT else _source_of(size),
                size,
            )
        return found

    @staticmethod
    def _stenosis_factors(side: str, lesion: Stenosis) -> dict[str, Factor]:
        if lesion.occluded:
            return {}
        group = f"{side} stenosis"
        grade = Factor(group, _source_of(lesion.ratio_percent or lesion.throat_mm))
        factors = {f"{side}.ratio_percent": grade}
        factors |= dict.fromkeys([f"{side}.aspect", f"{side}.kt"], Factor(group, "model"))
        if lesion.length_mm is None and lesion.viscous_resistance is None:
            factors[f"{side}.length_mm"] = Factor(group, "assumed")
        return factors

    def subjects(self, points: Array) -> Subjects:
        """`points` is (draw, factor), and may have further columns."""
        scores = dict(zip(self.factors, np.ascontiguousarray(points.T), strict=False))
        diameters, total_score = self.diameters.at(points[:, : len(self.diameters.drawn) + 1])
        names = variables.INPUTS[variables.DIAMETERS]
        quantities: dict[str, Values] = dict(zip(names, diameters.T, strict=True))

        inputs = np.zeros((len(points), len(variables.ALL_INPUTS)))
        inputs[:, variables.DIAMETERS] = diameters
        inputs[:, variables.LENGTHS] = self.lengths
        inputs[:, variables.AGE] = self.patient.age
        inputs[:, variables.DISTAL] = diameters[:, variables.CAROTID_DIAMETERS]
        for side, lesion in self.patient.stenoses.items():
            quantities |= self._set_stenosis(inputs, side, lesion, scores)
        quantities |= self._set_lesions(inputs, scores)
        if self.has_paths:
            quantities |= self._set_collaterals(inputs, scores)

        demand = self._demand(total_score, scores)
        quantities[TOTAL] = demand.sum(axis=1)
        quantities |= dict(zip(TERRITORIES, demand.T, strict=False))
        if self.has_paths:
            quantities[CEREBELLUM] = demand[:, len(TERRITORIES) :].sum(axis=1)
        floor = population.FLOOR * np.exp(population.FLOOR_LOG_SD * scores[FLOOR])
        quantities[FLOOR] = floor = np.minimum(floor, MOST_FLOOR)
        return Subjects(inputs, demand, floor, quantities)

    def _demand(self, total_score: Array, scores: Scores) -> Array:
        log_demand = np.zeros((len(variables.BEDS), len(total_score)))
        log_demand[: len(TERRITORIES)] = _TERRITORY_ROOT @ [scores[name] for name in TERRITORIES]
        log_demand[len(TERRITORIES) :] = population.CEREBELLUM_LOG_SD * scores.get(CEREBELLUM, 0.0)
        log_demand += population.TOTAL_LOG_SD * total_score
        medians = population.total_ml_min(self.patient.age) * population.BED_SHARES
        medians[len(TERRITORIES) :] *= self.has_paths
        return np.asarray(medians * np.exp(log_demand.T))

    def _set_stenosis(
        self, inputs: Array, side: str, lesion: Stenosis, scores: Scores
    ) -> dict[str, Values]:
        carotid = inputs[:, variables.flow_of(f"{side[0]}_ica1")]
        widest_throat = np.max(lesion.throat_mm or 0.0)
        least = max(LEAST_DISTAL_MM, LEAST_DISTAL_PER_THROAT * widest_throat)
        distal: Values = lesion.distal_mm or np.maximum(carotid, least)
        if lesion.occluded:
            surgery.occlude(inputs, side, distal, self.viscosity)
            return {f"{side}.ratio_percent": OCCLUDED_PERCENT}

        ratio = self._ratio(lesion, distal, scores[f"{side}.ratio_percent"])
        throat = np.maximum(distal * (1 - ratio), variables.ABSENT_MM)
        aspect = _within(population.ASPECT_RANGE, scores[f"{side}.aspect"])
        kt = stenosis.KT_DEFAULT * np.exp(population.KT_LOG_SD * scores[f"{side}.kt"])
        kt = np.clip(kt, *stenosis.KT_RANGE)
        length: Values
        if lesion.viscous_resistance is not None:
            # The length is what is kept, so that the resistance follows each drawn throat.
            entered_throat, entered_distal = lesion.sizes_mm(self._entered_carotid_mm(side))
            usual = _round_throat(entered_throat, entered_distal, middle(population.ASPECT_RANGE))
            per_mm = stenosis.resistance_per_mm(usual, entered_distal, self.viscosity)
            length = lesion.viscous_resistance / per_mm
        else:
            length = lesion.length_mm or _within(ASSUMED_LESION_MM, scores[f"{side}.length_mm"])
        set_stenosis(
            inputs, side, _round_throat(throat, distal, aspect), distal, length, kt, self.viscosity
        )
        return {
            f"{side}.ratio_percent": 100 * (1 - throat / distal),
            f"{side}.throat_mm": throat,
            f"{side}.distal_mm": distal,
            f"{side}.length_mm": length,
            f"{side}.aspect": aspect,
            f"{side}.kt": kt,
        }

    def _entered_carotid_mm(self, side: str) -> float:
        artery = f"{side[0]}_ica1"
        typical = variables.SIZES["diameter_mm"][variables.flow_of(artery)]
        entry = self.diameters.entries.get(artery)
        return entry.value if entry else float(typical)

    @staticmethod
    def _ratio(lesion: Stenosis, distal: Values, score: Array) -> Array:
        """The share of the diameter that is lost. It rises with the score, however it was entered."""
        if isinstance(lesion.throat_mm, tuple):
            return np.maximum(1 - _within(lesion.throat_mm, -score) / distal, 0.0)
        if lesion.throat_mm:
            return _near(1 - middle(lesion.throat_mm) / distal, score)
        return _grade(lesion.ratio_percent or population.UNGRADED_PERCENT, score)

    def _set_lesions(self, inputs: Array, scores: Scores) -> dict[str, Values]:
        quantities: dict[str, Values] = {}
        for artery, percent in self.patient.lesions_percent.items():
            name = f"lesions.{artery}"
            drawn = 100 * _grade(percent, scores[name]) if name in scores else OCCLUDED_PERCENT
            inputs[:, variables.LESIONS.start + variables.flow_of(artery)] = drawn
            quantities[name] = drawn
        return quantities

    @staticmethod
    def _set_collaterals(inputs: Array, scores: Scores) -> dict[str, Values]:
        """Their quantities are resistances [mmHg s/mL]."""
        quantities: dict[str, Values] = {}
        for name, median, columns in (
            (LEPTOMENINGEAL, population.LEPTOMENINGEAL_RESISTANCE, variables.LEPTOMENINGEAL),
            (OPHTHALMIC, population.OPHTHALMIC_RESISTANCE, variables.OPHTHALMIC),
        ):
            resistance = median * np.exp(population.COLLATERAL_LOG_SD * scores[name])
            inputs[:, columns] = 1 / resistance[:, None]
            quantities[name] = resistance
        return quantities
