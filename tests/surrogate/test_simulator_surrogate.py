"""The surrogate of a user's simulator, whose mean, noise and probabilities are known."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import surrogate
from hemosim import InputError
from surrogate import training
from surrogate.pod import TRUNCATION, PodBasis
from surrogate.recipe import Recipe, recipe_for
from tests.support.pages import Page
from workflows.store import Store
from workflows.tasks.training_data import DataSet

ONE_CORE = "cluster.workers=1"  # threads of torch wait long for each other on a busy machine
NOISE = 0.2
TIME = np.linspace(0, 1, 20)
SOURCE = f"""
import numpy as np

def model(a, b, seed):
    random = np.random.default_rng(seed)
    return {{
        "noisy": a + b + random.normal(0, {NOISE}),
        "decay": a * np.exp(-3 * b * np.linspace(0, 1, 20)),
        "heads": bool(random.random() < b),
        "field": np.arange(12).reshape(3, 4) < 12 * b,
        "always": 7.5,
    }}

def flat(a, b, seed):
    return 1.0
"""


def study(hemosim_cli, folder, function, samples):
    (folder / "model.py").write_text(SOURCE)
    path = folder / "model.yaml"
    path.write_text(f"function: model.py:{function}\ninputs: {{a: [1, 2], b: [0, 1]}}\n")
    hemosim_cli(
        "study", f"simulator={path}", f"samples={samples}", ONE_CORE, f"out={folder / 'out'}"
    )
    return folder / "out"


@pytest.fixture(scope="module")
def trained(hemosim_cli, tmp_path_factory):
    out = study(hemosim_cli, tmp_path_factory.mktemp("simulator"), "model", 3000)
    hemosim_cli("train", "surrogate.epochs=50", "surrogate.width=24", ONE_CORE, f"out={out}")
    return SimpleNamespace(out=out, model=surrogate.load(out))


def test_it_gives_means_series_and_probabilities(trained):
    a, b = np.random.default_rng(0).uniform([1, 0], [2, 1], (500, 2)).T
    values = trained.model.predict({"a": a, "b": b})
    # 1800 runs pin the mean down to well under the noise, and the probability to about 0.04.
    assert np.sqrt(np.mean((values["noisy"] - a - b) ** 2)) < NOISE / 4
    assert np.sqrt(np.mean((values["heads"] - b) ** 2)) < 0.08
    assert np.abs(values["decay"] - a[:, None] * np.exp(-3 * b[:, None] * TIME)).mean() < 0.01
    field = np.arange(12).reshape(3, 4) < 12 * b[:, None, None]
    assert np.mean((values["field"] > 0.5) == field) > 0.95
    assert values["field"].min() >= 0 and values["field"].max() <= 1
    assert (values["always"] == 7.5).all()
    assert trained.model.number_names == ["noisy", "heads", "always"]
    assert trained.model.domain == {"a": (1, 2), "b": (0, 1)}


def test_the_kernel_averages_noise_away(trained, hemosim_cli, tmp_path):
    keys = ["surrogate=kernel", "surrogate.epochs=40", f"data={trained.out}", f"out={tmp_path}"]
    hemosim_cli("train", *keys, ONE_CORE)
    a, b = np.random.default_rng(0).uniform([1, 0], [2, 1], (500, 2)).T
    values = surrogate.load(tmp_path).predict({"a": a, "b": b})
    # Passing through every run would err by about the noise itself.
    assert np.sqrt(np.mean((values["noisy"] - a - b) ** 2)) < NOISE / 3
    assert values["heads"].min() >= 0 and values["heads"].max() <= 1
    assert (values["always"] == 7.5).all()


def test_the_report_tells_noise_from_error(trained):
    page = Page(trained.out / "surrogate/report.html")
    rows = {row["Output"]: row for row in page.tables["Output"]}
    # From 500 pairs and 600 test runs, each is known to about 3 %.
    assert float(rows["noisy"]["Noise"]) == pytest.approx(NOISE, rel=0.1)
    assert float(rows["noisy"]["RMS error"]) == pytest.approx(NOISE, rel=0.1)
    assert float(rows["noisy"]["Error of the mean"]) < NOISE / 2
    assert float(rows["heads"]["Noise"]) == pytest.approx(np.sqrt(1 / 6), rel=0.1)  # E[b (1 - b)]
    assert float(rows["decay"]["Noise"]) == 0
    assert rows["always"]["% of SD"] == "constant"
    assert "cannot fall below the noise" in page.text and "own noise" in page.headline
    metrics = json.loads((trained.out / "surrogate/metrics.json").read_text())
    assert metrics["test"]["outputs"]["heads"]["misclassified"] == pytest.approx(0.25, abs=0.06)


def test_no_value_of_an_input_is_in_two_splits(trained):
    splits = DataSet.of(Store(trained.out)).read().splits
    parts = [splits.train, splits.validation, splits.test]
    assert [len(part) for part in parts] == [1800, 600, 600]
    values = [set(part.inputs.ravel()) for part in parts]
    assert len(set.union(*values)) == sum(map(len, values))


@pytest.mark.parametrize("kind", ["mlp", "kernel"])
def test_a_resumed_run_equals_an_uninterrupted_one(trained, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    data = DataSet.of(Store(trained.out)).read()
    recipe = Recipe(kind, 2, 16, 128, 0.01, epochs=4, optimiser="soap")

    def crash(epochs):
        if epochs == 2:
            raise ConnectionError

    with pytest.raises(ConnectionError):
        training.fit(recipe, data, checkpoint=tmp_path / "c.ckpt", report=crash)
    resumed = training.fit(recipe, data, checkpoint=tmp_path / "c.ckpt")
    assert resumed.history == training.fit(recipe, data).history


def test_what_cannot_be_learnt_is_refused(hemosim_cli, tmp_path):
    out = study(hemosim_cli, tmp_path, "flat", 24)
    assert "needs at least 40, not 24" in hemosim_cli("train", f"out={out}", status=1).err
    study(hemosim_cli, tmp_path, "flat", 60)
    assert "no output varies" in hemosim_cli("train", f"out={out}", status=1).err


def test_a_model_with_no_number_points_to_the_names(trained):
    signature = trained.model.signature
    network = SimpleNamespace(signature=replace(signature, outputs=signature.outputs[1:2]))
    with pytest.raises(InputError, match="use predict_by_name"):
        replace(trained.model, network=network).predict([[1.5, 0.5]])


@pytest.mark.parametrize("samples", [20, 200], ids=["by snapshots", "by covariance"])
def test_the_modes_of_three_harmonics_are_three(samples):
    harmonics = np.sin(2 * np.pi * np.outer([1, 2, 3], np.arange(64) / 64))
    waves = 100 + np.random.default_rng(0).normal(size=(samples, 3)) @ harmonics
    basis = PodBasis.of(waves)
    coefficients, left_out = basis.encode(waves)
    assert basis.count == 3 and left_out.max() < TRUNCATION**2
    assert coefficients.var(axis=0).sum() == pytest.approx(1)
    np.testing.assert_allclose(basis.decode(coefficients), waves)


def test_a_smaller_split_gets_more_epochs_unless_they_are_chosen():
    small, large = (recipe_for("guided", "soap", samples) for samples in (3000, 120_000))
    assert small.epochs > large.epochs
    assert recipe_for("mlp", "soap", 3000, epochs=7).epochs == 7
    paper = recipe_for("paper", "adam", 120_000)
    assert paper.follows_paper and (paper.batch, paper.epochs) == (3000, 10_000)
