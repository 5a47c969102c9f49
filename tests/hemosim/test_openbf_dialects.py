"""openBF 1.x and jaxFlowSim, and keys that could be dropped without a word."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml

import hemosim
from hemosim import InputError, units
from hemosim.narrowings import drawn_narrowings

CASES = Path(__file__).parents[1] / "cases/networks"
TUBE = {"label": "tube", "sn": 1, "tn": 2, "L": 0.1, "E": 7e5, "R0": 0.004}
WINDKESSEL = {"R1": 2e8, "R2": 1.8e9, "Cc": 1e-10}
INLETS = {
    "p_inlet.dat": "0 2e-6\n0.2 1e-5\n0.8 2e-6\n",  # 6 mL/s on average
    "late.dat": "0 1e-6\n0.6 3e-6\n0.8 1e-6\n",  # 2 mL/s
    "steady.dat": "0 1e-6\n1.1 1e-6\n",
    "slow.dat": "0 1e-6\n0.6 3e-6\n1 1e-6\n",
    "pointer.dat": "version https://git-lfs.github.com/spec/v1\nsize 413\n",
}
both_schemes = pytest.mark.parametrize("scheme", ["implicit", "lax_wendroff"])


@pytest.fixture
def load(tmp_path):
    def write(*vessels, name_key="project_name", **top):
        content = {name_key: "p", "blood": {"rho": 1060, "mu": 0.004}, "network": list(vessels)}
        (tmp_path / "p.yml").write_text(yaml.safe_dump(content | top))
        for name, text in INLETS.items():
            (tmp_path / name).write_text(text)
        return hemosim.load_network(tmp_path / "p.yml")

    return write


@pytest.mark.parametrize(
    ("old", "jax", "new"),
    [
        ({"outlet": "wk3"}, {"outlet": 3}, WINDKESSEL),
        ({"outlet": "wk2"}, {"outlet": 2}, {"R1": 2e9, "Cc": 1e-10}),
        ({"outlet": "reflection"}, {"outlet": 1}, {"Rt": 0}),
    ],
)
def test_the_three_dialects_give_one_network(load, tmp_path, old, jax, new):
    old = old | {"inlet": "Q", "inlet file": "p_inlet.dat", "inlet number": 1}
    # jaxFlowSim's paths start at the root of its repository.
    jax = jax | {"inlet": 1, "inlet file": f"{tmp_path.name}/p_inlet.dat", "inlet number": 1}
    expected = load(TUBE | new | {"Pext": 1e4, "gamma_profile": 9}).fingerprint
    old = TUBE | new | old | {"Pext": 1e4, "gamma profile": 9, "phi": 0}
    jax = TUBE | new | jax | {"pext": 1e4, "gamma_profile": 9}
    solver = {"convergence tolerance": 5, "Ccfl": 0.9}
    assert load(old, name_key="project name", solver=solver).fingerprint == expected
    solver = {"conv_tol": 1, "num_snapshots": 100}
    assert load(jax, name_key="proj_name", solver=solver).fingerprint == expected


def test_jaxflowsim_may_give_an_area_and_beta(load):
    keys = {"A0": math.pi * 0.004**2, "beta": 4 / 3 * 7e5 * 0.0005 / 0.004, "E": None, "R0": None}
    direct = {key: value for key, value in (TUBE | keys).items() if value}
    walls = [
        hemosim.anatomy.as_drawn(load(tube | WINDKESSEL)).wall(np.zeros(1, int), np.array(0.5))
        for tube in (direct, TUBE | {"h0": 0.0005})
    ]
    np.testing.assert_allclose(*walls)


def confluence(second_file):
    return [
        TUBE | {"label": "a", "sn": 5, "inlet": "Q", "inlet file": "p_inlet.dat"},
        TUBE | {"label": "b", "sn": 3, "inlet": "Q", "inlet file": second_file},
        TUBE | {"label": "out", "sn": 2, "tn": 4} | WINDKESSEL,
    ]


@both_schemes
@pytest.mark.parametrize(("file", "flow"), [("late.dat", 120), ("steady.dat", 60)])
def test_each_inlet_has_its_own_waveform(load, scheme, file, flow):
    run = hemosim.simulate(load(*confluence(file)), scheme=scheme)
    np.testing.assert_allclose(run.mean_flow_ml_min, [360, flow, 360 + flow], rtol=1e-3)
    assert run.time_s[-1] == 0.8
    assert run.time_s[run.flow_ml_min[:, 0].argmax()] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("slow.dat", "periods differ .p_inlet.dat 0.8 s, slow.dat 1 s"),
        ("absent.dat", "absent.dat: No such file .* of .*p.yml"),
        ("pointer.dat", "git lfs pull"),
    ],
)
def test_an_inlet_file_that_does_not_fit_is_named(load, file, message):
    with pytest.raises(InputError, match=message):
        load(*confluence(file))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"Rt": 0.5, "Pout": 500}, "Pout would do nothing.*set Pext"),
        ({"Rt": 0.5, "Cc": 1e-10}, "Cc would do nothing"),
        ({"Rt": 0.5, "inlet_impedance_matching": True}, "inlet_impedance_matching would do"),
        (WINDKESSEL | {"Rp": 0.003}, "both R0 and Rp"),
        (WINDKESSEL | {"A0": 1e-5}, "both A0 and a radius"),
        (WINDKESSEL | {"beta": 1e5}, "beta stands for E"),
        (WINDKESSEL | {"outlet": "reflection", "Rt": 0}, "both a reflection and a Windkessel"),
        (WINDKESSEL | {"outlet": "wk2"}, "remove R2"),
        (WINDKESSEL | {"outlet": "none"}, "outlet: none"),
        (WINDKESSEL | {"outlet": "tree"}, "outlet: .*'tree'"),
        ({"outlet": "wk3", "Rt": 0}, "wk3 needs R1"),
        ({"outlet": "wk3", "R1": 2e8, "R2": 1.8e9}, "wk3 needs Cc"),
        ({"outlet": "reflection"}, "needs Rt"),
        (WINDKESSEL | {"inlet": "P"}, "inlet: only a prescribed flow"),
        (WINDKESSEL | {"phi": 100}, "phi: changes the physics"),
        (WINDKESSEL | {"beta_s": 1}, "beta_s: is not implemented"),
        (WINDKESSEL | {"gamma profile": 9, "gamma_profile": 2}, "mean the same"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(load, keys, message):
    with pytest.raises(InputError, match=rf"p\.yml: network\.tube.*{message}"):
        load(TUBE | keys)


def test_a_start_or_an_inlet_file_that_would_do_nothing_is_refused(load):
    with pytest.raises(InputError, match="tube: a single pass .* starts from rest"):
        load(TUBE | WINDKESSEL | {"initial_flow": 1e-6}, solver={"cycles": 1})
    with pytest.raises(InputError, match="inlet_file: every inlet has a file of its own"):
        load(*confluence("late.dat"), inlet_file="slow.dat")


def test_keys_without_effect_are_listed(load):
    assert load(TUBE | WINDKESSEL).notes == ()
    (note,) = load(TUBE | WINDKESSEL | {"M": 9}, solver={"Ccfl": 1}, write_results=["P"]).notes
    assert note.endswith("no effect here: write_results, Ccfl, M.")


def test_a_reflecting_end_that_is_drawn_backwards_is_never_taken_for_an_inlet(load):
    forward = TUBE | WINDKESSEL | {"label": "on", "sn": 2, "tn": 3}
    backward = TUBE | {"label": "back", "sn": 4, "tn": 2, "Rt": 0}
    with pytest.raises(InputError, match="back: .* may be an inlet or an outlet"):
        load(TUBE, forward, backward)
    network = load(TUBE, forward, backward | {"outlet": "reflection"})
    assert network.inflow.nodes == (1,)
    assert [outlet.node for outlet in network.outlets] == [3, 4]


@both_schemes
def test_pext_raises_the_pressure_at_a_reflecting_end(load, scheme):
    low, high = (
        hemosim.simulate(load(TUBE | {"Rt": 0.3, "Pext": pressure}), scheme=scheme)
        for pressure in (0, 10 / units.PA)
    )
    np.testing.assert_allclose(high.pressure_mmhg - low.pressure_mmhg, 10, atol=0.01)


def test_impedance_matching_keeps_the_total_and_makes_r1_the_impedance(load):
    network = load(TUBE | WINDKESSEL | {"h0": 0.0005, "inlet_impedance_matching": True})
    speed = math.sqrt(2 * 7e5 * 0.0005 / (3 * 1060 * 0.004))  # Moens and Korteweg
    impedance = 1060 * speed / (math.pi * 0.004**2)
    in_si = np.ravel(hemosim.anatomy.as_drawn(network).windkessels()) * units.M3 / units.PA
    np.testing.assert_allclose(in_si, [impedance, 2e9 - impedance])


def test_a_reversed_inflow_fails_though_pext_keeps_the_pressure_positive(load):
    run = hemosim.simulate(
        load(TUBE | {"Rt": 0, "Pext": 1e4}, inlet_file=str(CASES / "beat_negative.dat"))
    )
    assert run.mean_pressure_mmhg[0] > 0
    assert run.status == hemosim.Status.REVERSED_OUTLET and "sign reversed?" in run.failure


def in_series(*radii):
    vessels = [
        TUBE | {"label": f"v{i}", "sn": i + 1, "tn": i + 2, "R0": radius}
        for i, radius in enumerate(radii)
    ]
    return [*vessels[:-1], vessels[-1] | WINDKESSEL]


@pytest.mark.parametrize(
    ("radii", "expected"),
    [
        ((0.004, 0.002, 0.004), {"v1": 0.5}),
        ((0.001, 0.004), {"v0": 0.75}),
        ((0.004, 0.002, 0.001), {}),
        ((0.004, 0.0035, 0.004), {}),
    ],
    ids=["throat", "at the inlet", "taper", "slight"],
)
def test_a_narrowing_is_a_throat_that_widens_again(load, radii, expected):
    assert drawn_narrowings(load(*in_series(*radii))) == pytest.approx(expected)


def test_a_narrowing_in_the_closed_loop_is_found_and_normal_anatomy_has_none(
    network, edited_network
):
    assert drawn_narrowings(network) == {}
    path = edited_network("diameter_mm: [8.5, 8.14]", "diameter_mm: [2, 2]")
    found = drawn_narrowings(hemosim.load_network(path))
    assert found == pytest.approx(dict.fromkeys(["r_subclavian_1", "l_subclavian_1"], 1 - 2 / 8.14))
