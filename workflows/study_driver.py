"""From a study to its results, in the driver."""

from uq.stochastic.design import Design
from uq.stochastic.results import FILES, Output, Results
from workflows import campaign, engine
from workflows.folder import Folder
from workflows.study import Study


def whole(design: Design, samples: int) -> int:
    if (rounded := design.whole(samples)) != samples:
        print(
            f"Runs come in groups of {design.group}, at least two: making {rounded}, not {samples}."
        )
    return rounded


def conduct(study: Study, samples: int, folder: Folder, pool: engine.Pool) -> Results:
    folder.claim(*FILES)
    data = campaign.run(study, samples, folder, pool)
    arrays, thresholds = data.load(), study.model.thresholds
    outputs = {
        name: Output.of(name, arrays[name], variable.axes, study.design, thresholds.get(name))
        for name, variable in study.outputs.items()
    }
    return Results(study.design, samples, data.tally()[1], outputs)
