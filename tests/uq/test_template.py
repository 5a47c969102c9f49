"""The templates give a patient once they are filled in, with no question."""

import io

import openpyxl
import pytest

from uq.patients import fields, template
from uq.patients.intake import read_intake
from uq.patients.patient import Stenosis


@pytest.fixture
def book():
    return openpyxl.load_workbook(io.BytesIO(template.cohort_xlsx()))


def saved(book, tmp_path):
    book.save(tmp_path / "cohort.xlsx")
    return read_intake(tmp_path / "cohort.xlsx")


def test_every_heading_is_recognised_and_both_sheets_give_the_example(book, tmp_path):
    (tmp_path / "cohort.csv").write_text(template.cohort_csv())
    intake = saved(book, tmp_path)
    assert intake.notes == []
    assert len({column.key for column in intake.columns if column.is_used}) == len(
        template.HEADINGS
    )
    assert read_intake(tmp_path / "cohort.csv").patients == intake.patients
    assert intake.patients[0].stenoses["left"] == Stenosis(ratio_percent=80)


def test_the_example_is_left_out_once_there_is_a_patient(book, tmp_path):
    book.active.append(["007", 60, "right", 120, 75, "70"])
    intake = saved(book, tmp_path)
    assert [(each.id, each.mean_arterial_pressure_mmhg) for each in intake.patients] == [
        ("007", 90)
    ]
    assert intake.notes == ["The template's example was left out: row 2."]


def test_each_choice_of_each_list_is_accepted_and_each_heading_has_a_comment(book, tmp_path):
    keys = {column.heading: column.key for column in saved(book, tmp_path).columns}
    lists = book.active.data_validations.dataValidation
    assert len(lists) == sum(bool(heading.choices) for heading in template.HEADINGS)
    for choices in lists:
        (cells,) = choices.sqref.ranges
        reader = fields.reader_of(keys[book.active.cell(1, cells.min_col).value])
        assert all(reader(text) is not None for text in choices.formula1.strip('"').split(","))
    assert all(cell.comment.text for cell in book.active[1])


def test_the_patient_file_needs_three_values(tmp_path):
    text = template.patient_yaml().replace("\nage:", "\nage: 60")
    text = text.replace("arterial_pressure_mmhg:", "arterial_pressure_mmhg: 90")
    (tmp_path / "p.yaml").write_text(text.replace("ratio_percent:", "ratio_percent: 70", 1))
    (patient,) = read_intake(tmp_path / "p.yaml").patients
    assert patient.stenoses == {"right": Stenosis(ratio_percent=70)}
