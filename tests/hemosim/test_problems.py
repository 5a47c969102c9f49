"""Problems: a parameter does what an edit of the network does, in any lane, at the stated error."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import hemosim
from examples import pulse_wave_database
from hemosim import InputError, Problem, Resolution, Status
from hemosim.formats import CLOSED_LOOP
from hemosim.problems.pilot import row_errors_percent
from hemosim.problems.result import Result
from tests.support import pwdb_oracle as pwdb
from tests.support import small_networks as small

both_schemes = pytest.mark.parametrize("scheme", ["implicit", "lax_wendroff"])
FINE = Resolution(steps=400, cell_ms=1.0, tolerance_mmhg=1e-4)
WAVES = ["left@0.8.pressure_wave_mmhg", "right.flow_wave_ml_min"]
ELEMENTS = {
    "stenoses": {"s": {"vessel": "left", "ratio_percent": 40}},
    "links": {"x": {"between": ["outlets.left", "outlets.right"], "resistance": 50}},
    "blood": {},
}


def edited(content, place, value):
    content = copy.deepcopy(content)
    inner = content
    for step in place[:-1]:
        inner = inner[step]
    inner[place[-1]] = value
    return content


# A parameter, its value, and the same change in the network's file.
SAME = [
    ("set", "heart.rate_per_min", 95, ("heart", "rate_per_min"), 95),
    ("set", "blood.viscosity_pa_s", 0.009, ("blood", "viscosity_pa_s"), 0.009),
    ("set", "vessels.left.length_mm", 200, ("arteries", 1, "length_mm"), 200),
    ("scale", "vessels.trunk.diameter_mm", 0.5, ("arteries", 0, "diameter_mm"), [4, 3]),
    ("scale", "vessels.r*.stiffness", 0.25, ("arteries", 2, "wave_speed_m_s"), 4),
    ("set", "vessels.trunk.wave_speed_m_s", 5, ("arteries", 0, "wave_speed_m_s"), 5),
    ("set", "vessels.*.reference_pressure_mmhg", 0, ("wall", "reference_pressure_mmhg"), 0),
    ("scale", "outlets.left.resistance", 2, ("arteries", 1, "outlet", "resistance"), 60),
    ("set", "outlets.left.compliance", 0.005, ("arteries", 1, "outlet", "compliance"), 0.005),
    ("set", "outlets.right.pressure_mmhg", 20, ("arteries", 2, "outlet", "pressure_mmhg"), 20),
    ("set", "stenoses.s.ratio_percent", 75, ("stenoses", "s", "ratio_percent"), 75),
    ("set", "links.x.resistance", 2, ("links", "x", "resistance"), 2),
    (
        "scale",
        "inflow",
        1.3,
        ("inflow", "trunk", "flow_ml_min"),
        [1.3 * flow for flow in small.PULSE_ML_MIN],
    ),
]


@both_schemes
@pytest.mark.parametrize(("verb", "pattern", "value", "place", "in_file"), SAME)
def test_a_parameter_does_what_an_edit_does(scheme, verb, pattern, value, place, in_file):
    drawn = small.fork(**ELEMENTS)
    parameter = {verb: pattern, "uniform": [value, value * 1.1 + 1e-6]}
    varied = Problem(drawn, {"p": parameter}, WAVES).solve([[value * 1.05], [value]], scheme, FINE)
    by_file, unchanged = (
        Problem(content, outputs=WAVES).solve(np.empty((1, 0)), scheme, FINE)
        for content in (edited(drawn, place, in_file), drawn)
    )
    error = max(np.abs(varied[name][1] - by_file[name][0]).max() for name in WAVES)
    effect = max(np.abs(unchanged[name][0] - by_file[name][0]).max() for name in WAVES)
    assert error < 0.02 * effect


@pytest.mark.parametrize(
    ("pattern", "value", "place"),
    [
        ("heart.rate_per_min", 90, ("heart", "rate_per_min")),
        (
            "heart.left_ventricle.active_elastance",
            1.5,
            ("heart", "left_ventricle", "active_elastance"),
        ),
        ("blood.stressed_volume_ml", 900, ("blood", "stressed_volume_ml")),
        ("blood.density_kg_m3", 1090, ("blood", "density_kg_m3")),
    ],
)
def test_the_closed_loops_heart_and_blood_can_vary(pattern, value, place):
    names = ["arm.pressure_mmhg", "arm.systolic_mmhg", "r_mca.flow_ml_min"]
    resolution = Resolution(600, 8.0)
    drawn = yaml.safe_load(CLOSED_LOOP.read_text()) | {"format_version": "1"}
    problem = Problem(None, {"p": {"set": pattern, "uniform": [value, value + 1]}}, names)
    by_file = Problem(edited(drawn, place, value), outputs=names)
    expected = by_file.solve(np.empty((1, 0)), resolution=resolution).outputs
    assert problem.solve([[value]], resolution=resolution).outputs == pytest.approx(expected, 3e-3)


@pytest.fixture(scope="module")
def problem():
    parameters = {
        "rate": {"set": "heart.rate_per_min", "normal": [70, 8]},
        "stiff": {"scale": "vessels.*.stiffness", "lognormal": [1, 0.3]},
        "thick": {"set": "blood.viscosity_pa_s", "fixed": 0.003},
        "beds": {"scale": "outlets.*.resistance", "uniform": [0.5, 1.5]},
    }
    outputs = ["trunk.pressure_mmhg", "left.systolic_mmhg", "left.pulsatility_index", *WAVES]
    return Problem(small.fork(), parameters, outputs, accept={"trunk.pressure_mmhg": [60, 120]})


def test_a_row_depends_on_no_other_row_thread_or_column_order(problem):
    rows = problem.sample(700)
    whole = problem.solve(rows)
    order = np.random.default_rng(0).permutation(700)
    named = pd.DataFrame(rows[order], columns=problem.names).iloc[:, ::-1]
    shuffled = problem.solve(named, threads=2)
    alone = problem.solve(rows[5])
    for name, values in whole.items():
        np.testing.assert_array_equal(shuffled[name], values[order])
        np.testing.assert_array_equal(alone[name][0], values[5])
    assert whole[WAVES[0]].shape == (700, 128)


def test_runs_outside_accept_keep_their_values_and_are_marked(problem):
    result = problem.solve(problem.sample(200))
    inside = (result["trunk.pressure_mmhg"] >= 60) & (result["trunk.pressure_mmhg"] <= 120)
    assert 0 < inside.sum() < 200
    assert (result.status == np.where(inside, Status.OK, Status.NOT_ACCEPTED)).all()


def test_a_run_that_does_not_settle_has_no_values(problem):
    result = problem.solve(problem.sample(3), resolution=Resolution(64, 8.0, 1e-9, max_beats=2))
    assert (result.status == Status.NOT_PERIODIC).all()
    assert all(np.isnan(values).all() for values in result.values())


@pytest.mark.parametrize("error_percent", [2.0, 0.2])
def test_the_pilot_meets_the_stated_error_on_other_rows(error_percent):
    ejection = (2000 * np.sin(np.pi * small.PHASE / 0.3) * (small.PHASE < 0.3)).tolist()
    parameters = {"stiff": {"scale": "vessels.*.stiffness", "uniform": [0.5, 2]}}
    network = small.fork(flow_ml_min=ejection)
    problem = Problem(network, parameters, WAVES[1:], error_percent=error_percent)
    rows = problem.sample(8, seed=3)
    fine = problem.solve(rows, "lax_wendroff", Resolution(8000, 0.25, 1e-4))[WAVES[1]]
    rms = np.sqrt(np.mean((problem.solve(rows)[WAVES[1]] - fine) ** 2, axis=1))
    worst = 100 * (rms / np.abs(fine).max(axis=1)).max()
    assert error_percent / 10 < worst < error_percent


def test_derive_reshapes_the_inflow_of_a_windkessel():
    """A short stiff vessel before R and C has the pressure Q R / (1 + i omega R C)."""
    vessel = small.artery("a", (1, 2), 5, 20, 300, resistance=20, r1=0, compliance=0.01)

    def derive(values):
        wave = 300 + values["swing"][:, None] * np.cos(4 * np.pi * small.PHASE)
        return {"inflow_wave_ml_min": wave, "outlets.a.compliance": values["tau"] / 20}

    subjects = {"swing": [100, 200], "tau": [0.1, 0.3], "name": ["one", "two"]}
    parameters = {"swing": {}, "tau": {}}
    problem = Problem(
        small.network(vessel),
        parameters,
        ["a.pressure_wave_mmhg"],
        subjects=subjects,
        derive=derive,
        error_percent=0.05,
    )
    waves = problem.solve(problem.subjects)["a.pressure_wave_mmhg"]
    for wave, (swing, tau) in zip(waves, problem.subjects, strict=True):
        pulse = swing * np.exp(4j * np.pi * problem.phase) / (1 + 4j * np.pi * tau)
        assert wave == pytest.approx(20 * (300 + pulse.real) / 60, abs=0.1)


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ({"scale": "vessels.femoral_*.diameter_mm", "uniform": [1, 2]}, "matches nothing"),
        ({"scale": "vessels.left.*", "uniform": [1, 2]}, "two kinds of quantity"),
        ({"scale": "vessels.*.diameter_mm", "uniform": [-0.1, 2]}, "not physical"),
        ({"set": "blood.viscosity_pa_s", "uniform": [3, 5]}, "not physical"),
        ({"set": "heart.rate_per_min", "normal": [70, 40]}, "within 3 SD"),
        ({"set": "vessels.*.stiffness", "fixed": 2}, "can only be scaled"),
        ({"scale": "inflow", "uniform": [2, 1]}, "lowest, highest"),
        ({"scale": "inflow"}, "needs one of"),
        ({"uniform": [1, 2]}, "needs set or scale"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(parameter, message):
    with pytest.raises(InputError, match=f"parameters.mine: .*{message}"):
        Problem(small.fork(), {"mine": parameter}, WAVES)


def test_every_fault_of_a_file_is_listed_with_its_name(tmp_path):
    (tmp_path / "fork.yaml").write_text(yaml.safe_dump(small.fork()))
    path = tmp_path / "problem.yaml"
    path.write_text(
        "network: fork.yaml\nparameters:\n  w: {scale: vessels.lft.length_mm, fixed: 2}\n"
        "outputs: [left.flow, left@2.flow_ml_min]\n"
    )
    with pytest.raises(InputError) as error:
        hemosim.load_problem(path)
    lines = str(error.value).splitlines()
    assert len(lines) == 3
    assert all(line.startswith(f"{path}: ") for line in lines)
    assert "vessels.left.length_mm" in lines[2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[70, 1]], "expected shape"),
        ([[70, 1, 1], [70, -1, 1]], "sample 1, stiff is -1"),
        ({"rate": [70], "stif": [1], "beds": [1]}, "stif"),
        ({"rate": [70], "stiff": [1], "beds": [1], "thick": [0.004]}, "fixes it at 0.003"),
    ],
)
def test_bad_rows_are_refused(problem, rows, message):
    with pytest.raises(InputError, match=message):
        problem.solve(rows)


def test_the_pulse_wave_database_agrees_with_its_published_results(shared):
    folder = shared / "benchmarks" / "pwdb"
    subjects = pd.read_csv(folder / "subjects.csv").query("tau_s < 1").sample(96, random_state=0)
    problem = pulse_wave_database.problem(folder, pwdb.OUTPUTS)
    result = problem.solve(subjects[pulse_wave_database.PARAMETERS])
    differences = pwdb.rms_differences(folder, pwdb.rebuilt(folder, result, subjects)).periodic
    for name, most in pwdb.TARGETS.items():
        assert differences[name] < 1.2 * most, name  # a small sample scatters


def test_the_example_steals_from_the_vertebral_artery():
    problem = hemosim.load_problem(Path(__file__).parents[2] / "examples/problems/steal.yaml")
    rows = np.repeat(problem.median_row, 2, axis=0)
    rows[:, problem.names.index("grade")] = 0, 90
    result = problem.solve(rows)
    arms_differ = result["r_subclavian_2.systolic_mmhg"] - result["arm.systolic_mmhg"]
    assert np.sign(result["l_va.flow_ml_min"]).tolist() == [1, -1]
    assert abs(arms_differ[0]) < 5
    assert arms_differ[1] > 15  # the usual clinical sign


def _pulsatility(flow_ml_min, **options):
    """At the inlet of a stiff vessel, where the velocity is the inflow over a fixed area."""
    vessel = small.artery("a", (1, 2), 20, 20, 300, resistance=1, compliance=0.1)

    def derive(values):
        return {"inflow_wave_ml_min": np.tile(flow_ml_min, (len(values["rate"]), 1))}

    rate = {"rate": {"set": "heart.rate_per_min", "uniform": [50, 100]}}
    outputs = ["a@0.pulsatility_index"]
    return Problem(small.network(vessel), rate, outputs, derive=derive, **options)


def test_a_smooth_waves_pulsatility_index_is_its_range_over_its_mean():
    problem = _pulsatility(300 + 200 * np.sin(6 * np.pi * small.PHASE), error_percent=0.2)
    assert problem.solve([[50], [100]]).outputs == pytest.approx(400 / 300, rel=2e-3)


def test_a_pulsatility_index_halves_a_ripple_of_50_hz_at_any_heart_rate():
    phase = np.arange(4000) / 4000
    for rate, harmonic in ((60, 50), (100, 30)):
        problem = _pulsatility(300 + 200 * np.sin(2 * np.pi * harmonic * phase))
        index = problem.solve([[rate]], resolution=Resolution(4000, 1.0)).outputs
        assert index == pytest.approx(200 / 300, rel=0.01)


def test_a_row_without_mean_flow_neither_stalls_the_pilot_nor_hides_the_others():
    outputs = _pulsatility(np.ones(8)).outputs

    def result(*indices):
        status = np.zeros(len(indices), np.uint8)
        return Result(np.array(indices)[:, None], status, status, (outputs[0].name,), {})

    (errors,) = row_errors_percent(outputs, result(1.05, 4000), result(1.0, 3000)).values()
    # The mean of the second is off by 1 / 12 000 of the range, which is 0.25 % of a thirtieth.
    assert errors == pytest.approx([5, 0.3], abs=0.06)


def test_the_pulsatility_of_a_notched_wave_takes_few_steps(shared):
    stiffness = {"stiff": {"scale": "vessels.*.stiffness", "uniform": [0.8, 1.2]}}
    network = shared / "benchmarks/adan56/adan56.yaml"
    problem = Problem(network, stiffness, ["renal_L.pulsatility_index"])
    assert problem.resolution().steps < 2000
    fine = problem.solve([[1.1]], "lax_wendroff", Resolution(4000, 0.5, 0.01))
    assert problem.solve([[1.1]]).outputs == pytest.approx(fine.outputs, rel=0.01)


@pytest.mark.parametrize(
    ("setting", "scaled", "values"),
    [
        ("vessels.left.wave_speed_m_s", "vessels.left.stiffness", {"wave_speed_m_s": 2 * 5}),
        ("outlets.left.r2", "outlets.left.resistance", {"r1": 4 * 2, "r2": 4 * 5}),
    ],
)
def test_a_factor_acts_on_what_another_quantity_has_set(setting, scaled, values):
    def waves(parameters):
        problem = Problem(small.fork(), parameters, WAVES)
        return problem.solve(np.empty((1, 0)), resolution=FINE)[WAVES[0]]

    r1 = {"r1": {"set": "outlets.left.r1", "fixed": 2}}
    both = r1 | {"factor": {"scale": scaled, "fixed": 4}, "value": {"set": setting, "fixed": 5}}
    place = setting.rpartition(".")[0]
    outright = r1 | {name: {"set": f"{place}.{name}", "fixed": x} for name, x in values.items()}
    assert waves(both) == pytest.approx(waves(outright), rel=1e-6)


@pytest.mark.parametrize(
    ("idle", "others"),
    [
        ("outlets.left.resistance", ["outlets.left.r1", "outlets.left.r2"]),
        ("vessels.left.start_diameter_mm", ["vessels.*.diameter_mm"]),
        ("vessels.left.length_mm", ["vessels.*.length_mm"]),
    ],
)
def test_a_parameter_that_others_undo_is_refused(idle, others):
    patterns = {"idle": idle} | {f"other{n}": pattern for n, pattern in enumerate(others)}
    parameters = {name: {"set": each, "uniform": [4, 6]} for name, each in patterns.items()}
    with pytest.raises(InputError, match=r"^problem: parameters.idle: does nothing[^\n]*$"):
        Problem(small.fork(), parameters, WAVES)


def test_a_stenosis_cannot_outgrow_its_vessel():
    length = {"mine": {"set": "stenoses.s.length_mm", "uniform": [5, 900]}}
    with pytest.raises(InputError, match="parameters.mine: .*not physical"):
        Problem(small.fork(**ELEMENTS), length, WAVES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": np.ones((3, 1))}, "subjects: expected named columns"),
        ({"subjects": {"q": []}}, "subjects: .*at least one row"),
        ({"subjects": {"q": [1], "thick": [0.004]}}, "subjects: .*fixes it at 0.003"),
        ({"points": 10.5}, "points: must be a whole number"),
        ({"derive": lambda values: None}, "derive: must return a dict"),
        ({"accept": {"left.flow": [0, 1]}}, "problem: accept: left.flow: no such kind"),
    ],
)
def test_a_bad_option_is_refused_by_name(options, message):
    parameters = {
        "q": {"scale": "inflow", "uniform": [0.5, 2]},
        "thick": {"set": "blood.viscosity_pa_s", "fixed": 0.003},
    }
    with pytest.raises(InputError, match=message):
        Problem(small.fork(), parameters, WAVES, **options)


def test_another_shape_of_inflow_with_the_same_mean_is_another_problem():
    shapes = [np.sin(2 * np.pi * beats * small.PHASE) for beats in (1, 1, 2)]
    first, same, other = (_pulsatility(300 + 100 * shape).fingerprint for shape in shapes)
    assert first == same != other
