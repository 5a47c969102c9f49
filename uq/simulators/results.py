"""What a finished design says of each output: as numbers, and as sections of a report."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemosim.io import pages
from hemosim.io.atomic import replacing, write_json
from hemosim.io.pages import Note, PageBlock, PageTable, Section
from uq import formatting
from uq.simulators import analysis, figures
from uq.simulators.analysis import Statistics
from uq.simulators.design import Design
from uq.simulators.redraws import Redraws

FORMAT_VERSION = 1
RESULT, ARRAYS, REPORT = FILES = ("result.json", "statistics.npz", "report.html")
ENOUGH_GROUPS = 64


@dataclass(frozen=True)
class Output:
    """A series is summed up by its last value. A map has no summary."""

    name: str
    axes: figures.Axes
    statistics: Statistics
    finals: NDArray[Any] | None
    summary: dict[str, Any] | None

    @classmethod
    def of(
        cls,
        name: str,
        values: NDArray[Any],
        axes: figures.Axes,
        design: Design,
        threshold: float | None,
        unusable: int,
    ) -> "Output":
        statistics = analysis.analyse(values, design, unusable)
        if len(axes) == 2:
            return cls(name, axes, statistics, None, None)
        finals = (values[:, -1] if axes else values).astype(float)
        summary = (statistics.last() if axes else statistics).summary(list(design.ranges))
        if threshold is not None:
            share, interval = analysis.exceedance(finals, threshold, design)
            summary |= {
                "threshold": threshold,
                "probability": share,
                "probability_interval": interval,
            }
        return cls(name, axes, statistics, finals, summary)

    def section(self, inputs: list[str]) -> Section:
        found, blocks = self.statistics, list[PageBlock]()
        if not found.sd.any():
            return Section(self.name, ["It is the same in every run."])
        if self.summary is None or self.finals is None:
            maps = (
                figures.moment_maps(found, self.axes),
                figures.index_maps(found, self.axes, inputs),
            )
            return Section(self.name, maps)
        threshold = self.summary.get("threshold")
        if self.axes:
            blocks += [
                figures.spread(self.name, found, self.axes, threshold),
                figures.indices(found, self.axes, inputs),
                f"At the last {next(iter(self.axes))}:",
            ]
        blocks.append(_moments(self.summary))
        if self.summary["sobol"]:
            blocks += [
                _indices(self.summary),
                figures.distribution(self.name, self.finals, threshold),
            ]
        return Section(self.name, blocks)


def with_error(summary: dict[str, Any], key: str) -> str:
    """To the first digit of the error."""
    value, error = summary[key], summary[f"{key}_error"]
    digits = -math.floor(math.log10(error)) if error else 99
    return (
        f"{value:.{digits}f} ± {error:.{digits}f}"
        if 0 <= digits <= 6
        else f"{value:.3g} ± {error:.1g}"
    )


def ranking(summary: dict[str, Any]) -> list[str]:
    """The inputs, by falling total index."""
    indices = summary["sobol"] or {}
    return sorted(indices, key=lambda name: -indices[name]["total"])


def chance(summary: dict[str, Any]) -> str:
    low, high = map(formatting.percent, summary["probability_interval"])
    return f"{formatting.percent(summary['probability'])} (95 % interval {low} to {high})"


def _moments(summary: dict[str, Any]) -> PageTable:
    rows = [
        ["Mean", with_error(summary, "mean")],
        ["Standard deviation", with_error(summary, "sd")],
        ["Standard deviation left if every input were known", with_error(summary, "aleatory_sd")],
    ]
    if summary["cv"] is not None:
        rows.append(["Coefficient of variation", f"{100 * summary['cv']:.3g} %"])
    if "threshold" in summary:
        rows.append([f"Runs above {summary['threshold']:.3g}", chance(summary)])
    return PageTable(["", "Estimate ± standard error"], rows)


def _indices(summary: dict[str, Any]) -> PageTable:
    def cell(entry: dict[str, Any], kind: str) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(entry[kind], *entry[f"{kind}_interval"])

    rows = [
        [name, *(cell(summary["sobol"][name], kind) for kind in ("first", "total"))]
        for name in ranking(summary)
    ]
    rows.append(["Chance alone", "", f"{(summary['aleatory_sd'] / summary['sd']) ** 2:.2f}"])
    return PageTable(["Input", "First order (95 % interval)", "Total, with chance"], rows)


@dataclass(frozen=True)
class StudyResults:
    """`unrepeatable` names the outputs that differed between runs of the same inputs and seed."""

    design: Design
    samples: int
    redraws: Redraws
    outputs: dict[str, Output]
    unrepeatable: tuple[str, ...] = ()

    @property
    def unrepeatable_warning(self) -> str:
        return (
            f"The same inputs and seed gave different values of {', '.join(self.unrepeatable)}. "
            "That is counted as chance, which is wrong if the function carries something over "
            "from one run to the next."
        )

    def _cautions(self) -> list[PageBlock]:
        groups = self.samples // self.design.group
        notes: list[PageBlock] = []
        if groups < ENOUGH_GROUPS:
            enough = ENOUGH_GROUPS * self.design.group
            text = (
                f"With {groups} groups of runs, indices and errors are rough. Use {enough} samples."
            )
            notes.append(Note(text))
        if self.unrepeatable:
            notes.append(Note(self.unrepeatable_warning))
        return notes + self.redraws.notes()

    def _method(self) -> Section:
        text = (
            f"{self.samples} runs in groups of {self.design.group}, at the points of a scrambled Sobol "
            f"sequence with seed {self.design.seed}. Inputs are uniform and independent. A first-order "
            "index is the share of the variance that knowing one input would remove. A total index is "
            "the share that would be left if all the others were known. Errors are from a bootstrap "
            "of the groups."
        )
        ranges = [
            [name, f"{low:g}", f"{high:g}"] for name, (low, high) in self.design.ranges.items()
        ]
        return Section("Method", [text, PageTable(["Input", "Lowest", "Highest"], ranges)])

    def write(
        self, folder: Path, numbers: dict[str, Any], title: str, headline: str, *opening: Section
    ) -> None:
        """`numbers` go into result.json, and `opening` at the top of the report."""
        inputs = list(self.design.ranges)
        arrays: dict[str, Any] = {"format.version": FORMAT_VERSION, "inputs": inputs}
        about: dict[str, Any] = {
            "samples": self.samples,
            "seed": self.design.seed,
            "inputs": self.design.ranges,
        }
        about |= {"rejected": self.redraws.rejected, "failed": self.redraws.failed}
        about |= {"stand_ins": self.redraws.stand_ins, "unrepeatable": self.unrepeatable}
        write_json(folder / RESULT, {"format_version": FORMAT_VERSION} | numbers | about)
        for name, output in self.outputs.items():
            arrays |= {f"{name}.{key}": x for key, x in output.statistics.arrays().items()}
            arrays |= output.axes
        with replacing(folder / ARRAYS) as temporary:
            np.savez_compressed(temporary, **arrays)
        sections = [output.section(inputs) for output in self.outputs.values()]
        cautions = Section("", self._cautions())
        closing = [*self.redraws.sections(), self._method()]
        pages.write(folder / REPORT, title, headline, [cautions, *opening, *sections, *closing])
