"""The `kernel` surrogate, on a ripple that is known exactly and against plain linear algebra."""

import numpy as np
import pytest
import torch

from surrogate import emulator_data, pod_kernel, training
from surrogate.emulator_data import EmulatorData
from surrogate.recipe import Recipe
from surrogate.signature import OutputSpec, Signature

PHASE = np.arange(32) / 32
SIGNATURE = Signature(
    dict.fromkeys("abcde", (0.0, 1.0)), (OutputSpec("wave", PHASE.shape), OutputSpec("size"))
)
RECIPE = Recipe("kernel", 2, 32, 64, 0.01, epochs=30, optimiser="soap")


def ripple(inputs):
    """Its third harmonic turns about five times along one curved direction of five inputs."""
    a, b, c, d, e = inputs.T
    delay = (1 + a) * (1 + b) / np.sqrt(1 + c) / 2
    size = 1 + d + e**2
    angle = 2 * np.pi * (PHASE - delay[:, None])
    return {"wave": size[:, None] * (np.sin(angle) + 0.3 * np.sin(3 * angle)), "size": size}


def data_of(inputs):
    return EmulatorData.of(SIGNATURE, inputs, ripple(inputs), 1, "random", "")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)  # threads of torch wait long for each other on a busy machine
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def data():
    return data_of(np.random.default_rng(0).random((1500, 5)))


def test_it_finds_the_direction_of_a_ripple(data, monkeypatch):
    monkeypatch.setattr(emulator_data, "MOST_ANCHORS", 500)  # of 900 runs
    untrained, rows = data.untrained(RECIPE, data.splits.train)
    untrained.end_epoch(rows, is_last=True)
    fit = training.fit(RECIPE, data, device="cpu")
    _, before = data.tested(RECIPE, untrained)
    model, after = data.tested(RECIPE, fit.network)
    # The same runs, under a kernel that has learnt nothing, err by about a third of the SD.
    assert after.errors["wave"].rms_error < before.errors["wave"].rms_error / 10
    assert fit.best_epoch == RECIPE.epochs - 1 and model.network.anchors_used == 500

    inputs = data.splits.test.inputs
    alone = model.evaluate(inputs, ["size"])
    assert list(alone) == ["size"]
    np.testing.assert_allclose(alone["size"], model.evaluate(inputs)["size"], rtol=1e-6)


def test_the_loss_is_that_of_leaving_each_run_out(data):
    network, rows = data.untrained(RECIPE, data.splits.train.first(20))
    inputs, coefficients, _ = rows.split(network.part_widths, 1)
    with torch.no_grad():
        features = network._features(inputs)
        kernel = network._kernel(features, features)
        noisy = (kernel + network._noise_variance(kernel) * torch.eye(20)).numpy()
        loss = float(network.loss(rows))
    values = coefficients.double().numpy()
    norms = []
    for run in range(20):
        rest = np.arange(20) != run
        predicted = noisy[run, rest] @ np.linalg.solve(noisy[rest][:, rest], values[rest])
        norms.append(np.linalg.norm(predicted - values[run]))
    assert loss == pytest.approx(np.hypot(norms, pod_kernel.SMALL_ERROR).mean(), rel=1e-5)


def test_an_epoch_takes_each_run_once(data):
    network, rows = data.untrained(RECIPE, data.splits.train)
    order = torch.from_numpy(np.random.default_rng(0).permutation(900)[:896])
    batches = network.batches(rows, order, 16)
    assert {len(batch) for batch in batches} == {16}
    assert sorted(torch.cat(batches).tolist()) == sorted(order.tolist())


def test_repeated_runs_and_a_fixed_input_do_not_break_the_solve():
    distinct = np.random.default_rng(0).random((7, 5))
    distinct[:, 0] = 0.5
    data = data_of(np.tile(distinct, (20, 1)))
    fit = training.fit(RECIPE, data, device="cpu")
    assert fit.ending == "schedule"
    assert fit.best_score("kernel") < 0.1  # % of SD: every validation run was trained on too
