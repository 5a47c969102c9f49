"""The driver's part in a study: filling its data set, and getting results from it."""

import shutil
from functools import partial

from hemosim.errors import HemosimError
from uq.simulators.design import Design
from uq.simulators.redraws import Redraws
from uq.simulators.results import FILES, Output, StudyResults
from uq.simulators.sampler import MAX_ATTEMPTS
from workflows import campaign, store
from workflows.clusters.pool import Pool
from workflows.folder import Folder
from workflows.store import Store
from workflows.tasks.study_blocks import Study, fill_block, needs_revisit, redrew_its_group

PREVIOUS = "dataset-0.1.0.zarr"


def whole_groups(design: Design, samples: int) -> int:
    if (rounded := design.whole(samples)) != samples:
        print(
            f"Runs come in groups of {design.group}, at least two: making {rounded}, not {samples}."
        )
    return rounded


def estimate(study: Study, samples: int) -> None:
    campaign.print_cost(study.plan, samples, partial(study.run, range(study.design.group)))


def fill(
    study: Study, samples: int, folder: Folder, pool: Pool, retry_rejected: bool = False
) -> Store:
    folder.claim(*FILES, campaign.REJECTED)
    data = Store.prepare(folder.path / store.NAME, study.plan, samples)
    folder.discard(*FILES)
    revisit = []
    biased = False
    for block in range(data.blocks):
        rejected = (data.record(block) or {}).get("rejected", [])
        biased |= any(map(redrew_its_group, rejected))
        if needs_revisit(rejected, retry_rejected):
            revisit.append(block)
    if biased:
        _keep_copy(data, folder)
    task = partial(fill_block, data.path, study, retry_rejected)
    campaign.fill(data, study.plan, task, folder, pool, revisit)
    return data


def _keep_copy(data: Store, folder: Folder) -> None:
    """Of runs that are about to be replaced, and that published figures may rest on."""
    copy = folder.path / PREVIOUS
    if not copy.exists():
        draft = folder.private / PREVIOUS
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(data.path, draft).rename(copy)
    print(
        "Release 0.1.0 drew a whole group again for each rejected run, which biases the results. "
        f"Those groups are run anew; the data set as it was is kept as {copy}."
    )


def _redraws(data: Store) -> Redraws:
    tally = data.tally()
    stand_ins = sum(
        run["attempt"] == MAX_ATTEMPTS - 1
        for record in data.committed()
        for run in record["rejected"]
    )
    return Redraws(tally.rejected, tally.failed, stand_ins)


def analyse(study: Study, data: Store, unrepeatable: tuple[str, ...] = ()) -> StudyResults:
    arrays = data.load()
    redraws = _redraws(data)
    thresholds = study.model.thresholds
    outputs = {
        name: Output.of(
            name, arrays[name], variable.axes, study.design, thresholds.get(name), redraws.total
        )
        for name, variable in study.outputs.items()
    }
    return StudyResults(study.design, data.samples, redraws, outputs, unrepeatable)


def raise_failures(study: Study, found: StudyResults, folder: Folder) -> None:
    """Once the results are written, so that a script does not take them for the whole story."""
    if failed := found.redraws.failed:
        raise HemosimError(
            f"function: {failed.total()} runs of {study.model.function} failed, and the results "
            f"leave them out: {campaign.describe(failed)}. {folder.path / campaign.REJECTED} has "
            "their inputs. Mend the fault and run the same command again, which keeps the finished "
            "runs; or raise hemosim.Rejected where no result exists"
        )
