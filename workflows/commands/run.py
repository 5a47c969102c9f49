"""`hemosim run`: the whole study, on one cluster."""

from surrogate.recipe import check_size
from workflows import config, engine
from workflows.commands import assess, generate, train


def main(settings: config.Run) -> None:
    network, cohort = generate.network_for(settings), assess.read_cohort(settings)
    check_size(settings.samples)
    if settings.dry_run:
        return generate.estimate(settings, network)
    with engine.session(settings) as (folder, pool):
        folder.claim(*train.WRITES, *assess.WRITES)
        generate.generate(settings, network, folder, pool)
        model = train.train(settings, folder, pool)
        assess.assess(settings, cohort, network, model, folder, pool)
