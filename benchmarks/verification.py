"""The numbers and figures of docs/verification.md."""

import csv
from pathlib import Path

import numpy as np

import hemosim
from benchmarks.common import show
from hemosim.anatomy import as_drawn
from hemosim.cerebral import variables
from hemosim.io import pages
from hemosim.network import Array
from hemosim.schemes import SCHEMES
from hemosim.schemes.implicit import assembly
from hemosim.schemes.solution import Probe
from tests.support import flow_oracles
from tests.support.environment import SHARED

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"
AGES = [25, 35, 45, 55, 65, 75]
TO_CAROTID = ["brachiocephalic"], "r_cca"
TO_FEMORAL = (
    (
        ["aortic_arch_1", "aortic_arch_2", "thoracic_aorta_1", "thoracic_aorta_2"]
        + [f"abdominal_aorta_{i}" for i in range(1, 6)]
        + ["r_com_iliac"]
    ),
    "r_ext_iliac",
)


def published() -> None:
    for case, (_, _, *targets) in flow_oracles.CASES.items():
        for scheme in SCHEMES:
            errors = flow_oracles.published_errors(case, scheme)
            for what, error, target in zip(("pressure", "flow"), errors, targets, strict=True):
                show(
                    f"{case}, {scheme}, {what}", flow_oracles.median_rms_percent(error), "%", target
                )
            if case == "ADAN56":
                show("  mean pressure offset", 100 * np.mean(errors[0]), "%")
                show(
                    "  pressure without it",
                    flow_oracles.median_rms_percent([e - np.mean(errors[0]) for e in errors[0]]),
                    "%",
                )


def numerics() -> None:
    with pages.chart("", columns=2, height=3.2) as (picture, (left, right)):
        for colour, kind in zip(pages.COLOURS, ("inviscid", "viscous"), strict=False):
            folder = flow_oracles.PUBLISHED / "single_pulse"
            theory = np.loadtxt(folder / f"ref_linear_theory_{kind}.csv", delimiter=",", skiprows=1)
            run = hemosim.simulate(folder / f"single_pulse_{kind}.yaml")
            flow = run.flow_ml_min[:, 0] / 60
            show(
                f"Single pulse, {kind}, {run.resolution.steps} steps: peak off by",
                100 * abs(flow.max() / theory[:, 2].max() - 1),
                "%",
                2,
            )
            near = abs(run.time_s - 0.86) < 0.035
            left.plot(run.time_s[near], flow[near], color=colour, label=kind)
            left.plot(theory[25:96:3, 0], theory[25:96:3, 2], "o", color=colour, markersize=3)
        left.set(
            xlabel="Time (s)",
            ylabel="Flow (mL/s)",
            title="A pulse after 5 m; dots are linear theory",
        )
        left.legend()
        for name, (scheme, study, levels) in flow_oracles.STUDIES.items():
            errors = study(scheme, levels)
            print(f"Order, {name}: {flow_oracles.orders(errors).round(2)}")
            right.loglog(
                2.0 ** np.arange(len(errors)),
                errors / errors[0],
                "o-",
                markersize=3,
                label=name,
                base=2,
            )
        right.loglog([1, 8], [1.6, 1.6 / 64], "k--", linewidth=0.8, label="second order", base=2)
        right.set(xlabel="Refinement", ylabel="Relative error", title="Observed order")
        right.legend(fontsize=7)
    (FIGURES / "numerics.svg").write_bytes(picture.svg)


def flow_shares() -> None:
    variants = {
        "complete": {},
        "missing right A1": {"r_a1": 0.1},
        "fetal right PCA": {"r_p1": 0.1, "r_pcoa": 2.1},
    }
    for name, sizes in variants.items():
        inputs = variables.typical_inputs()
        inputs[variables.RESISTANCES] = [
            29.45,
            29.45,
            14.5996,
            14.5996,
            29.7388,
            29.7388,
        ]  # as in the network file
        for artery, diameter in sizes.items():
            inputs[variables.flow_of(artery)] = diameter
        flows = dict(zip(variables.ARTERIES, hemosim.solve(inputs).outputs[0], strict=False))
        total = flows["r_ica1"] + flows["l_ica1"] + flows["ba"]
        shown = [
            f"{side}_{artery}" for artery in ("ica1", "va", "a1", "mca", "p2") for side in "rl"
        ]
        print(
            f"{name}: total {total:.0f} mL/min;",
            ", ".join(f"{a} {100 * flows[a] / total:.0f}" for a in shown),
        )


def _foot(time: Array, pressure: Array) -> float:
    """Where the steepest tangent meets the diastolic pressure."""
    slope = np.gradient(pressure, time)
    steepest = slope.argmax()
    return float(
        time[steepest] - (pressure[steepest] - pressure[:steepest].min()) / slope[steepest]
    )


def _measured(name: str, value: str, **match: str) -> list[float]:
    lines = (SHARED / "model/validation" / name).read_text().splitlines()
    rows = [row for row in csv.DictReader(lines[1:]) if match.items() <= row.items()]
    return [np.mean([float(row[value]) for row in rows if row["age"] == str(age)]) for age in AGES]


def ageing() -> None:
    network = hemosim.load_network()
    ends = [network.index(name) for name in (TO_CAROTID[1], TO_FEMORAL[1], "arm")]
    lengths = {vessel.name: vessel.length / 100 for vessel in network.vessels}
    near, far = (
        sum(map(lengths.get, path)) + lengths[last] / 2 for path, last in (TO_CAROTID, TO_FEMORAL)
    )
    rows = []
    for age in AGES:
        run = assembly.run(
            as_drawn(network, [age]),
            list(map(Probe, ends)),
            SCHEMES["implicit"].for_waveforms,
            keep_traces=True,
        )
        carotid, femoral, arm = run.pressure_trace.T
        rows.append(
            [
                (far - near) / (_foot(run.time, femoral) - _foot(run.time, carotid)),
                arm.max(),
                run.pressure[0, 2],
                arm.min(),
            ]
        )
    model = np.array(rows).T
    kinds = ("brachial_systolic", "mean", "brachial_diastolic")
    measured = [_measured("pwv_by_age.csv", "median_m_s", bp_mmHg="125/82.5")]
    measured += [_measured("pressure_by_age.csv", "mean_mmHg", quantity=kind) for kind in kinds]
    with pages.chart("", columns=2, height=3.0) as (picture, axes):
        for i, name in enumerate(("wave speed", "systolic", "mean", "diastolic")):
            print(f"{name}: model {model[i].round(1)}, measured {np.round(measured[i], 1)}")
            axes[i > 0].plot(AGES, model[i], color=pages.COLOURS[i], label=name)
            axes[i > 0].plot(AGES, measured[i], "o", color=pages.COLOURS[i])
        axes[0].set(
            xlabel="Age",
            ylabel="Carotid-femoral wave speed (m/s)",
            title="Lines: model. Dots: measured.",
        )
        axes[1].set(
            xlabel="Age", ylabel="Arm pressure (mmHg)", title="Systolic, mean and diastolic"
        )
    (FIGURES / "ageing.svg").write_bytes(picture.svg)


if __name__ == "__main__":
    if not SHARED.exists():
        raise SystemExit(f"The reference data are expected in {SHARED}")
    FIGURES.mkdir(parents=True, exist_ok=True)
    flow_shares()
    ageing()
    numerics()
    published()
