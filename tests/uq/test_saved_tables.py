"""Tables to explain, as people really save them."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest

from hemosim import InputError
from hemosim.io.tables import write_table
from uq.explain.data import read_cohort
from uq.explain.evaluation import matching_features

TABLES = Path(__file__).parents[1] / "cases/tables"
QUICK = ["models=[logistic]", "folds=3", "repeats=3", "cluster=threads"]


def assert_same(cohort, other):
    for name in ("values", "outcome", "patients"):
        np.testing.assert_array_equal(getattr(cohort, name), getattr(other, name))
    assert (cohort.features, cohort.levels) == (other.features, other.levels)


@pytest.fixture
def read(tmp_path):
    """A table of 12 rows, in which each given column repeats its cells."""

    def run(keys=(), **columns):
        columns = {"size": [2.5, 1.5, 4.5], "y": [0, 1]} | columns
        rows = [[cells[n % len(cells)] for cells in columns.values()] for n in range(12)]
        text = "\n".join(";".join(map(str, row)) for row in [columns, *rows])
        (tmp_path / "t.csv").write_text(text)
        return read_cohort(tmp_path / "t.csv", "y", **dict(keys))

    return run


def test_plus_and_minus_are_yes_and_no():
    cohort = read_cohort(TABLES / "plus-minus.csv", "ruptured")
    assert_same(cohort, read_cohort(TABLES / "yes-no.csv", "ruptured"))
    assert "In smoker, a dash means no." in cohort.notes


@pytest.mark.parametrize(
    "marks", [["x", ""], ["X", "-"], ["✓", ""], ["+", "–"], ["+", "−"], ["Y", "no"], ["1", ""]]
)
def test_ticks_are_yes_and_no(read, marks):
    assert_same(read(smoker=marks), read(smoker=["yes", "no"]))


@pytest.mark.parametrize("marks", [["", "x"], ["-", "+"], ["no", "YES"], ["0.0", "1.0"]])
def test_an_outcome_in_ticks(read, marks):
    assert_same(read(y=marks), read())
    assert read({"positive": marks[1]}, y=marks).outcome[:2].tolist() == [0, 1]


def test_a_dash_among_numbers_or_words_is_a_gap_and_among_grades_the_lowest(read):
    cohort = read(a=["1.5", "-", "3"], b=["mild", "-", "severe"], c=["+", "-", "++"])
    assert np.isnan(cohort.values[1, 1:]).tolist() == [True, True, False]
    assert "In a, '-' is missing, 4 times." in cohort.notes


def test_merged_patient_ids_count_for_each_row():
    assert_same(
        *(
            read_cohort(TABLES / f"case-{name}.xlsx", "ruptured", patient_column="case")
            for name in ("merged", "filled")
        )
    )


def test_a_row_without_its_patient_is_refused_and_letter_case_parts_no_patient(read):
    with pytest.raises(InputError, match="row 3: column case: is empty"):
        read({"patient_column": "case"}, case=["a", "", "b"])
    assert read({"patient_column": "case"}, case=["a", "A", "b"]).patients[:3].tolist() == [0, 0, 1]


def test_columns_that_are_left_out_are_named(read):
    cohort = read_cohort(TABLES / "hash-column.csv", "y")
    assert cohort.features == ["size"] and "Columns left out: # days in ICU." in cohort.notes
    assert "Columns with no value: unknown." in read(unknown=[""]).notes
    cohort = read(site=["north"])
    assert cohort.features == ["size"] and "Columns with one value, left out: site." in cohort.notes


def test_a_number_whose_square_overflows_is_refused(read):
    with pytest.raises(InputError, match="row 3: column size: the number is too large"):
        read(size=["1", "1e200"])


def test_a_unit_does_not_make_a_category(read):
    cohort = read_cohort(TABLES / "units.csv", "y")
    assert not cohort.levels and cohort.values[:3, 0].tolist() == [15, 8, 10]
    assert not read(dose=["5 IU", "7 IU"]).levels
    assert read(grade=["2a", "2b", "3"]).levels == {1: ["2a", "2b", "3"]}


def test_mixed_units_are_refused(read):
    with pytest.raises(InputError, match="row 2: column share: 0.55 looks like a fraction"):
        read_cohort(TABLES / "mixed-percent.csv", "y")
    with pytest.raises(InputError, match="row 4: column size: 1 cm is in cm, and others are in mm"):
        read(size=["5 mm", "7 mm", "1 cm"])


def test_two_sheets_with_the_target_are_refused(tmp_path):
    book = openpyxl.load_workbook(TABLES / "case-filled.xlsx")
    book.copy_worksheet(book.active).title = "2026"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="sheet Sheet, sheet 2026 each have a column ruptured"):
        read_cohort(tmp_path / "t.xlsx", "ruptured")


@pytest.mark.parametrize(
    ("key", "left_out"),
    [
        ("ignore=[Fall,Größe]", "Fall, Größe"),
        ("ignore=[Fall, Neck width (mm)]", "Fall, Neck width (mm)"),
        ("ignore=['Neck width (mm)',Fall]", "Neck width (mm), Fall"),
        ("ignore=Fall", "Fall"),
    ],
)
def test_headings_are_typed_as_they_are_and_named_in_the_report(
    hemosim_cli, tmp_path, key, left_out
):
    table = f"table={TABLES / 'accented-headings.csv'}"
    hemosim_cli("explain", table, "target=Ruptur", key, *QUICK, f"out={tmp_path}")
    assert f"Columns left out: {left_out}." in (tmp_path / "report.html").read_text()


def test_options_for_sbatch_are_typed_as_they_are(hemosim_cli, tmp_path):
    options = "cluster.sbatch_options=[--qos=long,--constraint=a&b]"
    script = hemosim_cli("submit", "generate", options, "dry_run=true", f"out={tmp_path}").out
    assert "#SBATCH --qos=long\n#SBATCH --constraint=a&b\n" in script


def test_what_hydra_cannot_read_gets_one_line(hemosim_cli, tmp_path):
    write_table(tmp_path / "t.csv", ["a", "y"], [[1, 0]])
    arguments = ["explain", f"table={tmp_path / 't.csv'}", "target=y", "+feature_sets.größe=[a]"]
    (line,) = hemosim_cli(*arguments, status=1).err.splitlines()
    assert "feature_sets.größe: cannot read" in line


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        (["1,250", "980", "15,300.5"], [1250, 980, 15300.5]),
        (["1,250", "980", "1,250,000"], [1250, 980, 1250000]),
        (["1.250", "980", "15.300,5"], [1250, 980, 15300.5]),
        (["1.250", "980", "1.250.000"], [1250, 980, 1250000]),
        (["1,250", "980", "1,5"], [1.25, 980, 1.5]),
        (["1.250", "980", "7"], [1.25, 980, 7]),
    ],
)
def test_a_columns_other_numbers_show_what_marks_thousands(read, typed, values):
    assert read(volume=typed).values[:3, 1].tolist() == values


@pytest.mark.parametrize(
    ("size", "volume"),
    [
        (["2.5"], ["1,250", "2,400"]),
        (["2.5"], ["1,250", "1,5", "1,250,000"]),
        (["2,5 mm"], ["1.250", "980"]),
    ],
)
def test_a_mark_that_may_be_either_is_refused(read, size, volume):
    with pytest.raises(InputError, match=f"row 2: column volume: .*{volume[0]}"):
        read(size=size, volume=volume)


def test_three_decimals_after_a_comma_follow_the_table(read):
    assert read(size=["2,5", "3"], volume=["1,250", "2,400"]).values[:2, 1].tolist() == [1.25, 2.4]


@pytest.mark.parametrize("marks", [["✓", "x"], ["✔️", "✗"], ["✅", "❌"]])
def test_a_cross_beside_check_marks_means_no(read, marks):
    cohort = read(smoker=marks)
    assert_same(cohort, read(smoker=["yes", "no"]))
    assert "In smoker, a cross means no." in cohort.notes


def test_x_and_y_stay_two_categories(read):
    assert read(scanner=["X", "Y"]).levels == {1: ["x", "y"]}


def test_the_row_labels_of_a_data_frame_are_left_out(read, tmp_path):
    plain = read()
    header, *rows = (tmp_path / "t.csv").read_text().splitlines()
    labelled = [f"{number};{row}" for number, row in enumerate(rows)]
    (tmp_path / "t.csv").write_text("\n".join([f";{header}", *labelled]))
    cohort = read_cohort(tmp_path / "t.csv", "y")
    assert_same(cohort, plain)
    assert "The first column has no heading, and was not read." in cohort.notes


def test_a_header_that_is_out_of_step_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text(",size,y,note\n5,1,0\n")
    with pytest.raises(InputError, match="row 2: '5' has no heading"):
        read_cohort(tmp_path / "t.csv", "y")


def test_a_quoted_cell_may_end_in_another_separator(read):
    assert read(note=['"left,"'] + ["right"] * 11).levels == {1: ["left,", "right"]}


def test_an_index_that_is_measured_is_no_identifier(read):
    values = [21, 30, 24, 27, 35]
    assert read(**{"Body mass index": values}).values[:5, 1].tolist() == values
    with pytest.raises(InputError, match="looks like an identifier"):
        read(index=values)


def test_a_feature_set_can_name_a_heading_with_brackets(read):
    cohort = read(**{"size m": [1.5, 2.5], "Size [mm]": [3.5, 2.5]})
    assert matching_features(cohort, "sizes", ["Size [mm]"]) == [2]


def test_a_negative_number_as_text_is_written_as_it_is(tmp_path):
    write_table(tmp_path / "t.csv", ["a"], [["-5.5"], ["-5+A1"]])
    assert (tmp_path / "t.csv").read_text().split() == ["a", "-5.5", "'-5+A1"]


def test_another_kind_of_spreadsheet_is_named(tmp_path):
    with pytest.raises(InputError, match=r"\.ods files are not read; save it as xlsx"):
        read_cohort(tmp_path / "t.ods", "y")


def test_a_note_on_rows_names_its_sheet(tmp_path):
    book = openpyxl.load_workbook(TABLES / "case-filled.xlsx")
    book.active.row_dimensions[3].hidden = True
    book.create_sheet("legend")
    book.save(tmp_path / "t.xlsx")
    notes = read_cohort(tmp_path / "t.xlsx", "ruptured", patient_column="case").notes
    assert "Sheet Sheet: Hidden rows were read like the others: 3." in notes
