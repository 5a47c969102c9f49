"""Stenoses, links, outlets at junctions and outputs anywhere: against theory, in both schemes."""

import numpy as np
import pytest

import hemosim
from hemosim import Problem, Resolution
from tests.support import small_networks as small
from tests.support.small_networks import artery, poiseuille

both_schemes = pytest.mark.parametrize("scheme", ["implicit", "lax_wendroff"])
FINE = Resolution(steps=400, cell_ms=1.0, tolerance_mmhg=1e-4)
FLOW = small.MEAN_FLOW_ML_MIN / 60  # mL/s
RIGID = {"wave_speed_m_s": 150}
NO_PARAMETERS = np.empty((1, 0))


def outputs_of(network, names, scheme, resolution=FINE):
    result = Problem(network, outputs=names).solve(NO_PARAMETERS, scheme, resolution)
    assert result.status[0] == hemosim.Status.OK
    return [result[name][0] for name in names]


def steady(*arteries, **more):
    """A short beat, since a rigid wall needs short steps of the explicit scheme."""
    return small.network(*arteries, flow_ml_min=small.MEAN_FLOW_ML_MIN, rate_per_min=600, **more)


@both_schemes
def test_outputs_along_a_tube_are_poiseuilles(scheme):
    tube = steady(artery("tube", (1, 2), 200, 3, **RIGID, resistance=2))
    places = (0, 0.13, 0.5, 0.77, 1)
    kinds = ["velocity_cm_s", "area_mm2", "wall_shear_pa", "flow_ml_min"]
    names = [f"tube@{place}.pressure_mmhg" for place in places] + [f"tube@0.3.{k}" for k in kinds]
    *pressures, velocity, area, shear, flow = outputs_of(tube, names, scheme)
    expected = [FLOW * (2 + poiseuille(200 * (1 - place), 3)) for place in places]
    assert pressures == pytest.approx(expected, rel=2e-3)
    assert area == pytest.approx(np.pi * 1.5**2, rel=1e-3)
    assert velocity == pytest.approx(FLOW / (np.pi * 0.15**2), rel=1e-3)
    assert shear == pytest.approx(4 * 0.004 * FLOW * 1e-6 / (np.pi * 1.5e-3**3), rel=2e-3)
    assert flow == pytest.approx(small.MEAN_FLOW_ML_MIN, rel=1e-4)


def young_and_tsai_mmhg(ratio, length_mm, diameter_mm):
    """What a cosine lesion loses beyond the healthy tube, integrated in SI units."""
    along = (np.arange(2000) + 0.5) / 2000
    diameters = diameter_mm * (1 - ratio * np.sin(np.pi * along) ** 2)
    viscous = poiseuille(length_mm, diameters).mean() - poiseuille(length_mm, diameter_mm)
    velocity = FLOW * 1e-6 / (np.pi * (5e-4 * diameter_mm) ** 2)
    separation = 1.52 * small.DENSITY_KG_M3 / 2 * (velocity * ((1 - ratio) ** -2 - 1)) ** 2
    return viscous * FLOW + separation / small.PA_PER_MMHG


@both_schemes
def test_tandem_stenoses_each_lose_what_the_law_says(scheme):
    lesions = {
        "far": {"vessel": "tube", "position": 0.7, "length_mm": 20, "ratio_percent": 50},
        "near": {"vessel": "tube", "position": 0.3, "length_mm": 10, "ratio_percent": 65},
    }
    tube = steady(artery("tube", (1, 2), 200, 5, **RIGID, resistance=10), stenoses=lesions)
    names = [f"tube@{place}.pressure_mmhg" for place in (0.1, 0.5, 0.9)]
    drops = -np.diff(outputs_of(tube, names, scheme)) - FLOW * poiseuille(80, 5)
    expected = [young_and_tsai_mmhg(0.65, 10, 5), young_and_tsai_mmhg(0.5, 20, 5)]
    assert drops == pytest.approx(expected, rel=5e-3)


