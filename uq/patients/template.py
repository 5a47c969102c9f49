"""A blank patient file, and cohort sheets with plain headings and an example."""

import csv
import io
from typing import TYPE_CHECKING, NamedTuple

from hemosim.cerebral import variables
from uq.patients.report import phrases

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

EXAMPLE_ID = "example (made up)"
# These are chosen, for the eye.
PREPARED_ROWS = 1000  # that have the drop-down lists
USUAL_COLUMNS = 12  # that most people can fill, and that stand out
COLUMN_WIDTH = 16  # characters
HEADER_HEIGHT = 48  # points: three lines
COMMENT_SIZE = (120, 320)  # pixels, down and across
FILLS = ("BDD7EE", "EDEDED")  # of the usual columns, and of the others

INSTRUCTIONS = [
    "One row for each patient. Leave empty what was not measured: it is then assumed.",
    "Required: ID; age; operated side; blood pressure; the ipsilateral stenosis.",
    "Ipsilateral is the operated side. The first twelve columns are enough to start with.",
    "A stenosis is a NASCET grade like 80 or 70-99 or >90; or near occlusion; or occluded.",
    "An artery is a diameter in mm; or present / hypoplastic / absent / not seen / fetal.",
    "Add any columns of your own: they are carried into the results.",
    "The example row is left out as soon as there is another.",
]


class Heading(NamedTuple):
    """A column of the sheets. A number may be typed in place of `choices` unless `is_closed`."""

    text: str
    comment: str
    example: str | float = ""
    choices: tuple[str, ...] = ()
    is_closed: bool = False


