"""The files of a calibration, and what it says in words."""

import math
from dataclasses import asdict
from pathlib import Path

from hemosim import __version__
from hemosim.errors import listing
from hemosim.io import pages
from hemosim.io.atomic import write_json
from hemosim.io.pages import Note, PageBlock, PageTable, Section
from hemosim.io.tables import write_table
from hemosim.status import Status
from uq.calibration import figures
from uq.calibration.findings import Findings, Fit, Interval, findings_of
from uq.calibration.inference import Calibration
from uq.formatting import percent, three_digits

FORMAT_VERSION = 1
RESULT = "result.json"
DRAWS = "draws.csv"
PAGE = "report.html"
FILES = (RESULT, DRAWS, PAGE)
MANY_FAILURES = 0.05  # of the runs; chosen

NOT_MIXED = (
    "The sampler did not mix, so the intervals cannot be trusted. Raise particles=, narrow the "
    "priors, or fix parameters that the data cannot tell apart."
)


def _interval(interval: Interval) -> str:
    """To two digits of its width."""
    width = interval.high - interval.low
    decimals = max(1 - math.floor(math.log10(width)), 0) if width > 0 else 6
    median, low, high = (
        f"{x:.{decimals}f}" for x in (interval.median, interval.low, interval.high)
    )
    return f"{median} ({low} to {high})"


def _amount(value: float, unit: str) -> str:
    rounded = three_digits(value)
    return rounded if unit == "1" else f"{rounded} {unit}"


def _misfit(name: str, fit: Fit) -> str:
    miss = f"misses it by {_amount(fit.residual_rms, fit.unit)} RMS"
    if fit.misfit == "size":
        return (
            f"The model cannot fit {name}: it {miss}, and the SD is "
            f"{_amount(fit.noise_sd or 0.0, fit.unit)}. Check the units, the SD and the priors; the "
            "intervals are not to be trusted."
        )
    return (
        f"The model cannot fit {name} to within independent noise: it {miss}, in a pattern. Check "
        "the units, the start of the beat and the priors, or thin a smoothed wave; the intervals "
        "are too narrow."
    )


def _warnings(calibration: Calibration, findings: Findings) -> list[str]:
    lines = [] if calibration.sampled.mixed else [NOT_MIXED]
    lines += [_misfit(name, fit) for name, fit in findings.fit.items() if fit.misfit]
    lines += [
        f"The posterior of {name} piles against the {estimate.edge} edge of its prior. Widen the "
        "prior, unless that edge is a physical limit."
        for name, estimate in findings.parameters.items()
        if estimate.edge
    ]
    if calibration.extrapolation:
        lines += calibration.extrapolation.warnings("the posterior")
    runs = calibration.runs
    ended = runs.get(Status.OK.label, 0) + runs.get(Status.NOT_ACCEPTED.label, 0)
    if (failed := 1 - ended / sum(runs.values())) > MANY_FAILURES:
        lines.append(f"{percent(failed)} of the runs failed, and the posterior leaves them out.")
    if not calibration.error_checked:
        lines.append(
            "Finer runs of the solver failed near the posterior, so the model's own error there is "
            "not known, and the intervals may be too narrow."
        )
    return lines


def _notes(calibration: Calibration, findings: Findings) -> list[str]:
    lines = [*calibration.problem.notes, *calibration.measurements.notes]
    if findings.widened:
        model = "surrogate" if calibration.by_surrogate else "solver"
        remedy = (
            "The solver" if calibration.by_surrogate else "A lower error_percent in the problem"
        )
        lines.append(
            f"The data of {listing(findings.widened)} are precise enough for the {model}'s own error "
            f"to matter, and the intervals allow for it. {remedy} may narrow them."
        )
    return lines


def _status(calibration: Calibration, findings: Findings) -> str:
    if not calibration.sampled.mixed:
        return "not_mixed"
    return "misfit" if any(fit.misfit for fit in findings.fit.values()) else "ok"


def _headline(status: str, findings: Findings) -> str:
    if status == "not_mixed":
        return "The sampler did not mix, so there is no result to rely on."
    if status == "misfit":
        missed = listing(name for name, fit in findings.fit.items() if fit.misfit)
        return f"The model cannot fit {missed}, so the estimates are not to be relied on."
    told = [name for name, estimate in findings.parameters.items() if estimate.identified]
    untold = [name for name in findings.parameters if name not in told]
    sentences = [f"The data tell {listing(told)}."] if told else []
    sentences += [f"The data cannot tell {listing(untold)}."] if untold else []
    return " ".join(sentences)


