"""`hemosim generate`: simulate a data set of the circulation."""

from hemosim.cerebral import circulation, steady
from hemosim.formats import CLOSED_LOOP
from hemosim.io.text import read_text
from hemosim.schemes import SCHEMES
from workflows import campaign, store
from workflows.session import open_session
from workflows.settings.commands import GenerateSettings
from workflows.tasks.circulation_blocks import Circulation, fingerprint_in


def simulator_for(settings: GenerateSettings) -> Circulation:
    network = circulation.as_closed_loop(settings.network)
    text = read_text(settings.network or CLOSED_LOOP)
    if settings.design == "clinical":
        steady.link_table(network)  # this design calibrates with the steady model; fail early
    for note in circulation.notes_with_inputs(network):
        print(f"Note: {note}")
    block_size = settings.block_size or SCHEMES[settings.scheme].block_size
    stored = None if settings.dry_run else fingerprint_in(settings.out / store.NAME, network)
    return Circulation(
        network, text, settings.seed, settings.design, settings.scheme, block_size, stored
    )


def estimate(simulator: Circulation, settings: GenerateSettings) -> None:
    campaign.estimate(simulator, settings.samples, SCHEMES[settings.scheme].pilot_size)


def main(settings: GenerateSettings) -> None:
    simulator = simulator_for(settings)
    if settings.dry_run:
        return estimate(simulator, settings)
    with open_session(settings) as (folder, pool):
        campaign.run(simulator, settings.samples, folder, pool)
