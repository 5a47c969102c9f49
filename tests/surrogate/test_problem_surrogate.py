"""A problem's surrogate, from `generate` to `solver_for`, against the solver and Ohm's law."""

import json
import logging
import shutil
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml

import hemosim
import surrogate
from hemosim import InputError, Status
from surrogate import model_files
from tests.support import small_networks as small
from tests.support.pages import Page, svg_texts
from workflows.store import Store
from workflows.tasks.training_data import DataSet

SAMPLES = 400
QUICK = ["surrogate.epochs=60", "surrogate.width=32", "cluster.workers=1"]
FLOW = "trunk.flow_ml_min"
PRESSURE = "left.pressure_mmhg"
WAVE = "right.pressure_wave_mmhg"
PROBLEM = {
    "network": "fork.yaml",
    "parameters": {
        "output": {"scale": "inflow", "uniform": [0.8, 1.2]},
        "beds": {"scale": "outlets.*.resistance", "uniform": [0.8, 1.2]},
        "rate": {"set": "heart.rate_per_min", "normal": [70, 5]},
        "thick": {"set": "blood.viscosity_pa_s", "fixed": 0.004},
    },
    "outputs": [PRESSURE, WAVE, FLOW],
    "accept": {PRESSURE: [0, 120]},
    "points": 32,
}


def write(folder, name="problem.yaml", parameters=None, **changes):
    content = PROBLEM | changes | {"parameters": PROBLEM["parameters"] | (parameters or {})}
    (folder / "fork.yaml").write_text(yaml.safe_dump(small.fork()))
    (folder / name).write_text(yaml.safe_dump(content, sort_keys=False))
    return folder / name


@pytest.fixture(scope="module")
def trained(hemosim_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("problem")
    out = folder / "out"
    path = write(folder)
    hemosim_cli("generate", f"problem={path}", f"samples={SAMPLES}", f"out={out}")
    printed = hemosim_cli("train", *QUICK, f"out={out}").out
    return SimpleNamespace(
        out=out, printed=printed, problem=hemosim.load_problem(path), model=surrogate.load(out)
    )


def test_it_learns_numbers_and_waves(trained):
    rows = trained.problem.sample(200, seed=7)
    rows = rows[trained.model.contains(rows)]
    truth = trained.problem.solve(rows)
    predicted = trained.model.predict_by_name(rows)
    for name in truth:
        error = (predicted[name] - truth[name])[truth.status == 0]
        # So short a training reaches about 1 %.
        assert np.sqrt(np.mean(error**2) / truth[name].var(axis=0).mean()) < 0.03
    # The mean flow into the trunk is the inflow, whatever the beds do.
    np.testing.assert_allclose(predicted[FLOW], small.MEAN_FLOW_ML_MIN * rows[:, 0], rtol=0.01)


def test_only_a_problem_with_waves_gets_the_kernel_unasked(trained, hemosim_cli, tmp_path):
    assert trained.model.recipe.kind == "kernel"
    out = f"out={tmp_path / 'out'}"
    hemosim_cli("generate", f"problem={write(tmp_path, outputs=[PRESSURE])}", "samples=40", out)
    hemosim_cli("train", "surrogate.epochs=2", "cluster.workers=1", out)
    assert surrogate.load(tmp_path / "out").recipe.kind == "mlp"


def test_the_report_gives_each_outputs_test_error(trained):
    data = Store(trained.out).load()
    test = np.arange(SAMPLES) % 5 == 4
    predicted = trained.model.predict_by_name(data["inputs"][test])
    simulated = {
        PRESSURE: data["outputs"][test, 0],
        WAVE: data["waves"][test, 0],
        FLOW: data["outputs"][test, 1],
    }
    page = Page(trained.out / "surrogate/report.html")
    stored = json.loads((trained.out / "surrogate/metrics.json").read_text())["test"]["outputs"]
    table = page.tables["Output"]
    assert [row["Output"] for row in table] == PROBLEM["outputs"]
    assert [row["Unit"] for row in table] == ["mmHg", "mmHg", "mL/min"]
    shares = {}
    for row, (name, values) in zip(table, simulated.items(), strict=True):
        error = np.sqrt(np.mean((predicted[name] - values) ** 2))
        shares[name] = 100 * error / np.sqrt(values.var(axis=0).mean())
        shown = [float(row["RMS error"]), float(row["% of SD"])]
        assert shown == pytest.approx([error, shares[name]], rel=0.01)  # three digits
        assert stored[name]["rms_error"] == pytest.approx(error, rel=1e-3)
        assert trained.model.rms_error[name] == stored[name]["rms_error"]
    worst = max(shares, key=shares.get)
    words = f"at most {stored[worst]['percent_of_sd']:.3g} % of an output's SD, in {worst}"
    assert words in page.headline and words in trained.printed
    assert "stochastic" not in page.text
    assert {"phase", "Worst sample"} <= {text for text, *_ in svg_texts(page.figure(WAVE))}


def test_plain_rows_give_numbers_and_named_rows_give_names(trained):
    rows = np.array([[1.0, 0.9, 70], [0.9, 1.1, 65]])
    numbers = trained.model.predict(rows)
    frame = pd.DataFrame(rows, columns=["output", "beds", "rate"]).iloc[:, ::-1]
    for named in (frame, frame.to_dict("list"), frame.to_dict("records")):
        values = trained.model.predict(named)
        assert values[WAVE].shape == (2, 32)
        by_name = np.column_stack([values[PRESSURE], values[FLOW]])
        np.testing.assert_allclose(numbers, by_name, rtol=1e-9)  # sums in another order
    assert trained.model.predict(rows[:0]).shape == (0, 2)


def test_rows_outside_the_domain_are_named(trained):
    rows = [[1.0, 1.0, 70], [1.0, 1.5, 70]]
    assert trained.model.contains(rows).tolist() == [True, False]
    with pytest.warns(surrogate.ExtrapolationWarning, match="1 of 2 rows.*beds is 1.5.*0.8 to 1.2"):
        trained.model.predict(rows)
    with warnings.catch_warnings(action="error"):
        trained.model.predict(rows[:1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 1]], r"expected shape \(n, 3\), for output, beds, rate"),
        ([[1, np.nan, 70]], "row 0, beds is nan"),
        ([["a", 1, 70]], "not an array of numbers"),
        ({"output": 1, "bed": 1, "rate": 70}, "did you mean beds"),
    ],
)
def test_bad_rows_are_refused(trained, rows, message):
    with pytest.raises(InputError, match=message):
        trained.model.predict(rows)


