"""Patient files as people really save them give the right patient, or a message that says why not."""

import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemosim import InputError
from hemosim.io import cells, number_formats
from uq.patients.intake import read_intake, read_patients

SHEETS = Path(__file__).parents[1] / "cases/sheets"
HEADER = ["id", "age", "mean_arterial_pressure_mmhg", "stenoses.left.ratio_percent"]
CSV_HEADER = ",".join(HEADER)


def patients(path):
    entries = read_patients(path)
    assert not any(entry.errors for entry in entries), entries
    return [entry.patient for entry in entries]


def ids(path):
    return [patient.id for patient in patients(path)]


@pytest.fixture
def workbook(tmp_path):
    def save(rows, change=lambda sheet: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "cohort.xlsx")
        return tmp_path / "cohort.xlsx"

    return save


@pytest.fixture
def text_file(tmp_path):
    def save(text, name="cohort.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("1-comma.yaml", "line 8: the comma before 9 ends a value"),
        ("2-nospace.yaml", "line 7: ratio_percent:70 needs a space"),
    ],
)
def test_slips_in_yaml_braces_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_patients(SHEETS / "yaml-braces" / name)


@pytest.mark.parametrize("line", ["agee:", "arteries: {l_pcom: {}}", "stenoses.right.ratio: n/a"])
def test_an_unknown_key_is_an_error_even_without_a_value(text_file, line):
    text = (SHEETS / "yaml-braces/1-point.yaml").read_text().split("arteries")[0] + line
    assert "unknown key" in read_patients(text_file(text, "p.yaml"))[0].errors[0]


def test_a_hidden_sheet_is_passed_over_and_named():
    intake = read_intake(SHEETS / "hidden-old-sheet.xlsx")
    assert [entry.patient.stenoses["left"].ratio_percent for entry in intake.entries] == [90]
    assert intake.notes == ["Sheet old is hidden, and was not read."]


def test_hidden_rows_and_columns_are_read_and_named(workbook):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = True
        sheet.column_dimensions["B"].hidden = True

    intake = read_intake(workbook([HEADER, ["a", 63, 100, 83], ["b", 63, 100, 83]], hide))
    assert [entry.id for entry in intake.entries] == ["a", "b"]
    assert [note.split(": ")[1] for note in intake.notes] == ["3.", "age."]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two-sheets.xlsx", ["A1", "B1"]),
        ("folder-with-tsv", ["A1", "B1"]),
        ("id-formats.xlsx", ["0007", "1.10", "2-Jan", "1234567890123460"]),
        ("hash-id.csv", ["# 12", "#13", "A1"]),
        ("formatted-last-row.xlsx", ["A"]),
        ("utf16.txt", ["A1"]),
    ],
)
def test_every_patient_is_there_under_the_id_that_the_sheet_shows(name, expected):
    assert ids(SHEETS / name) == expected


def test_no_file_of_a_folder_vanishes(text_file, tmp_path):
    text_file(f"{CSV_HEADER}\nA1,63,100,83\n", "a.txt")
    for name in ("README.txt", "scan.pdf", "old.xls"):
        text_file("Nothing to see", name)
    intake = read_intake(tmp_path)
    assert [(entry.id, bool(entry.patient)) for entry in intake.entries] == [
        ("A1", True),
        ("old", False),
    ]
    assert intake.notes[0].endswith("were not read: README.txt, scan.pdf.")


@pytest.mark.parametrize(
    ("number_format", "value", "shown"),
    [
        ("General", 7.0, "7"),
        ('"P-"000', 12, "P-012"),
        (r"00\-000", 1234, "01-234"),
        ("00", 1234, "1234"),
        ("#,##0_);[Red](#,##0)", 1234567, "1,234,567"),
        ("0.00E+00", 1234, None),
    ],
)
def test_numbers_are_shown_as_a_spreadsheet_shows_them(number_format, value, shown):
    assert number_formats.shown_number(number_format, value) == shown


def test_an_id_that_cannot_be_shown_is_refused(workbook):
    path = workbook([HEADER, [datetime.datetime(2026, 1, 2, 3, 4), 63, 100, 83]])
    assert "row 2: column id: its number format" in read_patients(path)[0].errors[0]


def test_a_percent_sign_in_quotes_is_only_a_label():
    assert patients(SHEETS / "literal-percent.xlsx")[0].observed_increase_percent == 15


@pytest.mark.parametrize(
    ("number_format", "accepted"), [('0.0" mm"', True), ("0", True), (r"0.0\ \c\m", False)]
)
def test_a_number_is_read_in_full_with_the_unit_that_it_shows(workbook, number_format, accepted):
    def style(sheet):
        sheet["E2"].number_format = number_format

    rows = [[*HEADER, "arteries.acoa.diameter_mm"], ["a", 63, 100, 83, 1.25]]
    (entry,) = read_patients(workbook(rows, style))
    assert entry.patient.diameters_mm == {"acoa": 1.25} if accepted else "cm" in entry.errors[0]


def test_a_merged_cell_counts_for_each_of_its_rows():
    found = patients(SHEETS / "merged-values.xlsx")
    assert [patient.diameters_mm for patient in found] == [{"acoa": "absent"}] * 2


