"""The driver's part in the study of a problem: its design, its resolution or surrogate, its results."""

from pathlib import Path

from hemosim.errors import InputError, listing
from hemosim.fingerprints import SOLVER_VERSION
from hemosim.network import Array
from hemosim.problems.problem import Problem
from hemosim.schemes import DEFAULT_SCHEME
from uq.extrapolation import Extrapolation
from uq.simulators.design import Design
from uq.simulators.problem_report import BySolver, BySurrogate, ProblemReport
from uq.simulators.results import REPORT, Output, StudyResults
from uq.simulators.waves import Wave
from workflows import store, study_driver
from workflows.session import open_session
from workflows.settings.commands import StudySettings
from workflows.store import Arrays, Store
from workflows.tasks.problem_batches import SolverRuns, SurrogateRuns
from workflows.tasks.problem_blocks import resolution_for, sources_of, variables_of
from workflows.tasks.problems import ModelSource, ProblemSource
from workflows.tasks.study_blocks import Study, seconds_in_a_batch

# In the data set, whose runs are not independent like a campaign's.
SIMULATOR = "study of a problem"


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


def _runs(
    source: ProblemSource, model: ModelSource | None, scheme: str, begun: Store | None
) -> tuple[SolverRuns | SurrogateRuns, dict[str, object]]:
    """What makes the runs, and its identity. Raises if a data set was `begun` with another."""
    identity: dict[str, object] = {
        "simulator": SIMULATOR,
        "problem": source.fingerprint,
        "model": model.checksum if model else None,
    }
    if model is None:
        identity |= {"scheme": scheme, "solver_version": SOLVER_VERSION}
    if begun:
        begun.check_holds(identity)
    if model:
        runs = SurrogateRuns(source, model)
        runs.solver()  # one that does not fit the problem is refused before any work
        return runs, identity
    return SolverRuns(source, scheme, resolution_for(source.load(), scheme, begun)), identity


def _planned(
    runs: SolverRuns | SurrogateRuns,
    identity: dict[str, object],
    design: Design,
    samples: int,
    begun: Store | None,
) -> Study:
    """A new study; or the one that a data set was `begun` for, with its blocks."""
    problem = runs.source.load()
    outputs = variables_of(problem)
    inputs = outputs.pop("inputs")
    if begun:
        block_size = begun.block_size
    else:
        seconds = seconds_in_a_batch(runs, design)
        most_samples = study_driver.BATCH_BLOCK_SAMPLES
        block_size = study_driver.block_size(design, outputs, samples, seconds, most_samples)
    sources = sources_of(problem, runs.resolution if isinstance(runs, SolverRuns) else None)
    return Study(problem.source, design, outputs, identity, block_size, runs, sources, inputs.units)


def _method(runs: SolverRuns | SurrogateRuns, rows: Array) -> BySolver | BySurrogate:
    if isinstance(runs, SolverRuns):
        return BySolver(runs.scheme, runs.resolution)
    solve = runs.solver()
    extrapolation = Extrapolation.of(rows, runs.source.load().names, solve.model.domain)
    return BySurrogate(runs.model.folder, runs.model.checksum, solve.rms_error, extrapolation)


def _analysed(problem: Problem, design: Design, data: Store, arrays: Arrays) -> StudyResults:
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
        runs, identity = _runs(source, model, settings.scheme, None)
        study = _planned(runs, identity, design, samples, None)
        return study_driver.estimate(study, samples, takes_batches=True)

    with open_session(settings) as (folder, pool):
        stored = folder.path / store.NAME
        begun = Store(stored) if stored.exists() else None
        runs, identity = _runs(source, model, settings.scheme, begun)
        study = _planned(runs, identity, design, samples, begun)
        data = study_driver.fill(study, samples, folder, pool)
        arrays = data.load()
        results = _analysed(problem, design, data, arrays)
        report = ProblemReport(problem, results, _method(runs, arrays["inputs"]))
        with folder.publishing() as draft:
            report.write(draft, Path(path).name)
    print(*report.warnings, report.headline, f"Report: {folder.path / REPORT}", sep="\n")