def test_it_stands_in_for_a_narrower_problem(trained, tmp_path, caplog):
    parameters = {"rate": {"set": "heart.rate_per_min", "fixed": 72}}
    path = write(tmp_path, parameters=parameters, outputs=[FLOW, WAVE], accept={PRESSURE: [0, 90]})
    problem = hemosim.load_problem(path)
    solve = surrogate.solver_for(problem, trained.out)
    rows = np.array([[0.85, 0.9], [1.1, 1.05]])
    result = solve(rows)
    truth = problem.solve(rows)
    assert result.status.tolist() == truth.status.tolist() == [Status.OK, Status.NOT_ACCEPTED]
    assert list(result) == list(truth) and set(solve.rms_error) == {FLOW, WAVE}
    for name in truth:
        np.testing.assert_allclose(result[name], truth[name], atol=6 * solve.rms_error[name])
    assert solve(rows[:0]).status.shape == (0,)
    with caplog.at_level(logging.WARNING):
        solve([[1.5, 1.0]])
        solve([[1.6, 1.0]])
    assert caplog.text.count("outside the training domain") == 1


def parameter(name, **changes):
    kept = {key: x for key, x in PROBLEM["parameters"][name].items() if key in ("set", "scale")}
    return {"parameters": {name: kept | changes}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stenoses": {"s": {"vessel": "left", "ratio_percent": 40}}}, "another network"),
        (
            parameter("beds", scale="outlets.left.resistance", uniform=[0.8, 1.2]),
            r"parameters.beds: .*outlets.\*.resistance`, not `scale: outlets.left",
        ),
        (parameter("beds", uniform=[0.5, 1.2]), "0.8 to 1.2, which does not cover 0.5 to 1.2"),
        (parameter("thick", fixed=0.005), "thick: it was trained on 0.004, which does not cover"),
        ({"parameters": {"k": {"scale": "vessels.*.stiffness", "fixed": 2}}}, "not on .*, k"),
        ({"outputs": ["left.flow_ml_min"]}, "has not learnt left.flow_ml_min"),
        ({"points": 64}, "its waves have 32, not 64"),
        ({"accept": {}}, f"saw only runs with {PRESSURE} from 0 to 120"),
    ],
)
def test_it_stands_in_for_no_other_problem(trained, tmp_path, changes, message):
    problem = hemosim.load_problem(write(tmp_path, **changes))
    with pytest.raises(InputError, match=f"cannot stand in for .*problem.yaml: .*{message}"):
        surrogate.solver_for(problem, trained.out)