def test_formulas_filled_down_make_no_rows_and_formats_no_columns(workbook):
    def format_far_cells(sheet):
        sheet["XFD1"].number_format = sheet["A900000"].number_format = "@"

    waiting = [[None, None, None, None, f"=B{row}+1"] for row in range(3, 12_000)]
    rows = [[*HEADER, "next year"], ["a", 63, 100, 83, "=B2+1"], *waiting]
    intake = read_intake(workbook(rows, format_far_cells))
    assert [entry.id for entry in intake.entries] == ["a"]
    assert "nothing but formulas were left out: 3, 4" in intake.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        (SHEETS / "open-quote.csv").read_text(),
        f'{CSV_HEADER},notes\nA1,63,100,83,"string sign\nA2,70,100,90,"ok"\nA3,70,100,90,\n',
        'id,notes,age,mean_arterial_pressure_mmhg\nA1,"x,63,100\nA2,"ok",70,90\n',
    ],
    ids=["to the end", "to the next quote", "within a row"],
)
def test_an_open_quote_is_refused_at_its_line(text_file, text):
    with pytest.raises(InputError, match="line 2: a quote"):
        read_patients(text_file(text))


def test_a_note_may_have_lines_and_commas(text_file):
    path = text_file(f'{CSV_HEADER},notes\nA1,63,100,83,"HTN, DM, AF, CKD\nseen twice, well"\n')
    assert patients(path)[0].notes == "HTN, DM, AF, CKD\nseen twice, well"


def test_an_unquoted_decimal_comma_never_shifts_a_row_into_an_empty_column(text_file):
    path = text_file(f"{CSV_HEADER},notes\nA1,63,100,5,83,\nA2,63,100,83,\n")
    shifted, sound = read_patients(path)
    assert "more cells than the header" in shifted.errors[0] and sound.patient


def test_a_comment_is_no_patient_and_is_named(text_file):
    intake = read_intake(text_file(f"{CSV_HEADER}\n# from here on, 2026 only\nA1,63,100,83\n"))
    assert [entry.id for entry in intake.entries] == ["A1"]
    assert intake.notes == ["Rows that start with # were taken as comments: 2."]


def test_a_row_that_was_sorted_above_the_header_is_named(text_file):
    intake = read_intake(text_file(f"Our cohort\nA1,63,100,83\n{CSV_HEADER}\nz9,63,100,83\n"))
    assert intake.notes == ["Rows above the header were not read: 2."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("note", ["café", "Größe ±5 µm", "0.6–1.4"])
def test_the_encodings_that_spreadsheets_write(text_file, encoding, note):
    path = text_file(f"{CSV_HEADER},notes\nMüller,63,100,83,{note}\n", encoding=encoding)
    assert [(each.id, each.notes) for each in patients(path)] == [("Müller", note)]


def test_values_that_cannot_hold_together_are_refused():
    errors = {entry.id: "".join(entry.errors) for entry in read_patients(SHEETS / "conflicts.csv")}
    assert "150 must be below systolic_mmhg" in errors.pop("map-150-beside-120-70")
    assert "a lesion 964 mm long" in errors.pop("mild-with-rv-11")
    assert not any(errors.values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"diastolic_mmhg": 110}, "100 must be above diastolic_mmhg"),
        ({"systolic_mmhg": 80, "diastolic_mmhg": 130}, "must be above diastolic_mmhg"),
        ({"stenoses": {"left": {"ratio_percent": 90, "viscous_resistance": 0.5}}}, "mm long"),
        ({"stenoses.right": "none", "stenoses.right.throat_mm": 2}, "has throat_mm too"),
    ],
)
def test_other_conflicts(patient_file, changes, message):
    assert message in "".join(read_patients(patient_file(**changes))[0].errors)


@pytest.mark.parametrize(
    ("changes", "remark"),
    [
        ({"systolic_mmhg": 140}, "as the mean pressure is given: systolic_mmhg"),
        ({"stenoses.right.ecst_percent": 35}, "35 % ECST is taken as no stenosis"),
        ({"stenoses.right": "occluded", "stenoses.right.length_mm": 9}, "stenoses.right.length_mm"),
        ({"stenoses": {"left": {"ratio_percent": 99}}}, "99 % is taken as 97.8 %"),
        ({"inflow_ml_min": {"modality": "pc_mri"}}, "as no inflow is given"),
    ],
)
def test_what_is_converted_or_not_used_gets_a_remark(patient_file, changes, remark):
    assert remark in " ".join(patients(patient_file(**changes))[0].remarks)


@pytest.mark.parametrize(
    "heading", ["resident", "length_of_stay", "Fetal PCA", "Stump pressure", "# arteries.x", "CVR"]
)
def test_a_column_of_the_users_own_stops_nothing_and_is_named(text_file, heading):
    intake = read_intake(text_file(f"{CSV_HEADER},{heading}\nA1,63,100,83,1\n"))
    assert intake.notes[0].endswith(f": {heading}.")
    assert intake.entries[0].patient.remarks == tuple(intake.notes)


@given(
    st.integers(0, 10**9),
    st.integers(1, 99),
    st.sampled_from([",.", ".,", " ,", " .", "'.", "\N{NO-BREAK SPACE},"]),
    st.sampled_from(["", " mm", "mmHg", " mL/min", "%"]),
)
def test_a_number_reads_the_same_in_any_spelling(whole, cents, marks, unit):
    text = f"{whole:_}".replace("_", marks[0]) + f"{marks[1]}{cents:02}{unit}"
    numeral = cells.numeral(text)
    assert (numeral.value, numeral.unit) == (float(f"{whole}.{cents:02}"), unit.strip())
    assert numeral.thousands is None
