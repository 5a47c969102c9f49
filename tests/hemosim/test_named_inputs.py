"""Inputs that carry names are taken by name, whatever their order."""

import numpy as np
import pandas as pd
import pytest
import xarray

import hemosim
import surrogate
from hemosim import INPUTS, InputError
from hemosim.cerebral import variables
from hemosim.io import named_rows
from tests.support.samples import fresh


@pytest.fixture(scope="module")
def inputs():
    return fresh("paper", 3, 1)


@pytest.fixture
def frame(inputs):
    return pd.DataFrame(inputs, columns=INPUTS)[INPUTS[::-1]]


CONTAINERS = {
    "frame": lambda frame: frame,
    "mapping": lambda frame: frame.to_dict("list"),
    "rows": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "structured": lambda frame: frame.to_records(index=False),
    "data array": lambda frame: xarray.DataArray(frame, dims=["sample", "input"]),
    "transposed": lambda frame: xarray.DataArray(frame, dims=["sample", "input"]).T,
    "data set": lambda frame: frame.to_xarray(),
    "unnamed": lambda frame: pd.DataFrame(frame[INPUTS].to_numpy()),
    "lists": lambda frame: frame[INPUTS].to_numpy().tolist(),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_same_array(inputs, frame, kind):
    np.testing.assert_array_equal(variables.as_inputs(CONTAINERS[kind](frame)), inputs)


def test_solve_simulate_and_the_surrogate_use_the_names(inputs, frame):
    np.testing.assert_array_equal(hemosim.solve(frame).outputs, hemosim.solve(inputs).outputs)
    named, plain = (hemosim.simulate(inputs=row, steps=100) for row in (frame.iloc[1], inputs[1]))
    np.testing.assert_array_equal(named.flow_ml_min, plain.flow_ml_min)
    model = surrogate.load()
    np.testing.assert_array_equal(model.predict(frame), model.predict(inputs))
    assert model.contains(frame).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.rename(columns={"age": "Age"}), r"unknown: Age \(did you mean age"),
        (lambda frame: frame.drop(columns="left.kt"), "missing: left.kt"),
        (lambda frame: frame.assign(sample=1), "unknown: sample"),
        (lambda frame: pd.concat([frame, frame["age"]], axis=1), "given twice: age"),
    ],
)
def test_wrong_names_are_refused(frame, spoil, message):
    with pytest.raises(InputError, match=message):
        hemosim.solve(spoil(frame))


def test_any_list_of_names_can_be_expected():
    expected = ["length", "radius"]
    ordered = named_rows.in_order({"radius": [1, 2], "length": 9}, expected, "parameters")
    np.testing.assert_array_equal(ordered, [[9, 1], [9, 2]])
    with pytest.raises(InputError, match="^parameters: missing: length"):
        named_rows.in_order({"radius": 1}, expected, "parameters")