@both_schemes
def test_an_occlusion_sends_all_the_flow_the_other_way(scheme):
    blocked = small.fork(stenoses={"clot": {"vessel": "left", "ratio_percent": 100}})
    left, right = outputs_of(blocked, ["left@0.9.flow_ml_min", "right.flow_ml_min"], scheme)
    assert abs(left) < 0.05
    assert right == pytest.approx(small.MEAN_FLOW_ML_MIN, rel=1e-3)


def wide_fork(left=(), trunk=(), **more):
    """So wide and stiff that only the lumped elements count."""
    wide = {"length_mm": 60, "diameter_mm": 20, "wave_speed_m_s": 60}
    bed = {"r1": 0.25, "compliance": 0.002}
    return steady(
        artery("trunk", (1, 2), **wide, **dict(trunk)),
        artery("left", (2, 3), **wide, resistance=20, **bed, **dict(left)),
        artery("right", (2, 4), **wide, resistance=40, **bed, pressure_mmhg=30),
        **more,
    )


def kirchhoff(resistors):
    """Pressures at the nodes a (which takes the inflow), l and r; 0 and 30 are fixed pressures."""
    nodes = "alr"
    matrix = np.zeros((3, 3))
    source = np.array([FLOW, 0, 0])
    for one, other, resistance in resistors:
        i = nodes.index(one)
        matrix[i, i] += 1 / resistance
        if isinstance(other, str):
            j = nodes.index(other)
            matrix[j, j] += 1 / resistance
            matrix[[i, j], [j, i]] -= 1 / resistance
        else:
            source[i] += other / resistance
    return np.linalg.solve(matrix, source)


WINDKESSELS = [("a", "l", 5), ("l", 0, 15), ("a", "r", 10), ("r", 30, 30)]


@both_schemes
@pytest.mark.parametrize(
    ("keys", "resistor"),
    [
        (
            {"links": {"x": {"between": ["outlets.left", "outlets.right"], "resistance": 3}}},
            ("l", "r", 3),
        ),
        (
            {"links": {"x": {"between": ["trunk@1", "outlets.right"], "resistance": 4}}},
            ("a", "r", 4),
        ),
        ({"trunk": {"resistance": 25, "compliance": 0.002}}, ("a", 0, 25)),
    ],
    ids=["bed to bed", "node to bed", "outlet at a junction"],
)
def test_lumped_elements_obey_kirchhoff(scheme, keys, resistor):
    names = ["trunk.pressure_mmhg", "left.flow_ml_min", "right.flow_ml_min"]
    pressure, left, right = outputs_of(wide_fork(**keys), names, scheme)
    artery_mmhg, left_mmhg, right_mmhg = kirchhoff([*WINDKESSELS, resistor])
    assert pressure == pytest.approx(artery_mmhg, rel=1e-3)
    assert left / 60 == pytest.approx((artery_mmhg - left_mmhg) / 5, abs=0.005)
    assert right / 60 == pytest.approx((artery_mmhg - right_mmhg) / 10, abs=0.005)


@both_schemes
def test_a_link_between_nodes_bypasses_a_vessel(scheme):
    bypassed = steady(
        artery("feed", (1, 2), 50, 12, **RIGID),
        artery("thin", (2, 3), 200, 2, **RIGID),
        artery("drain", (3, 4), 50, 12, **RIGID, resistance=2),
        links={"bypass": {"between": [2, 3], "resistance": 5, "inertance": 0.01}},
    )
    (flow,) = outputs_of(bypassed, ["thin.flow_ml_min"], scheme)
    assert flow == pytest.approx(small.MEAN_FLOW_ML_MIN * 5 / (5 + poiseuille(200, 2)), rel=3e-3)


