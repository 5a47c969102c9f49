"""`hemosim run`: the whole study, on one cluster."""

from surrogate.recipe import check_size
from workflows import campaign, config, engine
from workflows.commands import assess, generate, train


def main(settings: config.Run) -> None:
    simulator, cohort = generate.simulator_for(settings), assess.read_cohort(settings)
    check_size(settings.samples)
    train.check_network(settings, simulator.network)
    if settings.dry_run:
        return generate.estimate(simulator, settings)
    with engine.session(settings) as (folder, pool):
        folder.claim(*train.WRITES)
        assess.prepare(settings, cohort, folder)
        campaign.run(simulator, settings.samples, folder, pool)
        method = assess.method_for(settings, simulator.network, train.train(settings, folder, pool))
        assess.assess(cohort, method, folder, pool)
