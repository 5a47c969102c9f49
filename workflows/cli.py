"""`hemosim COMMAND key=value ...`. Help is answered before anything slow is imported."""

import gc
import io
import os
import re
import signal
import sys
from pathlib import Path
from typing import NoReturn

from hemosim import __version__

COMMANDS = {
    "run": ("simulate a data set, train a surrogate, assess patients", "out=runs/study"),
    "assess": (
        "risk, uncertainty and sensitivity for patients",
        "patient=cohort.xlsx out=runs/cohort",
    ),
    "template": ("write a blank patient file, cohort sheet and network", "out=templates"),
    "simulate": ("waveforms of a network or a patient", "patient=patient.yaml out=runs/waves"),
    "generate": ("simulate a data set", "samples=20000 design=paper out=runs/study"),
    "train": ("train or search for a surrogate", "surrogate=guided out=runs/study"),
    "measure": ("patient files and variants from label maps", "labels=maps/ out=runs/measured"),
    "segment": ("train on angiograms, or label one", "image=scan.nii.gz model=runs/segmented"),
    "explain": (
        "what predicts an outcome in a table",
        "table=cases.csv target=ruptured ignore=[id]",
    ),
    "restenosis": ("uncertainty and sensitivity of in-stent restenosis", "scenario=2 samples=960"),
    "study": ("the same for a simulator of your own", "simulator=platelets.yaml samples=6000"),
    "status": ("what is done, left and failed", "out=runs/study"),
    "submit": (
        "run a command's driver as a SLURM job",
        "run cluster.site=site.yaml out=runs/study",
    ),
}
FOOTER = """Running a command again with the same out= resumes it.
`hemosim COMMAND --help` lists its keys; Hydra's --cfg job, -m and --config-dir work as usual.
Research software, not a medical device."""

_HERE = Path(__file__).resolve().parent
CONF = _HERE / "conf" if (_HERE / "conf").is_dir() else _HERE.parent / "conf"


def key_files(command: str) -> list[Path]:
    """The files that hold a command's own keys and their defaults."""
    if command == "submit":
        return [CONF / "cluster/slurm.yaml"]
    stages = ["generate", "train", "assess"] if command == "run" else [command]
    return [CONF / "keys" / f"{stage}.yaml" for stage in stages]


def default_choices(command: str) -> dict[str, str]:
    """The groups that a command has, each with its default."""
    text = "" if command == "submit" else (CONF / f"{command}.yaml").read_text("utf-8")
    return dict(re.findall(r"- (\w+): (\w+)", text))


def _help(command: str | None) -> str:
    names = [command] if command else list(COMMANDS)
    lines = ["usage: hemosim COMMAND key=value ...", ""]
    for name in names:
        purpose, example = COMMANDS[name]
        lines += [f"  {name:9} {purpose}", f"  {'':9}   hemosim {name} {example}"]
    files = key_files(command) if command else []
    keys = [
        line for file in files for line in file.read_text("utf-8").splitlines() if line[0] != "#"
    ]
    if keys:
        lines += ["", "keys under cluster.:" if command == "submit" else "keys:"]
        lines += [f"  {key}" for key in dict.fromkeys(keys)]
    if command and (cluster := default_choices(command).get("cluster")):
        lines.append(
            f"  cluster: {cluster:11} # threads, processes, slurm, scheduler; and cluster.workers=N"
        )
    if command in ("run", "train"):
        lines += ["  surrogate: guided    # or paper", "  search: none         # or halving, grid"]
    return "\n".join([*lines, "", FOOTER])


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def execute(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    first = arguments[0] if arguments else "--help"
    if first == "--version":
        print(f"hemosim {__version__}")
        return 0
    if first == "help" or not arguments or {"-h", "--help"} & set(arguments):
        print(_help(first if first in COMMANDS else None))
        return 0
    from workflows import launch

    return launch.launch(arguments)


def main() -> NoReturn:
    # We run one task a core, so the numerical libraries must not start threads of their own.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000, 50, 100)  # the default spends a fifth of start-up looking for cycles
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        status = execute(sys.argv[1:])
    except KeyboardInterrupt:
        print("\nhemosim: interrupted. Run the same command again to resume.", file=sys.stderr)
        status = 130
    sys.stdout.flush()
    sys.stderr.flush()
    # Threads cannot be stopped, and need not be waited for: every file is written whole or not at
    # all.
    os._exit(status)
