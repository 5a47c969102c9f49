import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemosim import InputError
from hemosim.io.sheet import MAX_ROWS
from uq.patients.fields import FIELDS
from uq.patients.intake import read_patients
from uq.patients.patient import Stenosis
from uq.patients.report import cohort_files

HEADER = [
    "id",
    "age",
    "mean_arterial_pressure_mmhg",
    "stenoses.left.ratio_percent",
    "arteries.acoa.diameter_mm",
    "arteries.l_mca.diameter_mm",
]
ROWS = [["007", "63", "100.5", "83", "unseen", "2.9"], ["b", "70", "95", "70", "[0.6, 1.4]", ""]]


def as_csv(rows, separator=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(rows)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def run(text, name="cohort.csv"):
        (tmp_path / name).write_text(text, newline="")
        return read_patients(tmp_path / name)

    return run


def patients(entries):
    assert not any(entry.errors for entry in entries), entries
    return [entry.patient for entry in entries]


def test_a_row_and_a_yaml_file_are_the_same_patient(read):
    text = "id: 007\nAge: 63\nmean_arterial_pressure_mmhg: 100.5\nstenoses: {left: {ratio_percent: 83}}\n"
    text += "arteries:\n  l_mca: {diameter_mm: 2.9}\n  ACoA: {diameter_mm: Unseen}\n"
    first, second = patients(read(as_csv([HEADER, *ROWS])))
    assert repr(patients(read(text, "p.yaml"))[0]) == repr(first)
    assert (first.id, first.operated_side, second.diameters_mm) == (
        "007",
        "left",
        {"acoa": (0.6, 1.4)},
    )


@pytest.mark.parametrize(
    "text",
    [
        as_csv(
            [
                HEADER,
                *([cell.replace(", ", "; ").replace(".", ",") for cell in row] for row in ROWS),
            ],
            ";",
        ),
        as_csv([HEADER, *ROWS], "\t"),
        "\ufeff" + as_csv([HEADER, *ROWS]),
        as_csv([["Our cohort, 2026"], [], HEADER, [""] * 6, ROWS[0], [], ROWS[1], [" "]]),
        as_csv(
            [
                [f" {name.upper()} " for name in HEADER],
                *([f" {cell} " for cell in row] for row in ROWS),
            ]
        ),
        as_csv([["", *row, ""] for row in [HEADER, *ROWS]]),
        as_csv(
            [
                [*row, extra]
                for row, extra in zip([HEADER, *ROWS], ["Remarks", "x", ""], strict=True)
            ]
        ),
        as_csv(
            [
                HEADER,
                ["007", "63 years", "100.5 mmHg", "83%", "Not seen", "2.9 mm"],
                ["b", "70", "95", "70", "0.6 to 1.4", "N/A"],
            ]
        ),
    ],
    ids=["semicolons", "tabs", "bom", "title", "case", "margins", "extra", "typed"],
)
def test_files_as_people_save_them(read, text):
    assert patients(read(text)) == patients(read(as_csv([HEADER, *ROWS])))


def test_xlsx_with_numbers_percentages_and_an_uncalculated_formula(read, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in [
        ["Title"],
        HEADER,
        ["007", 63, 100.5, 0.83, "unseen", 2.9],
        ["c", 63, 100, 80, None, "=1+1"],
    ]:
        sheet.append(row)
    sheet["D3"].number_format = "0%"
    book.save(tmp_path / "c.xlsx")
    good, bad = read_patients(tmp_path / "c.xlsx")
    assert good.patient == patients(read(as_csv([HEADER, *ROWS])))[0]
    assert "row 4: column arteries.l_mca.diameter_mm: '=1+1' is not a number" in bad.errors[0]


def test_all_errors_are_listed_with_row_and_column_and_spare_the_other_rows(read):
    entries = read(as_csv([HEADER, ["secret", "old", "13.3", "0.83", "1", "0.29"], ROWS[1]]))
    assert entries[1].patient and entries[0].patient is None
    errors = "\n".join(entries[0].errors)
    for part in (
        "row 2: column age: 'old'",
        "kPa",
        "fraction",
        "l_mca.diameter_mm: 0.29 is outside",
        "cm or m",
    ):
        assert part in errors
    assert "secret" not in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            as_csv([[*HEADER, "arteries.l_mca.diamter_mm"], *ROWS]),
            "did you mean arteries.l_mca.diameter_mm",
        ),
        (as_csv([[*HEADER, "Age"], *ROWS]), "age is given twice"),
        (as_csv([[*HEADER, "operated_sid"], *ROWS]), "did you mean operated_side"),
        (as_csv([HEADER]), "0 patients"),
        (as_csv([HEADER, *[ROWS[0]] * (MAX_ROWS + 1)]), "limit"),
        ("hello", "no header"),
    ],
    ids=["misspelt", "twice", "slip", "empty", "long", "prose"],
)
def test_faults_of_a_whole_table(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inflow_ml_min": {"r_ica": 5, "l_ica": 1, "ba": 2.3}}, "mL/s"),
        ({"outflow_ml_min": {"r_mca": 2.2}}, "mL/s"),
        ({"arteries": {"r_cca": {"length_mm": 15}}}, "cm or m"),
        ({"arteries": {"l_mca": 2.9}}, "takes keys"),
        ({"operated_side": "right"}, "operated side needs a stenosis"),
        (
            {
                "operated_side": None,
                "stenoses": {"left": {"ratio_percent": 80}, "right": "occluded"},
            },
            "both carotids",
        ),
        ({"stenoses": {"left": {"length_mm": 10}}}, "one of"),
        (
            {"stenoses": {"left": {"ratio_percent": 80, "viscous_resistance": "1,234"}}},
            "could be 1.234 or 1234",
        ),
        ({"mean_arterial_pressure_mmhg": None, "systolic_mmhg": 140}, "diastolic"),
        ({"agee": 3}, "did you mean age"),
    ],
)
def test_faults_of_a_patient(patient_file, changes, message):
    assert message in "\n".join(read_patients(patient_file(**changes))[0].errors)


def test_ecst_occlusion_and_cuff_pressures(patient_file):
    stenoses = {"left": {"ecst_percent": 82}, "right": "occluded"}
    path = patient_file(
        stenoses=stenoses, mean_arterial_pressure_mmhg=None, systolic_mmhg=150, diastolic_mmhg=75
    )
    (patient,) = patients(read_patients(path))
    assert patient.stenoses == {
        "right": Stenosis(occluded=True),
        "left": Stenosis(ratio_percent=70),
    }
    assert patient.mean_arterial_pressure_mmhg == 100


def test_two_patients_with_one_id_are_both_held_back(read):
    assert [entry.patient for entry in read(as_csv([HEADER, ROWS[0], ROWS[0]]))] == [None, None]


@given(st.sampled_from(list(FIELDS)), st.text("0123456789.,-–e%[]; atomn", max_size=12))
def test_a_cell_gives_a_value_or_a_cause(key, text):
    try:
        assert FIELDS[key](text) is not None
    except ValueError as error:
        assert "could not convert" not in str(error)


@given(st.lists(st.text("aA./\\~ é<", min_size=1, max_size=4), unique=True))
def test_ids_never_share_a_folder_or_leave_it(ids):
    folders = [name.casefold() for name in cohort_files.folder_names(ids).values()]
    assert len(set(folders)) == len(ids)
    assert not any(set(name) & set("/\\<") or name.startswith(".") for name in folders)