def test_the_schemes_agree_on_waves_with_every_element():
    network = small.fork(
        stenoses={
            "one": {"vessel": "left", "position": 0.3, "ratio_percent": 55},
            "two": {"vessel": "left", "position": 0.7, "ratio_percent": 45},
        },
        links={
            "beds": {"between": ["outlets.left", "outlets.right"], "resistance": 20},
            "graft": {"between": ["trunk@1", "left@1"], "resistance": 30, "inertance": 0.2},
        },
    )
    network["arteries"][0]["outlet"] = {"resistance": 90, "compliance": 0.005}
    kinds = ["pressure_wave_mmhg", "flow_wave_ml_min", "velocity_wave_cm_s", "area_wave_mm2"]
    kinds += ["wall_shear_wave_pa", "pulsatility_index", "systolic_mmhg", "diastolic_mmhg"]
    sites = ["trunk@0", "trunk@0.37", "left", "left@1", "right@0.9"]
    names = [f"{site}.{kind}" for site in sites for kind in kinds]
    implicit = outputs_of(network, names, "implicit")
    explicit = outputs_of(network, names, "lax_wendroff", Resolution(2000, 0.5, 1e-4))
    for name, one, other in zip(names, implicit, explicit, strict=True):
        assert np.abs(one - other).max() < 0.005 * (np.ptp(other) or abs(other)), name


@both_schemes
def test_feet_give_the_wave_speed(scheme):
    pulse = (300 * np.exp(-(((small.PHASE - 0.2) / 0.05) ** 2))).tolist()
    tube = small.network(
        artery("tube", (1, 2), 1000, 30, 5, reflection=0),
        flow_ml_min=pulse,
        blood={"viscosity_pa_s": 0},
    )
    names = ["tube@0.1.foot_ms", "tube@0.9.foot_ms"]
    near, far = outputs_of(tube, names, scheme, Resolution(2000, 2.0, 1e-4))
    assert 800 / (far - near) == pytest.approx(5, rel=0.01)


def test_the_closed_loop_takes_elements_and_the_schemes_agree():
    names = ["r_mca.flow_ml_min", "l_mca.flow_ml_min", "l_mca.pressure_mmhg"]
    lesion = {"mca": {"vessel": "l_mca", "length_mm": 5, "ratio_percent": 80}}
    link = {"pial": {"between": ["outlets.l_mca", "outlets.l_a2"], "resistance": 50}}
    healthy = Problem(outputs=names).solve(NO_PARAMETERS).outputs[0]
    diseased = Problem(outputs=names, stenoses=lesion, links=link)
    implicit = diseased.solve(NO_PARAMETERS).outputs[0]
    reference = Resolution(5000, 1.5, 0.005)
    explicit = diseased.solve(NO_PARAMETERS, "lax_wendroff", reference).outputs[0]
    assert implicit == pytest.approx(explicit, rel=0.01)
    assert implicit[1] < 0.6 * healthy[1]


def test_simulate_has_the_elements_and_outputs():
    network = small.fork(stenoses={"one": {"vessel": "left", "ratio_percent": 70}})
    names = ["left@0.9.pressure_mmhg", "left@0.9.flow_wave_ml_min"]
    run = hemosim.simulate(hemosim.load_network(network), outputs=names)
    pressure, wave = outputs_of(network, names, "lax_wendroff")
    assert run.vessels == ["trunk", "left", "right"]
    assert run.outputs[names[0]] == pytest.approx(pressure, rel=2e-3)
    at_phases = np.interp(np.arange(128) / 128, run.time_s, run.outputs[names[1]])
    assert at_phases == pytest.approx(wave, abs=0.01 * wave.max())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stenoses": {"s": {"vessel": "lft", "ratio_percent": 50}}}, "stenoses.s.vessel.*left"),
        ({"stenoses": {"s": {"vessel": "left", "ratio_percent": 0.5}}}, "looks like a fraction"),
        (
            {"stenoses": {"s": {"vessel": "left", "ratio_percent": 5, "length_mm": 500}}},
            "more than",
        ),
        ({"stenoses": dict.fromkeys("ab", {"vessel": "left", "ratio_percent": 50})}, "overlaps a"),
        ({"links": {"x": {"between": [2, 9], "resistance": 1}}}, "links.x.between: '9'"),
        ({"links": {"x": {"between": [2, "left@0"], "resistance": 1}}}, "the same place"),
        ({"links": {"x": {"between": [2, "outlets.trunk"], "resistance": 1}}}, "has no bed"),
    ],
)
def test_a_bad_element_is_refused_by_name(keys, message):
    with pytest.raises(hemosim.InputError, match=message):
        hemosim.load_network(small.fork(**keys))
