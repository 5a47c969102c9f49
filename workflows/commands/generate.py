"""`hemosim generate`: simulate a data set of the circulation."""

from hemosim.cerebral import circulation, steady
from hemosim.formats import CLOSED_LOOP
from hemosim.io.text import read_text
from hemosim.schemes import SCHEMES
from workflows import campaign, store
from workflows.campaign import Simulator
from workflows.session import open_session
from workflows.settings.commands import DEFAULT_SAMPLES, DataSettings, GenerateSettings
from workflows.tasks.circulation_blocks import Circulation, fingerprint_in


def simulator_for(settings: DataSettings, design: str) -> Circulation:
    network = circulation.as_closed_loop(settings.network)
    text = read_text(settings.network or CLOSED_LOOP)
    if design == "clinical":
        steady.link_table(network)  # this design calibrates with the steady model; fail early
    for note in circulation.notes_with_inputs(network):
        print(f"Note: {note}")
    block_size = settings.block_size or SCHEMES[settings.scheme].block_size
    stored = None if settings.dry_run else fingerprint_in(settings.out / store.NAME, network)
    return Circulation(network, text, settings.seed, design, settings.scheme, block_size, stored)


def estimate(simulator: Simulator, samples: int, scheme: str) -> None:
    campaign.estimate(simulator, samples, SCHEMES[scheme].pilot_size)


def main(settings: GenerateSettings) -> None:
    simulator = simulator_for(settings, settings.design or "clinical")
    samples = settings.samples or DEFAULT_SAMPLES
    if settings.dry_run:
        return estimate(simulator, samples, settings.scheme)
    with open_session(settings) as (folder, pool):
        campaign.run(simulator, samples, folder, pool)
