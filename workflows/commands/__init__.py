"""The table of commands. Each is a module here whose `main` takes its settings.

Importing this is quick, so that help comes at once.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Command(NamedTuple):
    """`schema_name` is a class of `workflows.settings.commands`."""

    name: str
    schema_name: str
    purpose: str
    example: str

    @property
    def schema(self) -> Any:
        return getattr(import_module("workflows.settings.commands"), self.schema_name)

    @property
    def main(self) -> Any:
        return import_module(f"{__name__}.{self.name}").main


_TABLE = [
    Command(
        "run",
        "RunSettings",
        "simulate a data set, train a surrogate, assess patients",
        "out=runs/study",
    ),
    Command(
        "assess",
        "AssessSettings",
        "risk, uncertainty and sensitivity for patients",
        "patient=cohort.xlsx out=runs/cohort",
    ),
    Command(
        "template",
        "TemplateSettings",
        "write a blank patient file, cohort sheet and network",
        "out=templates",
    ),
    Command(
        "simulate",
        "SimulateSettings",
        "waveforms of a network or a patient",
        "patient=patient.yaml out=runs/waves",
    ),
    Command(
        "generate",
        "GenerateSettings",
        "simulate a data set",
        "samples=20000 design=paper out=runs/study",
    ),
    Command(
        "train",
        "TrainSettings",
        "train or search for a surrogate",
        "out=runs/study",
    ),
    Command(
        "measure",
        "MeasureSettings",
        "patient files and variants from label maps",
        "labels=maps/ out=runs/measured",
    ),
    Command(
        "segment",
        "SegmentSettings",
        "train on angiograms, or label one",
        "image=scan.nii.gz model=runs/segmented",
    ),
    Command(
        "explain",
        "ExplainSettings",
        "what predicts an outcome in a table",
        "table=cases.csv target=ruptured ignore=[id]",
    ),
    Command(
        "restenosis",
        "RestenosisSettings",
        "uncertainty and sensitivity of in-stent restenosis",
        "scenario=2 samples=960",
    ),
    Command(
        "study",
        "StudySettings",
        "the same for a problem, or a simulator of your own",
        "simulator=platelets.yaml samples=6000",
    ),
    Command(
        "calibrate",
        "CalibrateSettings",
        "a problem's parameters from measured numbers or waves",
        "problem=problem.yaml measured=wave.csv",
    ),
    Command("status", "CommandSettings", "what is done, left and failed", "out=runs/study"),
    # It comes before another command, and takes that one's settings.
    Command(
        "submit",
        "ClusterCommandSettings",
        "run a command's driver as a SLURM job",
        "run cluster.site=site.yaml out=runs/study",
    ),
]
COMMANDS = {command.name: command for command in _TABLE}
SUBMIT = COMMANDS["submit"]
