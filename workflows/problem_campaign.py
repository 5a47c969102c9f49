"""Planning the data set of a user's problem: its design, its rows and its resolution."""

from hemosim.errors import InputError, listing
from hemosim.fingerprints import SOLVER_VERSION
from hemosim.network import Array
from hemosim.problems.files import read_rows
from hemosim.problems.problem import Problem
from hemosim.schemes import SCHEMES
from hemosim.schemes.resolution import Resolution
from workflows import store
from workflows.settings.commands import DEFAULT_SAMPLES, GenerateSettings
from workflows.store import Store
from workflows.tasks.problem_blocks import ProblemRuns, resolution_for
from workflows.tasks.problems import ProblemSource

MOST_WAVES_IN_A_BLOCK = 512  # samples; with waves each takes about ten times as long
MAX_SOBOL_POINTS = 2**30  # of SciPy's sequence


def planned(settings: GenerateSettings) -> tuple[ProblemRuns, int]:
    """The simulator, and the number of samples."""
    assert settings.problem
    source = ProblemSource.of(settings.problem)
    problem = source.load()
    if not problem.names:
        raise InputError(f"{problem.source}: parameters: none varies; use `simulate problem=`")
    for note in problem.notes:
        print(f"Note: {note}")
    has_rows = settings.table or problem.subjects is not None
    design = settings.design or ("table" if has_rows else "sobol")
    table = _table(settings, problem)
    if design == "table":
        samples = _rows_to_run(settings, problem.subjects if table is None else table)
    else:
        _check_can_draw(problem, design)
        samples = settings.samples or DEFAULT_SAMPLES
    if design == "sobol" and samples > MAX_SOBOL_POINTS:
        raise InputError(f"samples: design=sobol has at most {MAX_SOBOL_POINTS}")
    usual_block = SCHEMES[settings.scheme].block_size
    if problem.wave_names:
        usual_block = min(usual_block, MOST_WAVES_IN_A_BLOCK)
    simulator = ProblemRuns(
        source,
        settings.seed,
        design,
        settings.scheme,
        _resolution(settings, problem),
        settings.block_size or usual_block,
        table,
    )
    return simulator, samples


def _table(settings: GenerateSettings, problem: Problem) -> Array | None:
    if settings.table is None:
        return None
    columns, notes = read_rows(settings.table, problem.names)
    for note in notes:
        print(f"Note: {note}")
    return problem.as_rows(columns, str(settings.table))


def _rows_to_run(settings: GenerateSettings, rows: Array | None) -> int:
    if rows is None:
        raise InputError("design: table needs table=FILE, or a problem with subjects")
    if settings.samples and settings.samples > len(rows):
        raise InputError(f"samples: the table has {len(rows)} rows, not {settings.samples}")
    return settings.samples or len(rows)


def _check_can_draw(problem: Problem, design: str) -> None:
    if names := [name for name, each in problem.parameters.items() if each.spec.ends is None]:
        raise InputError(
            f"design: {design} needs a distribution for {listing(names)} in {problem.source}"
        )


def _resolution(settings: GenerateSettings, problem: Problem) -> Resolution:
    path = settings.out / store.NAME
    begun = Store(path) if path.exists() and not settings.dry_run else None
    if begun:
        made_with = {"simulator": store.PROBLEM, "problem": problem.fingerprint}
        begun.check_holds(made_with | {"scheme": settings.scheme})
    resolution = resolution_for(problem, settings.scheme, begun)
    if begun and begun.sources.get("solver_version") != SOLVER_VERSION:
        raise InputError(f"out: {path} was made by another version of the solver; choose another")
    print(
        f"Resolution: {resolution.steps} steps a beat and cells of {resolution.cell_ms:g} ms, "
        f"for an error under {problem.error_percent:g} %"
    )
    return resolution
