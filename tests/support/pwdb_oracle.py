"""Our runs of the Pulse Wave Database in its own terms, and their difference from what it published."""

from pathlib import Path

import numpy as np
import pandas as pd

import hemosim
from examples import pulse_wave_database as example

ROOT = "1@0"
BRACHIAL = "21@0.75"
# Each wave speed is measured between two sites.
SPEEDS = {
    "PWV_a": (ROOT, "41@1"),
    "PWV_cf": ("15@0.5", "46@0.5"),
    "PWV_br": (BRACHIAL, "22@1"),
    "PWV_fa": ("46@0.5", "49@1"),
}
DROPS = {"drop_finger": "112@1", "drop_ankle": "49@1"}
LEVELS = ("systolic_mmhg", "diastolic_mmhg", "pressure_mmhg")
OUTPUTS = [
    *(f"{site}.{level}" for site in (ROOT, BRACHIAL) for level in LEVELS),
    *(f"{site}.pressure_mmhg" for site in DROPS.values()),
    *(f"{site}.foot_ms" for site in dict.fromkeys(np.ravel(list(SPEEDS.values())).tolist())),
]
# The most RMS difference, where the published run had become periodic.
TARGETS = {"MAP_a": 0.2, "SBP_a": 0.6, "DBP_a": 0.6, "SBP_b": 2.0, "PWV_cf": 0.35}
PERIODIC_TAU_S = 1.0


def distance_m(segments: pd.DataFrame, lengths: np.ndarray, site: str) -> np.ndarray:
    """From the root. No site lies beyond a loop, so each segment on the way has one parent."""
    number, share = site.split("@")
    index = int(number) - 1
    distance = float(share) * lengths[:, index]
    while index:
        index = np.flatnonzero(segments.node_out == segments.node_in[index]).item()
        distance = distance + lengths[:, index]
    return distance


def _heart(folder: Path, subjects: pd.DataFrame) -> dict[str, np.ndarray]:
    """The flow at the root is prescribed, so these restate the inputs."""
    columns = {name: subjects[[name]].to_numpy() for name in example.PARAMETERS}
    inflow = example.inflow(pd.read_csv(folder / "inflow_template.csv"), columns)
    flow = inflow["inflow_wave_ml_min"]
    rate = inflow["heart.rate_per_min"][:, 0]
    return {
        "HR": rate,
        "SV": flow.mean(axis=1) / rate,
        "CO": flow.mean(axis=1) / 1e3,
        "LVET": subjects.lvet_ms.to_numpy(),
        "PFT": flow.argmax(axis=1) / flow.shape[1] * 60e3 / rate,
        "RFV": -flow.clip(max=0).mean(axis=1) / rate,
    }


def _plausible(folder: Path, table: pd.DataFrame) -> pd.Series:
    limits = pd.read_csv(folder / "plausibility_limits.csv")
    plausible = pd.Series(True, table.index)
    for rule in limits.itertuples():
        plausible &= (table.age != rule.age) | table[rule.quantity].between(rule.low, rule.high)
    return plausible.astype(int)


def rebuilt(folder: Path, result: hemosim.Result, subjects: pd.DataFrame) -> pd.DataFrame:
    """With the names and units of the published results."""
    segments = pd.read_csv(folder / "network.csv")
    lengths = example.scaled(segments, "length", subjects[["length_scale"]].to_numpy())
    table = subjects[["subject", "age"]].assign(**_heart(folder, subjects))
    for site, suffix, mean in ((ROOT, "a", "MAP"), (BRACHIAL, "b", "MBP")):
        for name, level in zip(("SBP", "DBP", mean), LEVELS, strict=True):
            table[f"{name}_{suffix}"] = result[f"{site}.{level}"]
        table[f"PP_{suffix}"] = table[f"SBP_{suffix}"] - table[f"DBP_{suffix}"]
    table["PP_amp"] = table.PP_b / table.PP_a
    for name, (near, far) in SPEEDS.items():
        path_m = distance_m(segments, lengths, far) - distance_m(segments, lengths, near)
        table[name] = 1e3 * path_m / (result[f"{far}.foot_ms"] - result[f"{near}.foot_ms"])
    for name, site in DROPS.items():
        table[name] = table.MAP_a - result[f"{site}.pressure_mmhg"]
    table["SVR"] = table.MAP_a * example.PA_PER_MMHG * 60e-3 / table.CO
    return table.assign(plausible=_plausible(folder, table))


def rms_differences(folder: Path, table: pd.DataFrame) -> pd.DataFrame:
    """By quantity: over all published subjects, and over those whose run had become periodic."""
    published = pd.read_csv(folder / "results.csv", index_col="subject")
    tau = pd.read_csv(folder / "subjects.csv", index_col="subject").tau_s
    ours = table.set_index("subject").drop(columns="age")
    squares = (ours - published[ours.columns]).dropna(how="all") ** 2
    periodic = squares[tau[squares.index] < PERIODIC_TAU_S]
    means = {"all": squares.mean(skipna=False), "periodic": periodic.mean(skipna=False)}
    return pd.DataFrame(means) ** 0.5
