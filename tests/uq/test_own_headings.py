"""A user's own export: its headings, the questions that they raise, and the mapping that answers them."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemosim import InputError
from hemosim.io.cells import normal_key
from hemosim.io.yaml_files import parse_yaml
from uq.patients import mapping
from uq.patients.columns import Column
from uq.patients.intake import read_intake
from uq.patients.patient import Stenosis

TESTS = Path(__file__).parents[1]
EXPORT = TESTS.parent / "examples/cohort/export.csv"
LEAST = {"Study ID": "a", "Age": 72, "Side": "L", "SBP": 150, "DBP": 75, "NASCET %": 80}
HEADER = ",".join(LEAST)
RAW = """\
record_id,redcap_event_name,age_at_surgery,cea_side,preop_sbp,preop_dbp,sbp_max,ipsi_nascet_pct,\
contra_occl,acom,pcom_ipsi___1,pcom_ipsi___2,hyperperfusion,form_complete
1,baseline_arm_1,72,1,150,75,,80,0,1,1,0,,2
1,day_30_arm_1,,,190,,,,,,,,1,2
2,baseline_arm_1,65,2,140,80,,90,1,0,0,1,0,2
"""


@pytest.fixture
def sheet(tmp_path):
    def save(text, name="export.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def column(heading, *texts, without=""):
    least = {name: value for name, value in LEAST.items() if name != without}
    rows = [least | {"Study ID": index, heading: text} for index, text in enumerate(texts)]
    return next(each for each in read_intake(rows).columns if each.heading == heading)


def test_the_least_that_an_export_has():
    (patient,) = read_intake(TESTS / "cases/sheets/own-headings.csv").patients
    assert (patient.id, patient.age, patient.operated_side) == ("1", 72, "left")
    assert patient.mean_arterial_pressure_mmhg == pytest.approx((150 + 2 * 85) / 3)
    assert patient.stenoses == {"left": Stenosis(ratio_percent=80)}


def test_the_example_export():
    intake = read_intake(EXPORT)
    assert (len(intake.patients), intake.questions) == (12, [])
    second = intake.patients[1]  # operated on the right
    assert second.stenoses == {"right": Stenosis(ratio_percent=(70, 79), psv_cm_s=260)}
    assert second.diameters_mm == {"r_a1": 2.2, "acoa": 1.4, "r_pcoa": 1.3, "l_pcoa": "unseen"}
    assert (second.reserve_percent, second.stump_pressure_mmhg) == (41, 68)
    assert (second.observed_increase_percent, second.outcome) == (9, False)
    assert second.other_columns == {"Sex": "F", "Procedure": "CEA"}
    assert "PSV (m/s): 2.6 is taken as 260 cm/s." in second.remarks


@pytest.mark.parametrize(
    ("heading", "text", "key"),
    [
        ("Mean BP (mm Hg)", "100", "mean_arterial_pressure_mmhg"),
        ("Pre-op BP", "150/75", "blood_pressure_mmhg"),
        ("Contra", "100%", "stenoses.contra.ratio_percent"),
        ("Degree of contralateral ICA stenosis", "40", "stenoses.contra.ratio_percent"),
        ("RICA ECST", "60", "stenoses.right.ecst_percent"),
        ("Residual lumen (mm)", "0.9", "stenoses.ipsi.throat_mm"),
        ("Plaque length", "14", "stenoses.ipsi.length_mm"),
        ("ica_edv_cm_s", "120", "stenoses.ipsi.edv_cm_s"),
        ("A-Com", "hypoplastic", "arteries.acoa.diameter_mm"),
        ("PComA (Lt)", "1.2", "arteries.l_pcoa.diameter_mm"),
        ("Basilar (mm)", "3", "arteries.ba.diameter_mm"),
        ("Right PCA", "fetal", "arteries.r_p1.diameter_mm"),
        ("Left fetal PCA", "1", "fetal_pca.left"),
        ("Contralateral ICA flow (cc/min)", "300", "inflow_ml_min.contra_ica"),
        ("LVA flow", "90", "inflow_ml_min.l_va"),
        ("Ipsi A1 flow direction", "reversed", "flow_ml_min.ipsi_a1"),
        ("SPECT flow R MCA", "130", "outflow_ml_min.r_mca"),
        ("TCD left MCA mean velocity", "45", "velocity_cm_s.l_mca"),
        ("Ipsilateral ACA CBF", "40", "perfusion_ml_100g_min.ipsi_a2"),
        ("Diamox CVR", "12", "reserve_percent"),
        ("Intraop stump pressure", "40", "stump_pressure_mmhg"),
        ("Left M1 stenosis", "50", "lesions.l_mca"),
        ("hyperperfusion_y_n", "Y", "outcome"),
    ],
)
def test_a_heading_is_recognised(heading, text, key):
    found = column(heading, text)
    assert (found.key, found.question) == (key, "")


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("Post-op SBP", "180"),
        ("Intraop MAP", "80"),
        ("length_of_stay", "3"),
        ("CCA PSV", "80"),
        ("ICA/CCA ratio", "4.2"),
        ("ICA tortuosity", "yes"),
        ("Operated", "yes"),
        ("Index", "17"),
        ("Plaque", "ulcerated"),
        ("Symptomatic side", "L"),
        ("MRN", "0012"),
        ("Study", "CREST"),
        ("Age at first stroke", "60"),
    ],
)
def test_another_column_is_carried_and_disturbs_nothing(heading, text):
    intake = read_intake(LEAST | {heading: text})
    assert intake.questions == []
    assert intake.patients == read_intake(LEAST).patients
    assert intake.patients[0].other_columns == {heading: text}


@pytest.mark.parametrize(
    ("heading", "texts", "without", "question"),
    [
        ("Stenosis %", ["80"], "NASCET %", "NASCET or ECST"),
        ("Side", ["1", "2"], "", "codes 1, 2"),
        ("NASCET %", ["3", "4"], "", "codes 3, 4"),
        ("ACom", ["0", "1"], "", "codes 0, 1"),
        ("PCom", ["absent"], "", "no side"),
        ("Fetal PCA", ["yes"], "", "no side"),
        ("Basilar", ["150"], "", "what was measured"),
        ("Right ICA", ["4.5"], "", "what was measured"),
        ("Left MCA flow (cm/s)", ["50"], "", "says cm/s"),
        ("CVR (%)", ["0.12", "0.4"], "", "fractions"),
        ("Asymmetry index", ["12"], "", "ratio"),
        ("CHS", ["no"], "", "not of the syndrome"),
        ("Outcome", ["stroke"], "", "cannot be read"),
        ("BP", ["100"], "", "or mean_arterial_pressure_mmhg"),
        ("Systolic BP", ["170"], "", "another column"),
        ("Max SBP", ["170"], "SBP", "words that we do not know"),
    ],
)
def test_what_is_ambiguous_is_asked_and_not_used(heading, texts, without, question):
    found = column(heading, *texts, without=without)
    assert question in found.question
    assert not found.is_used


def test_an_open_question_stops_nobody_and_is_in_each_patients_remarks():
    intake = read_intake(LEAST | {"PCom": "absent"})
    assert intake.patients[0].diameters_mm == {}
    assert intake.questions[0] in intake.patients[0].remarks


@pytest.mark.parametrize("name", ["ignored-headings.csv", "unused-findings.csv"])
def test_a_sheet_in_our_keys_gives_the_patient_that_it_always_gave(name):
    intake = read_intake(TESTS / "cases/sheets" / name)
    (patient,) = intake.patients
    assert (list(patient.stenoses), patient.diameters_mm) == (["left"], {})
    assert "is it stenoses.contra.ratio_percent?" in " ".join(intake.questions)


def test_a_row_of_labels_above_our_keys_is_not_the_header(sheet):
    text = "Patient,Age (y),MAP,Left NASCET\nid,age,mean_arterial_pressure_mmhg,stenoses.left\n"
    assert [each.id for each in read_intake(sheet(f"{text}a,70,100,severe\n")).entries] == ["a"]


@given(st.sampled_from(["Left", "Right"]), st.integers(50, 99), st.integers(10, 49))
def test_ipsilateral_follows_each_patients_side(side, grade, other_grade):
    row = LEAST | {"Side": side, "NASCET %": grade, "Contralateral stenosis": other_grade}
    (patient,) = read_intake(row | {"Contra A1": "absent"}).patients
    assert patient.stenoses[side.lower()].ratio_percent == grade
    assert patient.stenoses[patient.other_side].ratio_percent == other_grade
    assert patient.diameters_mm == {f"{patient.other_side[0]}_a1": "absent"}


def test_a_heading_can_give_a_unit_a_modality_and_a_legend():
    row = {"ACom (cm)": "0,1-0,15", "BA flow, PC-MRI (mL/s)": 2.5, "CVR %": 0.5}
    (patient,) = read_intake(LEAST | row | {"Ipsi A1 (0=absent, 1=present)": 0}).patients
    assert patient.diameters_mm == {"l_a1": "absent", "acoa": (1.0, 1.5)}
    assert (patient.inflow_modality, patient.inflow_ml_min) == ("pc_mri", {"ba": 150})
    assert patient.reserve_percent == 0.5


def test_a_dash_is_a_no_only_beside_a_plus():
    def first(*texts):
        rows = [LEAST | {"Study ID": text, "ACom": text} for text in texts]
        return read_intake(rows).patients[0].diameters_mm

    assert (first("-", "+"), first("-", "1.2")) == ({"acoa": "absent"}, {})


def test_an_error_names_the_users_heading_and_spares_the_others(sheet):
    path = sheet(f"{HEADER},Contra A1\nsecret,72,R,150,75,80,wide\nb,72,L,150,75,80,\n")
    bad, good = read_intake(path).entries
    assert bad.errors[0].startswith(f"{path}: row 2: column Contra A1: 'wide' is not")
    assert good.patient


def test_a_raw_redcap_export_is_asked_about_and_then_read(sheet):
    path = sheet(RAW)
    asked = read_intake(path)
    assert (asked.patients, len(asked.questions)) == ([], 4)
    text = mapping.as_text(asked.columns)
    for meaning in ("left", "right", "absent", "present", "hypoplastic", "fetal"):
        text = text.replace(': "?"', f": {meaning}", 1)
    answered = read_intake(path, columns=sheet(text, "columns.yaml"))
    first, second = answered.patients
    assert (first.mean_arterial_pressure_mmhg, first.outcome) == (100, True)
    assert first.other_columns["preop_sbp (day_30_arm_1)"] == "190"
    assert first.diameters_mm == {"acoa": (1.0, 2.6), "l_pcoa": (0.3, 1.0)}
    assert second.stenoses == {"right": Stenosis(ratio_percent=90), "left": Stenosis(occluded=True)}
    assert second.diameters_mm.keys() == {"acoa", "r_pcoa", "r_p1"}


def test_the_mapping_of_format_1_is_read(sheet):
    intake = read_intake(sheet(RAW), columns=TESTS / "stored/format-1/columns.yaml")
    assert [(each.operated_side, each.outcome) for each in intake.patients] == [
        ("left", True),
        ("right", False),
    ]


def test_a_labelled_redcap_export(sheet):
    header = (
        "Record ID,Event Name,Age at time of surgery,Complete?,Which side was operated?,"
        "Blood pressure,Ipsilateral stenosis (NASCET),ACom (choice=Absent),ACom (choice=Present),Complete?"
    )
    text = f"{header}\n1,Baseline,72,Complete,Left,150/75,Severe (70-99%),Checked,Unchecked,Unverified\n"
    (patient,) = read_intake(sheet(text)).patients
    assert patient.stenoses == {"left": Stenosis(ratio_percent=(70, 99))}
    assert patient.diameters_mm == {"acoa": "absent"}
    assert patient.other_columns["Complete? [2]"] == "Unverified"


def test_two_visits_that_disagree_are_refused(sheet):
    path = sheet(f"{HEADER},Event Name\na,72,L,150,75,80,Clinic\na,,,160,,,Ward\n")
    (entry,) = read_intake(path).entries
    assert "row 3: column SBP: gives '160'" in entry.errors[0]


def test_a_code_that_the_mapping_lacks_is_no_diameter():
    columns = {"ACom": {"key": "arteries.acoa.diameter_mm", "values": {0: "absent", 1: "present"}}}
    (entry,) = read_intake(LEAST | {"ACom": 2}, columns=columns).entries
    assert "column ACom: '2' is not one of 0, 1" in entry.errors[0]


def test_a_code_can_stand_for_not_measured(sheet):
    path = sheet('CVR: {key: reserve_percent, values: {999: ""}}', "columns.yaml")
    rows = [LEAST | {"Study ID": value, "CVR": value} for value in (999, 12)]
    assert [each.reserve_percent for each in read_intake(rows, columns=path).patients] == [None, 12]


def test_headings_in_another_language_can_be_mapped(sheet):
    path = sheet("Kennung;Alter;Seite;Druck;Stenosegrad;Klarname\n1;72;links;13,3;80;X\n")
    assert len(read_intake(path).columns) == 6
    columns = {
        "Kennung": "id",
        "alter": "age",
        "Seite": {"key": "operated_side", "values": {"links": "left"}},
        "Druck": {"key": "mean_arterial_pressure_mmhg", "unit": "kPa"},
        "Stenosegrad": "stenoses.ipsi.ratio_percent",
        "Klarname": "omit",
        "Gewicht": "other",
    }
    intake = read_intake(path, columns=columns)
    (patient,) = intake.patients
    assert patient.mean_arterial_pressure_mmhg == pytest.approx(99.76, abs=0.01)
    assert (patient.operated_side, patient.other_columns) == ("left", {})
    assert intake.notes[-1].endswith("no sheet has: Gewicht.")


def test_the_saved_mapping_gives_the_same_patients(sheet):
    intake = read_intake(EXPORT)
    again = read_intake(EXPORT, columns=sheet(mapping.as_text(intake.columns), "columns.yaml"))
    assert repr(again.patients) == repr(intake.patients)


@given(st.text(min_size=1, max_size=12) | st.sampled_from(["no", "a: b", "<<", "a #b", "columns"]))
def test_any_heading_survives_the_file(heading):
    text = mapping.as_text([Column(heading, "age")])
    ((read, key),) = parse_yaml(text, "columns.yaml")["columns"].items()
    assert (normal_key(read), key) == (normal_key(heading), "age")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version: 2\ncolumns: {Age: age}", "format_version is 2"),
        ("format_version: 1\nAge: age", "indent the headings"),
        ("Age: agee", r"Age: 'agee' is not one of our keys \(did you mean age"),
        ("Age: {key: age, units: y}", "Age: units is not one of key, unit"),
        ("SBP: {key: systolic_mmhg, unit: bar}", "SBP: unit: 'bar' is not one of mmHg, kPa"),
        ("Side: {key: operated_side, values: {a: up}}", "Side: values: a: 'up' is not one of"),
        ("Side: {key: operated_side, values: left}", "Side: values: expected codes"),
        ("Age: age\nAGE: other", "AGE is given twice"),
    ],
)
def test_faults_of_a_mapping(sheet, text, message):
    with pytest.raises(InputError, match=f"columns.yaml: .*{message}"):
        read_intake(EXPORT, columns=sheet(text, "columns.yaml"))


def test_a_mapping_among_the_patients_is_no_patient(sheet, tmp_path):
    sheet(mapping.as_text(read_intake(sheet(EXPORT.read_text())).columns), "columns.yaml")
    assert len(read_intake(tmp_path).entries) == 12


def test_a_merged_cell_above_the_headings_gives_their_side_or_their_time(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["ID", "Age", *[None] * 4, "Left", None, "Right", None, "Post-op"])
    book.active.append([None, None, "Side", "SBP", "DBP", "NASCET", *["A1", "PCom"] * 2, "MAP"])
    book.active.append(["a", 72, "L", 150, 75, 80, 2.1, 1.2, 2.3, "absent", 130])
    for cells in ("A1:A2", "B1:B2", "G1:H1", "I1:J1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "study.xlsx")
    (patient,) = read_intake(tmp_path / "study.xlsx").patients
    assert patient.diameters_mm == {"l_a1": 2.1, "l_pcoa": 1.2, "r_a1": 2.3, "r_pcoa": "absent"}
    assert (patient.mean_arterial_pressure_mmhg, patient.other_columns) == (100, {"MAP": "130"})


def test_a_sheet_of_follow_up_is_passed_over_and_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
        pd.DataFrame([LEAST]).to_excel(book, sheet_name="Baseline")
        later = pd.DataFrame([{"Study ID": "a", "SBP": 190, "DBP": 90}])
        later.to_excel(book, sheet_name="Ward", index=False)
    intake = read_intake(tmp_path / "study.xlsx")
    assert intake.patients == read_intake(LEAST).patients
    assert "Sheet Ward has no age and no stenosis, and was not read." in intake.notes


def test_python_objects_give_what_the_file_gives():
    frame = pd.read_csv(EXPORT, skiprows=1)
    sources = [frame, frame.convert_dtypes(), frame.set_index("Study ID")]
    for source in [*sources, frame.to_dict("records"), frame.to_dict("list")]:
        assert read_intake(source).patients == read_intake(EXPORT).patients


def test_a_nested_mapping_with_numpy_values_and_no_id():
    source = {
        "age": np.int64(70),
        "mean_arterial_pressure_mmhg": np.float32(100.1),
        "stenoses": {"left": {"ratio_percent": np.array([70, 79])}, "right": None},
        "arteries": {"acoa": None},
    }
    (patient,) = read_intake(source).patients
    assert (patient.id, patient.mean_arterial_pressure_mmhg) == ("1", 100.1)
    assert patient.stenoses == {"left": Stenosis(ratio_percent=(70, 79))}


@pytest.mark.parametrize(
    ("source", "message"),
    [(3, "not int"), ([LEAST, "b"], "row 2: expected a mapping"), ([], "0 patients")],
)
def test_objects_that_hold_no_patients(source, message):
    with pytest.raises(InputError, match=message):
        read_intake(source)
