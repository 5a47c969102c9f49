"""The driver's part in the study of a problem: its design, its resolution or surrogate, its results."""

from dataclasses import asdict
from pathlib import Path
from typing import Protocol, cast

from hemosim.errors import InputError, listing
from hemosim.fingerprints import SOLVER_VERSION
from hemosim.problems.problem import Problem
from hemosim.schemes import DEFAULT_SCHEME
from hemosim.schemes.resolution import Resolution
from uq.simulators.design import Design
from uq.simulators.problem_report import BySolver, BySurrogate, ProblemReport
from uq.simulators.results import REPORT, Output, StudyResults
from uq.simulators.waves import Wave
from workflows import store, study_driver
from workflows.session import open_session
from workflows.settings.commands import StudySettings
from workflows.store import Store
from workflows.tasks.problem_batches import BatchRuns, ModelSource
from workflows.tasks.problem_blocks import variables_of
from workflows.tasks.problems import ProblemSource
from workflows.tasks.study_blocks import Study, seconds_in_a_batch

SIMULATOR = (
    "study of a problem"  # in the data set, whose runs are not independent like a campaign's
)


class _Tested(Protocol):
    """What `solver_for` gives for a surrogate."""

    rms_error: dict[str, float]


def _design(problem: Problem, seed: int) -> Design:
    parameters = problem.parameters
    if not parameters:
        raise InputError(
            f"{problem.source}: parameters: a study needs at least one that is uniform, normal or "
            "lognormal"
        )
    if tabled := [name for name, each in parameters.items() if each.spec.ends is None]:
        raise InputError(
            f"{problem.source}: parameters: {listing(tabled)}: a study needs uniform, normal, "
            "lognormal or fixed, since Sobol indices cannot be had from the rows of a table of "
            "subjects. `hemosim generate problem=` runs those"
        )
    inputs = {name: each.distribution for name, each in parameters.items()}
    return Design(inputs, seed, deterministic=True)


def _model(settings: StudySettings) -> ModelSource | None:
    if settings.model is None:
        return None
    if settings.scheme != DEFAULT_SCHEME:
        raise InputError("scheme: applies to the solver, which model= replaces; give one of them")
    return ModelSource.of(Path(settings.model))


def _planned(
    source: ProblemSource,
    model: ModelSource | None,
    scheme: str,
    design: Design,
    samples: int,
    data: Store | None,
) -> tuple[Study, BySolver | BySurrogate]:
    """A new study; or the one that `data` was begun for, with its resolution and its blocks."""
    problem = source.load()
    identity: dict[str, object] = {
        "simulator": SIMULATOR,
        "problem": problem.fingerprint,
        "model": model.checksum if model else None,
    }
    if model is None:
        identity |= {"scheme": scheme, "solver_version": SOLVER_VERSION}
    if data:
        data.check_holds(identity)

    method: BySolver | BySurrogate
    if model:
        runs = BatchRuns(source, scheme, model=model)
        method = BySurrogate(model.folder, model.checksum, cast(_Tested, runs.solver()).rms_error)
    else:
        resolution = _stored_resolution(data) if data else problem.resolution(scheme)
        identity["resolution"] = asdict(resolution)
        runs = BatchRuns(source, scheme, resolution)
        method = BySolver(scheme, resolution)

    outputs = variables_of(problem)
    inputs = outputs.pop("inputs")
    if data:
        block_size = data.block_size
    else:
        seconds = seconds_in_a_batch(runs, design)
        most_samples = study_driver.BATCH_BLOCK_SAMPLES
        block_size = study_driver.block_size(design, outputs, samples, seconds, most_samples)
    sources: dict[str, object] = {"description": problem.describe(), "units": problem.units}
    study = Study(
        problem.source, design, outputs, identity, block_size, runs, sources, inputs.units
    )
    return study, method


def _stored_resolution(data: Store) -> Resolution:
    """Another CPU's pilot might choose another."""
    try:
        return Resolution(**data.experiment["resolution"])
    except (KeyError, TypeError):
        raise InputError(f"{data.path}: its metadata are damaged") from None


def _analysed(problem: Problem, design: Design, data: Store) -> StudyResults:
    arrays = data.load()
    redraws = study_driver.redraws_of(data)
    outputs: dict[str, Output] = {}
    for output in problem.outputs:
        name = output.name
        if output.is_wave:
            values = arrays["waves"][:, problem.wave_names.index(name)]
            phase = problem.phase.tolist()
            outputs[name] = Wave.over_beat(name, values, phase, design, redraws.total, output.unit)
        else:
            values = arrays["outputs"][:, problem.number_names.index(name)]
            outputs[name] = Output.of(name, values, {}, design, None, redraws.total, output.unit)
    fixed = {each.name: each.ends[0] for each in problem.all_parameters if each.is_fixed}
    return StudyResults(design, data.samples, redraws, outputs, fixed=fixed)


def run(settings: StudySettings, path: Path | str) -> None:
    model = _model(settings)
    source = ProblemSource.of(path)
    problem = source.load()
    design = _design(problem, settings.seed)
    samples = study_driver.whole_groups(design, settings.samples)
    if settings.dry_run:
        study, _ = _planned(source, model, settings.scheme, design, samples, None)
        return study_driver.estimate(study, samples, takes_batches=True)

    with open_session(settings) as (folder, pool):
        stored = folder.path / store.NAME
        begun = Store(stored) if stored.exists() else None
        study, method = _planned(source, model, settings.scheme, design, samples, begun)
        data = study_driver.fill(study, samples, folder, pool)
        report = ProblemReport(problem, _analysed(problem, design, data), method)
        with folder.publishing() as draft:
            report.write(draft, Path(path).name)
    print(*report.warnings, report.headline, f"Report: {folder.path / REPORT}", sep="\n")
