"""`hemosim calibrate`: the posterior of a problem's parameters, as one task."""

from functools import partial
from pathlib import Path

from hemosim.errors import HemosimError
from uq.calibration import inference, report
from uq.calibration.measured_files import read_measurements
from uq.calibration.series import Measurements
from workflows import engine
from workflows.artefacts import Artefact, code_stamp, fingerprint
from workflows.folder import checksum
from workflows.session import open_session
from workflows.settings.commands import CalibrateSettings
from workflows.tasks.problems import ProblemSource, solver_for


def _calibrate(
    settings: CalibrateSettings,
    source: ProblemSource,
    measurements: Measurements,
    artefact: Artefact,
    cores: int,
) -> engine.Summary:
    problem = source.load()
    calibration = inference.calibrate(
        problem,
        measurements,
        surrogate=solver_for(problem, settings.model, settings.scheme) if settings.model else None,
        scheme=settings.scheme,
        particles=settings.particles,
        seed=settings.seed,
        threads=cores,
    )
    with artefact.draft() as draft:
        lines = report.write(draft, calibration)
    artefact.folder.mkdir(exist_ok=True)  # the receipt names its files from there
    return artefact.commit({"lines": lines, "mixed": calibration.sampled.mixed})


def _model_identity(model: Path | None) -> object:
    """The folder may be that of a whole run, with the model's files one level down."""
    if model is None:
        return None
    files = sorted([*model.glob("model.*"), *model.glob("*/model.*")])
    return code_stamp("surrogate"), [checksum(file) for file in files if file.is_file()]


def main(settings: CalibrateSettings) -> None:
    source = ProblemSource.of(settings.problem)
    inference.check_has_parameters(source.load())
    measurements = read_measurements(settings.measured, source.load())
    identity = fingerprint(
        code_stamp("uq"),
        source,
        settings.measured.name,
        checksum(settings.measured),
        _model_identity(settings.model),
        settings.scheme,
        settings.particles,
        settings.seed,
    )
    with open_session(settings) as (folder, pool):
        folder.claim(*report.FILES, reading=settings.measured)
        files = [folder.path / name for name in report.FILES]
        artefact = Artefact(folder, folder.private / "calibration", identity, files)
        step = engine.Step(artefact, partial(_calibrate, settings, source, measurements, artefact))
        (summary,) = engine.complete(folder, pool, "calibrate", "tasks", [step])
    print(*summary["lines"], sep="\n")
    print(f"Report: {folder.path / report.PAGE}")
    if not summary["mixed"]:
        raise HemosimError(f"particles: {settings.particles} were too few for the sampler to mix")
