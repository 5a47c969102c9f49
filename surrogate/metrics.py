"""Errors of a surrogate, overall and for the kinds of patient that matter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import variables
from hemosim.network import Array
from surrogate.recipe import Samples

THIN_MM = 1.0


def _r2(predicted: Array, simulated: Array) -> float:
    """Over all the outputs of one unit, each about its own mean."""
    spread = np.sum((simulated - simulated.mean(axis=0)) ** 2)
    return float(1 - np.sum((predicted - simulated) ** 2) / spread)


def _mae(errors: Array) -> dict[str, float]:
    return {
        "flow_mae_ml_min": float(np.abs(errors[:, variables.FLOWS]).mean()),
        "pressure_mae_mmhg": float(np.abs(errors[:, variables.PRESSURES]).mean()),
    }


def overall(predicted: Array, simulated: Array) -> dict[str, float]:
    return _mae(predicted - simulated) | {
        "flow_r2": _r2(predicted[:, variables.FLOWS], simulated[:, variables.FLOWS]),
        "pressure_r2": _r2(predicted[:, variables.PRESSURES], simulated[:, variables.PRESSURES]),
        "samples": len(simulated),
    }


def _anatomies(inputs: Array) -> dict[str, NDArray[np.bool_]]:
    def thin(*arteries: str) -> NDArray[np.bool_]:
        return inputs[:, [variables.ARTERIES.index(artery) for artery in arteries]] < THIN_MM

    a1, p1, acoa, pcoa = (
        thin("r_a1", "l_a1"),
        thin("r_p1", "l_p1"),
        thin("acoa"),
        thin("r_pcoa", "l_pcoa"),
    )
    return {
        "complete circle": np.asarray(~np.hstack([a1, p1, acoa, pcoa]).any(axis=1)),
        "thin or absent ACoA": acoa[:, 0],
        "a thin or absent A1": np.asarray(a1.any(axis=1)),
        "a thin or absent P1": np.asarray(p1.any(axis=1)),
        "both PCoAs thin or absent": np.asarray(pcoa.all(axis=1)),
        "ACoA and both PCoAs thin or absent": acoa[:, 0] & pcoa.all(axis=1),
    }


def _grades(inputs: Array) -> dict[str, NDArray[np.bool_]]:
    worst, intact = (
        inputs[:, variables.RATIO].max(axis=1),
        np.asarray(variables.intact(inputs).all(axis=1)),
    )
    return {
        "no stenosis": intact,
        "under 50 %": ~intact & (worst < 50),
        "50 to 70 %": (worst >= 50) & (worst < 70),
        "70 to 90 %": (worst >= 70) & (worst < 90),
        "90 % and over": worst >= 90,
    }


def by_group(predicted: Array, test: Samples) -> dict[str, Any]:
    errors = predicted - test.outputs
    return {
        title: {
            name: _mae(errors[rows]) | {"samples": int(rows.sum())}
            for name, rows in groups.items()
            if rows.any()
        }
        for title, groups in (
            ("by_anatomy", _anatomies(test.inputs)),
            ("by_stenosis", _grades(test.inputs)),
        )
    }
