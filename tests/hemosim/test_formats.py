"""Network and inlet files: what is read from them, and how bad ones are refused."""

import numpy as np
import pytest
import yaml

import hemosim
from hemosim import InputError, units
from hemosim.anatomy import as_drawn
from hemosim.formats import parse_network
from hemosim.io.yaml_files import read_yaml

TRUNK = {"label": "trunk", "sn": 1, "tn": 2, "L": 0.1, "E": "700.0e3", "R0": 0.004}
OUTLET = {"R1": 2e8, "R2": 1.8e9, "Cc": "1e-10"}
INLET = "0 1e-6\n0.2 1.2e-5\n0.4 3e-6\n0.8 1e-6\n"


@pytest.fixture
def openbf(tmp_path):
    def write(*vessels, inlet=INLET, **top):
        content = {
            "project_name": "p",
            "blood": {"rho": 1060, "mu": 0.004},
            "network": list(vessels),
        }
        (tmp_path / "p.yaml").write_text(yaml.safe_dump(content | top))
        (tmp_path / "p_inlet.dat").write_text(inlet, newline="")
        return tmp_path / "p.yaml"

    return write


@pytest.mark.parametrize(
    "outlet", [{"R1": 2e9}, {"R1": 2e9, "Cc": 1e-10}, {"R1": 1e9, "R2": 1e9}, OUTLET]
)
def test_r1_alone_is_the_whole_resistance(openbf, outlet):
    run = hemosim.simulate(openbf(TRUNK | outlet | {"Pout": 500}))
    expected = (500 + 2e9 * run.mean_flow_ml_min[0] / 60e6) * units.PA
    assert run.mean_pressure_mmhg[0] == pytest.approx(expected, rel=3e-3)


def test_taper_is_linear_from_end_to_end(openbf):
    network = hemosim.load_network(openbf(TRUNK | OUTLET | {"Rp": 0.004, "Rd": 0.002}))
    area = hemosim.anatomy.as_drawn(network).wall(np.zeros(3, int), np.array([0, 0.5, 1]))[0]
    np.testing.assert_allclose(area[0], np.pi * np.array([0.4, 0.3, 0.2]) ** 2)


def test_both_spellings_of_gamma_profile_count(openbf):
    keys = [{"gamma profile": 9}, {"gamma_profile": 9}, {}]
    frictions = [
        as_drawn(hemosim.load_network(openbf(TRUNK | OUTLET | key))).friction[0, 0] for key in keys
    ]
    assert frictions[0] == frictions[1] == pytest.approx(frictions[2] * 22 / 8)


@pytest.mark.parametrize(
    ("vessels", "message"),
    [
        ([TRUNK | OUTLET | {"visco-elastic": True}], "trunk.visco-elastic: changes the physics"),
        ([TRUNK | OUTLET | {"gravity": 9.8}], "trunk.gravity: unknown key"),
        ([TRUNK | OUTLET | {"R0": 4}], "trunk.R0: .* another unit"),
        ([TRUNK | OUTLET | {"L": 100}], "trunk.L: .* another unit"),
        ([TRUNK], "trunk: missing outlet"),
        (
            [TRUNK | OUTLET, TRUNK | OUTLET | {"label": "lost", "sn": 7, "tn": 8}],
            "lost: disconnected",
        ),
        (
            [TRUNK | {"Rt": 0.5}, TRUNK | OUTLET | {"label": "on", "sn": 2, "tn": 3}],
            "trunk: has an outlet",
        ),
    ],
)
def test_faults_in_a_network_are_named(openbf, vessels, message):
    with pytest.raises(InputError, match=message):
        hemosim.load_network(openbf(*vessels))


def test_an_outlet_at_a_junction_is_read_and_noted(openbf):
    onward = TRUNK | OUTLET | {"label": "on", "sn": 2, "tn": 3}
    network = hemosim.load_network(openbf(TRUNK | OUTLET, onward))
    assert network.at_junction.tolist() == [True, False]
    assert "from the end of trunk, and an outlet drains there too" in network.notes[0]


@pytest.mark.parametrize(
    "inlet",
    [
        INLET.replace(" ", " ,"),
        INLET.replace(" ", ",\t").replace("e-", "e\N{MINUS SIGN}"),
        "\ufefftime flow\r\n" + INLET.replace("\n", "\r\n\r\n"),
        INLET.replace(" ", ","),
        INLET.replace(" ", ";").replace(".", ","),
        INLET.replace(" ", "\t").replace(".", ","),
    ],
)
def test_inlet_files_as_people_save_them(openbf, inlet):
    clean = hemosim.load_network(openbf(TRUNK | OUTLET))
    assert hemosim.load_network(openbf(TRUNK | OUTLET, inlet=inlet)) == clean


@pytest.mark.parametrize(
    ("inlet", "message"),
    [
        ("0 5\n1 5\n", "another unit"),
        ("n/a 1e-6\n0.01 0\n1 0\n", "line 1"),
        ("0 1e-6\n0.5 x\n1 1e-6\n", "line 2"),
        ("0,0\n#VALUE!,1e-5\n1,0\n", "line 2: a spreadsheet's error"),
        ("0 0\n0.7 0\n0.3 0\n1 0\n", "line 3"),
    ],
)
def test_faults_in_an_inlet_are_named(openbf, inlet, message):
    with pytest.raises(InputError, match=message):
        hemosim.load_network(openbf(TRUNK | OUTLET, inlet=inlet))


