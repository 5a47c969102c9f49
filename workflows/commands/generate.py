"""`hemosim generate`: simulate a data set, block by block."""

import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hemosim import cerebral, designs, layout, steady
from hemosim.errors import HemosimError
from hemosim.files import read_text
from hemosim.formats import CLOSED_LOOP
from hemosim.network import Network
from hemosim.status import Status
from hemosim.tables import write_table
from workflows import config, engine, store
from workflows.folder import Folder
from workflows.progress import Progress
from workflows.store import Block, Experiment, Store

BLOCK_SIZES = {"implicit": 2048, "lax_wendroff": 16}
PILOT_SIZES = {"implicit": 512, "lax_wendroff": 8}
REJECTED = "rejected.csv"
MAX_ATTEMPTS = 200
# A design is given up once this many runs have been rejected and under this share accepted.
HOPELESS_AFTER, HOPELESS_SHARE = 100, 0.1


def simulate_samples(experiment: Experiment, network: Network, numbers: range) -> Block:
    """One accepted run for each sample number, drawing again within its scenario as need be."""
    samples = np.asarray(numbers)
    inputs, outputs = (
        np.empty((len(samples), len(layout.INPUTS))),
        np.empty((len(samples), len(layout.OUTPUTS))),
    )
    rejected: list[dict[str, Any]] = []
    left = np.arange(len(samples))
    for attempt in range(MAX_ATTEMPTS):
        inputs[left] = designs.draw(
            experiment.design, experiment.seed, samples[left], network, attempt
        )
        result = cerebral.solve(inputs[left], network, experiment.scheme)
        outputs[left] = result.outputs
        rejected += [
            {
                "sample": int(samples[i]),
                "attempt": attempt,
                "reason": Status(status).label,
                "inputs": inputs[i].tolist(),
            }
            for i, status in zip(left, result.status, strict=True)
            if status
        ]
        left = left[result.status != Status.OK]
        if len(left) == 0:
            rejected.sort(key=lambda run: (run["sample"], run["attempt"]))
            return Block(designs.scenarios(samples), inputs, outputs, rejected)
        if len(rejected) >= HOPELESS_AFTER and len(samples) - len(left) < HOPELESS_SHARE * len(
            rejected
        ):
            break
    reasons = describe(Counter(run["reason"] for run in rejected))
    raise HemosimError(
        f"design: nearly all draws are rejected ({len(samples) - len(left)} accepted; {reasons}); "
        "`hemosim simulate` shows what the network does"
    )


def describe(reasons: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()) or "none"


def fill_block(path: Path, network: Network, block: int) -> None:
    """Add what a block lacks."""
    data = Store(path, "r+")
    kept = data.read(block)
    missing = data.span(block)[len(kept or ()) :]
    if not missing:
        return
    new = simulate_samples(data.experiment, network, missing)
    data.write(block, kept + new if kept else new)


def experiment_of(settings: config.Generate, network: Network) -> Experiment:
    block_size = settings.block_size or BLOCK_SIZES[settings.scheme]
    return Experiment(
        settings.seed, settings.design, settings.scheme, network.fingerprint, block_size
    )


def generate(
    settings: config.Generate, network: Network, folder: Folder, pool: engine.Pool
) -> None:
    text = read_text(settings.network or CLOSED_LOOP)
    data = Store.prepare(
        folder.path / store.NAME, experiment_of(settings, network), settings.samples, text
    )
    folder.claim(REJECTED)
    lacking = {
        block: len(data.span(block)) - len(data.read(block) or ()) for block in range(data.blocks)
    }
    blocks = [block for block, count in lacking.items() if count]
    with Progress(
        folder, "generate", "samples", data.samples, data.samples - sum(lacking.values())
    ) as progress:
        tasks = [partial(fill_block, data.path, network, block) for block in blocks]
        pool.run(
            engine.Job(tasks, progress, lambda index, _: progress.advance(lacking[blocks[index]]))
        )
    for leftover in data.path.rglob("*.partial"):
        leftover.unlink(missing_ok=True)

    reasons: Counter[str] = Counter()

    def rejected_runs() -> Any:
        for record in filter(None, map(data.record, range(data.blocks))):
            for run in record["rejected"]:
                reasons[run["reason"]] += 1
                yield [run["sample"], run["attempt"], run["reason"], *run["inputs"]]

    write_table(
        folder.path / REJECTED, ["sample", "attempt", "reason", *layout.INPUTS], rejected_runs()
    )
    print(f"Data set: {data.path} ({data.samples} samples; drawn again: {describe(reasons)})")


def estimate(settings: config.Generate, network: Network) -> None:
    experiment, count = (
        experiment_of(settings, network),
        min(PILOT_SIZES[settings.scheme], settings.samples),
    )
    if settings.scheme == "implicit":
        simulate_samples(experiment, network, range(1))  # compiles
    started = time.thread_time()
    pilot = simulate_samples(experiment, network, range(count))
    each = (time.thread_time() - started) / count
    blocks = -(-settings.samples // experiment.block_size)
    print(
        f"Pilot: {count} samples at {1e3 * each:.3g} ms each on this CPU, {len(pilot.rejected)} "
        "drawn again"
    )
    print(
        f"Estimate for {settings.samples} samples: {each * settings.samples / 3600:.3g} core-hours,"
    )
    print(
        f"{store.BYTES_PER_SAMPLE * settings.samples / 1e6:.4g} MB of disk in {4 * blocks} files "
        f"({blocks} blocks)"
    )


def network_for(settings: config.Generate) -> Network:
    network = cerebral.closed_loop(settings.network)
    if settings.design == "clinical":
        steady.link_laws(network)
    return network


def main(settings: config.Generate) -> None:
    network = network_for(settings)
    if settings.dry_run:
        return estimate(settings, network)
    with engine.session(settings) as (folder, pool):
        generate(settings, network, folder, pool)
