"""What is uncertain about a patient, and how a set of values becomes the model's inputs and targets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from hemosim.cerebral import variables
from hemosim.network import Array
from hemosim.physics import stenosis
from uq.patients.patient import BIAS, INFLOWS, MODALITIES, Patient, Stenosis

PIXELS = 2
DEFAULT_PIXEL_MM = 0.47  # the coarsest scan in Yuhn et al. (2022)
UNSEEN_ACOA_MM = 2.6
ASSUMED_LESION_MM = (5.0, 20.0)
# Total inflow by age: 748 mL/min at 19-29 years and 474 at 80-89 (Radiology 1998;209:667). With
# an SD near 120, two SD are about 40 %. Shares of the three inflows: Tanaka et al. (2006).
TOTAL_BY_AGE = ((24.0, 85.0), (748.0, 474.0))
INFLOW_SHARES = {"r_ica": 0.3935, "l_ica": 0.3935, "ba": 0.213}
ASSUMED_SPREAD = 0.4
Z95 = 1.959964

GROUPS = {
    "front collaterals": ("acoa", "r_a1", "l_a1"),
    "rear collaterals": ("r_pcoa", "l_pcoa", "r_p1", "l_p1"),
}


@dataclass(frozen=True)
class Quantity:
    """A value and its range, which is cut at `least`.

    source  measured, from Rv, range, absent, occluded, unseen, assumed or model
    """

    name: str
    group: str
    source: str
    nominal: float
    low: float
    high: float
    least: float = 0.0

    @property
    def cut(self) -> float:
        """The share of the range that lies below `least`."""
        return (self.least - self.low) / (self.high - self.low) if self.low < self.least else 0.0

    @property
    def uncertain(self) -> bool:
        return self.high > max(self.low, self.least)

    def quantile(self, share: Array, distribution: str) -> Array:
        """Normal and log-normal apply to measurements, whose range is then about the central 95 %."""
        if distribution == "uniform" or self.source != "measured":
            low = max(self.low, self.least)
            return low + (self.high - low) * share
        forward, back = (
            (np.log, np.exp) if distribution == "lognormal" else (np.asarray, np.asarray)
        )
        centre: Any = forward(self.nominal)
        sd = (forward(self.high) - centre) / Z95
        below = ndtr((forward(max(self.least, 0.01 * self.nominal)) - centre) / sd)
        return np.asarray(
            back(centre + sd * ndtri(np.clip(below + (1 - below) * share, 1e-12, 1 - 1e-12)))
        )


def _fixed(name: str, group: str, source: str, value: float) -> Quantity:
    return Quantity(name, group, source, value, value, value)


def _about(
    name: str, group: str, source: str, value: float, reach: float, least: float = 0.0
) -> Quantity:
    return Quantity(name, group, source, value, value - reach, value + reach, least)


def _between(name: str, group: str, source: str, low: float, high: float) -> Quantity:
    return Quantity(name, group, source, (low + high) / 2, low, high)


class Uncertainty:
    """`quantities` has all that is drawn or fixed; `drawn` those that vary, in the order of columns."""

    def __init__(
        self,
        patient: Patient,
        viscosity: float,
        distribution: str = "uniform",
        shared_bias: float = 0.0,
    ) -> None:
        self.patient, self.viscosity, self.distribution = patient, viscosity, distribution
        self.blur = PIXELS * (DEFAULT_PIXEL_MM if patient.pixel_mm is None else patient.pixel_mm)
        self.own_blur = (1 - shared_bias) * self.blur
        self.quantities = {q.name: q for q in map(self._diameter, variables.SIZES)}
        for side, lesion in patient.stenoses.items():
            self.quantities |= {q.name: q for q in self._stenosis(side, lesion)}
        self.quantities |= {q.name: q for q in self._flows()}
        if shared_bias:
            bias = _about(BIAS, "segmentation bias", "model", 0.0, shared_bias * self.blur, -np.inf)
            self.quantities[BIAS] = bias
        self.lengths = np.array(
            [patient.lengths_mm.get(str(s["artery"]), s["length_mm"]) for s in variables.SIZES]
        )

    @property
    def drawn(self) -> list[Quantity]:
        return [quantity for quantity in self.quantities.values() if quantity.uncertain]

    def _diameter(self, typical: Any) -> Quantity:
        artery = str(typical["artery"])
        name, given = f"{artery}.diameter_mm", self.patient.diameters_mm.get(artery)
        group = next(
            (group for group, members in GROUPS.items() if artery in members), "other diameters"
        )
        if given is None:
            low, high = float(typical["diameter_low"]), float(typical["diameter_high"])
            return Quantity(name, group, "assumed", float(typical["diameter_mm"]), low, high)
        if given == "absent":
            return _fixed(name, group, "absent", variables.ABSENT_MM)
        if given == "unseen":
            widest = UNSEEN_ACOA_MM if artery == "acoa" else max(self.blur, variables.ABSENT_MM)
            return _between(name, group, "unseen", variables.ABSENT_MM, widest)
        if isinstance(given, tuple):
            return _between(name, group, "range", *given)
        return _about(name, group, "measured", float(given), self.own_blur, variables.ABSENT_MM)

    def _stenosis(self, side: str, lesion: Stenosis) -> list[Quantity]:
        group, carotid = f"{side} stenosis", self.quantities[f"{side[0]}_ica1.diameter_mm"]
        names = [f"{side}.{field}" for field in ("throat_mm", "distal_mm", "length_mm", "kt")]
        throat, distal = lesion.sizes_mm(carotid.nominal)
        if lesion.occluded:
            values = (throat, distal, stenosis.LENGTH_MM, stenosis.KT_DEFAULT)
            return [
                _fixed(name, group, "occluded", value)
                for name, value in zip(names, values, strict=True)
            ]
        if lesion.viscous_resistance is not None:
            per_mm = stenosis.resistance_per_mm(throat, distal, self.viscosity)
            length = _fixed(names[2], group, "from Rv", lesion.viscous_resistance / per_mm)
        elif lesion.length_mm:
            length = _fixed(names[2], group, "measured", lesion.length_mm)
        else:
            length = Quantity(names[2], group, "assumed", stenosis.LENGTH_MM, *ASSUMED_LESION_MM)
        if lesion.distal_mm:
            beyond = _about(names[1], group, "measured", distal, self.own_blur, 1.5)
        else:
            beyond = _about(
                names[1],
                group,
                "assumed",
                distal,
                max(carotid.high - carotid.nominal, self.blur),
                1.5,
            )
        return [
            _about(names[0], group, "measured", throat, self.own_blur, variables.ABSENT_MM),
            beyond,
            length,
            Quantity(names[3], group, "model", stenosis.KT_DEFAULT, *stenosis.KT_RANGE),
        ]

    def _flows(self) -> list[Quantity]:
        patient = self.patient
        total = float(np.interp(patient.age, *TOTAL_BY_AGE))

        def measured(kind: str, name: str, value: float, modality: str) -> Quantity:
            return _about(
                f"{kind}_ml_min.{name}", f"{kind}s", "measured", value, MODALITIES[modality] * value
            )

        def assumed(kind: str, name: str, value: float) -> Quantity:
            return _about(
                f"{kind}_ml_min.{name}", f"{kind}s", "assumed", value, ASSUMED_SPREAD * value
            )

        modality = patient.inflow_modality or "ultrasound"
        flows = [
            measured("inflow", name, value, modality)
            for name, value in patient.inflow_ml_min.items()
        ]
        missing = [name for name in INFLOWS if name not in patient.inflow_ml_min]
        if missing:
            # The arteries share one brain, so what the measured ones lack the others carry.
            shut = {
                f"{side[0]}_ica" for side, lesion in patient.stenoses.items() if lesion.occluded
            }
            share = sum(INFLOW_SHARES[name] for name in missing if name not in shut)
            rest = (
                max(total - sum(patient.inflow_ml_min.values()), 0.5 * share * total)
                if share
                else 0.0
            )
            name = "unmeasured" if flows else "total"
            reach = ASSUMED_SPREAD * total if share else 0.0
            flows.append(
                _about(f"inflow_ml_min.{name}", "inflows", "assumed", rest, reach, 0.25 * rest)
            )

        shares, known = (
            dict(zip(variables.OUTLETS, variables.OUTLET_SHARES.tolist(), strict=True)),
            patient.outflow_ml_min,
        )
        whole = (
            sum(known.values()) / sum(shares[name] for name in known)
            if known
            else sum(q.nominal for q in flows)
        )
        return flows + [
            measured("outflow", name, known[name], patient.outflow_modality or "spect")
            if name in known
            else assumed("outflow", name, share * whole)
            for name, share in shares.items()
        ]

    def nominal(self) -> Array:
        return np.array([[quantity.nominal for quantity in self.drawn]])

    def values(self, shares: Array) -> Array:
        """From points in the unit cube to values of the drawn quantities."""
        return np.array(
            [q.quantile(u, self.distribution) for q, u in zip(self.drawn, shares.T, strict=True)]
        ).T

    def narrowed(self, values: Array, name: str, low: float, high: float) -> Array:
        """The same draws, with a uniformly drawn quantity squeezed into part of its range."""
        quantity, column = self.quantities[name], [q.name for q in self.drawn].index(name)
        share = (values[:, column] - quantity.low) / (quantity.high - quantity.low)
        values = values.copy()
        values[:, column] = replace(quantity, low=low, high=high).quantile(share, "uniform")
        return values

    def realise(self, values: Array) -> tuple[Array, Array]:
        """The 60 inputs, without resistances, and the targets: six outflows and the arm pressure."""
        known: dict[str, Any] = {
            name: quantity.nominal for name, quantity in self.quantities.items()
        }
        known |= {q.name: column for q, column in zip(self.drawn, values.T, strict=True)}
        if BIAS in known:
            for name, q in self.quantities.items():
                if q.source == "measured" and name.endswith(
                    ("diameter_mm", "throat_mm", "distal_mm")
                ):
                    known[name] = np.maximum(known[name] + known[BIAS], q.least)

        inputs = np.ones((len(variables.INPUTS), len(values))).T  # filled by column
        for index, artery in enumerate(variables.ARTERIES):
            inputs[:, index] = known[f"{artery}.diameter_mm"]
        inputs[:, variables.LENGTHS], inputs[:, variables.AGE] = self.lengths, self.patient.age
        variables.make_intact(inputs, True)
        for side in self.patient.stenoses:
            throat, distal, length, kt = (
                known[f"{side}.{f}"] for f in ("throat_mm", "distal_mm", "length_mm", "kt")
            )
            self.set_stenosis(inputs, side, np.minimum(throat, distal), distal, length, kt)

        targets = np.full(
            (len(values), len(variables.OUTLETS) + 1), self.patient.mean_arterial_pressure_mmhg
        )
        outflows = [known[f"outflow_ml_min.{name}"] for name in variables.OUTLETS]
        rescaling = sum(v for name, v in known.items() if name.startswith("inflow")) / sum(outflows)
        for index, outflow in enumerate(outflows):
            targets[:, index] = outflow * rescaling
        return np.ascontiguousarray(inputs), targets

    def set_stenosis(
        self, inputs: Array, side: str, throat: Any, distal: Any, length: Any, kt: Any
    ) -> None:
        resistance = length * stenosis.resistance_per_mm(throat, distal, self.viscosity)
        for field, value in zip(
            variables.STENOSIS_FIELDS,
            (resistance, distal, 100 * (1 - throat / distal), kt),
            strict=True,
        ):
            inputs[:, variables.INPUTS.index(f"{side}.{field}")] = value