def test_the_two_families_are_not_taken_for_each_other(trained, hemosim_cli, tmp_path):
    with pytest.raises(InputError, match="not trained on a problem's runs"):
        surrogate.solver_for(trained.problem, model_files.SHIPPED)
    error = hemosim_cli("assess", f"model={trained.out}", f"out={tmp_path}", status=1).err
    assert "not on the cerebral model" in error
    keys = ["surrogate=guided", f"data={trained.out}", f"out={tmp_path}"]
    assert "guided cannot learn the runs of a problem" in hemosim_cli("train", *keys, status=1).err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "format_version is 3"),
        ({"weights_sha256": "0"}, "checksum"),
        ({"modes": [1, 1]}, "damaged"),
        ({"anchors": 7}, "damaged"),
        ({"ranges": []}, "damaged"),
        ({"rms_error": {}}, "damaged"),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, changes, message):
    folder = shutil.copytree(trained.out / "surrogate", tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | changes))
    with pytest.raises(InputError, match=message):
        surrogate.load(folder)


def test_search_and_sizes_are_reported_and_a_rerun_does_nothing(trained, hemosim_cli, tmp_path):
    space = ["depth=[2]", "width=[8,16]", "batch=[64]", "learning_rate=[0.01,1e30]"]
    keys = [f"search.{key}" for key in space] + ["search=halving", "sizes=[64]"]
    keys += ["surrogate.epochs=4", "cluster.workers=1", f"data={trained.out}", f"out={tmp_path}"]
    hemosim_cli("train", *keys)
    page = Page(tmp_path / "surrogate/report.html")
    assert "5 trials, of which 2 diverged" in page.text
    assert page.figure("parts of the training split")
    written = (tmp_path / "surrogate/model.json").stat().st_mtime_ns
    hemosim_cli("train", *keys)
    assert (tmp_path / "surrogate/model.json").stat().st_mtime_ns == written


def test_a_table_is_learnt_without_its_rejected_rows_and_only_over_its_range(hemosim_cli, tmp_path):
    path = write(tmp_path, accept={PRESSURE: [0, 100]})
    # The rate cycles in fives, as the splits do.
    levels = {"output": np.linspace(0.9, 1.1, 5), "beds": [0.8, 0.9, 1, 1.2], "rate": range(66, 71)}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    table.to_csv(tmp_path / "rows.csv", index=False)
    out = tmp_path / "out"
    hemosim_cli("generate", f"problem={path}", f"table={tmp_path / 'rows.csv'}", f"out={out}")
    hemosim_cli("train", "surrogate.epochs=2", "cluster.workers=1", f"out={out}")
    accepted = np.count_nonzero(Store(out).load()["status"] == 0)
    metrics = json.loads((out / "surrogate/metrics.json").read_text())
    assert 40 < accepted < 100 and metrics["test"]["samples"] == accepted // 5
    model = surrogate.load(out)
    assert model.domain["rate"] == (66, 70)
    assert float(model.network.centre[2]) == pytest.approx(68, abs=0.5)  # it saw every rate


def test_a_study_takes_the_model_and_only_the_solvers_runs_are_learnt(
    trained, hemosim_cli, tmp_path
):
    keys = [f"problem={write(tmp_path)}", "samples=70", "cluster.workers=1"]
    hemosim_cli("study", *keys, f"model={trained.out}", f"out={tmp_path / 'emulated'}")
    error = hemosim_cli("train", f"out={tmp_path / 'emulated'}", status=1).err
    assert "holds a surrogate's answers" in error
    out = tmp_path / "solved"
    hemosim_cli("study", *keys, f"out={out}")
    hemosim_cli("train", "surrogate.epochs=2", "cluster.workers=1", f"out={out}")
    splits = DataSet.of(Store(out)).read().splits
    assert not set(splits.train.inputs.ravel()) & set(splits.test.inputs.ravel())
    assert set(surrogate.solver_for(trained.problem, out).rms_error) == set(PROBLEM["outputs"])
