"""Tables to explain, as people really save them."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest

from hemosim import InputError
from hemosim.io.tables import write_table
from uq.explain.data import read_cohort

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
