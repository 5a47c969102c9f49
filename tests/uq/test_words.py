"""The keys of a patient, and the words that people use for their values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemosim.cerebral import variables
from uq.patients import words
from uq.patients.fields import FIELDS
from uq.patients.intake import read_patients
from uq.patients.patient import Stenosis, ends

GRADE = "stenoses.left.ratio_percent"
THROAT = "stenoses.left.throat_mm"
LEAST = {
    "id": "p",
    "age": 70,
    "mean_arterial_pressure_mmhg": 100,
    "operated_side": "left",
    GRADE: 80,
}


def entry(changes):
    (found,) = read_patients(LEAST | changes)
    return found


def patient(changes):
    found = entry(changes)
    assert found.errors == []
    return found.patient


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("70-99", (70, 99)),
        ("70 – 99 %", (70, 99)),
        (">90", (90, 99)),
        ("≥ 70%", (70, 99)),
        ("90+", (90, 99)),
        ("<50", (0, 50)),
        ("Near-occlusion", (90, 99)),
        ("string sign", (90, 99)),
        ("moderate stenosis", (50, 69)),
        ("Severe (80-89%)", (80, 89)),
        ("50-69% (moderate)", (50, 69)),
    ],
)
def test_a_grade_becomes_a_range_that_a_remark_states(text, grade):
    found = patient({GRADE: text})
    assert found.stenoses == {"left": Stenosis(ratio_percent=grade)}
    assert f"'{text}' is taken as {grade[0]} to {grade[1]} %" in found.remarks[0]


def test_a_word_means_the_same_under_any_key_of_a_stenosis():
    for key in ("stenoses.left", "stenoses.left.ecst_percent", "stenoses.ipsi.ratio_percent"):
        grade = patient({GRADE: None, key: "severe"}).stenoses["left"].ratio_percent
        assert grade == pytest.approx((70, 99))
    for key in ("stenoses.right", "stenoses.right.ecst_percent", "stenoses.contra.ratio_percent"):
        assert patient({key: "Occluded", "stenoses.right.psv_cm_s": 0}).stenoses["right"].occluded
        assert "right" not in patient({key: "none"}).stenoses


@pytest.mark.parametrize(
    ("changes", "lesion"),
    [
        ({THROAT: 1}, {"ratio_percent": 80, "distal_mm": pytest.approx(5)}),
        ({THROAT: 1, "stenoses.left.distal_mm": 4.5}, {"throat_mm": 1, "distal_mm": 4.5}),
        ({GRADE: "70-99", THROAT: 1}, {"throat_mm": 1}),
        ({GRADE: 99, THROAT: 0.5}, {"throat_mm": 0.5}),
        ({"stenoses.left": "near occlusion"}, {"ratio_percent": (90, 99)}),
        ({"stenoses.left.ecst_percent": 90}, {"ratio_percent": 80}),
        ({GRADE: None, "stenoses.left.psv_cm_s": 320}, {"psv_cm_s": 320}),
    ],
)
def test_a_stenosis_ends_up_with_one_description(changes, lesion):
    assert patient(changes).stenoses == {"left": Stenosis(**lesion)}


@given(st.integers(30, 95), st.floats(2, 8))
def test_a_grade_and_its_throat_give_back_the_artery(grade, distal):
    throat = distal * (1 - grade / 100) + 1e-9
    lesion = patient({GRADE: grade, THROAT: throat}).stenoses["left"]
    assert lesion.sizes_mm(4.5) == pytest.approx((throat, distal))


@pytest.mark.parametrize(
    ("artery", "text", "diameter"),
    [
        ("acoa", "Hypoplastic", (0.3, 1.0)),
        ("acoa", "present", (1.0, 2.6)),
        ("acoa", "not visualized", "unseen"),
        ("l_a1", "aplastic", "absent"),
        ("l_a1", "<1 mm", (0.1, 1.0)),
        ("r_va", "hypoplastic", (1.0, 2.0)),
        ("r_pcoa", "hypoplastic (0.7 mm)", 0.7),
    ],
)
def test_words_for_an_artery(artery, text, diameter):
    assert patient({f"arteries.{artery}.diameter_mm": text}).diameters_mm == {artery: diameter}


@pytest.mark.parametrize("artery", variables.ARTERIES)
def test_the_range_of_every_word_could_have_been_typed(artery):
    for diameter in words.diameters_of(artery).values():
        text = diameter if isinstance(diameter, str) else f"{diameter[0]} to {diameter[1]}"
        assert FIELDS[f"arteries.{artery}.diameter_mm"](text) == diameter


@pytest.mark.parametrize(
    "changes",
    [
        {"arteries.r_pcoa.diameter_mm": "fetal"},
        {"arteries.contra_p1.diameter_mm": "foetal"},
        {"fetal_pca": "Rt", "arteries.r_pcoa.diameter_mm": "present"},
        {"fetal_pca.contra": "yes"},
    ],
)
def test_a_fetal_pca_has_a_pcoa_wider_than_its_p1(changes):
    diameters = patient(changes).diameters_mm
    assert diameters.keys() == {"r_pcoa", "r_p1"}
    assert ends(diameters["r_p1"])[1] < ends(diameters["r_pcoa"])[0]


@pytest.mark.parametrize(
    ("changes", "field", "value"),
    [
        ({"age": "90+"}, "age", 92),
        ({"age": ">89"}, "age", 91),
        ({"age": "70-79"}, "age", 74.5),
        ({"operated_side": "Lt."}, "operated_side", "left"),
        ({"operated_side": "L ICA"}, "operated_side", "left"),
        ({"mean_arterial_pressure_mmhg": None, "blood_pressure_mmhg": "150/75"},
         "mean_arterial_pressure_mmhg", 100),
        ({"flow_ml_min": {"acoa": "retrograde", "l_a1": -40}},
         "flow_ml_min", {"l_a1": -40, "acoa": "reversed"}),
        ({"flow_ml_min": {"modality": "4D flow MRI", "ba": 150}}, "flow_modality", "pc_mri"),
        ({"inflow_ml_min": {"modality": "Duplex", "ba": 150}}, "inflow_modality", "ultrasound"),
        ({"outflow_ml_min": {"modality": "IMP-SPECT", "r_mca": 130}}, "outflow_modality", "spect"),
        ({"velocity_cm_s.ipsi_mca": "38 cm/s"}, "velocity_cm_s", {"l_mca": 38}),
        ({"perfusion_ml_100g_min.l_mca": "31 mL/100 g/min"}, "perfusion_ml_100g_min", {"l_mca": 31}),
        ({"asymmetry": "85 %"}, "asymmetry", 0.85),
        ({"reserve_percent": -5}, "reserve_percent", -5),
        ({"reserve_percent": "not done"}, "reserve_percent", None),
        ({"stump_pressure_mmhg": 28}, "stump_pressure_mmhg", 28),
        ({"lesions": {"l_mca": {"ratio_percent": "50-69"}, "r_va": "occluded", "ba": "none"}},
         "lesions_percent", {"l_mca": (50, 69), "r_va": 100}),
        ({"outcome": "N"}, "outcome", False),
        ({"outcome": 1}, "outcome", True),
    ],
)  # fmt: skip
def test_the_value_of_a_key(changes, field, value):
    assert getattr(patient(changes), field) == value


def test_vertebral_flows_stay_so_and_are_summed_only_for_the_papers_method():
    entered = patient({"inflow_ml_min": {"modality": "MRI", "r_ica": 300, "r_va": 90, "l_va": 70}})
    assert entered.inflow_ml_min == {"r_ica": 300}
    assert (entered.flow_modality, entered.flow_ml_min) == ("pc_mri", {"r_va": 90, "l_va": 70})
    summed = entered.with_neck_flows_as_inflows()
    assert (summed.inflow_ml_min, summed.flow_ml_min) == ({"r_ica": 300, "ba": 160}, {})
    assert "sum, 160 mL/min" in summed.remarks[-1]
    for flows in (
        {"ba": 120, "r_va": 90, "l_va": 70},
        {"r_va": 90},
        {"r_va": 9, "l_va": "reversed"},
    ):
        other = patient({"inflow_ml_min": flows})
        assert other.with_neck_flows_as_inflows() == other


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {GRADE: "tight"},
            "one of none, mild, moderate, severe, critical, near occlusion, occluded",
        ),
        ({GRADE: "occluded (80%)"}, "the word and the number disagree"),
        ({GRADE: ">99"}, "leaves nothing"),
        ({THROAT: 3}, "80 % with a throat of 3 mm does not fit any diameter"),
        ({GRADE: 50, THROAT: 1, "stenoses.left.distal_mm": 5}, "does not fit 5 mm"),
        ({"stenoses.left": "mild"}, "is mild, but has a grade of 80 % too"),
        ({"stenoses.ipsi.ratio_percent": 70}, "is 70, but the left carotid is also given 80"),
        ({"stenoses.left": {"psv_cm_s": 100, "edv_cm_s": 120}}, "must be below psv_cm_s"),
        ({"stenoses.left.psv_cm_s": 0}, "not given as occluded"),
        ({"stenoses.left.psv_cm_s": 3.2}, "is it in m/s?"),
        ({"arteries.acoa.diameter_mm": "fetal"}, "one of present, hypoplastic, absent, unseen"),
        ({"arteries.l_mca.diameter_mm": "occluded"}, "no flow to predict"),
        ({"fetal_pca": "left", "arteries.l_pcoa.diameter_mm": "absent"}, "has a wide PCoA"),
        ({"operated_side": "both"}, "one of right, left"),
        ({"operated_side": None, "stenoses.contra": "occluded"}, "to tell ipsilateral"),
        ({"age": ">65"}, "a band like 70-79"),
        ({"inflow_ml_min.modality": "PET"}, "one of pc_mri, ultrasound"),
        ({"inflow_ml_min.r_ica": "80 cm/s"}, "is a velocity, not a flow"),
        ({"flow_ml_min.r_mca": "45 ml/100g/min"}, "is a perfusion, not a flow"),
        ({"inflow_ml_min": {"r_ica": 75, "l_ica": 320, "ba": 45}}, "are they velocities"),
        ({"outflow_ml_min": dict.fromkeys(variables.OUTLETS, 48)}, "are they perfusions"),
        ({"lesions.ba": 60, "lesions.ba.ratio_percent": 70}, "differs from its ratio_percent"),
    ],
)
def test_a_refusal_gives_the_cause_or_what_is_allowed(changes, message):
    assert message in "".join(entry(changes).errors)


def test_low_flows_pass_with_their_unit_and_one_alone_gets_a_remark():
    assert patient({"outflow_ml_min": {"r_mca": "70 mL/min", "l_mca": "60 mL/min"}}).remarks == ()
    assert "not perfusions" in patient({"outflow_ml_min.l_mca": 45}).remarks[0]


def test_a_unit_is_suggested_only_if_it_would_fit():
    assert "kPa" in entry({"mean_arterial_pressure_mmhg": 13}).errors[0]
    assert "kPa" not in entry({"mean_arterial_pressure_mmhg": 1000}).errors[0]


def test_an_x_is_neither_yes_nor_no():
    entries = read_patients([LEAST | {"id": text, "outcome": text} for text in ("x", "yes", "no")])
    assert "'x' is not yes or no" in entries[0].errors[0]


_PIECES = [*"0178.,-+<>~()%/ ", "mm", "to", "severe", "absent", "fetal", "occluded", "over"]


@given(st.lists(st.sampled_from(_PIECES), max_size=6).map("".join))
def test_any_cell_under_any_key_gives_a_value_or_a_cause(text):
    for reader in FIELDS.values():
        try:
            assert reader(text) is not None
        except ValueError as error:
            assert "could not convert" not in str(error)
