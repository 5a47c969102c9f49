"""A blank patient file and blank cohort sheets, with instructions."""

import io

from hemosim.cerebral import variables
from uq.patients.fields import FIELDS
from uq.patients.report import phrases

INSTRUCTIONS = [
    "One row for each patient. Units: mm, mL/min and mmHg. Leave empty what was not measured.",
    "Required: id; age; a mean pressure or both systolic and diastolic; "
    "a stenosis on the operated side.",
    "A stenosis takes one of ratio_percent (NASCET) / ecst_percent / throat_mm. "
    "For an occlusion write occluded under stenoses.SIDE.",
    "A diameter is a number or a range like 0.6 to 1.4 or absent or unseen. "
    "Inflow modality: pc_mri or ultrasound.",
    "A column whose heading starts with # is ignored.",
]

_PATIENT = """\
# A patient for `hemosim assess patient=FILE`. Units: mm, mL/min and mmHg.
# Leave empty what was not measured: it is then assumed, with a wide range, and marked so.
id:                               # by default the name of this file
age:                              # required
mean_arterial_pressure_mmhg:      # required, or else the next two
systolic_mmhg:
diastolic_mmhg:
pixel_mm:                         # each diameter is uncertain by 2 pixels either way
operated_side:                    # left or right; required if both carotids are narrowed

stenoses:                         # required for the operated side. A side can also be just: occluded
{stenoses}
inflow_ml_min:
  modality:                       # pc_mri (16 % either way) or ultrasound (35 %)
  r_ica:
  l_ica:
  ba:

outflow_ml_min:                   # only their proportions count
  modality:                       # spect (16 % either way)
{outflows}
arteries:                         # a diameter is a number, a range like [0.6, 1.4], absent or unseen
{arteries}
observed_increase_percent:        # at the operated side's MCA, if it was measured after surgery
notes:
"""
_STENOSIS = """\
  {side}:
    ratio_percent:                # NASCET; or one of the next two
    ecst_percent:
    throat_mm:
    distal_mm:                    # the widest diameter beyond the stenosis
    length_mm:                    # or the next
    viscous_resistance:           # mmHg s/mL
"""


def patient_yaml() -> str:
    return _PATIENT.format(
        stenoses="".join(_STENOSIS.format(side=side) for side in variables.SIDES),
        outflows="".join(f"  {outlet}:\n" for outlet in variables.OUTLETS),
        arteries="".join(
            f"  {f'{name}:':32}# {phrases.artery(name)}\n    diameter_mm:\n    length_mm:\n"
            for name in variables.ARTERIES
        ),
    )


def cohort_csv() -> str:
    # A comma would split an instruction over several cells.
    comments = [f"# {line.replace(',', ';')}" for line in INSTRUCTIONS]
    header = ",".join(FIELDS)
    return "\n".join([*comments, header]) + "\n"


def cohort_xlsx() -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Font

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "cohort"
    sheet.append(list(FIELDS))
    sheet.freeze_panes = "B2"  # the headings and the IDs stay in view
    for cell in sheet[1]:
        cell.font = Font(bold=True)
        column = sheet.column_dimensions[cell.column_letter]
        column.width = max(len(cell.value) + 3, 12)
        if cell.value == "id" or cell.value.endswith("diameter_mm"):
            column.number_format = "@"  # else 007 loses its zeros and 1-2 becomes a date
    instructions = book.create_sheet("how to fill it in")
    for line in INSTRUCTIONS:
        instructions.append([line])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
