"""`hemosim explain`: a task for each split of the table, then one report."""

import hashlib
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from uq.explain import data, evaluation, forests, report
from workflows import engine
from workflows.artefacts import Artefact, code_stamp, fingerprint
from workflows.session import open_session
from workflows.settings.commands import ExplainSettings


def _committed(artefact: Artefact, work: Callable[[], dict[str, Any]], _: int) -> dict[str, Any]:
    return artefact.commit(work())


def main(settings: ExplainSettings) -> None:
    for module in ("shap", "lime", "xgboost", "stochtree"):  # the workers import them
        if not find_spec(module):
            raise ModuleNotFoundError(name=module)
    reading = settings.model_dump(
        include={"target", "ignore", "categorical", "patient_column", "positive"}
    )
    cohort = data.read_cohort(settings.table, **reading)
    sets = {
        name: evaluation.matching(cohort, name, patterns)
        for name, patterns in settings.feature_sets.items()
    }
    plan = evaluation.Evaluation(
        tuple(dict.fromkeys(settings.models)), sets, settings.folds, settings.seed
    )
    splits = data.splits(cohort, plan.folds, settings.repeats, plan.seed)
    content = b"".join(
        array.tobytes() for array in (cohort.values, cohort.outcome, cohort.patients)
    )
    shared = hashlib.sha256(content).hexdigest(), cohort.values.shape, cohort.levels, plan
    code = code_stamp("uq")

    work: dict[Any, Any] = (
        {"forest": partial(forests.elimination, cohort, plan.seed)}
        if "forest" in plan.models
        else {}
    )
    work |= {
        number: partial(evaluation.run_split, cohort, plan, number, *rows)
        for number, rows in enumerate(splits)
    }
    with open_session(settings) as (folder, pool):
        folder.claim(*report.FILES, reading=settings.table)
        artefacts = [
            Artefact(folder, folder.private / "splits" / str(key), fingerprint(code, shared, key))
            for key in work
        ]
        steps = [
            engine.Step(a, partial(_committed, a, each))
            for a, each in zip(artefacts, work.values(), strict=True)
        ]
        summaries = engine.complete(folder, pool, "explain", "tasks", steps, derived=report.FILES)
        results = dict(zip(work, summaries, strict=True))
        forest = results.pop("forest", None)
        findings = evaluation.Findings(cohort, plan, list(results.values()), forest)
        with folder.publishing() as draft:
            headline = report.write(draft, findings, settings.target)
        print(headline)
        print(f"Report: {folder.path / 'report.html'}")
