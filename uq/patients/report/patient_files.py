"""A patient's files under either method: the result, the page, its figures and the draws."""

from pathlib import Path

import numpy as np

from hemosim.cerebral import variables
from hemosim.io.atomic import replacing
from uq.patients.bayesian import assessment as bayesian
from uq.patients.paper import assessment as paper
from uq.patients.report import paper_page, patient_page
from uq.patients.report.cohort_files import DRAWS, FIGURES, PAGE, RESULT
from uq.patients.report.prose import Page

Assessment = bayesian.Assessment | paper.Assessment
Arrays = dict[str, np.ndarray]


def page_of(assessment: Assessment) -> Page:
    if isinstance(assessment, paper.Assessment):
        return paper_page.page_of(assessment)
    return patient_page.page_of(assessment)


def write(folder: Path | str, assessment: Assessment, with_draws: bool = True) -> None:
    folder = Path(folder)
    assessment.result.write(folder / RESULT)
    page = page_of(assessment)
    page.write(folder / PAGE)
    page.write_pictures(folder / FIGURES)
    if with_draws:
        with replacing(folder / DRAWS) as temporary:
            np.savez(temporary, allow_pickle=False, **draws_of(assessment))


def draws_of(assessment: Assessment) -> Arrays:
    """The content of draws.npz."""
    shared = {
        "format_version": np.array(assessment.result.format_version),
        "outlets": np.array(variables.OUTLETS),
    }
    if isinstance(assessment, paper.Assessment):
        return shared | _calibrated_draws(assessment)
    return shared | _weighed_draws(assessment)


def _calibrated_draws(assessment: paper.Assessment) -> Arrays:
    outcomes = assessment.draws.outcomes
    return {
        "parameter_names": np.array([quantity.name for quantity in assessment.uncertainty.drawn]),
        "parameters": assessment.draws.values.astype(np.float32),
        "flow_increase_percent": outcomes.increase,
        "resistances": outcomes.resistances,
        "matched": outcomes.matched,
        "short": outcomes.infeasible,
    }


def _weighed_draws(assessment: bayesian.Assessment) -> Arrays:
    simulation = assessment.inferred.simulation
    rows = assessment.inferred.rows
    before = simulation.before
    after = simulation.after
    quantities = simulation.subjects.quantities
    varying = {name: values for name, values in quantities.items() if np.ptp(values) > 0}
    ratios = [after.territory(outlet) / before.territory(outlet) for outlet in variables.OUTLETS]
    resistances = [before.inputs[:, variables.RESISTANCES], before.inputs[:, variables.SCALE]]
    tables = {
        "parameters": np.column_stack(list(varying.values())),
        "flow_increase_percent": 100 * (np.column_stack(ratios) - 1),
        "resistances": np.column_stack(resistances),
        "preoperative_flow_ml_min": before.outputs[:, variables.FLOWS],
    }
    return {name: table[rows].astype(np.float32) for name, table in tables.items()} | {
        "parameter_names": np.array(list(varying)),
        "arteries": np.array(variables.ARTERIES),
        "matched": np.ones(len(rows), bool),
        "short": np.zeros((len(rows), len(variables.OUTLETS)), bool),
    }
