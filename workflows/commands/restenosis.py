"""`hemosim restenosis`: uncertainty and sensitivity of the in-stent restenosis model."""

from hemosim.restenosis import MODEL_VERSION
from uq import restenosis
from uq.stochastic.design import Design
from uq.stochastic.results import REPORT
from workflows import analysing, campaign, config, engine, study
from workflows.store import Variable

OUTPUTS = {
    name: Variable(dtype, restenosis.AXES[name])
    for name, dtype in [(restenosis.AREA, "float64"), (restenosis.MAP, "int8")]
}


def main(settings: config.Restenosis) -> None:
    model = restenosis.model(settings.scenario)
    design = Design(model.ranges, settings.seed)
    identity = {"simulator": "restenosis", "model_version": MODEL_VERSION} | model.fixed
    simulator = study.Study(model, design, OUTPUTS, identity, design.group)
    samples = analysing.whole(design, settings.samples)
    if settings.dry_run:
        return campaign.estimate(simulator, samples, design.group)
    with engine.session(settings) as (folder, pool):
        results = analysing.conduct(simulator, samples, folder, pool)
        print(restenosis.write(folder.path, results, settings.scenario))
    print(f"Report: {folder.path / REPORT}")
