"""`hemosim restenosis`: uncertainty and sensitivity of the in-stent restenosis model."""

from hemosim.restenosis import MODEL_VERSION
from uq import restenosis
from uq.simulators.design import Design
from uq.simulators.results import REPORT
from workflows import study_driver
from workflows.session import open_session
from workflows.settings.commands import RestenosisSettings
from workflows.store import Variable
from workflows.tasks.study_blocks import InProcess, Study

OUTPUTS = {
    restenosis.AREA: Variable("float64", restenosis.AXES[restenosis.AREA]),
    restenosis.MAP: Variable("int8", restenosis.AXES[restenosis.MAP]),
}


def main(settings: RestenosisSettings) -> None:
    model = restenosis.model(settings.scenario)
    design = Design(model.inputs, settings.seed)
    identity = {"simulator": "restenosis", "model_version": MODEL_VERSION} | model.function.fixed
    study = Study(
        str(model.function),
        design,
        OUTPUTS,
        identity,
        block_size=design.group,
        simulate=InProcess(model.function),
    )
    samples = study_driver.whole_groups(design, settings.samples)
    if settings.dry_run:
        return study_driver.estimate(study, samples)
    with open_session(settings) as (folder, pool):
        data = study_driver.fill(study, samples, folder, pool)
        results = study_driver.analyse(model, study, data)
        with folder.publishing() as draft:
            print(restenosis.write(draft, results, settings.scenario))
    print(f"Report: {folder.path / REPORT}")
    study_driver.raise_failures(study, results, folder)
