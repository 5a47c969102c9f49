"""`hemosim generate`: simulate a data set of the circulation."""

from hemosim import cerebral, steady
from hemosim.files import read_text
from hemosim.formats import CLOSED_LOOP
from workflows import campaign, config, engine, store
from workflows.circulation import Circulation, fingerprint_in

BLOCK_SIZES = {"implicit": 2048, "lax_wendroff": 16}
PILOT_SIZES = {"implicit": 512, "lax_wendroff": 8}


def simulator_for(settings: config.Generate) -> Circulation:
    network, text = (
        cerebral.closed_loop(settings.network),
        read_text(settings.network or CLOSED_LOOP),
    )
    if settings.design == "clinical":
        steady.link_laws(network)
    for note in cerebral.notes_with_inputs(network):
        print(f"Note: {note}")
    block_size = settings.block_size or BLOCK_SIZES[settings.scheme]
    stored = None if settings.dry_run else fingerprint_in(settings.out / store.NAME, network)
    return Circulation(
        network, text, settings.seed, settings.design, settings.scheme, block_size, stored
    )


def estimate(simulator: Circulation, settings: config.Generate) -> None:
    campaign.estimate(simulator, settings.samples, PILOT_SIZES[settings.scheme])


def main(settings: config.Generate) -> None:
    simulator = simulator_for(settings)
    if settings.dry_run:
        return estimate(simulator, settings)
    with engine.session(settings) as (folder, pool):
        campaign.run(simulator, settings.samples, folder, pool)
