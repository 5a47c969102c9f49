"""What a user of `hemosim simulate` reads: the tables, the summary, the figure and the lines."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import hemosim
from hemosim import units

CASES = Path(__file__).parents[1] / "cases/networks"
both_schemes = pytest.mark.parametrize("scheme", ["implicit", "lax_wendroff"])


class Written:
    def __init__(self, folder):
        with (folder / "means.csv").open() as file:
            rows = list(csv.DictReader(file))
        self.flow = {row["vessel"]: float(row["flow_ml_min"]) for row in rows}
        self.pressure = {row["vessel"]: float(row["pressure_mmhg"]) for row in rows}
        with (folder / "waveforms.csv").open() as file:
            header, *rows = csv.reader(file)
        self.waves = dict(zip(header, np.array(rows, float).T, strict=True))
        self.summary = json.loads((folder / "summary.json").read_text())


@pytest.fixture
def simulate(hemosim_cli, tmp_path):
    def run(name, *keys, status=0):
        lines = hemosim_cli(
            "simulate", f"network={CASES / name}", *keys, f"out={tmp_path}", status=status
        )
        return Written(tmp_path), lines

    return run


@pytest.fixture
def figures(monkeypatch):
    saved = []
    save = Figure.savefig

    def keep(figure, *arguments, **options):
        saved.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return saved


@both_schemes
def test_a_steady_tree_needs_no_refining(simulate, tmp_path, scheme):
    written, lines = simulate("steady_tree.yaml", f"scheme={scheme}")
    flow = written.flow
    assert flow["aorta"] == pytest.approx(3300, abs=0.1)
    assert written.pressure["aorta"] == pytest.approx(91.495, abs=0.002)
    assert flow["left"] + flow["link"] == pytest.approx(3300, abs=0.1)
    # The small vessel's outlet has 25 times the resistance, and its friction adds a tenth.
    assert 25 < flow["right"] / flow["small"] < 28
    for name in flow:
        np.testing.assert_allclose(written.waves[f"{name}.flow_ml_min"], flow[name], rtol=1e-3)
        pressure = written.waves[f"{name}.pressure_mmhg"]
        np.testing.assert_allclose(pressure, written.pressure[name], atol=0.01)
    assert written.summary["steps"] == {"implicit": 700, "lax_wendroff": 1000}[scheme]
    assert written.summary["scheme"] == scheme
    files = "means.csv, waveforms.csv, summary.json, waveforms.svg"
    assert lines.out == f"Wrote {files} to {tmp_path}\n"


@both_schemes
def test_an_open_end_gives_poiseuille_s_drop(simulate, scheme):
    written, _ = simulate("pressure_outlet.yaml", f"scheme={scheme}")
    half_the_drop = 8 * 0.004 * 0.05 * 6e-6 / (math.pi * 0.002**4) * units.PA
    assert written.flow["tube"] == pytest.approx(360, abs=0.01)
    assert written.pressure["tube"] == pytest.approx(half_the_drop, abs=5e-4)


@pytest.mark.parametrize("name", ["openbf1.yml", "impedance_matching.yaml"])
def test_a_carotid_in_either_spelling(simulate, name):
    written, _ = simulate(name)
    assert written.flow["carotid"] == pytest.approx(330, abs=0.1)
    assert written.pressure["carotid"] == pytest.approx(82.7, abs=0.1)
    time = written.waves["t_s"]
    np.testing.assert_allclose(time, np.linspace(0, 0.8, 701), atol=1e-7)
    # The inlet peaks at 0.15 s, and the Windkessel fills until the inflow is back at its mean.
    assert time[written.waves["carotid.flow_ml_min"].argmax()] == pytest.approx(0.15, abs=0.02)
    assert 0.15 < time[written.waves["carotid.pressure_mmhg"].argmax()] < 0.3


def test_the_summary_describes_the_run(simulate):
    written, lines = simulate("openbf1.yml")
    network = hemosim.load_network(CASES / "openbf1.yml")
    run = hemosim.simulate(network)
    assert 0 < written.summary.pop("solve_seconds") < 60
    assert 0 < run.error_percent < 2 and 2 < run.cycles < 50
    assert written.summary == {
        "format_version": 1,
        "scheme": "implicit",
        "fingerprint": network.fingerprint,
        "converged": True,
        "cycles": run.cycles,
        "status": "ok",
        "failure": None,
        "notes": list(run.notes),
        "steps": 700,
        "cell_ms": 4.0,
        "estimated_error_percent": run.error_percent,
    }
    assert "set gamma_profile: 9" in lines.out and "no effect here: Ccfl, jump" in lines.out
    fixed = simulate("openbf1.yml", "steps=64", "cell_ms=2")[0].summary
    assert (fixed["steps"], fixed["cell_ms"], fixed["estimated_error_percent"]) == (64, 2, None)


def test_too_few_cycles_are_not_called_converged(simulate, tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "hasty.yml"
    text = (CASES / "openbf1.yml").read_text().replace("cycles: 50", "cycles: 2")
    path.write_text(text.replace("beat.dat", str(CASES / "beat.dat")))
    summary = simulate(path, status=1)[0].summary
    assert (summary["converged"], summary["status"], summary["cycles"]) == (
        False,
        "not_periodic",
        2,
    )


def test_a_reversed_inflow_is_a_failure(simulate):
    written, lines = simulate("negative_inflow.yaml", status=1)
    assert "-330 mL/min: is its sign reversed?" in lines.err
    assert written.flow["carotid"] == pytest.approx(-330, abs=0.1)
    assert written.pressure["carotid"] == pytest.approx(-82.9, abs=0.1)
    assert written.summary["status"] == "negative_pressure"
    assert written.summary["failure"] in lines.err


def test_a_drawn_narrowing_is_said_to_lack_its_loss(simulate):
    written, lines = simulate("narrowed-vessel/cone70.yaml")
    for text in (lines.out, " ".join(written.summary["notes"])):
        assert "no separation loss" in text and "throat (70 %)" in text and "stenoses:" in text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pout_with_rt.yaml", "network.tube: Pout would do nothing"),
        ("svzerod.json", "svZeroDSolver"),
        ("svoned.in", "svOneDSolver"),
    ],
)
def test_a_refusal_is_one_line(hemosim_cli, tmp_path, name, message):
    error = hemosim_cli("simulate", f"network={CASES / name}", f"out={tmp_path}", status=1).err
    (line,) = error.strip().splitlines()
    assert name in line and message in line


def test_a_patient_s_figure_and_lines(hemosim_cli, patient_file, tmp_path, figures):
    out = tmp_path / "out"
    lines = hemosim_cli("simulate", f"patient={patient_file()}", f"out={out}")
    before = Written(out)
    after = Written(out / "after")
    for text in (lines.out, *(" ".join(each.summary["notes"]) for each in (before, after))):
        assert "only the mean is matched" in text
    assert "after surgery: after/" in lines.out
    assert before.summary["inputs"]["left.ratio_percent"] == pytest.approx(83)
    assert after.summary["inputs"]["left.ratio_percent"] == 0

    (figure,) = figures
    pressures, flows = figure.axes
    assert pressures.get_title().startswith("Solid: before surgery. Dashed: after.")
    labels = pressures.get_ylabel(), flows.get_ylabel(), flows.get_xlabel()
    assert labels == ("Pressure (mmHg)", "Flow (mL/min)", "Time (s)")
    legend = pressures.get_legend()
    vessel_of = {
        handle.get_color(): text.get_text()
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
    }
    for axis, column, count in ((pressures, "pressure_mmhg", 12), (flows, "flow_ml_min", 10)):
        assert len(axis.lines) == count
        for line in axis.lines:
            waves = {"-": before, "--": after}[line.get_linestyle()].waves
            expected = waves["t_s"], waves[f"{vessel_of[line.get_color()]}.{column}"]
            np.testing.assert_allclose(line.get_data(), expected, atol=1e-4)
    assert "Pressure (mmHg)" in (out / "waveforms.svg").read_text()


def test_a_steady_run_is_drawn_as_steady(simulate, figures):
    written, _ = simulate("pressure_outlet.yaml")
    low, high = figures[0].axes[0].get_ylim()
    assert high - low == pytest.approx(0.01 * written.pressure["tube"], rel=0.01)
