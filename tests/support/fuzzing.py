"""Damaging a good file of each kind at random, and reading it.

A reader may accept the file or raise a HemosimError. Anything else is a fault, and so is taking more
than SECONDS or GIGABYTES.
"""

import contextlib
import io
import random
import re
import shutil
import signal
import traceback
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hemosim
import uq
from hemosim.errors import HemosimError
from hemosim.formats import CLOSED_LOOP
from tests.support import input_files
from tests.support.input_files import write_cohort
from uq.patients import intake
from workflows import cli

ROOT = Path(__file__).resolve().parents[2]
SECONDS, GIGABYTES = 10, 2
WORDS = [
    *[
        "",
        "0",
        "-1",
        "1e999",
        "1e-320",
        "1e300",
        "nan",
        "9" * 400,
        "1,5",
        "1.000,5",
        "²",
        "٣",
        "\0",
    ],
    *[
        "[]",
        "{}",
        "[1, 2]",
        "[0, 0, 0]",
        "{a: 1}",
        "null",
        "true",
        "*a",
        "&a [*a]",
        "!!python/none",
        "? [1]",
    ],
    *[
        '"',
        "'",
        ":",
        "#",
        "\t",
        "\n",
        "\r",
        "=1+1",
        "${x}",
        "${",
        "../..",
        "/",
        "~nobody",
        '"\\0"',
        '"\\ud800"',
    ],
    *["1" * 50_000 + "x", "1" + " " * 50_000 + "x", "a," * 20_000, "[" * 500, "x" * 200_000],
]
_TOKEN = re.compile(rb"[\w.+-]+")


def mutated(content: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.choice([1, 1, 2, 4])):
        tokens, lines = list(_TOKEN.finditer(content)), content.splitlines(True)
        if not tokens:
            break
        token, line, kind = chance.choice(tokens), chance.randrange(len(lines)), chance.random()
        if kind < 0.7:
            word = chance.choice(WORDS).encode() if kind < 0.6 else chance.choice(tokens)[0]
            content = content[: token.start()] + word + content[token.end() :]
        elif kind < 0.9:
            lines[line : line + 1] = chance.choice([[], [lines[line]] * 2, [b" " + lines[line]]])
            content = b"".join(lines)
        else:
            rest = content[token.start() + 1 :] if kind < 0.96 else b""
            content = content[: token.start()] + chance.randbytes(1) + rest
    return content


def mutated_workbook(content: bytes, chance: random.Random) -> bytes:
    """Mostly one of its parts, since a damaged archive is refused before any is read."""
    if chance.random() < 0.3:
        return mutated(content, chance)
    source, packed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    chosen = chance.choice([*source.namelist(), *["xl/worksheets/sheet1.xml"] * 5])
    with zipfile.ZipFile(packed, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, mutated(part, chance) if name == chosen else part)
    return packed.getvalue()


def _workbook(folder: Path) -> Path:
    import csv

    import openpyxl

    book = openpyxl.Workbook()
    for row in csv.reader(write_cohort(folder / "plain.csv", 2, 0).read_text().splitlines()):
        book.active.append([float(cell) if cell[:1].isdigit() else cell for cell in row])
    book.save(folder / "cohort.xlsx")
    return folder / "cohort.xlsx"


def samples(folder: Path) -> dict[str, tuple[Path, Callable[[Path], Any]]]:
    """For each kind, a good file in `folder` and its reader."""
    from uq.explain.data import read_cohort
    from uq.simulators import description

    def copy(path: Path) -> Path:
        return Path(shutil.copy(path, folder))

    def site(path: Path) -> int:
        return cli.execute(["submit", "run", f"cluster.site={path}", "dry_run=true"])

    tree = input_files.write_tree(folder / "tree.yaml", 5, 0)
    copy(ROOT / "examples/simulator/platelets.py")
    return {
        "patient": (copy(uq.EXAMPLES / "example-2.yaml"), intake.read_patients),
        "cohort": (write_cohort(folder / "cohort.csv", 3, 0), intake.read_patients),
        "workbook": (_workbook(folder), intake.read_patients),
        "loop": (copy(CLOSED_LOOP), hemosim.load_network),
        "openbf": (tree, hemosim.load_network),
        "open": (copy(ROOT / "tests/stored/format-2/tube.yaml"), hemosim.load_network),
        "problem": (copy(ROOT / "examples/problems/steal.yaml"), hemosim.load_problem),
        "inlet": (folder / "tree_inlet.dat", lambda _: hemosim.load_network(tree)),
        "table": (
            input_files.write_cases(folder / "cases.csv", 12, 3, 0),
            lambda path: read_cohort(path, "outcome"),
        ),
        "site": (copy(ROOT / "slurm/site-gpu.yaml"), site),
        "simulator": (copy(ROOT / "examples/simulator/platelets.yaml"), description.read),
    }


def _too_slow(*_: Any) -> None:
    raise SystemExit(f"took over {SECONDS} s of CPU time")


def faults(path: Path, read: Callable[[Path], Any], seeds: range) -> dict[str, int]:
    """Each distinct fault, with a seed that shows it. A message must name the file."""
    good, found = path.read_bytes(), {}
    mutate = mutated_workbook if path.suffix == ".xlsx" else mutated
    signal.signal(signal.SIGVTALRM, _too_slow)
    for seed in seeds:
        path.write_bytes(mutate(good, random.Random(seed)))
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()) as said,
                warnings.catch_warnings(action="error", category=RuntimeWarning),
            ):
                read(path)
            if "Traceback" in said.getvalue():
                found[said.getvalue()[-300:]] = seed
        except HemosimError as error:
            if str(path.parent) not in str(error):
                found[f"names no file: {str(error)[:80]}"] = seed
        except (Exception, SystemExit) as error:
            ours = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if "site-packages" not in f.filename
            ]
            place = [f"{f.name}:{f.lineno}" for f in ours if f.filename.startswith(str(ROOT))][-2:]
            found[f"{type(error).__name__} in {place}"] = seed
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    path.write_bytes(good)
    return found