def test_every_shipped_openbf_model_runs(shared):
    for folder in ("cca", "uta", "ibif", "adan56", "invitro_model", "circle_of_willis"):
        run = hemosim.simulate(shared / "benchmarks" / folder / f"{folder}.yaml")
        assert run.converged and not run.failure
    # openBF's own reading of R1 gives 224/139 mmHg here, and 128/71 with the outlets written out.
    assert (run.pressure_mmhg[:, 0].max(), run.pressure_mmhg[:, 0].min()) == pytest.approx(
        (128, 71), abs=3
    )


def test_too_few_cycles_are_a_failure(openbf):
    run = hemosim.simulate(
        openbf(TRUNK | OUTLET | {"Cc": 1e-9}, solver={"cycles": 2, "convergence_tolerance": 1e-6})
    )
    assert not run.converged and "trunk" in run.failure


@pytest.mark.parametrize("scheme", ["implicit", "lax_wendroff"])
def test_a_breakdown_names_vessel_time_and_cause(openbf, scheme):
    thin = TRUNK | OUTLET | {"label": "thin", "sn": 2, "tn": 3, "R0": 0.001, "E": 2e4}
    run = hemosim.simulate(
        openbf(
            TRUNK | {"E": 2e4}, thin, inlet="0 0\n0.1 0\n0.3 -5e-3\n0.8 0\n", solver={"cycles": 1}
        ),
        scheme=scheme,
    )
    assert run.status == hemosim.Status.NOT_FINITE
    assert run.failure.startswith(("trunk, 0.1", "thin, 0.1")) and "collapsed" in run.failure


def test_the_fingerprint_follows_the_physics_not_the_layout(network, edited_network):
    assert (
        hemosim.load_network(edited_network("\nheart:", "\n# mine\nheart:")).fingerprint
        == network.fingerprint
    )
    assert (
        hemosim.load_network(edited_network("0.0047", "0.004")).fingerprint != network.fingerprint
    )


def test_an_edited_closed_loop_is_checked(edited_network):
    with pytest.raises(InputError, match="arteries.ascending_aorta.length_mm: .* another unit"):
        hemosim.load_network(edited_network("[0, 1], length_mm: 20", "[0, 1], length_mm: 0.02"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 10**5 + "]" * 10**5, "limit|depth"),
        (
            "".join(
                f"k{i}: &k{i} [{', '.join([f'*k{i - 1}' if i else 'x'] * 9)}]\n" for i in range(12)
            ),
            "limit",
        ),
        ("a: 1\na: 2", "line 2: a is given twice"),
        ("a: [1", "line"),
        ("", "key: value"),
    ],
    ids=["deep", "aliases", "twice", "broken", "empty"],
)
def test_unreasonable_yaml_is_refused_at_once(tmp_path, text, message):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "f.yaml")


def test_yaml_tags_run_no_code(tmp_path):
    (tmp_path / "f.yaml").write_text(f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    assert read_yaml(tmp_path / "f.yaml") == {"a": [f"{tmp_path}/made"]}
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("old", "new"), [("blood:", "Blood:"), ("rate_per_min: ", "RATE_per_min:\N{NO-BREAK SPACE}")]
)
def test_a_network_as_people_type_it(network, edited_network, old, new):
    assert hemosim.load_network(edited_network(old, new)).fingerprint == network.fingerprint


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  rate_per_min", "\trate_per_min", "indent with spaces"),
        (
            "  rate_per_min: 60",
            "  Rate_per_min: 70\n  rate_per_min: 60",
            "Rate_per_min: unknown key",
        ),
        ("[0.98, 0.0097]", "[0, 0]", "aortic_radius: must stay positive"),
        ("passive_elastance: 0.043", "passive_elastance: 4.3e6", "is it in another unit"),
    ],
)
def test_what_cannot_be_meant_in_a_network_is_named(edited_network, old, new, message):
    with pytest.raises(InputError, match=message):
        hemosim.load_network(edited_network(old, new))


def test_a_run_that_fails_is_refined_no_further(edited_network):
    run = hemosim.simulate(edited_network("passive_elastance: 0.043", "passive_elastance: 9000"))
    assert run.failure and run.resolution.steps <= 1400


TUBE = """heart: {rate_per_min: 60}
inflow: {tube: {flow_ml_min: [200, 900, 500]}}
arteries:
  - {name: tube, nodes: [1,2], length_mm: 90, diameter_mm: 6, wave_speed_m_s: 7, outlet: {resistance: 9}}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("200, 900", "200,5, 900", "line 2: every comma in brackets ends a value"),
        ("inflow:", "inflows:", "inflow: is required\n.*inflows: unknown key$"),
    ],
)
def test_slips_in_an_open_network_are_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_network(TUBE.replace(old, new), "tube.yaml")


def test_what_has_no_effect_or_an_absurd_one_gets_a_note():
    def notes(text):
        return hemosim.simulate(parse_network(text, "tube.yaml"), steps=64).notes

    assert notes(TUBE.replace("200, 900, 500", "200,900,500")) == ()
    assert notes(TUBE + "wall: {k3_pa: 9e4}")[0].endswith("have no effect: k3_pa.")
    assert "the right units?" in notes(TUBE.replace("resistance: 9", "resistance: 90"))[0]
