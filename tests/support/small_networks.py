"""Open networks in our own format that are simple enough to solve by hand."""

import numpy as np

VISCOSITY_PA_S = 0.004
DENSITY_KG_M3 = 1060.0
PA_PER_MMHG = 133.322
PHASE = np.arange(200) / 200
MEAN_FLOW_ML_MIN = 300.0
PULSE_ML_MIN = (MEAN_FLOW_ML_MIN * (1 + 0.8 * np.sin(2 * np.pi * PHASE))).tolist()


def artery(name, nodes, length_mm=100, diameter_mm=6, wave_speed_m_s=8, **outlet):
    keys = {
        "name": name,
        "nodes": list(nodes),
        "length_mm": length_mm,
        "diameter_mm": diameter_mm,
        "wave_speed_m_s": wave_speed_m_s,
    }
    return keys | ({"outlet": outlet} if outlet else {})


def network(*arteries, flow_ml_min=PULSE_ML_MIN, rate_per_min=60, **more):
    """The inflow enters the first artery."""
    return {
        "heart": {"rate_per_min": rate_per_min},
        "inflow": {arteries[0]["name"]: {"flow_ml_min": flow_ml_min}},
        "arteries": list(arteries),
        **more,
    }


def fork(**more):
    """A tapered trunk with two unequal branches."""
    return network(
        artery("trunk", (1, 2), 150, [8, 6]),
        artery("left", (2, 3), 120, 4, resistance=30, compliance=0.02),
        artery("right", (2, 4), 80, 5, resistance=45, compliance=0.01),
        wall={"reference_pressure_mmhg": 90},
        **more,
    )


def poiseuille(length_mm, diameter_mm):
    """In mmHg s/mL."""
    pa_s_m3 = 128 * VISCOSITY_PA_S * 1e-3 * length_mm / (np.pi * (1e-3 * diameter_mm) ** 4)
    return pa_s_m3 * 1e-6 / PA_PER_MMHG
