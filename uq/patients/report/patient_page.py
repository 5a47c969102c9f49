"""A patient's files: the page, the result and the draws."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hemosim.cerebral import variables
from hemosim.io import pages
from hemosim.io.atomic import replacing, write_json
from hemosim.io.pages import Note, PageBlock, PageTable, Section
from uq.formatting import change, interval, percent
from uq.patients.assessment import FORMAT_VERSION, Assessment
from uq.patients.report import figures, phrases
from uq.patients.report.cohort_files import DRAWS, PAGE, RESULT
from uq.patients.uncertainty import DEFAULT_PIXEL_MM

MIN_DRAWS_TO_PLOT = 10


def _summary(assessment: Assessment) -> Section:
    result, patient = assessment.result, assessment.uncertainty.patient
    risk, spread, draws = result["hyperperfusion"], result["flow_increase_percent"], result["draws"]
    blocks: list[PageBlock] = [
        "This is a research estimate of a flow increase straight after surgery, with the brain's "
        "small vessels held as "
        "they were. It is not the probability of hyperperfusion syndrome, which only some patients "
        "with such an increase develop."
    ]
    if draws["unmatched"]:
        short = phrases.short_territories(result)
        blocks.append(
            f"{draws['unmatched']} of {draws['total']} draws are unmatched"
            + (
                f", mostly because the arteries could not carry the flow to: {short}"
                if short
                else ""
            )
            + f". Such draws border the dangerous ones. "
            f"Among the matched draws the probability is {percent(risk['probability'])}; "
            f"over all draws it is {percent(risk['bounds'][0])} if no unmatched one doubles its "
            "flow, and "
            f"{percent(risk['bounds'][1])} if every one does."
        )
    if risk["matched"]:
        blocks.append(
            f"The median increase is {change(spread['median'])}, and 95 % of matched draws lie "
            "between "
            f"{change(spread['low'])} and {change(spread['high'])}."
        )
    blocks.append(phrases.advice(result))
    if assumed := sum(entry["source"] == "assumed" for entry in result["inputs"].values()):
        blocks.append(
            Note(
                f"{assumed} inputs were not measured and are assumed from population values. They "
                "are marked under Inputs."
            )
        )
    if not result["nominal"]:
        blocks.append(
            Note(f"The values as measured cannot be matched: {result['nominal_reason']}.")
        )
    blocks += map(Note, patient.remarks)
    if patient.notes:
        blocks.append(f"Notes: {patient.notes}")
    return Section("", blocks)


def _scenario_row(name: str, entry: dict[str, Any]) -> list[str]:
    unmatched = percent(1 - entry["matched"] / entry["draws"])
    return [
        name,
        percent(entry["probability"]),
        interval(entry["interval"]),
        change(entry["median_increase_percent"]),
        unmatched,
    ]


def _what_if(result: dict[str, Any]) -> Section:
    rows = [_scenario_row(name, entry) for name, entry in result["what_if"].items()]
    for artery, states in result["unseen"].items():
        low, high = states["present"]["diameter_mm"]
        rows.append(
            _scenario_row(f"The unseen {phrases.artery(artery)} is absent", states["absent"])
        )
        rows.append(
            _scenario_row(
                f"The unseen {phrases.artery(artery)} is present ({low:.2g} to {high:.2g} mm)",
                states["present"],
            )
        )
    table = PageTable(
        ["Scenario", "Flow doubles", "95 % interval", "Median increase", "Unmatched"], rows
    )
    return Section(
        "What if",
        [f"Each scenario uses the same {result['what_if']['As planned']['draws']} draws.", table],
    )


def _sensitivity(result: dict[str, Any]) -> Section:
    analysed = result["sensitivity"]
    titles = {
        "increase": "the flow increase",
        "crossing": "whether the flow doubles",
        "matchability": "whether a draw can be matched",
    }
    blocks: list[PageBlock] = [
        "A first-order index is the share of the variance that knowing one quantity would remove. "
        "A total index adds its "
        "interactions with the others. Small negative values are sampling noise. Unmatched draws "
        "are kept here: a short outlet "
        f"takes a resistance of {analysed['floor']:g} mmHg s/mL, with its target flow as the "
        "baseline, and the increase enters "
        f"as log(after/before), capped at +300 %. The base sample is {analysed['samples']}."
    ]
    if phrases.contradictory(result):
        blocks.append(
            Note(
                "Most draws are unmatched, so only the indices for matching say much about this "
                "patient."
            )
        )
    for output, title in titles.items():
        if analysed[output]:
            blocks.append(
                figures.indices(
                    analysed[output]["parameters"], f"Sobol indices for {title}: the largest ones."
                )
            )
        else:
            blocks.append(f"No indices for {title}: {analysed['skipped'][output]}.")
    if done := [output for output in titles if analysed[output]]:

        def cell(entry: dict[str, Any]) -> str:
            return f"{entry['total']:.2f} ± {entry['total_interval'][1] - entry['total']:.2f}"

        rows = [
            [group, *(cell(analysed[output]["groups"][group]) for output in done)]
            for group in analysed[done[0]]["groups"]
        ]
        blocks.append(
            PageTable(
                ["Total index of a group", *(f"For {titles[output]}" for output in done)], rows
            )
        )
    return Section("What decides it", blocks)


def _checks(result: dict[str, Any]) -> Section:
    check, draws = result["solver_check"], result["draws"]
    blocks: list[PageBlock] = []
    if check:
        blocks.append(
            f"{check['draws']} draws were redone with the full solver. The surrogate's flow "
            "increase differed by "
            f"{check['random_mae_points']:.2f} percentage points on average in a random half, and "
            "by "
            f"{check['near_threshold_mae_points']:.2f} in the half nearest the threshold (at most "
            f"{check['largest_points']:.2f}). "
            f"They disagreed on matching in {percent(check['matching_disagreement'])} of the "
            "random half."
        )
    if result["provenance"]["answered_by"] == "surrogate":
        blocks.append(
            f"{draws['outside_domain']} draws lay outside the surrogate's domain and went to the "
            "solver."
        )
    else:
        blocks.append(
            Note("That is too far, so every figure here comes from the solver.")
            if check
            else "Every figure here comes from the solver."
        )
    if draws["total"] < draws["asked"]:
        blocks.append(
            Note(
                f"As the solver had to do much of the work, there are {draws['total']} draws, not "
                f"{draws['asked']}."
            )
        )
    if draws["not_converged"]:
        blocks.append(
            f"In {draws['not_converged']} of the unmatched draws no outlet was short, but the "
            "calibration did not converge."
        )
    if not draws["settled"]:
        blocks.append(
            Note("The mean and variance had not settled when the limit on draws was reached.")
        )
    if result["inflow_ml_min"]:
        rows = [
            [
                phrases.artery(name),
                f"{e['measured']:.0f}",
                f"{e['predicted']:.0f} ({e['low']:.0f} to {e['high']:.0f})",
                "yes" if e["agrees"] else "NO",
            ]
            for name, e in result["inflow_ml_min"].items()
        ]
        blocks.append(
            "Calibration uses only the sum of the inflows, so each of them tests the model."
        )
        blocks.append(
            PageTable(
                ["Inflow (mL/min)", "Measured", "Predicted (95 % of draws)", "Ranges overlap"], rows
            )
        )
    return Section("Checks", blocks)


def _inputs(assessment: Assessment) -> Section:
    patient, rows = assessment.uncertainty.patient, []
    for name, entry in assessment.result["inputs"].items():
        unit = "mL/min" if "ml_min" in name else "mm" if name.endswith("_mm") else ""
        span = (
            f"{entry['low']:.3g} to {entry['high']:.3g}"
            if entry["high"] > entry["low"]
            else "fixed"
        )
        source = entry["source"].replace("assumed", "ASSUMED") + (
            f", {percent(entry['cut'])} of the range cut at a physical bound"
            if entry["cut"]
            else ""
        )
        artery, length = name.removesuffix(".diameter_mm"), ""
        if artery in variables.ARTERIES:
            length = f"{assessment.uncertainty.lengths[variables.flow_of(artery)]:g}" + (
                "" if artery in patient.lengths_mm else " ASSUMED"
            )
        rows.append(
            [phrases.quantity(name), f"{entry['nominal']:.3g} {unit}", span, source, length]
        )
    pixel = (
        f"{DEFAULT_PIXEL_MM} mm (ASSUMED)"
        if patient.pixel_mm is None
        else f"{patient.pixel_mm:g} mm"
    )
    pressure = patient.mean_arterial_pressure_mmhg
    text = f"Age {patient.age:g}; mean arm pressure {pressure:.0f} mmHg; pixel {pixel}."
    for kind, flows, modality, default in (
        ("Inflows", patient.inflow_ml_min, patient.inflow_modality, "ultrasound"),
        ("Outflows", patient.outflow_ml_min, patient.outflow_modality, "spect"),
    ):
        text += f" {kind}: {modality or f'{default} (ASSUMED)'}." if flows else ""
    for side, lesion in patient.stenoses.items():
        entered = [f"{key} {value:g}" for key, value in asdict(lesion).items() if value]
        text += f" The {side} stenosis: {'occluded' if lesion.occluded else ', '.join(entered)}."
    inputs = assessment.result["inputs"]
    inflow, outflow = (
        sum(entry["nominal"] for name, entry in inputs.items() if name.startswith(kind))
        for kind in ("inflow", "outflow")
    )
    text += f" Outflows are rescaled to sum to the inflows, by a factor of {inflow / outflow:.2f}."
    return Section(
        "Inputs", [text, PageTable(["Quantity", "Value", "Range", "Source", "Length (mm)"], rows)]
    )


def _provenance(result: dict[str, Any]) -> Section:
    made, options = result["provenance"], result["provenance"]["options"]
    return Section(
        "Provenance",
        [
            f"hemosim {made['hemosim']}, physics {made['physics']}, model "
            f"{made.get('model', made['answered_by'])}. "
            f"{result['draws']['total']} draws; sampler {options['sampler']}; "
            f"{options['distribution']} measurement errors; "
            f"shared bias {options['shared_bias']:g}; seed {options['seed']}. Intervals cover "
            "sampling error only, and the "
            "choice of ranges matters more. The method follows Yuhn et al. (2022)."
        ],
    )


def write_page(path: Path, assessment: Assessment) -> None:
    result = assessment.result
    sections = [_summary(assessment)]
    plotted = result["hyperperfusion"]["matched"] >= MIN_DRAWS_TO_PLOT
    if plotted or result["nominal"]:
        sections.append(Section("The circle of Willis", [figures.circle(assessment)]))
    if plotted:
        sections.append(
            Section(
                "The flow increase", [figures.density(assessment), figures.collaterals(assessment)]
            )
        )
    sections += [
        _sensitivity(result),
        _what_if(result),
        _checks(result),
        _inputs(assessment),
        _provenance(result),
    ]
    pages.write(
        path,
        f"Patient {result['id']}: {result['operated_side']} carotid surgery",
        phrases.headline(result),
        sections,
    )


def write_draws(path: Path, assessment: Assessment) -> None:
    outcomes = assessment.draws.outcomes
    with replacing(path) as temporary:
        np.savez(
            temporary,
            format_version=FORMAT_VERSION,
            parameter_names=[quantity.name for quantity in assessment.uncertainty.drawn],
            parameters=assessment.draws.values.astype(np.float32),
            outlets=variables.OUTLETS,
            flow_increase_percent=outcomes.increase,
            resistances=outcomes.resistances,
            matched=outcomes.matched,
            short=outcomes.short,
        )


def write(folder: Path, assessment: Assessment, with_draws: bool = True) -> None:
    write_json(folder / RESULT, assessment.result)
    write_page(folder / PAGE, assessment)
    if with_draws:
        write_draws(folder / DRAWS, assessment)
