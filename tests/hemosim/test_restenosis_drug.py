"""The drug-eluting stent: its field against exact solutions, and what it does to growth."""

import numpy as np
import pytest

import hemosim
from hemosim import restenosis
from hemosim.restenosis import drug, lumen
from hemosim.restenosis.agents import CELL_RADIUS, HALF_HEIGHT, LENGTH, Kind, discs
from tests.support.diffusion_oracles import diffusion_error


def test_diffusion_converges_to_the_exact_solution_at_second_order():
    errors = np.array([diffusion_error(rows) for rows in (8, 16, 32)])
    # Tight enough to expose a boundary that is half a node out of place.
    np.testing.assert_allclose(np.log2(errors[:-1] / errors[1:]), 2, atol=0.15)
    assert errors[-1] < 1e-3


def probed(strut, probes, surfaces):
    """c at the probes, as (wall, probe), in flat walls that begin at the two `surfaces`."""
    upper = np.concatenate([probes, strut], dtype=probes.dtype)
    lower = upper.copy()
    lower["y"] *= -1
    lower["wall"] = 0
    outline = np.repeat(np.array(surfaces)[:, None], lumen.COLUMNS, axis=1)
    concentration = drug.at_agents(np.concatenate([lower, upper], dtype=upper.dtype), outline)
    return concentration.reshape(2, -1)[:, : len(probes)]


def test_between_blood_and_a_plate_the_drug_rises_linearly():
    plate = discs(Kind.STRUT, [0, LENGTH], 0.6 + CELL_RADIUS, CELL_RADIUS)
    y = np.array([0.47, 0.52, 0.58, 0.7])
    found = probed(plate, discs(Kind.CYCLING, 0.4, y, CELL_RADIUS), [0.45, 0.3])
    expected = [np.interp(y, [surface, 0.6], [0, 1]) for surface in (0.45, 0.3)]
    np.testing.assert_allclose(found, expected, atol=1e-9)  # the scheme is exact for a line


def test_far_from_a_strut_the_drug_fades_as_the_slowest_mode_of_the_wall():
    strut = discs(Kind.STRUT, 0.75, [0.69, 0.765], CELL_RADIUS)
    x = np.array([1.2, 1.3, 1.45])
    found = probed(strut, discs(Kind.CYCLING, x, 0.74, CELL_RADIUS), [0.66, 0.66])
    # A quarter wave across the wall, and no flux through its end.
    rate = np.pi / (2 * (HALF_HEIGHT - 0.66) * np.sqrt(10))
    mode = np.cosh(rate * (LENGTH - x))
    # The next mode fades three times as fast, and is under 1 % here.
    np.testing.assert_allclose(found / found[:, -1:], [mode / mode[-1]] * 2, rtol=0.01)


def test_a_higher_dose_stops_more_growth():
    bare, weak, some, most = (
        restenosis.simulate(0.48, 0.11, 19, seed=1, drug_dose=dose, last_day=1)
        for dose in (0, 0.9, 30, 1000)
    )
    # Nowhere is there more drug than on the strut, so a dose under 1 stops nothing.
    np.testing.assert_array_equal(weak.area_mm2, bare.area_mm2)
    assert 0 < some.area_mm2[-1] < 0.8 * bare.area_mm2[-1]
    assert abs(most.area_mm2[-1]) < 0.01 * bare.area_mm2[-1]
    assert Kind.DRUG_INHIBITED in some.agents["kind"]
    assert Kind.CYCLING not in most.agents["kind"]


@pytest.mark.parametrize("dose", [-1, float("nan"), float("inf")])
def test_an_impossible_dose_is_refused(dose):
    with pytest.raises(hemosim.InputError, match="drug_dose"):
        restenosis.simulate(0.48, 0.11, 19, seed=0, drug_dose=dose)
