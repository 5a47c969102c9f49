"""How an emulator does on the test split, in numbers and in its report."""

import math
import textwrap
from dataclasses import asdict
from typing import Any

import numpy as np

from hemosim.io import pages
from hemosim.io.pages import Note, PageBlock, PageTable, Picture, Section, chart
from hemosim.network import Array
from surrogate import parity
from surrogate.output_errors import errors_of
from surrogate.signature import OutputSpec, Signature

# Chosen to keep the page small and legible. The table has every output.
PLOTTED_NUMBERS = 24
PLOTTED_ARRAYS = 12
PANELS_ACROSS = 4
TITLE_WIDTH = 30  # characters

DEFINITIONS = (
    "The SD is that of the test split. For a wave, a series or a map, both it and the RMS error "
    "are taken over all points, each about its own mean. An error of 100 % is no better than "
    "always giving that mean."
)
NOISE = (
    "The simulator is stochastic: runs with the same inputs differ by the noise, an SD that is "
    "measured on the design's repeated runs. The surrogate gives the mean over runs, so its error "
    "against single runs cannot fall below the noise, however long it trains. Its error against "
    "that mean is estimated as √(RMS error² − noise²), which is rough where the two are close."
)


class EmulatorEvaluation:
    """`predicted` and `simulated` are by output, and so is `noise`, if runs were repeated."""

    def __init__(
        self,
        signature: Signature,
        predicted: dict[str, Array],
        simulated: dict[str, Array],
        noise: dict[str, float],
    ) -> None:
        self.outputs = signature.outputs
        self.samples = len(simulated[self.outputs[0].name])
        self.predicted = predicted
        self.simulated = simulated
        self.errors = {
            name: errors_of(output, self.predicted[name], self.simulated[name], noise.get(name))
            for name, output in zip(signature.columns, self.outputs, strict=True)
        }
        self.is_stochastic = any(noise.values())
        self.worst_first = sorted(
            self.outputs, key=lambda output: -(self.errors[output.name].percent_of_sd or 0.0)
        )

    def metrics(self) -> dict[str, Any]:
        outputs = {name: asdict(errors) for name, errors in self.errors.items()}
        return {"test": {"samples": self.samples, "outputs": outputs}}

    def _worst(self) -> str:
        name = self.worst_first[0].name
        errors = self.errors[name]
        if errors.percent_of_sd is None:
            return "unknown, as no output varies in the test split"
        words = f"at most {errors.percent_of_sd:.3g} % of an output's SD, in {name}"
        if errors.noise:
            words += f", where the simulator's own noise is {100 * errors.noise / errors.sd:.3g} %"
        return words

    def summary(self) -> str:
        return f"test RMS error {self._worst()}"

    def headline(self) -> str:
        return (
            f"On {self.samples} samples that played no part in training or selection, "
            f"the RMS error is {self._worst()}."
        )

    def sections(self) -> list[Section]:
        sections = [Section("Errors on the test split", self._tables())]
        numbers = [output for output in self.worst_first if output.size == 1]
        arrays = [output for output in self.worst_first if output.size > 1]
        if numbers:
            blocks = _left_out(numbers, PLOTTED_NUMBERS)
            sections.append(Section("Numbers", [*blocks, self._parity(numbers[:PLOTTED_NUMBERS])]))
        if arrays:
            blocks = _left_out(arrays, PLOTTED_ARRAYS)
            for output in arrays[:PLOTTED_ARRAYS]:
                blocks.append(
                    self._curves(output) if len(output.shape) == 1 else self._maps(output)
                )
            sections.append(Section("Waves, series and maps", blocks))
        return sections

    def _tables(self) -> list[PageBlock]:
        header = ["Output", "Unit", "RMS error", "% of SD", "SD", "Largest error"]
        if self.is_stochastic:
            header += ["Noise", "Error of the mean"]
        rows = []
        for output in self.outputs:
            errors = self.errors[output.name]
            figures = [errors.rms_error, errors.percent_of_sd, errors.sd, errors.largest_error]
            if self.is_stochastic:
                figures += [errors.noise, errors.error_of_mean]
            cells = ["constant" if each is None else _three_digits(each) for each in figures]
            rows.append([output.name, _unit(output), *cells])
        blocks: list[PageBlock] = [PageTable(header, rows), DEFINITIONS]
        blocks += [
            f"{name} is yes or no, and the surrogate gives the probability of yes. Taken as yes "
            f"above one half, {100 * errors.misclassified:.3g} % of its answers are wrong."
            for name, errors in self.errors.items()
            if errors.misclassified is not None
        ]
        return [*blocks, Note(NOISE)] if self.is_stochastic else blocks

    def _parity(self, numbers: list[OutputSpec]) -> Picture:
        caption = "Predicted (up) against simulated (across), in each output's units; worst first."
        rows = math.ceil(len(numbers) / PANELS_ACROSS)
        with chart(caption, rows, PANELS_ACROSS, height=0.6 + 1.8 * rows) as (picture, axes):
            for axis, output in zip(axes, numbers, strict=False):
                simulated = self.simulated[output.name].ravel()
                predicted = self.predicted[output.name].ravel()
                parity.draw(axis, simulated, predicted, textwrap.fill(output.name, TITLE_WIDTH))
            for axis in axes[len(numbers) :]:
                axis.set_axis_off()
        return picture

    def _typical_and_worst(self, name: str) -> dict[str, int]:
        """Test samples, by their squared error."""
        squared = np.square(self.predicted[name] - self.simulated[name])
        ranking = squared.reshape(self.samples, -1).sum(axis=1).argsort()
        return {"Median sample": int(ranking[self.samples // 2]), "Worst sample": int(ranking[-1])}

    def _curves(self, output: OutputSpec) -> Picture:
        predicted = self.predicted[output.name]
        simulated = self.simulated[output.name]
        along = output.coordinates
        caption = f"{output.name}: two test samples, and the error at each point beside the SD."
        with chart(caption, columns=3, height=2.4) as (picture, axes):
            samples = self._typical_and_worst(output.name)
            for axis, (title, sample) in zip(axes, samples.items(), strict=False):
                axis.plot(along, simulated[sample], label="Simulated")
                axis.plot(along, predicted[sample], "--", label="Predicted")
                axis.set(title=title, xlabel=output.axis)
            axes[0].set_ylabel(_unit(output))
            axes[0].legend()
            pointwise = np.sqrt(np.square(predicted - simulated).mean(axis=0))
            axes[2].plot(along, simulated.std(axis=0), color=pages.GREY, label="SD")
            axes[2].plot(along, pointwise, color=pages.RED, label="RMS error")
            axes[2].set(title="All test samples", xlabel=output.axis)
            if pointwise.all() and simulated.std(axis=0).all():
                axes[2].set_yscale("log")
            axes[2].legend()
        return picture

    def _maps(self, output: OutputSpec) -> Picture:
        caption = f"{output.name}: two test samples, on one colour scale."
        simulated = self.simulated[output.name]
        limits = {"vmin": simulated.min(), "vmax": simulated.max()}
        sources = {"simulated": simulated, "predicted": self.predicted[output.name]}
        panels = {
            f"{title}, {source}": values[sample]
            for title, sample in self._typical_and_worst(output.name).items()
            for source, values in sources.items()
        }
        with chart(caption, columns=len(panels), height=2.2) as (picture, axes):
            for axis, (title, values) in zip(axes, panels.items(), strict=True):
                image = axis.imshow(values, origin="lower", aspect="auto", **limits)
                axis.set_title(title, fontsize=7)
                axis.set_axis_off()
            axes[0].figure.colorbar(image, ax=axes, label=_unit(output))
        return picture


def _three_digits(value: float) -> str:
    """Such as 4610, which `.3g` alone writes as 4.61e+03."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:g}"


def _unit(output: OutputSpec) -> str:
    return "probability" if output.yes_or_no else output.unit


def _left_out(outputs: list[OutputSpec], most: int) -> list[PageBlock]:
    return [f"The worst {most} of {len(outputs)} are drawn."] if len(outputs) > most else []