def _pair_lines(findings: Findings) -> list[str]:
    lines = []
    for pair in findings.correlated:
        both = " and ".join(pair.names)
        correlation = f"(correlation {pair.correlation:+.2f})"
        if all(findings.parameters[name].identified for name in pair.names):
            lines.append(
                f"Within their intervals, the data cannot tell {both} apart {correlation}."
            )
        else:
            lines.append(f"The data cannot tell {both} apart, only a combination {correlation}.")
    return lines


def _parameter_table(findings: Findings, units: dict[str, str]) -> PageTable:
    header = [
        "Parameter",
        "Unit",
        "Posterior (95 %)",
        "Prior (95 %)",
        "SD narrowed by",
        "Told by the data",
    ]
    rows = [
        [
            name,
            "" if units[name] == "1" else units[name],
            _interval(estimate),
            _interval(estimate.prior),
            percent(max(estimate.narrowing, 0.0)),
            "yes" if estimate.identified else "no",
        ]
        for name, estimate in findings.parameters.items()
    ]
    return PageTable(header, rows)


def _fit_table(findings: Findings) -> PageTable:
    header = ["Output", "Points", "Noise SD", "Residual RMS", "Model's error", "Fits"]
    rows = []
    for name, fit in findings.fit.items():
        if fit.inferred_sd:
            noise = f"{_interval(fit.inferred_sd)} {fit.unit}, inferred"
        else:
            noise = _amount(fit.noise_sd or 0.0, fit.unit)
        residual = _amount(fit.residual_rms, fit.unit)
        error = _amount(fit.model_error_rms, fit.unit)
        rows.append([name, fit.points, noise, residual, error, "no" if fit.misfit else "yes"])
    return PageTable(header, rows)


def _untold(calibration: Calibration, findings: Findings) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    if untold := [name for name, each in findings.parameters.items() if not each.identified]:
        blocks.append(
            f"The data do not halve the SD of {listing(untold)}: those intervals owe much to the prior."
        )
    if findings.correlated:
        blocks += [*_pair_lines(findings), figures.correlated_pairs(calibration, findings)]
    return blocks or ["The data at least halve every SD, and no pair is strongly correlated."]


def _method(calibration: Calibration) -> str:
    sampled = calibration.sampled
    model = "surrogate" if calibration.by_surrogate else "solver"
    ends = ", ".join(f"{n} {label.replace('_', ' ')}" for label, n in calibration.runs.items())
    return (
        f"{Path(calibration.problem.source).name} was calibrated to "
        f"{Path(calibration.measurements.source).name} by sequential Monte Carlo, after a "
        f"rough pass to find the posterior. The {len(sampled.points)} draws are worth about "
        f"{sampled.effective:.0f} independent ones. Runs of the {model}: {ends}; only those that are "
        "ok can enter the posterior. The intervals assume that the network is right but for its "
        "parameters, and that the noise is normal and independent from point to point."
    )


def _write_page(path: Path, calibration: Calibration, findings: Findings, headline: str) -> None:
    prior = figures.prior_and_posterior(calibration)
    sections = [
        Section("", [Note(line) for line in _warnings(calibration, findings)]),
        Section("Parameters", [_parameter_table(findings, calibration.problem.units), prior]),
        Section("The fit", [*figures.fits(calibration, findings), _fit_table(findings)]),
        Section("What the data cannot tell", _untold(calibration, findings)),
        Section("Data and method", [*_notes(calibration, findings), _method(calibration)]),
    ]
    pages.write(path, "Calibration", headline, sections)


def write(folder: Path, calibration: Calibration) -> list[str]:
    """Returns the lines for the terminal."""
    findings = findings_of(calibration)
    status = _status(calibration, findings)
    headline = _headline(status, findings)
    warnings = _warnings(calibration, findings)
    notes = _notes(calibration, findings)
    extrapolation = calibration.extrapolation
    result = {
        "format_version": FORMAT_VERSION,
        "hemosim_version": __version__,
        "status": status,
        "warnings": warnings,
        "notes": notes,
        **asdict(findings),
        "model": "surrogate" if calibration.by_surrogate else "solver",
        "extrapolation": asdict(extrapolation) if extrapolation else None,
        "runs": calibration.runs,
        "draws": {
            "count": len(calibration.draws),
            "effective": round(calibration.sampled.effective),
        },
        "log_evidence": calibration.sampled.log_evidence,
    }
    write_json(folder / RESULT, result)
    write_table(folder / DRAWS, calibration.problem.names, calibration.draws)
    _write_page(folder / PAGE, calibration, findings, headline)

    width = max(map(len, findings.parameters))
    return [
        f"{headline} Medians and 95 % intervals:",
        *(f"  {name:{width}}  {_interval(each)}" for name, each in findings.parameters.items()),
        *_pair_lines(findings),
        *notes,
        *(f"Warning: {line}" for line in warnings),
    ]
