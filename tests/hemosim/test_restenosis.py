"""The restenosis model's flow, mechanics and cell cycle, each against an independent answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hemosim
from hemosim import restenosis
from hemosim.restenosis import endothelium, flow, growth, lumen, mechanics, stent
from hemosim.restenosis.agents import CELL_RADIUS, Kind, discs
from tests.support.flow_oracles import poiseuille_error


@pytest.fixture(scope="module")
def run():
    return restenosis.simulate(0.48, 0.11, 19, seed=3)


@pytest.mark.parametrize(
    ("velocity", "width", "nodes"),
    [(0.432, 1.0, 40), (0.528, 1.0, 40), (0.48, 0.8, 40), (0.48, 1.0, 80)],
)
def test_wall_shear_is_poiseuilles(velocity, width, nodes):
    assert poiseuille_error(velocity, width, nodes) < 0.03


def narrowed(height_mm):
    return np.tile(0.5 - height_mm * np.exp(-(((lumen.CENTRES - 0.6) / 0.15) ** 2)), (2, 1))


def test_a_narrowing_has_high_shear_and_a_sheltered_wake_whatever_came_before():
    cold = flow.Flow(0.48, 40)
    warm = flow.Flow(0.48, 40)
    warm.wall_shear_pa(narrowed(0.1))
    shear = cold.wall_shear_pa(narrowed(0.25))
    # A throat of half the width has at least the shear of a channel of that width, 4 x 11.5 Pa.
    assert shear.max() > 46 and shear[0, lumen.CENTRES > 0.7].min() < 11.5 / 3
    np.testing.assert_allclose(shear[0], shear[1], rtol=0.02, atol=0.02)
    np.testing.assert_allclose(warm.wall_shear_pa(narrowed(0.25)), shear, rtol=0.05, atol=0.1)


def test_a_closed_lumen_still_has_a_flow_but_one_that_never_settles_has_none(monkeypatch):
    assert np.isfinite(flow.Flow(0.528, 40).wall_shear_pa(narrowed(0.52))).all()
    monkeypatch.setattr(flow, "MAX_CROSSINGS", 1)
    with pytest.raises(hemosim.Rejected, match="not_steady"):
        flow.Flow(0.48, 40).wall_shear_pa(narrowed(0.25))


@given(st.floats(0.5, 2), st.floats(0.5, 2), st.floats(0.01, 0.99))
def test_a_contact_pushes_both_discs_alike(r1, r2, share):
    distance = share * (r1 + r2)
    force = mechanics.contact_force
    assert force(distance, r1, r2) == pytest.approx(force(distance, r2, r1), abs=1e-9)
    assert force(1.7 * r1, r1, r1) > 0 > force(1.76 * r1, r1, r1)  # either side of sqrt(3)


def test_a_stented_wall_is_in_equilibrium_by_a_sum_over_all_pairs():
    wall = stent.deploy(0.12, 0.04)
    position = wall["x"] + 1j * wall["y"]
    rest = wall["rest_x"] + 1j * wall["rest_y"]
    apart = position[:, None] - position
    r1 = wall["radius"][:, None]
    r2 = wall["radius"]
    s = abs(apart) + np.eye(len(wall))  # an agent is put out of its own reach
    at_rest = abs(rest[:, None] - rest)
    # Heron's formula gives the half chord as a triangle's height.
    heron = (r1 + r2 + s) * (r1 + r2 - s) * (s + r1 - r2) * (s - r1 + r2)
    a = np.where(
        s**2 < abs(r1**2 - r2**2), np.minimum(r1, r2), np.sqrt(np.maximum(heron, 0)) / (2 * s)
    )
    tissue = wall["kind"] != Kind.STRUT
    joined = np.outer(tissue, tissue) & (at_rest < r1 + r2) & (s < 1.4 * (r1 + r2))
    push = np.pi / 4 * (a**2 * (1 / r1 + 1 / r2) - a) - joined * 0.68 * np.maximum(s - at_rest, 0)
    hoop = wall["hoop"] * (wall["rest_y"] - wall["y"])
    net = (push * apart / s).sum(axis=1) + 1j * hoop
    assert abs(net[tissue & ~wall["pinned"]]).max() < 3 * stent.TOLERANCE < abs(hoop).max() / 10
    assert abs(wall["y"][~tissue]).max() + CELL_RADIUS == pytest.approx(0.62)


def test_a_deeper_strut_tears_more_lamina_and_does_not_cut_the_wall():
    walls = [stent.deploy(depth, 0.04) for depth in (0, 0.09, 0.11, 0.13)]
    lamina = [np.sum(wall["kind"] == Kind.LAMINA) for wall in walls]
    assert lamina[0] == 4 * stent.CELLS_PER_LAYER > lamina[1] > lamina[2] > lamina[3]
    deepest = walls[-1][walls[-1]["kind"] == Kind.CONTRACTILE]
    behind_strut = deepest[(abs(deepest["x"] - 0.75) < 0.04) & (deepest["y"] > 0)]
    assert len(behind_strut) >= 14 and behind_strut["y"].min() > 0.63


def lone_cells(seed):
    """Forty cells, too far apart to meet within two days."""
    cells = discs(Kind.CONTRACTILE, np.linspace(0.05, 1.45, 20), [[0.4], [-0.4]], CELL_RADIUS)
    cells["wall"] = cells["y"] > 0
    limits = growth.Limits(contacts=5, shear_pa=5.0)
    tissue = growth.Tissue.from_agents(cells, np.random.default_rng(seed), limits, 5e-5)
    growth.injure(tissue, len(cells))
    return tissue, len(cells)


def test_free_cells_divide_after_32_hours_give_or_take_2():
    hours = []
    for seed in range(10):
        tissue, total = lone_cells(seed)
        for hour in range(1, 45):
            before = total
            total = growth.grow(tissue, total, np.zeros(1), np.zeros_like(tissue.outline))
            hours += [hour] * (total - before)
    # 400 cycles: the standard errors are 0.1 and 0.07 hours.
    assert len(hours) == 400 and np.mean(hours) == pytest.approx(32, abs=0.3)
    assert np.std(hours) == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(
    ("shear_pa", "covered", "stopped"), [(5.1, 0.59, 0.59), (4.9, 1, 0), (50, 0, 0)]
)
def test_nitric_oxide_stops_covered_cells_under_enough_shear(shear_pa, covered, stopped):
    kinds = []
    for seed in range(20):
        tissue, total = lone_cells(seed)
        growth.grow(
            tissue, total, np.full(2, float(covered)), np.full_like(tissue.outline, shear_pa)
        )
        kinds += tissue.agents["kind"][:total].tolist()
    share = np.mean(np.equal(kinds, Kind.NITRIC_OXIDE_INHIBITED))
    assert share == pytest.approx(stopped, rel=0.09)  # three standard errors of 800 cells


def test_the_two_recoveries():
    days = np.array([0, 3, 10, 17, 30])
    np.testing.assert_allclose(endothelium.coverage(days, 1, 17), [0, 0.59, 0.795, 1, 1])
    np.testing.assert_allclose(endothelium.coverage(days, 2, 17), [0, 3 / 17, 10 / 17, 1, 1])


def test_every_bare_cell_is_as_likely_to_be_covered_hour_after_hour():
    cells = discs(Kind.CYCLING, np.zeros(1000), 0.4, CELL_RADIUS)
    cells["exposed"][:800] = True
    cells["cover_draw"][:800] = (np.arange(800) + 0.5) / 800  # evenly spread, so without noise
    for target in (0.1, 0.25, 0.25, 0.9, 1):
        endothelium.spread(cells.view(np.recarray), len(cells), target)
        np.testing.assert_array_equal(cells["covered"], np.arange(1000) < 800 * target)


def top_cells(agents):
    """The cells of the wound that a ray from the axis meets first, without `lumen`."""
    x = np.linspace(0, 1.5, 1501)[:, None]
    found = []
    for wall in (agents[agents["wall"] == 0], agents[agents["wall"] == 1]):
        chord = wall["radius"] ** 2 - (x - wall["x"]) ** 2
        edge = np.where(chord > 0, abs(wall["y"]) - np.sqrt(abs(chord)), np.inf)
        top = wall[np.unique(edge.argmin(axis=1))]
        found.append(top[top["kind"] > Kind.CONTRACTILE])
    return np.concatenate(found)


@pytest.mark.parametrize(
    ("scenario", "day", "prescribed"), [(1, 3, 0.59), (1, 9, 0.74), (1, 15, 0.90), (2, 9, 0.47)]
)
def test_the_growing_surface_has_the_scenarios_cover(scenario, day, prescribed):
    runs = [restenosis.simulate(0.48, 0.11, 19, seed, scenario, last_day=day) for seed in range(4)]
    surface = np.concatenate([top_cells(run.agents) for run in runs])
    # The rays meet some 300 cells, and not quite those that the model counts as exposed.
    assert surface["covered"].mean() == pytest.approx(prescribed, abs=0.06)
    assert np.mean([run.cover[-1] for run in runs]) == pytest.approx(prescribed, abs=0.04)


def test_the_shift_is_the_centroid_of_what_was_lost():
    assert lumen.shift_mm(narrowed(0), narrowed(0.2)) == pytest.approx(0.6 - 0.75)
    assert lumen.shift_mm(narrowed(0.2), narrowed(0.2)) == 0


def test_slow_flow_lets_more_grow_and_the_growth_lies_downstream():
    slow, fast = (
        [restenosis.simulate(velocity, 0.11, 19, seed) for seed in range(8)]
        for velocity in (0.2, 0.6)
    )
    areas = [np.mean([run.area_mm2[-1] for run in runs]) for runs in (slow, fast)]
    centroids = []
    for run in slow:
        grown = run.agents[(run.agents["hoop"] == 0) & (run.agents["kind"] != Kind.STRUT)]
        centroids.append(np.average(grown["x"], weights=grown["radius"] ** 2) - 0.75)
    # Chance moves a mean of eight areas by 0.02 mm2, and of eight centroids by 0.03 mm.
    assert areas[0] > areas[1] + 0.08
    assert np.mean(centroids) > 0.05
    # The outline counts hollows as tissue, and the cells do not.
    np.testing.assert_allclose([run.shift_mm for run in slow], centroids, atol=0.04)


def test_a_run_that_ends_early_is_the_start_of_the_whole(run):
    early = restenosis.simulate(0.48, 0.11, 19, seed=3, last_day=4)
    np.testing.assert_array_equal(early.area_mm2, run.area_mm2[restenosis.DAYS <= 4])


def test_a_strut_that_tears_nothing_starts_no_growth():
    unhurt = restenosis.simulate(0.48, 0, 19, seed=0)
    assert not unhurt.area_mm2.any()
    assert unhurt.shift_mm == 0


def test_a_run_is_a_function_of_its_inputs_and_seed(run):
    again, other = (restenosis.simulate(0.48, 0.11, 19, seed) for seed in (3, 4))
    np.testing.assert_array_equal(again.area_mm2, run.area_mm2)
    assert other.area_mm2[-1] != run.area_mm2[-1] and run.area_mm2[0] == 0


def test_growth_ends_with_the_cover_where_any_shear_stops_a_cell():
    settings = restenosis.Settings(inhibiting_shear_pa=0.0)
    area = restenosis.simulate(0.48, 0.11, 15, 3, settings=settings).area_mm2
    assert np.ptp(area[restenosis.DAYS >= 25]) < 0.01 * area[-1]


def test_the_area_agrees_with_the_map_of_cells(run):
    before = restenosis.Run(run.area_mm2, stent.deploy(0.11, restenosis.DEFAULTS.max_hoop_strain))
    grown = (run.smooth_muscle().sum() - before.smooth_muscle().sum()) * restenosis.PIXEL_MM**2
    width = 1.07  # after stenting, with the lamina that it took away
    expected = np.pi / 4 * (width**2 - (width - grown / 1.5) ** 2)
    # The outline counts pores and hollows as tissue, and the map does not.
    assert expected < run.area_mm2[-1] < 1.25 * expected


@pytest.mark.parametrize("inputs", [(48, 0.11, 19), (0.48, 110, 19), (0.48, 0.11, float("nan"))])
def test_inputs_in_other_units_are_refused(inputs):
    with pytest.raises(hemosim.InputError, match="is not from"):
        restenosis.simulate(*inputs, seed=0)
