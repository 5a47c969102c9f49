"""`hemosim run`: `generate`, `train` and `assess` in turn, on one cluster."""

from surrogate.recipe import check_size
from workflows import campaign
from workflows.commands import assess, generate, train
from workflows.session import open_session
from workflows.settings.commands import RunSettings


def main(settings: RunSettings) -> None:
    # Whatever a later stage would refuse is refused before the first starts.
    simulator = generate.simulator_for(settings, settings.design)
    cohort = assess.read_cohort(settings)
    check_size(settings.samples)
    train.check_network(settings, simulator.network, simulator.design)
    if settings.dry_run:
        return generate.estimate(simulator, settings.samples, settings.scheme)
    train.check_device(settings)
    with open_session(settings) as (folder, pool):
        folder.claim(*train.WRITES)
        assess.prepare(settings, cohort, folder)
        campaign.run(simulator, settings.samples, folder, pool)
        model = train.train(settings, folder, pool)
        method = assess.method_for(settings, simulator.network, model)
        assess.raise_failures(assess.assess(cohort, method, folder, pool))
