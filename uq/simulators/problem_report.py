"""The headline, result and report of a problem's study."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hemosim.errors import listing
from hemosim.io.pages import Note, PageBlock, PageTable, Section
from hemosim.problems.problem import OPEN_END, Problem
from hemosim.schemes.resolution import Resolution
from uq import sobol
from uq.extrapolation import Extrapolation
from uq.formatting import percent
from uq.simulators.results import MOST_SECTIONS, Output, StudyResults, beside_sd, unit_suffix
from uq.simulators.waves import Wave

# Chosen. Rounding, and stopping short of the periodic state, move an output by less than this
# share of its size; so the indices of one that varies no more may be those of the solver's error.
NOISE_SHARE = 1e-3
# Chosen. An error of this share of the SD holds 1 % of the variance, which an index's digits show.
ROUGH_SURROGATE = 0.1


@dataclass(frozen=True)
class BySolver:
    scheme: str
    resolution: Resolution


@dataclass(frozen=True)
class BySurrogate:
    """`rms_error` is on its test set, by output."""

    folder: Path
    checksum: str
    rms_error: Mapping[str, float]
    extrapolation: Extrapolation


def _varies(output: Output) -> bool:
    size = float(np.sqrt(np.mean(output.statistics.mean**2)))
    return output.indices is not None and output.rms_sd > NOISE_SHARE * size


def _leader(output: Output) -> str:
    return sobol.ranking(output.indices or {})[0]


def _sentence(output: Output) -> str:
    unit = unit_suffix(output.unit)
    sd = beside_sd(output.rms_sd, output.rms_sd)
    if output.quantiles is None:  # a wave
        return f"{output.name} has a standard deviation of {sd}{unit}, as an RMS over the beat."
    values = (output.statistics.mean, output.quantiles.low, output.quantiles.high)
    mean, low, high = (beside_sd(float(value), output.rms_sd) for value in values)
    return (
        f"{output.name} has a mean of {mean}{unit} and a standard deviation of {sd}; "
        f"95 % of runs lie between {low} and {high}."
    )


def _limit(end: float) -> str:
    return f"{end:g}" if abs(end) < OPEN_END else "any"


def _overview_row(output: Output) -> list[str]:
    mean = float(output.statistics.mean.mean())
    moments = [beside_sd(value, output.rms_sd) for value in (mean, output.rms_sd)]
    quantiles = ["", ""]
    if output.quantiles:
        median, low, high = (beside_sd(float(value), output.rms_sd) for value in output.quantiles)
        quantiles = [median, f"{low} to {high}"]
    leading = "hardly varies"
    if output.indices and _varies(output):
        name = _leader(output)
        leading = f"{name} ({output.indices[name].total:.2f})"
    return [output.name, unit_suffix(output.unit).strip(), *moments, *quantiles, leading]


@dataclass(frozen=True)
class ProblemReport:
    problem: Problem
    results: StudyResults
    method: BySolver | BySurrogate

    @property
    def headline(self) -> str:
        """Of the first output that varies."""
        results = self.results
        output = next(filter(_varies, results.outputs.values()), None)
        if output is None:
            sentences = [f"No output varies by more than {percent(NOISE_SHARE)} of its size."]
        else:
            leading = f"The parameter with the largest total index is {_leader(output)}."
            sentences = [_sentence(output), leading]
        if isinstance(self.method, BySurrogate):
            sentences.append("The runs are a surrogate's.")
        if rejected := results.redraws.total:
            runs = results.samples + rejected
            sentences.append(f"{rejected} of {runs} runs were rejected, and are left out.")
        return " ".join(sentences)

    @property
    def warnings(self) -> list[str]:
        outputs = self.results.outputs
        warnings = list(self.problem.notes)
        if self.problem.subjects is not None:
            warnings.append(
                "The table of subjects is not used: the runs come from the parameters' distributions."
            )
        if faint := [name for name, each in outputs.items() if each.indices and not _varies(each)]:
            warnings.append(
                f"Varying by under {percent(NOISE_SHARE)} of its size: {listing(faint)}. Such an "
                "output's indices may describe only numerical error."
            )
        if isinstance(self.method, BySurrogate):
            warnings += self.method.extrapolation.warnings("the runs")
            errors = self.method.rms_error
            rough = [
                name
                for name, each in outputs.items()
                if errors[name] > ROUGH_SURROGATE * each.rms_sd and _varies(each)
            ]
            if rough:
                warnings.append(
                    f"The surrogate errs by over {percent(ROUGH_SURROGATE)} of the standard deviation "
                    f"of {listing(rough)}. Train it on more runs, or leave out model=."
                )
        return warnings

    def _overview(self) -> Section:
        outputs = self.results.outputs.values()
        header = ["Output", "Unit", "Mean", "SD", "Median", "95 % of runs", "Largest total index"]
        blocks: list[PageBlock] = [PageTable(header, list(map(_overview_row, outputs)))]
        if any(isinstance(output, Wave) for output in outputs):
            blocks.append("A wave's mean is over the beat, and its SD is an RMS over the beat.")
        if len(outputs) > MOST_SECTIONS:
            blocks.append(f"The first {MOST_SECTIONS} have a section below. result.json has all.")
        return Section("Outputs", blocks)

    def _runs(self) -> Section:
        rows = []
        for parameter in self.problem.all_parameters:
            spec = parameter.spec
            effect = f"scales {spec.scale}" if parameter.scales else f"sets {spec.set}"
            rows.append([parameter.name, effect if parameter.target else "is an input of derive"])
        blocks = [*self._method_blocks(), PageTable(["Parameter", "What it does"], rows)]
        if accept := self.problem.accept:
            limits = [[each.name, *map(_limit, ends)] for each, ends in accept.items()]
            blocks.append(PageTable(["Accepted if", "is from", "to"], limits))
        return Section("The runs", blocks)

    def _method_blocks(self) -> list[PageBlock]:
        method = self.method
        if isinstance(method, BySolver):
            return [
                f"By the {method.scheme} scheme, with {method.resolution.steps} steps a beat and "
                f"cells of up to {method.resolution.cell_ms:g} ms, which a pilot chose for an error "
                f"under {self.problem.error_percent:g} %. The errors below are of sampling alone."
            ]
        rows = []
        for name, output in self.results.outputs.items():
            error = method.rms_error[name]
            share = error / output.rms_sd if output.rms_sd else None
            rows.append([name, f"{error:.2g}{unit_suffix(output.unit)}", percent(share)])
        text = (
            f"By the surrogate in {method.folder}, not by the solver. Its own error is in none of "
            "the intervals, which are of sampling alone. It cannot tell where the solver would fail."
        )
        return [
            text,
            PageTable(["Output", "RMS error on its test set", "As a share of the SD"], rows),
        ]

    def _numbers(self) -> dict[str, object]:
        numbers: dict[str, object] = {
            "outputs": {name: each.as_stored() for name, each in self.results.outputs.items()},
            "problem": self.problem.fingerprint,
            "warnings": self.warnings,
        }
        if self.problem.wave_names:
            numbers["phase"] = self.problem.phase.tolist()
        if isinstance(self.method, BySolver):
            return numbers | asdict(self.method)
        errors = {name: float(self.method.rms_error[name]) for name in self.results.outputs}
        model = {"checksum": self.method.checksum, "rms_error": errors}
        return numbers | {"model": model, "extrapolation": asdict(self.method.extrapolation)}

    def write(self, folder: Path, name: str) -> None:
        title = f"Uncertainty and sensitivity of {name}"
        warnings = Section("", [Note(text) for text in self.warnings])
        opening = (warnings, self._overview(), self._runs())
        self.results.write_as(folder, self._numbers(), title, self.headline, *opening)
