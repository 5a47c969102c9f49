"""`hemosim template`: blank files to fill in."""

from hemosim.errors import InputError
from hemosim.formats import CLOSED_LOOP
from uq import EXAMPLES
from uq.patients import template
from workflows.settings.commands import CommandSettings


def main(settings: CommandSettings) -> None:
    files = {
        "patient.yaml": template.patient_yaml().encode(),
        "cohort.csv": template.cohort_csv().encode(),
        "cohort.xlsx": template.cohort_xlsx(),
        "network/closed_loop.yaml": CLOSED_LOOP.read_bytes(),
        **{f"examples/{path.name}": path.read_bytes() for path in sorted(EXAMPLES.glob("*.yaml"))},
    }
    if settings.out.is_file():
        raise InputError(f"out: {settings.out} is a file, not a folder")
    for name, content in files.items():
        path = settings.out / name
        if path.exists():  # it may have been filled in
            print(f"Kept {path}, which is already there")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        print(f"Wrote {path}")