_GRADES = ("none", "<50", "50-69", "70-99", "70-79", "80-89", ">90", "near occlusion", "occluded")
_VARIANTS = ("present", "hypoplastic", "absent", "not seen")
_GRADE = "Type a grade like 80, or choose a band."
_SIZE = "Type the diameter, or choose a word. Hypoplastic is under 1 mm."
_PCOA = f"Posterior communicating artery. {_SIZE}"
_A1 = f"First segment of the anterior cerebral artery. {_SIZE}"
_P1 = f"First segment of the posterior cerebral artery. {_SIZE}"
_FLOW = "Volume flow before surgery; not a velocity."
_VERTEBRAL = f"{_FLOW} Give both vertebrals, or the basilar."
_DOPPLER = "Mean velocity by transcranial Doppler, before surgery."
HEADINGS = [
    Heading("Study ID", "Required. It names the report's folder, so use no name.", EXAMPLE_ID),
    Heading("Age (years)", "Required. 90+ is accepted.", 72),
    Heading("Operated side", "Required.", "left", ("left", "right"), is_closed=True),
    Heading("Systolic BP (mmHg)", "Required. The usual pressure at the arm, before surgery.", 150),
    Heading("Diastolic BP (mmHg)", "Required.", 85),
    Heading("Ipsilateral stenosis (% NASCET)", f"Required. {_GRADE}", "80", _GRADES[1:-1]),
    Heading("Contralateral stenosis (% NASCET)", f"{_GRADE} Empty is none.", "<50", _GRADES),
    Heading("ACom (mm)", f"Anterior communicating artery. {_SIZE}", "present", _VARIANTS),
    Heading("Ipsilateral A1 (mm)", _A1, "2.1", _VARIANTS),
    Heading("Contralateral A1 (mm)", _A1, "present", _VARIANTS),
    Heading("Ipsilateral PCom (mm)", _PCOA, "hypoplastic", (*_VARIANTS, "fetal")),
    Heading("Contralateral PCom (mm)", _PCOA, "not seen", (*_VARIANTS, "fetal")),
    Heading("Ipsilateral P1 (mm)", _P1, choices=_VARIANTS),
    Heading("Contralateral P1 (mm)", _P1, choices=_VARIANTS),
    Heading("Ipsilateral residual lumen (mm)", "The narrowest diameter of the stenosis."),
    Heading("Ipsilateral distal ICA (mm)", "The diameter beyond the stenosis."),
    Heading("Ipsilateral stenosis length (mm)", "If empty, 5 to 20 mm."),
    Heading("Ipsilateral PSV (cm/s)", "Peak systolic velocity in the stenosis, by duplex."),
    Heading("Ipsilateral EDV (cm/s)", "End-diastolic velocity in the stenosis, by duplex."),
    Heading("CVR (%)", "The rise of flow in the operated MCA territory with acetazolamide."),
    Heading("Stump pressure (mmHg)", "Mean, with the carotid clamped."),
    Heading("Perfusion asymmetry (ratio)", "The operated MCA territory over the other, like 0.8."),
    Heading("Ipsilateral MCA velocity (cm/s)", _DOPPLER),
    Heading("Contralateral MCA velocity (cm/s)", _DOPPLER),
    Heading("Flow modality", "Of the flows that follow.", "", ("PC-MRI", "ultrasound"), True),
    Heading("Ipsilateral ICA flow (mL/min)", _FLOW),
    Heading("Contralateral ICA flow (mL/min)", _FLOW),
    Heading("Basilar flow (mL/min)", _FLOW),
    Heading("Left vertebral flow (mL/min)", _VERTEBRAL),
    Heading("Right vertebral flow (mL/min)", _VERTEBRAL),
    Heading("Observed flow increase (%)", "In the operated MCA after surgery; 100 is a doubling."),
    Heading("Hyperperfusion", "Whether it was observed.", "", ("yes", "no"), is_closed=True),
    Heading("Notes", "Shown in the report."),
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

stenoses:                         # required for the operated side. A side can be a word, like occluded
{stenoses}
inflow_ml_min:
  modality:                       # pc_mri (16 % either way) or ultrasound (35 %)
  r_ica:
  l_ica:
  ba:                             # or the two vertebrals
  r_va:
  l_va:

outflow_ml_min:                   # by territory; not perfusions
  modality:                       # spect (16 % either way)
{outflows}
# A diameter is a number, a range like [0.6, 1.4], present, hypoplastic, absent, unseen or fetal.
arteries:
{arteries}
flow_ml_min:                      # of any artery: a number, forward or reversed
  modality:
  acoa:                           # forward is from right to left
velocity_cm_s:                    # mean, by transcranial Doppler, of any artery
  r_mca:
  l_mca:
perfusion_ml_100g_min:            # of any territory
  r_mca:
  l_mca:
lesions:                          # a further stenosis of any artery: a grade, or occluded
  r_va:
  l_va:
asymmetry:                        # the operated MCA territory's perfusion over the other side's
reserve_percent:                  # its rise in flow with acetazolamide
stump_pressure_mmhg:              # mean, with the carotid clamped

observed_increase_percent:        # at the operated side's MCA, if it was measured after surgery
outcome:                          # yes or no: whether hyperperfusion was observed
notes:
"""
_STENOSIS = """\
  {side}:
    ratio_percent:                # NASCET, like 80, 70-99 or near occlusion; or one of the next two
    ecst_percent:
    throat_mm:
    distal_mm:                    # the widest diameter beyond the stenosis
    length_mm:                    # or the next
    viscous_resistance:           # mmHg s/mL
    psv_cm_s:                     # by duplex: peak systolic
    edv_cm_s:                     # and end-diastolic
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
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([f"# {line}"] for line in INSTRUCTIONS)
    writer.writerow(heading.text for heading in HEADINGS)
    writer.writerow(heading.example for heading in HEADINGS)
    return buffer.getvalue()


def cohort_xlsx() -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "cohort"
    sheet.append([heading.text for heading in HEADINGS])
    sheet.append([heading.example or None for heading in HEADINGS])
    sheet.freeze_panes = "B2"  # the headings and the IDs stay in view
    sheet.row_dimensions[1].height = HEADER_HEIGHT
    for number, heading in enumerate(HEADINGS, 1):
        _prepare_column(sheet, number, heading)
    instructions = book.create_sheet("how to fill it in")
    for line in INSTRUCTIONS:
        instructions.append([line])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def _prepare_column(sheet: "Worksheet", number: int, heading: Heading) -> None:
    from openpyxl.comments import Comment
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    top = sheet.cell(1, number)
    top.font = Font(bold=True)
    top.alignment = Alignment(wrap_text=True, vertical="top")
    top.fill = PatternFill("solid", fgColor=FILLS[number > USUAL_COLUMNS])
    top.comment = Comment(heading.comment, "hemosim", *COMMENT_SIZE)
    letter = top.column_letter
    column = sheet.column_dimensions[letter]
    column.width = COLUMN_WIDTH
    if heading.choices or heading.example == EXAMPLE_ID:
        # As text: else 007 loses its zeros, and 1-2 becomes a date.
        column.number_format = "@"
        sheet.cell(2, number).number_format = "@"
    if heading.choices:
        choices = DataValidation(
            type="list",
            formula1=f'"{",".join(heading.choices)}"',
            allow_blank=True,
            showErrorMessage=heading.is_closed,
        )
        choices.add(f"{letter}2:{letter}{PREPARED_ROWS + 1}")
        sheet.add_data_validation(choices)
